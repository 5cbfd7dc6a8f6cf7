//! What the figures say while a replica moves, and while the controller and then a broker are frozen.

use sandbox::{Cluster, KAFKA_4, NewTopic};
use serde_json::{Value, json};

use crate::view::{View, fault_count, items, source};

const NAME: &str = "c";
/// Longer than a test waits, so that nothing here passes by a timeout.
const NEVER: &str = "30m";

#[test]
fn figures_stay_true_through_a_move_and_an_outage_that_kafka_cannot_see() {
    let kafka = Cluster::kraft(KAFKA_4).brokers(2).property("offsets.topic.replication.factor", 1).start();
    kafka.create_topics([NewTopic::assigned("split", &[&[1], &[2]]), NewTopic::assigned("moved", &[&[1]])]);
    kafka.produce("split", &[(0, 10), (1, 10)]);
    kafka.produce("moved", &[(0, 100_000)]);
    let groups = [1, 2].map(|broker| group_on(&kafka, broker));
    groups.iter().for_each(|group| kafka.commit(group, &[("split", 0, 1)]));
    let mut cmak = crate::cmak()
        .flag("cmak.timeouts.connect", NEVER)
        .flag("cmak.timeouts.request", NEVER)
        .flag("cmak.clusters.c.bootstrap-servers", kafka.bootstrap_servers())
        .start();
    let view = View { cmak: &cmak, name: NAME };
    view.wait_until_healthy();
    assert_eq!(view.get("")["groupCount"], 2);

    a_move_is_healthy(&kafka, view);

    let producer = kafka.producer();
    producer.send("split", Some(0), b"key", b"value");
    producer.flush();
    kafka.freeze(kafka.kraft_controller());
    view.wait_for("the doubt", "", |it| it["status"] == "uncertain" && source(it, "controller")["overdue"] == true);

    // With no controller to fence it, the broker stays in the metadata.
    kafka.freeze(2);
    view.wait_for("the silence", "", |cluster| fault_count(cluster, "broker-silent") == 1);
    producer.send("split", Some(0), b"key", b"value");
    producer.flush();
    view.wait_for("the other broker's lag", &format!("/groups/{}", groups[0]), |group| group["lag"] == 11);
    assert_eq!(view.get(&format!("/groups/{}", groups[1]))["lag"], Value::Null);
    partitions_on_the_silent_broker_are_marked(view);

    kafka.kill(2);
    kafka.kill(kafka.kraft_controller());
    cmak.restart_with("cmak.timeouts.request", "8s");
    let view = View { cmak: &cmak, name: NAME };
    let cluster = view.wait_for("the groups", "", |cluster| cluster["groupCountAtLeast"] == 1);
    assert_eq!(cluster["groupCount"], Value::Null);
    assert!(view.page_text("").contains("≥ 1"));
    for kind in ["broker-silent", "controller-lost"] {
        view.wait_for("the event", &format!("/timeline?show={kind}"), |found| !items(&found["events"]).is_empty());
    }
}

fn group_on(kafka: &Cluster, broker: i32) -> String {
    let mut ids = (0..20).map(|number| format!("group-{number}"));
    ids.find(|id| kafka.coordinator(id) == broker).expect("each broker coordinates some group")
}

fn a_move_is_healthy(kafka: &Cluster, view: View<'_>) {
    std::thread::scope(|scope| {
        scope.spawn(|| kafka.tools().start_reassignment(&[("moved", 0, &[2])], 1));
        view.wait_for("the move", "", |cluster| {
            assert_eq!(fault_count(cluster, "under-replicated"), 0, "{cluster}");
            fault_count(cluster, "reassigning") == 1
        });
    });
    let topic =
        view.wait_for("the new replica", "/topics/moved", |it| it["partitions"][0]["replicas"] == json!([2, 1]));
    assert_eq!([&topic["partitions"][0]["isr"], &topic["underReplicatedPartitions"]], [&json!([1]), &json!(0)]);
    view.wait_until_healthy();
    let listed =
        kafka.tools().run("org.apache.kafka.tools.TopicCommand", &["--describe", "--under-replicated-partitions"]);
    assert_eq!(listed.trim(), "");
}

fn partitions_on_the_silent_broker_are_marked(view: View<'_>) {
    let topic = view.get("/topics/split");
    let marks: Vec<_> = items(&topic["partitions"]).iter().map(|partition| partition["marks"].clone()).collect();
    assert_eq!(marks, [json!([]), json!(["on-silent-broker"])]);
    assert!(view.page_text("/topics/split?view=partitions").contains("on a silent broker"));
    assert!(view.get("/findings/offline")["unjudged"].is_object());
    let metrics = view.cmak.get("/metrics");
    assert!(metrics.text().contains("cmak_topic_silent_partitions{cluster=\"c\",topic=\"split\"} 1"));
    assert!(!metrics.text().contains("cmak_topic_offline_partitions{cluster=\"c\",topic=\"split\"}"));
}
