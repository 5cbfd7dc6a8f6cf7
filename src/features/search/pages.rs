//! The search over all clusters. `static/finder.js` shows the first rows of this page under the box in the header.

use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::get;
use cmak_model::{ExecutionState, Freshness, SeverityLevel};

use super::rows::{SearchColumn, SearchHit, SearchIndex, SearchRow};
use crate::features::clusters::pages::list::status;
use crate::features::groups::lag_cells;
use crate::features::{brokers, connect, map};
use crate::ui::parts::values;
use crate::ui::{Cell, Notice, Page, Span, Table, TablesPage, render};
use crate::web::list::ListSelection;
use crate::web::routes::Routes;

pub fn routes() -> Routes {
    Routes::default().page("/search", get(show))
}

/// How many of the gaps in the search are named.
const GAPS_NAMED: usize = 4;

pub async fn show(page: Page) -> Response {
    let index = SearchIndex::of(&page.app);
    let selection = Table::to_fetch(&page, "name", ListSelection::parse::<SearchRow<'_>>(&page.params, "").0);
    let hits = index.search(&selection, page.params.get("near"));
    let table = Table::fetched(&page, "name", selection, hits)
        .drawn(SearchColumn::NAME, |hit| {
            name(hit).link(hit.url(&page.urls)).and(hit.detail().map(|detail| Span::text(detail).muted()))
        })
        .column(SearchColumn::KIND)
        .styled(SearchColumn::CLUSTER, |span| span.name().class("short"))
        .text("State", |hit| state(&page, hit))
        .empty("There is no cluster to search.");
    let mut shell = page.shell("Search");
    let mut gaps = index.gaps();
    if gaps.len() > GAPS_NAMED {
        let more = gaps.split_off(GAPS_NAMED).len();
        gaps.push(format!("and {more} more"));
    }
    if !gaps.is_empty() {
        shell.doubt(Notice::new(SeverityLevel::Warning, "Some names may be missing:", format!("{}.", gaps.join("; "))));
    }
    render(StatusCode::OK, &TablesPage { shell, tables: vec![table.build()] })
}

fn name(hit: &SearchRow<'_>) -> Span {
    match hit.item {
        SearchHit::Broker(_) => Span::text(format!("Broker {}", hit.name())),
        SearchHit::Group(_) => Span::text(values::group_name(hit.name())).name(),
        _ => Span::text(hit.name()).name(),
    }
}

/// A state that may no longer hold is left out.
fn state(page: &Page, hit: &SearchRow<'_>) -> Cell {
    let snapshot = &hit.searched.snapshot;
    let unless_stale = |freshness: &Freshness, state: Cell| match freshness.failure {
        Some(_) => Span::badge("stale", SeverityLevel::Notice).into(),
        None => state,
    };
    match &hit.item {
        SearchHit::Cluster => status(&hit.searched.handle, &page.app.status(&hit.searched.handle)),
        SearchHit::Topic(row) => unless_stale(&snapshot.metadata.freshness, map::pages::state(row, 1)),
        SearchHit::Broker(broker) => unless_stale(&snapshot.metadata.freshness, brokers::pages::state(&broker.row)),
        SearchHit::Group(group) => unless_stale(
            &snapshot.offsets.freshness,
            lag_cells::verdict(group.status(), group.may_have_commits(group.total)),
        ),
        SearchHit::Connector(name, connector) => {
            let is_stale = snapshot.connect.get(*name).is_some_and(|part| part.freshness.failure.is_some());
            connect::pages::state(
                if connector.has_failed() { &ExecutionState::Failed } else { &connector.status.state },
                is_stale,
            )
            .into()
        }
    }
}
