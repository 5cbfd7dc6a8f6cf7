//! The cells that tables of brokers share.

use cmak_model::SeverityLevel;

use crate::features::brokers::rows::BrokerRow;
use crate::ui::parts::values;
use crate::ui::{Cell, ClusterPage, Notice, Span};

const NEVER_SEEN: &str = "the broker has not been seen alive";

pub fn state(row: &BrokerRow<'_>) -> Cell {
    let live = (row.broker.live && !row.is_silent()).then(|| Span::badge("live", SeverityLevel::Fine));
    let controller = row.is_controller().then(|| Span::badge("controller", SeverityLevel::Notice));
    let cordoned = row.is_cordoned().then(|| Span::badge("cordoned", SeverityLevel::Notice));
    live.into_iter().chain(fault_badges(row)).chain(controller).chain(cordoned).collect()
}

pub fn state_with_demotion(row: &BrokerRow<'_>, is_demoted: bool) -> Cell {
    let demoted = is_demoted.then(|| Span::badge("demoted", SeverityLevel::Warning));
    state(row).0.into_iter().chain(demoted).collect()
}

pub fn demotions_unknown() -> Notice {
    let detail = "cmak cannot read its own state, so a demoted broker is not marked.";
    Notice::new(SeverityLevel::Warning, "Demotions are not known:", detail)
}

pub fn fault_badges(row: &BrokerRow<'_>) -> impl Iterator<Item = Span> + use<> {
    let faults = [
        (!row.broker.live, "down", SeverityLevel::Critical),
        (row.broker.live && row.is_silent(), "not answering", SeverityLevel::Warning),
        (row.has_offline_dir(), "log dir offline", SeverityLevel::Critical),
    ];
    faults.into_iter().filter(|&(present, ..)| present).map(|(_, label, level)| Span::badge(label, level))
}

pub fn address(row: &BrokerRow<'_>) -> Span {
    row.broker.address.as_ref().map_or_else(|| Span::unknown(NEVER_SEEN), |address| Span::text(address).code().name())
}

pub fn rack(row: &BrokerRow<'_>) -> Span {
    match (&row.broker.rack, &row.broker.address) {
        (Some(rack), _) => Span::text(rack).name(),
        (None, Some(_)) => values::none(),
        (None, None) => Span::unknown(NEVER_SEEN),
    }
}

pub fn in_sync(row: &BrokerRow<'_>) -> Span {
    values::in_sync(row.broker.load.in_sync, row.broker.load.replicas)
}

pub fn disk_used(page: &ClusterPage, percent: Option<i64>) -> Span {
    let limits = &page.app.settings().findings;
    let meter = |percent| Span::meter(percent, limits.disk_warning_percent, limits.disk_critical_percent);
    percent.map_or_else(|| Span::unknown("the broker does not say"), meter)
}

/// A count of what is wrong, which is flagged unless it is zero.
pub fn fault_count(count: usize, level: SeverityLevel) -> Span {
    Span::integer(count).flag(if count > 0 { level } else { SeverityLevel::Fine })
}
