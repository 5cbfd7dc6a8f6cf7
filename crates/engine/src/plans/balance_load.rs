//! Balancing the load of a live cluster, whose rates are measured and keep changing.

use cmak_model::Traffic;
use cmak_planner::{
    PartitionAssignment, PartitionChange, PlanGoal, PlanWarning, PlannedLoad, PlannerError, ReassignmentPlan,
    TargetBroker, plan, plan_by_hand,
};

/// A plan aims this many percent under the tolerance, so that the next poll does not find a broker just over it.
const MARGIN_PERCENT: u8 = 2;

/// Under this many bytes a second in the whole cluster for each broker, traffic is not worth a copy.
const NEGLIGIBLE_RATE: u64 = 1000;

pub fn balance_load(
    partitions: &[PartitionAssignment],
    brokers: &[TargetBroker],
    tolerance_percent: u8,
) -> Result<ReassignmentPlan, PlannerError> {
    let planned =
        partitions.iter().filter_map(|partition| Some(partition.traffic?.sent_by_leader(partition.replicas.len() + 1)));
    let outside = brokers.iter().map(|broker| broker.outside.bytes_in.saturating_add(broker.outside.bytes_out));
    if planned.chain(outside).fold(0, u64::saturating_add) >= NEGLIGIBLE_RATE * brokers.len() as u64 {
        return plan_with_margin(partitions, brokers, tolerance_percent);
    }
    // Only the disks are evened out. The plan's figures are then worked out with the traffic as it is.
    let idle = |partition: &PartitionAssignment| PartitionAssignment {
        traffic: Some(Traffic::default()),
        ..partition.clone()
    };
    let quiet = |broker: &TargetBroker| TargetBroker {
        outside: PlannedLoad { bytes_in: 0, bytes_out: 0, ..broker.outside },
        ..broker.clone()
    };
    let by_disk = plan_with_margin(
        &Vec::from_iter(partitions.iter().map(idle)),
        &Vec::from_iter(brokers.iter().map(quiet)),
        tolerance_percent,
    )?;
    let wanted: Vec<_> = by_disk.changes.into_iter().map(PartitionChange::into_assignment).collect();
    Ok(ReassignmentPlan { warnings: by_disk.warnings, ..plan_by_hand(partitions, brokers, &wanted)? })
}

/// Load within the tolerance is left alone, and the margin is never the only reason to copy data.
fn plan_with_margin(
    partitions: &[PartitionAssignment],
    brokers: &[TargetBroker],
    tolerance_percent: u8,
) -> Result<ReassignmentPlan, PlannerError> {
    let within = |tolerance_percent| plan(partitions, brokers, PlanGoal::BalanceLoad { tolerance_percent });
    let is_even =
        |plan: &ReassignmentPlan| !plan.warnings.iter().any(|it| matches!(it, PlanWarning::UnevenLoad { .. }));
    let least = within(tolerance_percent)?;
    if least.is_empty() || !is_even(&least) {
        return Ok(least);
    }
    let with_margin = within(tolerance_percent.saturating_sub(MARGIN_PERCENT))?;
    let copies_little_more = with_margin.bytes <= least.bytes.map(|bytes| bytes.saturating_add(bytes / 10));
    Ok(if is_even(&with_margin) && copies_little_more { with_margin } else { least })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trickle_of_traffic_is_not_worth_a_copy() {
        let moves = |rate: u64| {
            let partition = |(partition, (broker, bytes_in))| {
                let traffic = Some(Traffic { bytes_in, bytes_out: 0 });
                PartitionAssignment {
                    topic: "t".to_owned(),
                    partition,
                    replicas: vec![broker],
                    bytes: Some(1 << 30),
                    traffic,
                }
            };
            let partitions: Vec<_> = (0..).zip([(1, rate), (1, rate), (2, 0), (2, 0)]).map(partition).collect();
            let plan = balance_load(&partitions, &[1, 2].map(|id| TargetBroker::new(id, None)), 5).unwrap();
            assert_eq!(plan.brokers[0].before.bytes_in, 2 * rate);
            plan.moves
        };
        assert_eq!([100, 100_000].map(moves), [0, 2]);
    }
}
