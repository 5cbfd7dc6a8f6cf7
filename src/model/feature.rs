//! The switches of `application.features`.

/// A kind of write that an installation may allow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    ClusterManager,
    TopicManager,
    PreferredReplicaElection,
    ReassignPartitions,
    ScheduleLeaderElection,
    BootstrapClusterConfig,
}

impl Feature {
    pub const ALL: [Self; 6] = [
        Self::ClusterManager,
        Self::TopicManager,
        Self::PreferredReplicaElection,
        Self::ReassignPartitions,
        Self::ScheduleLeaderElection,
        Self::BootstrapClusterConfig,
    ];

    /// CMAK's name for it, as written in the config file.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClusterManager => "KMClusterManagerFeature",
            Self::TopicManager => "KMTopicManagerFeature",
            Self::PreferredReplicaElection => "KMPreferredReplicaElectionFeature",
            Self::ReassignPartitions => "KMReassignPartitionsFeature",
            Self::ScheduleLeaderElection => "KMScheduleLeaderElectionFeature",
            Self::BootstrapClusterConfig => "KMBootstrapClusterConfigFeature",
        }
    }
}
