//! Remedies for topics.

use std::collections::BTreeSet;

use super::{FixAction, Remedies, Remedy, SAFE_REPLICATION_FACTOR};
use crate::{BrokerId, Finding, FindingDetail, FindingKind, Partition, SkewCause, Topic, count};

const BROKERS_NAMED: usize = 5;

impl Remedies<'_> {
    pub(super) fn for_topic(&self, finding: &Finding, name: &str) -> Option<Remedy> {
        let topic = self.metadata()?.topics.get(name)?;
        Some(match (finding.kind, &finding.detail) {
            (FindingKind::Offline, _) => self.for_offline(topic),
            (FindingKind::UnderMinIsr | FindingKind::UnderReplicated, _) => self.for_missing_replicas(topic),
            (FindingKind::TransactionHanging, _) => Remedy::fix(
                FixAction::AbortTransaction,
                "Abort the transaction. Its producer is gone, so it will not end by itself.",
            ),
            (FindingKind::SingleReplica, _) => self.for_single_replica(topic),
            (_, &FindingDetail::MinIsr { min, replication_factor }) => self.for_min_isr(min, replication_factor),
            (FindingKind::OneRack, _) if self.has_several_live_racks() => {
                Remedy::fix(FixAction::Rebalance, "Rebalance the topic, which spreads each partition over the racks.")
            }
            (FindingKind::RackLossStopsWrites, _) => self.for_needed_rack(topic),
            (FindingKind::OneRack, _) => Remedy::advice("Start a broker in another rack, and then rebalance."),
            (_, &FindingDetail::Skew { cause, .. }) => self.for_skew(topic, cause),
            (FindingKind::LeftoverThrottle, _) => {
                Remedy::fix(FixAction::RemoveThrottle, "Remove the lists of throttled replicas from its config.")
            }
            (FindingKind::UnusedTopic, _) if self.snapshot.deletion_is_disabled() => {
                Remedy::advice("Ask its owner whether it is needed. To delete it, first set delete.topic.enable=true.")
            }
            (FindingKind::UnusedTopic, _) => {
                Remedy::fix(FixAction::DeleteTopic, "Ask its owner whether it is needed, and delete it if not.")
            }
            _ => return None,
        })
    }

    fn for_needed_rack(&self, topic: &Topic) -> Remedy {
        let rack = |id: &BrokerId| self.metadata()?.brokers.get(id)?.rack.as_deref();
        let racks: BTreeSet<_> = self.targets().iter().filter_map(rack).collect();
        let replicas = topic.figures.replication_factor;
        let min_isr = self.snapshot.topic_config(&topic.name).and_then(|config| config.min_in_sync()).unwrap_or(1);
        if replicas - replicas.div_ceil(racks.len().max(1)) >= min_isr {
            Remedy::fix(FixAction::Rebalance, "Rebalance the topic, which spreads each partition over the racks.")
        } else {
            Remedy::advice("Add brokers in another rack or raise the replication factor, and then rebalance.")
        }
    }

    fn for_offline(&self, topic: &Topic) -> Remedy {
        let offline = || topic.partitions.iter().filter(|partition| partition.is_offline());
        let bring_back = self.bring_back(offline());
        if offline().any(Partition::has_unclean_candidate) {
            let advice = format!("{bring_back} An unclean election is quicker, but can lose records for good.");
            Remedy::fix(FixAction::UncleanElection, advice)
        } else if offline().all(|partition| partition.replicas.len() == 1) {
            Remedy::advice(format!("{bring_back} There is only one replica, so no other broker has the records."))
        } else {
            Remedy::advice(format!("{bring_back} No replica is live, so none can be elected."))
        }
    }

    fn for_missing_replicas(&self, topic: &Topic) -> Remedy {
        let mut away = topic.partitions.iter().flat_map(|partition| &partition.offline).peekable();
        if away.peek().is_none() && !topic.partitions.iter().any(|partition| partition.has_unlisted) {
            return Remedy::advice(
                "Its brokers run, so followers are catching up. If that lasts, check their disks, their network and \
                 any throttle.",
            );
        }
        let bring_back = self.bring_back(topic.partitions.iter());
        let replicas = topic.figures.replication_factor;
        if topic.figures.offline > 0 || !away.any(|&id| self.is_down(id)) {
            Remedy::advice(bring_back)
        } else if replicas > self.targets().len() {
            let brokers = count(self.targets().len(), "live broker");
            Remedy::advice(format!("{bring_back} Or add a broker: {replicas} replicas do not fit on {brokers}."))
        } else {
            Remedy::fix(
                FixAction::MoveToLiveBrokers,
                format!("{bring_back} If that will take long, move the replicas."),
            )
        }
    }

    fn for_single_replica(&self, topic: &Topic) -> Remedy {
        match self.safe_replication_factor() {
            _ if topic.figures.offline > 0 => Remedy::advice(
                "Bring its offline partitions back first, since they cannot be copied. Then raise the replication factor.",
            ),
            Some(factor) => {
                Remedy::fix(FixAction::Replicate(factor), format!("Raise the replication factor to {factor}."))
            }
            None => Remedy::advice("Add a broker, and then raise the replication factor."),
        }
    }

    /// Few replicas call for more of them, and only many for a lower minimum.
    fn for_min_isr(&self, min: usize, replication_factor: usize) -> Remedy {
        let lower = replication_factor.saturating_sub(1).max(1);
        let more = min + 1;
        if replication_factor >= SAFE_REPLICATION_FACTOR {
            Remedy::fix(FixAction::SetMinIsr(lower), format!("Lower min.insync.replicas to {lower}."))
        } else if more <= self.targets().len() {
            Remedy::fix(FixAction::Replicate(more), format!("Raise the replication factor to {more}."))
        } else {
            let advice = format!(
                "It takes {more} live brokers to have a spare replica. Until then you can lower min.insync.replicas to \
                 {lower}, and a write may be on one broker only."
            );
            Remedy::fix(FixAction::SetMinIsr(lower), advice)
        }
    }

    fn for_skew(&self, topic: &Topic, cause: SkewCause) -> Remedy {
        match cause {
            _ if !self.snapshot.topic_moves(&topic.name).is_empty() => {
                Remedy::advice("Wait for its reassignment to end.")
            }
            SkewCause::LeadersNotPreferred => {
                Remedy::fix(FixAction::PreferredElection, "Its preferred leaders are even, so elect them.")
            }
            SkewCause::PreferredLeadersUneven => Remedy::fix(
                FixAction::EvenOutLeaders,
                "Even out its preferred leaders, which moves no data. If a broker is demoted, restore it instead.",
            ),
            SkewCause::ReplicasUneven => Remedy::fix(FixAction::Rebalance, "Rebalance the topic."),
            SkewCause::MixedReplicationFactors(most) => Remedy::fix(
                FixAction::Replicate(most),
                "Some partitions have more replicas than others. Give them all the same number.",
            ),
            SkewCause::RacksUneven => Remedy::advice(
                "The racks differ in size, so a plan that spreads replicas over them cannot be even. Add brokers to the \
                 smaller racks, or accept this.",
            ),
        }
    }

    /// What brings the offline replicas of these partitions back.
    fn bring_back<'p>(&self, partitions: impl Iterator<Item = &'p Partition>) -> String {
        let away: BTreeSet<_> = partitions.flat_map(|partition| &partition.offline).copied().collect();
        let (down, failed): (Vec<_>, Vec<_>) = away.into_iter().partition(|&id| self.is_down(id));
        match (down.is_empty(), failed.is_empty()) {
            (false, _) => format!("Start {} again.", named(&down)),
            (true, false) => format!("Mend the failed log dir of {}, and restart it.", named(&failed)),
            (true, true) => "Start any broker that is down, and check the controller's log.".to_owned(),
        }
    }

    fn is_down(&self, id: BrokerId) -> bool {
        self.metadata().is_some_and(|metadata| metadata.live_address(id).is_none())
    }
}

/// Such as "broker 2" or "brokers 2, 5".
fn named(brokers: &[BrokerId]) -> String {
    match brokers {
        [id] => format!("broker {id}"),
        _ if brokers.len() > BROKERS_NAMED => format!("its {} brokers", brokers.len()),
        _ => format!("brokers {}", brokers.iter().map(BrokerId::to_string).collect::<Vec<_>>().join(", ")),
    }
}
