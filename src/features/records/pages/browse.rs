//! The list of records. `static/messages.js` makes a search and a tail go on by themselves, by following its links.

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;
use cmak_model::{ReadCursor, ReadDirection, SeverityLevel};

use super::row::MessageRow;
use crate::access::Need;
use crate::app::Error;
use crate::features::records::query::MessageQuery;
use crate::features::records::reads::{MessagePage, ProduceRecord, read_messages};
use crate::features::records::views::{self, CURSORS};
use crate::features::topics::pages::tabs::{self, TopicView};
use crate::ui::parts::format;
use crate::ui::{ClusterPage, Form, Link, Notice, Shell, Tab, render};

/// About how much of its records' text a page shows.
const PAGE_ROOM: usize = 256 << 10;
const SINGLE_ROOM: usize = 2 << 20;

#[derive(Template)]
#[template(path = "records/browse.html")]
struct BrowsePage {
    shell: Shell,
    form: Form,
    /// Whether a field is set that is not shown at first.
    more_is_set: bool,
    list: Option<MessageListView>,
}

struct MessageListView {
    rows: Vec<MessageRow>,
    newest_first: bool,
    /// Whether the rows are in the order of reading, so that a search goes on at the bottom.
    grows_down: bool,
    limit: usize,
    scanned: u64,
    remaining: u64,
    summary: String,
    empty: &'static str,
    notices: Vec<Notice>,
    newer: Option<String>,
    older: Option<String>,
    /// Set if the read ran out of time before the page was full.
    resume: Option<String>,
    /// Set if the page reaches the newest record.
    tail: Option<String>,
}

pub async fn show(page: ClusterPage) -> Response {
    let topic = page.topic_name();
    let internal =
        match page.app.require(Need::Records { cluster: page.name(), topic }).and_then(|()| page.topic(topic)) {
            Ok(topic) => topic.internal,
            Err(error) => return page.fail(Tab::TOPICS, &error),
        };
    let mut form: Form = page.params.0.iter().cloned().collect();
    let params = form.with_picked_times(&page.params, &["time"]);
    let read = async {
        views::refuse_unknown_params(&params, &[])?;
        let query = views::query(topic, &params)?;
        Ok(MessageListView::new(&page, &query, read_messages(&page.app, page.name(), &query).await?))
    };
    let read: Option<Result<_, Error>> = if form.is_valid() { Some(read.await) } else { None };
    let is_invalid = matches!(read, Some(Err(Error::Invalid(_))));
    let list = read.and_then(|read| read.inspect_err(|error| form.fail(error)).ok());
    let status = if is_invalid { StatusCode::BAD_REQUEST } else { form.status() };
    let download = |text, format| {
        let mut query = query(&page, &["after", "before", "tail", "limit"], ("format", format));
        // A browser throws away a download that breaks off, and the cause with it.
        let is_filtered = ["key", "value", "field"].iter().any(|name| form.text(name).is_some());
        if is_filtered && form.text("undecoded").is_none() {
            query.push_str("&undecoded=include");
        }
        Link::new(text, format!("{}{query}", page.links.topic_form(topic, "messages/export")))
    };
    let shell = tabs::shell(&page, topic, TopicView::Messages)
        .help("messages")
        .action(list.is_some(), download("Download JSON Lines", "jsonl"))
        .action(list.is_some(), download("Download CSV", "csv"))
        .action(
            !internal && page.offers::<ProduceRecord>(),
            Link::new("Produce…", page.links.topic_form(topic, "produce")).primary(),
        );
    let is_set = |name: &&str| !["", "auto", "committed"].contains(&form.value(name));
    let more_is_set =
        ["offset", "time", "timeLocal", "header", "keyFormat", "valueFormat", "isolation"].iter().any(is_set);
    render(status, &BrowsePage { shell, form, more_is_set, list })
}

pub async fn export(page: ClusterPage) -> Response {
    let mut form: Form = page.params.0.iter().cloned().collect();
    let params = form.with_picked_times(&page.params, &["time"]);
    if !form.is_valid() {
        return page.bad_request(form.complaints().join(" "));
    }
    let download = async {
        views::refuse_unknown_params(&params, &["format"])?;
        views::export(&page.app, page.name(), page.topic_name(), &params).await
    };
    download.await.unwrap_or_else(|error| page.bad_request(error.to_string()))
}

impl MessageListView {
    fn new(page: &ClusterPage, query: &MessageQuery, read: MessagePage) -> Self {
        let MessagePage { messages, stopped, full, scanned, undecoded, .. } = read;
        let is_given = |name| page.params.get(name).is_some_and(|text| !text.trim().is_empty());
        let has_start = ["offset", "time", "timeLocal"].into_iter().any(is_given);
        let newest_first = is_given("tail") || !has_start && page.params.get("from") != Some("oldest");
        let grows_down = newest_first == (stopped.direction == ReadDirection::Backward);
        let room = if query.limit == 1 { SINGLE_ROOM } else { (PAGE_ROOM / query.limit).clamp(1 << 10, 16 << 10) };
        let mut rows: Vec<_> = messages.iter().map(|message| MessageRow::new(page, message, room)).collect();
        if !grows_down {
            rows.reverse();
        }
        let link = |name, cursor: &ReadCursor| self::query(page, &CURSORS, (name, &cursor.to_string()));
        let step = |name, (cursor, offsets): (&ReadCursor, u64)| (offsets > 0).then(|| link(name, cursor));
        let newer = step("after", stopped.newer());
        let older = step("before", stopped.older());
        let onward = if stopped.direction == ReadDirection::Forward { &newer } else { &older };
        let resume = onward.clone().filter(|_| !full && !is_given("tail"));

        let mut notices: Vec<_> = stopped
            .problems
            .iter()
            .map(|problem| Notice::new(SeverityLevel::Warning, "Incomplete:", problem))
            .collect();
        notices.extend(stopped.held.first().map(|(partition, offset)| {
            let more = stopped.held.len() - 1;
            let more =
                if more == 0 { String::new() } else { format!(", and on {}", format::count(more, "more partition")) };
            let detail = format!("It holds back the records from offset {offset} of partition {partition}{more}.");
            Notice::new(SeverityLevel::Notice, "A transaction is open.", detail)
        }));
        let unjudged =
            "They cannot be decoded, so the filter cannot judge them. A download from this page includes them.";
        notices.extend(
            (undecoded > 0).then(|| Notice::new(SeverityLevel::Warning, "Some records may match after all.", unjudged)),
        );
        let searched = format!(" in {} searched", format::integer(scanned));
        Self {
            summary: format::count(rows.len(), "record") + if query.filter.is_set() { &searched } else { "" },
            empty: if resume.is_some() {
                "Nothing so far."
            } else if query.filter.is_set() && scanned > 0 {
                "No record matches."
            } else if newer.is_some() || older.is_some() {
                "There is no record here."
            } else {
                "There is no record."
            },
            tail: (newer.is_none() && newest_first).then(|| link("tail", stopped.newer().0)),
            limit: query.limit,
            remaining: stopped.remaining,
            rows,
            newest_first,
            grows_down,
            scanned,
            notices,
            newer,
            older,
            resume,
        }
    }
}

/// The page's query string, less some parameters and with one more.
fn query(page: &ClusterPage, dropped: &[&str], (name, value): (&str, &str)) -> String {
    let kept = page.params.0.iter().filter(|(key, value)| !dropped.contains(&key.as_str()) && !value.is_empty());
    form_urlencoded::Serializer::for_suffix("?".to_owned(), 1).extend_pairs(kept).append_pair(name, value).finish()
}
