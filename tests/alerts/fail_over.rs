//! Two instances on one ZooKeeper, of which one sends.

use std::process::Command;

use sandbox::{Cmak, ZOOKEEPER_3_8, ZooKeeper};
use serde_json::{Value, json};

use crate::receiver::Receiver;
use crate::support::{Api, cmak, column};
use crate::{KAFKA, let_look, prepare, set_lag, wait_for_states, watching, webhook};

/// The first is the one that sends.
fn pair(zookeeper: &ZooKeeper, name: &str, receiver: &Receiver) -> [Cmak; 2] {
    prepare(name);
    ["this", "other"].map(|sender| {
        let builder = webhook(watching(cmak(), &KAFKA, name), "ops", "json", &receiver.url());
        let cmak = builder.flag("cmak.zkhosts", zookeeper.address()).flag("cmak.state.session-timeout", "3s").start();
        wait_for_sender(&cmak, sender);
        cmak
    })
}

#[track_caller]
fn wait_for_sender(cmak: &Cmak, sender: &str) {
    Api::root(cmak).wait_for("/alerts", |reply| reply["sender"] == sender && reply["trouble"].is_null());
}

fn signal(cmak: &Cmak, signal: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -s {signal} {}", cmak.pid())]).status().unwrap().success());
}

#[test]
fn the_other_instance_carries_on_where_a_killed_or_frozen_sender_left_off() {
    let (zookeeper, receiver) = (ZooKeeper::start(ZOOKEEPER_3_8), Receiver::start(200));
    let [mut first, second] = pair(&zookeeper, "pair", &receiver);
    set_lag("pair", 50);
    receiver.wait_for(&["firing"]);
    wait_for_states(&second, &["firing"]);
    let_look(&first);

    receiver.answer(503);
    set_lag("pair", 0);
    Api::root(&second).wait_for("/alerts/setup", |setup| setup["webhooks"][0]["error"].is_string());
    first.kill();
    receiver.answer(200);
    let messages = receiver.wait_for(&["firing", "resolved"]);
    assert_eq!(messages[1]["id"], receiver.posts()[1].body["id"]);

    first.restart();
    wait_for_sender(&first, "other");
    let silence = Api::cluster(&first, "main").send("POST", "/silences", json!({"comment": "c", "minutes": 9}));
    assert_eq!(Api::root(&second).get("/alerts/silences")["silences"], json!([silence]));
    set_lag("pair", 50);
    wait_for_states(&first, &["silenced"]);

    let (_, exported) = cmak().argument("export").flag("cmak.zkhosts", zookeeper.address()).run();
    let exported = &exported[..=exported.rfind('}').unwrap()];
    let alone = tempfile::tempdir().unwrap();
    let on_sqlite = || cmak().flag("cmak.data-dir", alone.path().display());
    assert!(on_sqlite().file("state.json", exported).argument("import").argument("state.json").run().0.success());
    assert_eq!(Api::root(&on_sqlite().start()).get("/alerts/silences")["silences"], json!([silence]));

    signal(&second, "STOP");
    wait_for_sender(&first, "this");
    Api::cluster(&first, "main").send("DELETE", &format!("/silences/{}", silence["id"].as_str().unwrap()), json!({}));
    receiver.wait_for(&["firing", "resolved", "firing"]);
    signal(&second, "CONT");
    wait_for_sender(&second, "other");
    let_look(&first);
    assert_eq!(column(&Value::from(receiver.taken()), "status"), json!(["firing", "resolved", "firing"]));
}

#[test]
#[ignore = "waits out ZooKeeper's sessions several times"]
fn the_sender_goes_on_without_zookeeper_even_through_a_restart() {
    let (zookeeper, receiver) = (ZooKeeper::start(ZOOKEEPER_3_8), Receiver::start(200));
    let [mut first, second] = pair(&zookeeper, "outage", &receiver);
    let_look(&first);
    zookeeper.kill();
    Api::root(&first).wait_for("/alerts", |reply| reply["trouble"].is_string());
    set_lag("outage", 50);
    receiver.wait_for(&["firing"]);
    Api::root(&second).wait_for("/alerts", |reply| reply["sender"].is_null() && reply["stale"] == true);
    assert!(first.get("/alerts").text().contains("They are still sent"));
    let_look(&first);

    first.restart();
    set_lag("outage", 0);
    receiver.wait_for(&["firing", "resolved"]);
    set_lag("outage", 50);
    receiver.wait_for(&["firing", "resolved", "firing"]);
    zookeeper.restart();
    wait_for_sender(&first, "this");
    wait_for_states(&second, &["firing"]);
    let_look(&first);
    assert_eq!(receiver.posts().len(), 3);
}
