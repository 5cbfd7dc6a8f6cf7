//! The table of a broker's log dirs.

use cmak_model::SeverityLevel;

use super::cells;
use crate::features::brokers::rows::BrokerRow;
use crate::ui::parts::values;
use crate::ui::{ClusterPage, Shell, Span, Table};

pub fn table(page: &ClusterPage, shell: &Shell, row: &BrokerRow<'_>) -> Table {
    let snapshot = &page.snapshot;
    let unsupported = snapshot.log_dirs.freshness.unsupported.as_deref();
    let why_none = if row.broker.live {
        "The broker has not described its log dirs."
    } else {
        "The broker is down, so it cannot describe its log dirs."
    };
    Table::plain(page, "Log dirs", row.log_dirs().unwrap_or_default())
        .note(unsupported.map_or_else(|| shell.read_ago(snapshot.log_dirs.freshness.read_at), |_| String::new()))
        .text("Path", |dir| {
            let offline = dir.error.as_ref().map(|cause| Span::badge("offline", SeverityLevel::Critical).title(cause));
            let is_cordoned = snapshot.is_dir_cordoned(row.broker.id, &dir.path);
            let cordoned = is_cordoned.then(|| Span::badge("cordoned", SeverityLevel::Notice));
            Span::text(&dir.path).code().name().and(offline.or(cordoned))
        })
        .number("Replicas", |dir| values::integer_or(dir.error.is_none().then_some(dir.replicas), "the dir is offline"))
        .number("Size", |dir| values::size(dir.error.is_none().then_some(dir.bytes)))
        .number("Free", |dir| dir.usable_bytes.map_or_else(|| Span::unknown("the broker does not say"), Span::bytes))
        .number("Disk used", |dir| cells::disk_used(page, dir.used_percent()))
        .empty(unsupported.unwrap_or(why_none))
        .build()
}
