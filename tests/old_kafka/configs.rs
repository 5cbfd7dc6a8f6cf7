//! Editing the configs of topics and brokers.

use sandbox::{NewTopic, wait_until};
use serde_json::{Value, json};

use crate::html::Page;
use crate::scene::{Scene, assert_unsupported};
use crate::support::{MAIN, items, problem};

const RATE: &str = "leader.replication.throttled.rate";

pub fn running_brokers_apply_a_topic_edit(scene: &Scene) {
    let (api, kafka, path, znode) = (scene.api(), &scene.kafka, "/topics/edited/config", "/config/topics/edited");
    kafka.create_topic(NewTopic::new("edited", 1, 1).config("segment.ms", "70000000").config("flush.ms", "5000"));
    let mut document = scene.znode(znode);
    if !scene.has("2.3") {
        document["unknown"] = json!("kept");
        kafka.znodes().set(znode, document.to_string());
    }
    let producer = kafka.producer();
    let send_large = || {
        producer.send("edited", Some(0), b"key", &[b'x'; 2000]);
        producer.try_flush()
    };
    assert_eq!(send_large(), Ok(()));

    let version = api.wait_for(path, |_| true)["readVersion"].clone();
    let edit = json!({"configs": {"max.message.bytes": "500", "flush.ms": null}, "readVersion": version});
    assert_eq!(items(&api.send("POST", &format!("{path}/preview"), edit.clone())["changes"]).len(), 2);
    for (key, value) in [("segment.bytes", "big"), ("no.such.key", "1")] {
        let detail = problem(&api.try_send("PATCH", path, json!({"configs": {key: value}})), 400, "rejected");
        assert!(detail.contains(key), "{detail}");
    }
    assert_eq!(scene.znode(znode), document, "a preview and a refusal write nothing");

    assert_eq!(api.send("PATCH", path, edit.clone())["visible"], true);
    document["config"] = json!({"segment.ms": "70000000", "max.message.bytes": "500"});
    assert_eq!(scene.znode(znode), document);
    let refusal = wait_until("the broker to apply the limit", || send_large().err().ok_or("it took the record"));
    assert!(refusal.contains("too large"), "{refusal}");
    problem(&api.try_send("PATCH", path, edit), 409, "changed");

    let form_path = format!("/clusters/{MAIN}/topics/edited/updateConfig");
    let form = Page::get(&scene.cmak, &form_path);
    assert!(form.fields().iter().any(|(_, value)| value == "delete.retention.ms"), "keys that are not set are offered");
    form.submit(&scene.cmak, &form_path, &[(&form.config_field("max.message.bytes"), ""), ("step", "")]).done();
    wait_until("the broker to lift the limit", send_large);
}

pub fn broker_edits_keep_all_else(scene: &Scene) {
    let (api, znode) = (scene.api(), "/config/brokers/1");
    let patch = |path, key: &str, value: Value| api.try_send("PATCH", path, json!({"configs": {key: value}}));
    let set = |path, key, value| assert_eq!(patch(path, key, value).json()["visible"], true, "{key}");
    let value_of = |path, key: &str| {
        let config = api.get(path);
        items(&config["entries"]).iter().find(|entry| entry["name"] == key).map(|entry| entry["value"].clone())
    };
    if !scene.has("0.10.1") {
        return assert_unsupported(&patch("/brokers/1/config", RATE, json!("5000000")), "needs Kafka 0.10.1");
    }
    set("/brokers/1/config", RATE, json!("5000000"));
    let describe = ["--describe", "--entity-type", "brokers", "--entity-name", "1"];
    let printed = scene.kafka.tools().run_on_zookeeper("kafka.admin.ConfigCommand", &describe);
    assert!(printed.contains(&format!("{RATE}=5000000")), "{printed}");
    problem(&patch("/brokers/1/config", RATE, json!("fast")), 400, "rejected");
    problem(&patch("/brokers/1/config", "log.dirs", json!("elsewhere")), 400, "rejected");

    if scene.has("1.1") {
        // These are read back from the running broker.
        set("/brokers/1/config", "log.cleaner.backoff.ms", json!("16000"));
        assert_eq!(value_of("/brokers/1/config", "log.cleaner.backoff.ms"), Some(json!("16000")));
        set("/broker-config", "log.retention.ms", json!("99000000"));
        api.wait_for("/topics/dot.ted/config", |config| config.to_string().contains("99000000"));
        assert_eq!(scene.znode(znode)["config"], json!({RATE: "5000000", "log.cleaner.backoff.ms": "16000"}));
        set("/brokers/1/config", "log.cleaner.backoff.ms", Value::Null);
    } else {
        assert_eq!(value_of("/brokers/1/config", RATE), Some(json!("5000000")));
        assert_unsupported(&patch("/broker-config", "log.retention.ms", json!("1")), "needs Kafka 1.1");
    }
    if scene.has("1.1") && !scene.has("2.3") {
        let secret = patch("/brokers/1/config", "listener.name.plaintext.ssl.key.password", json!("hunter2"));
        assert_unsupported(&secret, "needs Kafka 2.3");
    }
    set("/brokers/1/config", RATE, Value::Null);
    assert_eq!(scene.znode(znode)["config"], json!({}));
    match scene.has("2.4") {
        true => assert!(!items(&api.get("/brokers/1/loggers")["entries"]).is_empty()),
        false => assert_unsupported(&api.try_get("/brokers/1/loggers"), "needs Kafka 2.4"),
    }
}
