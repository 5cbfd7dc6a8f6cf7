//! Turns an assignment that was edited or imported into a plan, so that it gets the same review as a generated one.

use std::collections::HashMap;

use crate::flow::Racks;
use crate::goals::summarise;
use crate::normalized_input::NormalizedInput;
use crate::{MAX_BROKERS, PartitionAssignment, PlanWarning, PlannerError, ReassignmentPlan, TargetBroker};

/// The plan that gives the partitions in `wanted` exactly those replicas, and leaves the rest of `current` alone. A new
/// replica must be on one of `brokers` that is not fixed.
pub fn plan_by_hand(
    current: &[PartitionAssignment],
    brokers: &[TargetBroker],
    wanted: &[PartitionAssignment],
) -> Result<ReassignmentPlan, PlannerError> {
    let input = NormalizedInput::new(current, brokers)?;
    let indexes: HashMap<(&str, i32), usize> =
        input.partitions.iter().enumerate().map(|(index, old)| ((&*old.topic, old.partition), index)).collect();
    let is_open = |id| input.index_of(id).is_some_and(|index| !input.brokers[index].fixed);
    let mut edits = vec![None; current.len()];
    for new in wanted {
        new.check()?;
        let found = indexes.get(&(&*new.topic, new.partition));
        let &index = found.ok_or_else(|| PlannerError::UnknownPartition(new.name()))?;
        let old = &input.partitions[index].replicas;
        if let Some(&broker) = new.replicas.iter().find(|&&id| !is_open(id) && !old.contains(&id)) {
            return Err(PlannerError::UnknownBroker { partition: new.name(), broker });
        }
        if edits[index].replace(&new.replicas).is_some() {
            return Err(PlannerError::RepeatedPartition(new.name()));
        }
    }

    let changed = |index: usize| edits[index].filter(|&new| *new != input.partitions[index].replicas);
    let changes = || (0..edits.len()).filter_map(|index| Some((index, changed(index)?)));
    let racks = Racks::<{ MAX_BROKERS / 64 }>::new(input.rack_numbers());
    let crowded = changes().filter(|(_, new)| !racks.obeyed_by(new.iter().filter_map(|&id| input.index_of(id))));
    let lowered = changes().filter(|&(index, new)| new.len() < input.partitions[index].replicas.len());
    let crowded = crowded.map(|(index, _)| index);
    let lowered = lowered.map(|(index, _)| index);
    let mut warnings = Vec::new();
    warnings.extend(summarise(&input, crowded, |count, example| PlanWarning::CrowdedRacks { count, example }));
    warnings.extend(summarise(&input, lowered, |count, example| PlanWarning::FewerReplicas { count, example }));
    let mut plan = ReassignmentPlan::new(&input, |index| changed(index).cloned(), warnings);
    crate::worse_load::warn(&input, &mut plan);
    Ok(plan)
}
