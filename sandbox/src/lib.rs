//! Real Kafka and ZooKeeper on loopback.

mod jars;

pub use jars::{cache_dir, classpath};
