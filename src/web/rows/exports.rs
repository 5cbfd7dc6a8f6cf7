//! Downloads that are written as they are read, in CSV or JSON Lines.

use axum::body::Body;
use axum::response::Response;
use futures_util::{Stream, StreamExt, stream};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde_json::Value;

use crate::app::Error;
use crate::web::extract::Params;
use crate::web::uploads::{CSV, download};

/// Goes by the parameter `format`. `columns` are the fields of a row that CSV has, joined by commas. A failure on the way
/// breaks the download off, so that it cannot pass for whole.
pub fn export<R: Serialize>(
    params: &Params,
    name: &str,
    columns: &'static str,
    batches: impl Stream<Item = Result<Vec<R>, Error>> + Send + 'static,
) -> Result<Response, Error> {
    let format = params.get("format").unwrap_or("jsonl");
    let content_type = match format {
        "csv" => CSV,
        "jsonl" => "application/jsonl",
        _ => return Err(Error::Invalid("format must be csv or jsonl.".to_owned())),
    };
    let is_csv = format == "csv";
    let header = stream::iter(is_csv.then(|| Ok(format!("{columns}\n").into_bytes())));
    let rows =
        batches.map(move |rows| if is_csv { csv_rows(columns, &rows?) } else { json_lines(&rows?) }.ok_or(Error::Bug));
    Ok(download(content_type, &format!("{name}.{format}"), Body::from_stream(header.chain(rows))))
}

/// Keeps a spreadsheet from taking a text for a formula.
pub fn inert(text: String) -> String {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text }
}

/// A date or a time, in UTC unless it has an offset.
pub fn parse_time(text: &str) -> Option<Timestamp> {
    text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok())
}

fn json_lines(rows: &[impl Serialize]) -> Option<Vec<u8>> {
    let lines: Option<String> = rows.iter().map(|row| Some(serde_json::to_string(row).ok()? + "\n")).collect();
    lines.map(Vec::from)
}

fn csv_rows(columns: &str, rows: &[impl Serialize]) -> Option<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        let fields = serde_json::to_value(row).ok()?;
        let cell = |name: &str| match &fields[name] {
            Value::Null => String::new(),
            Value::String(text) => inert(text.clone()),
            other => other.to_string(),
        };
        writer.write_record(columns.split(',').map(cell)).ok()?;
    }
    writer.into_inner().ok()
}
