//! Events for PagerDuty's Events API v2, which takes one in each request.

use cmak_model::{Secret, SeverityLevel};
use serde_json::{Map, Value, json};

use super::{LinkedMessage, one_line, subjects, time};
use crate::alerts::{NotificationItem, NotificationStatus};

const MAX_SUMMARY_BYTES: usize = 1024;

pub(super) fn events(linked: LinkedMessage, routing_key: Option<&Secret>) -> Vec<Value> {
    let actions: &[&str] = match linked.message.status {
        NotificationStatus::Firing => &["trigger"],
        NotificationStatus::Resolved => &["resolve"],
        // A test must leave no incident open.
        NotificationStatus::Test => &["trigger", "resolve"],
    };
    let mut events = Vec::new();
    for item in &linked.message.items {
        for &action in actions {
            let mut event = if action == "trigger" { description(linked, item) } else { json!({}) };
            event["routing_key"] = json!(routing_key.map(Secret::expose));
            event["event_action"] = json!(action);
            event["dedup_key"] = json!(format!("cmak-{}", item.about.id(&linked.message.cluster)));
            events.push(event);
        }
    }
    events
}

fn description(linked: LinkedMessage, item: &NotificationItem) -> Value {
    let NotificationItem { about, summary, .. } = item;
    let source = if linked.message.cluster.is_empty() { "cmak" } else { linked.message.cluster.as_str() };
    let severity = match item.level {
        SeverityLevel::Critical => "critical",
        SeverityLevel::Warning => "warning",
        SeverityLevel::Notice | SeverityLevel::Fine => "info",
    };
    let inside: Map<String, Value> =
        item.inside.iter().map(|inner| (inner.kind.clone(), json!(subjects(inner, usize::MAX)))).collect();
    let mut event = json!({
        "client": "cmak",
        "payload": {
            "summary": one_line(&format!("{source}, {}: {summary}", about.subject), MAX_SUMMARY_BYTES),
            "source": source, "severity": severity, "timestamp": time(item.since), "component": about.subject,
            "class": about.kind, "custom_details": inside,
        },
    });
    if let Some(link) = linked.link_to(about) {
        event["links"] = json!([{"href": link, "text": "Open in cmak"}]);
        event["client_url"] = json!(link);
    }
    event
}
