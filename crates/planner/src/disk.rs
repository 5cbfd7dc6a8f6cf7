//! Evens out bytes. The best answer is a bin-packing problem, so this is a local search: it moves or swaps replicas
//! between a fuller and an emptier broker for as long as that narrows a gap wider than the tolerance.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use crate::constraints::PlacementConstraints;
use crate::first_placement::FirstPlacement;
use crate::flow::{BrokerSet, Racks};
use crate::normalized_input::{NormalizedInput, ReplicaPlacement};

/// Returns the placement, and the bytes of the emptiest and the fullest broker if they are still too far apart.
pub fn balance<const W: usize>(
    input: &NormalizedInput,
    racks: &Racks<W>,
    constraints: &PlacementConstraints<W>,
    tolerance_percent: u8,
) -> (ReplicaPlacement, Option<(u64, u64)>) {
    let mut balancer = DiskBalancer::new(input, racks, constraints, tolerance_percent);
    while balancer.round() {}
    let mut placement = ReplicaPlacement::default();
    for replicas in &balancer.replicas {
        placement.push_in_order(&input.current, replicas.iter().copied());
    }
    let used = || constraints.open.iter().map(|broker| balancer.used[broker]);
    let least = used().min().unwrap_or(0);
    let most = used().max().unwrap_or(0);
    let saturate = |bytes| u64::try_from(bytes).unwrap_or(u64::MAX);
    let is_uneven = most - least > balancer.tolerance;
    (placement, is_uneven.then(|| (saturate(least), saturate(most))))
}

/// A replica, as its size and its partition.
type SizedReplica = (u128, usize);

/// 0 for a replica that the plan adds to the broker, and 1 for one that it has now.
fn origin(current: &ReplicaPlacement, partition: usize, broker: usize) -> usize {
    usize::from(current.holds(partition, broker))
}

struct DiskBalancer<'a, const W: usize> {
    racks: &'a Racks<W>,
    current: &'a ReplicaPlacement,
    /// The brokers that can give and take replicas.
    open: BrokerSet<W>,
    /// Where each partition may have its replicas.
    allowed: Vec<BrokerSet<W>>,
    replicas: Vec<SmallVec<[usize; 8]>>,
    /// The replicas on each broker that are not empty: first those that this plan puts there, which can go elsewhere
    /// at no cost, then those that it had. [`origin`] gives the index.
    by_broker: Vec<[BTreeSet<SizedReplica>; 2]>,
    used: Vec<u128>,
    mean: u128,
    tolerance: u128,
}

impl<'a, const W: usize> DiskBalancer<'a, W> {
    fn new(
        input: &'a NormalizedInput,
        racks: &'a Racks<W>,
        constraints: &PlacementConstraints<W>,
        tolerance_percent: u8,
    ) -> Self {
        let current = &input.current;
        let size = |partition: usize| u128::from(input.partitions[partition].bytes.unwrap_or(0));
        let FirstPlacement { replicas, allowed, used } = FirstPlacement::new(input, current, racks, constraints);
        let mut lists = vec![[Vec::new(), Vec::new()]; used.len()];
        for (partition, brokers) in replicas.iter().enumerate().filter(|&(partition, _)| size(partition) > 0) {
            for &broker in brokers {
                lists[broker][origin(current, partition, broker)].push((size(partition), partition));
            }
        }
        let by_broker = lists.into_iter().map(|lists| lists.map(BTreeSet::from_iter)).collect();
        let open = constraints.open;
        let mean = open.iter().map(|broker| used[broker]).sum::<u128>() / open.len().max(1) as u128;
        Self {
            racks,
            current,
            open,
            allowed,
            replicas,
            by_broker,
            used,
            mean,
            tolerance: mean * u128::from(tolerance_percent) / 100,
        }
    }

    /// Works from the fullest broker down until every pair has failed once. Says if anything moved.
    fn round(&mut self) -> bool {
        let everything_on = |broker: usize| self.by_broker[broker].iter().flatten();
        let mut untried: Vec<BrokerSet<W>> = (0..self.used.len())
            .map(|from| {
                everything_on(from).fold(BrokerSet::EMPTY, |all, &(_, partition)| all | self.targets(partition, from))
            })
            .collect();
        let mut sources = self.open;
        let mut moved = false;
        while let Some(from) = sources.iter().max_by_key(|&broker| self.used[broker]) {
            let emptiest = untried[from].iter().min_by_key(|&broker| self.used[broker]);
            match emptiest.filter(|&to| self.used[from] > self.used[to] + self.tolerance) {
                None => sources.remove(from),
                Some(to) if self.move_one(from, to) || self.swap_two(from, to) => moved = true,
                Some(to) => untried[from].remove(to),
            }
        }
        moved
    }

    fn targets(&self, partition: usize, from: usize) -> BrokerSet<W> {
        self.racks.targets(self.replicas[partition].iter().copied(), from) & self.allowed[partition]
    }

    /// Moves the largest replica that takes neither broker past the mean, or else the smallest that narrows the gap.
    fn move_one(&mut self, from: usize, to: usize) -> bool {
        let gap = self.used[from] - self.used[to];
        let to_mean = self.used[from].saturating_sub(self.mean).min(self.mean.saturating_sub(self.used[to]));
        let ideal = (if to_mean > 0 { to_mean } else { gap / 2 }, usize::MAX);
        let fits = |&&(_, partition): &&SizedReplica| self.targets(partition, from).contains(to);
        let by_broker = &self.by_broker[from];
        let smaller = by_broker.iter().find_map(|replicas| replicas.range(..ideal).rev().find(fits));
        let larger =
            || by_broker.iter().find_map(|set| set.range(ideal..).take_while(|replica| replica.0 < gap).find(fits));
        let Some(&replica) = smaller.or_else(larger) else { return false };
        self.shift(replica, from, to);
        true
    }

    /// Swaps a replica for a smaller one. That costs two copies, so it must narrow the gap by half the tolerance.
    fn swap_two(&mut self, from: usize, to: usize) -> bool {
        let gap = self.used[from] - self.used[to];
        let margin = (self.tolerance / 4).max(1);
        let movable = |from: usize, to: usize| {
            let all = self.by_broker[from].iter().flatten().copied();
            let mut movable: Vec<SizedReplica> =
                all.filter(|replica| self.targets(replica.1, from).contains(to)).collect();
            movable.sort_unstable();
            movable
        };
        let outgoing = movable(from, to);
        let incoming = movable(to, from);
        let pairs = outgoing.iter().flat_map(|&large| {
            let split = incoming.partition_point(|small| small.0 + gap / 2 < large.0);
            incoming[split.saturating_sub(1)..].iter().take(2).map(move |&small| (large, small))
        });
        let worthwhile =
            pairs.filter(|(large, small)| large.0 >= small.0 + margin && large.0 + margin <= small.0 + gap);
        let best = worthwhile.min_by_key(|(large, small)| (2 * (large.0 - small.0)).abs_diff(gap));
        let Some((large, small)) = best else { return false };
        self.shift(large, from, to);
        self.shift(small, to, from);
        true
    }

    fn shift(&mut self, replica: SizedReplica, from: usize, to: usize) {
        let (size, partition) = replica;
        self.by_broker[from][origin(self.current, partition, from)].remove(&replica);
        self.by_broker[to][origin(self.current, partition, to)].insert(replica);
        self.used[from] -= size;
        self.used[to] += size;
        self.replicas[partition].retain(|broker| *broker != from);
        self.replicas[partition].push(to);
    }
}
