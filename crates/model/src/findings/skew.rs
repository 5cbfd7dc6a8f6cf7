//! Why a topic is skewed, which decides what can mend it.

use std::collections::BTreeMap;

use crate::{BrokerId, Metadata, Topic};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SkewCause {
    /// The preferred leaders are even, but others lead.
    LeadersNotPreferred,
    /// The replicas are even, but not the first of each partition.
    PreferredLeadersUneven,
    ReplicasUneven,
    /// Some partitions have more replicas than others, and this many at most. Skew goes by the fewest.
    MixedReplicationFactors(usize),
    /// Spreading each partition over the racks gives the brokers of small racks more than their share.
    RacksUneven,
}

impl SkewCause {
    /// For a topic that is skewed, and has all its replicas in sync. `rack_sizes` is from [`rack_sizes`].
    pub(super) fn of(topic: &Topic, rack_sizes: &[usize]) -> Self {
        let figures = &topic.figures;
        if figures.skewed_brokers == 0 {
            let can_elect = figures.preferred < figures.partitions && !figures.hides_replica_order;
            let is_even = can_elect && has_even_preferred_leaders(topic);
            return if is_even { Self::LeadersNotPreferred } else { Self::PreferredLeadersUneven };
        }
        let most_replicas = topic.partitions.iter().map(|partition| partition.replicas.len()).max().unwrap_or(0);
        if most_replicas > figures.replication_factor {
            Self::MixedReplicationFactors(most_replicas)
        } else if racks_force_skew(figures.partitions, figures.replication_factor, rack_sizes) {
            Self::RacksUneven
        } else {
            Self::ReplicasUneven
        }
    }
}

/// How many live brokers each rack has. As for the planner, those without a rack are one rack together.
pub(super) fn rack_sizes(metadata: &Metadata) -> Vec<usize> {
    let mut sizes = BTreeMap::<Option<&str>, usize>::new();
    for broker in metadata.brokers.values().filter(|broker| broker.live) {
        *sizes.entry(broker.rack.as_deref()).or_default() += 1;
    }
    sizes.into_values().collect()
}

fn has_even_preferred_leaders(topic: &Topic) -> bool {
    let mut counts = BTreeMap::<BrokerId, usize>::new();
    for &first in topic.partitions.iter().filter_map(|partition| partition.replicas.first()) {
        *counts.entry(first).or_default() += 1;
    }
    let share = topic.partitions.len().div_ceil(topic.figures.brokers.max(1));
    counts.values().all(|&count| count <= share)
}

fn racks_force_skew(partitions: usize, replication_factor: usize, rack_sizes: &[usize]) -> bool {
    let replicas = partitions * replication_factor;
    let share = replicas.div_ceil(rack_sizes.iter().sum::<usize>().max(1));
    if replication_factor >= rack_sizes.len() {
        // Every rack has a replica of every partition.
        rack_sizes.iter().any(|brokers| brokers * share < partitions)
    } else {
        // No rack has two of one partition.
        rack_sizes.iter().map(|brokers| partitions.min(brokers * share)).sum::<usize>() < replicas
    }
}
