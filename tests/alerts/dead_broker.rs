//! A real broker that stops and starts.

use sandbox::{Cluster, Cmak, KAFKA_4, NewTopic};
use serde_json::json;

use crate::receiver::Receiver;
use crate::support::{Api, cmak, table};
use crate::{let_look, wait_for_states, watching};

const STAYS: i32 = 1;
const GOES: i32 = 2;
const TOPICS: usize = 30;

/// The webhook takes every kind.
fn start(receiver: &Receiver) -> (Cluster, Cmak) {
    let kafka = Cluster::kraft(KAFKA_4).brokers(2).start();
    kafka.create_topics((0..TOPICS).map(|number| NewTopic::assigned(&format!("t{number}"), &[&[STAYS, GOES]])));
    kafka.wait_until_replicas_settled();
    let cmak = watching(cmak(), &kafka, "none")
        // A broker that stops cleanly leaves the ISRs a moment before it counts as down.
        .flags([("cmak.alerts.for", "10s"), ("cmak.alerts.clear-after", "3s"), ("cmak.timeouts.request", "4s")])
        // The disk of the machine that runs the test may be nearly full.
        .flags([("cmak.findings.disk-warning-percent", "100"), ("cmak.findings.disk-critical-percent", "100")])
        .flag("cmak.alerts.webhooks.ops.url", receiver.url())
        .start();
    Api::cluster(&cmak, "main").wait_until_read();
    (kafka, cmak)
}

#[test]
fn a_stop_and_a_start_send_one_firing_and_one_recovery() {
    let receiver = Receiver::start(200);
    let (kafka, cmak) = start(&receiver);
    kafka.shut_down(GOES);
    let alerts = &receiver.wait_for(&["firing"])[0]["alerts"];
    assert_eq!(table(alerts, &["kind", "subject"]), json!([["broker-down", "broker:2"]]));
    assert_eq!(table(&alerts[0]["inside"], &["kind", "count"]), json!([["under-replicated", TOPICS]]));

    kafka.restart(GOES);
    wait_for_states(&cmak, &[]);
    let_look(&cmak);
    let messages = receiver.wait_for(&["firing", "resolved"]);
    assert_eq!(table(&messages[1]["alerts"], &["id"]), table(alerts, &["id"]));
}

#[test]
#[ignore = "stops and freezes brokers"]
fn a_cluster_that_stops_answering_gives_no_recovery() {
    let receiver = Receiver::start(200);
    let (kafka, cmak) = start(&receiver);
    kafka.shut_down(GOES);
    receiver.wait_for(&["firing"]);
    kafka.freeze(STAYS);
    Api::root(&cmak).wait_for("/alerts?q=broker-down", |reply| reply["alerts"][0]["condition"] == "unknown");
    let messages = receiver.wait_for(&["firing", "firing"]);
    assert_eq!(table(&messages[1]["alerts"], &["kind"]), json!([["unreachable"]]));
    kafka.thaw(STAYS);
    kafka.restart(GOES);
    wait_for_states(&cmak, &[]);
}
