//! The switches of `application.features`.
//!
//! CMAK's names allow what they allow in CMAK, and no more. Each power that CMAK lacks has a name of our own, so a file
//! that was written for CMAK gives none of them.

use std::collections::BTreeSet;

use strum::{EnumIter, IntoStaticStr};

/// Something that an installation may allow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, EnumIter, IntoStaticStr)]
pub enum Feature {
    #[strum(serialize = "KMClusterManagerFeature")]
    ClusterManager,
    #[strum(serialize = "KMTopicManagerFeature")]
    TopicManager,
    #[strum(serialize = "KMPreferredReplicaElectionFeature")]
    PreferredReplicaElection,
    #[strum(serialize = "KMReassignPartitionsFeature")]
    ReassignPartitions,
    #[strum(serialize = "KMScheduleLeaderElectionFeature")]
    ScheduleLeaderElection,
    #[strum(serialize = "KMBootstrapClusterConfigFeature")]
    BootstrapClusterConfig,

    #[strum(serialize = "ReadRecordsFeature")]
    ReadRecords,
    #[strum(serialize = "ProduceRecordsFeature")]
    ProduceRecords,
    #[strum(serialize = "PurgeRecordsFeature")]
    PurgeRecords,
    #[strum(serialize = "GroupManagerFeature")]
    GroupManager,
    #[strum(serialize = "UncleanElectionFeature")]
    UncleanElection,
    #[strum(serialize = "CancelReassignmentsFeature")]
    CancelReassignments,
    #[strum(serialize = "ReadBrokerConfigFeature")]
    ReadBrokerConfig,
    #[strum(serialize = "BrokerManagerFeature")]
    BrokerManager,
    #[strum(serialize = "ReadKafkaAccessFeature")]
    ReadKafkaAccess,
    #[strum(serialize = "KafkaAccessManagerFeature")]
    KafkaAccessManager,
    #[strum(serialize = "ReadConnectorsFeature")]
    ReadConnectors,
    #[strum(serialize = "ConnectorManagerFeature")]
    ConnectorManager,
    #[strum(serialize = "ReadMirrorsFeature")]
    ReadMirrors,
    #[strum(serialize = "MirrorManagerFeature")]
    MirrorManager,
    #[strum(serialize = "ServiceManagerFeature")]
    ServiceManager,
    #[strum(serialize = "ReadTransactionsFeature")]
    ReadTransactions,
    #[strum(serialize = "TransactionManagerFeature")]
    TransactionManager,
    #[strum(serialize = "AlertManagerFeature")]
    AlertManager,
    #[strum(serialize = "FindingManagerFeature")]
    FindingManager,
    #[strum(serialize = "ReadAuditLogFeature")]
    ReadAuditLog,
    #[strum(serialize = "ApiTokensFeature")]
    ApiTokens,
}

impl Feature {
    /// What applies, here as in CMAK, if the config file has no list.
    pub const WITHOUT_LIST: [Self; 4] =
        [Self::ClusterManager, Self::TopicManager, Self::PreferredReplicaElection, Self::ReassignPartitions];

    /// As written in the config file.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether CMAK knows the name.
    pub fn exists_in_cmak(self) -> bool {
        self.name().starts_with("KM")
    }

    /// Whether a list turns this feature on, by its name or by that of one which includes it.
    pub fn is_in(self, listed: &BTreeSet<Self>) -> bool {
        listed.iter().any(|&feature| feature == self || feature.includes().contains(&self))
    }

    /// Whoever may change something may also see it.
    fn includes(self) -> &'static [Self] {
        match self {
            Self::BrokerManager => &[Self::ReadBrokerConfig],
            Self::KafkaAccessManager => &[Self::ReadKafkaAccess],
            Self::ConnectorManager | Self::ServiceManager => &[Self::ReadConnectors],
            Self::MirrorManager => &[Self::ReadMirrors, Self::ReadConnectors],
            Self::TransactionManager => &[Self::ReadTransactions],
            _ => &[],
        }
    }
}
