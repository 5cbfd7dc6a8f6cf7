//! The poll of the load. It works from what the other polls have read, and only samples the newest batches of a few logs.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant, SystemTime};

use cmak_kafka::RecordSize;
use cmak_model::{
    BatchProbe, BrokerId, BrokerProblem, Capacity, Cause, ClusterLoad, KafkaVersion, LoadInput, Metadata, Name,
    PartialResult, PollSource, RecordSizes, SampleRequest, SavedLoad,
};
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::cluster::Cluster;

const SAMPLE_BYTES: usize = 64 << 10;
/// It holds a batch of Kafka's default largest size.
const LARGE_SAMPLE_BYTES: usize = 1100 << 10;
/// What one poll may fetch from a broker.
const BYTES_PER_BROKER: usize = 4 << 20;
/// Brokers log each refusal.
const RETRY_REFUSED: Duration = Duration::from_secs(600);
/// How long a poll of the sizes that is under way is waited for.
const SIZES_WITHIN: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct LoadReader {
    capacities: BTreeMap<BrokerId, Capacity>,
    /// What the last run stored, until the first poll has taken it over.
    saved: Mutex<Option<SavedLoad>>,
    /// The topics that we may not read, and when we were told so.
    refused: Mutex<HashMap<Name, Instant>>,
}

impl LoadReader {
    pub fn new(capacities: BTreeMap<BrokerId, Capacity>) -> Self {
        Self { capacities, ..Self::default() }
    }

    pub fn resume_from(&self, saved: Option<SavedLoad>) {
        *self.saved.lock() = saved;
    }
}

/// `None` if no end offsets have been read since the last one.
pub(super) async fn read_load(cluster: &Cluster) -> Result<Option<PartialResult<ClusterLoad>>, Cause> {
    // The sizes are polled at the same pace. Without this, a poll could miss one reading and see two the next time.
    drop(timeout(SIZES_WITHIN, cluster.pollers.get(PollSource::LogDirs).running.lock()).await);
    let metadata = cluster.metadata()?;
    let snapshot = cluster.snapshot();
    if let Some(failure) = &snapshot.offsets.freshness.failure {
        return Err(failure.cause.clone());
    }
    let is_current = snapshot.load.get().is_some_and(|load| !load.is_behind(&snapshot));
    let Some(offsets) = snapshot.offsets.get().filter(|_| !is_current) else { return Ok(None) };
    let saved = cluster.load.saved.lock().take();
    let first = saved.map(|saved| saved.restore(&metadata, SystemTime::now())).unwrap_or_default();
    let before = snapshot.load.get().unwrap_or(&first);
    let next = |record_sizes: &RecordSizes| {
        before.next(&LoadInput {
            snapshot: &snapshot,
            metadata: &metadata,
            offsets,
            polls_groups: cluster.config.poll_consumers,
            capacities: &cluster.load.capacities,
            record_sizes,
        })
    };
    let (load, mut requests) = next(&RecordSizes::new());
    let can_sample = cluster.lag_rules.read_records && metadata.broker_versions.oldest >= KafkaVersion::V0_11;
    requests.retain(|request| metadata.brokers.get(&request.leader).is_some_and(|leader| !snapshot.is_silent(leader)));
    if !can_sample || requests.is_empty() {
        return Ok(Some(PartialResult::complete(load)));
    }
    drop(load);
    let samples = sample(cluster, &metadata, requests).await;
    Ok(Some(PartialResult { data: next(&samples.data).0, problems: samples.problems }))
}

async fn sample(
    cluster: &Cluster,
    metadata: &Metadata,
    mut requests: Vec<SampleRequest>,
) -> PartialResult<RecordSizes> {
    {
        let mut refused = cluster.load.refused.lock();
        refused.retain(|_, at| at.elapsed() < RETRY_REFUSED);
        requests.retain(|request| !refused.contains_key(&request.id.topic));
    }
    let by_leader = within_budget(requests);
    let asked = by_leader.iter().filter_map(|(&leader, requests)| {
        let address = metadata.live_address(leader)?;
        Some(async move {
            let probe =
                |request: &SampleRequest| BatchProbe { offset: request.offset, max_bytes: Some(sample_bytes(request)) };
            let probes: Vec<_> = requests.iter().map(|it| (&*it.id.topic, it.id.partition, probe(it))).collect();
            (leader, requests, cluster.kafka.record_sizes(address, &probes).await)
        })
    });
    let mut samples = RecordSizes::new();
    let mut problems: Vec<BrokerProblem> = Vec::new();
    for (leader, requests, reply) in join_all(asked.collect::<Vec<_>>()).await {
        let sizes = reply.inspect_err(|error| problems.push(error.problem(leader))).unwrap_or_default();
        for (request, size) in requests.iter().zip(sizes) {
            let bytes = if let RecordSize::Bytes(bytes) = size { Some(bytes) } else { None };
            if size == RecordSize::Forbidden {
                cluster.load.refused.lock().insert(request.id.topic.clone(), Instant::now());
            } else {
                samples.insert(request.id.clone(), bytes);
            }
        }
    }
    PartialResult { data: samples, problems }
}

/// The most urgent requests for each leader, by topic. Chance decides among equals, so that each gets its turn.
fn within_budget(mut requests: Vec<SampleRequest>) -> BTreeMap<BrokerId, Vec<SampleRequest>> {
    fastrand::shuffle(&mut requests);
    requests.sort_by_key(|request| request.rank);
    let mut by_leader = BTreeMap::<BrokerId, Vec<SampleRequest>>::new();
    let mut spent = BTreeMap::<BrokerId, usize>::new();
    for request in requests {
        let spent = spent.entry(request.leader).or_default();
        if *spent + sample_bytes(&request) <= BYTES_PER_BROKER {
            *spent += sample_bytes(&request);
            by_leader.entry(request.leader).or_default().push(request);
        }
    }
    by_leader.values_mut().for_each(|requests| requests.sort_by(|a, b| a.id.cmp(&b.id)));
    by_leader
}

fn sample_bytes(request: &SampleRequest) -> usize {
    if request.has_large_batches { LARGE_SAMPLE_BYTES } else { SAMPLE_BYTES }
}
