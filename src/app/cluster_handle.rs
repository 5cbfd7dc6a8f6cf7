//! One entry of the cluster list, and the reads that it offers.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use cmak_engine::cluster::{BrokerConfigScope, Cluster, ClusterActor, Error as ClusterError, SavedPolls};
use cmak_model::{
    BrokerId, BrokerProblem, Capability, Cause, ClusterConfig, ClusterHealth, DescribedBrokerConfig, Freshness, Group,
    KafkaVersion, LeaderReport, Metadata, OffsetStorage, OffsetsSnapshot, PartitionOffsets, Polled, ResourceConfig,
    Snapshot, Topic,
};
use tokio::time::timeout;

use super::App;
use super::error::Error;
use super::findings_state::FindingsState;
use super::scoped_view::ScopedView;

/// Why a cluster cannot be read before its first poll has ended.
pub const NOT_ANSWERED: &str = "it has not answered yet";
/// It is longer than for other live reads, since a broker sends its whole list at once.
const LIST_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct ClusterHandle {
    pub config: Arc<ClusterConfig>,
    /// Whether it comes from the config file, which makes its settings read-only here.
    pub declared: bool,
    actor: Option<Arc<ClusterActor>>,
    /// The longest that a page or an API read waits for the cluster, in the few places where it must ask.
    live_read: Duration,
    /// Set on a copy for a caller who may see only some topics and groups. Every read goes through it.
    pub(super) view: Option<Arc<ScopedView>>,
    pub(super) findings: Arc<FindingsState>,
}

/// Offsets in which one group can be looked up, and how old they are.
pub struct GroupView {
    pub offsets: Arc<OffsetsSnapshot>,
    pub freshness: Freshness,
    /// Whether they are the snapshot's, rather than read for this request.
    pub is_polled: bool,
}

impl GroupView {
    pub fn find(&self, handle: &ClusterHandle, store: OffsetStorage, id: &str) -> Result<&Group, Error> {
        self.offsets.group(store, id).ok_or_else(|| match self.doubt(store) {
            Some(cause) => handle.unavailable(cause),
            None => Error::UnknownGroup { cluster: handle.name().to_owned(), group: id.to_owned() },
        })
    }

    /// Why a group that is not here may exist all the same, as when the poll missed a broker.
    pub fn doubt(&self, store: OffsetStorage) -> Option<Cause> {
        if let Some(failure) = &self.freshness.failure {
            return Some(failure.cause.clone());
        }
        let zookeeper_error = self.offsets.zk_groups_error.as_ref();
        match store {
            OffsetStorage::ZooKeeper => zookeeper_error.cloned(),
            OffsetStorage::Kafka => {
                let problem = self.freshness.problems.iter().find(|problem| Some(&problem.cause) != zookeeper_error)?;
                Some(problem.to_string().into())
            }
        }
    }
}

impl ClusterHandle {
    pub fn start(config: ClusterConfig, declared: bool, app: &App) -> Self {
        let config = Arc::new(config);
        let settings = &app.settings;
        let actor = config.enabled.then(|| {
            let observer = app.observer(&config);
            let history = &app.history_writer.history;
            let saved =
                SavedPolls { lag: history.load_lag_state(&config.name), load: history.saved_load(&config.name) };
            Arc::new((app.start_actor)(config.clone(), &settings.cluster_options(), observer, saved))
        });
        Self { config, declared, actor, live_read: settings.timeouts.live_read, view: None, findings: Arc::default() }
    }

    /// A copy whose every read leaves out what `view` does not show.
    pub fn limited_to(&self, view: Arc<ScopedView>) -> Self {
        Self { view: Some(view), ..self.clone() }
    }

    pub fn name(&self) -> &str {
        &self.config.name
    }

    /// Empty for a disabled cluster.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        let whole = self.running().map(|cluster| cluster.snapshot()).unwrap_or_default();
        match &self.view {
            Some(view) => view.snapshot(whole),
            None => whole,
        }
    }

    pub fn health(&self, snapshot: &Snapshot) -> ClusterHealth {
        if self.config.enabled { ClusterHealth::of(snapshot) } else { ClusterHealth::disabled() }
    }

    /// A part's data, however old, or the reason why there is none.
    pub fn require<'a, T>(&self, part: &'a Polled<T>) -> Result<&'a Arc<T>, Error> {
        part.data.as_ref().ok_or_else(|| match (&part.freshness.unsupported, &part.freshness.failure) {
            (Some(reason), _) => Error::Unsupported(reason.to_string()),
            (_, Some(failure)) => self.unavailable(failure.cause.clone()),
            _ => self.unavailable(NOT_ANSWERED.into()),
        })
    }

    /// As [`ClusterHandle::require`], for replies that have no way to say that their data is stale. What ZooKeeper gives while
    /// the brokers are down is current.
    pub fn require_current(&self, freshness: &Freshness) -> Result<(), Error> {
        match &freshness.failure {
            Some(failure) if !freshness.from_znodes => Err(self.unavailable(failure.cause.clone())),
            _ => Ok(()),
        }
    }

    /// The metadata, unless it is missing or stale.
    pub fn current_metadata<'a>(&self, snapshot: &'a Snapshot) -> Result<&'a Metadata, Error> {
        self.require_current(&snapshot.metadata.freshness)?;
        Ok(self.require(&snapshot.metadata)?)
    }

    /// The snapshot's offsets. Where they do not cover this group, it is read now, with `also_topic`'s ends.
    pub async fn group(&self, store: OffsetStorage, id: &str, also_topic: Option<&str>) -> Result<GroupView, Error> {
        if self.config.poll_consumers {
            let part = self.snapshot().offsets.clone();
            let is_filtered =
                self.config.filter_consumers && part.get().is_some_and(|all| all.group(store, id).is_none());
            let only_zookeeper_answers = store == OffsetStorage::ZooKeeper && part.freshness.failure.is_some();
            if !is_filtered && !only_zookeeper_answers {
                return self.polled_groups();
            }
        }
        let freshness = start_reading();
        let whole = self.read_live(self.running()?.read_group(store, id, also_topic)).await?;
        let offsets = Arc::new(match self.view {
            Some(_) => whole.limited(&|topic| self.sees_topic(topic), &|group| self.sees_group(group)),
            None => whole,
        });
        Ok(GroupView { offsets, freshness: freshness(), is_polled: false })
    }

    /// The snapshot's groups. Where they are not polled, it asks the brokers for their names, and no lag is known.
    pub async fn groups(&self) -> Result<GroupView, Error> {
        if self.config.poll_consumers {
            return self.polled_groups();
        }
        let freshness = start_reading();
        let unread = Cause::from("groups are not polled");
        let cluster = self.running()?;
        let (reports, in_zookeeper) =
            tokio::join!(self.read_live(cluster.list_groups()), self.with_timeout(cluster.list_zk_groups()));
        let error =
            in_zookeeper.as_ref().err().map(|cause| format!("the groups in ZooKeeper cannot be read: {cause}").into());
        let problems = error.iter().map(|cause: &Cause| BrokerProblem::new(None, cause.clone())).collect();
        let mut offsets = OffsetsSnapshot {
            zk_groups_missing: error.is_some(),
            zk_groups_error: error,
            ..OffsetsSnapshot::default()
        };
        for mut report in reports?.into_iter().chain(in_zookeeper.unwrap_or_default()) {
            if self.sees_group(&report.id) {
                report.members = report.members.map_err(|_| unread.clone());
                offsets.add(Group::new(report, Err(unread.clone()), &offsets.ends, None));
            }
        }
        Ok(GroupView { offsets: Arc::new(offsets), freshness: Freshness { problems, ..freshness() }, is_polled: false })
    }

    /// Asks a group's coordinator, or ZooKeeper, for its commits.
    pub async fn commits(&self, store: OffsetStorage, group: &str) -> Result<PartitionOffsets, Error> {
        let commits =
            self.read_live(self.running()?.group_commits(store, group)).await?.filter(|_| self.sees_group(group));
        let mut commits =
            commits.ok_or_else(|| Error::UnknownGroup { cluster: self.name().to_owned(), group: group.to_owned() })?;
        commits.retain(|id, _| self.sees_topic(&id.topic));
        Ok(commits)
    }

    /// A topic's config to edit from. It is read now if the cluster answers, and else comes from the snapshot.
    pub async fn config_to_edit(&self, topic: &str) -> Result<ResourceConfig, Error> {
        Ok(self.topic_config(topic).await?.0)
    }

    /// As [`ClusterHandle::config_to_edit`], with the age of the reading.
    pub async fn topic_config(&self, topic: &str) -> Result<(ResourceConfig, Freshness), Error> {
        if !self.sees_topic(topic) {
            return Err(Error::unknown_topic(self.name(), topic));
        }
        self.require_capability(Capability::ReadTopicConfigs)?;
        let freshness = start_reading();
        let cause = match self.with_timeout(self.running()?.refresh_topic_config(topic)).await {
            Ok(config) => return Ok((config, freshness())),
            Err(cause) => cause,
        };
        let snapshot = self.snapshot();
        let polled = snapshot.configs.get().and_then(|configs| configs.topics.get(topic));
        let polled = polled.ok_or_else(|| self.unavailable(cause.clone()))?;
        let mut freshness =
            Freshness { read_at: Some(polled.read_at), problems: Vec::new(), ..snapshot.configs.freshness.clone() };
        freshness.fail(cause, SystemTime::now());
        Ok((polled.config.clone(), freshness))
    }

    /// The versions of each topic's znode and of its config's, which CMAK calls its read versions. `None` where ZooKeeper
    /// does not give them in time; writes take our hashes as well.
    pub async fn znode_versions(&self, topics: &[(&Topic, Option<&ResourceConfig>)]) -> Option<Vec<[Option<i32>; 2]>> {
        timeout(self.live_read, self.running().ok()?.znode_versions(topics)).await.ok()?
    }

    /// Asks a broker for its keys. It is not polled, since the help alone is some 100 kB.
    pub async fn broker_keys(&self, scope: BrokerConfigScope) -> Result<DescribedBrokerConfig, Error> {
        self.require_capability(match scope {
            BrokerConfigScope::Broker(_) if self.snapshot().broker_versions().oldest >= KafkaVersion::V0_11 => {
                Capability::ReadBrokerConfigs
            }
            BrokerConfigScope::Broker(_) => Capability::EditBrokerConfigs,
            BrokerConfigScope::AllBrokers => Capability::BrokerDefaults,
            BrokerConfigScope::Loggers(_) => Capability::LogLevels,
        })?;
        if let BrokerConfigScope::Broker(id) | BrokerConfigScope::Loggers(id) = scope {
            self.require_broker(&self.snapshot(), id)?;
        }
        let read = self.with_timeout(self.running()?.broker_keys(scope)).await;
        read.map_err(|cause| self.unavailable(format!("asking for the {scope} failed: {cause}").into()))
    }

    /// Gives a cluster that was just started a moment to answer, so that the next page has something to show.
    pub async fn wait_for_first_poll(&self) {
        if let Ok(cluster) = self.running() {
            let _ = timeout(self.live_read, cluster.first_poll()).await;
        }
    }

    pub fn running(&self) -> Result<&Arc<Cluster>, Error> {
        self.actor.as_deref().map(ClusterActor::cluster).ok_or_else(|| Error::Disabled(self.config.name.clone()))
    }

    pub fn sees_topic(&self, name: &str) -> bool {
        self.view.as_ref().is_none_or(|view| view.sees_topic(name))
    }

    pub fn sees_all_topics(&self) -> bool {
        self.view.as_ref().is_none_or(|view| view.sees_all_topics())
    }

    pub fn sees_group(&self, id: &str) -> bool {
        self.view.as_ref().is_none_or(|view| view.sees_group(id))
    }

    /// Whether some topics or groups are left out, because of the caller's role.
    pub fn is_limited(&self) -> bool {
        self.view.is_some()
    }

    pub fn require_broker(&self, snapshot: &Snapshot, broker: BrokerId) -> Result<(), Error> {
        self.require(&snapshot.metadata)?;
        if !snapshot.brokers().iter().any(|known| known.id == broker) {
            return Err(Error::UnknownBroker { cluster: self.name().to_owned(), broker });
        }
        Ok(())
    }

    pub fn leader_reports(&self) -> Vec<Arc<LeaderReport>> {
        let reports = self.running().map(|cluster| cluster.leader_reports()).unwrap_or_default();
        let Some(view) = &self.view else { return reports };
        let limited = reports.iter().map(|report| {
            let results = report.results.iter().filter(|result| view.sees_topic(&result.id.topic)).cloned().collect();
            LeaderReport { results, ..**report }
        });
        limited.filter(|report| !report.results.is_empty()).map(Arc::new).collect()
    }

    /// Puts a deadline on a live read, and reports its failure as a failed read.
    pub async fn list<T>(&self, read: impl Future<Output = Result<T, ClusterError>>) -> Result<T, Error> {
        let cause = match timeout(LIST_TIMEOUT, read).await {
            Err(_) => format!("it did not answer within {LIST_TIMEOUT:?}").into(),
            Ok(Err(ClusterError::Unreachable(cause))) => cause,
            Ok(Err(ClusterError::Rejected(reasons))) => reasons.join(" ").into(),
            Ok(other) => return Ok(other?),
        };
        Err(self.unavailable(cause))
    }

    fn polled_groups(&self) -> Result<GroupView, Error> {
        let snapshot = self.snapshot();
        Ok(GroupView {
            offsets: self.require(&snapshot.offsets)?.clone(),
            freshness: snapshot.offsets.freshness.clone(),
            is_polled: true,
        })
    }

    async fn read_live<T>(&self, read: impl Future<Output = Result<T, Cause>>) -> Result<T, Error> {
        self.with_timeout(read).await.map_err(|cause| self.unavailable(cause))
    }

    async fn with_timeout<T>(&self, read: impl Future<Output = Result<T, Cause>>) -> Result<T, Cause> {
        let timed_out = || format!("its brokers did not answer within {:?}", self.live_read).into();
        timeout(self.live_read, read).await.unwrap_or_else(|_| Err(timed_out()))
    }

    fn require_capability(&self, capability: Capability) -> Result<(), Error> {
        match self.snapshot().lacks(capability) {
            Some(reason) => Err(Error::Unsupported(reason)),
            None => Ok(()),
        }
    }

    fn unavailable(&self, cause: Cause) -> Error {
        Error::Unavailable { cluster: self.config.name.clone(), cause }
    }
}

/// Starts the clock on a live read. Call what it returns once the read has ended.
fn start_reading() -> impl FnOnce() -> Freshness {
    let at = SystemTime::now();
    let started = Instant::now();
    move || Freshness { read_at: Some(at), took: started.elapsed(), ..Freshness::default() }
}
