//! States the placing of replicas and of leaders as problems for the flow solver.

use crate::constraints::{PartitionConstraints, PlacementConstraints};
use crate::flow;
use crate::flow::{BrokerSet, Cost, PlacementRule, Racks, SlotAssignment};
use crate::normalized_input::{ELSEWHERE, NormalizedInput, ReplicaPlacement};

/// Bytes are part of the cost while replicas x replicas x brokers stays below this. Beyond it, where that would take
/// seconds, every move costs the same and smaller partitions are tried first.
const EXACT_BYTES_WORK: usize = 400_000_000;

/// The cost of one move, which outweighs all the bytes of a plan together.
const MOVE: i64 = 1 << 46;

pub struct Placer<'a, const W: usize> {
    pub input: &'a NormalizedInput<'a>,
    pub racks: Racks<W>,
    pub constraints: PlacementConstraints<W>,
    /// The number of replicas that each partition is to have.
    factors: Vec<u8>,
    /// The cost of one move of each partition. Empty if all cost the same.
    costs: Vec<i64>,
    /// Orders partitions by size. Empty if no size is known.
    sizes: Vec<u32>,
    outside_replicas: Vec<u64>,
    outside_leaders: Vec<u64>,
}

impl<'a, const W: usize> Placer<'a, W> {
    pub fn new(input: &'a NormalizedInput<'a>, factor: Option<usize>) -> Self {
        let current = &input.current;
        let factors: Vec<u8> = current.partitions().map(|p| factor.unwrap_or(current.of(p).len()) as u8).collect();
        let replicas: usize = factors.iter().map(|&factor| usize::from(factor)).sum();
        let bytes: Vec<u64> = input.partitions.iter().map(|partition| partition.bytes.unwrap_or(0)).collect();
        let mut costs = Vec::new();
        let mut sizes = Vec::new();
        if bytes.iter().any(|&bytes| bytes > 0) {
            // The bits of a positive float sort as its value does.
            sizes = bytes.iter().map(|&bytes| (bytes as f32).to_bits()).collect();
            if replicas.saturating_mul(replicas).saturating_mul(input.brokers.len()) <= EXACT_BYTES_WORK {
                let total: u128 = bytes.iter().zip(&factors).map(|(&b, &n)| u128::from(b) * u128::from(n)).sum();
                let unit = total / MOVE as u128 + 1;
                costs = bytes.iter().map(|&bytes| MOVE + (u128::from(bytes) / unit) as i64).collect();
            }
        }
        Self {
            input,
            racks: Racks::new(input.rack_numbers()),
            constraints: PlacementConstraints::new(input),
            factors,
            costs,
            sizes,
            outside_replicas: input.brokers.iter().map(|broker| broker.outside.replicas).collect(),
            outside_leaders: input.brokers.iter().map(|broker| broker.outside.leaders).collect(),
        }
    }

    /// The most even placement that obeys the racks, with the fewest moves from `current`. `pins` is empty, or names
    /// for some partitions a broker that must hold them; that goes only with no constraints.
    pub fn rebalance(&self, current: &ReplicaPlacement, pins: &[Option<usize>]) -> ReplicaPlacement {
        if !self.constraints.is_empty() {
            return self.rebalance_constrained(current);
        }
        self.place_replicas(current, PlacementRule::Spread(&self.racks), |assignment, partition, cost, factor| {
            let pin = pins.get(partition).copied().flatten();
            let others = current.chosen(partition).filter(|&broker| Some(broker) != pin);
            let kept = self.racks.keep(pin.into_iter().chain(others), factor);
            assignment.add(cost, factor, kept.iter().map(|&broker| (broker, Some(broker) == pin)));
        })
    }

    fn rebalance_constrained(&self, current: &ReplicaPlacement) -> ReplicaPlacement {
        let start =
            |partition| self.constraints.start(&self.racks, current.chosen(partition), self.factors[partition].into());
        let starts: Vec<PartitionConstraints<W>> = current.partitions().map(start).collect();
        let rule = PlacementRule::SpreadAmong(&self.racks, starts.iter().map(|start| start.allowed).collect());
        self.place_replicas(current, rule, |assignment, partition, cost, factor| {
            let kept = starts[partition].kept.iter();
            assignment.add(cost, factor, kept.map(|&broker| (broker, self.constraints.fixed.contains(broker))));
        })
    }

    /// The most even placement in which every replica on a chosen broker stays.
    pub fn drain(&self, current: &ReplicaPlacement) -> ReplicaPlacement {
        let allowed = |partition| self.constraints.allowed(current.chosen(partition), self.factors[partition].into());
        let rule = if self.constraints.is_empty() {
            PlacementRule::Spread(&self.racks)
        } else {
            PlacementRule::SpreadAmong(&self.racks, current.partitions().map(allowed).collect())
        };
        self.place_replicas(current, rule, |assignment, partition, cost, factor| {
            assignment.add(cost, factor, current.chosen(partition).map(|broker| (broker, true)));
        })
    }

    fn place_replicas(
        &self,
        current: &ReplicaPlacement,
        rule: PlacementRule<W>,
        add: impl Fn(&mut SlotAssignment<W>, usize, Cost<W>, usize),
    ) -> ReplicaPlacement {
        let slots = self.factors.iter().map(|&factor| usize::from(factor)).sum();
        let mut assignment = SlotAssignment::new(rule, &self.outside_replicas, self.factors.len(), slots);
        for (partition, &factor) in self.factors.iter().enumerate() {
            let away = self.costs.get(partition).copied().unwrap_or(1);
            add(
                &mut assignment,
                partition,
                Cost { home: current.chosen(partition).collect(), away },
                usize::from(factor),
            );
        }
        flow::solve(&mut assignment, &self.input.topics, &self.sizes);
        let mut placement = ReplicaPlacement::default();
        for partition in current.partitions() {
            placement.push_in_order(current, assignment.brokers_of(partition));
        }
        placement
    }

    /// Reorders the replicas of `placement` for the most even leaders, changing as few of those of `current` as it
    /// can. With `pin`, a leader that is still a replica stays the leader.
    pub fn choose_leaders(
        &self,
        mut placement: ReplicaPlacement,
        current: &ReplicaPlacement,
        pin: bool,
    ) -> ReplicaPlacement {
        let count = placement.partitions().len();
        let candidates: Vec<_> =
            placement.partitions().map(|partition| self.candidates(&placement, current, partition, pin)).collect();
        let mut assignment =
            SlotAssignment::<W>::new(PlacementRule::Among(candidates.clone()), &self.outside_leaders, count, count);
        for (partition, candidates) in candidates.into_iter().enumerate() {
            let leader = Some(current.leader(partition)).filter(|&old| old != ELSEWHERE && candidates.contains(old));
            let cost = Cost { home: leader.map_or(BrokerSet::EMPTY, BrokerSet::of), away: 1 };
            assignment.add(cost, usize::from(!candidates.is_empty()), leader.map(|leader| (leader, pin)));
        }
        flow::solve(&mut assignment, &self.input.topics, &[]);
        let is_demoted = |broker| broker != ELSEWHERE && self.constraints.demoted.contains(broker);
        for partition in placement.partitions() {
            if let Some(leader) = assignment.brokers_of(partition).next() {
                placement.promote(partition, leader);
            }
            if !self.constraints.demoted.is_empty() && !placement.of(partition).eq(current.of(partition)) {
                placement.put_last(partition, is_demoted);
            }
        }
        placement
    }

    /// The replicas that may lead a partition. With none, it keeps the order that it has.
    fn candidates(
        &self,
        placement: &ReplicaPlacement,
        current: &ReplicaPlacement,
        partition: usize,
        pin: bool,
    ) -> BrokerSet<W> {
        let replicas: BrokerSet<W> = placement.chosen(partition).collect();
        if self.constraints.is_empty() || (pin && placement.of(partition).eq(current.of(partition))) {
            return replicas;
        }
        self.constraints.possible_leaders(replicas, current.leader(partition))
    }
}
