//! One topic. Its Flow and Messages tabs are features of their own.

mod config;
mod groups;
mod overview;
mod partitions;

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;
use cmak_model::{MetricsScope, PollSource, SeverityLevel};

use super::tabs::{self, TopicView};
use crate::app::{Error, OwnedSeriesSubject};
use crate::features::history::pages::HistoryPanel;
use crate::features::jmx_metrics::panels::MetricsPanel;
use crate::features::topics::TAB;
use crate::features::topics::rows::TopicRow;
use crate::ui::{ClusterPage, Notice, Shell, TablesPage, View, render};

const MAIN_SOURCES: [PollSource; 2] = [PollSource::Metadata, PollSource::Offsets];
const SLOW_SOURCES: [PollSource; 5] =
    [PollSource::TopicConfigs, PollSource::LogDirs, PollSource::Reassignments, PollSource::Znodes, PollSource::Metrics];

#[derive(Template)]
#[template(path = "topics/topic_metrics.html")]
struct MetricsPage {
    shell: Shell,
    metrics: MetricsPanel,
}

pub async fn by_path(page: ClusterPage) -> Response {
    respond(&page, page.topic_name()).await
}

pub async fn by_query(page: ClusterPage) -> Response {
    match page.params.get("name") {
        Some(name) => respond(&page, name).await,
        None => page.bad_request("Missing parameter: name"),
    }
}

pub async fn show(page: ClusterPage, name: &str) -> Response {
    respond(&page, name).await
}

async fn respond(page: &ClusterPage, name: &str) -> Response {
    let row = match find(page, name) {
        Ok(row) => row,
        Err(error) => return page.fail(TAB, &error),
    };
    let view = chosen_view(page, name);
    let mut shell = tabs::shell(page, name, view).showing(&page.snapshot, &MAIN_SOURCES, &SLOW_SOURCES);
    let Some(topic) = row.topic else {
        let detail = "The brokers no longer serve it. Kafka finishes once every broker that holds a replica is up.";
        shell.notices.push(Notice::new(SeverityLevel::Notice, "This topic is being deleted.", detail));
        return render(StatusCode::OK, &TablesPage { shell, tables: Vec::new() });
    };
    if let Some(cause) = &topic.error {
        shell.doubt(Notice::new(SeverityLevel::Warning, "The broker could not describe this topic:", &**cause));
    }
    match view {
        TopicView::Partitions => {
            render(StatusCode::OK, &TablesPage { shell, tables: vec![partitions::table(page, row)] })
        }
        TopicView::Groups => render(StatusCode::OK, &TablesPage { shell, tables: vec![groups::all(page, name)] }),
        TopicView::Config => render(StatusCode::OK, &config::view(page, shell, name)),
        TopicView::Metrics => {
            let metrics = MetricsPanel::new(page, &shell, MetricsScope::Topic(topic));
            render(StatusCode::OK, &MetricsPage { shell, metrics })
        }
        TopicView::Overview | TopicView::Flow | TopicView::Messages => {
            let history = HistoryPanel::brief(page, OwnedSeriesSubject::Topic(name.to_owned())).await;
            render(StatusCode::OK, &overview::view(page, shell, &row, topic, history))
        }
    }
}

fn find<'a>(page: &'a ClusterPage, name: &'a str) -> Result<TopicRow<'a>, Error> {
    page.metadata()?;
    TopicRow::find(&page.snapshot, name).ok_or_else(|| Error::unknown_topic(page.name(), name))
}

fn chosen_view(page: &ClusterPage, name: &str) -> TopicView {
    let is_offered =
        |view: TopicView| !matches!(view, TopicView::Flow | TopicView::Messages) && view.is_offered(page, name);
    TopicView::chosen_or_of_table(&page.params, is_offered, |table| match table {
        "" | "partition" => TopicView::Partitions,
        "group" => TopicView::Groups,
        "config" | "inherited" => TopicView::Config,
        "metrics" | "traffic-by-broker" => TopicView::Metrics,
        _ => TopicView::Overview,
    })
}
