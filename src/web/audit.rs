//! What the page and the API share of the audit log: the query, a record in JSON, and the downloads.

use axum::body::Body;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::extract::Params;
use super::list::{Key, Row, Selection, Slice};
use super::uploads::download;
use crate::app::{Access, Error};
use crate::model::{AuditFilter, AuditOutcome, AuditRecord};

const MAX_WORDS: usize = 20;
/// A download holds this many records in memory at a time.
const BATCH: usize = 100;
const CSV_HEADER: &str = "id,time,user,login,from,action,cluster,subject,before,after,outcome,error\n";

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
    /// `done`, `failed`, `refused`, or `unfinished` while it runs and if cmak was stopped meanwhile.
    outcome: &'static str,
    error: Option<String>,
}

/// The database does the searching, so this only names the choices.
impl Row for AuditRecord {
    const SORTS: &'static [&'static str] = &[];

    fn key(&self, _: &str) -> Key<'_> {
        self.id.into()
    }

    fn identity(&self) -> String {
        self.id.to_string()
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.subject)
    }

    fn filters() -> Vec<(&'static str, &'static str)> {
        AuditOutcome::ALL.map(|outcome| (outcome.name(), outcome.name())).into()
    }
}

pub async fn search(app: &Access, params: &Params, selection: &Selection) -> Result<Slice<AuditRecord>, Error> {
    let skip = (selection.page - 1) * selection.size;
    let page = app.audit_page(&filter(app, params)?, skip, selection.size).await?;
    Ok(Slice { rows: page.records, all: page.all, matching: page.matching })
}

/// All that matches, newest first. A failure on the way breaks the download off, so that it cannot pass for whole.
pub fn export(app: &Access, params: &Params) -> Result<Response, Error> {
    let filter = filter(app, params)?;
    let (csv, content_type, name) = match params.get("format").unwrap_or("jsonl") {
        "csv" => (true, "text/csv; charset=utf-8", "audit.csv"),
        "jsonl" => (false, "application/jsonl", "audit.jsonl"),
        _ => return Err(Error::Invalid("format must be csv or jsonl.".to_owned())),
    };
    let batches = stream::try_unfold((app.clone(), filter), move |(app, filter)| async move {
        let records = app.audit_records(&filter, 0, BATCH).await?;
        let Some(last) = records.last().map(|record| record.id) else { return Ok(None) };
        let records = records.into_iter().map(Record::from);
        let bytes = if csv { csv_rows(records) } else { json_lines(records) }.ok_or(Error::Bug)?;
        Ok::<_, Error>(Some((bytes, (app, AuditFilter { before_id: Some(last), ..filter }))))
    });
    let header = stream::iter(csv.then(|| Ok(CSV_HEADER.into())));
    Ok(download(content_type, name, Body::from_stream(header.chain(batches))))
}

fn filter(app: &Access, params: &Params) -> Result<AuditFilter, Error> {
    app.require_admin()?;
    let get = |name| params.get(name).map(str::trim).filter(|value| !value.is_empty());
    let time = |name| {
        let wrong = || Error::Invalid(format!("{name} must be a time such as 2026-01-31 or 2026-01-31T12:00:00Z."));
        get(name).map(|text| parse_time(text).ok_or_else(wrong)).transpose()
    };
    let words: Vec<_> = get("q").unwrap_or("").split_whitespace().map(str::to_owned).collect();
    if words.len() > MAX_WORDS {
        return Err(Error::Invalid(format!("A search has at most {MAX_WORDS} words.")));
    }
    let wrong_outcome = || Error::Invalid("show must be done, failed, refused or unfinished.".to_owned());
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

/// Without an offset it is UTC.
fn parse_time(text: &str) -> Option<Timestamp> {
    text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok())
}

fn json_lines(records: impl Iterator<Item = Record>) -> Option<Vec<u8>> {
    let lines: Option<String> = records.map(|record| Some(serde_json::to_string(&record).ok()? + "\n")).collect();
    lines.map(Vec::from)
}

fn csv_rows(records: impl Iterator<Item = Record>) -> Option<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for record in records {
        let fields = serde_json::to_value(record).ok()?;
        let cell = |name: &str| match &fields[name] {
            Value::Null => String::new(),
            // A spreadsheet would take these for formulas.
            Value::String(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => format!("'{text}"),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        writer.write_record(CSV_HEADER.trim_end().split(',').map(cell)).ok()?;
    }
    writer.into_inner().ok()
}

impl From<AuditRecord> for Record {
    fn from(record: AuditRecord) -> Self {
        let AuditRecord { id, at, user, login, address, action, cluster, subject, before, after, outcome, error } =
            record;
        let (time, outcome) = (format!("{at:.3}"), outcome.name());
        Self { id, time, user, login, from: address, action, cluster, subject, before, after, outcome, error }
    }
}
