//! The kinds of finding, and the words for each.

use strum::{IntoStaticStr, VariantArray};

use crate::{HealthFaultKind, LagVerdict, SeverityLevel, TopicFault};

/// Among kinds of one level, the earlier ranks first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum FindingKind {
    Unreachable,
    NoController,
    Offline,
    UnderMinIsr,
    LogDirOffline,
    BrokerDown,
    BrokerSilent,
    UnderReplicated,
    TransactionHanging,
    DiskFilling,
    ConnectorFailed,
    MirrorStalled,
    GroupOvertaken,
    GroupStalled,
    GroupStopped,
    GroupFallingBehind,
    SingleReplica,
    MinIsrTooHigh,
    OneRack,
    RackLossStopsWrites,
    HotBroker,
    LeftoverThrottle,
    ConfigDrift,
    #[strum(serialize = "skewed")]
    Skew,
    GroupAbandoned,
    UnusedTopic,
}

impl FindingKind {
    /// Its name in URLs, the API, metrics and settings. A kind that is also a health fault has that fault's key.
    pub fn key(self) -> &'static str {
        self.into()
    }

    pub fn parse(key: &str) -> Option<Self> {
        Self::VARIANTS.iter().copied().find(|kind| kind.key() == key)
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Unreachable => "Cluster unreachable",
            Self::NoController => "No controller",
            Self::Offline => "Offline partitions",
            Self::UnderMinIsr => "Partitions below min ISR",
            Self::LogDirOffline => "Log dir offline",
            Self::BrokerDown => "Broker down",
            Self::BrokerSilent => "Broker not answering",
            Self::UnderReplicated => "Under-replicated partitions",
            Self::TransactionHanging => "Hanging transaction",
            Self::DiskFilling => "Disk filling up",
            Self::ConnectorFailed => "Connector failed",
            Self::MirrorStalled => "Mirror stalled",
            Self::GroupOvertaken => "Group losing records to retention",
            Self::GroupStalled => "Group stalled",
            Self::GroupStopped => "Group stopped",
            Self::GroupFallingBehind => "Group falling behind",
            Self::SingleReplica => "Replication factor 1",
            Self::MinIsrTooHigh => "Min ISR leaves no spare replica",
            Self::OneRack => "Replicas in one rack",
            Self::RackLossStopsWrites => "Losing a rack stops writes",
            Self::HotBroker => "Hot broker",
            Self::LeftoverThrottle => "Leftover throttle",
            Self::ConfigDrift => "Broker config drift",
            Self::Skew => "Skewed topic",
            Self::GroupAbandoned => "Abandoned group",
            Self::UnusedTopic => "Unused topic",
        }
    }

    /// Why it matters, in a sentence or two.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Unreachable => "No broker answers, so everything shown of the cluster is out of date.",
            Self::NoController => "No leader can be elected, and no topic created or changed.",
            Self::Offline => "A partition without a leader can be neither written nor read.",
            Self::UnderMinIsr => "Producers with acks=all are refused.",
            Self::LogDirOffline => "Its replicas are out of service until the disk is mended and the broker restarted.",
            Self::BrokerDown => "Its replicas are out of service until it is back, or they are moved.",
            Self::BrokerSilent => "The cluster counts it as live, but it did not answer cmak's last poll.",
            Self::UnderReplicated => "Fewer replicas are in sync than the replication factor.",
            Self::TransactionHanging => "Consumers with read_committed get no further until it is aborted.",
            Self::DiskFilling => "A log dir goes offline when its volume is full.",
            Self::ConnectorFailed => "Connect does not restart a failed connector or task by itself.",
            Self::MirrorStalled => "Records wait on the source, and none of them reaches the target.",
            Self::GroupOvertaken => "Records that it has not read have been deleted, or soon will be.",
            Self::GroupStalled => LagVerdict::Stalled.meaning(),
            Self::GroupStopped => LagVerdict::Stopped.meaning(),
            Self::GroupFallingBehind => LagVerdict::FallingBehind.meaning(),
            Self::SingleReplica => "One broker's restart takes partitions offline, and one disk's failure loses them.",
            Self::MinIsrTooHigh => "Writes with acks=all fail while any one of the replicas is away.",
            Self::OneRack => "The loss of one rack takes every copy of a partition.",
            Self::RackLossStopsWrites => "Without one rack, too few replicas are left for writes with acks=all.",
            Self::HotBroker => {
                "It carries far more than its share of the traffic, so it will be the first to be overloaded."
            }
            Self::LeftoverThrottle => "Nothing is being moved, yet it can slow a replica that has to catch up.",
            Self::ConfigDrift => "Live brokers have different values for a key.",
            Self::Skew => "Some brokers have more than their share of its replicas or leaders.",
            Self::GroupAbandoned => "It has had no members and no new commit for a long time.",
            Self::UnusedTopic => {
                "Nothing is written to it and no group reads it. A reader that uses no group cannot be seen."
            }
        }
    }

    /// The usual level. A finding's own may differ, as that of a disk does when it is nearly full.
    pub fn level(self) -> SeverityLevel {
        match self {
            Self::NoController => HealthFaultKind::NoController.level(),
            Self::LogDirOffline => HealthFaultKind::LogDirsOffline.level(),
            Self::BrokerDown => HealthFaultKind::BrokersDown.level(),
            Self::BrokerSilent => HealthFaultKind::BrokersSilent.level(),
            Self::Offline => TopicFault::Offline.level(),
            Self::UnderMinIsr => TopicFault::UnderMinIsr.level(),
            Self::UnderReplicated => TopicFault::UnderReplicated.level(),
            Self::Skew => TopicFault::Skewed.level(),
            Self::GroupStalled => LagVerdict::Stalled.level(),
            Self::GroupStopped => LagVerdict::Stopped.level(),
            Self::GroupFallingBehind => LagVerdict::FallingBehind.level(),
            Self::Unreachable | Self::ConnectorFailed | Self::TransactionHanging | Self::GroupOvertaken => {
                SeverityLevel::Critical
            }
            Self::ConfigDrift | Self::GroupAbandoned | Self::UnusedTopic => SeverityLevel::Notice,
            _ => SeverityLevel::Warning,
        }
    }

    /// Whether it tells of how the cluster is set up or used, and not of something that is going wrong now.
    pub fn is_standing_risk(self) -> bool {
        matches!(
            self,
            Self::SingleReplica
                | Self::MinIsrTooHigh
                | Self::OneRack
                | Self::RackLossStopsWrites
                | Self::HotBroker
                | Self::LeftoverThrottle
                | Self::ConfigDrift
                | Self::Skew
                | Self::GroupAbandoned
                | Self::UnusedTopic
        )
    }

    /// Whether it can be the way that things are meant to be. An outage cannot: it is mended, and silenced meanwhile.
    pub fn can_be_accepted(self) -> bool {
        self.is_standing_risk()
            || matches!(self, Self::DiskFilling | Self::GroupOvertaken | Self::GroupStopped | Self::GroupFallingBehind)
    }

    /// The page of the manual that takes an operator through it.
    pub fn runbook(self) -> Option<&'static str> {
        match self {
            Self::NoController
            | Self::Offline
            | Self::UnderMinIsr
            | Self::BrokerDown
            | Self::BrokerSilent
            | Self::UnderReplicated => Some("runbooks/dead-broker"),
            Self::LogDirOffline | Self::DiskFilling => Some("runbooks/full-disk"),
            Self::TransactionHanging
            | Self::GroupOvertaken
            | Self::GroupStalled
            | Self::GroupStopped
            | Self::GroupFallingBehind => Some("runbooks/stuck-consumer"),
            Self::HotBroker => Some("runbooks/hot-broker"),
            Self::ConfigDrift => Some("runbooks/rolling-restart"),
            _ => None,
        }
    }

    /// Whether it would be wrong, or tell too much, for someone who sees only some topics and groups.
    pub fn needs_whole_cluster(self) -> bool {
        matches!(
            self,
            Self::ConnectorFailed | Self::MirrorStalled | Self::HotBroker | Self::LeftoverThrottle | Self::UnusedTopic
        )
    }
}
