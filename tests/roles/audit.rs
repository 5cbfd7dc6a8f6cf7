//! The audit log.

use sandbox::{Cmak, NewTopic, wait_until};
use serde_json::{Value, json};

use crate::rig::{RIG, ask, builder};
use crate::support::{items, pick, table};

fn search(cmak: &Cmak, query: &str) -> Value {
    ask(cmak, "admin", &format!("GET /api/v1/audit?{query}")).send().json()["records"].clone()
}

#[test]
fn writes_and_refusals_are_recorded_and_outlive_a_kill() {
    RIG.kafka.create_topic(NewTopic::new("audited", 1, 1).config("retention.ms", "1000"));
    let mut cmak = builder(&RIG.kafka, &RIG.directory).start();
    wait_until("the topic", || {
        Some(ask(&cmak, "admin", "GET /C/topics/audited/config").send()).filter(|it| it.status == 200).ok_or(())
    });
    let edit = |value| json!({"configs": {"retention.ms": value}});
    for (user, route, body) in [
        ("operator", "PATCH /C/topics/audited/config", edit("2000")),
        ("operator", "PATCH /C/topics/audited/config", edit("never")),
        ("viewer", "PATCH /C/topics/audited/config", edit("3000")),
        ("team", "DELETE /C/topics/audited", json!({})),
        ("operator", "POST /clusters/hidden-cluster/topics/audited/updateConfig", json!({})),
        ("admin", "DELETE /C/topics/audited", json!({})),
        (
            "admin",
            "POST /api/v1/clusters",
            json!({"name": "=x\ny", "bootstrapServers": "127.0.0.1:1", "jmxPass": "planted"}),
        ),
    ] {
        ask(&cmak, user, route).json(&body).send();
    }
    cmak.request("GET", "/").basic("operator", "planted-wrong").send();
    let log = cmak.log();
    cmak.kill();
    cmak.restart();

    let records = search(&cmak, "q=AUDITED");
    let expected = json!([
        ["admin", "topic.delete", "main", "done"],
        ["operator", "topic.config", "hidden-cluster", "refused"],
        ["team", "topic.delete", "main", "refused"],
        ["viewer", "request", "main", "refused"],
        ["operator", "topic.config", "main", "failed"],
        ["operator", "topic.config", "main", "done"],
    ]);
    assert_eq!(table(&records, &["user", "action", "cluster", "outcome"]), expected);
    let change = json!(["ldap", "127.0.0.1", {"retention.ms": "1000"}, {"retention.ms": "2000"}]);
    assert_eq!(pick(&records[5], &["login", "from", "before", "after"]), change);
    assert_eq!(pick(&records[0]["before"], &["partitions", "configs"]), json!([1, {"retention.ms": "2000"}]));
    assert_eq!(items(&search(&cmak, "show=refused&q=login+operator")).len(), 1);
    assert_eq!(
        search(&cmak, &format!("until={}&q=audited", records[4]["time"].as_str().unwrap())),
        json!([records[5]])
    );

    let lines: Vec<Value> = log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let line = lines.iter().find(|line| line["id"] == records[5]["id"]).expect("a line of JSON");
    assert_eq!(pick(line, &["login", "from", "before", "after"]), change);
    let read = |path: &str| ask(&cmak, "admin", &format!("GET {path}")).send().text().to_owned();
    let exported: Value =
        read("/audit/export?q=audited").lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    assert_eq!(exported, records);
    let csv = read("/api/v1/audit/export?format=csv");
    assert!(csv.starts_with("id,time,user,") && csv.contains("\"'=x\ny\""), "{csv}");
    let page = read(&format!("/audit/{}", records[5]["id"]));
    assert!(
        page.contains("retention.ms") && page.contains("2000") && read("/audit?user=team").contains("topic.delete")
    );
    assert!(![log, csv].iter().any(|text| text.contains("planted")));
}

#[test]
fn a_write_that_a_kill_cuts_off_is_on_record() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut cmak = builder(&RIG.kafka, &RIG.directory).flag("cmak.timeouts.connect", "1h").start();
    let request = ask(&cmak, "admin", "POST /api/v1/connection-test");
    let request = request.json(&json!({"bootstrapServers": silent.local_addr().unwrap().to_string()}));
    let waiting = std::thread::spawn(|| request.try_send());
    let _connection = silent.accept().unwrap();
    cmak.kill();
    assert!(waiting.join().unwrap().is_err());
    cmak.restart();
    assert_eq!(table(&search(&cmak, "show=unfinished"), &["user", "action"]), json!([["admin", "cluster.test"]]));
}
