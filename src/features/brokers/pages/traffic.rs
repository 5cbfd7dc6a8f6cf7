//! The table of each broker's JMX traffic and CPU load.

use cmak_model::{MeterKind, SeverityLevel};

use crate::features::brokers::rows::{BrokerColumn, BrokerRow};
use crate::features::jmx_metrics::panels::{ONE_MINUTE, load, metrics, rate, share};
use crate::ui::parts::values;
use crate::ui::{ClusterPage, Span, Table};

/// `None` while JMX is off.
pub fn traffic_table(page: &ClusterPage) -> Option<Table> {
    let jmx = Some(&page.handle.config.jmx).filter(|jmx| jmx.enabled)?;
    let mut table = Table::section(page, "Traffic by broker", "node", BrokerRow::all(&page.snapshot))
        .drawn(BrokerColumn::ID, |row| values::broker(&page.links, row.broker.id).class("strong"))
        .text("JMX port", |row| {
            let port = page.snapshot.jmx_port(jmx, row.broker.id);
            let cause = metrics(page).and_then(|metrics| metrics.broker(row.broker.id)).err();
            let unread = cause
                .filter(|_| row.broker.live)
                .map(|cause| Span::badge("not read", SeverityLevel::Warning).title(cause));
            values::text_or(port, "it is neither registered nor set").and(unread)
        });
    for (kind, column) in
        MeterKind::TRAFFIC.into_iter().zip([BrokerColumn::MESSAGES_IN, BrokerColumn::BYTES_IN, BrokerColumn::BYTES_OUT])
    {
        table = table
            .drawn(column, |row| rate(page, kind, |metrics| metrics.of_broker(row.broker.id, kind)))
            .help(ONE_MINUTE)
            .number("Share", |row| share(page, row.broker.id, kind))
            .help("Its part of the cluster's rate.");
    }
    let table = table
        .drawn(BrokerColumn::PROCESS_CPU, |row| load(page, row.broker.id, |cpu| cpu.process))
        .drawn(BrokerColumn::SYSTEM_CPU, |row| load(page, row.broker.id, |cpu| cpu.system));
    Some(table.build())
}
