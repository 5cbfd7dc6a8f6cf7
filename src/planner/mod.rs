//! Replica and leader placement. Everything here is pure and deterministic.

mod new_partitions;

pub use new_partitions::place_new_partitions;
