//! A managed cluster's ZooKeeper. It is written to only for what the brokers have no request for.

mod brokers;
mod configs;
mod consumers;
mod documents;
mod ensemble;
mod logkafka;
mod mirror;
mod orders;
mod topics;
mod versions;

pub use configs::{Entity, Overrides};
pub use consumers::*;
use documents::is_one_name;
pub use documents::{Written, unless_missing};
pub use ensemble::*;
pub use mirror::Mirror;
pub use orders::Targets;
pub use versions::Versioned;
