//! What the API and the pages show.

use sandbox::NewTopic;
use serde_json::{Value, json};

use crate::html::Page;
use crate::scene::{Scene, assert_unsupported};
use crate::support::{Api, MAIN, column, items, pick, table};

pub fn an_empty_cluster_is_healthy_and_left_alone(scene: &Scene) {
    let controller = &scene.znode("/controller")["brokerid"];
    let cluster =
        scene.api().wait_for("", |cluster| cluster["liveBrokers"] == 2 && cluster["controller"] == *controller);
    assert_eq!(pick(&cluster, &["detectedVersion", "status", "mode"]), json!([scene.detected, "healthy", "zookeeper"]));
    assert_eq!(items(&cluster["unsupported"]).is_empty(), scene.has("2.4"), "{cluster}");

    let bare = scene.bare().wait_until_read();
    assert_eq!(pick(&bare, &["detectedVersion", "status"]), json!([scene.detected, "healthy"]), "{bare}");
    assert_eq!(bare["controller"].is_null(), !scene.has("0.10"), "{bare}");
    assert_eq!(bare["unsupported"].to_string().contains("Add zk-hosts"), !scene.has("2.4"), "{bare}");
    assert_eq!(scene.kafka.znodes().children("/brokers/topics"), [""; 0]);
    assert_eq!(scene.kafka.znodes().children("/consumers"), [""; 0]);
}

pub fn topics_and_offsets_are_as_kafkas_tools_say(scene: &Scene) {
    let kafka = &scene.kafka;
    kafka.create_topic(NewTopic::assigned("orders", &[&[1, 2], &[2, 1], &[2, 1]]).config("retention.ms", "7200000"));
    kafka.produce("orders", &[(0, 7), (1, 3)]);
    let (printed, ends) = (scene.printed("orders"), kafka.tools().old_end_offsets("orders"));
    assert_eq!(json!(ends), json!({"0": 7, "1": 3, "2": 0}));
    for (api, is_in_order) in [(scene.api(), true), (scene.bare(), !scene.hides_order())] {
        let topic = api.wait_for("/topics/orders", |topic| column(&topic["partitions"], "end") == json!([7, 3, 0]));
        assert_eq!(column(&topic["partitions"], "leader"), json!([1, 2, 2]));
        assert_eq!(table(&topic["partitions"], &["leader", "replicas"]) == printed, is_in_order, "{topic}");
        assert_eq!(api.wait_until_read()["faults"], json!([]));
        let addresses = table(&api.get("/brokers")["brokers"], &["host", "port"]);
        let joined: Vec<_> =
            items(&addresses).iter().map(|it| format!("{}:{}", it[0].as_str().unwrap(), it[1])).collect();
        assert_eq!(joined.join(","), kafka.bootstrap_servers());
        if scene.has("1.0") {
            api.wait_for("/topics/orders", |topic| topic["sizeBytes"].as_i64() > Some(0));
        } else {
            assert_eq!(topic["sizeBytes"], Value::Null);
        }
    }

    let set_on_topic = |config: Value| -> Value {
        let own = items(&config["entries"]).iter().filter(|entry| entry["source"] == "topic");
        own.map(|entry| pick(entry, &["name", "value"])).collect()
    };
    let config = scene.api().get("/topics/orders/config");
    assert_eq!(items(&config["entries"]).len() > 1, scene.has("0.11"), "only then are inherited values known");
    assert_eq!(set_on_topic(config), json!([["retention.ms", "7200000"]]));
    match scene.has("0.11") {
        true => {
            assert_eq!(set_on_topic(scene.bare().get("/topics/orders/config")), json!([["retention.ms", "7200000"]]))
        }
        false => assert_unsupported(&scene.bare().try_get("/topics/orders/config"), "Add zk-hosts"),
    }
    let identities = scene.cmak.get(&format!("/api/status/{MAIN}/topicIdentities")).json();
    assert_eq!(pick(&identities["topicIdentities"][0], &["topic", "summedTopicOffsets"]), json!(["orders", 10]));

    // Before 0.11, a min ISR that is not set on the topic is unknown.
    let is_known = scene.has("0.11") || !scene.has("0.8.2");
    scene.api().wait_for("/brokers/1/stop-check", |check| check["verdict"] == if is_known { "yes" } else { "unknown" });
}

pub fn every_page_shows_or_says_what_is_lacking(scene: &Scene) {
    // Each page with the release from which it has something to show: with ZooKeeper, and without.
    let pages = [
        ("", "0", "0"),
        ("/brokers", "0", "0"),
        ("/brokers/1", "0", "0"),
        ("/brokers/1?view=topics", "0", "0"),
        ("/brokers/1?view=log-dirs", "0", "0"),
        ("/brokers/1?view=maintenance", "0", "0"),
        ("/topics", "0", "0"),
        ("/topics/orders", "0", "0"),
        ("/topics/orders?view=partitions", "0", "0"),
        ("/topics/orders?view=groups", "0", "0"),
        ("/topics/orders?view=config", "0", "0"),
        ("/consumers", "0", "0"),
        ("/assignment", "0", "0"),
        ("/leader", "0", "0"),
        ("/leader/schedule", "0", "0"),
        ("/createTopic", "0", "0.10.1"),
        ("/topics/orders/addPartitions", "0", "1.0"),
        ("/topics/orders/updateConfig", "0", "2.3"),
        ("/topics/orders/confirm_delete", "0.8.2", "0.10.1"),
        ("/topics/orders/purge", "0.11", "0.11"),
        ("/topics/orders/assignments/manual", "0", "2.4"),
        ("/assignments/confirm", "0", "2.4"),
        ("/assignment/cancel", "2.4", "2.4"),
        ("/leader/elect", "0", "2.2"),
        ("/leader/unclean", "2.4", "2.4"),
        ("/brokerConfig", "0.11", "0.11"),
        ("/brokers/1/config", "0.10.1", "0.11"),
        ("/brokers/1/updateConfig", "0.10.1", "2.3"),
        ("/brokers/1/loggers", "2.4", "2.4"),
        ("/brokers/1/logDirs", "1.1", "1.1"),
    ];
    for (path, with_zookeeper, without) in pages {
        for (cmak, since) in [(&scene.cmak, with_zookeeper), (&scene.bare_cmak, without)] {
            let page = Page::wait_for(cmak, &format!("/clusters/{MAIN}{path}"), |page| {
                let text = page.text("main");
                !["Stale", "Cannot read", "Incomplete", "Nothing to show", "Loading"].iter().any(|it| text.contains(it))
            });
            let is_offered = !page.text("h1").contains("Not offered");
            assert_eq!((page.status, is_offered), (200, scene.has(since)), "{path}: {}", page.text("main"));
        }
    }
    let overview = Page::get(&scene.bare_cmak, &format!("/clusters/{MAIN}")).text("main");
    assert_eq!(overview.contains("Adding zk-hosts"), !scene.has("2.4"), "{overview}");
    assert_eq!(overview.contains("Preferred leaders are not known"), scene.hides_order(), "{overview}");
    let topics = Api::cluster(&scene.bare_cmak, MAIN).get("/topics");
    assert_eq!(topics["topics"][0]["preferredPercent"].is_null(), scene.hides_order(), "{topics}");
    let path = format!("/api/status/{MAIN}/topicIdentities");
    let identity = sandbox::wait_until("a topic's identity", || {
        let reply = scene.bare_cmak.get(&path).json();
        reply["topicIdentities"].get(0).cloned().ok_or(reply)
    });
    for field in [&identity["preferredReplicasPercentage"], &identity["partitionsIdentity"][0]["isPreferredLeader"]] {
        assert_eq!(field.is_null(), scene.hides_order(), "{identity}");
    }
    assert_eq!(overview.contains("does not offer"), !scene.has("2.4"), "{overview}");
}
