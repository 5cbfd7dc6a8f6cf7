//! Where the balancing of disks and of load begins: a placement that obeys the racks and is on chosen brokers only.

use std::cmp::Reverse;

use smallvec::SmallVec;

use crate::constraints::PlacementConstraints;
use crate::flow::{BrokerSet, Racks};
use crate::normalized_input::{NormalizedInput, ReplicaPlacement};

pub struct FirstPlacement<const W: usize> {
    /// The brokers of each partition.
    pub replicas: Vec<SmallVec<[usize; 8]>>,
    /// Where each partition may have its replicas.
    pub allowed: Vec<BrokerSet<W>>,
    /// The bytes on each broker.
    pub used: Vec<u128>,
}

impl<const W: usize> FirstPlacement<W> {
    /// Keeps the replicas that can stay, and gives the others, largest first, to the emptiest broker allowed.
    pub fn new(
        input: &NormalizedInput,
        current: &ReplicaPlacement,
        racks: &Racks<W>,
        constraints: &PlacementConstraints<W>,
    ) -> Self {
        let size = |partition: usize| u128::from(input.partitions[partition].bytes.unwrap_or(0));
        let mut used: Vec<u128> = input.brokers.iter().map(|broker| u128::from(broker.outside.bytes)).collect();
        let mut counts = vec![0usize; used.len()];
        let starts = current.partitions().map(|p| constraints.start(racks, current.chosen(p), current.of(p).len()));
        let (mut replicas, allowed): (Vec<_>, Vec<_>) = starts.map(|start| (start.kept, start.allowed)).unzip();
        for (partition, kept) in replicas.iter().enumerate() {
            for &broker in kept {
                used[broker] += size(partition);
                counts[broker] += 1;
            }
        }
        let mut short: Vec<usize> = current.partitions().filter(|&p| replicas[p].len() < current.of(p).len()).collect();
        short.sort_by_key(|&partition| Reverse(size(partition)));
        for partition in short {
            while replicas[partition].len() < current.of(partition).len() {
                // Empty partitions go by count, or one broker would get them all.
                let fullness = |&broker: &usize| (if size(partition) > 0 { used[broker] } else { 0 }, counts[broker]);
                let choices = racks.next_choices(allowed[partition], replicas[partition].iter().copied());
                let broker = choices.iter().min_by_key(fullness).expect("there are enough brokers");
                replicas[partition].push(broker);
                used[broker] += size(partition);
                counts[broker] += 1;
            }
        }
        Self { replicas, allowed, used }
    }
}
