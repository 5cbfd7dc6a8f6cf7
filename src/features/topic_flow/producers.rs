//! Asks a topic's leaders for its producers, and the coordinators for their transactional ids.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use cmak_kafka::{Error as KafkaError, KafkaClient};
use cmak_model::{Address, BrokerId, Metadata, Partition, Snapshot, Topic, TopicProducer};
use futures_util::future::join_all;
use tokio::time::{Instant, timeout_at};

use crate::ui::parts::format;

/// A leader may remember thousands of producers for each partition, and its reply has them all.
const MAX_PARTITIONS: usize = 100;
const MAX_NAMED: usize = 100;
const MAX_CAUSES: usize = 3;
const TOO_OLD: &str = "listing them needs Kafka 2.8 or later";

#[derive(Default)]
pub struct ProducerReading {
    /// The one that wrote last comes first.
    pub producers: Vec<TopicProducer>,
    /// A sentence on each reason why there may be more.
    pub gaps: Vec<String>,
}

/// What the brokers answer within `time_limit`. One that the last poll got no answer from is not waited for.
pub async fn read_producers(
    kafka: &KafkaClient,
    snapshot: &Snapshot,
    metadata: &Metadata,
    topic: &Topic,
    time_limit: Duration,
) -> ProducerReading {
    if metadata.broker_versions.is_old() {
        return ProducerReading { producers: Vec::new(), gaps: vec![format!("Producers may be missing: {TOO_OLD}.")] };
    }
    let deadline = Instant::now() + time_limit;
    let answering = answering_brokers(snapshot, metadata);
    let mut causes = BTreeSet::new();
    let mut requests = Vec::new();
    for (leader, partitions) in busiest_by_leader(snapshot, topic) {
        let Some(leader) = leader else {
            causes.insert("a partition has no leader".to_owned());
            continue;
        };
        let Some(&address) = answering.get(&leader) else {
            causes.insert(format!("broker {leader} does not answer"));
            continue;
        };
        requests.push(async move {
            (leader, timeout_at(deadline, kafka.producers(address, &topic.name, partitions)).await)
        });
    }

    let mut parts = Vec::new();
    for (leader, reply) in join_all(requests).await {
        let cause = match reply {
            Ok(Ok(found)) => {
                parts.extend(found.data);
                found.problems.first().map(ToString::to_string)
            }
            Ok(Err(KafkaError::Unsupported { .. })) => Some(TOO_OLD.to_owned()),
            Ok(Err(error)) => Some(error.problem(leader).to_string()),
            Err(_) => Some(format!("broker {leader} did not answer within {time_limit:?}")),
        };
        causes.extend(cause);
    }
    let mut producers = TopicProducer::merge(parts);
    add_transactional_ids(kafka, &answering, &mut producers, deadline).await;
    ProducerReading { producers, gaps: gaps(topic, causes) }
}

fn answering_brokers<'a>(snapshot: &Snapshot, metadata: &'a Metadata) -> BTreeMap<BrokerId, &'a Address> {
    let answering = metadata.brokers.values().filter(|broker| !snapshot.is_silent(broker));
    answering.filter_map(|broker| Some((broker.id, metadata.live_address(broker.id)?))).collect()
}

fn busiest_by_leader(snapshot: &Snapshot, topic: &Topic) -> BTreeMap<Option<BrokerId>, Vec<i32>> {
    let ends = snapshot.topic_ends(topic);
    let rate = |partition: &Partition| ends.and_then(|ends| ends.partition(partition.id)?.rate).unwrap_or(0.0);
    let mut partitions: Vec<_> = topic.partitions.iter().map(|partition| (rate(partition), partition)).collect();
    partitions.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    let mut by_leader = BTreeMap::<_, Vec<_>>::new();
    for (_, partition) in partitions.into_iter().take(MAX_PARTITIONS) {
        by_leader.entry(partition.leader).or_default().push(partition.id);
    }
    by_leader
}

/// A producer whose coordinator does not answer keeps its number for a name.
async fn add_transactional_ids(
    kafka: &KafkaClient,
    brokers: &BTreeMap<BrokerId, &Address>,
    producers: &mut [TopicProducer],
    deadline: Instant,
) {
    let transactional = producers.iter().filter(|producer| producer.is_transactional);
    let ids: Vec<_> = transactional.map(|producer| producer.id).take(MAX_NAMED).collect();
    if ids.is_empty() {
        return;
    }
    let mut requests = Vec::new();
    for &address in brokers.values() {
        requests.push(timeout_at(deadline, kafka.transactional_ids(address, &ids)));
    }
    let replies = join_all(requests).await;
    let mut names: BTreeMap<_, _> = replies.into_iter().filter_map(|reply| reply.ok()?.ok()).flatten().collect();
    for producer in producers {
        producer.transactional_id = names.remove(&producer.id);
    }
}

fn gaps(topic: &Topic, causes: BTreeSet<String>) -> Vec<String> {
    let mut gaps = Vec::new();
    if topic.partitions.len() > MAX_PARTITIONS {
        let all = format::integer(topic.partitions.len());
        gaps.push(format!("Producers were looked for in the busiest {MAX_PARTITIONS} of {all} partitions."));
    }
    if !causes.is_empty() {
        let more = if causes.len() > MAX_CAUSES { "; and more" } else { "" };
        let named: Vec<_> = causes.into_iter().take(MAX_CAUSES).collect();
        gaps.push(format!("Producers may be missing: {}{more}.", named.join("; ")));
    }
    gaps
}
