//! A managed cluster's ZooKeeper. Everything here only reads.

mod brokers;
mod consumers;
mod ensemble;
mod logkafka;

pub use consumers::*;
pub use ensemble::*;
pub use logkafka::*;
