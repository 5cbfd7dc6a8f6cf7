//! How a group's figures look.

use cmak_model::{Group, Lag, OffsetStorage, SeverityLevel};

use crate::features::offsets::views::storage_badge;
use crate::ui::parts::format;
use crate::ui::parts::values::{beyond_end, broker, group_name, none};
use crate::ui::{Cell, Span};
use crate::web::urls::ClusterUrls;

/// It leads to the group's page, as a whole or on one topic.
pub fn group_link(links: &ClusterUrls, group: &Group, topic: Option<&str>) -> Cell {
    let report = &group.report;
    Span::text(group_name(&report.id)).name().link(links.group_of(report, topic)).and(storage_badge(report.store()))
}

pub fn lag(lag: &Lag) -> Cell {
    match lag {
        Lag::Behind(records) => Span::integer(records).into(),
        Lag::BeyondEnd(records) => beyond_end(&format!("{} beyond the end", format::integer(records))).into(),
        Lag::NoCommit => Span::text("no commit").muted().into(),
        Lag::Unknown(cause) => Span::badge("unknown", SeverityLevel::Warning).in_place_of_unknown(cause).into(),
    }
}

pub fn member_count(group: &Group) -> Span {
    group.report.members.as_ref().map_or_else(Span::unknown, |members| Span::integer(members.len()))
}

pub fn coordinator(links: &ClusterUrls, group: &Group) -> Span {
    if group.report.store() == OffsetStorage::ZooKeeper {
        return none();
    }
    group.report.coordinator.map_or_else(|| Span::unknown("the group has no coordinator"), |id| broker(links, id))
}
