//! What each poll reads. The number of requests follows the number of brokers, never that of topics or groups.

mod configs;
mod ends;
mod groups;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use futures_util::future::join_all;

use super::Cluster;
use super::actor::Wake;
use crate::kafka;
use crate::model::{Address, BrokerId, Cause, Config, LogDirs, Metadata, Part, Partial, Problem, Snapshot, Source};

/// When a poll began.
#[derive(Clone, Copy)]
struct Start {
    clock: SystemTime,
    instant: Instant,
}

impl Cluster {
    /// Reads one source and publishes it, or says why nothing could be read.
    pub(super) async fn read(&self, source: Source, wake: Wake) -> Result<(), Cause> {
        let start = Start::now();
        match source {
            Source::Metadata => self.poll_metadata(start).await?,
            Source::TopicConfigs => self.poll_topic_configs(start, wake).await?,
            Source::Offsets => self.store(|snapshot| &mut snapshot.offsets, start, self.read_offsets().await?),
            Source::BrokerConfigs => {
                self.store(|snapshot| &mut snapshot.broker_configs, start, self.read_broker_configs().await?)
            }
            Source::LogDirs => self.store(|snapshot| &mut snapshot.log_dirs, start, self.read_log_dirs().await?),
            Source::Metrics => self.store(|snapshot| &mut snapshot.metrics, start, self.read_metrics().await?),
            Source::Control => {
                let (metadata, source) = (self.metadata()?, self.source()?);
                let (control, ()) = tokio::join!(self.kafka.control(&source), self.check_source(&metadata));
                self.store(
                    |snapshot| &mut snapshot.control,
                    start,
                    Partial::complete(control.map_err(|error| error.cause())?),
                );
            }
            Source::Reassignments => {
                let moves = self.kafka.reassignments(&self.admin_address()?).await.map_err(|error| error.cause())?;
                self.store(|snapshot| &mut snapshot.reassignments, start, Partial::complete(moves));
            }
            Source::Znodes => {
                if let Some(zookeeper) = &self.zookeeper {
                    self.store(
                        |snapshot| &mut snapshot.znodes,
                        start,
                        zookeeper.znodes().await.map_err(|error| error.to_string())?,
                    );
                }
            }
        }
        Ok(())
    }

    /// The metadata that the other polls go by. While it is stale they stop, as the addresses in it may be anyone's.
    pub(super) fn metadata(&self) -> Result<Arc<Metadata>, Cause> {
        let part = &self.snapshot.load().metadata;
        match (&part.freshness.failure, &part.data) {
            (Some(failure), _) => Err(failure.cause.clone()),
            (None, data) => data.clone().ok_or_else(|| "the cluster has not answered yet".into()),
        }
    }

    /// Where requests for the controller go: to it in ZooKeeper mode, while any KRaft broker passes them on.
    pub(super) fn admin_address(&self) -> Result<Address, Cause> {
        let metadata = self.metadata()?;
        if self.snapshot.load().is_kraft() {
            return Ok(Address::clone(&*self.source()?));
        }
        metadata
            .controller
            .and_then(|id| metadata.live_address(id))
            .cloned()
            .ok_or_else(|| "the cluster has no controller".into())
    }

    fn source(&self) -> Result<Arc<Address>, Cause> {
        self.source.load_full().ok_or_else(|| "the cluster has not answered yet".into())
    }

    fn store<T>(&self, part: fn(&mut Snapshot) -> &mut Part<T>, start: Start, read: Partial<T>) {
        self.publish(|snapshot| start.replace(part(snapshot), read));
    }

    async fn poll_metadata(&self, start: Start) -> Result<(), Cause> {
        let source = self.find_source().await?;
        let mut metadata = self.kafka.metadata(&source).await.map_err(|error| error.cause())?;
        let before = self.snapshot().metadata.clone();
        let another_cluster =
            before.get().is_some_and(|before| before.cluster_id.is_some() && before.cluster_id != metadata.cluster_id);
        if let Some(before) = before.get().filter(|_| !another_cluster) {
            metadata.recall_dead_brokers(before);
        }
        let unchanged = before.get().is_some_and(|before| before.same_layout(&metadata) && !another_cluster);
        self.kafka.retain(|address| *address == *source || metadata.live_brokers().any(|(_, live)| live == address));
        self.publish(|snapshot| {
            if another_cluster {
                tracing::warn!(cluster_id = metadata.cluster_id, "the address now leads to another cluster");
                *snapshot = Snapshot { znodes: snapshot.znodes.clone(), ..Snapshot::default() };
            }
            start.replace(&mut snapshot.metadata, Partial::complete(metadata));
        });
        if !unchanged || before.freshness.failure.is_some() {
            Source::ALL.into_iter().filter(|&source| source != Source::Metadata).for_each(|source| self.nudge(source));
        }
        Ok(())
    }

    /// A broker that does not answer keeps its last config, so that a dead one's listeners still show.
    async fn read_broker_configs(&self) -> Result<Partial<BTreeMap<BrokerId, Config>>, Cause> {
        let metadata = self.metadata()?;
        let mut read = from_each_broker(&metadata, |id, address| self.kafka.broker_config(id, address)).await?;
        for (id, config) in self
            .snapshot()
            .broker_configs
            .get()
            .into_iter()
            .flatten()
            .filter(|(id, _)| metadata.brokers.contains_key(id))
        {
            read.data.entry(*id).or_insert_with(|| config.clone());
        }
        Ok(read)
    }

    async fn read_log_dirs(&self) -> Result<Partial<LogDirs>, Cause> {
        let metadata = self.metadata()?;
        let read = from_each_broker(&metadata, |id, address| self.kafka.log_dirs(id, address, &metadata)).await?;
        let (mut brokers, mut topics) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        for (id, (dirs, replicas)) in read.data {
            brokers.insert(id, dirs);
            replicas.into_iter().for_each(|(topic, replica)| topics.entry(topic).or_default().push(replica));
        }
        Ok(Partial { data: LogDirs::new(brokers, topics, &metadata), problems: read.problems })
    }
}

/// Asks every live broker at once. It fails only if they all do.
async fn from_each_broker<'a, T, F>(
    metadata: &'a Metadata,
    ask: impl Fn(BrokerId, &'a Address) -> F,
) -> Result<Partial<BTreeMap<BrokerId, T>>, AllFailed>
where
    F: Future<Output = Result<T, kafka::Error>>,
{
    let brokers: Vec<_> = metadata.live_brokers().collect();
    let replies = join_all(brokers.iter().map(|&(id, address)| ask(id, address)).collect::<Vec<_>>()).await;
    let mut read = Partial::complete(BTreeMap::new());
    for ((id, _), reply) in brokers.into_iter().zip(replies) {
        match reply {
            Ok(value) => drop(read.data.insert(id, value)),
            Err(error) => read.problems.push(error.problem(id)),
        }
    }
    if read.data.is_empty() { Err(AllFailed(read.problems)) } else { Ok(read) }
}

/// What went wrong with each broker, when none gave a usable answer.
struct AllFailed(Vec<Problem>);

impl From<AllFailed> for Cause {
    fn from(AllFailed(problems): AllFailed) -> Self {
        first_cause(&problems)
    }
}

fn first_cause(problems: &[Problem]) -> Cause {
    problems.first().map_or("no broker is live".into(), |problem| problem.to_string().into())
}

impl Start {
    fn now() -> Self {
        Self { clock: SystemTime::now(), instant: Instant::now() }
    }

    fn replace<T>(self, part: &mut Part<T>, read: Partial<T>) {
        if part.freshness.failure.is_some() {
            tracing::info!("the poll works again");
        }
        *part = Part::read(read, self.clock, self.instant.elapsed());
    }
}
