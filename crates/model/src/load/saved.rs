//! What a restart keeps of the load. It is stored as JSON, so a field that is added later needs a default.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::busy_hours::{BusyHours, Calendar};
use super::{ByteRates, ClusterLoad, PartitionLoad, TopicLoad};
use crate::{Metadata, TopicId};

/// Saved rates that are younger than this stand in until the first ones are measured.
const RATES_HOLD_FOR: Duration = Duration::from_secs(300);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedLoad {
    cluster_id: Option<String>,
    read_at: Option<SystemTime>,
    calendar: Calendar,
    topics: BTreeMap<String, SavedTopic>,
}

#[derive(Debug, Serialize, Deserialize)]
struct SavedTopic {
    id: Option<TopicId>,
    /// All but those that are known to have had no traffic.
    partitions: Vec<(usize, ByteRates, Option<Box<BusyHours>>)>,
}

impl SavedLoad {
    pub fn of(load: &ClusterLoad, cluster_id: Option<String>) -> Self {
        let save = |topic: &TopicLoad| {
            let all = topic.partitions.iter().enumerate();
            let kept = all.filter(|(_, partition)| partition.rates != ByteRates::ZERO || partition.hours.is_some());
            let partitions = kept.map(|(index, partition)| (index, partition.rates, partition.hours.clone()));
            SavedTopic { id: topic.topic_id, partitions: partitions.collect() }
        };
        let topics = load.topics.iter().map(|(name, topic)| (name.to_string(), save(topic))).collect();
        Self { cluster_id, read_at: load.offsets_read_at, calendar: load.calendar, topics }
    }

    /// The load that the first poll of this run follows.
    pub fn restore(mut self, metadata: &Metadata, now: SystemTime) -> ClusterLoad {
        if self.cluster_id != metadata.cluster_id {
            return ClusterLoad::default();
        }
        let age = self.read_at.and_then(|at| now.duration_since(at).ok());
        let is_recent = age.is_some_and(|age| age < RATES_HOLD_FOR);
        let restored = |rates, hours| {
            let mut partition = PartitionLoad::default();
            partition.rates = if is_recent { rates } else { ByteRates::default() };
            partition.hours = hours;
            partition
        };
        let topics = metadata.topics.values().filter_map(|topic| {
            let saved = self.topics.remove(&*topic.name)?;
            let mut load = TopicLoad::default();
            load.topic_id = saved.id;
            load.partitions = vec![restored(ByteRates::ZERO, None); topic.partitions.len()];
            for (index, rates, hours) in saved.partitions {
                *load.partitions.get_mut(index)? = restored(rates, hours);
            }
            Some((topic.name.clone(), load))
        });
        ClusterLoad { topics: topics.collect(), calendar: self.calendar, ..ClusterLoad::default() }
    }
}
