//! A cluster's state and problems, with what its alerts add to its findings.

use std::collections::BTreeMap;
use std::time::SystemTime;

use cmak_engine::alerts::{Alert, AlertKey, AlertsView, ConditionState, LAG_KIND};
use cmak_model::{ClusterStatus, FindingKind, FiringLagRule, SeverityLevel};

use super::App;
use super::cluster_handle::ClusterHandle;

impl App {
    /// As far as `handle` shows it. A silenced alert counts, since what it is about is still wrong.
    pub fn status(&self, handle: &ClusterHandle) -> ClusterStatus {
        let snapshot = handle.snapshot();
        let view = self.alerts.view();
        let of_cluster = view.alerts.iter().filter(|(cluster, _)| cluster == handle.name());
        let firing: Vec<_> = of_cluster.map(|(_, alert)| alert).filter(|alert| alert.fired_at.is_some()).collect();
        let lag_rules = self.knows_lag_rules(handle, &view).then(|| firing_lag_rules(handle, &firing));
        let mut status = ClusterStatus::of(&snapshot, handle.health(&snapshot), self.findings(handle), lag_rules);
        if firing.iter().any(|alert| is_unsettled(alert) && is_shown(handle, &alert.about)) {
            status.doubt("whether every alert is over");
        }
        status
    }

    fn knows_lag_rules(&self, handle: &ClusterHandle, view: &AlertsView) -> bool {
        let settings = &self.settings.alerts;
        let has_rules = settings.lag_rules.iter().any(|rule| rule.clusters.matches(handle.name()));
        !has_rules || (view.judged_at.is_some() && !view.is_stale(settings, SystemTime::now()))
    }
}

/// Any other alert may tell of what a limited role does not show.
fn is_shown(handle: &ClusterHandle, about: &AlertKey) -> bool {
    let group_on_topic = about.group.as_deref().zip(about.topic.as_deref());
    !handle.is_limited()
        || group_on_topic.is_some_and(|(group, topic)| handle.sees_group(group) && handle.sees_topic(topic))
}

/// An alert outlasts its finding while the data is missing, and for a while after it.
fn is_unsettled(alert: &Alert) -> bool {
    let about = &alert.about;
    let is_risk = about.is_digest() || FindingKind::parse(&about.kind).is_some_and(FindingKind::is_standing_risk);
    !is_risk && (alert.level == SeverityLevel::Critical || alert.seen == ConditionState::Unknown)
}

/// A rule's alert stands by itself, or inside that of a broker which is down.
fn firing_lag_rules(handle: &ClusterHandle, firing: &[&Alert]) -> Vec<FiringLagRule> {
    let alone = firing.iter().map(|alert| (&alert.about, alert.level, &alert.summary));
    let inner_kinds = firing.iter().flat_map(|alert| &alert.inside).filter(|kind| !kind.is_pending);
    let inside = inner_kinds.flat_map(|kind| &kind.subjects).map(|inner| (&inner.about, inner.level, &inner.summary));
    let mut rules = BTreeMap::new();
    for (about, level, summary) in alone.chain(inside) {
        let Some(name) = about.kind.strip_prefix(LAG_KIND).filter(|_| is_shown(handle, about)) else { continue };
        let (first_subject, rule) = rules.entry(name).or_insert_with(|| {
            let first = match about.group.as_deref().zip(about.topic.as_deref()) {
                Some((group, topic)) => format!("{group} on {topic}: {summary}"),
                None => summary.clone(),
            };
            (&about.subject, FiringLagRule { name: name.to_owned(), level, first, has_more: false })
        });
        rule.has_more |= **first_subject != about.subject;
    }
    rules.into_values().map(|(_, rule)| rule).collect()
}
