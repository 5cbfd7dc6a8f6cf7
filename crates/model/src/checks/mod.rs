//! Whether a cluster is healthy and even, and what a change to it would put at risk.

mod health;
mod highlights;
mod replica_counts;
mod retention;
mod safety;
mod stop_check;

pub use health::{ClusterHealth, HealthFault, HealthFaultKind, HealthStatus, TopicFault};
pub use highlights::ClusterHighlights;
pub use replica_counts::{ReplicaCounts, ReplicaDistribution, ReplicaState, percent_over};
pub use retention::{DataLoss, RETENTION_KEYS, Retention, inherited_retention};
pub use safety::{AvailabilityImpact, SafetyChecker, UnreliableReason};
pub use stop_check::{StaleBefore, StopCheck, StopRisk, StopVerdict};
