//! The header and the overview, the fixes that findings offer, and accepting a finding.

use std::sync::Arc;

use cmak_model::{LagVerdict, Snapshot};
use sandbox::wait_for_equal;
use serde_json::{Value, json};

use crate::fake_cluster::{FakeCluster, failing};
use crate::html::Page;
use crate::receiver::Receiver;
use crate::server::Server;

const OVERVIEW: &str = "/clusters/local";
const FINDINGS: &str = "/clusters/local/findings";
const API: &str = "/api/v1/clusters/local";
const ORDERS: &str = "1:123:123 2:231:231 3:312:312";

fn sound() -> FakeCluster {
    FakeCluster::with_brokers(&[1, 2, 3]).topic("orders", ORDERS)
}

fn with_single_replicas() -> Snapshot {
    sound().topic("cache", "1:1:1").topic("scratch", "2:2:2").snapshot()
}

fn with_verdict(verdict: LagVerdict) -> Snapshot {
    let mut snapshot = sound().group("billing", "orders", &[40, 70, 100]).snapshot();
    for group in Arc::get_mut(snapshot.offsets.data.as_mut().unwrap()).unwrap().groups.values_mut() {
        group.verdict = Some(verdict);
    }
    snapshot
}

fn with_full_disk(percent: i64) -> Snapshot {
    let mut snapshot = sound().snapshot();
    let dir = &mut Arc::get_mut(snapshot.log_dirs.data.as_mut().unwrap()).unwrap().brokers.get_mut(&2).unwrap()[0];
    dir.usable_bytes = dir.total_bytes.map(|total| total / 100 * (100 - percent));
    snapshot
}

fn header(server: &Server) -> String {
    server.page("/clusters/local/topics").text("#cluster-status")
}

fn first_finding(server: &Server, kind: &str) -> Value {
    server.json(&format!("{API}/findings/{kind}"))["findings"][0].take()
}

fn accept(server: &Server, body: Value) -> u16 {
    server.send_json("POST", &format!("{API}/acceptances"), &body).status
}

#[test]
fn the_header_agrees_with_the_overview() {
    let server = Server::with_flags(&[]);
    let outage = FakeCluster::with_brokers(&[1, 2]).topic("orders", "1:123:12 -:34:3").snapshot();
    for (snapshot, expected, heading, first) in [
        (sound().snapshot(), "healthy", "Health", ""),
        (with_single_replicas(), "healthy 1 risk", "Health", ""),
        (with_verdict(LagVerdict::Stalled), "critical 1 problem", "1 problem", "Group stalled"),
        (with_full_disk(85), "degraded 1 problem", "1 problem", "Disk filling up"),
        (outage, "critical 3 problems, 1 critical", "3 problems, 1 critical", "1 partition is offline"),
        (failing(sound().snapshot(), "refused"), "unreachable 1 problem", "1 problem", "Cluster unreachable"),
    ] {
        server.show(snapshot);
        let overview = server.page(OVERVIEW);
        assert_eq!([header(&server), overview.text("#cluster-status")], [expected; 2]);
        assert_eq!(overview.text("#problems h2"), heading);
        assert_eq!(overview.text("#problems article:first-of-type h3"), first);
    }
}

#[test]
fn a_firing_lag_rule_is_a_problem() {
    let server = Server::with_flags(&[
        ("cmak.alerts.interval", "100ms"),
        ("cmak.alerts.for", "0"),
        ("cmak.alerts.lag-rules.behind.max-lag", "10"),
        ("cmak.alerts.lag-rules.behind.level", "critical"),
    ]);
    server.show(with_verdict(LagVerdict::Ok));
    wait_for_equal("the header", "critical 1 problem".to_owned(), || header(&server));
    assert_eq!(server.page(OVERVIEW).text("#problems h3"), "Lag rule behind is firing");
}

#[test]
fn a_limited_role_is_not_told_of_problems_that_it_cannot_see() {
    let server = Server::with_flags(&[
        ("basicAuthentication.enabled", "true"),
        ("basicAuthentication.username", "team"),
        ("basicAuthentication.password", "the team's password"),
        ("cmak.roles.team.role", "viewer"),
        ("cmak.roles.team.users", "team"),
        ("cmak.roles.team.topics", "team-*"),
        ("cmak.roles.team.consumer-groups", "team-*"),
    ]);
    server.show(with_verdict(LagVerdict::Stalled));
    let page = Page::from(server.request("GET", OVERVIEW).basic("team", "the team's password").send());
    assert_eq!((page.status, page.text("#cluster-status")), (200, "healthy partial view".to_owned()));
    assert!(!page.text("main").contains("billing"));
    assert!(page.text("#problems .verdict").ends_with("the topics and groups that your role covers."));
    assert_eq!(page.fact("Running jobs"), "–");
}

#[test]
fn the_overview_names_the_worst_lag_and_the_fullest_disk() {
    let server = Server::showing(with_verdict(LagVerdict::Ok));
    let overview = server.page(OVERVIEW);
    assert_eq!([overview.fact("Worst lag"), overview.fact("Running jobs")], ["90", "none"]);
    assert!(overview.text("#highlights").contains("billing"));
    assert_eq!(overview.fact("Busiest broker"), "–", "one reading gives no rate");

    server.show(with_full_disk(85));
    let overview = server.page(OVERVIEW);
    assert_eq!(overview.fact("Fullest disk"), "85%");
    assert!(overview.text("#highlights").contains("Broker 2 150.0 MB free"));
}

#[test]
fn a_drain_is_offered_only_where_the_replicas_fit_on_the_other_brokers() {
    let server = Server::showing(FakeCluster::with_brokers(&[1, 2]).topic("orders", "1:123:12").snapshot());
    let finding = first_finding(&server, "broker-down");
    assert!(finding["fix"].is_null() && finding["advice"].as_str().unwrap().contains("add a broker first"));

    server.show(FakeCluster::with_brokers(&[1, 2, 4]).topic("orders", "1:123:12").snapshot());
    assert_eq!(first_finding(&server, "broker-down")["fix"]["page"], "/clusters/local/assignment/confirm?drain=3");
    assert_eq!(server.page(OVERVIEW).texts("#problems .button"), ["Drain broker 3", "Move to live brokers"]);
}

#[test]
fn an_offline_topic_with_one_replica_is_told_which_broker_to_start() {
    let server = Server::showing(FakeCluster::with_brokers(&[1]).topic("cache", "-:2:2").snapshot());
    let advice = "Start broker 2 again. There is only one replica, so no other broker has the records.";
    assert_eq!(first_finding(&server, "offline")["advice"], advice);
    assert!(server.page(OVERVIEW).text("#problems").contains(advice));
}

#[test]
fn skewed_leaders_get_an_election_if_the_preferred_ones_are_even_and_else_a_plan() {
    for (layout, page) in [
        ("1:12:12 1:21:21 1:12:12 1:21:21", "/clusters/local/leader/elect"),
        ("1:12:12 1:12:12 1:12:12 1:12:12", "/clusters/local/assignment/confirm?finding=skewed&goal=leaders-only"),
    ] {
        let kafka = FakeCluster::with_brokers(&[1, 2]).topic("orders", layout).topic("invoices", layout);
        let server = Server::showing(kafka.snapshot());
        assert_eq!(server.json(&format!("{API}/findings"))["kinds"][0]["fix"]["page"], page);
    }
}

#[test]
fn a_brokers_throttle_leads_to_a_form_that_removes_every_rate() {
    let rates = ["leader.replication.throttled.rate", "follower.replication.throttled.rate"];
    let server = Server::showing(sound().broker_config(rates[0], "1000").broker_config(rates[1], "1000").snapshot());
    let form = server.page(first_finding(&server, "leftover-throttle")["fix"]["page"].as_str().unwrap());
    assert_eq!(form.texts("#form dt"), ["Broker 1"]);
    assert_eq!(form.fact("Broker 1"), rates.join(", "));
    assert_eq!(server.page("/clusters/local/throttles/delete").texts("#form dt").len(), 3);

    server.show(sound().snapshot());
    Page::from(server.post_form("/clusters/local/throttles/delete", &[])).failed(200, "no leftover throttle");
}

#[test]
fn an_accepted_finding_is_listed_apart_until_it_is_withdrawn() {
    let server = Server::showing(with_single_replicas());
    let form =
        server.page(FINDINGS).attributes("#single-replica .finding-links a[href*=acceptances]", "href").remove(0);
    Page::from(server.post_form(&form, &[("reason", " ")])).failed(400, "required");
    Page::from(server.post_form(&form, &[("reason", "It is <b>rebuilt</b> at start.")])).done();

    let page = server.page(FINDINGS);
    assert_eq!(page.text("#single-replica h2"), "Replication factor 1 1 topic");
    assert_eq!(page.column("#acceptance-list", "Reason"), ["It is <b>rebuilt</b> at start."]);
    let listed = server.json(&format!("{API}/acceptances"))["acceptances"][0].take();
    assert_eq!([&listed["subject"], &listed["state"]], ["topic:cache", "accepted"]);
    let stored = server.block_on(server.app.store.acceptances("local")).unwrap();
    assert_eq!(stored, *server.app.acceptances("local"));

    let all = "/clusters/local/acceptances/new?kind=single-replica";
    Page::from(server.post_form(all, &[("reason", "Test data."), ("count", "2")])).failed(400, "have changed");
    assert_eq!(accept(&server, json!({"kind": "single-replica", "reason": "Test data.", "days": 7})), 201);
    assert_eq!(header(&server), "healthy");
    assert_eq!(server.json(&format!("{API}/findings"))["accepted"], 2);

    Page::from(server.post_form(&form.replace("/new", "/withdraw"), &[])).done();
    assert_eq!(first_finding(&server, "single-replica")["subject"], "topic:cache");
    let withdraw = || server.request("DELETE", &format!("{API}/acceptances/single-replica")).send().status;
    assert_eq!([withdraw(), withdraw()], [204, 404]);
    assert_eq!(server.json(&format!("{API}/findings"))["accepted"], 0);
    let audit = server.json("/api/v1/audit").to_string();
    assert!(["findings.accept", "findings.withdraw", "Test data."].iter().all(|words| audit.contains(words)));
}

#[test]
fn what_cannot_be_accepted_is_refused() {
    let server = Server::showing(with_single_replicas());
    for (body, status) in [
        (json!({"kind": "offline", "reason": "Why."}), 400),
        (json!({"kind": "nothing", "reason": "Why."}), 400),
        (json!({"kind": "single-replica", "reason": ""}), 400),
        (json!({"kind": "single-replica", "reason": "Why.", "days": 0}), 400),
        (json!({"kind": "single-replica", "reason": "Why.", "subjects": []}), 400),
        (json!({"kind": "single-replica", "reason": "Why.", "subjects": ["topic:cache", "topic:orders"]}), 404),
        (json!({"kind": "one-rack", "reason": "Why."}), 404),
    ] {
        assert_eq!(accept(&server, body.clone()), status, "{body}");
    }
    assert!(server.app.acceptances("local").is_empty());
}

#[test]
fn a_critical_disk_cannot_be_accepted() {
    let server = Server::showing(with_full_disk(85));
    let links = || server.page(FINDINGS).attributes("#disk-filling a[href*=acceptances]", "href").len();
    assert_eq!(links(), 1);

    server.show(with_full_disk(95));
    assert_eq!(links(), 0);
    for subjects in [Value::Null, json!(["log-dir:2:/var/lib/kafka"])] {
        assert_eq!(accept(&server, json!({"kind": "disk-filling", "reason": "Why.", "subjects": subjects})), 400);
    }
    assert_eq!(header(&server), "critical 1 problem");
}

#[test]
fn an_accepted_finding_raises_no_alert_until_it_gets_worse() {
    let receiver = Receiver::start(200);
    let url = receiver.url();
    let server = Server::with_flags(&[
        ("cmak.alerts.interval", "100ms"),
        ("cmak.alerts.for", "0"),
        ("cmak.alerts.clear-after", "0"),
        ("cmak.alerts.webhooks.ops.url", &url),
        ("cmak.alerts.webhooks.ops.kinds", "disk-filling"),
    ]);
    let alerts = || server.json("/api/v1/alerts")["alerts"].as_array().unwrap().len();
    server.show(with_full_disk(85));
    wait_for_equal("the alerts", 1, alerts);

    assert_eq!(accept(&server, json!({"kind": "disk-filling", "reason": "It is sized for this."})), 201);
    wait_for_equal("the alerts", 0, alerts);
    assert_eq!(header(&server), "healthy");

    server.show(with_full_disk(95));
    wait_for_equal("the alerts", 1, alerts);
    assert_eq!(header(&server), "critical 1 problem");
    assert_eq!(server.json(&format!("{API}/acceptances"))["acceptances"][0]["state"], "worse");
}
