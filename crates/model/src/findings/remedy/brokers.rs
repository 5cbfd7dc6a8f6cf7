//! Remedies for brokers, their disks and their configs.

use super::{FixAction, Remedies, Remedy};
use crate::{BrokerId, ConfigSource, Finding, FindingDetail, FindingKind, LogDir, count};

/// A plan that balances disks leaves brokers alone whose bytes are within about this share of each other.
const BALANCED_WITHIN_PERCENT: i64 = 5;

impl Remedies<'_> {
    pub(super) fn for_broker(&self, finding: &Finding, id: BrokerId) -> Remedy {
        match (finding.kind, &finding.detail) {
            (FindingKind::BrokerDown, &FindingDetail::Replicas(replicas)) => self.for_down_broker(id, replicas),
            (FindingKind::HotBroker, _) => Remedy::fix(
                FixAction::BalanceLoad,
                "Balance the load. Where new leaders are enough, no data is copied.",
            ),
            (FindingKind::LeftoverThrottle, _) => {
                Remedy::fix(FixAction::RemoveThrottle, "Remove the throttle rates from the broker's dynamic config.")
            }
            _ => Remedy::advice(format!(
                "Check broker {id} for a long pause or a slow disk, and that cmak can reach its advertised address."
            )),
        }
    }

    pub(super) fn for_log_dir(&self, kind: FindingKind, id: BrokerId, path: &str) -> Remedy {
        if kind == FindingKind::DiskFilling {
            return self.for_filling_disk(id, path);
        }
        let mend = format!("Mend or replace the disk, and restart broker {id}.");
        match self.why_no_drain(id) {
            None => Remedy::fix(FixAction::Drain, format!("{mend} If that will take long, drain the broker.")),
            Some(why) => Remedy::advice(format!("{mend} {why}")),
        }
    }

    /// A value that was set on one broker while it ran is the likely mistake, and after that the rarest.
    pub(super) fn for_config_key(&self, key: &str) -> Remedy {
        let live = self.metadata().into_iter().flat_map(|metadata| metadata.live_brokers());
        let entry = |id: BrokerId| self.snapshot.broker_configs.get()?.get(&id)?.entry(key);
        let entries: Vec<_> = live.filter_map(|(id, _)| Some((id, entry(id)?))).collect();
        let editable = entries.iter().filter(|(_, entry)| !entry.read_only);
        let odd = editable.min_by_key(|(_, entry)| {
            let brokers_with_value = entries.iter().filter(|(_, other)| other.value == entry.value).count();
            (entry.source != ConfigSource::Broker, brokers_with_value)
        });
        match odd {
            Some(&(id, _)) => Remedy::fix(FixAction::EditOnBroker(id), "Give every broker the same value."),
            None => Remedy::advice(
                "Kafka reads this key only at start. Make it the same in each server.properties, and restart the \
                 brokers that you changed, one at a time.",
            ),
        }
    }

    fn for_down_broker(&self, id: BrokerId, replicas: usize) -> Remedy {
        let start = format!("Start broker {id} again.");
        if replicas == 0 {
            let advice = format!("{start} If it is gone for good, unregister it.");
            return Remedy::fix(FixAction::Unregister, advice);
        }
        if self.offline_partitions_on(id) >= replicas {
            return Remedy::advice(format!("{start} It cannot be drained, since none of its partitions has a leader."));
        }
        match self.why_no_drain(id) {
            None => Remedy::fix(FixAction::Drain, format!("{start} If it is gone for good, drain it.")),
            Some(why) => Remedy::advice(format!("{start} {why}")),
        }
    }

    fn why_no_drain(&self, id: BrokerId) -> Option<String> {
        let others = self.targets().iter().filter(|&&other| other != id).count();
        let needed = self.highest_replication_factor();
        (others < needed).then(|| {
            let (replicas, brokers) = (count(needed, "replica"), count(others, "other broker"));
            format!("To drain it, add a broker first: some topics have {replicas}, with {brokers} to hold them.")
        })
    }

    fn offline_partitions_on(&self, id: BrokerId) -> usize {
        let topics = self.metadata().into_iter().flat_map(|metadata| metadata.topics.values());
        let partitions = topics.filter(|topic| topic.figures.offline > 0).flat_map(|topic| &topic.partitions);
        partitions.filter(|partition| partition.is_offline() && partition.replicas.contains(&id)).count()
    }

    fn for_filling_disk(&self, id: BrokerId, path: &str) -> Remedy {
        let free_space = "lower the retention of its largest topics, or grow the volume";
        if self.log_dirs(id).iter().any(|dir| dir.path != path && self.has_room(dir)) {
            let advice = format!("Move replicas to another log dir of broker {id}, {free_space}.");
            Remedy::fix(FixAction::MoveBetweenLogDirs, advice)
        } else if self.can_balance_disks(id) {
            Remedy::fix(FixAction::BalanceDisks, format!("Move replicas to emptier brokers, {free_space}."))
        } else {
            Remedy::advice(format!("Moving replicas would not help. Add a broker, {free_space}."))
        }
    }

    /// Whether a broker with room holds fewer bytes, and lacks some of the partitions.
    fn can_balance_disks(&self, id: BrokerId) -> bool {
        let Some((metadata, sizes)) = self.metadata().zip(self.snapshot.log_dirs.get()) else { return false };
        let Some(bytes) = sizes.broker_bytes(id) else { return false };
        let partitions = metadata.partition_count();
        self.targets().iter().any(|&other| {
            let holds_less = |held: i64| held < bytes - bytes / 100 * BALANCED_WITHIN_PERCENT;
            sizes.broker_bytes(other).is_some_and(holds_less)
                && self.log_dirs(other).iter().all(|dir| self.has_room(dir))
                && metadata.brokers.get(&other).is_some_and(|broker| broker.load.replicas < partitions)
        })
    }

    fn log_dirs(&self, id: BrokerId) -> &[LogDir] {
        self.snapshot.log_dirs.get().and_then(|dirs| dirs.brokers.get(&id)).map_or(&[], Vec::as_slice)
    }

    fn has_room(&self, dir: &LogDir) -> bool {
        dir.used_percent().is_some_and(|used| used < self.thresholds.disk_warning_percent)
    }
}
