//! What the page and the API share of the audit log: the query, a record in JSON, and the downloads.

use axum::response::Response;
use cmak_model::{AuditFilter, AuditOutcome, AuditRecord};
use futures_util::stream;
use serde::Serialize;
use serde_json::Value;
use strum::IntoEnumIterator;
use utoipa::ToSchema;

use crate::access::{Access, Need};
use crate::app::Error;
use crate::web::column::columns;
use crate::web::exports;
use crate::web::exports::parse_time;
use crate::web::extract::QueryParams;
use crate::web::list::{ListSelection, ListSlice, Row};

const MAX_WORDS: usize = 20;
const MAX_TEXT_BYTES: usize = 2000;
/// A download holds this many records in memory at a time.
const BATCH: usize = 100;
const COLUMNS: &str = "id,time,user,login,from,action,cluster,subject,before,after,outcome,error";

#[derive(Serialize, ToSchema)]
#[schema(as = AuditRecord)]
pub struct Record {
    id: i64,
    time: String,
    /// Null without a login, and for what cmak does by itself.
    user: Option<String>,
    login: Option<String>,
    from: Option<String>,
    action: String,
    cluster: String,
    subject: String,
    before: Value,
    after: Value,
    /// `done`, `failed`, `refused`, `unknown` if no answer said whether it took effect, or `unfinished` while it runs and if cmak was stopped meanwhile.
    outcome: &'static str,
    error: Option<String>,
}

columns!(AuditRecord);

/// The database does the searching, so this only names the choices.
impl Row for AuditRecord {
    fn identity(&self) -> String {
        self.id.to_string()
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.subject)
    }

    fn filters() -> Vec<(&'static str, &'static str)> {
        AuditOutcome::iter().map(|outcome| (outcome.name(), outcome.name())).collect()
    }
}

pub async fn search(
    app: &Access,
    params: &QueryParams,
    selection: &ListSelection,
) -> Result<ListSlice<AuditRecord>, Error> {
    let skip = (selection.page - 1) * selection.size;
    let page = app.audit_page(&filter(app, params)?, skip, selection.size).await?;
    Ok(ListSlice { rows: page.records, all: page.all, matching: page.matching })
}

/// All that matches, newest first.
pub fn export(app: &Access, params: &QueryParams) -> Result<Response, Error> {
    let batches = stream::try_unfold((app.clone(), filter(app, params)?), |(app, filter)| async move {
        let records = app.audit_records(&filter, 0, BATCH).await?;
        let rest = records.last().map(|last| (app, AuditFilter { before_id: Some(last.id), ..filter }));
        Ok(rest.map(|rest| (records.into_iter().map(Record::from).collect(), rest)))
    });
    Ok(exports::export(exports::ExportFormat::of(params)?, "audit", COLUMNS, batches))
}

fn filter(app: &Access, params: &QueryParams) -> Result<AuditFilter, Error> {
    app.require(Need::Admin)?;
    let get = |name| params.get(name).map(str::trim).filter(|value| !value.is_empty());
    let time = |name| {
        let wrong = || Error::invalid_parameter(name, "must be a time such as 2026-01-31 or 2026-01-31T12:00:00Z");
        get(name).map(|text| parse_time(text).ok_or_else(wrong)).transpose()
    };
    let words: Vec<_> = get("q").unwrap_or("").split_whitespace().map(str::to_owned).collect();
    if words.len() > MAX_WORDS {
        return Err(Error::Invalid(format!("A search has at most {MAX_WORDS} words.")));
    }
    if let Some(name) = ["q", "user"].into_iter().find(|name| get(name).is_some_and(|text| text.len() > MAX_TEXT_BYTES))
    {
        return Err(Error::invalid_parameter(name, format!("has at most {MAX_TEXT_BYTES} bytes")));
    }
    let wrong_outcome = || Error::invalid_parameter("show", "must be done, failed, unknown, refused or unfinished");
    Ok(AuditFilter {
        words,
        outcome: get("show").map(|name| AuditOutcome::named(name).ok_or_else(wrong_outcome)).transpose()?,
        user: get("user").map(str::to_owned),
        cluster: get("cluster").map(str::to_owned),
        since: time("since")?,
        until: time("until")?,
        before_id: None,
    })
}

impl From<AuditRecord> for Record {
    fn from(record: AuditRecord) -> Self {
        let AuditRecord { id, at, user, login, address, action, cluster, subject, before, after, outcome, error } =
            record;
        let time = format!("{at:.3}");
        let outcome = outcome.name();
        Self { id, time, user, login, from: address, action, cluster, subject, before, after, outcome, error }
    }
}
