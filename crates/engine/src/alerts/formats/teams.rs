//! An Adaptive Card for a webhook of the Workflows app in Microsoft Teams.

use std::cmp::Reverse;

use cmak_model::SeverityLevel;
use serde_json::{Value, json};

use super::LinkedMessage;
use crate::alerts::{NotificationItem, NotificationStatus};

const MAX_ALERTS: usize = 10;
/// Teams refuses a message of over 28 KB. This leaves room for the rest of the card.
const MAX_ALERT_BYTES: usize = 20_000;

pub(super) fn body(linked: LinkedMessage) -> Value {
    let mut items: Vec<_> = linked.message.items.iter().collect();
    items.sort_by_key(|item| Reverse(item.level));
    let color = match (linked.message.status, items.first().map(|item| item.level)) {
        (NotificationStatus::Resolved, _) => "Good",
        (_, Some(SeverityLevel::Critical)) => "Attention",
        (_, Some(SeverityLevel::Warning)) => "Warning",
        _ => "Default",
    };
    let title =
        json!({"type": "TextRun", "text": linked.title(), "weight": "Bolder", "size": "Medium", "color": color});
    let mut blocks = vec![paragraph(title)];
    let mut bytes = 0;
    let mut shown = 0;
    for item in items.iter().take(MAX_ALERTS) {
        let block = alert(linked, item);
        bytes += block.to_string().len();
        if bytes > MAX_ALERT_BYTES {
            break;
        }
        blocks.push(block);
        shown += 1;
    }
    if shown < items.len() {
        blocks.push(text(&format!("and {} more", items.len() - shown)));
    }
    blocks.push(paragraph(json!({"type": "TextRun", "text": linked.footer(), "isSubtle": true, "size": "Small"})));
    let card = json!({
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2",
        "msteams": {"width": "Full"}, "body": blocks,
    });
    json!({
        "type": "message",
        "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": null, "content": card}],
    })
}

fn alert(linked: LinkedMessage, item: &NotificationItem) -> Value {
    let heading = format!("{} ({})", item.about.kind, item.level.name());
    let (line, inside) = linked.chat_lines(item);
    let mut blocks = vec![paragraph(json!({"type": "TextRun", "text": heading, "weight": "Bolder"})), text(&line)];
    blocks.extend(inside.iter().map(String::as_str).map(text));
    if let Some(url) = linked.link_to(&item.about) {
        let open = json!({"type": "Action.OpenUrl", "title": "Open in cmak", "url": url});
        blocks.push(json!({"type": "ActionSet", "actions": [open]}));
    }
    json!({"type": "Container", "separator": true, "items": blocks})
}

fn text(text: &str) -> Value {
    paragraph(json!({"type": "TextRun", "text": text}))
}

/// A `TextBlock` would read a group's id as Markdown. A `TextRun` does not.
fn paragraph(run: Value) -> Value {
    json!({"type": "RichTextBlock", "spacing": "Small", "inlines": [run]})
}
