//! What each webhook has yet to hear of the alerts. Nothing here does I/O or reads a clock.

use std::collections::BTreeMap;
use std::time::SystemTime;

use cmak_model::SeverityLevel;

use super::alert::elapsed;
use super::{
    ActiveSilences, Alert, AlertSettings, AlertState, ClusterAlerts, ConditionState, DigestCounts, InnerKind,
    Notification, NotificationItem, NotificationStatus, Notified, Webhook,
};

/// How many subjects of each kind inside an alert a message names.
const SUBJECTS_IN_MESSAGE: usize = 10;

/// An alert as one webhook's filters show it.
struct FilteredAlert<'a> {
    alert: &'a Alert,
    webhook: &'a Webhook,
    /// `None` if the webhook takes only what is inside.
    own_level: Option<SeverityLevel>,
    inside: Vec<&'a InnerKind>,
}

/// The messages of one cluster that are being put together.
struct Round<'a> {
    cluster: &'a str,
    settings: &'a AlertSettings,
    now: SystemTime,
    items: BTreeMap<(String, NotificationStatus), Vec<NotificationItem>>,
}

impl AlertState {
    /// Queues a cluster's changes: for each webhook, at most one message of recoveries and one of alerts that fire.
    pub fn queue_notifications(
        &mut self,
        cluster: &str,
        silences: &ActiveSilences,
        settings: &AlertSettings,
        now: SystemTime,
    ) {
        let Some(ClusterAlerts { alerts, announced_at }) = self.clusters.get_mut(cluster) else { return };
        let is_due = announced_at.is_none_or(|at| elapsed(at, now) >= settings.batch);
        let mut round = Round { cluster, settings, now, items: BTreeMap::new() };
        alerts.retain(|_, alert| {
            let is_over = match alert.seen {
                ConditionState::ClearSince(at) => elapsed(at, now) >= settings.clear_after,
                seen => seen == ConditionState::Unwatched,
            };
            if is_over && is_due {
                // Whoever heard of an alert hears of its end, even during a silence.
                for (webhook, notified) in &alert.notified {
                    round.add(webhook, NotificationStatus::Resolved, NotificationItem::of(alert, notified.level));
                }
                self.changed = true;
                return false;
            }
            if is_due && alert.seen == ConditionState::Present {
                round.resolve_filtered_out(alert);
            }
            let may_fire = matches!(alert.seen, ConditionState::Present | ConditionState::Unknown);
            if silences.covering(&alert.about, &alert.causes).is_some() {
                for notified in alert.notified.values_mut() {
                    self.changed |= !notified.again;
                    notified.again = true;
                }
            } else if is_due && may_fire && alert.fired_at.is_some() {
                for webhook in &settings.webhooks {
                    round.fire(alert, webhook);
                }
            }
            true
        });
        for ((webhook, status), items) in round.items {
            *announced_at = Some(now);
            self.changed = true;
            self.outboxes.entry(webhook).or_default().push(Notification::new(cluster, status, items, now));
        }
        if alerts.is_empty() && announced_at.is_none_or(|at| elapsed(at, now) >= settings.batch) {
            self.clusters.remove(cluster);
        }
    }

    /// All that a webhook has been told is firing, one message a cluster, for a receiver that needs reminders.
    pub fn reminders(&self, webhook: &Webhook, now: SystemTime) -> Vec<Notification> {
        let reminder = |(name, cluster): (&String, &ClusterAlerts)| {
            let items = cluster.alerts.values().filter_map(|alert| {
                let notified = alert.notified.get(&webhook.name)?;
                Some(FilteredAlert::new(alert, webhook, name).item(notified.level))
            });
            Some(Notification::new(name, NotificationStatus::Firing, items.collect(), now))
                .filter(|message| !message.items.is_empty())
        };
        self.clusters.iter().filter_map(reminder).collect()
    }
}

impl Round<'_> {
    fn add(&mut self, webhook: &str, status: NotificationStatus, item: NotificationItem) {
        self.items.entry((webhook.to_owned(), status)).or_default().push(item);
    }

    /// For a webhook whose filters it no longer passes, an alert is over, and may fire anew.
    fn resolve_filtered_out(&mut self, alert: &mut Alert) {
        let settings = self.settings;
        for webhook in &settings.webhooks {
            let Some(level) = alert.notified.get(&webhook.name).map(|notified| notified.level) else { continue };
            let filtered = FilteredAlert::new(alert, webhook, self.cluster);
            if filtered.level(|inner| Some(inner.level)).is_none() {
                let holds_others = alert.about.is_digest() || alert.about.down_broker().is_some();
                let unwatched = filtered.own_level.is_none() && !holds_others;
                let item = NotificationItem { unwatched, ..NotificationItem::of(alert, level) };
                self.add(&webhook.name, NotificationStatus::Resolved, item);
                alert.notified.remove(&webhook.name);
            }
        }
    }

    /// Tells a webhook of an alert that fires, if there is news for it.
    fn fire(&mut self, alert: &mut Alert, webhook: &Webhook) {
        let filtered = FilteredAlert::new(alert, webhook, self.cluster);
        let Some(level) = filtered.level(|inner| inner.unsilenced_level) else { return };
        let before = alert.notified.get(&webhook.name);
        let digest = alert.about.is_digest().then(|| DigestCounts { at: self.now, counts: filtered.counts() });
        let last_digest = before.and_then(|before| before.digest.as_ref());
        let due_digest = last_digest.filter(|last| elapsed(last.at, self.now) >= self.settings.digest);
        let has_new_risks = due_digest.zip(digest.as_ref()).is_some_and(|(last, now)| has_grown(last, now));
        let has_news = has_new_risks || before.is_none_or(|before| before.again || level > before.level);
        if !has_news && due_digest.is_none() {
            return;
        }
        let was = before.map(|before| before.level);
        let level = was.map_or(level, |was| was.max(level));
        if has_news {
            let item = NotificationItem {
                was: was.filter(|&was| was != level),
                is_first: was.is_none(),
                ..filtered.item(level)
            };
            self.add(&webhook.name, NotificationStatus::Firing, item);
        }
        alert.notified.insert(webhook.name.clone(), Notified { level, again: false, digest });
    }
}

impl<'a> FilteredAlert<'a> {
    fn new(alert: &'a Alert, webhook: &'a Webhook, cluster: &str) -> Self {
        let is_digest = alert.about.is_digest();
        let takes_all = !is_digest && webhook.takes(cluster, &alert.about.kind);
        let takes = |inner: &InnerKind| {
            if is_digest {
                inner.level >= webhook.level && webhook.takes_in_digest(cluster, &inner.kind)
            } else {
                takes_all || webhook.takes(cluster, &inner.kind)
            }
        };
        let inside = alert.inside.iter().filter(|inner| !inner.is_pending && takes(inner)).collect();
        Self { alert, webhook, own_level: takes_all.then_some(alert.own_level.unwrap_or(alert.level)), inside }
    }

    /// `None` if it is below the webhook's level.
    fn level(&self, of_inner: impl Fn(&InnerKind) -> Option<SeverityLevel>) -> Option<SeverityLevel> {
        let levels = self.inside.iter().copied().filter_map(of_inner).chain(self.own_level);
        levels.max().filter(|&level| level >= self.webhook.level)
    }

    fn unsilenced(&self) -> impl Iterator<Item = &InnerKind> {
        self.inside.iter().copied().filter(|inner| inner.unsilenced_level.is_some())
    }

    fn counts(&self) -> BTreeMap<String, usize> {
        self.unsilenced().map(|inner| (inner.kind.clone(), inner.count)).collect()
    }

    fn item(&self, level: SeverityLevel) -> NotificationItem {
        let mut item = NotificationItem::of(self.alert, level);
        item.inside = self.unsilenced().map(|inner| inner.naming(SUBJECTS_IN_MESSAGE)).collect();
        if !item.inside.is_empty() {
            let headlines: Vec<_> = item.inside.iter().map(InnerKind::headline).collect();
            item.summary = format!("{}. {}", item.summary, headlines.join("; "));
        }
        item
    }
}

fn has_grown(last: &DigestCounts, now: &DigestCounts) -> bool {
    now.counts.iter().any(|(kind, count)| last.counts.get(kind).is_none_or(|before| count > before))
}
