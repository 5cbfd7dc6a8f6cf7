//! Decides where replicas and preferred leaders should be. Pure and deterministic; `docs/planner.md` states the rules.

mod constraints;
mod disk;
mod evenness;
mod first_placement;
mod flow;
pub mod formats;
mod goals;
mod leader_feasibility;
mod load;
mod manual;
mod new_partitions;
mod normalized_input;
mod placer;
mod reassignment_plan;
mod request;
mod warning;
mod worse_load;

pub use manual::plan_by_hand;
pub use new_partitions::place_new_partitions;
use normalized_input::{ELSEWHERE, NormalizedInput};
pub use reassignment_plan::{BrokerChange, PartitionChange, ReassignmentPlan};
pub use request::{
    MAX_BROKERS, MAX_PARTITIONS, MAX_REPLICATION_FACTOR, PartitionAssignment, PlanGoal, PlannedLoad, PlannerError,
    TargetBroker,
};
pub use warning::PlanWarning;

/// Plans `partitions` onto the chosen `brokers`. The order of either list makes no difference.
pub fn plan(
    partitions: &[PartitionAssignment],
    brokers: &[TargetBroker],
    goal: PlanGoal,
) -> Result<ReassignmentPlan, PlannerError> {
    let input = NormalizedInput::new(partitions, brokers)?;
    goals::check(&input, goal)?;
    let mut warnings = Vec::new();
    let placement = match brokers.len() {
        ..=128 => goals::place::<2>(&input, goal, &mut warnings),
        129..=256 => goals::place::<4>(&input, goal, &mut warnings),
        257..=512 => goals::place::<8>(&input, goal, &mut warnings),
        _ => goals::place::<{ MAX_BROKERS / 64 }>(&input, goal, &mut warnings),
    };
    let replicas_of = |index: usize| {
        if placement.of(index).eq(input.current.of(index)) {
            return None;
        }
        // Replicas that stay on brokers that are not chosen also stay in their order.
        let mut others = input.partitions[index].replicas.iter().copied().filter(|&id| input.index_of(id).is_none());
        let id_of = |broker: usize| if broker == ELSEWHERE { others.next() } else { Some(input.brokers[broker].id) };
        placement.of(index).map(id_of).collect()
    };
    let mut plan = ReassignmentPlan::new(&input, replicas_of, warnings);
    if !matches!(goal, PlanGoal::BalanceLoad { .. }) {
        worse_load::warn(&input, &mut plan);
    }
    Ok(plan)
}
