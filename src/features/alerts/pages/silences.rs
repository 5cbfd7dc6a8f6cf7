//! Setting a silence, and ending one early.

use std::time::Duration;

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;
use cmak_hocon::units;

use crate::access::Need;
use crate::app::Error;
use crate::features::alerts::commands::{CreateSilence, EndSilence, MAX_SILENCE_DAYS};
use crate::features::alerts::report::read_alert_report;
use crate::ui::parts::format;
use crate::ui::{Form, LabeledValue, Link, Page, Shell, Span, done, render};

#[derive(Template)]
#[template(path = "alerts/silence.html")]
struct SilencePage {
    shell: Shell,
    form: Form,
    back: String,
}

#[derive(Template)]
#[template(path = "alerts/end_silence.html")]
struct EndSilencePage {
    shell: Shell,
    facts: Vec<LabeledValue>,
    back: String,
}

pub async fn form(page: Page) -> Response {
    let given = ["kind", "subject"].map(|name| (name, page.params.get(name).unwrap_or("*")));
    let fields = given.into_iter().chain([("duration", "2h")]).map(|(name, value)| (name.to_owned(), value.to_owned()));
    refusal(&page).unwrap_or_else(|| show(&page, fields.collect()))
}

pub async fn create(page: Page, mut form: Form) -> Response {
    if let Some(refusal) = refusal(&page) {
        return refusal;
    }
    let [kind, subject, comment] = ["kind", "subject", "comment"].map(|name| form.required_text(name));
    let lasts = form.required("duration", duration);
    let (Some(kind), Some(subject), Some(comment), Some(lasts)) = (kind, subject, comment, lasts) else {
        return show(&page, form);
    };
    let cluster = page.cluster_name().to_owned();
    match page.execute(CreateSilence { cluster, kind, subject, comment, expires: page.now + lasts }).await {
        Ok(silence) => {
            let until = format::time(silence.expires);
            finish(&page, "Silence alerts", format!("Silenced until {until}: {} on {}.", silence.kind, silence.subject))
        }
        Err(error) => {
            form.fail(&error);
            show(&page, form)
        }
    }
}

/// A silence outlasts its cluster, so the cluster need not exist.
pub async fn confirm(page: Page) -> Response {
    if let Err(error) = page.app.require(Need::command::<EndSilence>(page.cluster_name())) {
        return page.fail(&error);
    }
    let report = read_alert_report(&page.app).await;
    let wanted = (page.cluster_name(), page.path("silence").unwrap_or(""));
    let Some(silence) = report.silences().into_iter().find(|silence| (&*silence.cluster, &*silence.id) == wanted)
    else {
        return page.fail(&Error::NotFound("There is no such silence. It may have expired.".to_owned()));
    };
    let wrapped = |text: &str| Span::text(text).class("wrap");
    let facts = vec![
        LabeledValue::new("Cluster", wrapped(&silence.cluster)),
        LabeledValue::new("Kind", wrapped(&silence.kind).code()),
        LabeledValue::new("Subject", wrapped(&silence.subject).code()),
        LabeledValue::new("Comment", wrapped(&silence.comment)).note(silence.author.clone().unwrap_or_default()),
        LabeledValue::new("Until", Span::time(silence.expires)),
    ];
    let shell = shell(&page, "End a silence");
    render(StatusCode::OK, &EndSilencePage { shell, facts, back: page.urls.path("/alerts") })
}

pub async fn end(page: Page) -> Response {
    let cluster = page.cluster_name().to_owned();
    let id = page.path("silence").unwrap_or("").to_owned();
    match page.execute(EndSilence { cluster, id }).await {
        Ok(()) => finish(&page, "End a silence", "The silence has ended. Alerts that still fire are sent.".to_owned()),
        Err(error) => page.fail(&error),
    }
}

fn refusal(page: &Page) -> Option<Response> {
    let cluster = page.cluster_name();
    let allowed = page.app.require(Need::command::<CreateSilence>(cluster)).and_then(|()| page.app.cluster(cluster));
    allowed.err().map(|error| page.fail(&error))
}

fn show(page: &Page, form: Form) -> Response {
    let shell = shell(page, &format!("Silence alerts on {}", page.cluster_name()));
    render(form.status(), &SilencePage { shell, form, back: page.urls.path("/alerts") })
}

fn finish(page: &Page, title: &str, message: String) -> Response {
    done(shell(page, title), message, vec![Link::new("Alerts", page.urls.path("/alerts"))])
}

fn shell(page: &Page, title: &str) -> Shell {
    page.shell(title).under("Alerts", page.urls.path("/alerts"))
}

fn duration(text: &str) -> Result<Duration, String> {
    let range = Duration::from_secs(1)..=Duration::from_hours(24 * MAX_SILENCE_DAYS);
    let duration =
        units::duration(text).filter(|duration| range.contains(duration) && text.ends_with(char::is_alphabetic));
    duration.ok_or_else(|| format!("Must be a duration of at most {MAX_SILENCE_DAYS} days, such as 30m, 2h or 7d"))
}
