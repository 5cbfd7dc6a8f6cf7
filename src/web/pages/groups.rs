//! The list of groups.

use askama::Template;
use axum::response::Response;

use super::context::ClusterPage;
use super::parts::{Cell, Link, Shell, Span, Tab, Table, values};
use crate::app::{Error, PreviewOffsets};
use crate::model::{Group, Source};

/// How many of a group's topics its row names.
const TOPICS_SHOWN: usize = 2;

#[derive(Template)]
#[template(path = "groups.html")]
struct GroupsPage {
    shell: Shell,
    /// `None` when consumer polling is off.
    table: Option<Table>,
    lookup_url: String,
}

pub async fn list(page: ClusterPage) -> Response {
    page.respond(Tab::Consumers, groups(&page))
}

fn groups(page: &ClusterPage) -> Result<GroupsPage, Error> {
    let shell = page
        .shell(Tab::Consumers, "Consumers")
        .action(true, Link::new("Offset changes", page.links.path("/offsetChanges")))
        .action(page.offers::<PreviewOffsets>(), Link::new("Import offsets", page.links.path("/consumer/import")));
    let lookup_url = page.links.path("/consumer");
    if !page.managed.config.poll_consumers {
        return Ok(GroupsPage { shell, table: None, lookup_url });
    }
    let offsets = page.managed.require(&page.snapshot.offsets)?;
    let table = Table::main(page, "group", offsets.groups.values())
        .text("Group", "id", |group| {
            Span::text(values::group_name(&group.report.id)).name().link(page.links.group(&group.report.id))
        })
        .text("State", "state", |group| values::group_state(group))
        .text("Protocol", "protocol", |group| Span::text(group.report.kind.label()).name())
        .help("\"consumer\" is the protocol of KIP-848.")
        .text("Topics", "topics", |group| topics(page, group))
        .number("Members", "members", |group| values::member_count(group))
        .number("Coverage", "coverage", |group| values::coverage(group, group.least_covered_percent()))
        .help("The share of partitions that have an owner, on the topic where it is lowest.")
        .number("Lag", "lag", |group| values::total_lag(group, group.total))
        .help("Records written but not yet committed, over all partitions that have a commit.")
        .number("Coordinator", "coordinator", |group| values::coordinator(&page.links, group))
        .empty("The cluster has no group yet.")
        .build();
    Ok(GroupsPage { shell: shell.showing(&page.snapshot, &[Source::Offsets], &[]), table: Some(table), lookup_url })
}

fn topics(page: &ClusterPage, group: &Group) -> Cell {
    let named = group.topics.iter().take(TOPICS_SHOWN);
    let named = named.map(|topic| {
        Span::text(&topic.name)
            .name()
            .class("short")
            .class("item")
            .link(page.links.group_topic(&group.report.id, &topic.name))
    });
    let more = group
        .topics
        .len()
        .checked_sub(TOPICS_SHOWN)
        .filter(|&more| more > 0)
        .map(|more| Span::text(format!("and {more} more")).muted());
    named.chain(more).chain(group.topics.is_empty().then(values::none)).collect()
}
