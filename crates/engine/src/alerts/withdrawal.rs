//! Takes alerts out of the messages that wait, when a silence has come to cover them.

use std::collections::BTreeSet;
use std::time::SystemTime;

use super::{ActiveSilences, AlertState, NotificationStatus, Silence, Webhook, WebhookFormat};

impl AlertState {
    /// A webhook that thus never hears of an alert does not hear of its recovery either.
    pub fn withdraw_silenced(&mut self, webhook: &Webhook, silences: &[Silence], now: SystemTime) {
        let Some(outbox) = self.outboxes.get_mut(&webhook.name) else { return };
        // An attempt that timed out may have opened an incident, and PagerDuty ignores a recovery that it has no use for.
        let keeps_recoveries = webhook.format == WebhookFormat::PagerDuty;
        // By cluster and key, the alerts that the webhook will not have heard of.
        let mut unheard = BTreeSet::new();
        for message in outbox.messages_mut() {
            let active = ActiveSilences::new(silences, &message.cluster, now);
            message.items.retain(|item| {
                let key = (message.cluster.clone(), item.about.key());
                if message.status == NotificationStatus::Resolved {
                    return !unheard.remove(&key);
                }
                let alert = self.clusters.get_mut(&key.0).and_then(|cluster| cluster.alerts.get_mut(&key.1));
                let causes = alert.as_ref().map(|alert| alert.causes.clone()).unwrap_or_default();
                if active.covering(&item.about, &causes).is_none() {
                    return true;
                }
                if let Some(notified) = alert.and_then(|alert| alert.notified.get_mut(&webhook.name)) {
                    notified.level = item.was.map_or(notified.level, |was| was.min(notified.level));
                    notified.again = true;
                }
                if item.is_first && !keeps_recoveries {
                    unheard.insert(key);
                }
                self.changed = true;
                false
            });
        }
        outbox.drop_empty();
        for (cluster, key) in unheard {
            if let Some(alert) = self.clusters.get_mut(&cluster).and_then(|cluster| cluster.alerts.get_mut(&key)) {
                alert.notified.remove(&webhook.name);
            }
        }
    }
}
