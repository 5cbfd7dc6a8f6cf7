//! The list of partitions, hot brokers, pins, and what a stop of several brokers would do.

use serde_json::{Value, json};

use crate::fake_cluster::{FakeCluster, REPLICA_BYTES};
use crate::server::Server;

const API: &str = "/api/v1/clusters/local";

fn with_hot_leader() -> FakeCluster {
    FakeCluster::with_brokers(&[1, 2, 3])
        .racks(&["a", "a", "b"])
        .topic("clicks", "1:123:123 1:132:132 1:123:123")
        .written("clicks", 50_000)
        .topic("orders", "2:231:231 3:312:312")
        .topic_config("orders", "min.insync.replicas", "2")
}

fn details(server: &Server, kind: &str) -> Value {
    let reply = server.json(&format!("{API}/findings/{kind}"));
    reply["findings"].as_array().unwrap().iter().map(|finding| finding["detail"].clone()).collect()
}

#[test]
fn partitions_are_listed_with_their_traffic_and_unknown_traffic_is_null() {
    let server = Server::showing(with_hot_leader().snapshot());
    let busiest = || server.json(&format!("{API}/partitions?sort=bytesInPerSecond&order=desc&size=1"));
    let expected = json!({
        "topic": "clicks", "partition": 0, "leader": 1, "replicas": [1, 2, 3], "bytes": REPLICA_BYTES,
        "bytesInPerSecond": 50_000.0, "bytesOutPerSecond": 0.0,
        "busyBytesInPerSecond": 50_000.0, "busyBytesOutPerSecond": 0.0, "fromJmx": false,
    });
    assert_eq!((&busiest()["partitions"], &busiest()["page"]["all"]), (&json!([expected]), &json!(5)));
    let page = server.page("/clusters/local/brokers/1?view=topics");
    assert_eq!(page.column("#topic-list", "Bytes in"), ["150.0 kB/s", "0 B/s"]);

    server.show(cmak_model::Snapshot { load: Default::default(), ..with_hot_leader().snapshot() });
    assert_eq!(busiest()["partitions"][0]["bytesInPerSecond"], Value::Null);
}

#[test]
fn a_hot_broker_is_found_with_its_partitions() {
    let server = Server::showing(with_hot_leader().snapshot());
    let detail = "300% of its share of bytes out, at 300.0 kB/s, with the most from clicks-0, clicks-1, clicks-2";
    assert_eq!(details(&server, "hot-broker"), json!([detail]));
    server.show(with_hot_leader().written("clicks", 1000).snapshot());
    assert_eq!(details(&server, "hot-broker"), json!([]), "so little traffic does not matter");
}

#[test]
fn a_topic_is_not_called_skewed_where_the_traffic_is_even() {
    let kafka = FakeCluster::with_brokers(&[1, 2]).topic("a", "1:12:12 1:12:12").topic("b", "2:21:21 2:21:21");
    let server = Server::showing(kafka.snapshot());
    assert_eq!(details(&server, "skewed").as_array().unwrap().len(), 2);
    server.show(kafka.written("a", 50_000).written("b", 50_000).snapshot());
    assert_eq!(details(&server, "skewed"), json!([]));
}

#[test]
fn the_loss_of_a_rack_is_a_finding_and_can_be_tried() {
    let server = Server::showing(with_hot_leader().snapshot());
    let detail = "2 of 2 partitions would be under the min ISR of 2, such as without rack a";
    assert_eq!(details(&server, "rack-loss-stops-writes"), json!([detail]));

    let check = |query: &str| server.json(&format!("{API}/stop-check?fresh=false&{query}"));
    let without_a = check("rack=a");
    assert_eq!((&without_a["verdict"], &without_a["brokers"]), (&json!("no"), &json!([1, 2])));
    assert_eq!(without_a["underMinIsr"][1], json!({"topic": "orders", "partition": 1, "inSyncLeft": [3], "minIsr": 2}));
    assert_eq!(without_a["quorum"], json!({"voters": 3, "left": 1, "needed": 2}));
    assert_eq!(check("brokers=1,2,3")["offline"].as_array().unwrap().len(), 5);
    let without_1 = check("brokers=1");
    let second =
        json!({"id": 2, "leaders": 1, "leadersAfter": 3, "bytesOutPerSecond": 0, "bytesOutPerSecondAfter": 100_000});
    assert_eq!((&without_1["underMinIsr"], &without_1["remaining"][0]), (&json!([]), &second));

    for (query, status) in
        [("", 400), ("brokers=x", 400), ("brokers=1&rack=a", 400), ("brokers=9", 404), ("rack=z", 404)]
    {
        assert_eq!(server.get(&format!("{API}/stop-check?{query}")).status, status, "{query}");
    }
}
