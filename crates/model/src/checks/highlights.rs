//! The figures that stand for a cluster on its overview. They take a walk over all groups and written partitions.

use std::collections::BTreeMap;

use crate::{BrokerId, Name, OffsetStorage, Snapshot};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ClusterHighlights {
    /// Messages a second, over the partitions that have a rate.
    pub message_rate: f64,
    pub partitions: usize,
    pub partitions_without_rate: usize,
    /// The broker whose leaders take the most messages a second. `None` while nothing is seen to be written.
    pub busiest_leader: Option<(BrokerId, f64)>,
    /// Of the groups with any known lag, the one that has most.
    pub worst_lag: Option<(OffsetStorage, Name)>,
    pub groups_with_unknown_lag: usize,
}

impl ClusterHighlights {
    pub fn of(snapshot: &Snapshot) -> Self {
        let Some(offsets) = snapshot.offsets.get() else { return Self::default() };
        let ends = || offsets.ends.topics.values();
        let with_lag = offsets.all_groups().filter(|group| group.commits_error.is_none() && group.total.counted > 0);
        let worst = with_lag.max_by_key(|group| group.total.sum);
        Self {
            message_rate: ends().fold(0.0, |sum, topic| sum + topic.rate),
            partitions: ends().map(|topic| topic.partitions.len()).sum(),
            partitions_without_rate: ends().map(|topic| topic.without_rate).sum(),
            busiest_leader: rates_by_leader(snapshot).into_iter().max_by(|a, b| a.1.total_cmp(&b.1)),
            worst_lag: worst.map(|group| (group.report.store(), group.report.id.clone())),
            groups_with_unknown_lag: offsets.all_groups().filter(|group| group.has_unknown_lag()).count(),
        }
    }
}

fn rates_by_leader(snapshot: &Snapshot) -> BTreeMap<BrokerId, f64> {
    let mut rates = BTreeMap::new();
    for topic in snapshot.metadata.get().into_iter().flat_map(|metadata| metadata.topics.values()) {
        let Some(ends) = snapshot.topic_ends(topic).filter(|ends| ends.rate > 0.0) else { continue };
        for (partition, end) in topic.partitions.iter().zip(&ends.partitions) {
            if let Some((leader, rate)) = partition.leader.zip(end.rate) {
                *rates.entry(leader).or_default() += rate;
            }
        }
    }
    rates
}
