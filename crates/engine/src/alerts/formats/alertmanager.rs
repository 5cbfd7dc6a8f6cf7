//! Alerts for Alertmanager's API v2.

use std::time::{Duration, SystemTime};

use cmak_model::SeverityLevel;
use serde_json::{Value, json};

use super::{LinkedMessage, UNWATCHED, subjects, time};
use crate::alerts::{NotificationItem, NotificationStatus};

/// Alertmanager ends an alert by itself after this many reminders have been missed.
const MISSED_REMINDERS: u32 = 15;
const TEST_LASTS: Duration = Duration::from_secs(60);

pub(super) fn body(linked: LinkedMessage, resend: Duration, now: SystemTime) -> Value {
    let message = linked.message;
    let ends = match message.status {
        NotificationStatus::Firing => now + resend * MISSED_REMINDERS,
        NotificationStatus::Resolved => message.at,
        NotificationStatus::Test => message.at + TEST_LASTS,
    };
    // The level is a label, so to Alertmanager an alert that gets worse is a new one, and the old one must end.
    let replaced = message.items.iter().filter_map(|item| Some(alert(linked, item, item.was?, message.at)));
    message.items.iter().map(|item| alert(linked, item, item.level, ends)).chain(replaced).collect()
}

fn alert(linked: LinkedMessage, item: &NotificationItem, level: SeverityLevel, ends: SystemTime) -> Value {
    let mut labels = json!({"alertname": item.about.kind, "source": "cmak", "severity": level});
    for (name, value) in [
        ("cluster", Some(&linked.message.cluster)),
        ("subject", Some(&item.about.subject)),
        ("topic", item.about.topic.as_ref()),
        ("group", item.about.group.as_ref()),
    ] {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            labels[name] = json!(value);
        }
    }
    let mut alert = json!({
        "labels": labels, "annotations": {"summary": if item.unwatched { UNWATCHED } else { &item.summary }},
        "startsAt": time(item.since.min(ends)), "endsAt": time(ends),
    });
    if !item.inside.is_empty() {
        let lines = item.inside.iter().map(|inner| format!("{}: {}", inner.kind, subjects(inner, usize::MAX)));
        alert["annotations"]["description"] = json!(lines.collect::<Vec<_>>().join("\n"));
    }
    if let Some(link) = linked.link_to(&item.about) {
        alert["generatorURL"] = json!(link);
    }
    alert
}
