//! What each partition's clients write and read, and what that puts on each broker.
//!
//! [`ClusterLoad::next`] compares a snapshot with the readings that the load before it kept:
//!
//! - Bytes in are the growth of the leader's log. Where compaction or retention shrinks the log as well, they are the
//!   new offsets times the bytes of an offset, which a sample of the newest batches gives.
//! - Bytes out are the offsets that groups have committed, times the bytes of an offset.
//! - With JMX, a topic's partitions are scaled to the totals that the brokers count.

mod after_stop;
mod brokers;
mod busy_hours;
mod jmx_totals;
mod partition;
mod readers;
mod saved;
mod shares;
#[cfg(test)]
mod tests;
mod topic;

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime};

pub use after_stop::LoadAfterStop;
pub use brokers::{BrokerLoad, NOTABLE_RATE};
use busy_hours::Calendar;
pub use partition::PartitionLoad;
pub use saved::SavedLoad;
pub use shares::{Capacity, LoadKind, LoadShare, Traffic, busiest_broker, shares};
pub use topic::TopicLoad;

use crate::{BrokerId, Metadata, Name, OffsetsSnapshot, PartitionId, Snapshot, Topic};

/// Why a rate is unknown before two polls have seen its partition.
pub const LOAD_NOT_MEASURED: &str = "it has not been measured yet";

/// A topic's figures are reached only through a [`Topic`], so metadata that leaves a topic out also hides them.
#[derive(Debug, Default)]
pub struct ClusterLoad {
    topics: BTreeMap<Name, TopicLoad>,
    /// What the settings say of each broker.
    capacities: BTreeMap<BrokerId, Capacity>,
    /// The live brokers in their busy hours, with each partition led by its preferred leader.
    pub brokers: BTreeMap<BrokerId, BrokerLoad>,
    /// How many partitions have no figure for bytes in. `brokers` lacks them.
    unmeasured: usize,
    /// How many others have none for bytes out.
    pub without_bytes_out: usize,
    offsets_read_at: Option<SystemTime>,
    sizes_read_at: Option<SystemTime>,
    calendar: Calendar,
}

/// Bytes a second. Out is to consumers, and not to followers.
#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct ByteRates {
    #[serde(rename = "in")]
    pub bytes_in: Option<f32>,
    #[serde(rename = "out")]
    pub bytes_out: Option<f32>,
}

/// A request to learn how large a partition's newest records are on disk.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SampleRequest {
    pub id: PartitionId,
    pub leader: BrokerId,
    pub offset: i64,
    /// The last sample held no whole batch.
    pub has_large_batches: bool,
    /// Lower is more urgent.
    pub rank: (bool, usize),
}

/// For each partition that was sampled, the bytes of one record, or `None` if no whole batch came.
pub type RecordSizes = HashMap<PartitionId, Option<f32>>;

/// What one poll of the load goes by.
pub struct LoadInput<'a> {
    pub snapshot: &'a Snapshot,
    pub metadata: &'a Metadata,
    pub offsets: &'a OffsetsSnapshot,
    pub polls_groups: bool,
    /// What the settings say of each broker.
    pub capacities: &'a BTreeMap<BrokerId, Capacity>,
    pub record_sizes: &'a RecordSizes,
}

/// The seconds between the readings of the poll before and those of this one. `None` where there are not two.
#[derive(Clone, Copy)]
struct Interval {
    offsets: Option<f64>,
    sizes: Option<f64>,
}

impl ClusterLoad {
    /// Also returns the samples that would improve it. With those in `input`, it can be worked out again.
    pub fn next(&self, input: &LoadInput) -> (Self, Vec<SampleRequest>) {
        let offsets_read_at = input.snapshot.offsets.freshness.read_at;
        let sizes_read_at = input.snapshot.sizes_read_at();
        let interval = Interval {
            offsets: seconds_between(self.offsets_read_at, offsets_read_at),
            sizes: seconds_between(self.sizes_read_at, sizes_read_at),
        };
        let (calendar, step) = self.calendar.after(interval.offsets, offsets_read_at);
        let mut requests = Vec::new();
        let topics = input.metadata.topics.values().map(|topic| {
            let mut load = TopicLoad::next(self.of(topic), topic, input, interval, &mut requests);
            load.partitions.iter_mut().for_each(|partition| partition.count_towards_busy_hours(step));
            (topic.name.clone(), load)
        });
        let mut load = Self {
            topics: topics.collect(),
            capacities: input.capacities.clone(),
            offsets_read_at,
            sizes_read_at,
            calendar,
            ..Self::default()
        };
        load.sum_brokers(input);
        (load, requests)
    }

    /// Whether the snapshot has end offsets that this load has not seen.
    pub fn is_behind(&self, snapshot: &Snapshot) -> bool {
        self.offsets_read_at != snapshot.offsets.freshness.read_at
    }

    /// Whether the brokers' sums of bytes in or of bytes out can be relied on. A few new partitions change little, but the
    /// part that is measured first says nothing of the whole.
    pub fn knows(&self, kind: LoadKind, metadata: &Metadata) -> bool {
        let unknown = self.unmeasured + if kind == LoadKind::BytesOut { self.without_bytes_out } else { 0 };
        unknown * 10 <= metadata.partition_count()
    }

    /// Never that of an earlier topic of the same name.
    pub fn of(&self, topic: &Topic) -> Option<&TopicLoad> {
        self.topics.get(&topic.name).filter(|load| load.topic_id == topic.id)
    }
}

impl ByteRates {
    pub const ZERO: Self = Self { bytes_in: Some(0.0), bytes_out: Some(0.0) };

    /// For the planner. Bytes out that are unknown count as none.
    pub fn traffic(self) -> Option<Traffic> {
        let whole = |rate: f32| rate.round() as u64;
        Some(Traffic { bytes_in: whole(self.bytes_in?), bytes_out: self.bytes_out.map_or(0, whole) })
    }

    /// It keeps a rate that only `self` has.
    fn mean_with(self, other: Self) -> Self {
        let mean = |own: Option<f32>, other: Option<f32>| own.map(|own| other.map_or(own, |other| own.midpoint(other)));
        Self { bytes_in: mean(self.bytes_in, other.bytes_in), bytes_out: mean(self.bytes_out, other.bytes_out) }
    }
}

fn seconds_between(before: Option<SystemTime>, now: Option<SystemTime>) -> Option<f64> {
    now?.duration_since(before?).ok().filter(|&elapsed| elapsed > Duration::ZERO).map(|elapsed| elapsed.as_secs_f64())
}
