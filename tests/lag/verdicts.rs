//! Each verdict, from what real consumers do.

use std::time::Duration;

use sandbox::wait_until;
use serde_json::json;

use crate::rig::{KAFKA, api, create, wait_for_group};
use crate::support::column;

#[test]
fn a_consumer_that_keeps_up_is_never_anything_but_ok_and_has_stopped_once_it_leaves() {
    create("steady");
    let _writer = KAFKA.keep_writing("steady", "key");
    // Its lag is a sawtooth.
    let member = KAFKA.member("keeps-up", &["steady"]).property("auto.commit.interval.ms", "2000").join();
    let mut polls = std::collections::BTreeSet::new();
    wait_for_group(&api(), "keeps-up", json!({"status": "ok"}));
    wait_until("three windows of polls", || {
        let group = api().get("/groups/keeps-up");
        assert!(group["status"] == "ok" || group["lag"].is_null(), "{group}");
        polls.insert(group["freshness"]["sources"][0]["readAt"].to_string());
        (polls.len() >= 36).then_some(()).ok_or(polls.len())
    });

    drop(member);
    wait_for_group(&api(), "keeps-up", json!({"status": "stopped", "memberCount": 0, "catchesUp": false}));
    assert!(
        column(&api().get("/groups?show=stopped")["groups"], "id").as_array().unwrap().contains(&json!("keeps-up"))
    );
}

#[test]
fn a_slow_consumer_falls_behind_and_catches_up_once_the_writing_ends() {
    create("flood");
    let writer = KAFKA.keep_writing("flood", "key");
    let _member = KAFKA.member("slow", &["flood"]).slow(Duration::from_millis(200)).join();
    wait_for_group(&api(), "slow", json!({"status": "falling-behind", "catchesUp": false, "catchUpSeconds": null}));

    writer.finish();
    // It reads at most five records a second.
    api().wait_for("/groups/slow", |group| {
        let rate = group["lag"].as_f64().zip(group["catchUpSeconds"].as_f64()).map(|(lag, seconds)| lag / seconds);
        group["status"] == "ok" && rate.is_some_and(|rate| (3.0..6.0).contains(&rate))
    });
}

#[test]
fn a_member_whose_commit_does_not_move_is_stalled() {
    create("stuck");
    KAFKA.produce("stuck", &[(0, 50)]);
    let _member = KAFKA.member("hung", &["stuck"]).slow(Duration::from_secs(3600)).join();
    wait_for_group(&api(), "hung", json!({"status": "stalled", "memberCount": 1, "lag": 49}));
}

#[test]
fn a_group_is_rewound_until_it_regains_its_place() {
    create("again");
    KAFKA.produce("again", &[(0, 100)]);
    KAFKA.commit("replays", &[("again", 0, 100)]);
    wait_for_group(&api(), "replays", json!({"status": "ok", "lag": 0}));
    KAFKA.commit("replays", &[("again", 0, 20)]);
    wait_for_group(&api(), "replays", json!({"status": "rewound", "lag": 80}));
    let _member = KAFKA.member("replays", &["again"]).join();
    wait_for_group(&api(), "replays", json!({"status": "ok", "lag": 0}));
}
