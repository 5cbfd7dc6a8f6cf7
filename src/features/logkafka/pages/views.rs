//! The list of entries, and the page of one.

use askama::Template;
use axum::response::Response;
use cmak_model::{LogkafkaEntry, LogkafkaKey, LogkafkaListing, LogkafkaState, SeverityLevel, TOPIC_KEY};

use super::LogkafkaPage;
use crate::features::logkafka::TAB;
use crate::features::logkafka::commands::{
    CreateLogkafka, DeleteLogkafka, DisableLogkafka, UpdateLogkafka, read_logkafka_entries, read_logkafka_entry,
};
use crate::features::logkafka::rows::LogkafkaColumn;
use crate::ui::parts::values;
use crate::ui::{Cell, LabeledValue, Link, Notice, Shell, Span, Table, TablesPage};
use crate::web::urls::encode;

/// How many unreadable znodes are spelt out.
const PROBLEMS_SHOWN: usize = 3;

#[derive(Template)]
#[template(path = "logkafka/entry.html")]
struct EntryPage {
    shell: Shell,
    entry: LogkafkaEntry,
    facts: Vec<LabeledValue>,
    settings: Table,
    /// The button that enables or disables it, and where that posts.
    switch: Option<Link>,
    delete: Option<String>,
    cluster: String,
}

pub async fn list(page: LogkafkaPage) -> Response {
    let view = |LogkafkaListing { entries, problems }| {
        let create = Link::new("Create Logkafka", page.links.path("/createLogkafka")).primary();
        let mut shell = page.shell(TAB, "Logkafka").action(page.offers::<CreateLogkafka>(), create);
        if !problems.is_empty() {
            let left_out = problems.len().saturating_sub(PROBLEMS_SHOWN);
            let more = (left_out > 0).then(|| format!("And {left_out} more."));
            let detail = Vec::from_iter(problems.iter().take(PROBLEMS_SHOWN).cloned().chain(more)).join(" ");
            shell.doubt(Notice::new(SeverityLevel::Warning, "The list is incomplete.", detail));
        }
        TablesPage { shell, tables: vec![table(&page, &entries)] }
    };
    page.respond(TAB, read_logkafka_entries(&page.app, page.name()).await.map(view))
}

pub async fn entry(page: LogkafkaPage) -> Response {
    let view = |entry: LogkafkaEntry| {
        let url = page.entry_url(&entry.id, &entry.log_path);
        let exists = entry.settings.is_some();
        let update = Link::new("Update Config", format!("{url}/updateConfig"));
        let switch = if entry.is_enabled() {
            Link::new("Disable", format!("{url}/disableConfig"))
        } else {
            Link::new("Enable", format!("{url}/enableConfig"))
        };
        let delete =
            page.links.path(&format!("/logkafkas/delete?h={}&l={}", encode(&entry.id), encode(&entry.log_path)));
        let settings = Table::plain(&page, "Settings", entry.settings.iter().flatten())
            .text("Key", |(key, _)| Span::explained(key, LogkafkaKey::named(key).map_or("", |key| key.help)))
            .text("Value", |(_, value)| Span::text(value).code().name())
            .build();
        let mut shell = page.shell(TAB, &entry.log_path).action(exists && page.offers::<UpdateLogkafka>(), update);
        shell.marks = mark(&entry).into_iter().collect();
        EntryPage {
            shell,
            facts: facts(&page, &entry),
            settings,
            switch: (exists && page.offers::<DisableLogkafka>()).then_some(switch),
            delete: (exists && page.offers::<DeleteLogkafka>()).then_some(delete),
            cluster: page.name().to_owned(),
            entry,
        }
    };
    page.respond(TAB, read_logkafka_entry(&page.app, &page.target_in_path()).await.map(view))
}

fn table(page: &LogkafkaPage, entries: &[LogkafkaEntry]) -> Table {
    Table::main(page, "log", entries)
        .drawn(LogkafkaColumn::ID, |entry| {
            let level =
                if entry.state == LogkafkaState::Inactive { SeverityLevel::Critical } else { SeverityLevel::Fine };
            Span::text(&entry.id).name().class("short").flag(level)
        })
        .drawn(LogkafkaColumn::LOG_PATH, |entry| {
            Span::text(&entry.log_path).name().link(page.entry_url(&entry.id, &entry.log_path)).and(mark(entry))
        })
        .drawn(LogkafkaColumn::REAL_PATH, |entry| real_path(entry))
        .drawn(LogkafkaColumn::ROTATED_AT, |entry| rotated_at(entry))
        .drawn(LogkafkaColumn::INODE, |entry| reported(entry.inode()))
        .drawn(LogkafkaColumn::FILE_POSITION, |entry| values::integer_or(entry.file_position(), NOT_REPORTED))
        .drawn(LogkafkaColumn::FILE_SIZE, |entry| file_size(entry))
        .drawn(LogkafkaColumn::TOPIC, |entry| topic(page, entry))
        .text("", |entry| operations(page, entry))
        .empty("There is no Logkafka entry.")
        .build()
}

fn facts(page: &LogkafkaPage, entry: &LogkafkaEntry) -> Vec<LabeledValue> {
    vec![
        LabeledValue::new("Logkafka Id", Span::text(&entry.id).name()),
        LabeledValue::new("Log Path", Span::text(&entry.log_path).class("wrap")),
        LabeledValue::new("Topic", topic(page, entry)),
        LabeledValue::new("Real Path", real_path(entry)),
        LabeledValue::new("Last Rotate Time", rotated_at(entry)),
        LabeledValue::new("File Inode", reported(entry.inode())),
        LabeledValue::new("File Pos", values::integer_or(entry.file_position(), NOT_REPORTED)),
        LabeledValue::new("File Size", file_size(entry)),
    ]
}

/// All but the first lead to the entry's page, which has the buttons.
fn operations(page: &LogkafkaPage, entry: &LogkafkaEntry) -> Cell {
    let url = page.entry_url(&entry.id, &entry.log_path);
    let enabled = entry.is_enabled();
    let all = [
        ("Modify", "/updateConfig", enabled && page.offers::<UpdateLogkafka>()),
        (if enabled { "Disable…" } else { "Enable…" }, "", page.offers::<DisableLogkafka>()),
        ("Delete…", "", !enabled && page.offers::<DeleteLogkafka>()),
    ];
    let offered = all.into_iter().filter(|&(.., offered)| offered && entry.settings.is_some());
    offered.map(|(text, rest, _)| Span::text(text).class("item").link(format!("{url}{rest}"))).collect()
}

fn mark(entry: &LogkafkaEntry) -> Option<Span> {
    (!entry.is_enabled())
        .then(|| Span::badge(if entry.settings.is_some() { "disabled" } else { "deleted" }, SeverityLevel::Notice))
}

fn real_path(entry: &LogkafkaEntry) -> Span {
    match entry.state {
        LogkafkaState::Collecting => Span::text(entry.real_path().unwrap_or("")).name(),
        LogkafkaState::Scanning => Span::badge("looking for a file", SeverityLevel::Warning),
        LogkafkaState::NoFile => Span::badge("no such file", SeverityLevel::Critical),
        LogkafkaState::Inactive => Span::badge("collector inactive", SeverityLevel::Critical),
        LogkafkaState::Unknown => Span::unknown("the collector's report cannot be read"),
    }
}

fn rotated_at(entry: &LogkafkaEntry) -> Span {
    entry.rotated_at().map_or_else(|| Span::unknown(NOT_REPORTED), Span::time)
}

fn file_size(entry: &LogkafkaEntry) -> Span {
    let level =
        if entry.file_size().is_some_and(i64::is_negative) { SeverityLevel::Warning } else { SeverityLevel::Fine };
    values::integer_or(entry.file_size(), NOT_REPORTED).flag(level)
}

fn topic(page: &LogkafkaPage, entry: &LogkafkaEntry) -> Span {
    entry.setting(TOPIC_KEY).map_or_else(values::none, |name| values::topic(&page.links, name).class("short"))
}

const NOT_REPORTED: &str = "the collector does not report it";

fn reported(value: Option<impl std::fmt::Display>) -> Span {
    values::text_or(value, NOT_REPORTED)
}
