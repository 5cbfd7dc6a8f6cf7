//! The page of a rolling restart, and its line on the overview.

use askama::Template;
use axum::response::Response;
use axum::routing::get;
use cmak_model::{PollSource, Roll, RollChange, RollStage, RollState, SeverityLevel};

use super::api::STOPPED_BY_HAND;
use super::commands::ChangeRoll;
use super::known::{active_roll, read_roll};
use crate::app::Error;
use crate::ui::parts::values;
use crate::ui::{Cell, ClusterPage, Form, JobSource, LabeledValue, Link, RunningJob, Shell, Span, Tab, Table, done};
use crate::web::routes::Routes;

const TITLE: &str = "Rolling restart";

inventory::submit!(JobSource(running));

#[derive(Template)]
#[template(path = "roll/roll.html")]
struct RollPage {
    shell: Shell,
    /// `None` if there has been none.
    roll: Option<(Vec<LabeledValue>, Table)>,
    offers_stop: bool,
    offers_cancel: bool,
}

pub fn routes() -> Routes {
    Routes::default().cluster_page("/roll", get(show).post(submit))
}

fn running(page: &ClusterPage) -> Result<Vec<RunningJob>, String> {
    let job = |roll: Roll| RunningJob {
        name: Span::text(TITLE).link(page.links.path("/roll")).into(),
        progress: progress(&roll),
    };
    Ok(active_roll(page.app.unfiltered(), page.name()).map(job).into_iter().collect())
}

fn progress(roll: &Roll) -> Cell {
    let level = match roll.state {
        RollState::Running | RollState::Done => SeverityLevel::Fine,
        RollState::Stopped => SeverityLevel::Warning,
        RollState::Cancelled => SeverityLevel::Notice,
    };
    let count = format!("{} of {} brokers done", roll.done_count(), roll.brokers.len());
    Span::badge(roll.state.label(), level).and([Span::text(count)])
}

async fn show(page: ClusterPage) -> Response {
    page.respond(Tab::BROKERS, roll_page(&page).await)
}

async fn submit(page: ClusterPage, form: Form) -> Response {
    if let Some(refusal) = page.refusal::<ChangeRoll>(Tab::BROKERS) {
        return refusal;
    }
    let change = match form.value("action") {
        "stop" => RollChange::Stop { attempt: None, trouble: STOPPED_BY_HAND.to_owned() },
        "cancel" => RollChange::Cancel,
        _ => return page.bad_request("The action must be stop or cancel."),
    };
    match page.execute(ChangeRoll { cluster: page.name().to_owned(), change }).await {
        Ok(roll) => {
            let message = format!("The rolling restart is {}.", roll.state.label());
            done(page.shell(Tab::BROKERS, TITLE), message, vec![Link::new(TITLE, page.links.path("/roll"))])
        }
        Err(error) => page.fail(Tab::BROKERS, &error),
    }
}

async fn roll_page(page: &ClusterPage) -> Result<RollPage, Error> {
    let roll = read_roll(page.app.unfiltered(), page.name()).await?;
    let offers = |state| page.offers::<ChangeRoll>() && roll.as_ref().is_some_and(|roll| roll.state == state);
    Ok(RollPage {
        shell: page.shell(Tab::BROKERS, TITLE).help("runbooks/rolling-restart").showing(
            &page.snapshot,
            &[PollSource::Metadata],
            &[],
        ),
        offers_stop: offers(RollState::Running),
        offers_cancel: offers(RollState::Stopped),
        roll: roll.as_ref().map(|roll| (facts(page, roll), brokers(page, roll))),
    })
}

fn facts(page: &ClusterPage, roll: &Roll) -> Vec<LabeledValue> {
    // A trouble can name topics, and the author is known to those who may act on the roll.
    let sees_details = page.offers::<ChangeRoll>();
    let author = roll.author.as_ref().filter(|_| sees_details).map(|name| format!("by {name}"));
    let mut facts = vec![
        LabeledValue::new("State", progress(roll)),
        LabeledValue::new("Started", Span::time(roll.started_at)).note(author.unwrap_or_default()),
        LabeledValue::new("Last change", Span::time(roll.reported_at)),
    ];
    let trouble = roll.trouble.as_ref().filter(|_| sees_details);
    facts.extend(trouble.map(|trouble| LabeledValue::new("Stopped because", Span::text(trouble).class("wrap"))));
    facts
}

fn brokers(page: &ClusterPage, roll: &Roll) -> Table {
    Table::plain(page, "Brokers", &roll.brokers)
        .text("Broker", |&(&id, _)| values::broker(&page.links, id))
        .text("Stage", |&(_, &stage)| {
            Span::badge(
                stage.label(),
                if stage == RollStage::Done { SeverityLevel::Fine } else { SeverityLevel::Notice },
            )
        })
        .build()
}
