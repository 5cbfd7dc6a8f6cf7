//! What we know of a cluster, and the figures that follow from it. Nothing here does I/O or reads a clock.

mod address;
mod broker_keys;
mod cluster_config;
mod configs;
mod control;
mod demotion;
mod ends;
mod feature;
mod figures;
mod groups;
mod health;
mod lag;
mod leadership;
mod listeners;
mod log_dirs;
mod metadata;
mod offset_change;
mod offsets_csv;
mod secret;
mod snapshot;
mod stop_check;
mod tuning;

#[cfg(test)]
pub(crate) mod fixtures;

use std::sync::Arc;

pub use address::{Address, AddressError, ZkHosts};
pub use broker_keys::{BrokerKeys, DescribedKey, Difference, Synonym};
pub use cluster_config::{ClusterConfig, Jmx, SaslMechanism, SecurityProtocol, check_name};
pub use configs::{Config, ConfigChange, ConfigEntry, ConfigSource, Configs, KeyHelp, Reading};
pub use control::{Control, Mode, Move, Quorum, QuorumMember, Reassignments, Znodes, metadata_version_name};
pub use demotion::{Demoted, Demotions, OriginalOrder, OriginalOrders};
pub use ends::{End, Ends, PartitionEnd, TopicEnds};
pub use feature::Feature;
pub use figures::{BrokerShare, Figure, Level, TopicFigures};
pub use groups::{Commits, GroupKind, GroupReport, Member, coordinator_partition};
pub use health::{Fault, FaultKind, Health, Status, TopicFault};
pub use lag::{Group, GroupTopic, Lag, LagTotal, Offsets, PartitionLag};
pub use leadership::{
    ElectionSchedule, LeaderAction, LeaderOutcome, LeaderPlan, LeaderReport, LeaderResult, LeaderStep, ScheduledRun,
};
pub use listeners::{Listener, Registration};
pub use log_dirs::{LogDir, LogDirs, ReplicaSize, TopicSizes, readable_bytes};
pub use metadata::{Broker, BrokerIds, BrokerLoad, Metadata, OFFSETS_TOPIC, Partition, PartitionId, Topic, TopicId};
pub use offset_change::{
    ChangeKind, LogRange, OffsetChange, OffsetMove, Outside, Positions, ResetTarget, commits_version, confirmation_for,
};
pub use offsets_csv::{CsvError, OffsetsFile, offsets_csv};
pub use secret::Secret;
pub use snapshot::{Failure, Freshness, Part, Partial, Problem, Snapshot, Source};
pub use stop_check::{Horizon, QuorumRisk, StopCheck, StopRisk, StopVerdict};
pub use tuning::{TUNING_KEYS, Tuning, TuningKey};

/// A broker's `node.id`.
pub type BrokerId = i32;

/// A topic's name, a group's id or a config key. The parts of a snapshot share one copy of each.
pub type Name = Arc<str>;

/// Why something is unknown, in words for an operator.
pub type Cause = Arc<str>;

/// A hash from 0 to 2^31 - 1 that stands in for a znode's version. It is FNV-1a rather than the standard library's
/// hasher because a form must still be accepted after a restart or an upgrade.
fn content_version<'a>(fields: impl IntoIterator<Item = &'a [u8]>) -> i32 {
    let bytes = fields.into_iter().flat_map(|field| field.iter().copied().chain([0xff]));
    let hash = bytes.fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    (hash >> 1).cast_signed()
}
