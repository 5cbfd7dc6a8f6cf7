//! Creating, growing, purging and deleting topics.

use sandbox::{Port, ZnodeClient};
use serde_json::{Value, json};

use crate::scene::{Scene, assert_unsupported};
use crate::support::{Api, column, items, problem, table};

fn new_topic(name: &str, replication_factor: i32, configs: Value) -> Value {
    json!({"name": name, "partitions": 2, "replicationFactor": replication_factor, "configs": configs})
}

pub fn a_topic_is_created_grown_and_deleted(scene: &Scene) {
    let (api, kafka, path) = (scene.api(), &scene.kafka, "/brokers/topics/brief");
    let topic = new_topic("brief", 2, json!({"retention.ms": "60000000"}));
    assert_eq!(api.send("POST", "/topics", topic.clone()), json!({"visible": true}));
    problem(&api.try_send("POST", "/topics", topic), 409, "exists");

    let mut before = scene.znode(path);
    if !scene.has("1.0") {
        before["unknown"] = json!("kept");
        kafka.znodes().set(path, before.to_string());
    }
    let version = kafka.znodes().stat(path).expect("the topic's znode").version;
    let grow = |seen| api.try_send("POST", "/topics/brief/partitions", json!({"partitions": 3, "readVersion": seen}));
    problem(&grow(version + 1), 409, "changed");
    assert_eq!(grow(version).json(), json!({"visible": true}));
    let after = scene.znode(path);
    before["partitions"]["2"] = after["partitions"]["2"].clone();
    assert_eq!(after, before);

    let (printed, overrides) = kafka.tools().describe_through_zookeeper().remove("brief").expect("the topic exists");
    assert_eq!(json!(overrides), json!({"retention.ms": "60000000"}));
    let layout: Value =
        printed.partitions.iter().map(|partition| json!([partition.leader, partition.replicas])).collect();
    assert_eq!(table(&api.get("/topics/brief")["partitions"], &["leader", "replicas"]), layout);
    assert_ne!(layout[0][0], layout[1][0], "the leaders are spread");
    kafka.produce("brief", &[(0, 4), (2, 1)]);
    api.wait_for("/topics/brief", |topic| column(&topic["partitions"], "end") == json!([4, 0, 1]));

    let preview = api.try_send("POST", "/topics/brief/purge/preview", json!({}));
    match scene.has("0.11") {
        true => assert_eq!(items(&preview.json()["partitions"]).len(), 3, "{preview:?}"),
        false => assert_unsupported(&preview, "Purging records needs Kafka 0.11"),
    }
    if scene.has("0.11") {
        let purge = json!({"offsets": {"0": 3}, "confirm": "brief"});
        assert_eq!(api.send("POST", "/topics/brief/purge", purge), json!({"visible": true}));
    }

    let deleted = api.try_send("DELETE", "/topics/brief", json!({}));
    if !scene.has("0.8.2") {
        assert_unsupported(&deleted, "Deleting topics needs Kafka 0.8.2");
        return assert_eq!(kafka.znodes().children("/admin/delete_topics"), [""; 0]);
    }
    assert_eq!(deleted.json(), json!({"visible": true}));
    problem(&api.try_get("/topics/brief"), 404, "unknown-topic");
    assert_eq!(scene.znode(path), Value::Null);
}

pub fn bad_topics_are_refused(scene: &Scene) {
    let api = scene.api();
    api.send("POST", "/topics", new_topic("dot.ted", 2, json!({})));
    for (topic, cause) in [
        (new_topic("refused", 3, json!({})), "eplication"),
        (new_topic("refused", 1, json!({"retention.ms": "soon"})), "retention.ms"),
        (new_topic("refused", 1, json!({"no.such.key": "1"})), "no.such.key"),
        (new_topic("dot_ted", 1, json!({})), "dot.ted"),
    ] {
        let detail = problem(&api.try_send("POST", "/topics", topic), 400, "rejected");
        assert!(detail.contains(cause), "{detail}");
    }
    assert_eq!(api.try_send("POST", "/topics", new_topic("../refused", 1, json!({}))).status, 400);
    assert_eq!(
        (scene.znode("/config/topics/refused"), scene.znode("/brokers/topics/refused")),
        (json!(null), json!(null))
    );

    let created = scene.bare().try_send("POST", "/topics", new_topic("bare", 2, json!({})));
    match scene.has("0.10.1") {
        true => assert_eq!(created.json(), json!({"visible": true})),
        false => assert_unsupported(&created, "Add zk-hosts"),
    }
}

pub fn another_clusters_znodes_are_not_written(scene: &Scene) {
    if scene.has("2.4") {
        return;
    }
    let (hosts, closed) = (scene.kafka.zk_hosts(), Port::reserve());
    let server = hosts.trim_end_matches("/kafka");
    let znodes = ZnodeClient::new(server);
    znodes.create(
        "/other/brokers/ids/1",
        json!({"version": 1, "host": "127.0.0.1", "port": closed.number()}).to_string(),
    );
    let (zk_hosts, servers) = (format!("{server}/other"), scene.kafka.bootstrap_servers());
    let settings = json!({"name": "mixed", "zkHosts": zk_hosts, "bootstrapServers": servers});
    Api::root(&scene.bare_cmak).send("POST", "/clusters", settings);

    let api = Api::cluster(&scene.bare_cmak, "mixed");
    api.wait_for("", |cluster| cluster["unsupported"].to_string().contains("another cluster"));
    let edit = json!({"configs": {"retention.ms": "1000"}});
    assert_unsupported(&api.try_send("PATCH", "/topics/orders/config", edit), "another cluster");
    assert_eq!(znodes.children("/other"), ["brokers"]);
    api.send("POST", "/disable", json!({}));
}
