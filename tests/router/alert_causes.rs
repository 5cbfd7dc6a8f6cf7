//! A dead broker's alert on the page and in the API, its silences, and PagerDuty.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use cmak_engine::alerts::{AlertKey, Outage, Silence, subject_path};
use cmak_model::{FindingKind, FindingSubject, LagVerdict, Snapshot};
use sandbox::wait_until;
use serde_json::{Value, json};

use crate::alerts::alerting;
use crate::fake_cluster::FakeCluster;
use crate::receiver::Receiver;
use crate::server::Server;

const SILENCES: &str = "/api/v1/clusters/local/silences";

/// Broker 3 is down.
fn outage() -> FakeCluster {
    FakeCluster::with_brokers(&[1, 2]).topic("team-orders", "1:13:1").topic("payroll", "2:23:2")
}

fn with_verdict(kafka: &FakeCluster, verdict: LagVerdict) -> Snapshot {
    let mut snapshot = kafka.snapshot();
    for group in Arc::get_mut(snapshot.offsets.data.as_mut().unwrap()).unwrap().groups.values_mut() {
        group.topics.iter_mut().for_each(|topic| topic.verdict = Some(verdict));
    }
    snapshot
}

#[test]
fn a_group_is_explained_if_it_cannot_commit_or_cannot_read() {
    let reading = |topic: &str| outage().topic("gone", "1:1:1 -:3:3").group("g", topic, &[10]);
    let commits = |min_isr: &str| {
        let kafka = reading("payroll").topic("__consumer_offsets", "1:13:1");
        kafka.topic_config("__consumer_offsets", "min.insync.replicas", min_isr)
    };
    let stalled = AlertKey::of(FindingKind::GroupStalled, &FindingSubject::Group("g".into()));
    let lag = AlertKey { kind: "lag:r".to_owned(), topic: Some("gone".to_owned()), ..stalled.clone() };
    let cases = [
        (reading("gone"), LagVerdict::Stalled, &stalled, true),
        (reading("payroll"), LagVerdict::Stalled, &stalled, false),
        (reading("gone").group("g", "payroll", &[10]), LagVerdict::Stalled, &stalled, false),
        (commits("2"), LagVerdict::Stalled, &stalled, true),
        (commits("1"), LagVerdict::Stalled, &stalled, false),
        (reading("gone"), LagVerdict::FallingBehind, &lag, true),
        (reading("gone"), LagVerdict::Stopped, &lag, false),
    ];
    for (index, (kafka, verdict, about, is_explained)) in cases.into_iter().enumerate() {
        let snapshot = with_verdict(&kafka, verdict);
        let causes = Outage::new(&snapshot, &BTreeSet::new()).causes(about);
        assert_eq!(causes, is_explained.then(|| BTreeSet::from([3])), "case {index}");
    }
}

#[test]
fn the_page_and_the_api_show_what_is_inside_a_brokers_alert() {
    let receiver = Receiver::start(200);
    let server = alerting(&receiver, "*", &[]);
    server.show(outage().snapshot());
    let alerts = wait_until("the alert", || {
        let alerts = server.json("/api/v1/alerts?q=payroll")["alerts"].clone();
        if alerts[0].is_object() { Ok(alerts) } else { Err(alerts) }
    });
    let inside = &alerts[0]["inside"][0];
    assert_eq!(
        json!([alerts[0]["subject"], alerts[0]["path"], inside["kind"], inside["count"], alerts[1]]),
        json!(["broker:3", "/clusters/local/brokers/3", "under-replicated", 2, null])
    );
    let page = server.page("/alerts");
    assert!(page.text("#alert-list").contains("Under-replicated partitions: 2 topics (warning)"));
    let links = page.attributes("#alert-list a", "href");
    for path in ["/clusters/local/brokers/3", "/clusters/local/topics/payroll"] {
        assert!(links.iter().any(|link| link == path), "{links:?}");
    }
}

#[test]
fn a_team_sees_only_its_own_topics_inside_a_brokers_alert_and_no_digest() {
    let receiver = Receiver::start(200);
    let login = [
        ("basicAuthentication.enabled", "true"),
        ("basicAuthentication.username", "team"),
        ("basicAuthentication.password", "the team's password"),
        ("cmak.roles.team.role", "viewer"),
        ("cmak.roles.team.users", "team"),
        ("cmak.roles.team.topics", "team-*"),
        ("cmak.roles.team.consumer-groups", "team-*"),
    ];
    let server = alerting(&receiver, "*", &login);
    server.show(outage().topic("payroll-once", "1:1:1").snapshot());
    let get = |path| server.request("GET", path).basic("team", "the team's password").send();
    let alerts = wait_until("the alert", || {
        let alerts = get("/api/v1/alerts").json()["alerts"].clone();
        if alerts[0].is_object() { Ok(alerts) } else { Err(alerts) }
    });
    let inside = &alerts[0]["inside"][0];
    assert_eq!(json!([inside["count"], inside["subjects"][0]["topic"], alerts[1]]), json!([null, "team-orders", null]));
    for path in ["/alerts", "/api/v1/alerts"] {
        let reply = get(path);
        assert!(!reply.text().contains("payroll") && !reply.text().contains("2 topics"), "{reply:?}");
    }
    assert_eq!(get("/api/v1/alerts?q=payroll").json()["alerts"], json!([]));
}

#[test]
fn an_alerts_link_opens_the_page_of_its_subject() {
    let server =
        Server::showing(outage().topic("addPartitions", "1:1:1").group("a/b & c", "payroll", &[10]).snapshot());
    for (subject, heading) in [
        ("broker:3", "Broker 3"),
        ("log-dir:1:/var/lib/kafka", "Broker 1"),
        ("topic:payroll", "payroll"),
        ("topic:addPartitions", "addPartitions"),
        ("group:a/b & c", "a/b & c"),
    ] {
        let about = AlertKey::of(FindingKind::Offline, &FindingSubject::parse(subject).unwrap());
        let found = server.page(&subject_path("local", &about)).text("h1");
        assert!(found.contains(heading), "{subject}: {found}");
    }
}

#[test]
fn a_silences_subject_is_understood_or_refused() {
    let server = Server::showing(outage().group("broker 1", "payroll", &[10]).snapshot());
    let silence = |subject: &str| {
        server.send_json("POST", SILENCES, &json!({"subject": subject, "comment": "work", "minutes": 5}))
    };
    for (typed, stored) in [
        ("broker 3", "broker:3"),
        (" Broker: 3 ", "broker:3"),
        ("broker-3", "broker:3"),
        ("broker *", "broker:*"),
        ("broker 1", "broker 1"),
        ("payroll", "payroll"),
        ("topic next-week", "topic:next-week"),
        ("test-*", "test-*"),
    ] {
        assert_eq!(silence(typed).json()["subject"], stored, "{typed}");
    }
    for (typed, cause) in [
        ("broker 9", "no broker 9. Its brokers are 1, 2, 3"),
        ("broker three", "names no broker"),
        ("3", "write broker:3"),
        ("payrol", "is no topic or group of this cluster"),
    ] {
        let reply = silence(typed);
        assert!(reply.status == 400 && reply.text().contains(cause), "{reply:?}");
    }
}

#[test]
fn the_silence_of_a_deleted_cluster_can_be_ended() {
    let server = Server::with_flags(&[]);
    let [id, cluster, kind, subject, comment] = ["1", "deleted", "*", "*", "work"].map(str::to_owned);
    let created = SystemTime::now();
    let expires = created + Duration::from_hours(1);
    let stored = json!(Silence { id, cluster, kind, subject, comment, author: None, created, expires }).to_string();
    server.block_on(server.app.store.amend_silences(|all| all.insert("1".to_owned(), stored.clone()))).unwrap();

    let end = "/clusters/deleted/silences/1/end";
    let links = server.page("/alerts").attributes("#silence-list td a", "href");
    assert_eq!(links, [end]);
    assert!(server.get(end).text().contains("End the silence"));
    assert!(server.post_form(end, &[]).text().contains("The silence has ended"));
    assert_eq!(server.json("/api/v1/alerts/silences")["silences"], json!([]));
}

#[test]
fn a_message_that_is_being_retried_is_held_back_by_a_new_silence() {
    let receiver = Receiver::start(503);
    let server = alerting(&receiver, "*", &[]);
    server.show(outage().snapshot());
    let waits = |messages: usize| {
        wait_until("the queue", || {
            let waiting = server.json("/api/v1/alerts/setup")["webhooks"][0]["waiting"].clone();
            if waiting == messages { Ok(()) } else { Err(waiting) }
        });
    };
    waits(1);
    let silence = server.send_json("POST", SILENCES, &json!({"subject": "broker 3", "comment": "work", "minutes": 5}));
    waits(0);
    receiver.answer(200);
    assert_eq!(receiver.taken(), [Value::Null; 0]);
    let end = format!("{SILENCES}/{}", silence.json()["id"].as_str().unwrap());
    assert_eq!(server.send_json("DELETE", &end, &json!({})).status, 204);
    assert_eq!(receiver.wait_for(&["firing"])[0]["alerts"][0]["subject"], "broker:3");
}

#[test]
fn a_test_of_pagerduty_leaves_no_incident_open_and_the_key_is_shown_nowhere() {
    let receiver = Receiver::start(202);
    let flags =
        [("cmak.alerts.webhooks.ops.format", "pagerduty"), ("cmak.alerts.webhooks.ops.routing-key", "planted-key")];
    let server = alerting(&receiver, "offline", &flags);
    assert_eq!(server.send_json("POST", "/api/v1/alerts/webhooks/ops/test", &json!({})).status, 204);
    let events: Value =
        receiver.posts().iter().map(|post| json!([post.body["event_action"], post.body["routing_key"]])).collect();
    assert_eq!(events, json!([["trigger", "planted-key"], ["resolve", "planted-key"]]));
    for path in ["/alerts", "/api/v1/alerts/setup", "/api/v1/audit"] {
        assert!(!server.get(path).text().contains("planted"), "{path}");
    }
}
