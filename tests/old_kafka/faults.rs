//! One broker goes, and then the other.

use serde_json::{Value, json};

use crate::html::Page;
use crate::scene::Scene;
use crate::support::{self, Api, MAIN, column, items, problem};

fn source<'a>(reply: &'a Value, name: &str) -> &'a Value {
    items(&reply["freshness"]["sources"]).iter().find(|source| source["name"] == name).expect("the source is listed")
}

pub fn a_dead_broker_shows(scene: &Scene) {
    scene.kafka.kill(2);
    let has_lost_it = |topic: &Value| {
        topic["underReplicatedPartitions"] == 3 && column(&topic["partitions"], "leader") == json!([1, 1, 1])
    };
    // By itself, 0.8 goes on listing a dead broker.
    let views = [Some((scene.api(), true)), scene.has("0.9").then(|| (scene.bare(), !scene.hides_order()))];
    for (api, is_in_order) in views.into_iter().flatten() {
        let topic = api.wait_for("/topics/orders", has_lost_it);
        let other = if is_in_order { [2, 1] } else { [1, 2] };
        assert_eq!(column(&topic["partitions"], "replicas"), json!([[1, 2], other, other]));
        api.wait_for("/brokers", |list| column(&list["brokers"], "live") == json!([true, false]));
        api.wait_for("/topics/orders", |topic| column(&topic["partitions"], "end") == json!([7, 3, 0]));
    }
    scene.api().wait_for("/topics/moved", |topic| topic["offlinePartitions"] == 1);

    if !scene.has("0.9") {
        return;
    }
    // One that never saw the dead broker must not take the topic for whole.
    let late = support::cmak().flag(&format!("cmak.clusters.{MAIN}.bootstrap-servers"), scene.kafka.address(1)).start();
    Api::cluster(&late, MAIN).wait_for("/topics/orders", has_lost_it);
}

pub fn zookeeper_stands_in_for_lost_brokers(scene: &Scene) {
    let (api, znodes) = (scene.api(), scene.kafka.znodes());
    scene.kafka.kill(1);
    let cold = support::cmak().flag(&format!("cmak.clusters.{MAIN}.zk-hosts"), scene.kafka.zk_hosts()).start();
    for api in [&api, &Api::cluster(&cold, MAIN)] {
        let topic = api.wait_for("/topics/orders", |topic| {
            ["metadata", "topic configs"].iter().all(|name| source(topic, name)["fromZooKeeper"] == true)
        });
        assert_eq!(column(&topic["partitions"], "replicas"), json!([[1, 2], [2, 1], [2, 1]]));
        assert_eq!((&api.get("")["status"], &topic["freshness"]["stale"]), (&json!("unreachable"), &json!(true)));
        assert!(api.get("/topics/orders/config").to_string().contains("7200000"));
    }
    znodes.create("/brokers/topics/unseen", r#"{"version":1,"partitions":{"0":[1]}}"#);
    api.wait_for("/topics/unseen", |topic| topic["offlinePartitions"] == 1);
    let page = Page::get(&scene.cmak, &format!("/clusters/{MAIN}/topics")).text("main");
    assert!(page.contains("what ZooKeeper knows") && page.contains("unseen"), "{page}");
    assert!(scene.cmak.get(&format!("/api/status/{MAIN}/topics")).text().contains("unseen"));

    assert_eq!(api.get("/brokers/1/stop-check")["verdict"], "unknown");
    for (path, body) in
        [("/topics", json!({"name": "n", "partitions": 1, "replicationFactor": 1})), ("/plans", json!({}))]
    {
        assert!(problem(&api.try_send("POST", path, body), 503, "unavailable").contains("nothing was written"));
    }

    znodes.create("/migration", "{}");
    api.wait_for("", |cluster| source(cluster, "metadata")["fromZooKeeper"] == false);
}
