//! What each goal does, and what it warns of.

use crate::evenness::Evenness;
use crate::normalized_input::{ELSEWHERE, NormalizedInput, ReplicaPlacement};
use crate::placer::Placer;
use crate::{MAX_REPLICATION_FACTOR, PlanGoal, PlanWarning, PlannerError, disk, leader_feasibility, load};

/// Says why a goal cannot be met, if it cannot.
pub fn check(input: &NormalizedInput, goal: PlanGoal) -> Result<(), PlannerError> {
    let open = input.brokers.iter().filter(|broker| !broker.fixed).count();
    // The brokers that a partition can be on.
    let hosts =
        |partition| open + input.current.chosen(partition).filter(|&broker| input.brokers[broker].fixed).count();
    match goal {
        PlanGoal::LeadersOnly => return Ok(()),
        PlanGoal::Rebalance { replication_factor: Some(factor) } => {
            let brokers = input.current.partitions().map(hosts).min().unwrap_or(open);
            return if !(1..=MAX_REPLICATION_FACTOR).contains(&factor) {
                Err(PlannerError::ReplicationFactorOutOfRange(factor))
            } else if factor > brokers {
                Err(PlannerError::ReplicationFactorTooHigh { factor, brokers })
            } else {
                Ok(())
            };
        }
        PlanGoal::BalanceDisk { .. } => {
            if let Some(partition) = input.partitions.iter().find(|partition| partition.bytes.is_none()) {
                return Err(PlannerError::UnknownSize(partition.name()));
            }
        }
        PlanGoal::BalanceLoad { .. } => {
            let mut partitions = input.partitions.iter();
            if let Some(partition) =
                partitions.find(|partition| partition.bytes.is_none() || partition.traffic.is_none())
            {
                return Err(PlannerError::UnknownLoad(partition.name()));
            }
        }
        PlanGoal::Rebalance { .. } | PlanGoal::DrainOnly => {}
    }
    for (index, partition) in input.partitions.iter().enumerate() {
        let replicas = partition.replicas.len();
        if replicas > open && replicas > hosts(index) {
            return Err(PlannerError::TooFewBrokers { partition: partition.name(), replicas, brokers: hosts(index) });
        }
    }
    Ok(())
}

/// Meets a goal that has passed `check`. `W` is the number of 64-bit words in a set of brokers.
pub fn place<const W: usize>(
    input: &NormalizedInput,
    goal: PlanGoal,
    warnings: &mut Vec<PlanWarning>,
) -> ReplicaPlacement {
    let current = &input.current;
    let factor = if let PlanGoal::Rebalance { replication_factor } = goal { replication_factor } else { None };
    let placer = Placer::<W>::new(input, factor);
    if goal != PlanGoal::LeadersOnly {
        warn_of_input(input, factor, warnings);
    }
    let placement = match goal {
        PlanGoal::Rebalance { .. } => rebalance(&placer, warnings),
        PlanGoal::DrainOnly => placer.choose_leaders(placer.drain(current), current, true),
        PlanGoal::LeadersOnly => {
            let placement = placer.choose_leaders(current.clone(), current, false);
            let stuck = placement.partitions().filter(|&partition| placement.leader(partition) == ELSEWHERE);
            warnings.extend(summarise(input, stuck, |count, example| PlanWarning::NoChosenReplica { count, example }));
            warn_of_leaders(Evenness::of_leaders(input, &placement), warnings);
            placement
        }
        PlanGoal::BalanceDisk { tolerance_percent } => {
            let (placement, gap) = disk::balance(input, &placer.racks, &placer.constraints, tolerance_percent);
            warnings.extend(gap.map(|(least, most)| PlanWarning::UnevenDisks { least, most }));
            placer.choose_leaders(placement, current, false)
        }
        PlanGoal::BalanceLoad { tolerance_percent } => {
            load::balance(input, &placer.racks, &placer.constraints, tolerance_percent, warnings)
        }
    };
    let may_be_crowded = match goal {
        PlanGoal::DrainOnly => true,
        PlanGoal::LeadersOnly => false,
        PlanGoal::Rebalance { .. } | PlanGoal::BalanceDisk { .. } | PlanGoal::BalanceLoad { .. } => {
            !placer.constraints.is_empty()
        }
    };
    if may_be_crowded {
        let crowded = placement.partitions().filter(|&partition| !placer.racks.obeyed_by(placement.of(partition)));
        warnings.extend(summarise(input, crowded, |count, example| PlanWarning::CrowdedRacks { count, example }));
    }
    placement
}

fn rebalance<const W: usize>(placer: &Placer<W>, warnings: &mut Vec<PlanWarning>) -> ReplicaPlacement {
    let input = placer.input;
    let current = &input.current;
    let cheapest = placer.choose_leaders(placer.rebalance(current, &[]), current, false);
    let replicas = Evenness::of_replicas(input, &cheapest);
    if !replicas.is_perfect() {
        let (least, most) = replicas.range;
        let topics = replicas.uneven_topics;
        warnings.push(if placer.constraints.is_empty() {
            PlanWarning::UnevenReplicas { least, most, topics }
        } else {
            PlanWarning::UnevenWithinLimits { least, most, topics }
        });
    }
    let leaders = Evenness::of_leaders(input, &cheapest);
    // Brokers are fixed or demoted only for a while, so no data is moved for the sake of even leaders meanwhile.
    if !leaders.is_perfect()
        && placer.constraints.is_empty()
        && let Some(placement) = leader_feasibility::find(placer, current, &cheapest)
    {
        let count = placement.moves_from(current) - cheapest.moves_from(current);
        if count > 0 {
            warnings.push(PlanWarning::MovesForLeaders { count });
        }
        return placement;
    }
    warn_of_leaders(leaders, warnings);
    cheapest
}

fn warn_of_leaders(leaders: Evenness, warnings: &mut Vec<PlanWarning>) {
    if !leaders.is_perfect() {
        let (least, most) = leaders.range;
        warnings.push(PlanWarning::UnevenLeaders { least, most, topics: leaders.uneven_topics });
    }
}

fn warn_of_input(input: &NormalizedInput, factor: Option<usize>, warnings: &mut Vec<PlanWarning>) {
    let rackless: Vec<_> =
        input.brokers.iter().filter(|broker| broker.rack.is_none()).map(|broker| broker.id).collect();
    if !rackless.is_empty() && rackless.len() < input.brokers.len() {
        warnings.push(PlanWarning::BrokersWithoutRack { brokers: rackless });
    }
    let replicas = |partition: usize| input.current.of(partition).len();
    if let Some(factor) = factor {
        let lowered = input.current.partitions().filter(|&partition| replicas(partition) > factor);
        warnings.extend(summarise(input, lowered, |count, example| PlanWarning::FewerReplicas { count, example }));
    } else {
        let mut mixed =
            input.topics.iter().filter(|&topic| topic.clone().any(|p| replicas(p) != replicas(topic.start)));
        if let Some(first) = mixed.next() {
            let example = input.partitions[first.start].topic.clone();
            warnings.push(PlanWarning::MixedReplicationFactor { count: 1 + mixed.count(), example });
        }
    }
}

/// One warning for all of `partitions`, from their number and the name of the first.
pub fn summarise(
    input: &NormalizedInput,
    mut partitions: impl Iterator<Item = usize>,
    warning: impl Fn(usize, String) -> PlanWarning,
) -> Option<PlanWarning> {
    let example = input.partitions[partitions.next()?].name();
    Some(warning(1 + partitions.count(), example))
}
