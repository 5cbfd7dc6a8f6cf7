//! The lists of a group's topics, members and partitions.

use std::cmp::Reverse;

use cmak_model::{Group, GroupTopic, Lag, LogEndOffsets, Member, SeverityLevel};

use super::group_kinds;
use crate::features::groups::rows::{
    ASSIGNED_HELP, PROGRESS_HELP, PartitionLagColumn, SHOWN_ON_OVERVIEW, TIME_LAG_HELP, status_rank, time_lag_value,
};
use crate::features::groups::{cells, lag_cells};
use crate::ui::parts::values;
use crate::ui::{Cell, ClusterPage, Span, Table, TableBuilder};
use crate::web::column::columns;
use crate::web::list::Row;

pub fn topics(page: &ClusterPage, group: &Group) -> Table {
    with_topic_columns(page, group, Table::section(page, "Topics", "topic", &group.topics)).build()
}

pub fn topics_furthest_behind(page: &ClusterPage, group: &Group) -> Table {
    let mut topics: Vec<_> = group.topics.iter().collect();
    let title = if topics.len() > SHOWN_ON_OVERVIEW { "Topics with the most lag" } else { "Topics" };
    topics.sort_by_key(|topic| Reverse(topic.total.sum));
    topics.truncate(SHOWN_ON_OVERVIEW);
    with_topic_columns(page, group, Table::plain(page, title, topics)).without_download().build()
}

fn with_topic_columns<'a, 'b>(
    page: &ClusterPage,
    group: &Group,
    table: TableBuilder<'a, &'b GroupTopic>,
) -> TableBuilder<'a, &'b GroupTopic> {
    let empty = match &group.commits_error {
        Some(cause) => format!("The group's commits are unknown: {cause}."),
        None => "The group has no commit and no assignment.".to_owned(),
    };
    table
        .drawn(GroupTopicColumn::NAME, |topic| {
            Span::text(&topic.name).name().link(page.links.group_of(&group.report, Some(&topic.name)))
        })
        .drawn(GroupTopicColumn::LAG, |topic| values::total_lag(group, topic.total))
        .lag_status(GroupTopicColumn::TIME_LAG, GroupTopicColumn::PROGRESS, |topic| {
            (topic.status(), group.may_have_commits(topic.total))
        })
        .drawn(GroupTopicColumn::ASSIGNED, |topic| values::coverage(group, topic.covered_percent))
        .empty(empty)
}

pub fn members(page: &ClusterPage, group: &Group, topic: Option<&str>) -> Table {
    let empty = match &group.report.members {
        Ok(_) => "No member is connected.".to_owned(),
        Err(cause) => format!("The members are unknown: {cause}."),
    };
    let table = Table::section(page, "Members", "member", group.report.members.iter().flatten())
        .drawn(MemberColumn::ID, |member| {
            let badge = |id: &String| Span::badge(id, SeverityLevel::Notice).title("Its static instance id");
            Span::text(&member.id).code().name().class("short").and(member.instance_id.iter().map(badge))
        })
        .styled(MemberColumn::CLIENT, |span| span.name().class("short"))
        .drawn(MemberColumn::HOST, |member| match member.host.trim_start_matches('/') {
            "" => Span::unknown("its id does not name its host"),
            host => Span::text(host).code(),
        });
    let partitions = |member: &&Member| values::integer_or(assigned(member, topic), "its assignment cannot be read");
    // The column sorts by a member's partitions of all topics.
    let table = match topic {
        None => table.drawn(MemberColumn::PARTITIONS, partitions),
        Some(_) => table.number(MemberColumn::PARTITIONS.title, partitions),
    };
    table.empty(empty).build()
}

fn assigned(member: &Member, only: Option<&str>) -> Option<usize> {
    let topics = member.assignment.as_ref()?.iter().filter(|(topic, _)| only.is_none_or(|only| **topic == *only));
    Some(topics.map(|(_, partitions)| partitions.len()).sum())
}

pub fn partitions(page: &ClusterPage, group: &Group, topic: Option<&str>, ends: &LogEndOffsets) -> Table {
    let names: Vec<&str> =
        topic.map_or_else(|| group.topics.iter().map(|topic| &*topic.name).collect(), |topic| vec![topic]);
    let rows = names.into_iter().flat_map(|name| group.partitions(name, ends));
    let owners_are_known = group.owners_are_known();
    let (position, lag_help) = group_kinds::position_labels(&group.report);
    Table::main(page, "partition", rows)
        .title("Partitions")
        .drawn(PartitionLagColumn::TOPIC, |row| values::topic(&page.links, row.topic))
        .column(PartitionLagColumn::PARTITION)
        .drawn(PartitionLagColumn::COMMITTED.titled(position), |row| match (&row.lag, row.committed) {
            (_, Some(offset)) => Span::integer(offset),
            (Lag::Unknown(cause), None) => Span::unknown(cause),
            _ => values::none(),
        })
        .column(PartitionLagColumn::END)
        .drawn(PartitionLagColumn::LAG, |row| cells::lag(&row.lag))
        .help(lag_help)
        .drawn(PartitionLagColumn::EFFECTIVE_LAG, |row| {
            let held = Span::badge("held", SeverityLevel::Notice)
                .title("An open transaction holds read_committed consumers here.");
            let figure = lag_cells::effective_lag(row.status, row.lag != Lag::NoCommit);
            row.is_held.then_some(held).into_iter().chain([figure]).collect::<Cell>()
        })
        .lag_status(PartitionLagColumn::TIME_LAG, PartitionLagColumn::PROGRESS, |row| {
            (row.status, row.lag != Lag::NoCommit)
        })
        .drawn(PartitionLagColumn::OWNER, |row| match row.owner {
            Some(_) if let Some(sharers) = group_kinds::sharers(&group.report, row.topic, row.partition) => sharers,
            Some(owner) => {
                let host = Span::text(owner.host.trim_start_matches('/')).muted().class("line");
                Span::text(&owner.id).code().name().class("short").and([host])
            }
            None if owners_are_known => Cell::from(values::none()),
            None => Span::unknown("the group's assignments could not be read").into(),
        })
        .build()
}

columns!(
    GroupTopicColumn,
    &'a GroupTopic,
    NAME = text("name", "Topic", |row| (*row.name).into()),
    ASSIGNED = number("coverage", "Assigned", |row| row.covered_percent.into()).help(ASSIGNED_HELP),
    LAG = number("lag", "Lag", |row| (row.total.counted > 0).then_some(row.total.sum).into()),
    TIME_LAG = number("timeLag", "Time lag", |row| time_lag_value(row.status())).help(TIME_LAG_HELP),
    PROGRESS = text("status", "Progress", |row| status_rank(row.status())).help(PROGRESS_HELP),
);

impl Row for &GroupTopic {
    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.name)
    }
}

columns!(
    MemberColumn,
    &'a Member,
    ID = text("id", "Member", |row| row.id.as_str().into()),
    CLIENT = text("client", "Client", |row| row.client_id.as_str().into()),
    HOST = text("host", "Host", |row| row.host.as_str().into()),
    PARTITIONS = number("partitions", "Partitions", |row| assigned(row, None).into()),
);

impl Row for &Member {
    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.id) || test(&self.client_id) || test(&self.host)
    }
}
