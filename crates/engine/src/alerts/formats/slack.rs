//! Plain text for one of Slack's incoming webhooks.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::LinkedMessage;

const ALERTS_PER_KIND: usize = 5;

pub(super) fn body(linked: LinkedMessage) -> Value {
    let mut lines = vec![linked.title()];
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for item in &linked.message.items {
        kinds.entry((Reverse(item.level), &item.about.kind)).or_default().push(item);
    }
    for ((Reverse(level), kind), items) in kinds {
        lines.push(format!("{kind} ({})", level.name()));
        for item in items.iter().take(ALERTS_PER_KIND) {
            let (line, inside) = linked.chat_lines(item);
            lines.push(format!("• {line}"));
            lines.extend(inside.into_iter().chain(linked.link_to(&item.about)).map(|line| format!("    {line}")));
        }
        let more = items.len().saturating_sub(ALERTS_PER_KIND);
        if more > 0 {
            lines.push(format!("• and {more} more"));
        }
    }
    lines.push(linked.footer());
    // Slack takes these three for markup even in plain text, so a group's id could otherwise call a whole channel.
    let text = lines.join("\n").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    json!({"text": text, "mrkdwn": false, "unfurl_links": false})
}
