//! The audit log: its list, one record, and the downloads.

use std::collections::BTreeSet;
use std::time::UNIX_EPOCH;

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::get;
use cmak_model::{AuditOutcome, AuditRecord, Feature, SeverityLevel};
use serde_json::Value;

use super::views;
use crate::app::Error;
use crate::ui::parts::values;
use crate::ui::{Cell, Form, LabeledValue, Link, Page, Shell, Span, Table, render};
use crate::web::list::ListSelection;
use crate::web::routes::Routes;

#[derive(Template)]
#[template(path = "audit/list.html")]
struct AuditListPage {
    shell: Shell,
    form: Form,
    /// The table's own parameters, which the form passes on.
    kept: Vec<(String, String)>,
    table: Option<Table>,
}

#[derive(Template)]
#[template(path = "audit/record.html")]
struct AuditRecordPage {
    shell: Shell,
    facts: Vec<LabeledValue>,
    changes: Table,
}

pub fn routes() -> Routes {
    Routes::default()
        .page("/audit", get(list))
        .needs(Feature::ReadAuditLog)
        .page("/audit/export", get(export))
        .needs(Feature::ReadAuditLog)
        .page("/audit/{record}", get(show))
        .needs(Feature::ReadAuditLog)
}

async fn list(page: Page) -> Response {
    let (selection, _) = ListSelection::parse::<AuditRecord>(&page.params, "");
    let mut form: Form = page.params.0.iter().cloned().collect();
    let params = form.with_picked_times(&page.params, &["since", "until"]);
    let table = match views::search(&page.app, &params, &selection).await {
        Err(error @ Error::Forbidden(_)) => return page.fail(&error),
        _ if !form.is_valid() => None,
        Ok(slice) => Some(
            Table::fetched(&page, "record", selection, slice)
                .text("Time", |row| time(row).link(page.urls.path(&format!("/audit/{}", row.id))))
                .text("User", user)
                .text("From", |row| or_none(row.address.as_deref()))
                .text("Action", |row| Span::text(&row.action).code())
                .text("Cluster", |row| or_none(Some(&row.cluster)).class("short"))
                .text("Subject", |row| or_none(Some(&row.subject)))
                .text("Outcome", |row| outcome(row.outcome).title(row.error.as_deref().unwrap_or(row.outcome.name())))
                .stacked()
                .without_download()
                .empty("Nothing has been changed or refused yet.")
                .build(),
        ),
        Err(error) => {
            form.fail(&error);
            None
        }
    };
    let export = |text, format| {
        let mut query = form_urlencoded::Serializer::new(String::new());
        let query = query.append_pair("format", format).extend_pairs(&params.0).finish();
        Link::new(text, page.urls.path(&format!("/audit/export?{query}")))
    };
    let view = AuditListPage {
        shell: (page.shell("Audit log"))
            .action(table.is_some(), export("Download CSV", "csv"))
            .action(table.is_some(), export("Download JSON Lines", "jsonl")),
        form,
        kept: page.params.0.iter().filter(|(name, _)| ["q", "show", "size"].contains(&&**name)).cloned().collect(),
        table,
    };
    render(if view.table.is_some() { StatusCode::OK } else { StatusCode::BAD_REQUEST }, &view)
}

async fn export(page: Page) -> Response {
    views::export(&page.app, &page.params).unwrap_or_else(|error| page.bad_request(error.to_string()))
}

async fn show(page: Page) -> Response {
    let Some(id) = page.path("record").and_then(|id| id.parse().ok()) else {
        return page.bad_request("A record has a whole number.");
    };
    let record = match page.app.audit_record(id).await {
        Ok(record) => record,
        Err(error) => return page.fail(&error),
    };
    let mut shell = page.shell(&format!("Record {id}")).under("Audit log", page.urls.path("/audit"));
    shell.marks = outcome(record.outcome).into();
    let wrapped = |text: &str| if text.is_empty() { values::none() } else { Span::text(text).class("wrap") };
    let mut facts = vec![
        LabeledValue::new("Time", time(&record)),
        LabeledValue::new("User", or_none(record.user.as_deref())).note(record.login.clone().unwrap_or_default()),
        LabeledValue::new("From", or_none(record.address.as_deref())),
        LabeledValue::new("Action", Span::text(&record.action).code()),
        LabeledValue::new("Cluster", wrapped(&record.cluster)),
        LabeledValue::new("Subject", wrapped(&record.subject)),
    ];
    facts.extend(record.error.as_deref().map(|error| LabeledValue::new("Cause", wrapped(error))));
    render(StatusCode::OK, &AuditRecordPage { shell, facts, changes: changes(&page, &record) })
}

/// One row for each field that either state has.
fn changes(page: &Page, AuditRecord { before, after, .. }: &AuditRecord) -> Table {
    let names: BTreeSet<_> =
        [before, after].into_iter().filter_map(Value::as_object).flat_map(|object| object.keys()).collect();
    let mut rows: Vec<_> = names.into_iter().map(|name| (name.as_str(), &before[name], &after[name])).collect();
    let plain = |state: &'_ Value| !state.is_object() && !state.is_null();
    if plain(before) || plain(after) {
        rows = vec![("", before, after)];
    }
    let cell = |value: &Value| match value {
        Value::Null => values::none(),
        Value::String(text) => Span::text(text).code().class("wrap"),
        other => Span::text(other).code().class("wrap"),
    };
    Table::plain(page, "Before and after", rows)
        .text("What", |row| Span::text(row.0).name())
        .text("Before", |row| cell(row.1))
        .text("After", |row| cell(row.2))
        .stacked()
        .empty("No change is recorded.")
        .build()
}

fn time(record: &AuditRecord) -> Span {
    Span::time(record.at.try_into().unwrap_or(UNIX_EPOCH))
}

fn user(record: &AuditRecord) -> Cell {
    or_none(record.user.as_deref()).class("short").and(record.login.as_ref().map(|login| Span::text(login).muted()))
}

fn or_none(text: Option<&str>) -> Span {
    text.filter(|text| !text.is_empty()).map_or_else(values::none, |text| Span::text(text).name())
}

fn outcome(outcome: AuditOutcome) -> Span {
    let level = match outcome {
        AuditOutcome::Done => SeverityLevel::Fine,
        AuditOutcome::Unfinished => SeverityLevel::Notice,
        AuditOutcome::Refused | AuditOutcome::Unknown => SeverityLevel::Warning,
        AuditOutcome::Failed => SeverityLevel::Critical,
    };
    Span::badge(outcome.name(), level)
}
