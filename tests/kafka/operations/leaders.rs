//! Elections, their schedule, and what a rolling restart needs.

use sandbox::{ClusterBuilder, NewTopic};
use serde_json::{Value, json};

use super::rig::Rig;
use crate::support::{pick, problem, table};

const TOPIC: &str = "led";
const REPLICAS: [&[i32]; 3] = [&[1, 2, 3], &[2, 1, 3], &[3, 2, 1]];

pub fn leaders_are_demoted_restored_and_elected(builder: ClusterBuilder) {
    let mut rig = Rig::start(builder.property("auto.leader.rebalance.enable", false), 3);
    a_rolling_restart_is_checked_demoted_and_restored(&mut rig);
    elections_report_each_partition(&rig);
    the_schedule_outlasts_a_restart(&mut rig);
    an_unclean_election_needs_the_topics_name(&rig);
}

fn as_planned() -> Vec<(Option<i32>, Vec<i32>)> {
    REPLICAS.map(|replicas| (Some(replicas[0]), replicas.to_vec())).into()
}

fn outcomes(report: &Value) -> Value {
    table(&report["partitions"], &["topic", "partition", "outcome", "leader"])
}

/// Leaves the broker in sync, and leading nothing.
fn bounce(rig: &Rig, broker: i32) {
    rig.kill_broker(broker);
    rig.kafka.restart(broker);
    rig.kafka.wait_until_replicas_settled();
}

fn a_rolling_restart_is_checked_demoted_and_restored(rig: &mut Rig) {
    rig.kafka.create_topics([
        NewTopic::assigned(TOPIC, &REPLICAS).config("min.insync.replicas", "2"),
        NewTopic::assigned("lonely", &[&[2]]),
    ]);
    let check = |rig: &Rig, broker| {
        let check = rig.api().get(&format!("/brokers/{broker}/stop-check?fresh=true"));
        let named = |field: &str| table(&check[field], &["topic", "partition"]);
        json!([check["verdict"], named("offline"), named("underMinIsr")])
    };
    assert_eq!(check(rig, 1), json!(["yes", [], []]));
    assert_eq!(check(rig, 2), json!(["no", [["lonely", 0]], []]));
    assert_eq!(rig.page("/brokers/2?view=maintenance").column("#partition-list", "Topic"), ["lonely"]);

    let report = rig.api().send("POST", "/brokers/1/demote", json!({}));
    assert_eq!(outcomes(&report), json!([[TOPIC, 0, "elected", 2], [TOPIC, 1, "reordered", 2]]));
    assert_eq!(rig.leaders(TOPIC), [(Some(2), vec![2, 3, 1]), (Some(2), vec![2, 3, 1]), (Some(3), vec![3, 2, 1])]);
    rig.kill_broker(1);
    rig.kafka.wait_until_replicas_settled();
    rig.crash();
    assert_eq!(check(rig, 3), json!(["no", [], [[TOPIC, 0], [TOPIC, 1], [TOPIC, 2]]]));
    assert_eq!(table(&rig.api().get("/leaders")["demoted"], &["broker", "partitions"]), json!([[1, 2]]));

    rig.kafka.restart(1);
    rig.api().wait_for("/brokers/1/stop-check", |check| check["replicasBehind"] == 0);
    rig.post("/brokers/1/restore", &[]).done();
    assert_eq!(rig.leaders(TOPIC), as_planned());
    assert_eq!(rig.api().get("/leaders")["demoted"], json!([]));
}

fn elections_report_each_partition(rig: &Rig) {
    rig.post("/leader", &[("operation", "run")]).failed(200, "Preferred replica election data is empty");
    let calm = rig.post("/leader", &[("operation", "run"), ("allowEmpty", "true")]);
    assert!(calm.text(".alert-success").starts_with("Done! Nothing to do"), "{}", calm.text("main"));
    rig.post("/leader", &[("operation", "go")]).failed(400, "Unknown operation!");
    rig.kafka.create_topics(["led-a", "led-b"].map(|name| NewTopic::assigned(name, &[&[1, 3], &[1, 3]])));
    rig.kill_broker(1);
    let elect = |request| rig.api().send("POST", "/leaders/elect", request);
    let report = elect(json!({"topic": TOPIC}));
    assert_eq!(
        pick(&report["partitions"][0], &["outcome", "detail"]),
        json!(["skipped", "Its preferred leader, broker 1, is offline."])
    );

    rig.kafka.restart(1);
    rig.kafka.wait_until_replicas_settled();
    assert_eq!(outcomes(&elect(json!({"topic": "led-a", "partitions": [1]}))), json!([["led-a", 1, "elected", 1]]));
    assert_eq!(rig.leaders("led-a"), [(Some(3), vec![1, 3]), (Some(1), vec![1, 3])]);
    assert_eq!(
        outcomes(&elect(json!({"topic": "led-b"}))),
        json!([["led-b", 0, "elected", 1], ["led-b", 1, "elected", 1]])
    );
    assert_eq!(rig.post("/leader", &[("operation", "run")]).done(), "/clusters/main/leader");
    assert_eq!(rig.page("/leader").column("#result-list", "Topic"), [TOPIC, "led-a"]);
    assert_eq!(rig.leaders(TOPIC), as_planned());
}

fn the_schedule_outlasts_a_restart(rig: &mut Rig) {
    let schedule = |rig: &Rig, minutes| rig.post("/leader/schedule", &[("timePeriod", minutes)]);
    schedule(rig, "soon").failed(400, "Minutes between elections: Must be");
    assert_eq!(schedule(rig, "600").text(".alert-success"), "Scheduler started");
    assert_eq!(schedule(rig, "5").text(".alert-success"), "Scheduler already scheduled");
    rig.api().wait_for("/leaders/schedule", |schedule| schedule["lastRun"]["complete"] == true);

    bounce(rig, 1);
    assert_ne!(rig.leaders(TOPIC), as_planned());
    rig.crash();
    rig.api().wait_for("/leaders/schedule", |schedule| schedule["lastRun"]["summary"] == "Partitions: 5 elected.");
    assert_eq!(rig.leaders(TOPIC), as_planned());

    let route = |name| format!("/api/clusters/main/leader/{name}");
    assert_eq!(rig.cmak.get(&route("scheduledInterval")).json(), json!({"scheduledInterval": 600}));
    let post = |name, body| rig.cmak.send_json("POST", &route(name), &body).json();
    assert_eq!(post("schedule/cancel", json!({})), json!({"scheduledInterval": 0, "message": "Scheduler stopped"}));
    assert_eq!(post("schedule", json!({"any": 15})), json!({"scheduledInterval": 15, "message": "Scheduler started"}));
    assert_eq!(rig.api().send("DELETE", "/leaders/schedule", json!({}))["intervalMinutes"], Value::Null);
}

fn an_unclean_election_needs_the_topics_name(rig: &Rig) {
    rig.kafka.create_topic(NewTopic::assigned("unclean", &[&[1, 3]]));
    rig.kill_broker(3);
    rig.kafka.wait_until_replicas_settled();
    rig.kafka.produce("unclean", &[(0, 5)]);
    rig.kill_broker(1);
    rig.kafka.restart(3);
    rig.api()
        .wait_for("/topics/unclean", |topic| topic["offlinePartitions"] == 1 && topic["freshness"]["stale"] == false);
    rig.api().wait_for("/brokers/3", |broker| broker["live"] == true);

    if rig.is_kraft {
        let edit = json!({"configs": {"min.insync.replicas": "2"}});
        let refusal = problem(&rig.api().try_send("PATCH", "/topics/unclean/config", edit), 409, "unsafe");
        assert!(refusal.contains("unclean-0 is offline"), "{refusal}");
    }

    let elect =
        |confirm| rig.api().try_send("POST", "/leaders/elect-unclean", json!({"topic": "unclean", "confirm": confirm}));
    problem(&elect("yes"), 400, "invalid");
    rig.post("/leader/unclean", &[("topic", "unclean"), ("confirm", "yes")]).failed(400, "Must be exactly unclean");
    assert_eq!(rig.leaders("unclean")[0].0, None);
    assert_eq!(outcomes(&elect("unclean").json()), json!([["unclean", 0, "elected", 3]]));
    assert_eq!(rig.leaders("unclean")[0].0, Some(3));
}
