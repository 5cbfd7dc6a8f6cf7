//! What is wrong with a cluster: the one place that decides.

use std::cmp::Reverse;

use super::{Level, Mode, Partition, Snapshot, Topic};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Health {
    pub status: Status,
    /// The worst first.
    pub faults: Vec<Fault>,
}

/// From least to most in need of attention.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Disabled,
    Healthy,
    Connecting,
    Degraded,
    Critical,
    Unreachable,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub count: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    NoController,
    BrokersDown,
    BrokersSilent,
    LogDirsOffline,
    Topics(TopicFault),
    GroupsUnknownLag,
    GroupsBeyondEnd,
}

/// Something that topics can be listed by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TopicFault {
    Offline,
    UnderMinIsr,
    UnderReplicated,
    NotPreferred,
    Skewed,
    Reassigning,
    Deleting,
}

impl Health {
    pub fn disabled() -> Self {
        Self { status: Status::Disabled, faults: Vec::new() }
    }

    pub fn of(snapshot: &Snapshot) -> Self {
        let kinds =
            [FaultKind::NoController, FaultKind::BrokersDown, FaultKind::BrokersSilent, FaultKind::LogDirsOffline]
                .into_iter()
                .chain(TopicFault::ALL.map(FaultKind::Topics))
                .chain([FaultKind::GroupsUnknownLag, FaultKind::GroupsBeyondEnd]);
        // Every page shows the status, so the many sound topics are passed over once and not for each fault.
        let topics = snapshot.metadata.get().into_iter().flat_map(|metadata| metadata.topics.values());
        let suspects: Vec<_> =
            topics.filter(|topic| !topic.figures.is_sound() || !snapshot.topic_moves(&topic.name).is_empty()).collect();
        let faults = kinds.map(|kind| Fault { kind, count: kind.count(snapshot, &suspects) });
        let mut faults: Vec<_> = faults.filter(|fault| fault.count > 0).collect();
        faults.sort_by_key(|fault| Reverse(fault.kind.level()));
        let status = match faults.first().map(|fault| fault.kind.level()) {
            _ if snapshot.metadata.freshness.failure.is_some() => Status::Unreachable,
            _ if snapshot.metadata.data.is_none() => Status::Connecting,
            Some(Level::Critical) => Status::Critical,
            Some(Level::Warning) => Status::Degraded,
            _ => Status::Healthy,
        };
        Self { status, faults }
    }
}

impl Status {
    pub fn label(self) -> &'static str {
        match self {
            Self::Disabled => "disabled",
            Self::Healthy => "healthy",
            Self::Connecting => "connecting",
            Self::Degraded => "degraded",
            Self::Critical => "critical",
            Self::Unreachable => "unreachable",
        }
    }

    pub fn level(self) -> Level {
        match self {
            Self::Healthy => Level::Fine,
            Self::Disabled | Self::Connecting => Level::Notice,
            Self::Degraded => Level::Warning,
            Self::Critical | Self::Unreachable => Level::Critical,
        }
    }
}

impl FaultKind {
    /// Its name in the API, and in the `show` parameter of the list that it leads to.
    pub fn key(self) -> &'static str {
        match self {
            Self::NoController => "no-controller",
            Self::BrokersDown => "broker-down",
            Self::BrokersSilent => "broker-silent",
            Self::LogDirsOffline => "log-dir-offline",
            Self::Topics(fault) => fault.key(),
            Self::GroupsUnknownLag => "unknown-lag",
            Self::GroupsBeyondEnd => "beyond-end",
        }
    }

    pub fn level(self) -> Level {
        match self {
            Self::NoController | Self::LogDirsOffline => Level::Critical,
            Self::BrokersDown | Self::BrokersSilent | Self::GroupsUnknownLag | Self::GroupsBeyondEnd => Level::Warning,
            Self::Topics(fault) => fault.level(),
        }
    }

    /// `suspects` holds every topic that may have a fault.
    pub(super) fn count(self, snapshot: &Snapshot, suspects: &[&Topic]) -> usize {
        let Some(metadata) = snapshot.metadata.get() else { return 0 };
        let groups = snapshot.offsets.get().into_iter().flat_map(|offsets| offsets.all_groups());
        match self {
            Self::NoController => usize::from(snapshot.control.get().is_some_and(|control| match &control.mode {
                Mode::ZooKeeper => metadata.controller.is_none() && snapshot.would_know_controller(),
                Mode::Kraft { quorum, .. } => {
                    quorum.as_ref().map_or(!control.quorum_forbidden, |quorum| quorum.leader.is_none())
                }
            })),
            Self::BrokersDown => snapshot.brokers().iter().filter(|broker| !broker.live).count(),
            Self::BrokersSilent => metadata.brokers.values().filter(|broker| snapshot.is_silent(broker)).count(),
            Self::LogDirsOffline => {
                let dirs = snapshot.log_dirs.get().into_iter().flat_map(|dirs| dirs.brokers.values().flatten());
                dirs.filter(|dir| dir.error.is_some()).count()
            }
            Self::Topics(TopicFault::Deleting) => snapshot.trusted_znodes().map_or(0, |znodes| znodes.deleting.len()),
            Self::Topics(fault) => suspects.iter().map(|topic| fault.count(topic, snapshot)).sum(),
            Self::GroupsUnknownLag => groups.filter(|group| group.has_unknown_lag()).count(),
            Self::GroupsBeyondEnd => groups.filter(|group| group.total.beyond_end > 0).count(),
        }
    }
}

impl Fault {
    /// Such as "3 partitions are offline".
    pub fn headline(&self) -> String {
        let (noun, one, many, rest) = match self.kind {
            FaultKind::NoController => return "No controller answers".to_owned(),
            FaultKind::BrokersDown => ("broker", "is", "are", "down"),
            FaultKind::BrokersSilent => ("broker", "is", "are", "not answering"),
            FaultKind::LogDirsOffline => ("log dir", "is", "are", "offline"),
            FaultKind::Topics(TopicFault::Offline) => ("partition", "is", "are", "offline"),
            FaultKind::Topics(TopicFault::UnderMinIsr) => ("partition", "is", "are", "below min ISR"),
            FaultKind::Topics(TopicFault::UnderReplicated) => ("partition", "is", "are", "under-replicated"),
            FaultKind::Topics(TopicFault::NotPreferred) => ("partition", "is", "are", "not on the preferred leader"),
            FaultKind::Topics(TopicFault::Skewed) => ("topic", "is", "are", "skewed"),
            FaultKind::Topics(TopicFault::Reassigning) => ("partition", "is", "are", "being reassigned"),
            FaultKind::Topics(TopicFault::Deleting) => ("topic", "is", "are", "marked for deletion"),
            FaultKind::GroupsUnknownLag => ("group", "has", "have", "unknown lag"),
            FaultKind::GroupsBeyondEnd => ("group", "has", "have", "a commit beyond the end"),
        };
        if self.count == 1 { format!("1 {noun} {one} {rest}") } else { format!("{} {noun}s {many} {rest}", self.count) }
    }
}

impl TopicFault {
    pub const ALL: [Self; 7] = [
        Self::Offline,
        Self::UnderMinIsr,
        Self::UnderReplicated,
        Self::NotPreferred,
        Self::Skewed,
        Self::Reassigning,
        Self::Deleting,
    ];

    pub fn key(self) -> &'static str {
        match self {
            Self::Offline => "offline",
            Self::UnderMinIsr => "under-min-isr",
            Self::UnderReplicated => "under-replicated",
            Self::NotPreferred => "not-preferred",
            Self::Skewed => "skewed",
            Self::Reassigning => "reassigning",
            Self::Deleting => "deleting",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Offline => "offline",
            Self::UnderMinIsr => "below min ISR",
            Self::UnderReplicated => "under-replicated",
            Self::NotPreferred => "leader not preferred",
            Self::Skewed => "skewed",
            Self::Reassigning => "reassigning",
            Self::Deleting => "marked for deletion",
        }
    }

    pub fn level(self) -> Level {
        match self {
            Self::Offline | Self::UnderMinIsr => Level::Critical,
            Self::UnderReplicated => Level::Warning,
            Self::NotPreferred | Self::Skewed | Self::Reassigning | Self::Deleting => Level::Notice,
        }
    }

    /// How many of the topic's partitions have this fault; 0 or 1 for a fault of the topic as a whole.
    pub fn count(self, topic: &Topic, snapshot: &Snapshot) -> usize {
        let figures = &topic.figures;
        match self {
            Self::Offline => figures.offline,
            Self::UnderMinIsr if figures.under_replicated == 0 => 0,
            Self::UnderMinIsr => {
                topic.partitions.iter().filter(|partition| self.affects(topic, partition, snapshot)).count()
            }
            Self::UnderReplicated => figures.under_replicated,
            Self::NotPreferred if snapshot.vintage().hides_replica_order() => 0,
            Self::NotPreferred => figures.partitions - figures.preferred - figures.offline,
            Self::Skewed => usize::from(figures.skewed_brokers + figures.leader_skewed_brokers > 0),
            Self::Reassigning => snapshot.topic_moves(&topic.name).len(),
            Self::Deleting => usize::from(snapshot.is_being_deleted(&topic.name)),
        }
    }

    pub fn affects(self, topic: &Topic, partition: &Partition, snapshot: &Snapshot) -> bool {
        match self {
            Self::Offline => partition.is_offline(),
            // Recent brokers cap min ISR at the replica count, so a partition with every replica in sync is left alone.
            Self::UnderMinIsr => {
                let min = snapshot.topic_config(&topic.name).and_then(|config| config.min_in_sync());
                !partition.is_offline()
                    && partition.is_under_replicated()
                    && min.is_some_and(|min| partition.in_sync().count() < min)
            }
            Self::UnderReplicated => partition.is_under_replicated(),
            Self::NotPreferred if snapshot.vintage().hides_replica_order() => false,
            Self::NotPreferred => !partition.is_offline() && !partition.has_preferred_leader(),
            Self::Reassigning => {
                snapshot.topic_moves(&topic.name).binary_search_by_key(&partition.id, |item| item.partition).is_ok()
            }
            Self::Skewed | Self::Deleting => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Instant, SystemTime};

    use super::*;
    use crate::model::fixtures::{config, metadata, part, topic};
    use crate::model::{Configs, Reading};

    fn snapshot(live: &[i32], layout: &str) -> Snapshot {
        let config = config(&[("min.insync.replicas", "2")]);
        let mut configs = Configs::default();
        configs.absorb([(
            "t".into(),
            Reading { config, topic_id: None, read_at: SystemTime::UNIX_EPOCH, asked: Instant::now() },
        )]);
        Snapshot {
            metadata: part(metadata(live, vec![topic("t", layout)])),
            configs: part(configs),
            ..Snapshot::default()
        }
    }

    #[test]
    fn faults_are_counted_worst_first() {
        for (live, layout, status, expected) in [
            (&[1, 2][..], "1:12:12 2:21:21", Status::Healthy, &[][..]),
            (&[1, 2], "2:12:12 1:21:21", Status::Healthy, &["2 partitions are not on the preferred leader"]),
            (&[1, 2], "1:123:12", Status::Degraded, &["1 broker is down", "1 partition is under-replicated"]),
            (
                &[1],
                "1:12:1 -:23:3",
                Status::Critical,
                &[
                    "1 partition is offline",
                    "1 partition is below min ISR",
                    "2 brokers are down",
                    "2 partitions are under-replicated",
                ],
            ),
        ] {
            let health = Health::of(&snapshot(live, layout));
            assert_eq!(health.status, status, "{layout}");
            assert_eq!(health.faults.iter().map(Fault::headline).collect::<Vec<_>>(), expected, "{layout}");
        }
    }

    #[test]
    fn stale_data_is_never_healthy() {
        assert_eq!(Health::of(&Snapshot::default()).status, Status::Connecting);
        let mut snapshot = snapshot(&[1], "1:1:1");
        snapshot.metadata.freshness.fail("refused".into(), SystemTime::UNIX_EPOCH);
        assert_eq!(Health::of(&snapshot).status, Status::Unreachable);
    }
}
