//! Leadership: who leads what, elections and their schedule, and a broker's maintenance.

mod elect;
pub mod maintenance;
mod overview;
mod schedule;

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};

use super::context::{ClusterPage, render};
use super::outcome::{Outcome, done};
use super::parts::{Link, Tab};
use crate::app::App;
use crate::model::{LeaderOutcome, LeaderReport};

/// How many failed partitions the page after a run names. The Leaders page lists them all.
const FAILURES_NAMED: usize = 5;

/// The routes within a cluster.
pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/leader", get(overview::show).post(elect::submit))
        .route("/leader/elect", get(elect::form))
        .route("/leader/unclean", get(elect::unclean_form).post(elect::submit_unclean))
        .route("/leader/schedule", get(schedule::form).post(schedule::submit))
        .route("/leader/schedule/cancel", get(schedule::form).post(schedule::cancel))
        .route("/brokers/{broker}/demote", post(maintenance::demote))
        .route("/brokers/{broker}/restore", post(maintenance::restore))
}

/// The page after a run. A run in which something failed, or everything was skipped, is not called done.
fn ended(page: &ClusterPage, report: &LeaderReport, back: Option<Link>) -> Response {
    let shell = page.shell(Tab::Leaders, &report.action.to_string());
    let text = if report.results.is_empty() { "Leaders" } else { "Results by partition" };
    let links = [Link::new(text, Tab::Leaders.url(&page.links))].into_iter().chain(back).collect();
    let (failed, skipped) = (report.count(LeaderOutcome::Failed), report.count(LeaderOutcome::Skipped));
    if failed == 0 && (skipped == 0 || skipped < report.results.len()) {
        return done(shell, report.summary(), links);
    }
    let named = report.results.iter().take((failed + skipped).min(FAILURES_NAMED));
    let named = named.map(|result| format!("{}: {}", result.id, result.detail.as_deref().unwrap_or_default()));
    render(StatusCode::OK, &Outcome::failure(shell, [report.summary()].into_iter().chain(named).collect(), links))
}
