//! A Kafka cluster manager. `docs/architecture.md` is the map of these modules.

pub mod cli;
pub mod model;
pub mod settings;
