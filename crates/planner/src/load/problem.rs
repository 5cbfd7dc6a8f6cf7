//! The figures of a load balance, scaled so that disk, bytes in and bytes out can be weighed against each other.

use cmak_model::{LoadKind, shares};

use crate::constraints::PlacementConstraints;
use crate::flow::Racks;
use crate::normalized_input::{NormalizedInput, ReplicaPlacement};
use crate::{PartitionAssignment, PlannedLoad};

pub const DISK: usize = LoadKind::Disk as usize;
pub const BYTES_IN: usize = LoadKind::BytesIn as usize;
pub const BYTES_OUT: usize = LoadKind::BytesOut as usize;

/// Disk, bytes in and bytes out. In each, 1 is what the mean broker carries.
pub type Load = [f64; 3];

/// What every copy costs beside its bytes, as a share of the mean partition's bytes. It keeps empty partitions still.
const COST_OF_A_COPY: f64 = 0.01;
/// What a new leader costs, in the same unit.
const COST_OF_A_NEW_LEADER: f64 = 0.001;

pub struct Problem<'a, const W: usize> {
    pub racks: &'a Racks<W>,
    pub constraints: &'a PlacementConstraints<W>,
    /// For each partition: the disk and the bytes in of one replica, and the bytes out of its leader.
    pub loads: Vec<Load>,
    /// For each broker: what it carries of the partitions that are not in the plan.
    outside: Vec<Load>,
    /// For each broker: its share of all load, by its capacity. It is infinite where the plan cannot change the load.
    pub shares: Vec<Load>,
    /// For each broker: the most that counts as even.
    pub limits: Vec<Load>,
    /// The mean partition's bytes, on the scale of `Load`. It is also the typical size of its other two figures.
    pub typical_load: f64,
}

impl<'a, const W: usize> Problem<'a, W> {
    pub fn new(
        input: &NormalizedInput,
        racks: &'a Racks<W>,
        constraints: &'a PlacementConstraints<W>,
        start: &ReplicaPlacement,
        tolerance_percent: u8,
    ) -> Self {
        let mut problem = Self {
            racks,
            constraints,
            loads: input.partitions.iter().map(|partition| load_of_partition(partition)).collect(),
            outside: input.brokers.iter().map(|broker| load_outside(broker.outside)).collect(),
            shares: vec![[f64::INFINITY; 3]; input.brokers.len()],
            limits: Vec::new(),
            typical_load: constraints.open.len().max(1) as f64 / start.replica_count().max(1) as f64,
        };
        let used = problem.used(start);
        for kind in LoadKind::ALL {
            problem.share_out(input, kind, &used);
        }
        let most = 1.0 + f64::from(tolerance_percent) / 100.0;
        problem.limits = problem.shares.iter().map(|share| share.map(|share| share * most)).collect();
        problem
    }

    /// Scales one kind of load, and divides it among the brokers that can take it.
    fn share_out(&mut self, input: &NormalizedInput, kind: LoadKind, used: &[Load]) {
        let index = kind as usize;
        let open = self.constraints.open;
        let takers = if kind == LoadKind::BytesOut { open - self.constraints.demoted } else { open };
        let total: f64 = open.iter().map(|broker| used[broker][index]).sum();
        let scale = if total > 0.0 { takers.len() as f64 / total } else { 0.0 };
        for load in self.loads.iter_mut().chain(&mut self.outside) {
            load[index] *= scale;
        }
        let capacities: Vec<_> = takers.iter().map(|broker| input.brokers[broker].capacity).collect();
        for (broker, share) in takers.iter().zip(shares(&capacities, kind)) {
            self.shares[broker][index] = takers.len() as f64 * share;
        }
    }

    /// What each broker carries in a placement.
    pub fn used(&self, placement: &ReplicaPlacement) -> Vec<Load> {
        let mut used = self.outside.clone();
        for (partition, load) in self.loads.iter().enumerate() {
            for broker in placement.chosen(partition) {
                used[broker][DISK] += load[DISK];
                used[broker][BYTES_IN] += load[BYTES_IN];
            }
            if let Some(leader) = used.get_mut(placement.leader(partition)) {
                leader[BYTES_OUT] += load[BYTES_OUT];
            }
        }
        used
    }

    pub fn cost_of_copy(&self, partition: usize) -> f64 {
        self.loads[partition][DISK] + COST_OF_A_COPY * self.typical_load
    }

    pub fn cost_of_new_leader(&self) -> f64 {
        COST_OF_A_NEW_LEADER * self.typical_load
    }

    /// What it costs to get from one placement to another.
    pub fn cost(&self, from: &ReplicaPlacement, to: &ReplicaPlacement) -> f64 {
        let cost = |partition: usize| {
            let leader = if from.leader(partition) == to.leader(partition) { 0.0 } else { self.cost_of_new_leader() };
            to.arrivals(from, partition) as f64 * self.cost_of_copy(partition) + leader
        };
        to.partitions().map(cost).sum()
    }
}

fn load_of_partition(partition: &PartitionAssignment) -> Load {
    let traffic = partition.traffic.unwrap_or_default();
    [partition.bytes.unwrap_or(0), traffic.bytes_in, traffic.sent_by_leader(partition.replicas.len())]
        .map(|figure| figure as f64)
}

fn load_outside(load: PlannedLoad) -> Load {
    LoadKind::ALL.map(|kind| load.of(kind) as f64)
}
