//! All clusters, trouble first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;
use cmak_model::{ClusterProblem, ClusterStatus, HealthFault, HealthFaultKind, ResourceScope, SeverityLevel};

use crate::access::Need;
use crate::app::ClusterHandle;
use crate::features::clusters::commands::{AddCluster, UpdateCluster};
use crate::features::clusters::rows::{ClusterColumn, ClusterRow};
use crate::features::{brokers, groups, topics};
use crate::ui::parts::values;
use crate::ui::shell::status::badge;
use crate::ui::{Cell, Link, Notice, Page, Shell, Span, Table, render};
use crate::web::urls::ClusterUrls;

const PROBLEMS_NAMED: usize = 3;

#[derive(Template)]
#[template(path = "clusters/clusters.html")]
struct ClustersPage {
    shell: Shell,
    /// `None` if there is no cluster.
    table: Option<Table>,
    /// Whether there may be clusters that the user has no role on.
    restricted: bool,
}

pub async fn list(page: Page) -> Response {
    let may_edit = |row: &ClusterRow| {
        !row.handle.declared
            && page.app.allows(Need::command_on::<UpdateCluster>(row.handle.name(), &ResourceScope::Cluster))
    };
    let mut shell = Shell { live: true, ..page.shell("Clusters") }.action(
        page.app.allows(Need::command_on::<AddCluster>("", &ResourceScope::Cluster)),
        Link::new("Add cluster", page.urls.path("/addCluster")).primary(),
    );
    shell.doubts(trouble_with_state(&page));
    let (rows, statuses) = rows_with_statuses(&page);
    // The one action is to add a cluster, and there is nothing else to say.
    if rows.is_empty() && !shell.actions.is_empty() && shell.notices.is_empty() {
        return super::settings::first_form(&page);
    }
    if !rows.is_empty() {
        shell.actions.insert(0, Link::new("Findings", page.urls.path("/findings")));
    }
    let why_unknown =
        |row: &ClusterRow| if row.handle.config.enabled { values::NOT_READ } else { "the cluster is disabled" };
    let count = |row: &ClusterRow, value| values::integer_or(value, why_unknown(row));
    let table = (!rows.is_empty()).then(|| {
        Table::main(&page, "cluster", rows)
            .drawn(ClusterColumn::NAME, |row| name(&page, row, may_edit(row)))
            .drawn(ClusterColumn::STATUS, |row| status(&row.handle, &statuses[row.handle.name()]))
            .text("Problems", |row| problems(&page, row, &statuses[row.handle.name()]))
            .drawn(ClusterColumn::BROKERS, |row| count(row, row.live_brokers()))
            .drawn(ClusterColumn::TOPICS, |row| count(row, row.topics()))
            .drawn(ClusterColumn::PARTITIONS, |row| count(row, row.partitions()))
            .drawn(ClusterColumn::GROUPS, |row| {
                if row.handle.config.poll_consumers {
                    values::group_count(row.groups(), why_unknown(row))
                } else {
                    Span::unknown("consumer polling is off")
                }
            })
            .optional(|table| table.text("Address", |row| Span::text(row.address()).code().name().class("short")))
            .number("Data age", |row| {
                values::duration_or(shell.age_of(&row.snapshot.metadata.freshness), values::NOT_READ).muted()
            })
            .help("How old the figures of this row are.")
            .text("", |row| {
                Cell::from_iter(
                    may_edit(row).then(|| Span::text("Settings").link(page.urls.update_cluster(row.handle.name()))),
                )
            })
            .stacked()
            .build()
    });
    let restricted = !page.app.rights().grants().iter().any(|grant| grant.clusters.is_all());
    render(StatusCode::OK, &ClustersPage { shell, table, restricted })
}

/// The list is sorted and filtered by the state in each cluster's header, which also counts findings and lag rules.
fn rows_with_statuses(page: &Page) -> (Vec<ClusterRow>, BTreeMap<String, ClusterStatus>) {
    let mut rows = ClusterRow::all(&page.app);
    let mut statuses = BTreeMap::new();
    for row in &mut rows {
        let status = page.app.status(&row.handle);
        row.health.status = status.state;
        statuses.insert(row.handle.name().to_owned(), status);
    }
    rows.sort_by_key(|row| Reverse(row.health.status));
    (rows, statuses)
}

pub fn trouble_with_state(page: &Page) -> Option<Notice> {
    page.app.state_error().map(|cause| {
        let detail = format!("Clusters that are stored there may be missing, and cannot be changed: {cause}.");
        Notice::new(SeverityLevel::Critical, "The state in ZooKeeper cannot be read.", detail)
    })
}

pub fn status(handle: &ClusterHandle, status: &ClusterStatus) -> Cell {
    badge(status).and(handle.is_limited().then(values::partial_view))
}

fn name(page: &Page, row: &ClusterRow, may_edit: bool) -> Cell {
    let name = row.handle.name();
    let config = &row.handle.config;
    let span = Span::text(name).name().class("strong");
    let span = if config.enabled {
        span.link(page.urls.cluster(name).overview())
    } else if may_edit {
        span.link(page.urls.update_cluster(name))
    } else {
        span
    };
    span.and(config.read_only.then(|| Span::badge("read-only", SeverityLevel::Notice)))
}

fn problems(page: &Page, row: &ClusterRow, status: &ClusterStatus) -> Cell {
    if let Some(failure) = &row.snapshot.metadata.freshness.failure {
        return Span::text(&failure.cause).class("wrap").into();
    }
    let links = page.urls.cluster(row.handle.name());
    let fault =
        |fault: &HealthFault| Span::text(fault.headline()).flag(fault.kind.level()).link(fault_url(&links, fault.kind));
    let most = page.at_most(PROBLEMS_NAMED);
    let named = status.problems.iter().take(most).map(|problem| match problem {
        ClusterProblem::Fault(it) => fault(it),
        _ => Span::text(status.headline(problem)).flag(problem.level()).link(links.overview()),
    });
    let unnamed = status.problems.len().saturating_sub(most);
    let more = (unnamed > 0).then(|| Span::text(format!("and {unnamed} more")).link(links.overview()));
    let overdue = status.remarks.iter().filter(|it| it.kind == HealthFaultKind::PollsOverdue).map(fault);
    named.chain(more).chain(overdue).map(|span| span.class("line").class("wrap")).collect()
}

/// The list of what a fault counts.
pub fn fault_url(links: &ClusterUrls, kind: HealthFaultKind) -> String {
    let tab = match kind {
        HealthFaultKind::NoController => return links.path("#controller"),
        HealthFaultKind::PollsOverdue => return links.overview(),
        HealthFaultKind::BrokersDown | HealthFaultKind::BrokersSilent | HealthFaultKind::LogDirsOffline => brokers::TAB,
        HealthFaultKind::Topics(_) => topics::TAB,
        HealthFaultKind::GroupsUnknownLag | HealthFaultKind::GroupsBeyondEnd => groups::TAB,
    };
    format!("{}?show={}", tab.url(links), kind.key())
}
