//! An active/standby mirror, from its set-up to a fail-over, in Chromium.

use sandbox::{NewTopic, translated_offsets};
use serde_json::{Value, json};

use crate::chromium::Browser;
use crate::rig::{CONNECTORS, RIG};
use crate::support::{Api, table};

const FLOW: &str = "/mirrors/flow?source=source";
const COPIER: &str = "mirror-source-to-target-source";

#[test]
#[ignore = "slow"]
fn an_operator_mirrors_a_topic_and_fails_a_group_over() {
    let (api, browser) = (RIG.api(), Browser::start());
    RIG.east.create_topic(NewTopic::new("orders", 2, 1));
    RIG.east.produce("orders", &[(0, 250), (1, 40)]);
    RIG.east.commit("billing", &[("orders", 0, 250), ("orders", 1, 25)]);
    browser.visit("/clusters/west/mirrors");
    browser.click("Create mirror");
    for (field, text) in [("#sourceAlias", "source"), ("#targetAlias", "target"), ("#topics", "orders")] {
        browser.fill(field, text);
    }
    browser.fill(
        "#settings",
        r#"{"emit.checkpoints.interval.seconds": 1, "refresh.groups.interval.seconds": 5,
        "refresh.topics.interval.seconds": 5}"#,
    );
    browser.click("Preview");
    RIG.assert_no_secret(&browser.see("It would copy 1 topic now: orders."));
    browser.click("Create the connectors");
    browser.click("Go to the flow");
    api.wait_for(FLOW, |it| it["copiedHeartbeatAgeMillis"].is_u64());
    browser.see("caught up");

    RIG.east.produce("orders", &[(1, 3)]);
    let read = |api: &Api, topic: &str| {
        let path = format!("/topics/{topic}/messages?partition=1&offset=40&limit=10");
        let all = api.wait_for(&path, |it| it["messages"].as_array().is_some_and(|all| all.len() == 3));
        table(&all["messages"], &["key", "value", "timestamp"])
    };
    assert_eq!(read(&api, "source.orders"), read(&Api::cluster(&RIG.cmak, "east"), "orders"));
    browser.visit("/clusters/west/topics/source.orders/messages");
    browser.see("record 2 of orders-1");

    browser.visit(&format!("/clusters/west{CONNECTORS}/{COPIER}"));
    browser.click("Pause");
    browser.see("1 paused");
    RIG.east.produce("orders", &[(0, 1000), (1, 234)]);
    let first = api.wait_for(FLOW, |it| it["recordsBehind"] == 1234 && it["secondsBehind"].is_f64());
    let grew = |flow: &Value, field: &str, by: f64| flow[field].as_f64() > first[field].as_f64().map(|it| it + by);
    api.wait_for(FLOW, |it| grew(it, "secondsBehind", 2.0) && grew(it, "copiedHeartbeatAgeMillis", 2000.0));
    let is_behind =
        |clients: &Value| clients.as_array().unwrap().iter().any(|it| it["mirror"]["recordsBehind"] == 1234);
    api.wait_for("/topics/source.orders/flow", |it| is_behind(&it["writers"]));
    Api::cluster(&RIG.cmak, "east").wait_for("/topics/orders/flow", |it| is_behind(&it["readers"]));
    browser.visit(&format!("/clusters/west{FLOW}"));
    browser.see("1,234");
    browser.click(COPIER);
    browser.click("Resume");
    api.wait_for(FLOW, |it| it["recordsBehind"] == 0);

    let has_both = |all: &Value| {
        all["groups"][0]["partitions"].as_array().is_some_and(|all| all.iter().all(|it| it["resume"].is_i64()))
    };
    api.wait_for("/mirrors/groups?source=source&group=billing", has_both);
    browser.visit(&format!("/clusters/west{FLOW}"));
    browser.click("billing");
    browser.see("Resumes at");
    browser.click("Preview the fail-over");
    browser.see("Fail over from source");
    browser.click_on("//form[@id='form']/button");
    let committed = RIG.west.tools().offsets_of_group("billing").into_iter();
    let committed = committed.map(|it| (format!("{}-{}", it.topic, it.partition), it.committed.unwrap())).collect();
    let translated = translated_offsets(&RIG.west, "source", "billing");
    assert_eq!((translated.len(), &translated), (2, &committed));
    assert!((1..=250).contains(&translated["source.orders-0"]) && translated["source.orders-1"] <= 25);
}

#[test]
#[ignore = "slow"]
fn an_operator_sees_why_a_task_broke_and_restarts_it() {
    let (folder, browser) = (RIG.worker.path("later"), Browser::start());
    browser.visit("/clusters/west/connect");
    browser.click("Create connector");
    browser.click("FileStreamSinkConnector");
    browser.fill("[name='config.name']", "broken");
    browser.fill("[name='config.topics']", "sunk");
    browser.fill("[name='config.file']", &folder.join("out.txt").display().to_string());
    browser.click("Validate");
    browser.see("The worker accepts this config.");
    browser.click("Create connector");
    browser.click("Go to the connector");
    browser.see("Task 0 failed: java.nio.file.NoSuchFileException");
    let trace = RIG.worker.request("GET", "/connectors/broken/status").send().json()["tasks"][0]["trace"].clone();
    assert_eq!(browser.run("return document.querySelector('.trace pre').textContent", Value::Null), trace);
    browser.click("Connect");
    browser.see("1 failed");
    std::fs::create_dir(folder).unwrap();
    browser.click("broken");
    browser.click("Restart failed");
    RIG.api().wait_for(&format!("{CONNECTORS}/broken"), |it| it["tasks"][0]["state"] == json!("RUNNING"));
}

impl Browser {
    fn visit(&self, path: &str) {
        self.open(&format!("{}{path}", RIG.cmak.url()));
    }

    /// Waits for a text, and returns the page.
    #[track_caller]
    fn see(&self, text: &str) -> String {
        self.wait_for_text(text);
        self.run("return document.documentElement.outerHTML", Value::Null).as_str().unwrap().to_owned()
    }
}
