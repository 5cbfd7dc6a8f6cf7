//! One entry of the cluster list, and the reads that it offers.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tokio::time::timeout;

use super::access::Lens;
use super::{BrokerScope, Error};
use crate::cluster::{Actor, Cluster};
use crate::model::{
    BrokerKeys, Cause, ClusterConfig, Config, Ends, Freshness, Group, GroupReport, Health, Metadata, Offsets, Part,
    Positions, Snapshot,
};
use crate::settings::Settings;

/// The longest that a page or an API read waits for brokers, in the few places where it must ask them.
const LIVE_READ_LIMIT: Duration = Duration::from_secs(2);

/// Why a cluster cannot be read before its first poll has ended.
pub const NOT_ANSWERED: &str = "it has not answered yet";

#[derive(Clone)]
pub struct Managed {
    pub config: Arc<ClusterConfig>,
    /// Whether it comes from the config file, which makes its settings read-only here.
    pub declared: bool,
    actor: Option<Arc<Actor>>,
    /// Set on a copy for a caller who may see only some topics and groups. Every read goes through it.
    pub(super) lens: Option<Arc<Lens>>,
}

/// Offsets in which one group can be looked up, and how old they are.
pub struct GroupView {
    pub offsets: Arc<Offsets>,
    pub freshness: Freshness,
}

impl GroupView {
    /// A poll that missed a broker cannot tell that a group does not exist.
    pub fn find(&self, managed: &Managed, id: &str) -> Result<&Group, Error> {
        self.offsets.groups.get(id).ok_or_else(|| {
            let failure = self.freshness.failure.as_ref().map(|failure| failure.cause.clone());
            match failure.or_else(|| self.freshness.problems.first().map(|problem| problem.to_string().into())) {
                Some(cause) => managed.unavailable(cause),
                None => Error::UnknownGroup { cluster: managed.name().to_owned(), group: id.to_owned() },
            }
        })
    }
}

impl Managed {
    pub(super) fn start(config: ClusterConfig, declared: bool, settings: &Settings) -> Self {
        let config = Arc::new(config);
        let actor = config.enabled.then(|| Arc::new(Actor::start(config.clone(), settings)));
        Self { config, declared, actor, lens: None }
    }

    pub fn name(&self) -> &str {
        &self.config.name
    }

    /// Empty for a disabled cluster.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        let whole = self.running().map(|cluster| cluster.snapshot()).unwrap_or_default();
        match &self.lens {
            Some(lens) => lens.snapshot(whole),
            None => whole,
        }
    }

    pub fn health(&self, snapshot: &Snapshot) -> Health {
        if self.config.enabled { Health::of(snapshot) } else { Health::disabled() }
    }

    /// A part's data, however old, or the reason why there is none.
    pub fn require<'a, T>(&self, part: &'a Part<T>) -> Result<&'a Arc<T>, Error> {
        part.data.as_ref().ok_or_else(|| {
            self.unavailable(
                part.freshness.failure.as_ref().map_or(NOT_ANSWERED.into(), |failure| failure.cause.clone()),
            )
        })
    }

    /// As [`Managed::require`], for replies that have no way to say that their data is stale.
    pub fn require_current(&self, freshness: &Freshness) -> Result<(), Error> {
        freshness.failure.as_ref().map_or(Ok(()), |failure| Err(self.unavailable(failure.cause.clone())))
    }

    /// The metadata, unless it is missing or stale.
    pub fn current_metadata<'a>(&self, snapshot: &'a Snapshot) -> Result<&'a Metadata, Error> {
        self.require_current(&snapshot.metadata.freshness)?;
        Ok(self.require(&snapshot.metadata)?)
    }

    /// The snapshot's offsets. Where groups are not polled, it asks the brokers for this one, and for `also_topic`'s ends.
    pub async fn group(&self, id: &str, also_topic: Option<&str>) -> Result<GroupView, Error> {
        if self.config.poll_consumers {
            return self.polled_groups();
        }
        let freshness = start_reading();
        let whole = self.live(self.running()?.read_group(id, also_topic)).await?;
        let offsets = Arc::new(match self.lens {
            Some(_) => whole.limited(&|topic| self.sees_topic(topic), &|group| self.sees_group(group)),
            None => whole,
        });
        Ok(GroupView { offsets, freshness: freshness() })
    }

    /// The snapshot's groups. Where they are not polled, it asks the brokers for their names, and no lag is known.
    pub async fn groups(&self) -> Result<GroupView, Error> {
        if self.config.poll_consumers {
            return self.polled_groups();
        }
        let (freshness, ends, unread) = (start_reading(), Ends::default(), Cause::from("groups are not polled"));
        let group = |mut report: GroupReport| {
            report.members = report.members.map_err(|_| unread.clone());
            (report.id.clone(), Group::new(report, Err(unread.clone()), &ends, None))
        };
        let groups = self.list_groups().await?.into_iter().map(group).collect();
        Ok(GroupView { offsets: Arc::new(Offsets { ends, groups, ..Offsets::default() }), freshness: freshness() })
    }

    /// Asks the brokers for their groups, without commits or members.
    pub async fn list_groups(&self) -> Result<Vec<GroupReport>, Error> {
        let mut reports = self.live(self.running()?.list_groups()).await?;
        reports.retain(|report| self.sees_group(&report.id));
        Ok(reports)
    }

    /// Asks a group's coordinator for its commits.
    pub async fn commits(&self, group: &str) -> Result<Positions, Error> {
        let commits = self.live(self.running()?.group_commits(group)).await?.filter(|_| self.sees_group(group));
        let mut commits =
            commits.ok_or_else(|| Error::UnknownGroup { cluster: self.name().to_owned(), group: group.to_owned() })?;
        commits.retain(|id, _| self.sees_topic(&id.topic));
        Ok(commits)
    }

    /// A topic's config to edit from. It is read now if the cluster answers, and else comes from the snapshot.
    pub async fn config_to_edit(&self, topic: &str) -> Result<Config, Error> {
        Ok(self.topic_config(topic).await?.0)
    }

    /// As [`Managed::config_to_edit`], with the age of the reading.
    pub async fn topic_config(&self, topic: &str) -> Result<(Config, Freshness), Error> {
        if !self.sees_topic(topic) {
            return Err(Error::unknown_topic(self.name(), topic));
        }
        let freshness = start_reading();
        let cause = match in_time(self.running()?.refresh_topic_config(topic)).await {
            Ok(config) => return Ok((config, freshness())),
            Err(cause) => cause,
        };
        let snapshot = self.snapshot();
        let held = snapshot.configs.get().and_then(|configs| configs.topics.get(topic));
        let held = held.ok_or_else(|| self.unavailable(cause.clone()))?;
        let mut freshness =
            Freshness { read_at: Some(held.read_at), problems: Vec::new(), ..snapshot.configs.freshness.clone() };
        freshness.fail(cause, SystemTime::now());
        Ok((held.config.clone(), freshness))
    }

    /// Asks a broker for its keys. It is not polled, since the help alone is some 100 kB.
    pub async fn broker_keys(&self, scope: BrokerScope) -> Result<BrokerKeys, Error> {
        if let BrokerScope::Broker(id) | BrokerScope::Loggers(id) = scope {
            self.require_broker(&self.snapshot(), id)?;
        }
        let read = in_time(self.running()?.broker_keys(scope)).await;
        read.map_err(|cause| self.unavailable(format!("asking for the {scope} failed: {cause}").into()))
    }

    /// Gives a cluster that was just started a moment to answer, so that the next page has something to show.
    pub(super) async fn settle(&self) {
        if let Ok(cluster) = self.running() {
            let _ = timeout(LIVE_READ_LIMIT, cluster.first_poll()).await;
        }
    }

    pub(super) fn running(&self) -> Result<&Arc<Cluster>, Error> {
        self.actor.as_deref().map(Actor::cluster).ok_or_else(|| Error::Disabled(self.config.name.clone()))
    }

    pub fn sees_topic(&self, name: &str) -> bool {
        self.lens.as_ref().is_none_or(|lens| lens.sees_topic(name))
    }

    pub fn sees_group(&self, id: &str) -> bool {
        self.lens.as_ref().is_none_or(|lens| lens.sees_group(id))
    }

    fn polled_groups(&self) -> Result<GroupView, Error> {
        let snapshot = self.snapshot();
        Ok(GroupView {
            offsets: self.require(&snapshot.offsets)?.clone(),
            freshness: snapshot.offsets.freshness.clone(),
        })
    }

    async fn live<T>(&self, read: impl Future<Output = Result<T, Cause>>) -> Result<T, Error> {
        in_time(read).await.map_err(|cause| self.unavailable(cause))
    }

    fn unavailable(&self, cause: Cause) -> Error {
        Error::Unavailable { cluster: self.config.name.clone(), cause }
    }
}

async fn in_time<T>(read: impl Future<Output = Result<T, Cause>>) -> Result<T, Cause> {
    let late = || format!("its brokers did not answer within {LIVE_READ_LIMIT:?}").into();
    timeout(LIVE_READ_LIMIT, read).await.unwrap_or_else(|_| Err(late()))
}

/// Starts the clock on a live read. Call what it returns once the read has ended.
fn start_reading() -> impl FnOnce() -> Freshness {
    let (at, began) = (SystemTime::now(), Instant::now());
    move || Freshness { read_at: Some(at), took: began.elapsed(), ..Freshness::default() }
}
