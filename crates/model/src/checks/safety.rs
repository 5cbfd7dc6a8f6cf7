//! Whether a change harms a partition, by Kafka's own rules. Moves, cancels, demotions and the stop check all ask here.
//!
//! The rules, and where Kafka has them:
//! - A write with `acks=all` needs a leader, and as many in-sync replicas as `min.insync.replicas`.
//! - From Kafka 3.7 that number is capped at the number of replicas, those being added too (`Partition.effectiveMinIsr`).
//! - A finished move has the new replicas in sync, and those of the old ones that it keeps (`PartitionReassignmentReplicas`).
//! - A cancel takes the added replicas out of the ISR. If that empties the ISR, and unclean election is on, a replica that
//!   is behind becomes the leader (`PartitionReassignmentRevert`).

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{BrokerId, BrokerIds, Partition, PartitionReassignment};

/// The limit on unreliable replicas considered for one partition. Every subset of them is tried.
const MAX_UNRELIABLE: usize = 8;

/// What is known of a cluster's brokers that its metadata does not say.
#[derive(Debug, Clone, Default)]
pub struct SafetyChecker {
    /// They may be stopped at any moment.
    pub demoted: BTreeSet<BrokerId>,
    /// They did not answer. A broker that has just died stays in the metadata, and in every ISR, until its session ends.
    pub silent: BTreeSet<BrokerId>,
    /// Whether the brokers cap min ISR at the number of replicas.
    pub caps_min_isr: bool,
}

/// What a change would do to a partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AvailabilityImpact {
    /// The in-sync replicas that would be left. With none, the partition is offline.
    pub in_sync: usize,
    /// The in-sync replicas that a write with `acks=all` would need.
    pub needed: usize,
    /// Set if the harm comes only when this broker stops too.
    pub without: Option<UnreliableReason>,
}

/// A broker that is in sync, and yet is not counted on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum UnreliableReason {
    Demoted(BrokerId),
    Silent(BrokerId),
}

/// A partition before or after a change.
#[derive(Clone)]
struct IsrCount {
    in_sync: BrokerIds,
    needed: usize,
}

impl SafetyChecker {
    /// The harm of stopping `brokers`, now or just after the partition's move has finished, and the in-sync replicas that
    /// would be left.
    pub fn of_stop(
        &self,
        partition: &Partition,
        moving: Option<&PartitionReassignment>,
        min_isr: usize,
        brokers: &[BrokerId],
    ) -> Option<(AvailabilityImpact, BrokerIds)> {
        let stop = |before: IsrCount| {
            let mut after = before.clone();
            after.in_sync.retain(|id| !brokers.contains(id));
            let harm = self.compare(&before, &after)?;
            after.in_sync.retain(|id| harm.without.is_none() || !self.demoted.contains(id));
            Some((harm, after.in_sync))
        };
        let now = stop(self.current_isr(partition, Some(min_isr)));
        let after_move = moving.and_then(|moving| {
            let target: BrokerIds = moving.target().collect();
            stop(self.isr_after_move(partition, &moving.adding, &target, Some(min_isr)))
        });
        // A harm that is certain comes first.
        now.into_iter().chain(after_move).min_by_key(|(harm, _)| (harm.without, harm.in_sync))
    }

    /// The harm of moving a partition to `target`, once the move has finished. An unknown min ISR needs every replica.
    pub fn of_move(
        &self,
        partition: &Partition,
        target: &[BrokerId],
        min_isr: Option<usize>,
    ) -> Option<AvailabilityImpact> {
        let adding: BrokerIds = target.iter().copied().filter(|id| !partition.replicas.contains(id)).collect();
        self.compare(&self.current_isr(partition, min_isr), &self.isr_after_move(partition, &adding, target, min_isr))
    }

    /// The harm of cancelling the move that adds the replicas in `adding`.
    pub fn of_cancel(
        &self,
        partition: &Partition,
        adding: &[BrokerId],
        min_isr: Option<usize>,
    ) -> Option<AvailabilityImpact> {
        let is_kept = |id: &BrokerId| !adding.contains(id);
        let needed = self.needed(partition.replicas.iter().filter(|id| is_kept(id)).count(), min_isr);
        // The ISR of an offline partition names the replica that has all records, or from Kafka 4 may be empty.
        if partition.is_offline() && !adding.is_empty() && !partition.isr.iter().any(is_kept) {
            return Some(AvailabilityImpact { in_sync: 0, needed, without: None });
        }
        let before = self.current_isr(partition, min_isr);
        let after = IsrCount { in_sync: before.in_sync.iter().copied().filter(is_kept).collect(), needed };
        self.compare(&before, &after)
    }

    /// The harm of changing the min ISR of a partition's topic.
    pub fn of_min_isr_change(&self, partition: &Partition, from: usize, to: usize) -> Option<AvailabilityImpact> {
        self.compare(&self.current_isr(partition, Some(from)), &self.current_isr(partition, Some(to)))
    }

    /// Whether Kafka would ask for more in-sync replicas as soon as a partition with so many `replicas` is given another.
    pub fn adding_raises_min_isr(&self, replicas: usize, min_isr: usize) -> bool {
        self.caps_min_isr && replicas < min_isr
    }

    /// The in-sync replicas that a write with `acks=all` needs.
    pub fn needed(&self, replicas: usize, min_isr: Option<usize>) -> usize {
        let needed = match min_isr {
            Some(min_isr) if self.caps_min_isr => min_isr.min(replicas),
            Some(min_isr) => min_isr,
            None => replicas,
        };
        needed.max(1)
    }

    fn current_isr(&self, partition: &Partition, min_isr: Option<usize>) -> IsrCount {
        let mut in_sync: BrokerIds = partition.in_sync().collect();
        // Kafka 0.8 does not keep the ISR in its metadata up to date.
        in_sync.extend(partition.leader.filter(|leader| !partition.isr.contains(leader)));
        IsrCount { in_sync, needed: self.needed(partition.replicas.len(), min_isr) }
    }

    fn isr_after_move(
        &self,
        partition: &Partition,
        adding: &[BrokerId],
        target: &[BrokerId],
        min_isr: Option<usize>,
    ) -> IsrCount {
        let now = self.current_isr(partition, min_isr).in_sync;
        let in_sync = target.iter().copied().filter(|id| adding.contains(id) || now.contains(id)).collect();
        IsrCount { in_sync, needed: self.needed(target.len(), min_isr) }
    }

    /// A change must be harmless as things stand, and also if any of the unreliable brokers that it leaves in sync stop.
    fn compare(&self, before: &IsrCount, after: &IsrCount) -> Option<AvailabilityImpact> {
        let unreliable = after.in_sync.iter().filter_map(|&id| Some((id, self.unreliable_reason(id)?)));
        let unreliable: SmallVec<[_; 4]> = unreliable.take(MAX_UNRELIABLE).collect();
        // Each bit of `subset` says whether one of them stops.
        let harm_without = |subset: usize| {
            let is_in_subset = |bit: usize| (subset >> bit) & 1 == 1;
            let stopped = unreliable.iter().enumerate().filter(|(bit, _)| is_in_subset(*bit)).map(|(_, broker)| broker);
            let stopped_in_sync_before = stopped.clone().filter(|(id, _)| before.in_sync.contains(id)).count();
            let in_sync_before = before.in_sync.len() - stopped_in_sync_before;
            let in_sync = after.in_sync.len() - stopped.clone().count();
            let took_writes = in_sync_before >= before.needed;
            let is_harmed = in_sync < after.needed && (took_writes || in_sync < in_sync_before);
            is_harmed.then(|| AvailabilityImpact {
                in_sync,
                needed: after.needed,
                without: stopped.map(|&(_, reason)| reason).max(),
            })
        };
        // A harm that is certain comes first, and one that needs a silent broker to stop comes last.
        (0..1_usize << unreliable.len()).filter_map(harm_without).min_by_key(|harm| harm.without)
    }

    fn unreliable_reason(&self, broker: BrokerId) -> Option<UnreliableReason> {
        if self.demoted.contains(&broker) {
            Some(UnreliableReason::Demoted(broker))
        } else if self.silent.contains(&broker) {
            Some(UnreliableReason::Silent(broker))
        } else {
            None
        }
    }
}

impl AvailabilityImpact {
    pub fn goes_offline(self) -> bool {
        self.in_sync == 0
    }
}

/// Completes a sentence that starts with "it would".
impl fmt::Display for AvailabilityImpact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.goes_offline() {
            f.write_str("leave no replica in sync")?;
        } else {
            write!(f, "leave {} in sync, and min ISR needs {}", self.in_sync, self.needed)?;
        }
        match self.without {
            Some(UnreliableReason::Demoted(id)) => write!(f, " (broker {id} is demoted, and does not count)"),
            Some(UnreliableReason::Silent(id)) => write!(f, " (broker {id} does not answer, and does not count)"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{metadata, topic};

    /// Brokers 1 to 5 are healthy, 6 is down, 7 is demoted and 8 is silent.
    fn safety() -> SafetyChecker {
        SafetyChecker { demoted: [7].into(), silent: [8].into(), caps_min_isr: true }
    }

    fn partition(layout: &str) -> Partition {
        metadata(&[1, 2, 3, 4, 5, 7, 8], vec![topic("t", layout)]).topics["t"].partitions[0].clone()
    }

    fn ids(digits: &str) -> BrokerIds {
        partition(&format!(":{digits}:")).replicas
    }

    fn describe(harm: Option<AvailabilityImpact>) -> String {
        harm.map(|harm| harm.to_string()).unwrap_or_default()
    }

    #[test]
    fn a_cancel_is_harmful_if_the_partition_has_come_to_depend_on_an_added_replica() {
        for (layout, adding, min_isr, expected) in [
            ("2:132:2", "13", Some(1), ""),
            ("2:132:12", "13", Some(1), ""),
            ("1:136:1", "13", Some(1), "leave no replica in sync"),
            ("1:132:1", "13", Some(1), "leave no replica in sync"),
            ("1:1456:14", "45", Some(2), "leave 1 in sync, and min ISR needs 2"),
            ("1:1452:124", "45", Some(2), ""),
            ("1:14526:124", "45", None, "leave 2 in sync, and min ISR needs 3"),
            ("1:1426:12", "4", None, ""),
            ("2:132:12", "13", Some(2), ""),
            (":16:6", "1", Some(1), ""),
            (":162:6", "16", Some(1), "leave no replica in sync"),
            (":16:", "1", Some(1), "leave no replica in sync"),
            ("7:137:17", "13", Some(1), "leave no replica in sync (broker 7 is demoted, and does not count)"),
            ("8:138:18", "13", Some(1), "leave no replica in sync (broker 8 does not answer, and does not count)"),
            ("8:138:8", "13", Some(1), ""),
        ] {
            assert_eq!(describe(safety().of_cancel(&partition(layout), &ids(adding), min_isr)), expected, "{layout}");
        }
    }

    #[test]
    fn a_move_is_judged_by_the_replicas_that_are_in_sync_at_its_end() {
        for (layout, target, min_isr, expected) in [
            ("1:123:123", "124", 3, ""),
            ("1:123:12", "13", 2, "leave 1 in sync, and min ISR needs 2"),
            ("1:12:1", "2", 1, "leave no replica in sync"),
            ("1:126:12", "124", 2, ""),
            ("1:1:1", "234", 2, ""),
            ("1:127:127", "17", 2, "leave 1 in sync, and min ISR needs 2 (broker 7 is demoted, and does not count)"),
            ("1:127:127", "147", 2, ""),
            ("1:18:18", "8", 1, "leave no replica in sync (broker 8 does not answer, and does not count)"),
            ("7:78:78", "8", 1, "leave no replica in sync (broker 8 does not answer, and does not count)"),
        ] {
            assert_eq!(
                describe(safety().of_move(&partition(layout), &ids(target), Some(min_isr))),
                expected,
                "{layout}"
            );
        }
    }

    #[test]
    fn a_stop_is_harmful_if_it_is_so_after_a_move_under_way() {
        let moving = PartitionReassignment { partition: 0, replicas: ids("12"), adding: ids("1"), removing: ids("2") };
        let harm = |moving| describe(safety().of_stop(&partition("2:12:2"), moving, 1, &[1]).map(|(harm, _)| harm));
        assert_eq!([harm(None), harm(Some(&moving))], ["", "leave no replica in sync"]);
    }

    #[test]
    fn min_isr_is_capped_only_by_brokers_that_do_so() {
        let uncapped = SafetyChecker { caps_min_isr: false, ..safety() };
        assert_eq!([safety().needed(1, Some(2)), uncapped.needed(1, Some(2))], [1, 2]);
        assert!(safety().adding_raises_min_isr(1, 2));
        assert!(!safety().adding_raises_min_isr(2, 2) && !uncapped.adding_raises_min_isr(1, 2));
        let raised = |layout| describe(safety().of_min_isr_change(&partition(layout), 1, 2));
        assert_eq!([raised("1:1:1"), raised("1:12:12")], ["", ""]);
        assert_eq!(raised("1:12:1"), "leave 1 in sync, and min ISR needs 2");
    }
}
