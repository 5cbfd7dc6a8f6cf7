//! A broker's key figures, its charts and its addresses.

use askama::Template;
use cmak_model::SeverityLevel;

use super::views::BrokerView;
use super::{cells, topics};
use crate::app::OwnedSeriesSubject;
use crate::features::brokers::rows::BrokerRow;
use crate::features::history::pages::HistoryPanel;
use crate::ui::parts::values;
use crate::ui::{Cell, ClusterPage, LabeledValue, Span};

#[derive(Template)]
#[template(path = "brokers/overview.html")]
pub struct BrokerOverview {
    stats: Vec<LabeledValue>,
    history: HistoryPanel,
    facts: Vec<LabeledValue>,
}

impl BrokerOverview {
    pub async fn of(page: &ClusterPage, row: &BrokerRow<'_>) -> Self {
        let history = HistoryPanel::brief(page, OwnedSeriesSubject::Broker(row.broker.id)).await;
        Self { stats: stats(page, row), history, facts: facts(page, row) }
    }
}

fn stats(page: &ClusterPage, row: &BrokerRow<'_>) -> Vec<LabeledValue> {
    let load = row.broker.load;
    let faults = row.partition_faults();
    let list = BrokerView::Topics.href(page, row.broker.id);
    let counts = [
        ("Offline partitions", faults.offline, SeverityLevel::Critical, topics::OFFLINE),
        ("Under-replicated", faults.under_replicated, SeverityLevel::Warning, topics::UNDER_REPLICATED),
    ];
    let faults = counts.into_iter().filter(|&(_, count, ..)| count > 0).map(|(label, count, level, filter)| {
        let value = cells::fault_count(count, level).link(format!("{list}&show={filter}"));
        LabeledValue::new(label, value).note("with a replica here")
    });
    let figures = [
        LabeledValue::new("Replicas", Span::integer(load.replicas)),
        LabeledValue::new("In sync", cells::in_sync(row)),
        LabeledValue::new("Leaders", Span::integer(load.leaders)),
        LabeledValue::new("Size", values::size(row.bytes())),
        LabeledValue::new("Disk used", cells::disk_used(page, row.used_percent())),
    ];
    faults.chain(figures).collect()
}

fn facts(page: &ClusterPage, row: &BrokerRow<'_>) -> Vec<LabeledValue> {
    let listeners = page.snapshot.listeners(&row.broker).into_iter().map(|listener| {
        let protocol =
            if listener.name == listener.protocol { String::new() } else { format!(" ({})", listener.protocol) };
        Span::text(format!("{}://{}{protocol}", listener.name, listener.address)).code().class("line")
    });
    let mut listeners: Cell = listeners.collect();
    if listeners.0.is_empty() {
        let unsupported = page.snapshot.broker_configs.freshness.unsupported.as_deref();
        listeners = Span::unknown(unsupported.unwrap_or("the broker's config has not been read")).into();
    }
    let mut facts = vec![
        LabeledValue::new("Address", cells::address(row)),
        LabeledValue::new("Rack", cells::rack(row)),
        LabeledValue::new("Listeners", listeners),
    ];
    let jmx_port = page.snapshot.jmx_port(&page.handle.config.jmx, row.broker.id);
    facts.extend(jmx_port.map(|port| LabeledValue::new("JMX port", Span::text(port))));
    facts
}
