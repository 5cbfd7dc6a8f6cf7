//! The search over all clusters. `static/finder.js` shows the first rows of this page under the box in the header.

use axum::http::StatusCode;
use axum::response::Response;

use super::context::{Page, render};
use super::parts::{Cell, Notice, Span, Table, TablesPage, standing, values};
use super::{brokers, clusters, connect, map};
use crate::model::{Freshness, Level, WorkState};
use crate::web::list::Selection;
use crate::web::rows::search::{Haystack, Hit, Thing};

/// How many of the places that could not be searched are named.
const GAPS_NAMED: usize = 4;

pub async fn show(page: Page) -> Response {
    let haystack = Haystack::of(&page.app);
    let selection = Table::to_fetch(&page, "name", Selection::parse::<Hit<'_>>(&page.params, "").0);
    let hits = haystack.search(&selection, page.params.get("near"));
    let table = Table::fetched(&page, "name", selection, hits)
        .text("Name", "name", |hit| {
            name(hit).link(hit.url(&page.urls)).and(hit.detail().map(|it| Span::text(it).muted()))
        })
        .text("Kind", "kind", |hit| Span::text(hit.thing.kind()))
        .text("Cluster", "cluster", |hit| Span::text(hit.cluster()).name().class("short"))
        .text("State", "", state)
        .empty("There is no cluster to search.");
    let (mut shell, mut gaps) = (page.shell("Search"), haystack.gaps());
    if gaps.len() > GAPS_NAMED {
        let more = gaps.split_off(GAPS_NAMED).len();
        gaps.push(format!("and {more} more"));
    }
    if !gaps.is_empty() {
        shell.doubt(Notice::new(Level::Warning, "Some names may be missing:", format!("{}.", gaps.join("; "))));
    }
    render(StatusCode::OK, &TablesPage { shell, tables: vec![table.build()] })
}

fn name(hit: &Hit<'_>) -> Span {
    match hit.thing {
        Thing::Broker(_) => Span::text(format!("Broker {}", hit.name())),
        Thing::Group(_) => Span::text(values::group_name(hit.name())).name(),
        _ => Span::text(hit.name()).name(),
    }
}

/// A state that may no longer hold is left out.
fn state(hit: &Hit<'_>) -> Cell {
    let snapshot = &hit.place.snapshot;
    let unless_stale = |freshness: &Freshness, state: Cell| match freshness.failure {
        Some(_) => Span::badge("stale", Level::Notice).into(),
        None => state,
    };
    match &hit.thing {
        Thing::Cluster => clusters::status(&hit.place.managed, hit.place.managed.health(snapshot).status),
        Thing::Topic(row) => unless_stale(&snapshot.metadata.freshness, map::state(row, 1)),
        Thing::Broker(broker) => unless_stale(&snapshot.metadata.freshness, brokers::state(&broker.0)),
        Thing::Group(group) => unless_stale(
            &snapshot.offsets.freshness,
            standing::verdict(group.standing(), group.may_have_commits(group.total)),
        ),
        Thing::Connector(name, connector) => {
            let is_stale = snapshot.connect.get(*name).is_some_and(|part| part.freshness.failure.is_some());
            connect::state(if connector.has_failed() { &WorkState::Failed } else { &connector.status.state }, is_stale)
                .into()
        }
    }
}
