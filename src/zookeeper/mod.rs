//! A managed cluster's ZooKeeper. Everything here only reads.

mod brokers;
mod ensemble;

pub use ensemble::{Ensemble, Error};
