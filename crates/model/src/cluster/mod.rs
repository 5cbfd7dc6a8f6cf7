//! What the brokers, the controller and ZooKeeper report of a cluster.

mod broker_versions;
mod configs;
mod controller;
mod listeners;
mod log_dirs;
mod metadata;
mod partition;
mod producers;
mod reassignments;
mod topic;
mod topic_stats;
mod transactions;
mod znodes;

pub use broker_versions::{AdminRoute, BrokerVersions, Capability, KafkaVersion, ZkAvailability};
pub use configs::{
    ConfigChange, ConfigEntry, ConfigSource, KeyHelp, PolledTopicConfig, PolledTopicConfigs, ResourceConfig,
};
pub use controller::{ControllerInfo, ControllerMode, Quorum, QuorumMember, metadata_version_name};
pub use listeners::{Listener, Registration};
pub use log_dirs::{DiskSpace, LogDir, LogDirs, ReplicaSize, TopicSizes, readable_bytes};
pub use metadata::{Broker, Metadata};
pub use partition::{BrokerIds, Partition, PartitionId};
pub use producers::TopicProducer;
pub use reassignments::{PartitionReassignment, Reassignments};
pub use topic::{OFFSETS_TOPIC, REMOTE_LOG_TOPIC, TRANSACTIONS_TOPIC, Topic, TopicId, is_internal};
pub use topic_stats::{BrokerPartitionCounts, BrokerPartitions, TopicStatKind, TopicStats};
pub use transactions::{
    HangingStatus, OpenTransaction, PartitionTransaction, StrandedTransaction, Transactions, millis_of_time,
    time_from_millis,
};
pub use znodes::ZkClusterState;
