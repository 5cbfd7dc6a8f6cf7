//! A topic, and a partition of one.

use std::cmp::Reverse;
use std::time::Duration;

use cmak_model::{
    MeterKind, Partition, PartitionEndOffset, PartitionReassignment, RemoteLogExtent, Snapshot, Topic, TopicEndOffsets,
    TopicFault, TopicSizes, TopicStatKind,
};
use strum::VariantArray;

use super::worst_lag::WorstLag;
use crate::web::column::{Value, columns};
use crate::web::list::Row;

#[derive(Clone, Copy)]
pub struct TopicRow<'a> {
    pub name: &'a str,
    /// `None` for a topic that is half deleted, of which only the name is left.
    pub topic: Option<&'a Topic>,
    pub snapshot: &'a Snapshot,
}

#[derive(Clone, Copy)]
pub struct PartitionRow<'a> {
    pub topic: &'a Topic,
    pub partition: &'a Partition,
    pub snapshot: &'a Snapshot,
}

impl<'a> TopicRow<'a> {
    /// By name.
    pub fn all(snapshot: &'a Snapshot) -> Vec<Self> {
        let topics = snapshot.metadata.get().into_iter().flat_map(|metadata| metadata.topics.values());
        let mut rows: Vec<_> = topics.map(|topic| Self { name: &topic.name, topic: Some(topic), snapshot }).collect();
        for name in snapshot.half_deleted_topics() {
            rows.insert(rows.partition_point(|row| row.name < name), Self { name, topic: None, snapshot });
        }
        rows
    }

    /// Those with partitions offline first, then the undescribed, those below their min ISR, the under-replicated and
    /// the skewed.
    pub fn trouble_first(snapshot: &'a Snapshot) -> Vec<Self> {
        let mut rows = Self::all(snapshot);
        rows.retain(|row| row.topic.is_some());
        rows.sort_by_cached_key(|row| {
            let figures = row.topic.map(|topic| topic.figures).unwrap_or_default();
            let refuses_writes = figures.out_of_sync > 0 && row.has(TopicFault::UnderMinIsr);
            let skewed = figures.skewed_brokers + figures.leader_skewed_brokers;
            Reverse((
                figures.offline,
                row.topic.is_some_and(|topic| topic.error.is_some()),
                refuses_writes,
                figures.under_replicated,
                skewed,
            ))
        });
        rows
    }

    pub fn find(snapshot: &'a Snapshot, name: &'a str) -> Option<Self> {
        let topic = snapshot.metadata.get()?.topics.get(name);
        (topic.is_some() || snapshot.is_being_deleted(name)).then_some(Self { name, topic, snapshot })
    }

    /// `None` also for a topic that the broker could not describe, all of whose sums would be zero.
    pub fn described(&self) -> Option<&'a Topic> {
        self.topic.filter(|topic| !topic.partitions.is_empty())
    }

    pub fn ends(&self) -> Option<&'a TopicEndOffsets> {
        self.snapshot.topic_ends(self.described()?)
    }

    pub fn sizes(&self) -> Option<&'a TopicSizes> {
        self.snapshot.topic_sizes(self.described()?)
    }

    pub fn is_tiered(&self) -> bool {
        self.snapshot.is_tiered(self.name)
    }

    pub fn remote(&self) -> Option<RemoteLogExtent> {
        self.ends()?.log()?.remote
    }

    pub fn cleanup_policy(&self) -> Option<&'a str> {
        self.snapshot.topic_config(self.name)?.value("cleanup.policy")
    }

    /// A negative one is unlimited.
    pub fn retention_ms(&self) -> Option<i64> {
        self.snapshot.topic_config(self.name)?.value("retention.ms")?.parse().ok()
    }

    /// For each partition. A negative one is unlimited.
    pub fn retention_bytes(&self) -> Option<i64> {
        self.snapshot.topic_config(self.name)?.value("retention.bytes")?.parse().ok()
    }

    /// Kafka applies retention only under the policy `delete`.
    pub fn ignores_retention(&self) -> bool {
        self.cleanup_policy().is_some_and(|policy| !policy.contains("delete"))
    }

    /// How long a record is kept, which is [`Duration::MAX`] if its age never deletes it.
    pub fn retention(&self) -> Option<Duration> {
        if self.ignores_retention() {
            return Some(Duration::MAX);
        }
        Some(u64::try_from(self.retention_ms()?).map_or(Duration::MAX, Duration::from_millis))
    }

    /// `None` until the offsets have been read. It finds no group where groups are not polled.
    pub(super) fn worst_lag(&self) -> Option<WorstLag<'a>> {
        Some(WorstLag::of(self.snapshot.offsets.get()?, self.name))
    }

    /// The worst sorts first. A topic that could not be described may be as bad as any.
    fn state_rank(&self) -> usize {
        if self.topic.is_some_and(|topic| topic.error.is_some()) {
            return 0;
        }
        TopicFault::VARIANTS.iter().take_while(|&&fault| !self.has(fault)).count()
    }

    /// The one-minute rate, if every broker that holds it has told its part.
    pub fn metered_rate(&self, kind: MeterKind) -> Option<f64> {
        Some(self.snapshot.metrics.get()?.of_topic(self.topic?, kind).exact().ok()?.one_minute)
    }

    /// As [`TopicRow::metered_rate`], but a sum that lacks a broker is what is known of it.
    fn known_rate(&self, kind: MeterKind) -> Option<f64> {
        Some(self.snapshot.metrics.get()?.of_topic(self.topic?, kind).meter()?.one_minute)
    }

    /// Not the rounded percentage, so that one bad partition in a thousand sorts above none.
    fn ratio(&self, kind: TopicStatKind) -> Option<f64> {
        let (part, whole) = self.described()?.figures.ratio(kind);
        (whole > 0).then(|| part as f64 / whole as f64)
    }

    pub fn has(&self, fault: TopicFault) -> bool {
        self.topic.map_or(fault == TopicFault::Deleting, |topic| fault.count(topic, self.snapshot) > 0)
    }

    /// The worst first.
    pub fn faults(self) -> impl Iterator<Item = TopicFault> {
        TopicFault::VARIANTS.iter().copied().filter(move |&fault| self.has(fault))
    }

    pub fn partitions(self) -> impl Iterator<Item = PartitionRow<'a>> {
        let rows = move |topic: &'a Topic| {
            topic.partitions.iter().map(move |partition| PartitionRow { topic, partition, snapshot: self.snapshot })
        };
        self.topic.into_iter().flat_map(rows)
    }
}

columns!(
    TopicColumn,
    TopicRow<'a>,
    NAME = text("name", "Topic", |row| row.name.into()),
    PARTITIONS = number("partitions", "Partitions", |row| row.described().map(|topic| topic.figures.partitions).into()),
    REPLICATION =
        number("replication", "Replicas", |row| row.described().map(|topic| topic.figures.replication_factor).into())
            .help("The replication factor."),
    BROKERS = number("brokers", "Brokers", |row| row.described().map(|topic| topic.figures.brokers).into())
        .help("Brokers that have a replica in sync."),
    SPREAD = number("spread", "Spread", |row| Value::ratio(row.ratio(TopicStatKind::Spread)))
        .help("The share of live brokers that have a replica in sync."),
    SKEW = number("skew", "Skew", |row| Value::ratio(row.ratio(TopicStatKind::Skew)))
        .help("The share of the topic's brokers that hold more replicas than an even split, rounded up."),
    LEADER_SKEW = number("leaderSkew", "Leader skew", |row| Value::ratio(row.ratio(TopicStatKind::LeaderSkew)))
        .help("The share of the topic's brokers that lead more partitions than an even split, rounded up."),
    UNDER_REPLICATED =
        number("underReplicated", "Under-replicated", |row| Value::ratio(row.ratio(TopicStatKind::UnderReplicated)))
            .help("The share of partitions with too few replicas in sync."),
    PREFERRED = number("preferred", "Preferred leaders", |row| Value::ratio(row.ratio(TopicStatKind::Preferred)))
        .help("The share of partitions led by their first replica."),
    SIZE = number("size", "Size", |row| Value::size(row.sizes().and_then(|sizes| sizes.leader_bytes)))
        .help("The size of the leaders' replicas, so one copy of the data."),
    RATE = number("rate", "Messages/s", |row| Value::rate(row.ends().map(|ends| ends.rate)))
        .help("How fast the end offsets grew between the last two polls."),
    OFFSETS = number("offsets", "Sum of end offsets", |row| row.ends().map(|ends| ends.sum).into())
        .help("All records ever written, including those since deleted."),
    BYTES_IN = number("bytesIn", "Bytes in", |row| Value::rate(row.known_rate(MeterKind::BytesIn))),
    BYTES_OUT = number("bytesOut", "Bytes out", |row| Value::rate(row.known_rate(MeterKind::BytesOut))),
    STATE = text("state", "State", |row| row.state_rank().into()),
    RETENTION = number("retention", "Retention", |row| row.retention().into())
        .help("retention.ms, and retention.bytes if it sets a limit."),
    CLEANUP_POLICY = text("cleanupPolicy", "Cleanup policy", |row| row.cleanup_policy().into()),
    WORST_LAG = number("worstLag", "Worst lag", |row| row.worst_lag().and_then(|lag| lag.records()).into())
        .help("The lag of the consumer group that is furthest behind on this topic."),
);

impl Row for TopicRow<'_> {
    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(self.name)
    }

    fn filters() -> Vec<(&'static str, &'static str)> {
        TopicFault::VARIANTS.iter().map(|fault| (fault.key(), fault.label())).collect()
    }

    fn shows(&self, filter: &str) -> bool {
        TopicFault::VARIANTS.iter().copied().any(|fault| fault.key() == filter && self.has(fault))
    }
}

impl<'a> PartitionRow<'a> {
    pub fn end(&self) -> Option<&'a PartitionEndOffset> {
        self.snapshot.offsets.get()?.ends.of(self.topic)?.partition(self.partition.id)
    }

    /// The size of the leader's replica.
    pub fn bytes(&self) -> Option<i64> {
        self.snapshot.topic_sizes(self.topic)?.bytes(self.partition.id, self.partition.leader?)
    }

    pub fn reassignment(&self) -> Option<&'a PartitionReassignment> {
        self.snapshot.topic_moves(&self.topic.name).iter().find(|item| item.partition == self.partition.id)
    }

    /// The worst first.
    pub fn faults(self) -> impl Iterator<Item = TopicFault> {
        TopicFault::VARIANTS
            .iter()
            .copied()
            .filter(move |fault| fault.affects(self.topic, self.partition, self.snapshot))
    }
}

columns!(
    PartitionColumn,
    PartitionRow<'a>,
    PARTITION = text("partition", "Partition", |row| Value::Id(row.partition.id.into())),
    LEADER = text("leader", "Leader", |row| row.partition.leader.into()),
    ISR = text("isr", "ISR", |row| row.partition.in_sync().count().into())
        .help("The in-sync replicas, as Kafka reports them."),
    END = number("end", "End offset", |row| row.end().and_then(PartitionEndOffset::offset).into()),
    RATE = number("rate", "Messages/s", |row| Value::rate(row.end().and_then(|end| end.rate))
        .or_unknown("no two readings in a row")),
    SIZE = number("size", "Size", |row| Value::size(row.bytes())).help("The size of the leader's replica."),
);

impl Row for PartitionRow<'_> {
    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.partition.id.to_string())
    }

    fn filters() -> Vec<(&'static str, &'static str)> {
        let of_partitions = TopicFault::VARIANTS
            .iter()
            .copied()
            .filter(|fault| !matches!(fault, TopicFault::Skewed | TopicFault::Deleting));
        of_partitions.map(|fault| (fault.key(), fault.label())).collect()
    }

    fn shows(&self, filter: &str) -> bool {
        self.faults().any(|fault| fault.key() == filter)
    }
}
