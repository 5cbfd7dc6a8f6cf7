//! The cells that show a topic's size, rate, retention, lag and statistics.

use std::time::Duration;

use cmak_model::{TopicEndOffsets, TopicStatKind, TopicStats, readable_config_value};

use super::rows::TopicRow;
use crate::ui::parts::values::{NOT_READ, ORDER_HIDDEN, group_name, none, partial_sum, size, summed_rate};
use crate::ui::{ClusterPage, Exact, Span};

const NO_CONFIG: &str = "the brokers have not told this part of the topic's config";
const PARTIAL_LAG: &str = "not every group's lag is known";

/// The size of one copy of a topic or of a partition. Brokers tell only what is on their own disks.
pub fn log_size(bytes: Option<i64>, is_tiered: bool) -> Span {
    if is_tiered && bytes.is_some() {
        return size(bytes).partial("Kafka does not tell the size of the remote part.");
    }
    size(bytes)
}

pub fn topic_size(row: &TopicRow<'_>) -> Span {
    log_size(row.sizes().and_then(|sizes| sizes.leader_bytes), row.is_tiered())
}

pub fn percentage(stats: &TopicStats, kind: TopicStatKind) -> Span {
    let text = match (stats.percent(kind), stats.ratio(kind)) {
        (None, _) if stats.partitions == 0 => return Span::unknown("the topic has no partition"),
        (None, _) if kind == TopicStatKind::Preferred => return Span::unknown(ORDER_HIDDEN),
        (None, _) if kind == TopicStatKind::Spread => return Span::unknown("no broker is live"),
        (None, _) => return Span::unknown("no broker has a replica in sync"),
        (Some(0), (1.., _)) => "<1%".to_owned(),
        (Some(percent), _) => format!("{percent}%"),
    };
    Span::text(text).flag(stats.level(kind))
}

pub fn retention_time(row: &TopicRow<'_>) -> Span {
    match row.retention() {
        None => Span::unknown(NO_CONFIG),
        Some(_) if row.ignores_retention() => {
            Span::text("unlimited").title("Retention applies only under the cleanup policy delete.")
        }
        Some(time) if time == Duration::MAX => Span::text("unlimited"),
        Some(time) => {
            let millis = time.as_millis().to_string();
            let text = readable_config_value("retention.ms", &millis).unwrap_or_else(|| format!("{millis} ms"));
            Span::text(text).exact(Exact::Time(time))
        }
    }
}

/// Such as "up to 10 GB". `None` unless `retention.bytes` is known to limit the partitions.
pub fn size_limit(row: &TopicRow<'_>) -> Option<String> {
    let bytes = row.retention_bytes().filter(|&bytes| bytes >= 0 && !row.ignores_retention())?;
    let exact = readable_config_value("retention.bytes", &bytes.to_string());
    Some(format!("up to {}", exact.unwrap_or_else(|| cmak_model::readable_bytes(bytes))))
}

pub fn cleanup_policy(row: &TopicRow<'_>) -> Span {
    match row.cleanup_policy() {
        None => Span::unknown(NO_CONFIG),
        Some("") => none(),
        Some(policy) => Span::text(policy),
    }
}

/// It leads to the group that has it.
pub fn worst_lag(page: &ClusterPage, row: &TopicRow<'_>) -> Span {
    if !page.handle.config.poll_consumers {
        return Span::unknown("consumer polling is off");
    }
    let Some(lag) = row.worst_lag() else { return Span::unknown(NOT_READ) };
    let Some((group, records)) = lag.worst else {
        return if lag.is_partial { Span::unknown(PARTIAL_LAG) } else { none().title("No group has a commit on it.") };
    };
    let figure = Span::integer(records).link(page.links.group_of(&group.report, Some(row.name)));
    let whose = format!("Group {}", group_name(&group.report.id));
    if lag.is_partial { figure.partial(format!("{whose}, but {PARTIAL_LAG}")) } else { figure.title(whose) }
}

pub fn summed_offsets(ends: Option<&TopicEndOffsets>) -> Span {
    let Some(ends) = ends else { return Span::unknown(NOT_READ) };
    partial_sum(Span::integer(ends.sum), ends.partitions.len() - ends.unknown, ends.unknown, "no end offset")
}

pub fn message_rate(ends: Option<&TopicEndOffsets>) -> Span {
    ends.map_or_else(
        || Span::unknown(NOT_READ),
        |ends| summed_rate(ends.rate, ends.partitions.len(), ends.without_rate),
    )
}
