//! Evens out disk, bytes in and bytes out together, and copies as few bytes as it can.
//!
//! The exact answer is an integer program, so this is a search with prices (an augmented Lagrangian method). Each
//! broker has a price for each kind of load, which rises while the broker is over its limit. Each partition in turn
//! takes the replicas and the leader that cost it least, where a copy costs its bytes and a new leader nearly nothing.

mod problem;
mod rounds;
mod search;

use cmak_model::LoadKind;
use problem::Problem;

use crate::PlanWarning;
use crate::constraints::PlacementConstraints;
use crate::first_placement::FirstPlacement;
use crate::flow::Racks;
use crate::normalized_input::{NormalizedInput, ReplicaPlacement};

/// Each search must gain something, so nearly every plan needs three at most.
const MOST_SEARCHES: usize = 10;

pub fn balance<const W: usize>(
    input: &NormalizedInput,
    racks: &Racks<W>,
    constraints: &PlacementConstraints<W>,
    tolerance_percent: u8,
    warnings: &mut Vec<PlanWarning>,
) -> ReplicaPlacement {
    let mut before = input.current.clone();
    let mut searches = 0;
    loop {
        searches += 1;
        let start = first_placement(input, &before, racks, constraints);
        let problem = Problem::new(input, racks, constraints, &start, tolerance_percent);
        let best = rounds::search_from(&problem, &before, start);
        let placement = in_final_order(&input.current, &best.placement, constraints);
        // Where load stays uneven, the next plan would search again from here. Doing so now leaves that plan empty.
        if best.is_even() || placement == before || searches == MOST_SEARCHES {
            let used = problem.used(&placement);
            warnings
                .extend(LoadKind::ALL.into_iter().filter_map(|kind| warning(input, &problem, &placement, &used, kind)));
            return placement;
        }
        before = placement;
    }
}

fn first_placement<const W: usize>(
    input: &NormalizedInput,
    current: &ReplicaPlacement,
    racks: &Racks<W>,
    constraints: &PlacementConstraints<W>,
) -> ReplicaPlacement {
    let mut start = ReplicaPlacement::default();
    for replicas in FirstPlacement::new(input, current, racks, constraints).replicas {
        start.push_in_order(current, replicas.iter().copied());
    }
    for partition in start.partitions() {
        let allowed = constraints.possible_leaders(start.chosen(partition).collect(), current.leader(partition));
        let first_allowed = start.of(partition).find(|&broker| allowed.contains(broker));
        if let Some(leader) = first_allowed {
            start.promote(partition, leader);
        }
    }
    start
}

/// Replicas that stay keep their order, the leader comes first, and in a partition that changes the demoted come last.
fn in_final_order<const W: usize>(
    current: &ReplicaPlacement,
    found: &ReplicaPlacement,
    constraints: &PlacementConstraints<W>,
) -> ReplicaPlacement {
    let mut placement = ReplicaPlacement::default();
    for partition in found.partitions() {
        placement.push_in_order(current, found.of(partition));
        placement.promote(partition, found.leader(partition));
        if !constraints.demoted.is_empty() && !placement.of(partition).eq(current.of(partition)) {
            placement.put_last(partition, |broker| constraints.demoted.contains(broker));
        }
    }
    placement
}

/// Names the broker that stays furthest over its limit, and the partition that gives it the most of that load.
fn warning<const W: usize>(
    input: &NormalizedInput,
    problem: &Problem<W>,
    placement: &ReplicaPlacement,
    used: &[problem::Load],
    load: LoadKind,
) -> Option<PlanWarning> {
    let kind = load as usize;
    let of_share = |broker: usize| used[broker][kind] / problem.shares[broker][kind];
    let over_limit =
        (0..used.len()).filter(|&broker| used[broker][kind] - problem.limits[broker][kind] > rounds::ROUNDING);
    let broker = over_limit.max_by(|&a, &b| of_share(a).total_cmp(&of_share(b)))?;
    let carried = placement.partitions().filter(|&partition| match load {
        LoadKind::BytesOut => placement.leader(partition) == broker,
        LoadKind::Disk | LoadKind::BytesIn => placement.holds(partition, broker),
    });
    let largest = carried.max_by(|&a, &b| problem.loads[a][kind].total_cmp(&problem.loads[b][kind]));
    let highest_limit =
        problem.limits.iter().map(|limit| limit[kind]).filter(|limit| limit.is_finite()).fold(0.0, f64::max);
    let too_large = largest.filter(|&partition| problem.loads[partition][kind] > highest_limit);
    Some(PlanWarning::UnevenLoad {
        load,
        broker: input.brokers[broker].id,
        percent: (100.0 * of_share(broker)).ceil() as u64,
        partition: too_large.map(|partition| input.partitions[partition].name()),
    })
}
