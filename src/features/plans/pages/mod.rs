//! Rebalancing: making plans, reviewing and running them, and what other tools are moving.

mod external;
mod log_dirs;
mod manual;
mod new;
mod overview;
mod plan;
mod review;
mod running;
pub mod topic_replicas;

use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use cmak_engine::plans::PlanState;
use cmak_model::{BrokerId, Feature, SeverityLevel};

use super::commands::CreatePlan;
use crate::app::Error;
use crate::ui::parts::values;
use crate::ui::{Cell, ClusterPage, Form, Span};
use crate::web::routes::Routes;
use crate::web::uploads::{takes_files, takes_many_fields};

pub fn routes() -> Routes {
    Routes::default()
        .cluster_page("/assignment", get(overview::show))
        .in_cmak()
        .cluster_page("/assignment/confirm", get(new::form))
        .in_cmak()
        .cluster_page("/assignments/confirm", get(new::form))
        .in_cmak()
        .cluster_page("/assignment/cancel", get(external::cancel).post(external::cancel))
        .cluster_page("/topics/{topic}/assignments/manual", get(manual::edit_topic).layer(takes_many_fields()))
        .in_cmak()
        .cluster_page("/topics/{topic}/assignments/plan", post(manual::edit_topic).layer(takes_many_fields()))
        .cluster_page("/plans", post(new::submit).layer(takes_files()))
        .cluster_page("/plans/import", get(manual::import).post(manual::import).layer(takes_files()))
        .cluster_page("/plans/{plan}", get(plan::show).post(plan::submit))
        .cluster_page("/plans/{plan}/assignment", get(plan::export))
        .cluster_page("/plans/{plan}/rollback", get(plan::export_rollback))
        .cluster_page("/brokers/{broker}/logDirs", get(log_dirs::handle).post(log_dirs::handle))
        .needs(Feature::BrokerManager)
        .cluster_page("/brokers/{broker}/unregister", get(external::unregister).post(external::unregister))
}

/// Makes a draft and leads to its page, whose address can be passed to a colleague. A refusal goes on the form.
async fn make(page: &ClusterPage, form: &mut Form, command: Result<CreatePlan, Error>) -> Option<Response> {
    match async { page.execute(command?).await }.await {
        Ok(plan) => Some(Redirect::to(&page.links.plan(plan.id)).into_response()),
        Err(error) => {
            form.fail(&error);
            None
        }
    }
}

fn state_badge(state: PlanState) -> Span {
    let level = match state {
        PlanState::Draft | PlanState::Cancelled => SeverityLevel::Notice,
        PlanState::Running | PlanState::Done => SeverityLevel::Fine,
        PlanState::Paused => SeverityLevel::Warning,
        PlanState::Failed => SeverityLevel::Critical,
    };
    Span::badge(state.label(), level)
}

fn size(bytes: Option<u64>) -> Span {
    values::size(bytes.and_then(|bytes| bytes.try_into().ok()))
}

/// Replicas as chips, with those in `marked` drawn as `class`.
fn marked_chips(replicas: &[BrokerId], marked: impl Fn(&BrokerId) -> bool, class: &'static str) -> Cell {
    let chip = |id| if marked(id) { Span::text(id).class("chip").class(class) } else { Span::text(id).class("chip") };
    replicas.iter().map(chip).collect()
}
