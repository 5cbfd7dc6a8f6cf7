//! One broker's page, which shows one of its views.

use askama::Template;
use axum::response::Response;
use cmak_model::{BrokerId, MetricsScope, PollSource};

use super::overview::BrokerOverview;
use super::views::BrokerView;
use super::{heading, log_dirs, topics};
use crate::app::Error;
use crate::features::broker_config::pages::broker_keys_page;
use crate::features::brokers::TAB;
use crate::features::brokers::rows::BrokerRow;
use crate::features::jmx_metrics::panels::MetricsPanel;
use crate::features::leaders::pages::maintenance::MaintenancePanel;
use crate::ui::{BrokerInPath, ClusterPage, Shell, Table, TablesPage};

/// Only the part that the view shows is set.
#[derive(Template)]
#[template(path = "brokers/broker.html")]
struct BrokerPage {
    shell: Shell,
    overview: Option<BrokerOverview>,
    table: Option<Table>,
    metrics: Option<MetricsPanel>,
    maintenance: Option<MaintenancePanel>,
}

pub async fn show(page: ClusterPage, BrokerInPath(id): BrokerInPath) -> Response {
    page.respond(TAB, broker_page(&page, id).await)
}

/// It asks the broker when it is loaded, and so does not refresh itself.
pub async fn config(page: ClusterPage, BrokerInPath(id): BrokerInPath) -> Response {
    page.respond(TAB, config_page(&page, id).await)
}

async fn broker_page(page: &ClusterPage, id: BrokerId) -> Result<BrokerPage, Error> {
    let row = find(page, id)?;
    let view = BrokerView::of(page);
    let others = [PollSource::LogDirs, PollSource::BrokerConfigs, PollSource::Control, PollSource::Metrics];
    let mut shell = heading::shell(page, &row, view).await.showing(&page.snapshot, &[PollSource::Metadata], &others);
    // An alert about the broker links here, so its fault comes before the polls' troubles, which it may have caused.
    if let Some(fault) = heading::fault_notice(&row) {
        shell.notices.insert(0, fault);
    }
    let mut shown = BrokerPage { shell, overview: None, table: None, metrics: None, maintenance: None };
    match view {
        BrokerView::Overview | BrokerView::Config => shown.overview = Some(BrokerOverview::of(page, &row).await),
        BrokerView::Topics => shown.table = Some(topics::table(page, id)?),
        BrokerView::LogDirs => shown.table = Some(log_dirs::table(page, &shown.shell, &row)),
        BrokerView::Metrics => shown.metrics = Some(MetricsPanel::new(page, &shown.shell, MetricsScope::Broker(id))),
        BrokerView::Maintenance => shown.maintenance = Some(MaintenancePanel::of(page, id).await),
    }
    Ok(shown)
}

async fn config_page(page: &ClusterPage, id: BrokerId) -> Result<TablesPage, Error> {
    let row = find(page, id)?;
    let shell = heading::shell(page, &row, BrokerView::Config).await;
    broker_keys_page(page, id, shell.help("broker-config")).await
}

fn find(page: &ClusterPage, id: BrokerId) -> Result<BrokerRow<'_>, Error> {
    page.metadata()?;
    BrokerRow::find(&page.snapshot, id)
        .ok_or_else(|| Error::UnknownBroker { cluster: page.name().to_owned(), broker: id })
}
