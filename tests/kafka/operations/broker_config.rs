//! Brokers' configs, the cluster's defaults and log levels, against `kafka-configs`.

use std::collections::BTreeMap;

use sandbox::tools::Entity;
use serde_json::{Value, json};

use super::rig::Rig;
use crate::support::{items, pick, problem, table};

const SECRET_KEY: &str = "listener.name.plaintext.plain.sasl.jaas.config";
const SECRET: &str = "org.apache.kafka.common.security.plain.PlainLoginModule required password=planted;";

fn entry(config: &Value, name: &str) -> Value {
    items(&config["entries"]).iter().find(|entry| entry["name"] == name).unwrap_or_else(|| panic!("no {name}")).clone()
}

fn own(rig: &Rig, entity: Entity<'_>) -> Value {
    json!(rig.kafka.tools().configs(entity))
}

pub fn broker_configs_are_edited(builder: sandbox::ClusterBuilder) {
    let rig = Rig::start(builder, 3);
    keys_equal_those_of_kafkas_tool(&rig);
    edits_are_checked_and_keep_secrets(&rig);
    forms_edit_one_key(&rig);
    log_levels_change(&rig);
}

fn keys_equal_those_of_kafkas_tool(rig: &Rig) {
    let tools = rig.kafka.tools();
    tools.alter_configs(Entity::Broker(1), &[("log.retention.ms", "86400000")], &[]);
    tools.alter_configs(Entity::AllBrokers, &[("log.segment.bytes", "100000000")], &[]);
    let config =
        rig.api().wait_for("/brokers/1/config", |config| entry(config, "log.segment.bytes")["value"] == "100000000");
    let ours = items(&config["entries"])
        .iter()
        .map(|entry| (entry["name"].as_str().unwrap().to_owned(), pick(entry, &["value", "sensitive"])));
    let theirs = tools
        .all_configs(Entity::Broker(1))
        .into_iter()
        .map(|(name, config)| (name, json!([config.value, config.sensitive])));
    assert_eq!(ours.collect::<BTreeMap<_, _>>(), theirs.collect());

    for (name, source, kind) in [
        ("log.retention.ms", "broker", "long"),
        ("log.segment.bytes", "cluster-default", "int"),
        ("num.io.threads", "broker-file", "int"),
        ("log.retention.hours", "default", "int"),
    ] {
        assert_eq!(pick(&entry(&config, name), &["source", "type"]), json!([source, kind]), "{name}");
    }
    let retention = entry(&config, "log.retention.ms");
    assert_eq!(
        table(&retention["synonyms"], &["name", "source"]),
        json!([["log.retention.ms", "broker"], ["log.retention.hours", "default"]])
    );
    assert!(retention["help"].as_str().unwrap().contains("milliseconds"));

    let differs =
        |list: &Value| items(&list["differences"]).iter().find(|it| it["name"] == "log.retention.ms").cloned();
    let list = rig.api().wait_for("/broker-config/differences", |list| differs(list).is_some());
    assert_eq!(
        table(&differs(&list).unwrap()["values"], &["value", "brokers"]),
        json!([[null, [2, 3]], ["86400000", [1]]])
    );
    let keys = rig.page("/brokers/1/config?q=log.retention&show=dynamic");
    assert_eq!(keys.texts("#key-list td summary"), ["log.retention.ms"]);
    let page = rig.page("/brokerConfig");
    assert_eq!(page.texts("#key-list summary"), Vec::from_iter(tools.configs(Entity::AllBrokers).into_keys()));
    assert!(page.text("#difference-list").contains("1: 86400000"));
}

fn edits_are_checked_and_keep_secrets(rig: &Rig) {
    let edit = |path: &str, configs: Value| rig.api().try_send("PATCH", path, json!({"configs": configs}));
    let mut said = vec![edit("/brokers/2/config", json!({SECRET_KEY: SECRET})).text().to_owned()];
    let version = rig.api().get("/brokers/2/config")["readVersion"].clone();
    let preview = rig.api().send("POST", "/brokers/2/config/preview", json!({"configs": {"num.io.threads": "5"}}));
    assert_eq!(preview["changes"][0]["before"], json!({"value": "4", "source": "broker-file"}));
    for (configs, words) in [
        (json!({"num.io.threads": "many", "log.retention.ms": "1"}), "many"),
        (json!({"num.io.thread": "5"}), "Did you mean num.io.threads?"),
        (json!({"log.dirs": "/elsewhere"}), "log.dirs"),
        (json!({SECRET_KEY: SECRET, "num.io.threads": "0"}), "withheld"),
    ] {
        said.push(problem(&edit("/brokers/2/config", configs), 400, "rejected"));
        assert!(said.last().unwrap().contains(words), "{said:?}");
    }
    assert_eq!(own(rig, Entity::Broker(2)), json!({SECRET_KEY: "null"}));

    assert_eq!(edit("/brokers/2/config", json!({"num.io.threads": "5"})).json()["visible"], true);
    rig.post("/brokers/2/updateConfig", &[("broker", "2"), ("configs[0].name", SECRET_KEY), ("configs[0].value", "")])
        .done();
    assert_eq!(own(rig, Entity::Broker(2)), json!({SECRET_KEY: "null", "num.io.threads": "5"}));
    let stale = json!({"configs": {"num.io.threads": "6"}, "readVersion": version});
    problem(&rig.api().try_send("PATCH", "/brokers/2/config", stale), 409, "changed");
    assert_eq!(edit("/broker-config", json!({"log.segment.bytes": null, "log.roll.ms": "2h"})).json()["visible"], true);
    assert_eq!(own(rig, Entity::AllBrokers)["log.roll.ms"], "7200000");
    assert_eq!(own(rig, Entity::AllBrokers)["log.segment.bytes"], Value::Null);

    let fields = [
        ("broker", "2"),
        ("readVersion", "1"),
        ("configs[0].name", SECRET_KEY),
        ("configs[0].value", SECRET),
        ("step", "apply"),
    ];
    said.push(rig.cmak.post_form("/clusters/main/brokers/2/updateConfig", &fields).text().to_owned());
    assert!(said.last().unwrap().contains("changed after it was read"));
    said.extend([rig.api().get("/brokers/2/config").to_string(), rig.cmak.log()]);
    assert!(said.iter().all(|text| !text.contains("planted")), "{said:?}");
}

fn forms_edit_one_key(rig: &Rig) {
    let (path, value) = ("/clusters/main/brokers/3/updateConfig", "configs[0].value");
    let form = rig.page("/brokers/3/updateConfig?key=num.io.threads");
    assert_eq!(form.fact("Set by"), "static file");
    let refused = form.submit(&rig.cmak, path, &[(value, "many"), ("step", "apply")]);
    assert!(refused.failed(200, "many").fields().contains(&(value.into(), "many".into())));
    assert_eq!(form.submit(&rig.cmak, path, &[(value, "5"), ("step", "check")]).column("main", "After"), ["5"]);
    assert_eq!(own(rig, Entity::Broker(3)), json!({}));
    form.submit(&rig.cmak, path, &[(value, "5"), ("step", "apply")]).done();

    let key = "leader.replication.throttled.rate";
    let script = |broker| {
        rig.post(
            &format!("/brokers/{broker}/updateConfig"),
            &[("broker", broker), ("readVersion", "-1"), ("configs[0].name", key), (value, "10485760")],
        )
    };
    assert_eq!(script("3").done(), "/clusters/main/brokers/3");
    script("9").failed(200, "Broker doesn't exist : 9");
    assert_eq!(own(rig, Entity::Broker(3)), json!({"num.io.threads": "5", key: "10485760"}));
    rig.page("/brokers/3/updateConfig?key=num.io.threads").submit(&rig.cmak, path, &[("step", "remove")]).done();
    assert_eq!(own(rig, Entity::Broker(3)), json!({key: "10485760"}));
}

fn log_levels_change(rig: &Rig) {
    let set = |level| rig.api().try_send("PATCH", "/brokers/1/loggers", json!({"configs": {"root": level}}));
    assert!(problem(&set("LOUD"), 400, "rejected").contains("LOUD"));
    assert_eq!(set("FATAL").json()["visible"], true);
    assert_eq!(rig.kafka.tools().configs(Entity::Loggers(1))["root"], "FATAL");
    let fields = [("configs[0].value", "WARN"), ("step", "apply")];
    rig.page("/brokers/1/updateLogger?key=root")
        .submit(&rig.cmak, "/clusters/main/brokers/1/updateLogger?key=root", &fields)
        .done();
    assert_eq!(rig.page("/brokers/1/loggers?q=root").column("main", "Level"), ["WARN"]);
}
