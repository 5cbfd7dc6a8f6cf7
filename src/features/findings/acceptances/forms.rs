//! The forms that accept and withdraw. `kind` and `subject` are in the URL, and without a subject all are meant.

use askama::Template;
use axum::response::Response;
use axum::routing::get;
use cmak_model::FindingKind;

use super::commands::{AcceptFindings, MAX_DAYS, WithdrawAcceptance, acceptable, first_few, not_accepted};
use super::rows::AcceptedRow;
use crate::app::Error;
use crate::features::findings::TAB;
use crate::features::findings::rows::parse_kind;
use crate::ui::parts::format;
use crate::ui::{ClusterPage, Form, LabeledValue, Link, Shell, Span, done, number, render};
use crate::web::routes::Routes;
use crate::web::urls::encode;

const ACCEPT: &str = "Accept a finding";
const WITHDRAW: &str = "Withdraw an acceptance";

#[derive(Template)]
#[template(path = "findings/accept.html")]
struct AcceptForm {
    shell: Shell,
    form: Form,
    facts: Vec<LabeledValue>,
    /// How many subjects it was drawn for.
    count: usize,
    back: String,
}

#[derive(Template)]
#[template(path = "findings/withdraw.html")]
struct WithdrawForm {
    shell: Shell,
    form: Form,
    facts: Vec<LabeledValue>,
    back: String,
}

pub fn routes() -> Routes {
    Routes::default()
        .cluster_page("/acceptances/new", get(accept).post(accept))
        .cluster_page("/acceptances/withdraw", get(withdraw).post(withdraw))
}

pub fn accept_link(page: &ClusterPage, kind: FindingKind, subject: Option<&str>) -> Option<Link> {
    let label = if subject.is_some() { "Accept…" } else { "Accept all…" };
    (kind.can_be_accepted() && page.offers::<AcceptFindings>())
        .then(|| Link::new(label, form_url(page, "new", kind, subject)))
}

pub fn withdraw_link(page: &ClusterPage, kind: FindingKind, subject: Option<&str>) -> Option<Link> {
    let label = if subject.is_some() { "Withdraw…" } else { "Withdraw all…" };
    page.offers::<WithdrawAcceptance>().then(|| Link::new(label, form_url(page, "withdraw", kind, subject)))
}

fn form_url(page: &ClusterPage, form: &str, kind: FindingKind, subject: Option<&str>) -> String {
    let subject = subject.map(|key| format!("&subject={}", encode(key))).unwrap_or_default();
    page.links.path(&format!("/acceptances/{form}?kind={}{subject}", kind.key()))
}

async fn accept(page: ClusterPage, form: Form) -> Response {
    if let Some(refusal) = page.refusal::<AcceptFindings>(TAB) {
        return refusal;
    }
    try_accept(&page, form).await.unwrap_or_else(|error| page.fail(TAB, &error))
}

async fn try_accept(page: &ClusterPage, mut form: Form) -> Result<Response, Error> {
    let kind = parse_kind(page.params.get("kind").unwrap_or(""))?;
    let subjects = page.params.get("subject").map(|key| vec![key.to_owned()]);
    let covered = acceptable(&page.app.findings(&page.handle), kind, subjects.as_deref())?;
    let count = covered.len();
    if !page.repeatable {
        let reason = form.required_text("reason").unwrap_or_default();
        let days = form.optional("days", number(1..=MAX_DAYS));
        if form.optional("count", number(0..=usize::MAX)).is_some_and(|drawn| drawn != count) {
            form.reject_whole("The subjects have changed since the form was opened. Check them, and accept again.");
        }
        if form.is_valid() {
            match page.execute(AcceptFindings { cluster: page.name().to_owned(), kind, subjects, reason, days }).await {
                Ok(accepted) => {
                    let message = format!("Accepted {}.", format::count(accepted.subjects.len(), "finding"));
                    return Ok(finish(page, ACCEPT, message));
                }
                Err(error) => form.fail(&error),
            }
        }
    }
    let facts = facts(kind, count, first_few(covered.keys()));
    let view = AcceptForm { shell: page.shell(TAB, ACCEPT), form, facts, count, back: TAB.url(&page.links) };
    Ok(render(view.form.status(), &view))
}

async fn withdraw(page: ClusterPage, form: Form) -> Response {
    if let Some(refusal) = page.refusal::<WithdrawAcceptance>(TAB) {
        return refusal;
    }
    try_withdraw(&page, form).await.unwrap_or_else(|error| page.fail(TAB, &error))
}

async fn try_withdraw(page: &ClusterPage, mut form: Form) -> Result<Response, Error> {
    let kind = parse_kind(page.params.get("kind").unwrap_or(""))?;
    let subject = page.params.get("subject");
    if !page.repeatable {
        let command = WithdrawAcceptance { cluster: page.name().to_owned(), kind, subject: subject.map(str::to_owned) };
        match page.execute(command).await {
            Ok(count) => {
                let message = format!("Withdrew the acceptance of {}.", format::count(count, "finding"));
                return Ok(finish(page, WITHDRAW, message));
            }
            Err(error) => form.fail(&error),
        }
    }
    let facts = accepted_facts(page, kind, subject)?;
    let view = WithdrawForm { shell: page.shell(TAB, WITHDRAW), form, facts, back: TAB.url(&page.links) };
    Ok(render(view.form.status(), &view))
}

fn accepted_facts(page: &ClusterPage, kind: FindingKind, subject: Option<&str>) -> Result<Vec<LabeledValue>, Error> {
    let acceptances = page.app.acceptances(&page.handle);
    let findings = page.app.findings(&page.handle);
    let mut rows = AcceptedRow::all(&page.handle, &acceptances, &findings);
    rows.retain(|row| row.kind == kind && subject.is_none_or(|key| row.key == key));
    let newest = rows.first().ok_or_else(not_accepted)?.acceptance;
    let mut facts = facts(kind, rows.len(), first_few(rows.iter().map(|row| row.key)));
    let label = if subject.is_some() { "Reason" } else { "Latest reason" };
    let reason = Span::text(&newest.reason).class("wrap");
    facts.push(LabeledValue::new(label, reason).note(newest.author.clone().unwrap_or_default()));
    Ok(facts)
}

fn facts(kind: FindingKind, count: usize, subjects: String) -> Vec<LabeledValue> {
    vec![
        LabeledValue::new("Finding", Span::text(kind.title())).note(kind.meaning()),
        LabeledValue::new(if count == 1 { "Subject" } else { "Subjects" }, Span::text(subjects).class("wrap")),
    ]
}

fn finish(page: &ClusterPage, title: &str, message: String) -> Response {
    done(page.shell(TAB, title), message, vec![Link::new("Findings", TAB.url(&page.links))])
}
