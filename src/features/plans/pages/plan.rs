//! One plan: its review while it is a draft, and its progress and controls once it runs.

use std::sync::Arc;

use askama::Template;
use axum::response::{IntoResponse, Redirect, Response};
use cmak_engine::jobs::JobRun;
use cmak_engine::plans::{PlanRun, PlanState, RunOptions, RunnerStatus, StepStage, StoredPlan};
use cmak_model::{Capability, LEADER_RATE, SeverityLevel, UnitError, plain_config_value};

use super::{review, size, state_badge};
use crate::app::Error;
use crate::features::plans::commands::{
    ControlPlan, CreatePlan, DiscardPlan, MAX_MOVES_PER_BROKER, MIN_THROTTLE, PlanAction, RunPlan, default_throttle,
};
use crate::features::plans::{TAB, views};
use crate::ui::parts::{format, values};
use crate::ui::{
    BaselineValues, ClusterPage, Form, LabeledValue, Link, Notice, Shell, Span, Table, done, number, render,
};

const MEGABYTE: f64 = 1e6;
const DISCARD: &str = "discard";

#[derive(Template)]
#[template(path = "plans/plan.html")]
struct PlanPage {
    shell: Shell,
    form: Form,
    stats: Vec<LabeledValue>,
    /// Whether the throttle and the cap can be set.
    paced: bool,
    can_throttle: bool,
    /// Each with the `step` that it posts as its address.
    buttons: Vec<Link>,
    hint: &'static str,
    cluster: String,
    chart: Option<Table>,
    load: Option<Table>,
    steps: Table,
}

pub async fn show(page: ClusterPage) -> Response {
    draw(&page, Form::default()).await
}

pub async fn submit(page: ClusterPage, mut form: Form) -> Response {
    if form.value("step") == DISCARD {
        return discard(&page, form).await;
    }
    match take_step(&page, &mut form).await {
        Ok(Some(plan)) => return Redirect::to(&page.links.plan(plan.id)).into_response(),
        Ok(None) => {}
        Err(error) => form.fail(&error),
    }
    draw(&page, form).await
}

pub async fn export(page: ClusterPage) -> Response {
    load(&page).await.map_or_else(|error| page.fail(TAB, &error), |plan| views::export(&plan))
}

pub async fn export_rollback(page: ClusterPage) -> Response {
    load(&page).await.map_or_else(|error| page.fail(TAB, &error), |plan| views::export_rollback(&plan))
}

pub fn badge(plan: &StoredPlan) -> Span {
    if plan.run.as_ref().is_some_and(PlanRun::is_cancelling) {
        Span::badge("cancelling", SeverityLevel::Warning)
    } else {
        state_badge(plan.state())
    }
}

/// Empty for a draft.
pub fn progress(plan: &StoredPlan, activity: &RunnerStatus) -> Vec<LabeledValue> {
    let Some(run) = &plan.run else { return Vec::new() };
    let progress = activity.progress(plan);
    let total = plan.heading.bytes.map(|bytes| format!("of {}", cmak_model::readable_bytes(bytes)));
    let others = [
        (run.count(StepStage::Starting) + run.count(StepStage::Moving), StepStage::Moving),
        (run.count(StepStage::Cancelled), StepStage::Cancelled),
        (run.count(StepStage::Skipped), StepStage::Skipped),
        (run.count(StepStage::Failed), StepStage::Failed),
    ];
    let others = others
        .into_iter()
        .filter(|&(count, _)| count > 0)
        .map(|(count, stage)| format!(", {} {}", format::integer(count), stage.label()));
    let mut facts = vec![
        LabeledValue::new("Progress", Span::progress(progress.percent.try_into().unwrap_or(100))),
        LabeledValue::new("Copied", size(progress.copied_bytes)).note(total.unwrap_or_default()),
        LabeledValue::new("Steps done", Span::integer(run.count(StepStage::Done))).note(format!(
            "of {}{}",
            format::integer(run.stages.len()),
            others.collect::<String>()
        )),
    ];
    let throttle = run
        .orders
        .bytes_per_second
        .map_or("no throttle".to_owned(), |rate| format!("throttle {} a broker", format::throughput(rate)));
    match run.ended_at {
        Some(end) => facts.push(
            LabeledValue::new("Took", Span::duration(end.duration_since(run.started_at).unwrap_or_default()))
                .note(format!("until {}", format::time(end))),
        ),
        None => facts.extend([
            LabeledValue::new(
                "Speed",
                values::text_or(activity.bytes_per_second.map(format::throughput), "not measured yet"),
            )
            .note(throttle),
            LabeledValue::new(
                "Time left",
                values::duration_or(progress.time_left, "moves wait or fall behind, or there is no speed to go by"),
            )
            .note(format!("started {}", format::time(run.started_at))),
        ]),
    }
    facts
}

pub fn activity_notices(plan: Option<&StoredPlan>, activity: &RunnerStatus) -> Vec<Notice> {
    let troubles = activity
        .troubles
        .iter()
        .map(|trouble| Notice::new(SeverityLevel::Critical, "The plan is stuck, and keeps trying.", trouble));
    let hold_ups =
        activity.hold_ups().into_iter().map(|sentence| Notice::new(SeverityLevel::Warning, "Waiting:", sentence));
    let ways_out = activity.has_unsafe_cancel().then(|| {
        let detail = "Bring the old replicas' brokers back, or raise the throttle so that the move finishes.";
        Notice::new(SeverityLevel::Notice, "To end the wait:", detail.to_owned())
    });
    let stall = plan.and_then(|plan| activity.stall(plan));
    let stall = stall.map(|sentence| Notice::new(SeverityLevel::Warning, "Not catching up:", sentence));
    let left = (!activity.throttles_left.is_empty()).then(|| {
        let places = activity.throttles_left.join("; ");
        let detail = format!("One of its plans set them on {places}. They are taken back as soon as that can be done.");
        Notice::new(SeverityLevel::Warning, "This cluster still has throttles.", detail)
    });
    troubles.chain(hold_ups).chain(ways_out).chain(stall).chain(left).collect()
}

fn plan_id(page: &ClusterPage) -> Result<i64, Error> {
    let id = page.path("plan").and_then(|id| id.parse().ok());
    id.ok_or_else(|| Error::Invalid("A plan has a whole number.".to_owned()))
}

async fn load(page: &ClusterPage) -> Result<Arc<StoredPlan>, Error> {
    let id = plan_id(page)?;
    Ok(page.app.runner(page.name())?.plan(id).await?)
}

async fn discard(page: &ClusterPage, mut form: Form) -> Response {
    match async { page.execute(DiscardPlan { cluster: page.name().to_owned(), plan: plan_id(page)? }).await }.await {
        Ok(()) => {
            let links = vec![Link::new(TAB.label, TAB.url(&page.links))];
            done(page.shell(TAB, "Discard the draft"), "The draft is discarded.".to_owned(), links)
        }
        Err(error) => {
            form.fail(&error);
            draw(page, form).await
        }
    }
}

/// Gives the plan to go to, or `None` to draw the form again.
async fn take_step(page: &ClusterPage, form: &mut Form) -> Result<Option<Arc<StoredPlan>>, Error> {
    let stored = load(page).await?;
    let cluster = page.name().to_owned();
    let step = form.value("step").to_owned();
    // The same rate in another unit is no edit.
    if let Ok(rate) = megabytes(form.value("throttle").trim()) {
        form.set("throttle", rate as f64 / MEGABYTE);
    }
    if let Some(run) = stored.run.as_ref().filter(|_| matches!(&*step, "pace" | "resume" | "pause")) {
        if step == "pause" {
            // Nothing that is wrong with the fields may hold up a pause.
            page.execute(ControlPlan { cluster: cluster.clone(), plan: stored.id, order: PlanAction::Pause }).await?;
        }
        if !apply_typed_pace(page, form, stored.id, &run.orders).await? {
            return Ok(None);
        }
        if step == "pause" {
            return Ok(Some(stored));
        }
    }
    let order = match step.as_str() {
        "pause" => PlanAction::Pause,
        "resume" => PlanAction::Resume,
        "cancel" => PlanAction::Cancel,
        "leave" => PlanAction::CancelLeavingMoves,
        "rollback" => return Ok(Some(page.execute(CreatePlan::rollback(&page.handle, &stored)?).await?)),
        step @ ("estimate" | "run" | "pace") => {
            let bytes_per_second = form.optional("throttle", megabytes);
            let moves_per_broker = form.optional("movesPerBroker", number(1..=MAX_MOVES_PER_BROKER));
            if !form.is_valid() || step == "estimate" {
                return Ok(None);
            } else if step == "run" {
                // Only a field that was sent blank asks for no throttle.
                let throttle = if form.has("throttle") { bytes_per_second } else { default_throttle(&page.handle) };
                let orders = RunOptions::new(throttle, moves_per_broker);
                return Ok(Some(page.execute(RunPlan { cluster, plan: stored.id, orders }).await?));
            }
            PlanAction::Pace { bytes_per_second: Some(bytes_per_second), moves_per_broker }
        }
        other => return Err(Error::Invalid(format!("There is no step {other:?}."))),
    };
    Ok(Some(page.execute(ControlPlan { cluster, plan: stored.id, order }).await?))
}

/// Pause and Resume lie under the same fields as Apply. Gives `false` if the form must be drawn again.
async fn apply_typed_pace(page: &ClusterPage, form: &mut Form, plan: i64, orders: &RunOptions) -> Result<bool, Error> {
    let in_force = pace_fields(orders);
    let drawn = form.baseline().unwrap_or_else(|| in_force.clone());
    let is_edited = in_force
        .keys()
        .any(|name| form.has(name) && form.value(name).trim() != drawn.get(name).map_or("", String::as_str));
    if (is_edited || form.value("step") != "pause") && form.catch_up(&in_force) {
        return Ok(false);
    }
    if !is_edited || form.value("step") == "pace" {
        return Ok(true);
    }
    let typed_throttle = form.optional("throttle", megabytes);
    let order = PlanAction::Pace {
        bytes_per_second: form.has("throttle").then_some(typed_throttle),
        moves_per_broker: form.optional("movesPerBroker", number(1..=MAX_MOVES_PER_BROKER)),
    };
    if form.is_valid() {
        page.execute(ControlPlan { cluster: page.name().to_owned(), plan, order }).await?;
    }
    Ok(form.is_valid())
}

fn pace_fields(orders: &RunOptions) -> BaselineValues {
    let throttle = orders.bytes_per_second.map(|rate| (rate as f64 / MEGABYTE).to_string());
    BaselineValues::from([
        ("throttle".to_owned(), throttle.unwrap_or_default()),
        ("movesPerBroker".to_owned(), orders.moves_per_broker.to_string()),
    ])
}

/// A plain number is in MB/s.
fn megabytes(text: &str) -> Result<u64, String> {
    let bytes = match (text.parse::<f64>(), plain_config_value(LEADER_RATE, "", text)) {
        (Ok(megabytes), _) => Some((megabytes * MEGABYTE).round()),
        (Err(_), Ok(bytes)) => bytes.parse().ok(),
        (Err(_), Err(UnitError::NotARate)) => None,
        (Err(_), Err(cause)) => return Err(cause.to_string()),
    };
    let bytes = bytes.filter(|bytes| (MIN_THROTTLE as f64..=1e15).contains(bytes));
    let expected = "Must be a number such as 50 or 0.5, a rate such as 1GB/s, or blank for no throttle";
    bytes.map(|bytes| bytes as u64).ok_or_else(|| expected.to_owned())
}

async fn draw(page: &ClusterPage, mut form: Form) -> Response {
    let (plan, runner) = match load(page).await.and_then(|plan| Ok((plan, page.app.runner(page.name())?))) {
        Ok(found) => found,
        Err(error) => return page.fail(TAB, &error),
    };
    let plan = plan.with_finished_moves(&page.snapshot);
    let activity = runner.activity(Some(&plan));
    let state = plan.state();
    if !form.has("throttle") && !form.has("movesPerBroker") {
        let orders = plan.run.as_ref().map_or(RunOptions::new(default_throttle(&page.handle), None), |run| run.orders);
        form.start_from(&pace_fields(&orders));
    }
    let (mut buttons, hint) = controls(page, &plan, &activity);
    if state == PlanState::Draft && page.offers::<DiscardPlan>() {
        buttons.push(Link::new("Discard the draft", DISCARD.to_owned()).danger());
    }
    let view = PlanPage {
        shell: shell(page, &plan, &activity),
        stats: match state {
            PlanState::Draft => review::figures(&plan, typed_orders(&form, default_throttle(&page.handle))),
            _ => progress(&plan, &activity),
        },
        paced: buttons.iter().any(|button| matches!(&*button.href, "estimate" | "pace")),
        can_throttle: page.can(Capability::Throttle),
        buttons,
        hint,
        cluster: page.name().to_owned(),
        chart: review::chart(page, &plan),
        load: review::load(page, &plan),
        steps: review::steps(page, &plan, &activity),
        form,
    };
    render(view.form.status(), &view)
}

/// What the fields say, with the default for one that cannot be read.
fn typed_orders(form: &Form, default_rate: Option<u64>) -> RunOptions {
    let moves_per_broker = number(1..=MAX_MOVES_PER_BROKER)(form.value("movesPerBroker").trim());
    let throttle = match form.value("throttle").trim() {
        "" if form.has("throttle") => None,
        typed => megabytes(typed).ok().or(default_rate),
    };
    RunOptions::new(throttle, moves_per_broker.ok())
}

fn shell(page: &ClusterPage, plan: &StoredPlan, activity: &RunnerStatus) -> Shell {
    let own = page.links.plan(plan.id);
    let any = plan.draft.steps().next().is_some();
    let mut shell = page
        .shell(TAB, &format!("Plan {}: {}", plan.id, plan.heading.title))
        .action(
            any && plan.run.is_none() && page.offers::<CreatePlan>(),
            Link::new("Edit a copy", page.links.path(&format!("/plans/import?from={}", plan.id))),
        )
        .action(any, Link::new("Download JSON", format!("{own}/assignment")))
        .action(any, Link::new("Download rollback", format!("{own}/rollback")));
    shell.marks = badge(plan).into();
    shell.live = page.repeatable && plan.state().is_active();
    shell.age = activity.seen_at.map(|at| page.now.duration_since(at).unwrap_or_default());
    let outdated = plan.outdated(&page.snapshot);
    if !outdated.is_empty() {
        shell.notices.push(Notice::new(
            SeverityLevel::Critical,
            "Out of date, so it cannot be run.",
            outdated.join(" "),
        ));
    }
    shell.notices.extend(activity_notices(Some(plan), activity));
    if any && plan.run.as_ref().is_none_or(|run| run.ended_at.is_none() && !run.orders.cancelled) {
        let lacking = [Capability::Throttle, Capability::CancelMoves].map(|capability| page.snapshot.lacks(capability));
        let words = lacking.into_iter().flatten().collect::<Vec<_>>().join(" ");
        let headline = "Keep the moves per broker low.";
        shell.notices.extend((!words.is_empty()).then(|| Notice::new(SeverityLevel::Notice, headline, words)));
    }
    let warn = |headline| move |words: String| Notice::new(SeverityLevel::Warning, headline, words);
    shell.notices.extend(plan.warnings_since(&page.snapshot).into_iter().map(warn("Now:")));
    shell.notices.extend(plan.run.iter().flat_map(|run| run.notes.iter().cloned()).map(warn("Note:")));
    let headline = if plan.run.is_some() { "When it was planned:" } else { "Warning:" };
    shell.notices.extend(plan.draft.warnings().into_iter().map(warn(headline)));
    shell
}

/// A move that was left to Kafka may have finished since.
fn has_moved(page: &ClusterPage, plan: &StoredPlan, run: &PlanRun) -> bool {
    run.count(StepStage::Done) > 0
        || page.metadata().is_ok_and(|metadata| !plan.rollback(metadata).partitions.is_empty())
}

/// The first button is the one that Enter presses, so it is never one that moves data.
fn controls(page: &ClusterPage, plan: &StoredPlan, activity: &RunnerStatus) -> (Vec<Link>, &'static str) {
    let button = |text, step: &str| Link::new(text, step.to_owned());
    let estimate = button("Estimate the time", "estimate");
    let pace = button("Apply", "pace");
    let cancel = button("Cancel the plan", "cancel").danger();
    let can_control = page.offers::<ControlPlan>();
    let hint = if page.can(Capability::CancelMoves) {
        "A pause lets the moves under way finish. A cancel undoes them, and keeps those that are done."
    } else {
        "A pause and a cancel both let the moves under way finish, and start no other."
    };
    let is_held_up = plan.under_way().next().is_some() && !(activity.holds.is_empty() && activity.troubles.is_empty());
    match (&plan.run, plan.state()) {
        (None, _) if plan.draft.steps().next().is_none() || !plan.outdated(&page.snapshot).is_empty() => {
            (Vec::new(), "")
        }
        (None, _) if can_control => (vec![estimate, button("Run the plan", "run").primary()], ""),
        (None, _) => (vec![estimate], ""),
        (Some(run), _) if run.is_cancelling() && is_held_up && can_control => (
            vec![pace, button("Leave the moves to Kafka", "leave").danger()],
            "Leaving ends the plan. The moves under way are not undone, and go on without a throttle.",
        ),
        (Some(run), state) if state.is_active() && (run.is_cancelling() || !can_control) => (Vec::new(), ""),
        (_, PlanState::Running) => (vec![pace, button("Pause the plan", "pause"), cancel], hint),
        (_, PlanState::Paused) => (vec![pace, button("Resume the plan", "resume").primary(), cancel], hint),
        (Some(run), _) if has_moved(page, plan, run) && page.offers::<CreatePlan>() => (
            vec![button("Plan the rollback", "rollback")],
            "Makes a plan that puts the replicas back. Nothing moves yet.",
        ),
        _ => (Vec::new(), ""),
    }
}
