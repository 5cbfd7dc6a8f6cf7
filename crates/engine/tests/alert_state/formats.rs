//! What PagerDuty, Teams and the others are sent.

use cmak_engine::alerts::{DeliveryFailure, WebhookFormat, bodies};
use cmak_model::{Secret, SeverityLevel};
use serde_json::{Value, json};

use crate::causes::cluster;
use crate::{Fixture, webhook};

const BROKERS_PAGE: &str = "https://cmak.example.com/kafka/clusters/c/brokers/3";

fn linking() -> Fixture {
    let mut fixture = Fixture::prompt();
    fixture.settings.console_url = Some("https://cmak.example.com/kafka".parse().unwrap());
    fixture
}

#[test]
fn every_format_links_to_the_subject_and_names_what_is_inside() {
    let mut fixture = linking();
    fixture.watch(&cluster(&[1, 2], &["1:13:1"]), 1);
    let message = fixture.deliver("all").remove(0);
    for (format, link) in [
        (WebhookFormat::Json, "/url"),
        (WebhookFormat::Json, "/alerts/0/url"),
        (WebhookFormat::Slack, "/text"),
        (WebhookFormat::Alertmanager, "/0/generatorURL"),
        (WebhookFormat::PagerDuty, "/links/0/href"),
        (WebhookFormat::Teams, "/attachments/0/content/body/1/items/3/actions/0/url"),
    ] {
        let body = fixture.body(format, &message);
        assert!(body.pointer(link).and_then(Value::as_str).is_some_and(|text| text.contains(BROKERS_PAGE)), "{body}");
        let text = body.to_string();
        assert!(text.contains("topic:t0") && text.contains("Under-replicated partitions: 1 topic"), "{text}");
    }
}

#[test]
fn pagerduty_gets_one_event_an_alert_and_resolves_it_by_the_same_key() {
    let mut fixture = Fixture::prompt();
    let mut pager = webhook("pager", WebhookFormat::PagerDuty, SeverityLevel::Warning, &["*"]);
    pager.target.routing_key = Some(Secret::new("planted"));
    assert!(!format!("{pager:?}").contains("planted"));
    fixture.warn_of(&[0, 1]);
    fixture.warn_of(&[]);
    let messages = fixture.deliver("all");
    let events: Vec<_> = messages.iter().flat_map(|it| bodies(&pager, it, &fixture.settings, fixture.now)).collect();
    let [first, second, first_end, _] = &events[..] else { panic!("{events:?}") };
    assert_eq!([&first["event_action"], &first["routing_key"]], ["trigger", "planted"]);
    let payload = ["summary", "source", "severity"].map(|key| &first["payload"][key]);
    assert_eq!(payload, ["c, topic:t0: 1 of 3 partitions", "c", "warning"]);
    assert_ne!(first["dedup_key"], second["dedup_key"]);
    assert_eq!(
        *first_end,
        json!({"routing_key": "planted", "event_action": "resolve", "dedup_key": first["dedup_key"]})
    );
}

#[test]
fn a_retry_leaves_out_the_alerts_that_were_taken() {
    let mut fixture = Fixture::prompt();
    fixture.warn_of(&[0, 1, 2]);
    let id = fixture.state.outboxes["all"].queue[0].id.clone();
    let failure = DeliveryFailure { taken: 2, ..DeliveryFailure::default() };
    fixture.state.record_delivery("all", &id, Err(failure), fixture.now);
    assert_eq!(fixture.offer(|_| true), ["Firing t2"]);
}

#[test]
fn a_card_for_teams_stays_within_its_limit_and_has_no_markdown() {
    let mut fixture = linking();
    fixture.warn_of(&(0..200).collect::<Vec<_>>());
    let mut message = fixture.deliver("all").remove(0);
    for item in &mut message.items {
        item.about.group = Some("[é](x)".repeat(200));
    }
    let body = fixture.body(WebhookFormat::Teams, &message);
    let card = &body["attachments"][0];
    assert_eq!(
        [&body["type"], &card["contentType"], &card["content"]["type"]],
        ["message", "application/vnd.microsoft.card.adaptive", "AdaptiveCard"]
    );
    let text = body.to_string();
    assert!(text.len() < 28_000 && text.contains(" more\"") && !text.contains("\"TextBlock\""), "{text}");
}
