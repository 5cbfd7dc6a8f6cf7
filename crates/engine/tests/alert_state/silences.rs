//! Silences on a broker, on what is inside its alert, and on messages that wait.

use cmak_engine::alerts::{AbsenceReason, ActiveSilences, AlertKey, MAX_SUBJECTS, WebhookFormat};
use cmak_model::SeverityLevel;

use crate::causes::cluster;
use crate::{Fixture, webhook};

#[test]
fn a_brokers_silence_covers_what_is_inside_also_while_it_catches_up() {
    let mut fixture = Fixture::prompt();
    fixture.settings.webhooks.push(webhook("it", WebhookFormat::Json, SeverityLevel::Warning, &["under-replicated"]));
    fixture.silence("broker:3", 3600);
    fixture.watch(&cluster(&[1, 2], &["1:13:1", "-:34:3"]), 3);
    assert_eq!(fixture.heard("pager"), ["Firing broker-down broker:4 critical, 1 offline, 1 under-replicated"]);

    let mut fixture = Fixture { settings: fixture.settings, ..Fixture::new() };
    fixture.silence("broker:3", 3600);
    fixture.watch(&cluster(&[1, 2], &["1:13:1"]), 3);
    fixture.watch(&cluster(&[1, 2, 3], &["1:13:1"]), 3);
    fixture.watch(&cluster(&[1, 2, 3], &["1:13:13"]), 3);
    assert_eq!(["all", "it"].map(|name| fixture.heard(name).len()), [0, 0]);
}

#[test]
fn a_brokers_silence_covers_the_topics_that_lack_only_its_replicas_while_it_is_live() {
    let none: &[&str] = &[];
    let alone = &["Firing under-replicated topic:t0 warning"][..];
    // The silence's kind and subject, the topic, and what is sent.
    for (kind, subject, layout, expected) in [
        ("*", "broker:3", "1:123:12", none),
        ("broker-down", "broker:3", "1:123:12", none),
        ("under-replicated", "broker:3", "1:123:12", none),
        ("*", "broker:*", "1:123:1", none),
        ("broker-down", "*", "1:123:12", alone),
        ("disk-filling", "broker:3", "1:123:12", alone),
        ("*", "broker:2", "1:123:12", alone),
        ("*", "broker:3", "1:123:1", alone),
        ("*", "broker:3", "1:13:1 1:12:1", alone),
    ] {
        let mut fixture = Fixture::new();
        fixture.silence(subject, 3600);
        kind.clone_into(&mut fixture.silences[0].kind);
        fixture.watch(&cluster(&[1, 2, 3], &[layout]), 10);
        assert_eq!(fixture.heard("all"), expected, "{kind} {subject} {layout}");
    }
}

#[test]
fn a_slow_shutdown_under_a_silence_sends_nothing() {
    let mut fixture = Fixture::new();
    fixture.silence("broker:3", 3600);
    let behind = ["1:123:12"; 400];
    fixture.watch(&cluster(&[1, 2, 3], &behind), 10);
    fixture.watch(&cluster(&[1, 2], &behind), 10);
    fixture.watch(&cluster(&[1, 2, 3], &behind), 10);
    fixture.watch(&cluster(&[1, 2, 3], &["1:123:123"; 400]), 10);
    assert_eq!(fixture.heard("all"), [""; 0]);
    assert!(fixture.state.clusters.is_empty());
}

#[test]
fn a_live_brokers_silence_holds_its_topics_queued_message_back_until_it_ends() {
    let mut fixture = Fixture::prompt();
    let behind = cluster(&[1, 2, 3], &["1:123:12"]);
    fixture.watch(&behind, 1);
    fixture.silence("broker:3", 25);
    fixture.watch(&behind, 2);
    assert_eq!(fixture.heard("all"), [""; 0]);
    fixture.watch(&behind, 1);
    assert_eq!(fixture.heard("all"), ["Firing under-replicated topic:t0 warning"]);
}

#[test]
fn a_brokers_silence_does_not_end_the_alert_that_counts_the_rest() {
    let mut fixture = Fixture::prompt();
    let behind = cluster(&[1, 2, 3], &["1:123:12"; MAX_SUBJECTS + 5]);
    fixture.watch(&behind, 1);
    assert_eq!(fixture.heard("all").len(), MAX_SUBJECTS + 1);
    fixture.silence("broker:3", 3600);
    fixture.watch(&behind, 3);
    assert_eq!(fixture.heard("all"), [""; 0]);
}

#[test]
fn a_silenced_topic_inside_a_brokers_alert_pages_nobody() {
    let mut fixture = Fixture::prompt();
    // This format gets no digest, which would tell of the topic's single replica.
    fixture.settings.webhooks[0].format = WebhookFormat::Alertmanager;
    fixture.silence("t0", 35);
    let outage = cluster(&[1, 2], &["-:3:3"]);
    fixture.watch(&outage, 3);
    assert_eq!(fixture.heard("all"), ["Firing broker-down broker:3 warning"]);
    assert_eq!(fixture.heard("pager"), [""; 0]);
    fixture.watch(&outage, 1);
    assert_eq!(fixture.heard("pager"), ["Firing broker-down broker:3 critical, 1 offline, 1 under-replicated"]);
}

#[test]
fn a_silence_on_a_group_covers_its_lag_rules() {
    let [kind, subject, topic, group] = ["lag:r", "group:billing/orders", "orders", "billing"].map(str::to_owned);
    let about = AlertKey { kind, subject, topic: Some(topic), group: Some(group) };
    for (subject, expected) in [("group:billing", true), ("billing", true), ("orders", true), ("group:bill", false)] {
        let mut fixture = Fixture::new();
        fixture.silence(subject, 60);
        assert_eq!(
            ActiveSilences::new(&fixture.silences, "c", fixture.now).find(&about).is_some(),
            expected,
            "{subject}"
        );
    }
}

#[test]
fn a_message_that_waits_respects_a_new_silence() {
    // The topics that are wrong at each look after the silence, which ends at the third.
    let cases: [([&[usize]; 3], &[&str]); 2] =
        [([&[0, 1], &[0, 1], &[0, 1]], &["Firing t1", "Firing t0"]), ([&[0, 1], &[1], &[1]], &["Firing t1"])];
    for (looks, expected) in cases {
        let mut fixture = Fixture::prompt();
        fixture.warn_of(&[0, 1]);
        fixture.silence("topic:t0", 25);
        looks.into_iter().for_each(|topics| fixture.warn_of(topics));
        assert_eq!(fixture.offer(|_| true), expected);
    }
}

#[test]
fn a_recovery_is_withdrawn_only_with_a_firing_that_was_never_heard() {
    let mut fixture = Fixture::prompt();
    fixture.warn_of(&[0]);
    assert_eq!(fixture.offer(|_| true), ["Firing t0"]);
    fixture.look([(0, SeverityLevel::Critical), (1, SeverityLevel::Warning)], AbsenceReason::Clear);
    fixture.warn_of(&[]);
    fixture.silence("*", 3600);
    fixture.warn_of(&[]);
    assert_eq!(fixture.offer(|_| true), ["Resolved t0"]);
}
