//! The list of topics.

use axum::response::Response;
use cmak_model::{MeterKind, PollSource, TopicStatKind, TopicStats};

use crate::features::jmx_metrics::panels;
use crate::features::topics::commands::{AddPartitions, CreateTopic};
use crate::features::topics::rows::{TopicColumn, TopicRow};
use crate::features::topics::{TAB, cells};
use crate::ui::parts::values;
use crate::ui::{Cell, ClusterPage, Link, Span, Table, TablesPage};

pub async fn list(page: ClusterPage) -> Response {
    page.respond(TAB, page.metadata().map(|_| topics(&page)))
}

fn topics(page: &ClusterPage) -> TablesPage {
    let shell = page
        .shell(TAB, "Topics")
        .showing(
            &page.snapshot,
            &[PollSource::Metadata, PollSource::Offsets],
            &[
                PollSource::LogDirs,
                PollSource::Znodes,
                PollSource::Reassignments,
                PollSource::TopicConfigs,
                PollSource::Metrics,
            ],
        )
        .action(page.offers::<AddPartitions>(), Link::new("Add partitions", page.links.path("/topics/addPartitions")))
        .action(page.offers::<CreateTopic>(), Link::new("Create topic", page.links.path("/createTopic")).primary());
    let percent = |kind| move |row: &TopicRow<'_>| with_stats(row, |stats| cells::percentage(stats, kind));
    let table = Table::main(page, "topic", TopicRow::all(&page.snapshot))
        .note(panels::sizes_note(page, &shell))
        .drawn(TopicColumn::NAME, |row| name(page, row))
        .drawn(TopicColumn::PARTITIONS, |row| with_stats(row, |stats| Span::integer(stats.partitions)))
        .drawn(TopicColumn::REPLICATION, |row| with_stats(row, |stats| Span::integer(stats.replication_factor)))
        .drawn(TopicColumn::STATE, |row| state(page, row))
        .drawn(TopicColumn::SIZE, cells::topic_size)
        .drawn(TopicColumn::RATE, |row| cells::message_rate(row.ends()))
        .drawn(TopicColumn::RETENTION, |row| {
            let limit = cells::size_limit(row).map(|limit| Span::text(limit).muted().title("For each partition."));
            cells::retention_time(row).and(limit.map(|limit| limit.class("line")))
        })
        .drawn(TopicColumn::CLEANUP_POLICY, cells::cleanup_policy)
        .drawn(TopicColumn::WORST_LAG, |row| cells::worst_lag(page, row))
        .optional(|table| {
            let table = table
                .drawn(TopicColumn::UNDER_REPLICATED, percent(TopicStatKind::UnderReplicated))
                .drawn(TopicColumn::PREFERRED, percent(TopicStatKind::Preferred))
                .drawn(TopicColumn::BROKERS, |row| with_stats(row, |stats| Span::integer(stats.brokers)))
                .drawn(TopicColumn::SPREAD, percent(TopicStatKind::Spread))
                .drawn(TopicColumn::SKEW, percent(TopicStatKind::Skew))
                .drawn(TopicColumn::LEADER_SKEW, percent(TopicStatKind::LeaderSkew))
                .drawn(TopicColumn::OFFSETS, |row| cells::summed_offsets(row.ends()));
            if !page.handle.config.jmx.enabled {
                return table;
            }
            table
                .drawn(TopicColumn::BYTES_IN, |row| byte_rate(page, row, MeterKind::BytesIn))
                .help(panels::ONE_MINUTE)
                .drawn(TopicColumn::BYTES_OUT, |row| byte_rate(page, row, MeterKind::BytesOut))
                .help(panels::ONE_MINUTE)
        })
        .empty("The cluster has no topic yet.");
    TablesPage { shell, tables: vec![table.build()] }
}

fn name(page: &ClusterPage, row: &TopicRow<'_>) -> Cell {
    let internal = row.topic.is_some_and(|topic| topic.internal).then(|| Span::text("internal").muted());
    values::topic(&page.links, row.name).and(internal)
}

/// Only the worst fault is spelt out, so that the list stays narrow.
fn state(page: &ClusterPage, row: &TopicRow<'_>) -> Cell {
    let faults: Vec<_> = row.faults().collect();
    let (shown, others) = faults.split_at(faults.len().min(page.at_most(1)));
    let labels: Vec<_> = others.iter().map(|fault| fault.label()).collect();
    let more = (!labels.is_empty()).then(|| Span::text(format!("+{}", labels.len())).muted().title(labels.join(", ")));
    let error = values::topic_error(row.topic);
    let marks: Cell = error.into_iter().chain(values::faults(shown.iter().copied())).chain(more).collect();
    if marks.0.is_empty() { Span::text("in sync").muted().into() } else { marks }
}

fn byte_rate(page: &ClusterPage, row: &TopicRow<'_>, kind: MeterKind) -> Span {
    match row.topic {
        Some(topic) => panels::rate(page, kind, |metrics| metrics.of_topic(topic, kind)),
        None => Span::unknown("the topic is being deleted"),
    }
}

fn with_stats(row: &TopicRow<'_>, span: impl Fn(&TopicStats) -> Span) -> Span {
    match row.topic {
        Some(topic) => topic.error.as_ref().map_or_else(|| span(&topic.figures), Span::unknown),
        None => Span::unknown("the topic is being deleted"),
    }
}
