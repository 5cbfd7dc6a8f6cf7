//! Lag in seconds, and retention.

use jiff::Timestamp;
use sandbox::NewTopic;
use serde_json::{Value, json};

use crate::rig::{CMAK, KAFKA, api, cmak, create, producer, wait_for_group, write};
use crate::support::{Api, MAIN};

const HOUR: i64 = 3_600_000;

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

/// The time at which the oldest unread record was written, by a group's reply.
fn written_at(group: &Value) -> i64 {
    let source = &group["freshness"]["sources"][0];
    let began = source["readAt"].as_str().unwrap().parse::<Timestamp>().unwrap().as_millisecond();
    began + source["tookMillis"].as_i64().unwrap() - (group["timeLagSeconds"].as_f64().unwrap() * 1000.0) as i64
}

#[test]
fn a_record_from_before_cmak_started_is_dated_by_its_timestamp() {
    KAFKA.create_topic(NewTopic::new("dated", 1, 1).config("retention.ms", &(10 * HOUR).to_string()));
    let (producer, began) = (producer(&[]), now());
    for hours in [9, 2] {
        write(&producer, ("dated", 0), 10, 1000, Some(began - hours * HOUR));
    }
    KAFKA.commit("far", &[("dated", 0, 3)]);
    KAFKA.commit("near", &[("dated", 0, 15)]);

    let cmak = cmak().start();
    let api = Api::cluster(&cmak, MAIN);
    wait_for_group(&api, "far", json!({"timeLagAtLeast": false, "retention": "soon"}));
    // A poll goes on for a moment after it has dated the lag, and longer when the machine is busy.
    let is_dated = |hours: i64| {
        move |group: &Value| {
            group["timeLagSeconds"].is_number() && (written_at(group) - (began - hours * HOUR)).abs() < 10
        }
    };
    api.wait_for("/groups/far", is_dated(9));
    let near = api.wait_for("/groups/near", is_dated(2));
    assert_eq!(near["retention"], Value::Null);
}

#[test]
fn a_record_that_came_while_cmak_watched_is_dated_by_the_polls_whatever_its_timestamp() {
    create("replayed");
    KAFKA.commit("replay", &[("replayed", 0, 0)]);
    let before = now();
    wait_for_group(&api(), "replay", json!({"lag": 0, "timeLagSeconds": 0.0}));
    write(&producer(&[]), ("replayed", 0), 50, 10, Some(before - 48 * HOUR));
    let group = wait_for_group(&api(), "replay", json!({"effectiveLag": 50, "status": "stopped"}));
    assert!((before - 5000..now()).contains(&written_at(&group)), "{group}");
}

#[test]
fn a_group_that_retention_has_overtaken_is_warned_of() {
    create("purged");
    KAFKA.produce("purged", &[(0, 40)]);
    KAFKA.commit("late", &[("purged", 0, 10)]);
    KAFKA.commit("in-time", &[("purged", 0, 25)]);
    let order = json!({"version": 1, "partitions": [{"topic": "purged", "partition": 0, "offset": 25}]});
    let tool = "org.apache.kafka.tools.DeleteRecordsCommand";
    KAFKA.tools().run_on_file(tool, &[], "--offset-json-file", &order.to_string());

    let late = wait_for_group(&api(), "late", json!({"lag": 30, "retention": "overtaken"}));
    assert_eq!(late["partitions"][0]["start"], 25);
    assert_eq!(api().get("/groups/in-time")["retention"], Value::Null);
    assert!(CMAK.get("/clusters/main/consumers/late/type/KF").text().contains("deleted before they were read"));
}
