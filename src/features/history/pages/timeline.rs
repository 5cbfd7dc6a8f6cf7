//! Events as the rows of a table, and one event with all its examples.

use cmak_engine::timeline::{EventChange, EventKind, StoredEvent};
use cmak_model::SeverityLevel;

use crate::features::history::TAB;
use crate::features::history::rows::{change_line, event_author, event_summary, place};
use crate::ui::parts::{format, values};
use crate::ui::{Cell, ChartEvent, ClusterPage, Shell, Span, Table, TableBuilder, TablesPage};

const EXAMPLES_IN_A_ROW: usize = 3;

pub fn table(page: &ClusterPage, rows: TableBuilder<'_, StoredEvent>) -> Table {
    rows.text("Seen", |entry| Span::time(entry.at).link(url(page, entry)))
        .help("When cmak saw it, which is up to one poll after it happened.")
        .text("Event", |entry| badge(entry.kind))
        .text("What", |entry| Span::text(summary(entry)).class("wrap").class("sentence"))
        .text("By", |entry| author(page, entry))
        .help("Who changed it through this cmak. It is empty for what Kafka or another tool did.")
        .text("Changes", |entry| examples(page, entry))
        .stacked()
        .empty("No change has been seen.")
        .build()
}

pub fn event_page(page: &ClusterPage, entry: &StoredEvent) -> TablesPage {
    let shell = Shell { marks: badge(entry.kind).into(), ..page.shell(TAB, &summary(entry)) };
    let seen = format::time(entry.at);
    let by = event_author(entry).map(|author| format!(" Changed by {author}.")).unwrap_or_default();
    let all = entry.detail.count;
    let kept = entry.detail.examples.len();
    let rest = format!(" These are {kept} of {}; a topic's own history has its part.", format::integer(all));
    let state =
        |text: &Option<String>| text.as_ref().map_or_else(values::none, |text| Span::text(text).code().class("wrap"));
    let table = Table::plain(page, "Changes", &entry.detail.examples)
        .note(format!("Seen at {seen}.{by}{}", if kept < all { &rest } else { "" }))
        .text("Of", |change| match (&change.topic, change.broker) {
            (Some(topic), _) => Span::text(place(change)).name().link(page.links.topic_form(topic, "history")),
            (_, Some(id)) => Span::text(place(change)).link(page.links.broker_form(id, "history")),
            _ => Span::text("the cluster"),
        })
        .text("Setting", |change| Span::text(change.key.as_deref().unwrap_or("")).code())
        .text("Before", |change| state(&change.before))
        .text("After", |change| state(&change.after))
        .text("Remark", |change| Span::text(change.remark.as_deref().unwrap_or("")).class("wrap"));
    TablesPage { shell, tables: vec![table.build()] }
}

pub fn mark(entry: &StoredEvent) -> ChartEvent {
    let is_fault = matches!(level(entry.kind), SeverityLevel::Warning | SeverityLevel::Critical);
    ChartEvent { at: entry.at, text: format!("{} {}", format::clock(entry.at), summary(entry)), is_fault }
}

fn author(page: &ClusterPage, entry: &StoredEvent) -> Span {
    let author = Span::text(event_author(entry).unwrap_or_default()).class("wrap");
    match entry.plan {
        Some(id) => author.link(page.links.plan(id)),
        None => author,
    }
}

fn examples(page: &ClusterPage, entry: &StoredEvent) -> Cell {
    let line = |change: &EventChange| Span::text(change_line(entry, change)).code().class("line").class("wrap");
    let shown = entry.detail.examples.len().min(page.at_most(EXAMPLES_IN_A_ROW));
    let more = entry.detail.count.checked_sub(shown).filter(|&more| more > 0);
    let more = more.map(|more| Span::text(format!("and {} more", format::integer(more))).link(url(page, entry)));
    entry.detail.examples[..shown].iter().map(line).chain(more).collect()
}

fn summary(entry: &StoredEvent) -> String {
    event_summary(entry, format::integer)
}

fn url(page: &ClusterPage, entry: &StoredEvent) -> String {
    page.links.path(&format!("/history/event?event={}", entry.id))
}

fn badge(kind: EventKind) -> Span {
    Span::badge(kind.label(), level(kind))
}

fn level(kind: EventKind) -> SeverityLevel {
    match kind {
        EventKind::Unreachable | EventKind::BrokerLeft | EventKind::ControllerLost | EventKind::PartitionsOffline => {
            SeverityLevel::Critical
        }
        EventKind::BrokerSilent
        | EventKind::IsrShrank
        | EventKind::TopicDeleted
        | EventKind::TopicDeletedOrHidden
        | EventKind::ClusterReplaced => SeverityLevel::Warning,
        EventKind::Reachable
        | EventKind::BrokerAnswering
        | EventKind::ControllerBack
        | EventKind::BrokerReturned
        | EventKind::IsrGrew
        | EventKind::PartitionsOnline => SeverityLevel::Fine,
        _ => SeverityLevel::Notice,
    }
}
