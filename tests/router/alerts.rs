//! Alerts from a snapshot to a webhook, and to the page of a user who sees only a part.

use std::sync::Arc;

use cmak_model::{LagVerdict, Snapshot};
use sandbox::wait_until;
use serde_json::{Value, json};

use crate::fake_cluster::FakeCluster;
use crate::receiver::Receiver;
use crate::server::Server;

pub fn alerting(receiver: &Receiver, kinds: &str, more: &[(&str, &str)]) -> Server {
    let url = receiver.url();
    let flags = [
        ("cmak.alerts.interval", "100ms"),
        ("cmak.alerts.for", "0"),
        ("cmak.alerts.batch", "0"),
        ("cmak.alerts.webhooks.ops.url", &url),
        ("cmak.alerts.webhooks.ops.kinds", kinds),
    ];
    Server::with_flags(&[&flags, more].concat())
}

#[test]
fn a_webhook_that_rejected_an_alert_hears_of_it_after_a_good_test() {
    let receiver = Receiver::start(400);
    let server = alerting(&receiver, "offline", &[]);
    server.show(FakeCluster::with_brokers(&[1]).topic("orders", "-:2:2").snapshot());
    wait_until("three rejections", || receiver.posts().get(2).map(drop).ok_or(()));
    let webhook = || server.json("/api/v1/alerts/setup")["webhooks"][0].clone();
    assert_eq!(webhook()["error"], "the receiver answered 400 Bad Request");

    receiver.answer(200);
    assert_eq!(server.send_json("POST", "/api/v1/alerts/webhooks/ops/test", &json!({})).status, 204);
    assert_eq!([&webhook()["error"], &webhook()["dropped"]], [&Value::Null, &json!(0)]);
    let messages = receiver.wait_for(&["test", "firing"]);
    let alert = &messages[1]["alerts"][0];
    assert_eq!([&alert["subject"], &alert["inside"][0]["subjects"][0]["subject"]], ["broker:2", "topic:orders"]);
}

/// Three stalled groups: one reads the team's topic, one that and another, and one is not the team's.
fn stalled_groups() -> Snapshot {
    let kafka = FakeCluster::with_brokers(&[1])
        .topic("team-orders", "1:1:1")
        .topic("payroll", "1:1:1")
        .group("team-own", "team-orders", &[10])
        .group("team-mixed", "team-orders", &[10])
        .group("team-mixed", "payroll", &[20])
        .group("other", "payroll", &[10]);
    let mut snapshot = kafka.snapshot();
    for group in Arc::get_mut(snapshot.offsets.data.as_mut().unwrap()).unwrap().groups.values_mut() {
        group.verdict = Some(LagVerdict::Stalled);
        group.topics.iter_mut().for_each(|topic| topic.verdict = Some(LagVerdict::Stalled));
    }
    snapshot
}

#[test]
fn a_teams_alert_is_marked_if_its_group_also_reads_a_hidden_topic() {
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
    let server = alerting(&receiver, "group-stalled", &login);
    server.show(stalled_groups());
    let get = |path| server.request("GET", path).basic("team", "the team's password").send();
    let alerts = wait_until("the alerts", || {
        let alerts = get("/api/v1/alerts?sort=subject").json()["alerts"].clone();
        if alerts[0].is_object() { Ok(alerts) } else { Err(alerts) }
    });
    let seen: Value = alerts.as_array().unwrap().iter().map(|it| json!([it["subject"], it["limited"]])).collect();
    assert_eq!(seen, json!([["group:team-mixed", true], ["group:team-own", false]]));
    assert!(alerts[0]["summary"].as_str().unwrap().starts_with("The details are hidden"));
    let page = get("/alerts");
    assert!(page.text().contains("The details are hidden") && !page.text().contains("payroll"), "{page:?}");
}
