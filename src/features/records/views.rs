//! What the page and the API share of records: the query, a record in JSON, and the downloads.

use std::collections::BTreeSet;

use axum::response::Response;
use cmak_engine::cluster::{ReadMemoryPermit, ReadRequest};
use cmak_model as model;
use cmak_model::{DecodedPayload, PayloadEncoding, ReadCursor, ReadDirection, ReadStart, RecordFilter};
use futures_util::stream;
use serde::Serialize;
use tokio::sync::OwnedSemaphorePermit;
use utoipa::openapi::path::ParameterIn;
use utoipa::{IntoParams, ToSchema};

use super::query::MessageQuery;
use super::reads::{MAX_MESSAGES, MessagePage, download_permit, read_messages};
use crate::access::Access;
use crate::app::Error;
use crate::web::exports;
use crate::web::exports::parse_time;
use crate::web::extract::QueryParams;
use crate::web::list::DEFAULT_SIZE;
use crate::web::partition_list::partition_list;

const COLUMNS: &str = "partition,offset,timestamp,key,keyEncoding,value,valueEncoding,headers,keyError,valueError";
/// The parameters that go on from an earlier reply.
pub const CURSORS: [&str; 3] = ["after", "before", "tail"];

#[derive(IntoParams)]
#[into_params(parameter_in = Query, rename_all = "camelCase")]
#[expect(dead_code, reason = "it only describes the query")]
pub struct MessageParams {
    /// One, or a list such as `0,3-5`. All by default.
    partition: Option<String>,
    /// `newest`, which reads backward and is the default, or `oldest`.
    from: Option<String>,
    /// Reads forward from this offset, in place of `from`.
    offset: Option<i64>,
    /// Reads forward from this time, in place of `from`: milliseconds since 1970, or a date or time, by default in UTC.
    time: Option<String>,
    /// Reads forward from a cursor.
    after: Option<String>,
    /// Reads backward from a cursor.
    before: Option<String>,
    /// Reads backward from the newest, as far as a cursor.
    tail: Option<String>,
    /// 50 by default, and 1000 at most. A download has no limit by default.
    limit: Option<u64>,
    /// Text that the key must hold, in any case.
    key: Option<String>,
    /// Text that the value must hold, in any case.
    value: Option<String>,
    /// `NAME`, or `NAME=TEXT` for a header that holds this text.
    header: Option<String>,
    /// `PATH`, or `PATH=VALUE` for a JSON field that equals this value.
    field: Option<String>,
    /// `include` or `skip`, for the records that a filter cannot judge because they cannot be decoded. By default a
    /// search skips and counts them, and a download fails at the first.
    undecoded: Option<String>,
    /// `auto`, `text`, `hex` or `base64`.
    key_format: Option<String>,
    /// As `keyFormat`.
    value_format: Option<String>,
    /// `committed`, the default, or `all` to include aborted and open transactions.
    isolation: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    partition: i32,
    offset: i64,
    /// Milliseconds since 1970.
    timestamp: Option<i64>,
    key: Option<String>,
    /// `text`, `json`, `hex`, `base64`, or for JSON that was decoded, `avro`, `protobuf`, `json-schema` or `internal`.
    key_encoding: Option<&'static str>,
    key_size: Option<usize>,
    key_schema_id: Option<u32>,
    /// Why the key is given as hex, although it looks like more.
    key_error: Option<String>,
    value: Option<String>,
    value_encoding: Option<&'static str>,
    value_size: Option<usize>,
    value_schema_id: Option<u32>,
    value_error: Option<String>,
    /// In order. A key may repeat.
    headers: Vec<MessageHeader>,
}

#[derive(Serialize, ToSchema)]
struct MessageHeader {
    key: String,
    value: Option<String>,
    encoding: Option<&'static str>,
}

/// What to do with a record that the filter cannot judge.
#[derive(Clone, Copy, PartialEq, Eq)]
enum UndecodedPolicy {
    Include,
    Skip,
}

/// For the pages, whose queries no OpenAPI document describes. `more` are the parameters besides those of [`MessageParams`].
pub fn refuse_unknown_params(params: &QueryParams, more: &[&str]) -> Result<(), Error> {
    let parameters = MessageParams::into_params(|| Some(ParameterIn::Query));
    let names: Vec<_> =
        parameters.iter().map(|parameter| parameter.name.as_str()).chain(more.iter().copied()).collect();
    params.only(&names).map_err(|stray| Error::Invalid(stray.to_string()))
}

pub fn query(topic: &str, params: &QueryParams) -> Result<MessageQuery, Error> {
    let limit = parse(params, "limit", |text| {
        let limit = text.parse().ok().filter(|limit| (1..=MAX_MESSAGES).contains(limit));
        limit.ok_or_else(|| format!("must be a whole number from 1 to {MAX_MESSAGES}"))
    });
    with_limit(topic, params, limit?.unwrap_or(DEFAULT_SIZE))
}

/// All that matches, up to where the logs ended when it began. The first batch is read now, so that a failure then is an
/// ordinary reply; each further one is read when the client has taken the one before.
pub async fn export(app: &Access, cluster: &str, topic: &str, params: &QueryParams) -> Result<Response, Error> {
    let positive = |text: &str| text.parse().ok().filter(|&limit| limit > 0).ok_or("must be a whole number from 1");
    let wanted: usize = parse(params, "limit", positive)?.unwrap_or(usize::MAX);
    let mut download = MessageDownload {
        app: app.clone(),
        cluster: cluster.to_owned(),
        query: MessageQuery { is_download: true, continues: false, ..with_limit(topic, params, 0)? },
        wanted,
        skips_undecoded: undecoded(params)? == Some(UndecodedPolicy::Skip),
        _memory: None,
        _permit: download_permit(app, cluster)?,
    };
    let format = exports::ExportFormat::of(params)?;
    let first = download.batch().await?;
    let batches = stream::try_unfold((download, first), |(mut download, first)| async move {
        let batch = if first.is_some() { first } else { download.batch().await? };
        Ok(batch.map(|batch| (batch, (download, None))))
    });
    Ok(exports::export(format, topic, COLUMNS, batches))
}

/// The subject and the version that a list of schemas is to show.
pub fn chosen_schema(params: &QueryParams) -> Result<Option<(&str, i32)>, Error> {
    let version = parse(params, "version", |text| text.parse().map_err(|_| "must be a whole number"))?;
    match (params.get("subject"), version) {
        (None, Some(_)) => Err(Error::Invalid("version goes only with subject.".to_owned())),
        (subject, version) => Ok(subject.zip(version)),
    }
}

struct MessageDownload {
    app: Access,
    cluster: String,
    query: MessageQuery,
    wanted: usize,
    skips_undecoded: bool,
    /// That of the last batch, until the client has taken it.
    _memory: Option<ReadMemoryPermit>,
    _permit: OwnedSemaphorePermit,
}

impl MessageDownload {
    async fn batch(&mut self) -> Result<Option<Vec<Message>>, Error> {
        self._memory = None;
        if self.wanted == 0 {
            return Ok(None);
        }
        self.query.limit = self.wanted.min(10 * MAX_MESSAGES);
        let MessagePage { messages, stopped, first_undecoded, memory, .. } =
            read_messages(&self.app, &self.cluster, &self.query).await?;
        if !stopped.problems.is_empty() {
            return Err(Error::Unavailable { cluster: self.cluster.clone(), cause: stopped.problems.join(" ").into() });
        }
        if let Some((partition, offset)) = first_undecoded.filter(|_| !self.skips_undecoded) {
            return Err(Error::Conflict(format!(
                "Offset {offset} of partition {partition} cannot be decoded, so the filter cannot judge it. Add \
                 undecoded=include to get such records too, or undecoded=skip to leave them out."
            )));
        }
        self._memory = memory;
        self.query.continues = true;
        self.wanted = if stopped.remaining == 0 { 0 } else { self.wanted - messages.len() };
        let read = &mut self.query.read;
        read.origin = match stopped.direction {
            ReadDirection::Backward => ReadStart::Before(stopped.position),
            ReadDirection::Forward => {
                read.goal.get_or_insert(stopped.ends);
                ReadStart::After(stopped.position)
            }
        };
        Ok(Some(messages.into_iter().map(Message::from).collect()))
    }
}

fn with_limit(topic: &str, params: &QueryParams, limit: usize) -> Result<MessageQuery, Error> {
    let cursor = |name| parse(params, name, str::parse::<ReadCursor>);
    let after = cursor("after")?;
    let before = cursor("before")?;
    let tail = cursor("tail")?;
    let offset = parse(params, "offset", |text| {
        text.parse().ok().filter(|&offset| offset >= 0).ok_or("must be a whole number from 0")
    })?;
    let time = parse(params, "time", |text| {
        let time = text.parse().ok().or_else(|| Some(parse_time(text)?.as_millisecond()));
        time.filter(|&time| time >= 0).ok_or("must be such as 2026-01-31 12:00, or milliseconds since 1970")
    })?;
    if offset.is_some() && time.is_some() || [&after, &before, &tail].into_iter().flatten().count() > 1 {
        return Err(Error::Invalid("Give an offset or a time, not both, and at most one cursor.".to_owned()));
    }
    let continues = after.is_some() || before.is_some() || tail.is_some();
    let from = choice(params, "from", &[("newest", ReadStart::Newest), ("oldest", ReadStart::Oldest)])?;
    let origin =
        (after.map(ReadStart::After).or(before.map(ReadStart::Before)).or(tail.as_ref().and(Some(ReadStart::Newest))))
            .or(offset.map(ReadStart::Offset).or(time.map(ReadStart::Time)).or(from))
            .unwrap_or(ReadStart::Newest);
    let formats: Vec<_> = [("auto", None)]
        .into_iter()
        .chain(PayloadEncoding::PLAIN.map(|encoding| (encoding.name(), Some(encoding))))
        .collect();
    let text = |name| params.get(name).filter(|text| !text.trim().is_empty());
    Ok(MessageQuery {
        read: ReadRequest {
            topic: topic.to_owned(),
            partitions: parse::<BTreeSet<_>, _>(params, "partition", |text| {
                partition_list(text).map_err(str::to_lowercase)
            })?,
            origin,
            goal: tail,
            committed: choice(params, "isolation", &[("committed", true), ("all", false)])?.unwrap_or(true),
        },
        limit,
        filter: RecordFilter::new(text("key"), text("value"), text("header"), text("field"))
            .map_err(|error| filter_error(error.to_string()))?,
        key_format: choice(params, "keyFormat", &formats)?.flatten(),
        value_format: choice(params, "valueFormat", &formats)?.flatten(),
        with_undecoded: undecoded(params)? == Some(UndecodedPolicy::Include),
        continues,
        is_download: false,
    })
}

/// The message of a wrong filter begins with its parameter, if only one is to blame.
fn filter_error(message: String) -> Error {
    match message.trim_end_matches('.').split_once(' ') {
        Some((name @ ("key" | "value" | "header" | "field"), cause)) => Error::invalid_parameter(name, cause),
        _ => Error::Invalid(message),
    }
}

fn undecoded(params: &QueryParams) -> Result<Option<UndecodedPolicy>, Error> {
    choice(params, "undecoded", &[("include", UndecodedPolicy::Include), ("skip", UndecodedPolicy::Skip)])
}

fn parse<T, E: std::fmt::Display>(
    params: &QueryParams,
    name: &str,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<Option<T>, Error> {
    let text = params.get(name).map(str::trim).filter(|text| !text.is_empty());
    text.map(parse).transpose().map_err(|cause| Error::invalid_parameter(name, cause))
}

fn choice<T: Clone>(params: &QueryParams, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, Error> {
    parse(params, name, |text| {
        let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        let found = choices.iter().find(|(name, _)| *name == text);
        found.map(|(_, value)| value.clone()).ok_or_else(|| format!("must be one of {}", names()))
    })
}

impl From<model::DecodedRecord> for Message {
    fn from(model::DecodedRecord { partition, offset, timestamp, key, value, headers }: model::DecodedRecord) -> Self {
        let fields = |payload: Option<DecodedPayload>| match payload {
            Some(decoded) => (
                Some(decoded.text),
                Some(decoded.encoding.name()),
                Some(decoded.size),
                decoded.schema_id,
                decoded.undecoded,
            ),
            None => Default::default(),
        };
        let (key, key_encoding, key_size, key_schema_id, key_error) = fields(key);
        let (value, value_encoding, value_size, value_schema_id, value_error) = fields(value);
        let header = |(key, payload)| {
            let (value, encoding, ..) = fields(payload);
            MessageHeader { key, value, encoding }
        };
        Self {
            partition,
            offset,
            timestamp,
            key,
            key_encoding,
            key_size,
            key_schema_id,
            key_error,
            value,
            value_encoding,
            value_size,
            value_schema_id,
            value_error,
            headers: headers.into_iter().map(header).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use cmak_fuzz::Fuzzer;

    use super::*;

    #[test]
    fn fuzz_queries() {
        let seeds = [
            "partition=0,3-5&after=0-15.20&limit=10&keyFormat=hex&isolation=all&field=a.b=1",
            "time=2026-01-31+12:00&key=a(&header=h=x",
            "time=9999-12-30T12:00:00.5-01:00",
        ];
        Fuzzer::new(&seeds).tokens(&["&", "=", "%2B", "Z", ":60", "[UTC]", "&offset="]).slow(2).text(|text| {
            let Ok(query) = query("t", &QueryParams::parse(text)) else { return false };
            assert!(
                query.limit <= MAX_MESSAGES
                    && !matches!(query.read.origin, ReadStart::Time(..0) | ReadStart::Offset(..0))
            );
            true
        });
    }
}
