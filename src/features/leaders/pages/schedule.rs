//! The election schedule. As in CMAK, both of its forms answer with its page.

use askama::Template;
use axum::response::Response;
use cmak_model::{Capability, ElectionSchedule, SeverityLevel};

use crate::features::leaders::TAB;
use crate::features::leaders::election_schedule::{
    CancelElections, MAX_SCHEDULE_MINUTES, ScheduleElections, check_schedule, read_election_schedule,
    require_scheduling, started_message, stopped_message,
};
use crate::ui::parts::{format, values};
use crate::ui::{BaselineValues, ClusterPage, Form, LabeledValue, Link, Page, Shell, Span, done, number, render};

#[derive(Template)]
#[template(path = "leaders/schedule.html")]
struct SchedulePage {
    shell: Shell,
    form: Form,
    message: Option<&'static str>,
    facts: Vec<LabeledValue>,
    scheduled: bool,
    /// Where each form posts, if it is offered.
    set: Option<String>,
    cancel: Option<String>,
    cluster: String,
}

pub async fn form(page: ClusterPage) -> Response {
    show(&page, Form::default(), None).await
}

/// CMAK's form has no `replace`, and leaves a schedule that is in place as it is.
pub async fn submit(page: ClusterPage, mut form: Form) -> Response {
    if let Err(error) = require_scheduling(&page.app, page.name()) {
        return page.fail(TAB, &error);
    }
    if let Ok(schedule) = read_election_schedule(page.app.unfiltered(), page.name()).await
        && form.catch_up(&stored_values(schedule.as_ref()))
    {
        return show(&page, form, None).await;
    }
    let minutes = form.required("timePeriod", number(1..=MAX_SCHEDULE_MINUTES));
    let replace = form.flag("replace");
    if let Some(minutes) = minutes.filter(|_| form.is_valid()) {
        match page.execute(ScheduleElections { cluster: page.name().to_owned(), minutes, replace }).await {
            Ok(earlier) => {
                return show(&page, Form::default(), Some(started_message(earlier.filter(|_| !replace)))).await;
            }
            Err(error) => form.fail(&error),
        }
    }
    show(&page, form, None).await
}

/// It works on a disabled cluster too, which has no pages of its own.
pub async fn cancel(page: Page, enabled: Result<ClusterPage, Response>) -> Response {
    let cluster = page.cluster_name();
    let outcome = match page.app.cluster(cluster) {
        Ok(_) => page.execute(CancelElections(cluster.to_owned())).await.map(stopped_message),
        Err(error) => Err(error),
    };
    match (outcome, enabled) {
        (Err(error), _) => page.fail(&error),
        (Ok(message), Ok(enabled)) => show(&enabled, Form::default(), Some(message)).await,
        (Ok(message), Err(_)) => {
            done(page.shell("Election schedule"), message.to_owned(), vec![Link::new("All clusters", page.urls.home())])
        }
    }
}

pub fn facts(page: &ClusterPage, schedule: Option<&ElectionSchedule>) -> Vec<LabeledValue> {
    let Some(schedule) = schedule else { return vec![LabeledValue::new("Schedule", values::none())] };
    let every = Span::text(format!("Every {}", format::count(schedule.minutes as usize, "minute")));
    let paused = check_schedule(page.app.unfiltered(), page.name()).err();
    let paused =
        paused.into_iter().flat_map(|error| [Span::badge("paused", SeverityLevel::Warning), Span::text(error)]);
    let mut facts = vec![LabeledValue::new("Schedule", every.and(paused))];
    if let Some(run) = &schedule.last_run {
        let level = if run.complete { SeverityLevel::Fine } else { SeverityLevel::Warning };
        facts.push(LabeledValue::new("Last run", Span::time(run.at)));
        facts.push(LabeledValue::new("Its result", Span::text(&run.summary).class("wrap").flag(level)));
    }
    facts
}

fn stored_values(schedule: Option<&ElectionSchedule>) -> BaselineValues {
    schedule.iter().map(|schedule| ("timePeriod".to_owned(), schedule.minutes.to_string())).collect()
}

async fn show(page: &ClusterPage, mut form: Form, message: Option<&'static str>) -> Response {
    let schedule = match read_election_schedule(page.app.unfiltered(), page.name()).await {
        Ok(schedule) => schedule,
        Err(error) => return page.fail(TAB, &error),
    };
    if !form.has("timePeriod") {
        form.start_from(&stored_values(schedule.as_ref()));
    }
    let can_set = page.offers::<ScheduleElections>()
        && page.can(Capability::PreferredElection)
        && check_schedule(page.app.unfiltered(), page.name()).is_ok();
    let can_cancel = schedule.is_some() && page.offers::<CancelElections>();
    let view = SchedulePage {
        shell: page.shell(TAB, "Election schedule"),
        form,
        message,
        facts: facts(page, schedule.as_ref()),
        scheduled: schedule.is_some(),
        set: can_set.then(|| page.links.path("/leader/schedule")),
        cancel: can_cancel.then(|| page.links.path("/leader/schedule/cancel")),
        cluster: page.name().to_owned(),
    };
    render(view.form.status(), &view)
}
