//! What we know of a cluster, and the figures that follow from it. Nothing here does I/O or reads a clock.

mod address;
mod cluster_config;
mod feature;
mod secret;
mod tuning;

pub use address::{Address, AddressError, ZkHosts};
pub use cluster_config::{ClusterConfig, Jmx, SaslMechanism, SecurityProtocol, check_name};
pub use feature::Feature;
pub use secret::Secret;
pub use tuning::{TUNING_KEYS, Tuning, TuningKey};

/// A broker's `node.id`.
pub type BrokerId = i32;
