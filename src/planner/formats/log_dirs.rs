//! The output of `kafka-log-dirs --describe`, for the sizes of partitions.

use std::collections::HashMap;

use serde::Deserialize;

use super::{ReadError, json, text};
use crate::model::BrokerId;
use crate::planner::{Broker, Partition};

/// The replicas of each partition, by its name: the broker and the bytes of each.
#[derive(Debug)]
pub struct Sizes(HashMap<String, Vec<(BrokerId, u64)>>);

pub fn read_sizes(file: &[u8]) -> Result<Sizes, ReadError> {
    let text = text::decode(file)?;
    let (document, _) = json::parse::<Document>(&text, json::find(&text).ok_or(ReadError::NoSizes)?)?;
    let mut sizes = HashMap::<_, Vec<_>>::new();
    for broker in document.brokers {
        // A future replica is a copy on its way to another disk of the same broker.
        for replica in broker.log_dirs.into_iter().flat_map(|dir| dir.partitions).filter(|replica| !replica.is_future) {
            sizes.entry(replica.partition).or_default().push((broker.broker, replica.size));
        }
    }
    if sizes.is_empty() { Err(ReadError::NoSizes) } else { Ok(Sizes(sizes)) }
}

impl Sizes {
    /// Gives each partition the size of its largest replica, and counts all other partitions as load outside the plan.
    pub fn apply(mut self, partitions: &mut [Partition], brokers: &mut [Broker]) {
        for partition in partitions {
            let replicas = self.0.remove(&partition.name()).unwrap_or_default();
            partition.bytes = replicas.iter().map(|&(_, bytes)| bytes).max();
        }
        let mut loads: HashMap<_, _> = brokers.iter_mut().map(|broker| (broker.id, &mut broker.outside)).collect();
        for (broker, bytes) in self.0.into_values().flatten() {
            if let Some(load) = loads.get_mut(&broker) {
                load.replicas += 1;
                load.bytes = load.bytes.saturating_add(bytes);
            }
        }
    }
}

#[derive(Deserialize)]
struct Document {
    brokers: Vec<BrokerDirs>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BrokerDirs {
    broker: BrokerId,
    log_dirs: Vec<LogDir>,
}

#[derive(Deserialize)]
struct LogDir {
    partitions: Vec<Replica>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Replica {
    partition: String,
    size: u64,
    #[serde(default)]
    is_future: bool,
}
