//! A message as each kind of receiver wants it.

mod alertmanager;
mod pagerduty;
mod slack;
mod teams;

use std::time::SystemTime;

use cmak_model::{EndpointUrl, count};
use serde_json::{Value, json};

use super::{
    AlertKey, AlertSettings, InnerAlert, InnerKind, Notification, NotificationItem, NotificationStatus, Webhook,
    WebhookFormat, subject_path,
};

const UNWATCHED: &str = "No longer watched: its cluster was disabled or removed, or the settings changed.";
/// How many subjects of each kind inside an alert a chat message names.
const SUBJECTS_IN_CHAT: usize = 5;
const CHAT_LINE_BYTES: usize = 400;

/// A message, and where its links lead.
#[derive(Clone, Copy)]
struct LinkedMessage<'a> {
    message: &'a Notification,
    console_url: Option<&'a EndpointUrl>,
}

/// The body of each request that a message takes. PagerDuty gets one for each alert, in order, and the others one in all.
pub fn bodies(webhook: &Webhook, message: &Notification, settings: &AlertSettings, now: SystemTime) -> Vec<Value> {
    let linked = LinkedMessage { message, console_url: settings.console_url.as_ref() };
    match webhook.format {
        WebhookFormat::Json => vec![plain(linked)],
        WebhookFormat::Slack => vec![slack::body(linked)],
        WebhookFormat::Teams => vec![teams::body(linked)],
        WebhookFormat::Alertmanager => vec![alertmanager::body(linked, settings.resend, now)],
        WebhookFormat::PagerDuty => pagerduty::events(linked, webhook.target.routing_key.as_ref()),
    }
}

impl LinkedMessage<'_> {
    fn link_to(&self, about: &AlertKey) -> Option<String> {
        let path = match self.message.status {
            NotificationStatus::Test => "/alerts".to_owned(),
            _ => subject_path(&self.message.cluster, about),
        };
        self.console_url.map(|url| format!("{url}{path}"))
    }

    /// The page of its worst alert.
    fn link(&self) -> Option<String> {
        self.link_to(&self.message.items.iter().rev().max_by_key(|item| item.level)?.about)
    }

    fn title(&self) -> String {
        let Notification { cluster, items, status, .. } = self.message;
        match status {
            NotificationStatus::Firing => format!("FIRING on {cluster}: {}", count(items.len(), "alert")),
            NotificationStatus::Resolved => format!("RESOLVED on {cluster}: {}", count(items.len(), "alert")),
            NotificationStatus::Test => "TEST".to_owned(),
        }
    }

    /// What a chat is told of an alert: one line, and one for each kind inside it.
    fn chat_lines(&self, item: &NotificationItem) -> (String, Vec<String>) {
        let subject = &item.about.subject;
        let line = match self.message.status {
            NotificationStatus::Resolved if item.unwatched => format!("{subject}: {UNWATCHED}"),
            NotificationStatus::Resolved => subject.clone(),
            NotificationStatus::Firing | NotificationStatus::Test => format!("{subject}: {}", item.summary),
        };
        let inside = item.inside.iter().map(|inner| format!("{}: {}", inner.kind, subjects(inner, SUBJECTS_IN_CHAT)));
        (one_line(&line, CHAT_LINE_BYTES), inside.map(|line| one_line(&line, CHAT_LINE_BYTES)).collect())
    }

    fn footer(&self) -> String {
        format!("{}, message {}", time(self.message.at), self.message.id)
    }
}

fn plain(linked: LinkedMessage) -> Value {
    let message = linked.message;
    let subject = |InnerAlert { about, level, summary }: &InnerAlert| {
        json!({
            "subject": about.subject, "topic": about.topic, "group": about.group, "level": level, "summary": summary,
            "url": linked.link_to(about),
        })
    };
    let inner = |inner: &InnerKind| {
        let subjects: Value = inner.subjects.iter().map(subject).collect();
        json!({"kind": inner.kind, "level": inner.level, "count": inner.count, "subjects": subjects})
    };
    let alert = |item: &NotificationItem| {
        json!({
            "id": item.about.id(&message.cluster), "kind": item.about.kind, "subject": item.about.subject,
            "topic": item.about.topic, "group": item.about.group, "level": item.level, "summary": item.summary,
            "since": time(item.since), "unwatched": item.unwatched, "url": linked.link_to(&item.about),
            "inside": item.inside.iter().map(inner).collect::<Value>(),
        })
    };
    json!({
        "id": message.id, "status": message.status, "cluster": message.cluster, "at": time(message.at),
        "url": linked.link(), "alerts": message.items.iter().map(alert).collect::<Value>(),
    })
}

/// Such as "topic:a, topic:b and 3 more".
fn subjects(inner: &InnerKind, most: usize) -> String {
    let names: Vec<_> = inner.subjects.iter().take(most).map(|subject| subject.about.subject.as_str()).collect();
    match inner.count.saturating_sub(names.len()) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

fn one_line(text: &str, most_bytes: usize) -> String {
    text[..text.floor_char_boundary(most_bytes)].replace(char::is_control, " ")
}

fn time(at: SystemTime) -> String {
    format!("{:.3}", jiff::Timestamp::try_from(at).unwrap_or_default())
}
