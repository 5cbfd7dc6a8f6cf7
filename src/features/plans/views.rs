//! What pages and the API share of plans: the goals' names, and the downloads.

use axum::response::Response;
use cmak_engine::plans::StoredPlan;
use cmak_planner::PlanGoal;

use crate::web::uploads::download;

pub const GOALS: [&str; 5] = ["rebalance", "drain-only", "leaders-only", "balance-disk", "balance-load"];

pub fn goal(name: &str, replication_factor: Option<usize>) -> Result<PlanGoal, String> {
    match name {
        "rebalance" => Ok(PlanGoal::Rebalance { replication_factor }),
        _ if !GOALS.contains(&name) => Err(format!("Must be one of {}", GOALS.join(", "))),
        _ if replication_factor.is_some() => Err("Only rebalance can change the replication factor".to_owned()),
        "drain-only" => Ok(PlanGoal::DrainOnly),
        "leaders-only" => Ok(PlanGoal::LeadersOnly),
        "balance-disk" => Ok(PlanGoal::BALANCE_DISK),
        _ => Ok(PlanGoal::BALANCE_LOAD),
    }
}

pub fn export(plan: &StoredPlan) -> Response {
    download("application/json", &format!("plan-{}.json", plan.id), plan.draft.reassignment_json() + "\n")
}

pub fn export_rollback(plan: &StoredPlan) -> Response {
    download("application/json", &format!("plan-{}-rollback.json", plan.id), plan.draft.rollback_json() + "\n")
}
