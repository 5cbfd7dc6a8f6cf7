//! The list of groups.

use askama::Template;
use axum::response::Response;
use cmak_model::{Feature, Group, KafkaVersion, PollSource, SeverityLevel};

use crate::app::Error;
use crate::features::groups::rows::GroupColumn;
use crate::features::groups::{TAB, cells};
use crate::features::offsets::commands::PreviewOffsets;
use crate::ui::parts::values;
use crate::ui::{Cell, ClusterPage, Link, Notice, Shell, Span, Table};

/// How many of a group's topics its row names.
const TOPICS_SHOWN: usize = 1;

#[derive(Template)]
#[template(path = "groups/groups.html")]
struct GroupsPage {
    shell: Shell,
    /// `None` when consumer polling is off.
    table: Option<Table>,
    lookup_url: String,
    has_zookeeper: bool,
}

pub async fn list(page: ClusterPage) -> Response {
    page.respond(TAB, groups(&page))
}

fn groups(page: &ClusterPage) -> Result<GroupsPage, Error> {
    let shell = page
        .shell(TAB, TAB.label)
        .action(page.app.allows(Feature::ReadTransactions), Link::new("Transactions", page.links.path("/transactions")))
        .action(page.app.allows(Feature::GroupManager), Link::new("Offset changes", page.links.path("/offsetChanges")))
        .action(page.offers::<PreviewOffsets>(), Link::new("Import offsets", page.links.path("/consumer/import")));
    let lookup_url = page.links.path("/consumer");
    let has_zookeeper = page.handle.config.zk_hosts.is_some();
    if !page.handle.config.poll_consumers {
        return Ok(GroupsPage { shell, table: None, lookup_url, has_zookeeper });
    }
    let offsets = page.handle.require(&page.snapshot.offsets)?;
    let table = Table::main(page, "group", offsets.all_groups())
        .drawn(GroupColumn::ID, |group| cells::group_link(&page.links, group, None))
        .drawn(GroupColumn::STATE, |group| values::group_state(group))
        .drawn(GroupColumn::LAG, |group| values::total_lag(group, group.total))
        .lag_status(GroupColumn::TIME_LAG, GroupColumn::PROGRESS, |group| {
            (group.status(), group.may_have_commits(group.total))
        })
        .drawn(GroupColumn::MEMBERS, |group| cells::member_count(group))
        .drawn(GroupColumn::TOPICS, |group| topics(page, group))
        .optional(|table| {
            table
                .styled(GroupColumn::PROTOCOL, Span::name)
                .drawn(GroupColumn::ASSIGNED, |group| values::coverage(group, group.least_covered_percent()))
                .drawn(GroupColumn::COORDINATOR, |group| cells::coordinator(&page.links, group))
                .column(GroupColumn::STORAGE)
        })
        .empty(if offsets.group_count().missing.is_some() {
            "No group was found, but some may be missing."
        } else if page.handle.config.filter_consumers {
            "The cluster has no group yet, or only unused ones, which its settings leave out."
        } else {
            "The cluster has no group yet."
        })
        .build();
    let mut shell = shell.showing(&page.snapshot, &[PollSource::Offsets], &[]);
    // Up to 0.8.2 every consumer registers there, and most do up to 0.10.
    if !has_zookeeper && page.snapshot.broker_versions().oldest < KafkaVersion::V0_11 {
        let detail = "Add zk-hosts to the cluster's settings to see them.";
        shell.doubt(Notice::new(SeverityLevel::Notice, "Groups in ZooKeeper are not listed.", detail));
    }
    Ok(GroupsPage { shell, table: Some(table), lookup_url, has_zookeeper })
}

fn topics(page: &ClusterPage, group: &Group) -> Cell {
    let shown = page.at_most(TOPICS_SHOWN);
    let named = group.topics.iter().take(shown).map(|topic| {
        let href = page.links.group_of(&group.report, Some(&topic.name));
        Span::text(&topic.name).name().class("short").class("item").link(href)
    });
    let left_out = group.topics.len().saturating_sub(shown);
    let more = (left_out > 0).then(|| Span::text(format!("and {left_out} more")).muted());
    named.chain(more).chain(group.topics.is_empty().then(values::none)).collect()
}
