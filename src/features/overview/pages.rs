//! One cluster at a glance: what is wrong and what to do, then its load, its size and our polls of it.

use askama::Template;
use axum::response::Response;
use axum::routing::get;
use cmak_model::{MetricsScope, PollSource};

use super::highlights::{self, Highlight, Jobs};
use super::problems::ProblemsPanel;
use super::{TAB, facts, polls};
use crate::app::OwnedSeriesSubject;
use crate::features::clusters::commands::UpdateCluster;
use crate::features::history::pages::HistoryPanel;
use crate::features::jmx_metrics::panels::MetricsPanel;
use crate::ui::{ClusterPage, LabeledValue, Link, RunningJob, Shell, Table};
use crate::web::routes::Routes;

pub fn routes() -> Routes {
    Routes::default().cluster_page("/", get(show)).in_cmak()
}

#[derive(Template)]
#[template(path = "overview/overview.html")]
struct OverviewPage {
    shell: Shell,
    problems: ProblemsPanel,
    highlights: Vec<Highlight>,
    jobs: Vec<RunningJob>,
    size: Vec<LabeledValue>,
    history: HistoryPanel,
    /// `None` while JMX is off.
    metrics: Option<MetricsPanel>,
    facts: Vec<LabeledValue>,
    quorum: Option<Table>,
    polls: Table,
}

async fn show(page: ClusterPage) -> Response {
    let history = HistoryPanel::brief(&page, OwnedSeriesSubject::Cluster).await;
    let editable = page.offers::<UpdateCluster>() && !page.handle.declared;
    let shell = page
        .shell(TAB, page.name())
        .showing(&page.snapshot, &[PollSource::Metadata, PollSource::Offsets], &[])
        .action(editable, Link::new("Settings", page.urls.update_cluster(page.name())));
    let jobs = Jobs::of(&page);
    let view = OverviewPage {
        problems: ProblemsPanel::new(&page),
        highlights: highlights::of(&page, &jobs),
        jobs: jobs.running,
        size: facts::size(&page),
        history,
        metrics: page.handle.config.jmx.enabled.then(|| MetricsPanel::new(&page, &shell, MetricsScope::Cluster)),
        facts: facts::facts(&page),
        quorum: facts::quorum(&page),
        polls: polls::table(&page, &shell),
        shell,
    };
    page.respond(TAB, Ok(view))
}
