//! What each poll reads. The number of requests follows the number of brokers, never that of topics or groups.

mod configs;
mod end_offsets;
mod groups;
mod hidden_replicas;
mod load;
mod logs;
mod metadata;
pub mod transactions;

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::{Duration, Instant, SystemTime};

use cmak_kafka as kafka;
use cmak_model::{
    Address, BrokerId, BrokerProblem, Capability, Cause, Freshness, LogDirs, Metadata, PartialResult, PollSource,
    Polled, ResourceConfig, Snapshot,
};
use futures_util::future::join_all;
pub use groups::LagStateRestore;
pub use load::LoadReader;
use tokio::time::timeout;

use super::Cluster;
use super::discovery::check_source;
use super::metrics::{poll_metrics, registered_jmx_ports};
use super::pollers::{PollTrigger, guarded};

/// A poll is overdue once it has taken three times as long as the one before, and at least this long.
const LEAST_OVERDUE: Duration = Duration::from_secs(2);
/// The lag poll gives a broker half of its period to show that it is alive, and at least this long.
const LEAST_FROZEN_TIMEOUT: Duration = Duration::from_millis(2500);

/// When a poll began.
#[derive(Clone, Copy)]
struct PollStart {
    clock: SystemTime,
    instant: Instant,
}

impl Cluster {
    /// Polls one source now, after any poll of it that is under way.
    pub async fn poll(&self, source: PollSource, trigger: PollTrigger) {
        if !self.is_polled {
            return;
        }
        let poller = self.pollers.get(source);
        let _running = poller.running.lock().await;
        let began = SystemTime::now();
        let jmx_ports = (source == PollSource::Znodes).then(|| registered_jmx_ports(self));
        // On the heap, since this future is large and every operation that polls would hold a copy of it.
        let outcome = guarded(Box::pin(poll_and_mark_overdue(self, source, trigger))).await;
        if jmx_ports.is_some_and(|before| before != registered_jmx_ports(self)) {
            self.nudge(PollSource::Metrics);
        }
        if let Err(cause) = outcome {
            self.publish(|snapshot| record_failure(snapshot, source, cause, began));
        }
        poller.finished.send_replace(true);
    }
}

/// Reads one source and publishes it, or says why nothing could be read.
async fn poll_and_mark_overdue(cluster: &Cluster, source: PollSource, trigger: PollTrigger) -> Result<(), Cause> {
    let mut read = pin!(read_and_publish(cluster, source, trigger));
    if PollSource::VITAL.contains(&source) {
        let limit = LEAST_OVERDUE.max(3 * cluster.snapshot().freshness(source).took);
        if let Ok(outcome) = timeout(limit, &mut read).await {
            return outcome;
        }
        cluster.publish(|snapshot| {
            let freshness = freshness_mut(source, snapshot);
            freshness.is_overdue = freshness.failure.is_none();
        });
    }
    read.await
}

async fn read_and_publish(cluster: &Cluster, source: PollSource, trigger: PollTrigger) -> Result<(), Cause> {
    let start = PollStart::now();
    if mark_if_unsupported(cluster, source, start) {
        return Ok(());
    }
    match source {
        PollSource::Metadata => metadata::poll_metadata(cluster, start).await?,
        PollSource::TopicConfigs => configs::poll_topic_configs(cluster, start, trigger).await?,
        PollSource::Offsets => {
            let read = groups::read_offsets(cluster, start).await?;
            publish_part(cluster, |snapshot| &mut snapshot.offsets, start, read);
            cluster.nudge(PollSource::Logs);
        }
        PollSource::Logs => {
            if let Some(read) = logs::read_logs(cluster).await? {
                publish_part(cluster, |snapshot| &mut snapshot.logs, start, read);
            }
        }
        PollSource::Load => {
            if let Some(read) = load::read_load(cluster).await? {
                publish_part(cluster, |snapshot| &mut snapshot.load, start, read);
            }
        }
        PollSource::BrokerConfigs => {
            let read = read_broker_configs(cluster).await?;
            publish_part(cluster, |snapshot| &mut snapshot.broker_configs, start, read);
        }
        PollSource::LogDirs => {
            let read = read_log_dirs(cluster).await?;
            publish_part(cluster, |snapshot| &mut snapshot.log_dirs, start, read);
        }
        PollSource::Metrics => poll_metrics(cluster, trigger)?,
        PollSource::Transactions => transactions::poll_transactions(cluster, start, trigger).await?,
        PollSource::Control => {
            let metadata = cluster.metadata()?;
            let address = cluster.source()?;
            let (control, ()) = tokio::join!(cluster.kafka.control(&address), check_source(cluster, &metadata));
            let control = control.map_err(|error| error.cause())?;
            publish_part(cluster, |snapshot| &mut snapshot.control, start, PartialResult::complete(control));
        }
        PollSource::Reassignments => {
            let admin = cluster.admin().map_err(|error| error.cause())?;
            let moves = admin.reassignments().await.map_err(|error| error.cause())?;
            publish_part(cluster, |snapshot| &mut snapshot.reassignments, start, PartialResult::complete(moves));
        }
        PollSource::Znodes => {
            if let Some(zookeeper) = &cluster.zookeeper {
                let read = zookeeper.znodes().await.map_err(|error| error.to_string())?;
                publish_part(cluster, |snapshot| &mut snapshot.znodes, start, read);
            }
        }
    }
    Ok(())
}

/// Whether the cluster's Kafka is too old for a source. If so, the snapshot then says why.
fn mark_if_unsupported(cluster: &Cluster, source: PollSource, start: PollStart) -> bool {
    fn mark<T>(
        cluster: &Cluster,
        part: fn(&mut Snapshot) -> &mut Polled<T>,
        capability: Capability,
        start: PollStart,
    ) -> bool {
        let Some(why) = cluster.snapshot().lacks(capability) else { return false };
        cluster.publish(|snapshot| *part(snapshot) = Polled::unsupported(why.into(), start.clock));
        true
    }
    match source {
        PollSource::TopicConfigs => {
            mark(cluster, |snapshot| &mut snapshot.configs, Capability::ReadTopicConfigs, start)
        }
        PollSource::BrokerConfigs => {
            mark(cluster, |snapshot| &mut snapshot.broker_configs, Capability::ReadBrokerConfigs, start)
        }
        PollSource::LogDirs => mark(cluster, |snapshot| &mut snapshot.log_dirs, Capability::LogDirs, start),
        PollSource::Reassignments => mark(cluster, |snapshot| &mut snapshot.reassignments, Capability::Reassign, start),
        _ => false,
    }
}

/// Keeps a frozen broker from holding back the lag that the others have given.
async fn unless_frozen<T>(
    cluster: &Cluster,
    metadata: &Metadata,
    address: &Address,
    call: impl Future<Output = Result<T, kafka::Error>>,
) -> Result<T, kafka::Error> {
    if metadata.live_brokers().nth(1).is_none() {
        return call.await;
    }
    cluster.kafka.unless_frozen(address, LEAST_FROZEN_TIMEOUT.max(cluster.lag_period / 2), call).await
}

fn publish_part<T>(
    cluster: &Cluster,
    part: fn(&mut Snapshot) -> &mut Polled<T>,
    start: PollStart,
    read: PartialResult<T>,
) {
    cluster.publish(|snapshot| start.replace(part(snapshot), read));
}

/// A broker that does not answer keeps its last config, so that a dead one's listeners still show.
async fn read_broker_configs(cluster: &Cluster) -> Result<PartialResult<BTreeMap<BrokerId, ResourceConfig>>, Cause> {
    let metadata = cluster.metadata()?;
    let mut read = from_each_broker(&metadata, |id, address| cluster.kafka.broker_config(id, address)).await?;
    let snapshot = cluster.snapshot();
    let last = snapshot.broker_configs.get().into_iter().flatten();
    for (id, config) in last.filter(|(id, _)| metadata.brokers.contains_key(id)) {
        read.data.entry(*id).or_insert_with(|| config.clone());
    }
    Ok(read)
}

async fn read_log_dirs(cluster: &Cluster) -> Result<PartialResult<LogDirs>, Cause> {
    let metadata = cluster.metadata()?;
    let read = from_each_broker(&metadata, |id, address| cluster.kafka.log_dirs(id, address, &metadata)).await?;
    let mut brokers = BTreeMap::new();
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    for (id, (dirs, replicas)) in read.data {
        brokers.insert(id, dirs);
        for (topic, replicas) in replicas {
            topics.entry(topic).or_default().extend(replicas);
        }
    }
    let unseen =
        hidden_replicas::find_unseen_replicas(cluster, &metadata, brokers.keys().copied().collect(), &topics).await;
    Ok(PartialResult { data: LogDirs { unseen, ..LogDirs::new(brokers, topics, &metadata) }, problems: read.problems })
}

fn record_failure(snapshot: &mut Snapshot, source: PollSource, cause: Cause, began: SystemTime) {
    // The other polls fail along with the metadata's, and one line in the log is enough for them all.
    let is_logged = |freshness: &Freshness| freshness.failure.as_ref().is_some_and(|last| last.cause == cause);
    let follows_metadata = is_logged(&snapshot.metadata.freshness);
    let freshness = freshness_mut(source, snapshot);
    if !follows_metadata && !is_logged(freshness) {
        tracing::warn!(cause = &*cause, "the poll failed");
    }
    freshness.fail(cause, began);
}

fn freshness_mut(source: PollSource, snapshot: &mut Snapshot) -> &mut Freshness {
    match source {
        PollSource::Metadata => &mut snapshot.metadata.freshness,
        PollSource::Offsets => &mut snapshot.offsets.freshness,
        PollSource::TopicConfigs => &mut snapshot.configs.freshness,
        PollSource::BrokerConfigs => &mut snapshot.broker_configs.freshness,
        PollSource::LogDirs => &mut snapshot.log_dirs.freshness,
        PollSource::Control => &mut snapshot.control.freshness,
        PollSource::Reassignments => &mut snapshot.reassignments.freshness,
        PollSource::Znodes => &mut snapshot.znodes.freshness,
        PollSource::Metrics => &mut snapshot.metrics.freshness,
        PollSource::Logs => &mut snapshot.logs.freshness,
        PollSource::Load => &mut snapshot.load.freshness,
        PollSource::Transactions => &mut snapshot.transactions.freshness,
    }
}

/// Asks every live broker at once. It fails only if they all do.
async fn from_each_broker<'a, T, F>(
    metadata: &'a Metadata,
    ask: impl Fn(BrokerId, &'a Address) -> F,
) -> Result<PartialResult<BTreeMap<BrokerId, T>>, AllBrokersFailed>
where
    F: Future<Output = Result<T, kafka::Error>>,
{
    let brokers: Vec<_> = metadata.live_brokers().collect();
    let replies = join_all(brokers.iter().map(|&(id, address)| ask(id, address)).collect::<Vec<_>>()).await;
    let mut read = PartialResult::complete(BTreeMap::new());
    for ((id, _), reply) in brokers.into_iter().zip(replies) {
        match reply {
            Ok(value) => {
                read.data.insert(id, value);
            }
            Err(error) => read.problems.push(error.problem(id)),
        }
    }
    if read.data.is_empty() { Err(AllBrokersFailed(read.problems)) } else { Ok(read) }
}

/// What went wrong with each broker, when none gave a usable answer.
struct AllBrokersFailed(Vec<BrokerProblem>);

impl From<AllBrokersFailed> for Cause {
    fn from(AllBrokersFailed(problems): AllBrokersFailed) -> Self {
        first_cause(&problems)
    }
}

fn first_cause(problems: &[BrokerProblem]) -> Cause {
    problems.first().map_or("no broker is live".into(), |problem| problem.to_string().into())
}

impl PollStart {
    fn now() -> Self {
        Self { clock: SystemTime::now(), instant: Instant::now() }
    }

    fn replace<T>(self, part: &mut Polled<T>, read: PartialResult<T>) {
        if part.freshness.failure.is_some() {
            tracing::info!("the poll works again");
        }
        *part = Polled::read(read, self.clock, self.instant.elapsed());
    }
}
