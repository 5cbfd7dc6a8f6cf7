//! What we know of a cluster, and the figures that follow from it. Nothing here does I/O or reads a clock.
//!
//! A [`Snapshot`] assembles parts that do not know of it: `cluster`, `groups`, `lag`, `load`, `metrics`, `connect` and
//! `mirror_topics`, each as a [`Polled`]. `checks`, `findings`, `leaders` and `mirrors` draw conclusions from it.

mod address;
mod audit;
mod broker_keys;
mod checks;
mod clock_jump;
mod cluster;
mod cluster_config;
mod config_values;
mod connect;
mod csv_rows;
mod endpoint;
mod excerpt;
mod feature;
mod findings;
pub mod fixtures;
#[cfg(test)]
mod fuzz;
mod groups;
mod identity;
mod kafka_access;
mod lag;
mod leaders;
mod load;
mod logkafka;

mod metrics;
mod mirror_topics;
mod mirrors;
mod offsets_csv;
mod pins;
mod polled;
mod records;
mod roles;
mod secret;
mod secret_changes;
mod severity;
mod snapshot;
mod text;
mod tuning;
mod wire;

use std::sync::Arc;

pub use address::{Address, AddressError, ZkHosts};
pub use audit::{AuditFilter, AuditOutcome, AuditRecord};
pub use broker_keys::{
    BrokerConfigDifference, ConfigSynonym, DISK_RATE, DescribedBrokerConfig, DescribedKey, FOLLOWER_RATE,
    FOLLOWER_REPLICAS, LEADER_RATE, LEADER_REPLICAS, THROTTLE_RATES,
};
pub use checks::{
    AvailabilityImpact, ClusterHealth, ClusterHighlights, DataLoss, HealthFault, HealthFaultKind, HealthStatus,
    RETENTION_KEYS, ReplicaCounts, ReplicaDistribution, ReplicaState, Retention, SafetyChecker, StaleBefore, StopCheck,
    StopRisk, StopVerdict, TopicFault, UnreliableReason, inherited_retention, percent_over,
};
pub use clock_jump::ClockJump;
pub use cluster::{
    AdminRoute, Broker, BrokerIds, BrokerPartitionCounts, BrokerPartitions, BrokerVersions, Capability, ConfigChange,
    ConfigEntry, ConfigSource, ControllerInfo, ControllerMode, DiskSpace, HangingStatus, KafkaVersion, KeyHelp,
    Listener, LogDir, LogDirs, Metadata, OFFSETS_TOPIC, OpenTransaction, Partition, PartitionId, PartitionReassignment,
    PartitionTransaction, PolledTopicConfig, PolledTopicConfigs, Quorum, QuorumMember, REMOTE_LOG_TOPIC, Reassignments,
    Registration, ReplicaSize, ResourceConfig, StrandedTransaction, TRANSACTIONS_TOPIC, Topic, TopicId, TopicProducer,
    TopicSizes, TopicStatKind, TopicStats, Transactions, ZkAvailability, ZkClusterState, is_internal,
    metadata_version_name, millis_of_time, readable_bytes, time_from_millis,
};
pub use cluster_config::{ClusterConfig, JmxConfig, MAX_TOPIC_NAME, SaslMechanism, SecurityProtocol, check_name};
pub use config_values::{
    ConfigUnit, UnitError, config_choices, config_type_name, plain_config_value, readable_config_value,
};
pub use connect::{
    CONNECTOR_CLASS, ConnectPlugin, ConnectState, Connector, ConnectorConfig, ConnectorOffset, ExecutionState,
    ExecutionStatus, HIDDEN_VALUE, PluginKey, SecretKeys, connector_version, could_redirect_secrets, has_secret_name,
    plugin_prefix, simple_class,
};
pub use endpoint::{EndpointUrl, HttpEndpoint, KeyMaterial};
pub use excerpt::{LONG_STRING_BYTES, long_json_strings, shorten};
pub use feature::Feature;
pub use findings::{
    Acceptance, Acceptances, CheckGap, CheckGapScope, CheckInput, CheckResult, ClusterProblem, ClusterStatus, Finding,
    FindingDetail, FindingKind, FindingStatus, FindingSubject, FindingThresholds, Findings, FindingsCache,
    FiringLagRule, FixAction, MirrorProgress, Remedies, Remedy, SkewCause, TooManyAcceptances, count,
    readable_duration,
};
pub use fixtures::{config, metadata, part, seeded, topic};
pub use groups::{
    CommitMetadata, CommittedOffsets, GroupDetails, GroupKind, GroupReport, LogRange, Member, OffsetChange,
    OffsetChangeImpact, OffsetChangeKind, OffsetMove, OffsetStorage, OutOfRange, PartitionOffsets, ResetTarget,
    SharePosition, StreamsMember, SubtopologyTasks, commits_version, confirmation_for, coordinator_partition,
    task_names,
};
pub use identity::{LoginMethod, Role, TokenIdentity, UserIdentity};
pub use kafka_access::{
    ANY_PRINCIPAL, Acl, AclChange, AclOperation, AclResource, AclRules, AclVerdict, CLUSTER_RESOURCE, DEFAULT_ENTITY,
    Grantee, MAX_ACLS_AT_ONCE, PatternType, Permission, PrincipalAuthorization, QUOTA_KEYS, QuotaEdit, QuotaEntity,
    QuotaEntityName, QuotaValues, ResourceType, SCRAM_ITERATIONS, ScramCredentials, ScramMechanism, ScramPassword,
    TopicAuthorization, acl_host, check_principal, check_scram_user, quote_if_padded,
};
pub use lag::{
    BatchProbe, CatchUpEstimate, CommitRate, EndOffsetSample, Group, GroupCount, GroupTopic, KnownLog, Lag, LagPoll,
    LagSettings, LagStatus, LagTotal, LagVerdict, LogDetails, LogEndOffsets, MAYBE_MARKERS, OffsetsSnapshot,
    PartitionEndOffset, PartitionLag, ProbeKind, ProbeRequest, ProbeResponse, ProbedBatch, RemoteLogExtent,
    RestoredGroup, RetentionRisk, SavedLagState, TimeLag, TopicEndOffsets, TopicLog,
};
pub use leaders::{
    CORDONED_LOG_DIRS, DemotionSummary, Demotions, ElectionSchedule, LeaderAction, LeaderOutcome, LeaderPlan,
    LeaderReport, LeaderResult, LeaderStep, OriginalReplicaOrder, OriginalReplicaOrders, Roll, RollChange, RollStage,
    RollState, ScheduledRun,
};
pub use load::{
    BrokerLoad, ByteRates, Capacity, ClusterLoad, LOAD_NOT_MEASURED, LoadAfterStop, LoadInput, LoadKind, LoadShare,
    NOTABLE_RATE, PartitionLoad, RecordSizes, SampleRequest, SavedLoad, TopicLoad, Traffic, busiest_broker, shares,
};
pub use logkafka::{
    LOGKAFKA_KEYS, LogkafkaAction, LogkafkaChange, LogkafkaEdits, LogkafkaEntry, LogkafkaKey, LogkafkaListing,
    LogkafkaRefusal, LogkafkaReport, LogkafkaSettings, LogkafkaState, TOPIC_KEY, VALID_KEY, check_log_path,
    check_logkafka_id, logkafka_entries, logkafka_read_version,
};
pub use metrics::{
    BrokerMetrics, BrokerTopicMetrics, CpuLoad, JMX_NOT_READ, Meter, MeterKind, MeterReading, Meters, Metrics,
    MetricsHistory, MetricsPoint, MetricsScope,
};
pub use mirror_topics::{
    Checkpoint, Heartbeat, MAX_MIRROR_KEYS, MirrorInternalTopic, MirrorLog, MirrorLogs, OffsetShift, OffsetSync,
    OffsetTranslation, describe_mirror_record,
};
pub use mirrors::{
    ConnectFlows, FlowConnector, FlowEnd, FlowLag, FlowLog, FlowTopic, MirrorClientConfig, MirrorCluster, MirrorFlow,
    MirrorLagTotal, MirrorPartitionLag, MirrorSetup, OldestUncopied, RemotePartition, ResumePoint, ResumingGroup,
    RunningFlows, SELECTION_KEYS, TopicSelection, age_of_timestamp, aliases, find_flows, is_mirror, is_own_topic,
    mirror_role, name_patterns, pattern_fault, pattern_faults, role_in,
};
pub use offsets_csv::{OffsetsFile, offsets_csv};
pub use pins::{MAX_PINS, Pin, Pins};
pub use polled::{BrokerProblem, Freshness, PartialResult, Polled, SourceFailure};
pub use records::{
    DecodedPayload, DecodedRecord, FieldFilterError, FilterMatch, MAX_READ_PARTITIONS, NewRecord, PayloadEncoding,
    ReadCursor, ReadDirection, ReadStart, Record, RecordFilter, describe_coordinator_record, indent_json,
};
pub use roles::{CallerGrants, GrantedScope, NamePatterns, ResourceScope, RoleGrant};
pub use secret::{Secret, is_stock_secret};
pub use secret_changes::{InheritedSecrets, SecretChanges, TOKEN_ENDPOINT};
pub use severity::SeverityLevel;
pub use snapshot::{PollSource, Snapshot};
pub use text::{NotText, decode_text};
pub use tuning::{LAG_PERIOD, TUNING_KEYS, Tuning, TuningKey, VIEW_PERIOD, VIEW_POOL};

/// A broker's `node.id`.
pub type BrokerId = i32;

/// A topic's name, a group's id or a config key. The parts of a snapshot share one copy of each.
pub type Name = Arc<str>;

/// Why something is unknown, in words for an operator.
pub type Cause = Arc<str>;

/// A hash from 0 to 2^31 - 1 that stands in for a znode's version. It is FNV-1a rather than the standard library's
/// hasher because a form must still be accepted after a restart or an upgrade.
pub fn content_version<'a>(fields: impl IntoIterator<Item = &'a [u8]>) -> i32 {
    let bytes = fields.into_iter().flat_map(|field| field.iter().copied().chain([0xff]));
    let hash = bytes.fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    (hash >> 1).cast_signed()
}
