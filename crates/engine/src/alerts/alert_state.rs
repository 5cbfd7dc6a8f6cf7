//! Which alerts are pending or firing, and the state of each webhook's outbox. Nothing here does I/O or reads a clock.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use cmak_model::{BrokerId, ClockJump, SeverityLevel};
use serde::{Deserialize, Serialize};

use super::alert::elapsed;
use super::contents::Observation;
use super::{
    AbsenceReason, ActiveSilences, Alert, AlertCondition, AlertKey, AlertSettings, ConditionState, DeliveryFailure,
    InnerKind, Outbox,
};

/// How many subjects of one kind get an alert each in a cluster. As many again may be silenced.
pub const MAX_SUBJECTS: usize = 200;
/// The subject of the one alert that stands for all beyond [`MAX_SUBJECTS`].
pub const OTHERS: &str = "(others)";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AlertState {
    pub clusters: BTreeMap<String, ClusterAlerts>,
    /// By webhook.
    pub outboxes: BTreeMap<String, Outbox>,
    pub judged_at: Option<SystemTime>,
    /// Tells the instance that wrote it from the others.
    pub(super) writer: String,
    /// Rises with each write.
    pub(super) revision: u64,
    /// Whether more has changed than figures in summaries, so that it must be stored before anything is sent.
    #[serde(skip)]
    pub(super) changed: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ClusterAlerts {
    pub alerts: BTreeMap<String, Alert>,
    pub(super) announced_at: Option<SystemTime>,
}

impl AlertState {
    /// Updates the alerts of a cluster from the conditions that were found in it.
    pub fn observe(
        &mut self,
        cluster: &str,
        found: Vec<AlertCondition>,
        absence: &dyn Fn(&AlertKey) -> AbsenceReason,
        silences: &ActiveSilences,
        now: SystemTime,
    ) {
        let alerts = &mut self.clusters.entry(cluster.to_owned()).or_default().alerts;
        let observation = Observation { absence, silences, now };
        let mut present = BTreeSet::new();
        for (key, condition) in limit_subjects(alerts, found, silences) {
            let AlertCondition { about, level: own_level, summary, hold, inside, causes } = condition;
            let alert = alerts.entry(key.clone()).or_insert_with(|| Alert {
                about,
                level: own_level,
                own_level: None,
                summary: String::new(),
                inside: Vec::new(),
                causes: BTreeSet::new(),
                since: now,
                fired_at: None,
                seen: ConditionState::Unknown,
                notified: BTreeMap::new(),
            });
            let inside = observation.contents(&alert.about, &alert.inside, inside);
            let lasting = inside.iter().filter(|inner| !inner.is_pending);
            let level = lasting.map(|inner| inner.level).fold(own_level, SeverityLevel::max);
            let fires = alert.fired_at.is_none() && elapsed(alert.since, now) >= hold;
            self.changed |= fires || alert.level != level || alert.seen != ConditionState::Present;
            self.changed |= !kinds_and_levels(&inside).eq(kinds_and_levels(&alert.inside));
            self.changed |= alert.causes != causes;
            if fires {
                alert.fired_at = Some(now);
            }
            alert.level = level;
            alert.own_level = (own_level != level).then_some(own_level);
            alert.summary = summary;
            alert.inside = inside;
            alert.causes = causes;
            alert.seen = ConditionState::Present;
            present.insert(key);
        }
        alerts.retain(|key, alert| {
            if present.contains(key) {
                return true;
            }
            let reason = absence(&alert.about);
            if reason == AbsenceReason::Clear {
                alert.inside.retain(|inner| observation.is_unknown(inner));
            }
            let seen = match (reason, alert.seen) {
                (AbsenceReason::Clear, _) if !alert.inside.is_empty() => ConditionState::Unknown,
                (AbsenceReason::Unknown, _) => ConditionState::Unknown,
                (AbsenceReason::Unwatched, _) => ConditionState::Unwatched,
                (AbsenceReason::Clear, clear @ ConditionState::ClearSince(_)) => clear,
                (AbsenceReason::Clear, _) => ConditionState::ClearSince(now),
            };
            self.changed |= alert.seen != seen;
            alert.seen = seen;
            alert.fired_at.is_some() || seen == ConditionState::Unknown
        });
    }

    /// Comes before each evaluation. It forgets the webhooks that are no longer set, drops old messages, and queues
    /// rejected ones again.
    pub fn prune(&mut self, settings: &AlertSettings, now: SystemTime) {
        // The clock was set back while cmak was stopped, or the last sender's was ahead.
        if let Some(from) = self.judged_at.filter(|&judged_at| judged_at > now) {
            self.follow_clock(ClockJump { from, to: now });
        }
        let is_set = |name: &String| settings.webhook(name).is_some();
        self.outboxes.retain(|name, _| is_set(name));
        for alert in self.clusters.values_mut().flat_map(|cluster| cluster.alerts.values_mut()) {
            alert.notified.retain(|name, _| is_set(name));
        }
        for outbox in self.outboxes.values_mut() {
            self.changed |= outbox.expire(now);
            self.changed |= outbox.requeue_rejected_if_due(now);
        }
    }

    /// Moves every time along with a clock that has been set, so that nothing becomes due sooner or later than it was.
    pub fn follow_clock(&mut self, jump: ClockJump) {
        self.changed = true;
        if let Some(time) = &mut self.judged_at {
            jump.apply(time);
        }
        for cluster in self.clusters.values_mut() {
            if let Some(time) = &mut cluster.announced_at {
                jump.apply(time);
            }
            for alert in cluster.alerts.values_mut() {
                jump.apply(&mut alert.since);
                if let Some(time) = &mut alert.fired_at {
                    jump.apply(time);
                }
                if let ConditionState::ClearSince(time) = &mut alert.seen {
                    jump.apply(time);
                }
                for inner in &mut alert.inside {
                    jump.apply(&mut inner.since);
                }
                for digest in alert.notified.values_mut().filter_map(|notified| notified.digest.as_mut()) {
                    jump.apply(&mut digest.at);
                }
            }
        }
        self.outboxes.values_mut().for_each(|outbox| outbox.follow_clock(jump));
    }

    /// Records that a webhook has passed a test: it is not failing, and what waits for it is due at once.
    pub fn pass_test(&mut self, webhook: &str, now: SystemTime) {
        self.record_delivery(webhook, "", Ok(()), now);
    }

    /// Records how the sending of a message ended.
    pub fn record_delivery(
        &mut self,
        webhook: &str,
        message: &str,
        outcome: Result<(), DeliveryFailure>,
        now: SystemTime,
    ) {
        self.changed = true;
        if self.outboxes.entry(webhook.to_owned()).or_default().record_delivery(message, outcome, now) {
            let alerts = self.clusters.values_mut().flat_map(|cluster| cluster.alerts.values_mut());
            alerts.filter_map(|alert| alert.notified.get_mut(webhook)).for_each(|notified| notified.again = true);
        }
    }
}

fn kinds_and_levels(inside: &[InnerKind]) -> impl Iterator<Item = (&str, SeverityLevel)> {
    inside.iter().map(|inner| (inner.kind.as_str(), inner.level))
}

/// Gives each condition its key, and folds those for which there is no room into one a kind.
fn limit_subjects(
    alerts: &BTreeMap<String, Alert>,
    mut found: Vec<AlertCondition>,
    silences: &ActiveSilences,
) -> Vec<(String, AlertCondition)> {
    // The number of alerts, by kind and by whether they are silenced.
    let mut counts = BTreeMap::<(String, bool), usize>::new();
    let bucket = |about: &AlertKey, causes: &BTreeSet<BrokerId>| {
        (about.kind.clone(), silences.covering(about, causes).is_some())
    };
    for alert in alerts.values().filter(|alert| alert.about.subject != OTHERS) {
        *counts.entry(bucket(&alert.about, &alert.causes)).or_default() += 1;
    }
    found.sort_by_key(|condition| Reverse(condition.level));
    let mut admitted = Vec::new();
    // By kind, the conditions that have no room, the worst first.
    let mut left_over = BTreeMap::<String, Vec<AlertCondition>>::new();
    for condition in found {
        let key = condition.about.key();
        if !alerts.contains_key(&key) {
            let (kind, is_silenced) = bucket(&condition.about, &condition.causes);
            let count = counts.entry((kind.clone(), is_silenced)).or_default();
            if *count >= MAX_SUBJECTS {
                // Under a silence that covers the rest too, leaving these out would end that alert as if they were well.
                let rest = AlertKey { kind: kind.clone(), subject: OTHERS.to_owned(), ..AlertKey::default() };
                if !is_silenced || silences.covering(&rest, &condition.causes).is_some() {
                    left_over.entry(kind).or_default().push(condition);
                }
                continue;
            }
            *count += 1;
        }
        admitted.push((key, condition));
    }
    for (kind, rest) in left_over {
        let count = rest.len();
        let is_explained = rest.iter().all(|condition| !condition.causes.is_empty());
        let causes = rest.iter().filter(|_| is_explained).flat_map(|condition| &condition.causes).copied().collect();
        let Some(worst) = rest.into_iter().next() else { continue };
        let about = AlertKey { kind, subject: OTHERS.to_owned(), ..AlertKey::default() };
        let summary = format!("{count} more of this kind, such as {}: {}", worst.about.subject, worst.summary);
        admitted.push((about.key(), AlertCondition { about, summary, causes, ..worst }));
    }
    admitted
}
