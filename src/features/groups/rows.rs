//! A group, and its position on one partition.

use cmak_model::{Group, HealthFaultKind, Lag, LagStatus, LagVerdict, OffsetStorage, PartitionLag};

use crate::web::column::{Value, columns};
use crate::web::list::Row;

const AT_RISK: &str = "retention";

pub const TIME_LAG_HELP: &str = "How long the oldest unread record has waited.";
pub const PROGRESS_HELP: &str = "Whether the group keeps up, judged from its recent commits.";
pub const ASSIGNED_HELP: &str = "The share of partitions that are assigned to a member.";

/// How many of a group's topics, or of a topic's groups, an overview lists.
pub const SHOWN_ON_OVERVIEW: usize = 5;

pub fn storage_name(group: &Group) -> &'static str {
    match group.report.store() {
        OffsetStorage::Kafka => "Kafka",
        OffsetStorage::ZooKeeper => "ZooKeeper",
    }
}

pub fn time_lag_value(status: LagStatus) -> Value<'static> {
    status.time_lag.map(|lag| lag.age).into()
}

/// The worst status sorts first.
pub fn status_rank(status: LagStatus) -> Value<'static> {
    status.verdict.map(|verdict| -(verdict as i64)).into()
}

columns!(
    GroupColumn,
    &'a Group,
    ID = text("id", "Group", |row| (*row.report.id).into()),
    STATE = text("state", "State", |row| row.report.state.as_deref().into()),
    PROTOCOL = text("protocol", "Protocol", |row| row.report.kind.label().into())
        .help("\"consumer\" is the protocol of KIP-848."),
    MEMBERS = number("members", "Members", |row| row.report.members.as_ref().ok().map(Vec::len).into()),
    TOPICS = text("topics", "Topics", |row| row.topics.len().into()),
    ASSIGNED = number("coverage", "Assigned", |row| row.least_covered_percent().into())
        .help("The share of partitions that are assigned to a member, on the topic where it is lowest."),
    LAG = number("lag", "Lag", |row| (row.total.counted > 0).then_some(row.total.sum).into())
        .help("Records written but not yet committed, over all partitions that have a commit."),
    COORDINATOR = number("coordinator", "Coordinator", |row| row.report.coordinator.into()),
    STORAGE = text("type", "Offsets in", |row| storage_name(row).into()),
    TIME_LAG = number("timeLag", "Time lag", |row| time_lag_value(row.status())).help(TIME_LAG_HELP),
    PROGRESS = text("status", "Progress", |row| status_rank(row.status())).help(PROGRESS_HELP),
);

impl Row for &Group {
    fn identity(&self) -> String {
        format!("{}:{}", self.report.store().code(), self.report.id)
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.report.id) || self.topics.iter().any(|topic| test(&topic.name))
    }

    fn filters() -> Vec<(&'static str, &'static str)> {
        [
            ("lagging", "lagging"),
            ("active", "with members"),
            ("idle", "idle"),
            ("zookeeper", "in ZooKeeper"),
            (HealthFaultKind::GroupsUnknownLag.key(), "lag unknown"),
            (HealthFaultKind::GroupsBeyondEnd.key(), "commit beyond end"),
            (AT_RISK, "retention in danger"),
        ]
        .into_iter()
        .chain(LagVerdict::ALL.map(|verdict| (verdict.key(), verdict.label())))
        .collect()
    }

    fn shows(&self, filter: &str) -> bool {
        match filter {
            "lagging" => self.total.sum > 0,
            "active" => self.report.members.as_ref().is_ok_and(|members| !members.is_empty()),
            "idle" => self.report.members.as_ref().is_ok_and(Vec::is_empty),
            "zookeeper" => self.report.store() == OffsetStorage::ZooKeeper,
            _ if filter == HealthFaultKind::GroupsUnknownLag.key() => self.has_unknown_lag(),
            _ if filter == HealthFaultKind::GroupsBeyondEnd.key() => self.total.beyond_end > 0,
            AT_RISK => self.retention.is_some(),
            _ => self.verdict.is_some_and(|verdict| verdict.key() == filter),
        }
    }
}

columns!(
    PartitionLagColumn,
    PartitionLag<'a>,
    TOPIC = text("topic", "Topic", |row| row.topic.into()),
    PARTITION = number("partition", "Partition", |row| Value::Id(row.partition.into())),
    COMMITTED = number("committed", "Committed", |row| row.committed.into()),
    END = number("end", "End offset", |row| Value::from(row.end).or_unknown("its leader gave no end offset")),
    LAG = number("lag", "Lag", |row| row.lag.figure().into()),
    OWNER = text("owner", "Owner", |row| row.owner.map(|owner| owner.id.as_str()).into()),
    EFFECTIVE_LAG = number("effectiveLag", "Effective lag", |row| row.status.effective_lag.into())
        .help("The lag less what was deleted, and less the markers and aborted records at the end of the log."),
    TIME_LAG = number("timeLag", "Time lag", |row| time_lag_value(row.status)).help(TIME_LAG_HELP),
    PROGRESS = text("status", "Progress", |row| status_rank(row.status)).help(PROGRESS_HELP),
);

impl Row for PartitionLag<'_> {
    fn identity(&self) -> String {
        format!("{}-{}", self.topic, self.partition)
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(self.topic)
            || test(&self.partition.to_string())
            || self.owner.is_some_and(|owner| test(&owner.id) || test(&owner.host))
    }

    fn filters() -> Vec<(&'static str, &'static str)> {
        vec![("lagging", "lagging"), ("unowned", "without an owner")]
    }

    fn shows(&self, filter: &str) -> bool {
        if filter == "lagging" { matches!(self.lag, Lag::Behind(1..)) } else { self.owner.is_none() }
    }
}
