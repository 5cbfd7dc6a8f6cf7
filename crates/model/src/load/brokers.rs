//! What the partitions' traffic puts on each broker.

use super::shares::load_shares;
use super::{Capacity, ClusterLoad, LoadInput, LoadKind, LoadShare};
use crate::{BrokerId, PartitionId};

/// Under this many bytes a second on the busiest broker, it does not matter how even the traffic is.
pub const NOTABLE_RATE: u64 = 10_000;
/// How many of a broker's partitions are named.
const BUSIEST: usize = 3;

#[derive(Debug, Default)]
pub struct BrokerLoad {
    bytes_in: Carried,
    bytes_out: Carried,
}

#[derive(Debug, Default)]
struct Carried {
    rate: u64,
    /// The partitions that give it the most, the busiest first.
    busiest: Vec<(u64, PartitionId)>,
}

impl ClusterLoad {
    pub(super) fn sum_brokers(&mut self, input: &LoadInput) {
        for (id, _) in input.metadata.live_brokers() {
            self.brokers.insert(id, BrokerLoad::default());
        }
        for (topic, load) in input.metadata.topics.values().zip(self.topics.values()) {
            for (partition, load) in topic.partitions.iter().zip(&load.partitions) {
                let Some(traffic) = load.busy_rates().traffic() else {
                    self.unmeasured += 1;
                    continue;
                };
                self.without_bytes_out += usize::from(load.busy_rates().bytes_out.is_none());
                let id = || PartitionId { topic: topic.name.clone(), partition: partition.id };
                for (position, broker) in partition.replicas.iter().enumerate() {
                    let Some(broker) = self.brokers.get_mut(broker) else { continue };
                    broker.bytes_in.add(traffic.bytes_in, id);
                    if position == 0 {
                        broker.bytes_out.add(traffic.sent_by_leader(partition.replicas.len()), id);
                    }
                }
            }
        }
    }

    /// Each broker's bytes in or bytes out against its share. It is empty where there is too little traffic to matter.
    pub fn traffic_shares(&self, kind: LoadKind) -> Vec<LoadShare> {
        let brokers: Vec<_> = self.brokers.iter().map(|(&id, load)| (id, self.capacity(id), load.rate(kind))).collect();
        if brokers.iter().any(|&(_, _, rate)| rate >= NOTABLE_RATE) { load_shares(&brokers, kind) } else { Vec::new() }
    }

    /// What the settings say of a broker.
    pub fn capacity(&self, broker: BrokerId) -> Capacity {
        self.capacities.get(&broker).copied().unwrap_or_default()
    }
}

impl BrokerLoad {
    /// Bytes a second, of one of [`LoadKind::TRAFFIC`].
    pub fn rate(&self, kind: LoadKind) -> u64 {
        self.carried(kind).rate
    }

    pub fn busiest_partitions(&self, kind: LoadKind) -> impl Iterator<Item = &PartitionId> {
        self.carried(kind).busiest.iter().map(|(_, id)| id)
    }

    fn carried(&self, kind: LoadKind) -> &Carried {
        if kind == LoadKind::BytesOut { &self.bytes_out } else { &self.bytes_in }
    }
}

impl Carried {
    fn add(&mut self, rate: u64, id: impl Fn() -> PartitionId) {
        self.rate = self.rate.saturating_add(rate);
        let place = self.busiest.partition_point(|&(other, _)| other >= rate);
        if rate > 0 && place < BUSIEST {
            self.busiest.insert(place, (rate, id()));
            self.busiest.truncate(BUSIEST);
        }
    }
}
