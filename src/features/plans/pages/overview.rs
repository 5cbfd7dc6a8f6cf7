//! The Reassignment tab.

use askama::Template;
use axum::response::Response;
use cmak_model::{Capability, PollSource};

use super::{external, plan, size, state_badge};
use crate::app::Error;
use crate::features::plans::TAB;
use crate::features::plans::commands::{CancelExternalReassignments, CreatePlan};
use crate::features::plans::rows::{PlanColumn, PlanRow};
use crate::ui::{Cell, ClusterPage, LabeledValue, Link, Shell, Span, Table};

#[derive(Template)]
#[template(path = "plans/overview.html")]
struct RebalancePage {
    shell: Shell,
    /// The active plan's name and its figures.
    active: Option<(Cell, Vec<LabeledValue>)>,
    foreign: Option<Table>,
    plans: Table,
}

pub async fn show(page: ClusterPage) -> Response {
    page.respond(TAB, overview(&page).await)
}

async fn overview(page: &ClusterPage) -> Result<RebalancePage, Error> {
    let runner = page.app.runner(page.name())?;
    let active = runner.active();
    let moves = runner.foreign_moves(&page.snapshot);
    let activity = runner.activity(active.as_deref());
    let offered = page.offers::<CreatePlan>() && page.can(Capability::Reassign);
    let link = |text, path| Link::new(text, page.links.path(path));
    let mut shell = page
        .shell(TAB, TAB.label)
        .showing(&page.snapshot, &[PollSource::Metadata, PollSource::Reassignments], &[])
        .action(offered && !runner.saved_assignments().await?.is_empty(), link("Saved assignments", "/assignments/run"))
        .action(true, link("Pins", "/pins"))
        .action(offered, link("Import JSON", "/plans/import"))
        .action(offered, link("New plan", "/assignments/confirm").primary())
        .action(
            page.offers::<CancelExternalReassignments>() && !moves.is_empty() && page.can(Capability::CancelMoves),
            link("Cancel other tools' moves…", "/assignment/cancel").danger(),
        );
    shell.notices.extend(plan::activity_notices(active.as_deref(), &activity));
    let active = active.map(|plan| {
        let name = Span::text(format!("Plan {}: {}", plan.id, plan.heading.title))
            .class("strong")
            .link(page.links.plan(plan.id));
        (name.and([plan::badge(&plan)]), plan::progress(&plan, &activity))
    });
    let foreign = (!moves.is_empty())
        .then(|| external::table(page, moves, |id| Span::text(id).name().link(page.links.topic(&id.topic))));
    let plans = Table::main(page, "plan", runner.headings().await?.into_iter().map(PlanRow::from))
        .title("Plans")
        .drawn(PlanColumn::ID, |row| {
            Span::text(format!("{}: {}", row.id, row.heading.title)).name().link(page.links.plan(row.id))
        })
        .drawn(PlanColumn::STATE, |row| state_badge(row.state))
        .column(PlanColumn::MOVES)
        .drawn(PlanColumn::BYTES, |row| size(row.heading.bytes))
        .text("Made", |row| Span::time(row.heading.made_at))
        .empty("No plan yet. Making one moves nothing: you review it first.")
        .build();
    Ok(RebalancePage { shell, active, foreign, plans })
}
