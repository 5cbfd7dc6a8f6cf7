//! What fires, what is silenced, and whether the webhooks take their messages.

use std::time::SystemTime;

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;
use cmak_engine::alerts::{ConditionState, LagRule, SenderRole, Silence, Webhook};
use cmak_model::{NamePatterns, ResourceScope, Role, SeverityLevel};

use super::contents::{subject, what_is_wrong};
use crate::access::Need;
use crate::features::alerts::commands::{CreateSilence, EndSilence, TestWebhook};
use crate::features::alerts::report::{AlertReport, AlertRow, read_alert_report};
use crate::features::alerts::rows::{AlertColumn, SilenceColumn};
use crate::ui::parts::{format, values};
use crate::ui::{Cell, Link, Notice, OutcomePage, Page, Shell, Span, Table, done, render};
use crate::web::urls::encode;

#[derive(Template)]
#[template(path = "alerts/list.html")]
struct AlertsPage {
    shell: Shell,
    /// Alerts and silences, and then webhooks and rules.
    tables: Vec<Table>,
    /// Each webhook that can be tested, with where its button posts.
    tests: Vec<Link>,
    /// Each cluster on which a silence can be set.
    silenceable: Vec<Link>,
}

pub async fn show(page: Page) -> Response {
    let report = read_alert_report(&page.app).await;
    let settings = &page.app.settings().alerts;
    let rows = report.alerts();
    let count = |state, level| {
        let count = rows.iter().filter(|row| row.state() == state).count();
        (count > 0).then(|| Span::badge(format!("{} {state}", format::integer(count)), level))
    };
    let worst = rows.iter().filter(|row| row.state() == "firing").map(|row| row.alert.level).max().unwrap_or_default();
    let marks =
        [count("firing", worst), count("pending", SeverityLevel::Notice), count("silenced", SeverityLevel::Notice)];
    let mut shell = Shell { live: true, marks: marks.into_iter().flatten().collect(), ..page.shell("Alerts") };
    if settings.webhooks.is_empty() {
        let detail = "Webhooks and lag rules are set in the config file, under cmak.alerts.";
        shell.notices.push(Notice::new(SeverityLevel::Notice, "No webhook is set, so nothing is sent.", detail));
    }
    shell.doubts(notices(&page, &report));
    let mut tables = vec![alerts(&page, &report, rows)];
    if page.app.rights().holds_anywhere(Role::Viewer) {
        tables.push(silences(&page, &report));
    }
    if report.shows_setup() && settings.is_on() {
        tables.extend([webhooks(&page, &report), rules(&page, &settings.lag_rules)]);
    }
    let may_test =
        page.app.allows(Need::Admin) && page.app.allows(Need::command_on::<TestWebhook>("", &ResourceScope::Cluster));
    let test = |webhook: &Webhook| {
        Link::new(&webhook.name, page.urls.path(&format!("/alerts/webhooks/{}/test", webhook.name)))
    };
    let clusters = page.app.clusters();
    let names = clusters.iter().map(|handle| handle.name()).filter(|_| settings.is_on());
    let silenceable =
        names.filter(|name| page.app.allows(Need::command_on::<CreateSilence>(name, &ResourceScope::Cluster)));
    let view = AlertsPage {
        shell,
        tables,
        tests: settings.webhooks.iter().filter(|_| may_test).map(test).collect(),
        silenceable: silenceable.map(|name| Link::new(name, page.urls.cluster(name).path("/silences/new"))).collect(),
    };
    render(StatusCode::OK, &view)
}

pub async fn test(page: Page) -> Response {
    let name = page.path("webhook").unwrap_or("");
    let shell = page.shell("Test a webhook");
    let links = vec![Link::new("Alerts", page.urls.path("/alerts"))];
    match page.execute(TestWebhook(name.to_owned())).await {
        Ok(()) => done(shell, format!("The webhook {name} took the test message."), links),
        Err(error) => render(StatusCode::OK, &OutcomePage::failure(shell, error.messages(), links)),
    }
}

fn notices(page: &Page, report: &AlertReport) -> Vec<Notice> {
    let settings = &page.app.settings().alerts;
    let view = &report.view;
    let cause = |cause: &str| if report.shows_setup() { format!(" The cause: {cause}.") } else { String::new() };
    let mut notices = Vec::new();
    if let Some(trouble) = &view.trouble {
        let (headline, effect) = match view.sender_role {
            SenderRole::Sending => {
                ("The state of the alerts cannot be stored.", "They are still sent, but some may come twice.")
            }
            _ => ("The state of the alerts cannot be read.", "This instance sends none, and shows what it last knew."),
        };
        notices.push(Notice::new(SeverityLevel::Critical, headline, format!("{effect}{}", cause(trouble))));
    } else if let Some(at) = view.judged_at.filter(|_| view.is_stale(settings, page.now)) {
        let detail = format!("They were last judged at {}.", format::time(at));
        notices.push(Notice::new(SeverityLevel::Critical, "No instance is following the alerts.", detail));
    }
    if let Some(error) = report.silences_error.as_ref().filter(|_| view.trouble.is_none()) {
        let detail = format!("These are the ones that were last read.{}", cause(error));
        notices.push(Notice::new(SeverityLevel::Warning, "The silences cannot be read.", detail));
    }
    let failing = view.deliveries.iter().filter(|(_, (_, outbox))| outbox.error.is_some() && report.shows_setup());
    notices.extend(failing.map(|(name, (_, outbox))| {
        let since = outbox.failing_since.map(format::time).unwrap_or_default();
        let detail = format!("Failing since {since}: {}.", outbox.error.as_deref().unwrap_or_default());
        Notice::new(SeverityLevel::Critical, format!("The webhook {name} takes no messages."), detail)
    }));
    notices
}

fn alerts(page: &Page, report: &AlertReport, mut rows: Vec<AlertRow>) -> Table {
    rows.sort_by_key(|row| row.silence.is_some());
    let silence = |row: &AlertRow| -> Cell {
        let about = &row.alert.about;
        let form = format!("/silences/new?kind={}&subject={}", encode(&about.kind), encode(&about.subject));
        let offered = row.silence.is_none()
            && page.app.allows(Need::command_on::<CreateSilence>(row.cluster, &ResourceScope::Cluster));
        offered.then(|| Span::text("Silence").link(page.urls.cluster(row.cluster).path(&form))).into_iter().collect()
    };
    let empty = match report.view.judged_at {
        _ if !page.app.settings().alerts.is_on() => "Alerts are off.",
        None => "The clusters have not been looked at yet.",
        Some(_) => "Nothing is firing or pending.",
    };
    Table::main(page, "alert", rows)
        .drawn(AlertColumn::STATE, state)
        .drawn(AlertColumn::SUBJECT, |row| subject(page, row.cluster, &row.alert.about))
        .drawn(AlertColumn::CLUSTER, |row| cluster(page, row.cluster))
        .styled(AlertColumn::KIND, Span::code)
        .text("What is wrong", |row| what_is_wrong(page, row))
        .drawn(AlertColumn::SINCE, |row| ago(page, row.alert.since))
        .text("Action", silence)
        .empty(empty)
        .stacked()
        .build()
}

fn state(row: &AlertRow) -> Cell {
    let state = match (row.silence, row.alert.fired_at) {
        (Some(silence), _) => {
            Span::badge("silenced", SeverityLevel::Notice).title(format!("Until {}", format::time(silence.expires)))
        }
        (None, Some(_)) => Span::badge("firing", row.alert.level),
        (None, None) => Span::badge("pending", SeverityLevel::Notice).title("It has not lasted long enough to fire."),
    };
    let remark = match row.alert.seen {
        ConditionState::Present => Span::text(row.alert.level.name()),
        ConditionState::Unknown => Span::text("no data").title("It cannot be judged just now, so it stays as it was."),
        ConditionState::ClearSince(_) | ConditionState::Unwatched => {
            Span::text("clearing").title("It is over if it does not come back.")
        }
    };
    state.and([remark.muted()])
}

fn silences(page: &Page, report: &AlertReport) -> Table {
    let end = |silence: &&Silence| -> Cell {
        let href = page.urls.cluster(&silence.cluster).path(&format!("/silences/{}/end", encode(&silence.id)));
        let offered = page.app.allows(Need::command_on::<EndSilence>(&silence.cluster, &ResourceScope::Cluster));
        offered.then(|| Span::text("End").link(href)).into_iter().collect()
    };
    Table::section(page, "Silences", "silence", report.silences())
        .drawn(SilenceColumn::CLUSTER, |silence| cluster(page, &silence.cluster))
        .styled(SilenceColumn::KIND, |span| span.code().name())
        .styled(SilenceColumn::SUBJECT, |span| span.code().name())
        .text("Comment", |silence| Span::text(&silence.comment).class("wrap").class("line"))
        .text("By", |silence| {
            silence.author.as_ref().map_or_else(|| Span::text("no login").muted(), |name| Span::text(name).name())
        })
        .drawn(SilenceColumn::EXPIRES, |silence| Span::time(silence.expires))
        .text("Action", end)
        .stacked()
        .build()
}

fn webhooks(page: &Page, report: &AlertReport) -> Table {
    let delivery = |webhook: &Webhook| report.view.deliveries.get(&webhook.name).cloned().unwrap_or_default();
    let rows = page.app.settings().alerts.webhooks.iter().map(|webhook| (webhook, delivery(webhook)));
    Table::plain(page, "Webhooks", rows)
        .text("Name", |(webhook, _)| Span::text(&webhook.name).name())
        .text("Delivery", |(_, (_, outbox))| match (&outbox.error, outbox.delivered_at) {
            (Some(error), _) => Span::badge("failing", SeverityLevel::Critical).title(error).into(),
            (None, Some(at)) => Span::badge("working", SeverityLevel::Fine).and([Span::time(at).muted()]),
            (None, None) => Cell::from(Span::text("no alert sent yet").muted()),
        })
        .number("Waiting", |(_, (waiting, _))| Span::integer(waiting))
        .number("Delivered", |(_, (_, outbox))| Span::integer(outbox.delivered))
        .number("Dropped", |(_, (_, outbox))| Span::integer(outbox.dropped))
        .help("Messages that waited for over a day, or gave way to newer ones.")
        .text("Format", |(webhook, _)| Span::text(webhook.format.name()))
        .text("From level", |(webhook, _)| Span::text(webhook.level.name()))
        .text("Clusters", |(webhook, _)| patterns(&webhook.clusters))
        .text("Kinds", |(webhook, _)| patterns(&webhook.kinds))
        .note(match report.view.sender_role {
            SenderRole::Sending if page.app.settings().state.shared.is_some() => "This instance sends.",
            SenderRole::Standby => "Another instance sends.",
            _ => "",
        })
        .stacked()
        .build()
}

fn rules(page: &Page, rules: &[LagRule]) -> Table {
    Table::plain(page, "Lag rules", rules)
        .text("Kind", |rule| Span::text(&rule.kind).code())
        .text("Clusters", |rule| patterns(&rule.clusters))
        .text("Groups", |rule| patterns(&rule.groups))
        .text("Topics", |rule| patterns(&rule.topics))
        .number("Max lag", |rule| rule.max_lag.map_or_else(values::none, Span::integer))
        .number("Max time lag", |rule| rule.max_time_lag.map_or_else(values::none, Span::duration))
        .text("Verdicts", |rule| {
            let verdicts: Vec<_> = rule.verdicts.iter().map(|verdict| verdict.key()).collect();
            if verdicts.is_empty() { values::none() } else { Span::text(verdicts.join(", ")) }
        })
        .number("For", |rule| Span::duration(rule.hold))
        .text("Level", |rule| Span::text(rule.level.name()))
        .stacked()
        .build()
}

fn patterns(patterns: &NamePatterns) -> Span {
    if patterns.is_all() { Span::text("all").muted() } else { Span::text(patterns).code().name() }
}

fn cluster(page: &Page, name: &str) -> Span {
    let span = Span::text(name).name().class("short");
    if page.app.unfiltered().cluster(name).is_ok() {
        span.link(page.urls.cluster(name).overview())
    } else {
        span.title("This cluster has been deleted.")
    }
}

fn ago(page: &Page, at: SystemTime) -> Span {
    Span::duration(page.now.duration_since(at).unwrap_or_default()).title(format!("Since {}", format::time(at)))
}
