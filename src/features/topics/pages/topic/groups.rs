//! The groups that read a topic.

use std::cmp::Reverse;

use cmak_model::{Group, GroupTopic};

use crate::features::groups::cells::group_link;
use crate::features::groups::rows::{
    ASSIGNED_HELP, PROGRESS_HELP, SHOWN_ON_OVERVIEW, TIME_LAG_HELP, status_rank, storage_name, time_lag_value,
};
use crate::ui::parts::values;
use crate::ui::{ClusterPage, Span, Table, TableBuilder};
use crate::web::column::columns;
use crate::web::list::Row;

type ConsumerRow<'a> = (&'a Group, &'a GroupTopic);

pub fn all(page: &ClusterPage, topic: &str) -> Table {
    let empty = match page.snapshot.offsets.get() {
        _ if !page.handle.config.poll_consumers => "Consumer polling is off for this cluster.",
        Some(offsets) if offsets.group_count().missing.is_some() => {
            "Some groups cannot be listed. None of the others reads this topic."
        }
        Some(_) => "No group reads this topic.",
        None => "The groups have not been read yet.",
    };
    with_columns(page, Table::section(page, "Consumer groups", "group", rows(page, topic)))
        .drawn(ConsumerColumn::ASSIGNED, |(group, topic)| values::coverage(group, topic.covered_percent))
        .optional(|table| table.text("Offsets in", |(group, _)| Span::text(storage_name(group))))
        .empty(empty)
        .build()
}

/// `None` if no group is known to read it.
pub fn furthest_behind(page: &ClusterPage, topic: &str) -> Option<Table> {
    let mut rows: Vec<_> = rows(page, topic).collect();
    let count = rows.len();
    rows.sort_by_key(|(_, topic)| Reverse(topic.total.sum));
    rows.truncate(SHOWN_ON_OVERVIEW);
    let title = if count > SHOWN_ON_OVERVIEW { "Consumer groups with the most lag" } else { "Consumer groups" };
    (count > 0).then(|| with_columns(page, Table::plain(page, title, rows)).without_download().build())
}

fn rows<'a>(page: &'a ClusterPage, topic: &'a str) -> impl Iterator<Item = ConsumerRow<'a>> {
    page.snapshot.offsets.get().into_iter().flat_map(move |offsets| offsets.groups_of(topic))
}

fn with_columns<'a, 'b>(
    page: &ClusterPage,
    table: TableBuilder<'a, ConsumerRow<'b>>,
) -> TableBuilder<'a, ConsumerRow<'b>> {
    table
        .drawn(ConsumerColumn::ID, |(group, topic)| group_link(&page.links, group, Some(&topic.name)))
        .drawn(ConsumerColumn::STATE, |(group, _)| values::group_state(group))
        .drawn(ConsumerColumn::LAG, |(group, topic)| values::total_lag(group, topic.total))
        .lag_status(ConsumerColumn::TIME_LAG, ConsumerColumn::PROGRESS, |(group, topic)| {
            (topic.status(), group.may_have_commits(topic.total))
        })
}

columns!(
    ConsumerColumn,
    ConsumerRow<'a>,
    ID = text("id", "Group", |row| (*row.0.report.id).into()),
    STATE = text("state", "State", |row| row.0.report.state.as_deref().into()),
    ASSIGNED = number("coverage", "Assigned", |row| row.1.covered_percent.into()).help(ASSIGNED_HELP),
    LAG = number("lag", "Lag", |row| (row.1.total.counted > 0).then_some(row.1.total.sum).into()),
    TIME_LAG = number("timeLag", "Time lag", |row| time_lag_value(row.1.status())).help(TIME_LAG_HELP),
    PROGRESS = text("status", "Progress", |row| status_rank(row.1.status())).help(PROGRESS_HELP),
);

impl Row for ConsumerRow<'_> {
    /// A group in Kafka and one in ZooKeeper can have the same id.
    fn identity(&self) -> String {
        format!("{} {}", self.0.report.store().code(), self.0.report.id)
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.0.report.id)
    }
}
