//! From a cluster's findings and lag to the conditions that alerts follow.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use cmak_model::{BrokerId, Finding, FindingKind, FindingStatus, FindingSubject, Findings, SeverityLevel, Snapshot};

use super::lag_rules::LagView;
use super::{AbsenceReason, AlertCondition, AlertKey, AlertSettings, ClusterAlerts, DIGEST_KIND, OTHERS, Outage};

const MAX_SUMMARY_BYTES: usize = 500;

pub struct MonitoredClusters {
    pub enabled: BTreeMap<String, MonitoredCluster>,
    /// Whether a cluster that is not among them is certainly gone or disabled.
    pub is_complete: bool,
}

pub struct MonitoredCluster {
    pub snapshot: Arc<Snapshot>,
    /// `None` where there is no webhook to send them to.
    pub findings: Option<Arc<Findings>>,
    pub polls_groups: bool,
}

/// Applies the alert settings to one cluster.
pub struct ConditionEvaluator<'a> {
    pub cluster: &'a str,
    pub monitored: &'a MonitoredCluster,
    pub settings: &'a AlertSettings,
}

impl ConditionEvaluator<'_> {
    /// What fresh data shows to be wrong. `open` are the alerts that the cluster has so far.
    pub fn conditions(&self, open: Option<&ClusterAlerts>) -> Vec<AlertCondition> {
        let mut found = Vec::new();
        for rule in self.settings.lag_rules.iter().filter(|rule| rule.clusters.matches(self.cluster)) {
            found.extend(LagView::of(&self.monitored.snapshot).iter().flat_map(|view| view.breaches(rule)));
        }
        let Some(findings) = &self.monitored.findings else { return found };
        let alerts = || open.into_iter().flat_map(|open| open.alerts.values());
        let outage =
            Outage::new(&self.monitored.snapshot, &alerts().filter_map(|alert| alert.about.down_broker()).collect());
        for (kind, result) in findings.kinds().filter(|(_, result)| !result.is_stale()) {
            let is_of_outage = kind == FindingKind::BrokerDown || outage.may_explain(kind);
            let least = if is_of_outage { Some(SeverityLevel::Notice) } else { self.least_level(kind) };
            found.extend(self.conditions_from(result.found(), least));
        }
        if !findings.kind(FindingKind::BrokerDown).is_stale() {
            let sent = alerts().filter(|alert| !alert.notified.is_empty()).map(|alert| alert.about.key());
            found = self.group_by_broker(found, &outage, &sent.collect());
            // A broker that is stopping, stuck, or back before it was seen down is live, and has no alert.
            let any_broker = Outage::of_any_broker(&self.monitored.snapshot);
            for condition in &mut found {
                condition.causes = any_broker.causes(&condition.about).unwrap_or_default();
            }
        }
        found.retain(|condition| self.is_wanted(condition));
        found.extend(self.digest(findings));
        found
    }

    /// For an alert that is not among [`ConditionEvaluator::conditions`].
    pub fn absence(&self, about: &AlertKey) -> AbsenceReason {
        let clear_if = |is_known| if is_known { AbsenceReason::Clear } else { AbsenceReason::Unknown };
        if let Some(rule) = self.settings.lag_rules.iter().find(|rule| rule.kind == about.kind) {
            if !rule.clusters.matches(self.cluster) || !self.monitored.polls_groups {
                return AbsenceReason::Unwatched;
            }
            let view = LagView::of(&self.monitored.snapshot);
            return view.map_or(AbsenceReason::Unknown, |view| view.absence(rule, about));
        }
        let Some(findings) = &self.monitored.findings else { return AbsenceReason::Unwatched };
        if about.is_digest() {
            let is_watched = findings.kinds().any(|(kind, _)| self.least_digest_level(kind).is_some());
            return if is_watched { AbsenceReason::Clear } else { AbsenceReason::Unwatched };
        }
        // A broker's alert may be there only for what is inside it.
        let is_watched = |&kind: &FindingKind| {
            kind == FindingKind::BrokerDown || self.least_level(kind).or(self.least_digest_level(kind)).is_some()
        };
        let Some(kind) = FindingKind::parse(&about.kind).filter(is_watched) else { return AbsenceReason::Unwatched };
        match FindingSubject::parse(&about.subject) {
            Some(subject) => match findings.status(kind, &subject) {
                FindingStatus::Unknown(_) => AbsenceReason::Unknown,
                // It is still there, but no webhook asks for this kind of risk by itself any more.
                FindingStatus::Found(_) if kind.is_standing_risk() && self.least_level(kind).is_none() => {
                    AbsenceReason::Unwatched
                }
                FindingStatus::Found(_) | FindingStatus::Clear => AbsenceReason::Clear,
            },
            None if about.subject == OTHERS => clear_if(findings.kind(kind).gap().is_none()),
            None => AbsenceReason::Unwatched,
        }
    }

    /// Moves what brokers explain inside their conditions. An alert whose key is in `sent` stays by itself, since its
    /// end would be taken for a recovery.
    fn group_by_broker(
        &self,
        found: Vec<AlertCondition>,
        outage: &Outage,
        sent: &BTreeSet<String>,
    ) -> Vec<AlertCondition> {
        let mut alone = Vec::new();
        let mut inside = BTreeMap::<BrokerId, Vec<AlertCondition>>::new();
        for mut condition in found {
            let Some(causes) = outage.causes(&condition.about).filter(|_| !sent.contains(&condition.about.key()))
            else {
                alone.push(condition);
                continue;
            };
            // The broker's alert does the waiting for findings. A lag rule keeps its own time.
            if FindingKind::parse(&condition.about.kind).is_some() {
                condition.hold = Duration::ZERO;
            }
            for broker in causes {
                inside.entry(broker).or_default().push(condition.clone());
            }
        }
        for (broker, inside) in inside {
            let about = AlertKey::of(FindingKind::BrokerDown, &FindingSubject::Broker(broker));
            match alone.iter_mut().find(|condition| condition.about == about) {
                Some(down) => down.inside = inside,
                None => alone.push(AlertCondition {
                    about,
                    level: FindingKind::BrokerDown.level(),
                    summary: "The broker was down, and is catching up".to_owned(),
                    hold: self.settings.hold,
                    inside,
                    causes: BTreeSet::new(),
                }),
            }
        }
        alone
    }

    fn digest(&self, findings: &Findings) -> Option<AlertCondition> {
        let current = findings.kinds().filter(|(_, result)| !result.is_stale());
        let risks =
            current.flat_map(|(kind, result)| self.conditions_from(result.found(), self.least_digest_level(kind)));
        let inside: Vec<_> = risks.map(|risk| AlertCondition { hold: Duration::ZERO, ..risk }).collect();
        let subject = FindingSubject::Cluster.key();
        (!inside.is_empty()).then(|| AlertCondition {
            about: AlertKey { kind: DIGEST_KIND.to_owned(), subject, ..AlertKey::default() },
            level: SeverityLevel::Notice,
            summary: "Standing risks".to_owned(),
            hold: self.settings.hold,
            inside,
            causes: BTreeSet::new(),
        })
    }

    /// A finding that no webhook would be told of is no alert.
    fn is_wanted(&self, condition: &AlertCondition) -> bool {
        let Some(kind) = FindingKind::parse(&condition.about.kind) else { return true };
        let level = condition.inside.iter().map(|inner| inner.level).fold(condition.level, SeverityLevel::max);
        self.least_level(kind).is_some_and(|least| level >= least)
            || condition.inside.iter().any(|inner| self.is_wanted(inner))
    }

    fn least_level(&self, kind: FindingKind) -> Option<SeverityLevel> {
        let webhooks = self.settings.webhooks.iter().filter(|webhook| webhook.takes(self.cluster, kind.key()));
        webhooks.map(|webhook| webhook.level).min()
    }

    fn least_digest_level(&self, kind: FindingKind) -> Option<SeverityLevel> {
        let webhooks = self.settings.webhooks.iter().filter(|_| kind.is_standing_risk());
        webhooks.filter(|webhook| webhook.takes_in_digest(self.cluster, kind.key())).map(|webhook| webhook.level).min()
    }

    /// Those of at least a level, and none without one.
    fn conditions_from(&self, found: &[Finding], least: Option<SeverityLevel>) -> Vec<AlertCondition> {
        let wanted = found.iter().take_while(|finding| least.is_some_and(|least| finding.level >= least));
        wanted.map(|finding| self.condition(finding)).collect()
    }

    fn condition(&self, Finding { kind, subject, level, detail }: &Finding) -> AlertCondition {
        let mut summary = format!("{}: {detail}", kind.title());
        summary.truncate(summary.floor_char_boundary(MAX_SUMMARY_BYTES));
        let about = AlertKey::of(*kind, subject);
        let hold = self.settings.hold;
        AlertCondition { about, level: *level, summary, hold, inside: Vec::new(), causes: BTreeSet::new() }
    }
}
