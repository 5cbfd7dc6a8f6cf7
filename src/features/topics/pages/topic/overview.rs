//! A topic's Overview tab.

use askama::Template;
use cmak_model::{BrokerPartitions, FindingSubject, RemoteLogExtent, SeverityLevel, Topic, TopicStatKind, TopicStats};

use super::groups;
use crate::features::history::pages::HistoryPanel;
use crate::features::topics::cells;
use crate::features::topics::rows::TopicRow;
use crate::ui::parts::{format, values};
use crate::ui::{ClusterPage, LabeledValue, Shell, Span, Table, findings_about};
use crate::web::column::columns;
use crate::web::list::Row;

#[derive(Template)]
#[template(path = "topics/topic.html")]
pub struct OverviewPage {
    shell: Shell,
    stats: Vec<LabeledValue>,
    findings: Option<Table>,
    groups: Option<Table>,
    history: HistoryPanel,
    figures: Vec<LabeledValue>,
    brokers: Table,
}

pub fn view(
    page: &ClusterPage,
    shell: Shell,
    row: &TopicRow<'_>,
    topic: &Topic,
    history: HistoryPanel,
) -> OverviewPage {
    let mut figures = Vec::new();
    if row.described().is_some() {
        figures.extend(TopicStatKind::ALL.map(|kind| explained_stat(&topic.figures, kind)));
    }
    OverviewPage {
        stats: stats(page, row, &shell),
        findings: findings_about(page, &FindingSubject::Topic(topic.name.clone())),
        groups: groups::furthest_behind(page, row.name),
        history,
        figures,
        brokers: brokers(page, row, topic),
        shell,
    }
}

fn stats(page: &ClusterPage, row: &TopicRow<'_>, shell: &Shell) -> Vec<LabeledValue> {
    let read = match (row.snapshot.sizes_read_at(), &row.snapshot.log_dirs.freshness.unsupported) {
        (None, Some(_)) => "not told by this Kafka".to_owned(),
        (at, _) => shell.read_ago(at),
    };
    let min_in_sync = row.snapshot.topic_config(row.name).and_then(|config| config.min_in_sync());
    let figures = row.described().map(|topic| topic.figures);
    let count = |count: Option<usize>| values::integer_or(count, "the broker could not describe it");
    let size_note = if row.is_tiered() { "the local part of the leaders' replicas" } else { "the leaders' replicas" };
    let policy = row.cleanup_policy().map(|policy| format!("cleanup policy {policy}"));
    let limit = cells::size_limit(row).map(|limit| format!("{limit} a partition"));
    let mut stats = vec![
        LabeledValue::new("Partitions", count(figures.map(|figures| figures.partitions))),
        LabeledValue::new("Replication factor", count(figures.map(|figures| figures.replication_factor)))
            .note(min_in_sync.map_or(String::new(), |min| format!("min ISR {min}"))),
        LabeledValue::new("Messages/s", cells::message_rate(row.ends())).note("between the last two polls"),
        LabeledValue::new("Worst lag", cells::worst_lag(page, row)).note("of any one consumer group"),
        LabeledValue::new("Retention", cells::retention_time(row))
            .note(Vec::from_iter(limit.into_iter().chain(policy)).join(", ")),
        LabeledValue::new("Size", cells::topic_size(row)).note(size_note),
        LabeledValue::new("On disk", values::size(row.sizes().and_then(|sizes| sizes.disk_bytes)))
            .note(format!("all replicas, {read}")),
        LabeledValue::new("Sum of end offsets", cells::summed_offsets(row.ends())).note("all records ever written"),
    ];
    stats.extend(row.is_tiered().then(|| remote(row.remote())));
    stats
}

fn remote(part: Option<RemoteLogExtent>) -> LabeledValue {
    let note = match part.and_then(|part| part.estimated_bytes) {
        Some(bytes @ 1..) => format!("offsets, about {}", cmak_model::readable_bytes(bytes)),
        _ => "offsets".to_owned(),
    };
    LabeledValue::new("Only remote", values::integer_or(part.map(|part| part.offsets), values::NOT_READ)).note(note)
}

fn explained_stat(figures: &TopicStats, kind: TopicStatKind) -> LabeledValue {
    let (part, whole) = figures.ratio(kind);
    let (label, sentence) = match kind {
        TopicStatKind::Spread => ("Spread", "Live brokers that have a replica in sync"),
        TopicStatKind::Skew => ("Skew", "Brokers that hold more replicas than an even split"),
        TopicStatKind::LeaderSkew => ("Leader skew", "Brokers that lead more partitions than an even split"),
        TopicStatKind::UnderReplicated => ("Under-replicated", "Partitions with too few replicas in sync"),
        TopicStatKind::Preferred => ("Preferred leaders", "Partitions led by their first replica"),
    };
    let note = match whole {
        0 => format!("{sentence}."),
        _ => format!("{sentence}: {} of {}.", format::integer(part), format::integer(whole)),
    };
    LabeledValue::new(label, cells::percentage(figures, kind)).note(note)
}

fn brokers(page: &ClusterPage, row: &TopicRow<'_>, topic: &Topic) -> Table {
    let down = |id| page.snapshot.metadata.get().is_some_and(|metadata| metadata.live_address(id).is_none());
    Table::section(page, "Partitions by broker", "broker", topic.shares())
        .drawn(ShareColumn::ID, |share| {
            let down = down(share.broker).then(|| Span::badge("down", SeverityLevel::Critical));
            values::broker(&page.links, share.broker).and(down.into_iter().chain(values::skew_marks(share)))
        })
        .column(ShareColumn::REPLICAS)
        .drawn(ShareColumn::IN_SYNC, |share| values::in_sync(share.in_sync.len(), share.replicas.len()))
        .column(ShareColumn::LEADERS)
        .number("Size", |share| {
            values::size(row.sizes().and_then(|sizes| sizes.bytes_on(share.broker, &share.replicas)))
        })
        .text("Partitions", |share| values::partition_list(&share.replicas).name().class("short"))
        .build()
}

columns!(
    ShareColumn,
    BrokerPartitions,
    ID = text("id", "Broker", |row| row.broker.into()),
    REPLICAS = number("replicas", "Replicas", |row| row.replicas.len().into()),
    IN_SYNC = number("inSync", "In sync", |row| row.in_sync.len().into()),
    LEADERS = number("leaders", "Leaders", |row| row.leaders.len().into()),
);

impl Row for BrokerPartitions {
    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.broker.to_string())
    }
}
