//! The tasks behind one cluster: a poller for each source, each on its own timer.

use std::sync::Arc;
use std::time::Duration;

use cmak_model::{ClusterConfig, PollSource, SavedLagState, SavedLoad};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tracing::Instrument;

use super::connect::spawn_connect_pollers;
use super::options::ClusterOptions;
use super::poll::LagStateRestore;
use super::pollers::PollTrigger;
use super::{Cluster, SnapshotObserver};

/// A running cluster. Dropping it stops the pollers.
pub struct ClusterActor {
    cluster: Arc<Cluster>,
    _tasks: JoinSet<()>,
}

/// What the last run stored of a cluster's polls.
pub struct SavedPolls {
    pub lag: Option<SavedLagState>,
    pub load: Option<SavedLoad>,
}

impl ClusterActor {
    pub fn start(
        config: Arc<ClusterConfig>,
        options: &ClusterOptions,
        observer: SnapshotObserver,
        saved: SavedPolls,
    ) -> Self {
        let lag_restore = LagStateRestore::new(saved.lag);
        let cluster = Arc::new(Cluster { observer: Some(observer), lag_restore, ..Cluster::new(config, options) });
        cluster.load.resume_from(saved.load);
        let mut tasks = JoinSet::new();
        for source in PollSource::ALL {
            let is_enabled = match source {
                PollSource::Znodes => cluster.zookeeper.is_some(),
                PollSource::Metrics => cluster.config.jmx.enabled,
                _ => true,
            };
            if !is_enabled {
                continue;
            }
            let span = tracing::info_span!(parent: None, "poll", cluster = cluster.config.name, ?source);
            let period = options.poll_period(source, &cluster.config);
            tasks.spawn(keep_polling(cluster.clone(), source, period).instrument(span));
        }
        if cluster.zookeeper.is_some() {
            tasks.spawn(follow_znodes(cluster.clone()));
        }
        spawn_connect_pollers(&cluster, &mut tasks, options);
        Self { cluster, _tasks: tasks }
    }

    /// A cluster that is never polled. Its snapshot is the one that it was last given by [`Cluster::show`].
    pub fn unpolled(
        config: Arc<ClusterConfig>,
        options: &ClusterOptions,
        observer: SnapshotObserver,
        _: SavedPolls,
    ) -> Self {
        let cluster = Cluster { observer: Some(observer), is_polled: false, ..Cluster::new(config, options) };
        for source in PollSource::ALL {
            cluster.pollers.get(source).finished.send_replace(true);
        }
        Self { cluster: Arc::new(cluster), _tasks: JoinSet::new() }
    }

    pub fn cluster(&self) -> &Arc<Cluster> {
        &self.cluster
    }
}

async fn keep_polling(cluster: Arc<Cluster>, source: PollSource, period: Duration) {
    if let Some(earlier) = starts_after(source) {
        cluster.pollers.wait_for_first(earlier).await;
    }
    if source == PollSource::Metrics && cluster.zookeeper.is_some() {
        // The znodes name the JMX ports.
        cluster.pollers.wait_for_first(PollSource::Znodes).await;
    }
    if source == PollSource::Load {
        // Its first readings include the configs and the log starts.
        cluster.pollers.wait_for_first(PollSource::TopicConfigs).await;
        cluster.pollers.wait_for_first(PollSource::Logs).await;
    }
    let mut due = Instant::now();
    loop {
        tokio::select! {
            biased;
            () = cluster.pollers.get(source).nudge.notified() => {}
            () = sleep_until(due) => {}
        }
        let began = Instant::now();
        let trigger = if began >= due { PollTrigger::Due } else { PollTrigger::Nudged };
        cluster.poll(source, trigger).await;
        if trigger == PollTrigger::Due {
            // A poll that outlasts its period still leaves the brokers a pause.
            due = (began + period).max(Instant::now() + period / 5);
        }
        // However often it is nudged, a source waits long enough for rates to mean something and to stay cheap.
        let least_interval = (10 * began.elapsed()).max(Duration::from_secs(1)).min(period);
        sleep_until(began + least_interval).await;
    }
}

/// Never returns. It has the metadata read again as soon as a znode that it was made from changes.
async fn follow_znodes(cluster: Arc<Cluster>) {
    loop {
        cluster.znode_cache.changed().await;
        cluster.nudge(PollSource::Metadata);
    }
}

/// The polls that cost the brokers most start last, so that lag shows as soon as it can.
fn starts_after(source: PollSource) -> Option<PollSource> {
    match source {
        PollSource::Metadata | PollSource::Znodes => None,
        PollSource::Offsets
        | PollSource::Control
        | PollSource::Reassignments
        | PollSource::BrokerConfigs
        | PollSource::Metrics => Some(PollSource::Metadata),
        PollSource::LogDirs | PollSource::TopicConfigs | PollSource::Transactions | PollSource::Logs => {
            Some(PollSource::Offsets)
        }
        PollSource::Load => Some(PollSource::LogDirs),
    }
}
