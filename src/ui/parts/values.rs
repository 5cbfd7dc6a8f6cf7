//! How each of the model's values looks, on whichever page it appears.

use std::fmt::Display;
use std::time::Duration;

use cmak_model::{
    BrokerId, BrokerPartitions, ConfigEntry, Group, GroupCount, GroupKind, LagTotal, SeverityLevel, Topic, TopicFault,
};

use super::{Cell, Exact, Span, format};
use crate::web::column::Value;
use crate::web::urls::ClusterUrls;

pub const ORDER_HIDDEN: &str = "Kafka 0.10 does not tell which replica is the first";
pub const NOT_READ: &str = "not read yet";
pub const PARTIAL_VIEW: &str = "Your role shows only some topics or groups. Health, counts and lag cover only those.";

pub fn integer_or(value: Option<impl Display>, reason: &str) -> Span {
    value.map_or_else(|| Span::unknown(reason), Span::integer)
}

pub fn text_or(value: Option<impl Display>, reason: &str) -> Span {
    value.map_or_else(|| Span::unknown(reason), Span::text)
}

pub fn duration_or(time: Option<Duration>, reason: &str) -> Span {
    time.map_or_else(|| Span::unknown(reason), Span::duration)
}

/// For what is known to be absent.
pub fn none() -> Span {
    Span::text("none").muted()
}

pub fn size(bytes: Option<i64>) -> Span {
    Value::size(bytes).into()
}

pub fn group_count(count: Option<GroupCount>, reason: &str) -> Span {
    match count {
        None => Span::unknown(reason),
        Some(GroupCount { known, missing: None }) => Span::integer(known),
        Some(GroupCount { known: 0, missing: Some(cause) }) => Span::unknown(cause),
        Some(GroupCount { known, missing: Some(cause) }) => {
            Span::integer(known).flag(SeverityLevel::Warning).partial(cause)
        }
    }
}

pub fn broker(links: &ClusterUrls, id: BrokerId) -> Span {
    Span::text(id).link(links.broker(id))
}

pub fn chips(brokers: impl IntoIterator<Item = BrokerId>) -> Cell {
    let chips: Cell = brokers.into_iter().map(|id| Span::text(id).class("chip")).collect();
    if chips.0.is_empty() { none().into() } else { chips }
}

pub fn topic(links: &ClusterUrls, name: &str) -> Span {
    Span::text(name).name().link(links.topic(name))
}

/// The empty id is legal, and a link needs something to click on.
pub fn group_name(id: &str) -> &str {
    if id.trim().is_empty() { "(blank id)" } else { id }
}

pub fn faults(faults: impl Iterator<Item = TopicFault>) -> impl Iterator<Item = Span> {
    faults.map(|fault| Span::badge(fault.label(), fault.level()))
}

/// For a topic that the broker could not describe, and that therefore has no faults.
pub fn topic_error(topic: Option<&Topic>) -> Option<Span> {
    topic?.error.as_ref().map(|cause| Span::badge("error", SeverityLevel::Warning).title(cause))
}

pub fn partial_view() -> Span {
    Span::badge("partial view", SeverityLevel::Notice).title(PARTIAL_VIEW)
}

pub fn skew_marks(share: &BrokerPartitions) -> impl Iterator<Item = Span> {
    let marks = [(share.skewed, "skewed"), (share.leader_skewed, "leader-skewed")];
    marks.into_iter().filter(|&(present, _)| present).map(|(_, label)| Span::badge(label, SeverityLevel::Warning))
}

pub fn in_sync(in_sync: usize, replicas: usize) -> Span {
    Span::integer(in_sync).flag(if in_sync < replicas { SeverityLevel::Warning } else { SeverityLevel::Fine })
}

/// Such as `0, 2, 5`, cut short when long.
pub fn partition_list(partitions: &[i32]) -> Span {
    const SHOWN: usize = 24;
    let join = |ids: &[i32]| ids.iter().map(i32::to_string).collect::<Vec<_>>().join(", ");
    match partitions.len() {
        0 => none(),
        1..=SHOWN => Span::text(join(partitions)),
        all => Span::text(format!("{} and {} more", join(&partitions[..SHOWN]), all - SHOWN))
            .exact(Exact::Text(join(partitions))),
    }
}

pub fn summed_rate(rate: f64, partitions: usize, without_rate: usize) -> Span {
    partial_sum(Span::text(format::rate(rate)), partitions - without_rate, without_rate, "no two readings in a row")
        .exact(Exact::Rate(rate))
}

/// A sum with parts missing is only a lower bound, and says so.
pub fn partial_sum(sum: Span, known: usize, unknown: usize, missing: &str) -> Span {
    let reason = || format!("{missing} for {}", format::count(unknown, "partition"));
    match (known, unknown) {
        (_, 0) => sum,
        (0, _) => Span::unknown(reason()),
        _ => sum.flag(SeverityLevel::Warning).partial(format!("At least this much: {}", reason())),
    }
}

pub fn total_lag(group: &Group, total: LagTotal) -> Cell {
    let flag = (total.beyond_end > 0).then(|| beyond_end("commit beyond the end"));
    let sum = match (&group.commits_error, total) {
        (Some(cause), _) => Some(Span::unknown(cause)),
        _ if matches!(group.report.kind, GroupKind::Other(_)) => {
            Some(Span::unknown("groups of this kind commit no offsets"))
        }
        (_, LagTotal { counted: 0, unknown: 0, .. }) => flag.is_none().then(|| Span::text("no commits").muted()),
        _ => {
            let missing = if group.report.kind == GroupKind::Share { "no lag is given" } else { "no end offset" };
            Some(partial_sum(Span::integer(total.sum), total.counted, total.unknown, missing))
        }
    };
    flag.into_iter().chain(sum).collect()
}

pub fn beyond_end(text: &str) -> Span {
    Span::badge(text, SeverityLevel::Warning).title(
        "The commit is past the partition's last record: the log was truncated or made anew, or the commit is wrong.",
    )
}

/// An idle group owns nothing, which is no fault.
pub fn coverage(group: &Group, percent: Option<usize>) -> Span {
    let active = group.report.members.as_ref().is_ok_and(|members| !members.is_empty());
    match percent {
        Some(percent) if active => Span::text(format!("{percent}%")).flag(if percent < 100 {
            SeverityLevel::Warning
        } else {
            SeverityLevel::Fine
        }),
        Some(percent) => Span::text(format!("{percent}%")).muted(),
        None if group.topics.is_empty() && group.owners_are_known() => Span::unknown("the group has no topic"),
        None => Span::unknown("the group's assignments could not be read"),
    }
}

pub fn group_state(group: &Group) -> Span {
    match group.report.state.as_deref() {
        Some("Stable") => Span::badge("Stable", SeverityLevel::Fine),
        Some("Empty") => Span::badge("Empty", SeverityLevel::Notice).title("No member is connected."),
        Some(state) => Span::badge(state, SeverityLevel::Warning),
        None => Span::badge("unknown", SeverityLevel::Warning)
            .title(group.report.members.as_ref().err().map_or("The broker does not say.", |cause| cause)),
    }
}

pub fn config_value(entry: &ConfigEntry) -> Cell {
    match entry.value.as_deref() {
        _ if entry.sensitive => Span::text("hidden").muted().into(),
        Some(value) => config_text(&entry.name, value),
        None => Span::text("unset").muted().into(),
    }
}

pub fn config_text(key: &str, value: &str) -> Cell {
    let text = if value.is_empty() { Span::text("empty").muted() } else { Span::text(value).code().class("wrap") };
    text.and(cmak_model::readable_config_value(key, value).map(|hint| Span::text(format!("({hint})")).muted()))
}
