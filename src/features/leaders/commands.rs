//! The commands that move leaderships, and the reads that go with them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use cmak_engine::cluster::Error as ClusterError;
use cmak_model::{
    BrokerId, DemotionSummary, Feature, LeaderAction, LeaderReport, PollSource, ResourceScope, Snapshot, StaleBefore,
    StopCheck,
};

use super::operations::elections::{ElectionScope, elect_leaders};
use super::operations::maintenance::{demote, poll_for_stop_check, restore};
use crate::access::audit::states;
use crate::access::{Command, Permit, Spec, Target, WholeCluster};
use crate::app::{App, ClusterHandle, Error};

/// Gives partitions back to their first replica.
pub struct ElectLeaders {
    pub cluster: String,
    pub scope: ElectionScope,
}

/// Gives a topic's offline partitions a leader that is not in sync, which loses records.
pub struct ElectUnclean {
    pub cluster: String,
    pub topic: String,
    /// All that are offline, unless given.
    pub partitions: Option<BTreeSet<i32>>,
    /// The topic's name, as the operator typed it.
    pub confirmation: String,
}

pub struct DemoteBroker {
    pub cluster: String,
    pub broker: BrokerId,
    /// Even if the stop check does not say yes.
    pub force: bool,
}

/// Does nothing to a broker that is not demoted, so that a script can safely ask twice.
pub struct RestoreBroker {
    pub cluster: String,
    pub broker: BrokerId,
}

impl Command for ElectLeaders {
    type Output = Arc<LeaderReport>;
    type Scope = ResourceScope;
    const SPEC: Spec = Spec::new("leaders.elect", Feature::PreferredReplicaElection);

    fn target(&self) -> Target<'_, Self::Scope> {
        let scope = match &self.scope {
            ElectionScope::Cluster => ResourceScope::Cluster,
            ElectionScope::Topic(topic) | ElectionScope::Partitions(topic, _) => ResourceScope::topics([&**topic]),
        };
        Target::new(&self.cluster, subject(&self.scope)).within(scope)
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<Self::Output, Error> {
        run_election(app, permit, &self.cluster, LeaderAction::Preferred, &self.scope).await
    }
}

impl Command for ElectUnclean {
    type Output = Arc<LeaderReport>;
    type Scope = ResourceScope;
    const SPEC: Spec = Spec::new("leaders.elect-unclean", Feature::UncleanElection);

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(&self.cluster, subject(&ElectionScope::within(self.topic.clone(), self.partitions.clone())))
            .within(ResourceScope::topics([&*self.topic]))
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<Self::Output, Error> {
        Error::require_confirmation(&self.confirmation, &self.topic)?;
        let scope = ElectionScope::within(self.topic.clone(), self.partitions.clone());
        run_election(app, permit, &self.cluster, LeaderAction::Unclean, &scope).await
    }
}

impl Command for DemoteBroker {
    type Output = Arc<LeaderReport>;
    type Scope = WholeCluster;
    const SPEC: Spec = Spec::new("broker.demote", Feature::BrokerManager);

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(
            &self.cluster,
            if self.force { format!("{} (forced)", self.broker) } else { self.broker.to_string() },
        )
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<Self::Output, Error> {
        app.check_switches::<ElectLeaders>(&self.cluster)?;
        let handle = app.cluster(&self.cluster)?;
        handle.wait_for_first_poll().await;
        handle.require_broker(&handle.snapshot(), self.broker)?;
        states::record_present_leaders(permit, &handle.snapshot(), |_, partition| {
            partition.leader == Some(self.broker)
        });
        let report = demote(handle.running()?, &app.store, self.broker, self.force).await?;
        states::record_leaders(permit, &report);
        // A restart script goes by the reply's status.
        match report.unfinished_demotion() {
            Some(message) => Err(ClusterError::PartlyDone(message).into()),
            None => Ok(report),
        }
    }
}

impl Command for RestoreBroker {
    type Output = Arc<LeaderReport>;
    type Scope = WholeCluster;
    const SPEC: Spec = DemoteBroker::SPEC.named("broker.restore");

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(&self.cluster, self.broker.to_string())
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<Self::Output, Error> {
        app.check_switches::<ElectLeaders>(&self.cluster)?;
        let handle = app.cluster(&self.cluster)?;
        // A demoted broker may have left the cluster since.
        if !read_demoted_brokers(app, &self.cluster).await?.contains_key(&self.broker) {
            handle.wait_for_first_poll().await;
            handle.require_broker(&handle.snapshot(), self.broker)?;
        }
        states::record_present_leaders(permit, &handle.snapshot(), |_, partition| {
            partition.replicas.contains(&self.broker) && partition.leader != Some(self.broker)
        });
        let report = restore(handle.running()?, &app.store, self.broker).await?;
        states::record_leaders(permit, &report);
        Ok(report)
    }
}

pub async fn read_demoted_brokers(app: &App, cluster: &str) -> Result<BTreeMap<BrokerId, DemotionSummary>, Error> {
    Ok(app.store.demoted_brokers(cluster).await?)
}

/// Polls now, and uses nothing that was read before this call. Also returns the snapshot that was checked.
pub async fn fresh_stop_check(
    app: &App,
    handle: &ClusterHandle,
    brokers: &[BrokerId],
) -> Result<(StopCheck, Arc<Snapshot>), Error> {
    let polls = poll_for_stop_check(handle.running()?).await;
    let demoted = read_demoted_brokers(app, handle.name()).await?.into_keys().collect();
    let snapshot = handle.snapshot();
    Ok((polls.stop_check(&snapshot, brokers, demoted), snapshot))
}

/// From the snapshot. A poll that hangs has not failed yet, so a reading that is overdue counts as stale too.
pub fn polled_stop_check(
    app: &App,
    handle: &ClusterHandle,
    snapshot: &Snapshot,
    brokers: &[BrokerId],
    demoted: BTreeSet<BrokerId>,
) -> StopCheck {
    let now = SystemTime::now();
    let overdue = |source: PollSource| {
        let age =
            2 * app.settings.cluster_options().poll_period(source, &handle.config) + app.settings.timeouts.request;
        now.checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH)
    };
    let stale_before = StaleBefore {
        metadata: overdue(PollSource::Metadata),
        configs: overdue(PollSource::TopicConfigs),
        log_dirs: overdue(PollSource::LogDirs),
    };
    let mut check = StopCheck::of(snapshot, brokers, demoted, stale_before);
    check.flag_overdue_polls(snapshot);
    check
}

pub async fn run_election(
    app: &App,
    permit: &Permit,
    cluster: &str,
    action: LeaderAction,
    scope: &ElectionScope,
) -> Result<Arc<LeaderReport>, Error> {
    if matches!(scope, ElectionScope::Partitions(_, ids) if ids.is_empty()) {
        return Err(Error::Invalid("Name at least one partition, or leave the list out for all.".to_owned()));
    }
    let cluster = app.cluster(cluster)?.running()?.clone();
    states::record_present_leaders(permit, &cluster.snapshot(), |topic, partition| {
        scope.includes(topic, partition.id) && !partition.has_preferred_leader()
    });
    elect_leaders(&cluster, &app.store, action, scope).await.inspect(|report| states::record_leaders(permit, report))
}

fn subject(scope: &ElectionScope) -> String {
    match scope {
        ElectionScope::Cluster => String::new(),
        ElectionScope::Topic(topic) => topic.clone(),
        ElectionScope::Partitions(topic, ids) => format!("{topic}, partitions {}", states::listed(ids)),
    }
}
