//! Disk use by broker, log dir, topic and replica.

use std::collections::BTreeMap;

use crate::{BrokerId, Cause, Metadata, Name, Partition, PartitionId, Topic, TopicId};

#[derive(Debug, Clone, Default)]
pub struct LogDirs {
    /// Only the brokers that answered.
    pub brokers: BTreeMap<BrokerId, Vec<LogDir>>,
    pub topics: BTreeMap<Name, TopicSizes>,
    /// For each broker that has ever answered, its replicas of topics that the metadata leaves out.
    pub unseen: BTreeMap<BrokerId, Vec<PartitionId>>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LogDir {
    pub path: String,
    /// Why the dir is offline. Its figures are then unknown.
    pub error: Option<Cause>,
    pub replicas: usize,
    pub bytes: i64,
    /// The size of its volume, from Kafka 3.3.
    pub total_bytes: Option<i64>,
    pub usable_bytes: Option<i64>,
}

/// The bytes of a broker's volumes together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct DiskSpace {
    pub total: u64,
    pub usable: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ReplicaSize {
    pub partition: i32,
    pub broker: BrokerId,
    /// An index into the broker's log dirs.
    pub dir: usize,
    pub bytes: i64,
    /// A copy being made to move the replica to another dir of its broker.
    pub future: bool,
}

#[derive(Debug, Clone, Default)]
pub struct TopicSizes {
    pub topic_id: Option<TopicId>,
    /// By partition, then broker.
    pub replicas: Vec<ReplicaSize>,
    /// The sum over leaders, if each one reported.
    pub leader_bytes: Option<i64>,
    /// The sum over all replicas, if each one reported.
    pub disk_bytes: Option<i64>,
}

impl LogDirs {
    pub fn new(
        brokers: BTreeMap<BrokerId, Vec<LogDir>>,
        replicas: BTreeMap<Name, Vec<ReplicaSize>>,
        metadata: &Metadata,
    ) -> Self {
        let sizes = |(name, mut replicas): (Name, Vec<ReplicaSize>)| {
            replicas.sort_unstable_by_key(|replica| (replica.partition, replica.broker, replica.future));
            replicas.shrink_to_fit();
            let Topic { id, partitions, .. } = metadata.topics.get(&name)?;
            let sizes = TopicSizes { topic_id: *id, replicas, ..TopicSizes::default() };
            let leaders = partitions.iter().map(|partition| sizes.bytes(partition.id, partition.leader?));
            let all = partitions
                .iter()
                .flat_map(|partition| partition.replicas.iter().map(|&broker| sizes.bytes(partition.id, broker)));
            let leader_bytes = sum(leaders);
            let disk_bytes = sum(all);
            Some((name, TopicSizes { leader_bytes, disk_bytes, ..sizes }))
        };
        Self { brokers, topics: replicas.into_iter().filter_map(sizes).collect(), unseen: BTreeMap::new() }
    }

    /// Never those of an earlier topic of the same name.
    pub fn of(&self, topic: &Topic) -> Option<&TopicSizes> {
        self.topics.get(&topic.name).filter(|sizes| sizes.topic_id == topic.id)
    }

    /// `None` if the broker did not answer or has a dir offline.
    pub fn broker_bytes(&self, broker: BrokerId) -> Option<i64> {
        sum(self.brokers.get(&broker)?.iter().map(|dir| dir.error.is_none().then_some(dir.bytes)))
    }

    /// Of the broker's log dirs that are online. `None` if it did not answer, or is older than Kafka 3.3.
    pub fn disk_space(&self, broker: BrokerId) -> Option<DiskSpace> {
        let dirs: Vec<_> = self.brokers.get(&broker)?.iter().filter(|dir| dir.error.is_none()).collect();
        let mut space = DiskSpace::default();
        for (index, dir) in dirs.iter().enumerate() {
            if !dirs[..index].iter().any(|other| dir.shares_volume_with(other)) {
                space.total = space.total.saturating_add(dir.total_bytes?.try_into().ok()?);
                space.usable = space.usable.saturating_add(dir.usable_bytes?.try_into().ok()?);
            }
        }
        (space.total > 0).then_some(space)
    }
}

impl TopicSizes {
    pub fn bytes(&self, partition: i32, broker: BrokerId) -> Option<i64> {
        let key = |replica: &ReplicaSize| (replica.partition, replica.broker, replica.future);
        self.replicas
            .binary_search_by_key(&(partition, broker, false), key)
            .ok()
            .map(|index| self.replicas[index].bytes)
    }

    /// The size of the leader's replica, or else of the largest that is in sync.
    pub fn whole_replica_bytes(&self, partition: &Partition) -> Option<i64> {
        let size = |broker| self.bytes(partition.id, broker);
        partition.leader.and_then(size).or_else(|| partition.isr.iter().copied().filter_map(size).max())
    }

    /// The sum of these partitions' replicas on one broker, if it reported them all.
    pub fn bytes_on(&self, broker: BrokerId, partitions: &[i32]) -> Option<i64> {
        sum(partitions.iter().map(|&partition| self.bytes(partition, broker)))
    }
}

impl DiskSpace {
    /// How full it is once `added` more bytes are on it. That may be negative.
    pub fn used_percent_with(self, added: i128) -> f64 {
        let used = i128::from(self.total) - i128::from(self.usable) + added;
        100.0 * used.max(0) as f64 / self.total.max(1) as f64
    }
}

impl LogDir {
    /// Kafka does not name volumes. Two dirs are on one if they hold different amounts and still have the same space free.
    fn shares_volume_with(&self, other: &Self) -> bool {
        let free_differs_by = self.usable_bytes.zip(other.usable_bytes).map(|(own, other)| own.abs_diff(other));
        let held_differs_by = self.bytes.abs_diff(other.bytes);
        self.total_bytes == other.total_bytes && free_differs_by.is_some_and(|free| free < held_differs_by / 100)
    }

    /// How full its volume is, counting whatever else is on it.
    pub fn used_percent(&self) -> Option<i64> {
        let total = i128::from(self.total_bytes?);
        (100 * (total - i128::from(self.usable_bytes?))).checked_div(total)?.clamp(0, 100).try_into().ok()
    }
}

/// In powers of 1000, as CMAK gives sizes.
pub fn readable_bytes(bytes: impl Into<i128>) -> String {
    let bytes = bytes.into();
    if bytes < 1000 {
        return format!("{bytes} B");
    }
    let mut value = bytes as f64 / 1000.0;
    for unit in ["kB", "MB", "GB", "TB", "PB"] {
        if value < 999.95 {
            return format!("{value:.1} {unit}");
        }
        value /= 1000.0;
    }
    format!("{value:.1} EB")
}

fn sum(mut sizes: impl Iterator<Item = Option<i64>>) -> Option<i64> {
    sizes.try_fold(0_i64, |sum, bytes| sum.checked_add(bytes?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{metadata, topic};

    #[test]
    fn a_volume_with_two_log_dirs_counts_once() {
        let dir =
            |bytes, usable| LogDir { bytes, total_bytes: Some(9000), usable_bytes: Some(usable), ..LogDir::default() };
        let space = |dirs| LogDirs { brokers: [(1, dirs)].into(), ..LogDirs::default() }.disk_space(1);
        assert_eq!(space(vec![dir(3000, 5000), dir(1000, 5000)]), Some(DiskSpace { total: 9000, usable: 5000 }));
        assert_eq!(space(vec![dir(3000, 6000), dir(1000, 8000)]), Some(DiskSpace { total: 18_000, usable: 14_000 }));
        assert_eq!(space(vec![dir(0, 9000), dir(0, 9000)]), Some(DiskSpace { total: 18_000, usable: 18_000 }));
        assert_eq!(space(vec![dir(0, 9000), LogDir::default()]), None);
    }

    #[test]
    fn a_sum_with_a_missing_replica_is_unknown_and_a_future_copy_is_left_out() {
        let replica = |partition, broker, bytes, future| ReplicaSize { partition, broker, dir: 0, bytes, future };
        let metadata = metadata(&[1, 2], vec![topic("t", "1:12:12 2:21:21")]);
        let sums = |replicas| {
            let dirs =
                LogDirs::new(BTreeMap::new(), [("t".into(), replicas), ("stray".into(), vec![])].into(), &metadata);
            assert_eq!(dirs.topics.len(), 1);
            (dirs.topics["t"].leader_bytes, dirs.topics["t"].disk_bytes)
        };
        let mut replicas = vec![replica(1, 2, 20, false), replica(0, 1, 1000, true), replica(0, 2, 9, false)];
        assert_eq!(sums(replicas.clone()), (None, None));
        replicas.push(replica(0, 1, 10, false));
        assert_eq!(sums(replicas.clone()), (Some(30), None));
        replicas.push(replica(1, 1, 19, false));
        assert_eq!(sums(replicas), (Some(30), Some(58)));
    }
}
