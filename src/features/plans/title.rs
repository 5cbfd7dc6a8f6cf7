//! What a plan is called.

use std::collections::BTreeSet;

use cmak_engine::plans::{PlanDraft, PlanRequest, TargetAssignment};
use cmak_model::BrokerId;
use cmak_planner::PlanGoal;

use crate::access::audit::states;

const MAX_NAMED_BROKERS: usize = 8;

/// Such as "Rebalance orders on brokers 1, 2, 3".
pub fn of_request(request: &PlanRequest) -> String {
    let (topics, brokers, goal) = match request {
        PlanRequest::Generate { topics, brokers, goal } => (topics, brokers, goal),
        PlanRequest::ByHand(TargetAssignment { partitions, log_dirs, .. }) if partitions.is_empty() => {
            return format!("Change log dirs of {}", name_topics(log_dirs.iter().map(|target| &target.topic)));
        }
        PlanRequest::ByHand(wanted) => {
            return format!("Assign {} by hand", name_topics(wanted.partitions.iter().map(|target| &target.topic)));
        }
    };
    let topics = topics.as_ref().map_or_else(|| "all topics".to_owned(), |topics| name_topics(topics.iter()));
    let brokers = brokers.as_ref().map_or_else(|| "all brokers".to_owned(), name_brokers);
    match goal {
        PlanGoal::Rebalance { replication_factor: None } => format!("Rebalance {topics} on {brokers}"),
        PlanGoal::Rebalance { replication_factor: Some(factor) } => {
            format!("Set the replication factor of {topics} to {factor} on {brokers}")
        }
        PlanGoal::DrainOnly => format!("Drain {topics} onto {brokers}"),
        PlanGoal::LeadersOnly => format!("Balance the preferred leaders of {topics} on {brokers}"),
        PlanGoal::BalanceDisk { .. } => format!("Balance the bytes of {topics} on {brokers}"),
        PlanGoal::BalanceLoad { .. } => format!("Balance the load of {topics} on {brokers}"),
    }
}

/// Such as "Drain broker 3". A request names the brokers that stay, so only its draft tells which are drained.
pub fn of_drain(request: &PlanRequest, draft: &PlanDraft) -> Option<String> {
    let PlanRequest::Generate { topics, goal: PlanGoal::DrainOnly, .. } = request else { return None };
    let left_out = draft.plan.brokers.iter().filter(|broker| !broker.chosen && broker.before.replicas > 0);
    let drained: BTreeSet<_> = left_out.map(|broker| broker.id).collect();
    Some(match topics {
        _ if drained.is_empty() => "Drain, with nothing to move".to_owned(),
        None => format!("Drain {}", name_brokers(&drained)),
        Some(topics) => format!("Drain {} of {}", name_brokers(&drained), name_topics(topics.iter())),
    })
}

fn name_topics<'a>(topics: impl Iterator<Item = &'a String>) -> String {
    let topics: BTreeSet<_> = topics.collect();
    match topics.first().filter(|_| topics.len() == 1) {
        Some(topic) => (*topic).clone(),
        None => format!("{} topics", topics.len()),
    }
}

fn name_brokers(ids: &BTreeSet<BrokerId>) -> String {
    match ids.len() {
        1 => format!("broker {}", states::listed(ids)),
        count if count > MAX_NAMED_BROKERS => format!("{count} brokers"),
        _ => format!("brokers {}", states::listed(ids)),
    }
}
