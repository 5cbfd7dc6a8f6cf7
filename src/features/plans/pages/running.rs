//! The active plan and other tools' moves, as lines of the overview.

use cmak_engine::plans::{RunnerStatus, StoredPlan};
use cmak_model::{SeverityLevel, readable_duration};

use super::plan::badge;
use crate::features::plans::TAB;
use crate::ui::parts::format;
use crate::ui::{Cell, ClusterPage, JobSource, RunningJob, Span};

inventory::submit!(JobSource(running));

fn running(page: &ClusterPage) -> Result<Vec<RunningJob>, String> {
    if !page.has_tab(TAB) {
        return Err("your role does not show plans".to_owned());
    }
    let runner = page.app.runner(page.name()).map_err(|error| error.to_string())?;
    let own = runner.active().map(|plan| RunningJob {
        name: Span::text(format!("Plan {}: {}", plan.id, plan.heading.title))
            .class("wrap")
            .link(page.links.plan(plan.id))
            .into(),
        progress: progress(&plan, &runner.activity(Some(&*plan))),
    });
    let moves = runner.foreign_moves(&page.snapshot).len();
    let foreign = (moves > 0).then(|| RunningJob {
        name: Span::text("Reassignment by another tool").link(TAB.url(&page.links)).into(),
        progress: Span::text(format::count(moves, "partition")).into(),
    });
    Ok(own.into_iter().chain(foreign).collect())
}

fn progress(plan: &StoredPlan, activity: &RunnerStatus) -> Cell {
    if let Some(trouble) = activity.troubles.first() {
        return Span::badge("stuck", SeverityLevel::Critical).and([Span::text(trouble).class("wrap")]);
    }
    // Until the plan has had a round here, its progress would be a guess.
    if activity.plan != Some(plan.id) {
        return badge(plan).into();
    }
    let progress = activity.progress(plan);
    let time_left = progress.time_left.map(|left| format!("about {} left", readable_duration(left)));
    let remark = activity.hold_ups().into_iter().next().or(time_left);
    let bar = Span::progress(progress.percent.try_into().unwrap_or(100));
    badge(plan).and([bar].into_iter().chain(remark.map(|text| Span::text(text).muted().class("wrap"))))
}
