//! The list of brokers.

use std::collections::BTreeSet;

use askama::Template;
use axum::response::Response;
use cmak_model::{BrokerId, Feature, MeterKind, MetricsScope, PollSource};

use super::cells;
use super::traffic::traffic_table;
use super::views::ListView;
use crate::app::Error;
use crate::features::brokers::TAB;
use crate::features::brokers::demoted::demoted_brokers;
use crate::features::brokers::rows::{BrokerColumn, BrokerRow};
use crate::features::history::pages::HistoryPanel;
use crate::features::jmx_metrics::panels::{self, MetricsPanel, ONE_MINUTE};
use crate::ui::parts::values;
use crate::ui::{ClusterPage, Link, Shell, Table, View};

#[derive(Template)]
#[template(path = "brokers/brokers.html")]
struct BrokersPage {
    shell: Shell,
    table: Option<Table>,
    history: Option<HistoryPanel>,
    metrics: Option<MetricsPanel>,
}

pub async fn show(page: ClusterPage) -> Response {
    page.respond(TAB, brokers(&page).await)
}

async fn brokers(page: &ClusterPage) -> Result<BrokersPage, Error> {
    page.metadata()?;
    let view = ListView::of(page);
    let config = Link::new("Config of all brokers", page.links.path("/brokerConfig"));
    let others = [PollSource::LogDirs, PollSource::Control, PollSource::Metrics];
    let mut shell = page
        .shell(TAB, "Brokers")
        .showing(&page.snapshot, &[PollSource::Metadata], &others)
        .views(view, |view: ListView| Some(view.url(&TAB.url(&page.links))))
        .action(true, Link::new("Rolling restart", page.links.path("/roll")))
        .action(true, Link::new("What if brokers stop?", page.links.path("/whatIf")))
        .action(page.app.allows(Feature::ReadBrokerConfig), config);
    if view == ListView::Metrics {
        let metrics = MetricsPanel::new(page, &shell, MetricsScope::Cluster);
        return Ok(BrokersPage { shell, table: traffic_table(page), history: None, metrics: Some(metrics) });
    }
    let history = HistoryPanel::brokers(page).await;
    let demoted = demoted_brokers(page.app.unfiltered(), page.name()).await;
    shell.doubts(demoted.is_none().then(cells::demotions_unknown));
    let table = table(page, &shell, &demoted.unwrap_or_default());
    Ok(BrokersPage { shell, table: Some(table), history: Some(history), metrics: None })
}

fn table(page: &ClusterPage, shell: &Shell, demoted: &BTreeSet<BrokerId>) -> Table {
    let rows: Vec<_> = BrokerRow::all(&page.snapshot).collect();
    let has_racks = rows.iter().any(|row| row.broker.rack.is_some());
    let table = Table::main(page, "broker", rows)
        .note(panels::sizes_note(page, shell))
        .drawn(BrokerColumn::ID, |row| values::broker(&page.links, row.broker.id).class("strong"))
        .drawn(BrokerColumn::STATE, |row| cells::state_with_demotion(row, demoted.contains(&row.broker.id)))
        .drawn(BrokerColumn::HOST, cells::address);
    let table = if has_racks {
        table.drawn(BrokerColumn::RACK, cells::rack)
    } else {
        table.optional(|table| table.drawn(BrokerColumn::RACK, cells::rack))
    };
    let table = table
        .optional(|table| table.column(BrokerColumn::TOPICS))
        .column(BrokerColumn::REPLICAS)
        .drawn(BrokerColumn::IN_SYNC, cells::in_sync)
        .column(BrokerColumn::LEADERS)
        .column(BrokerColumn::SIZE)
        .drawn(BrokerColumn::DISK, |row| cells::disk_used(page, row.used_percent()));
    if !page.handle.config.jmx.enabled {
        return table.build();
    }
    let rate = |id: BrokerId, kind: MeterKind| panels::rate(page, kind, |metrics| metrics.of_broker(id, kind));
    table
        .drawn(BrokerColumn::BYTES_IN, |row| rate(row.broker.id, MeterKind::BytesIn))
        .help(ONE_MINUTE)
        .optional(|table| {
            table
                .drawn(BrokerColumn::BYTES_OUT, |row| rate(row.broker.id, MeterKind::BytesOut))
                .help(ONE_MINUTE)
                .drawn(BrokerColumn::MESSAGES_IN, |row| rate(row.broker.id, MeterKind::MessagesIn))
                .help(ONE_MINUTE)
                .drawn(BrokerColumn::PROCESS_CPU, |row| panels::load(page, row.broker.id, |cpu| cpu.process))
        })
        .build()
}
