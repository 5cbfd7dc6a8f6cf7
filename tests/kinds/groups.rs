//! A real share consumer and a real Streams application against `kafka-share-groups` and `kafka-streams-groups`.

use std::collections::BTreeSet;

use sandbox::NewTopic;
use sandbox::tools::Row;
use serde_json::{Value, json};

use crate::view::items;
use crate::{RIG, printed, view};

/// Pairs of our field and the tool's column must hold the same, whatever the order of the rows.
#[track_caller]
fn assert_same(ours: &Value, theirs: &[Row], pairs: &[(&str, &str)]) {
    let ours = items(ours).iter().map(|row| Vec::from_iter(pairs.iter().map(|(field, _)| printed(&row[field]))));
    let theirs = theirs.iter().map(|row| Vec::from_iter(pairs.iter().map(|&(_, column)| row[column].clone())));
    assert_eq!(BTreeSet::from_iter(ours), BTreeSet::from_iter(theirs));
}

#[test]
fn a_share_groups_lag_leaves_out_what_was_acknowledged_out_of_order() {
    let (kafka, view) = (&RIG.kafka, view(&RIG.cmak));
    kafka.create_topic(NewTopic::new("jobs", 1, 1));
    kafka.produce("jobs", &[(0, 20)]);
    let reader = kafka.tools().share_reader("workers", "jobs", &["5", "9"]);
    assert!(reader.output().contains("after 20 records"), "{}", reader.output());
    kafka.produce("jobs", &[(0, 7)]);

    let group = view.wait_for("two sharers", "/groups/workers", |group| {
        let sharers = group["partitions"][0]["sharers"].as_array();
        sharers.is_some_and(|sharers| sharers.len() == 2) && group["partitions"][0]["end"] == 27 && group["lag"] == 9
    });
    let shown = json!([group["protocol"], group["state"], group["effectiveLag"], group["timeLagSeconds"]]);
    assert_eq!(shown, json!(["share", "Stable", 9, null]));
    let columns = [("topic", "TOPIC"), ("partition", "PARTITION"), ("committed", "START-OFFSET"), ("lag", "LAG")];
    assert_same(&group["partitions"], &kafka.tools().share_group("workers", &[]), &columns);
    let members = kafka.tools().share_group("workers", &["--members"]);
    assert_same(&group["members"], &members, &[("id", "CONSUMER-ID"), ("host", "HOST"), ("clientId", "CLIENT-ID")]);
    assert!(members.iter().all(|member| member["ASSIGNMENT"] == "jobs:0"), "{members:?}");
    assert!(items(&group["members"]).iter().all(|member| member["assignment"] == json!({"jobs": [0]})), "{group}");
    let page = view.page_text("/consumers/workers/type/KF?view=partitions");
    assert!(page.contains("Start offset") && page.contains("2 members") && !page.contains("Reset offsets"), "{page}");

    let purge = RIG.cmak.send_json("POST", &view.api_path("/topics/jobs/purge/preview"), &json!({})).json();
    assert_eq!(purge["overtaken"][0]["group"], "workers", "{purge}");

    drop(reader);
    view.wait_for("no members", "/groups/workers", |group| group["state"] == "Empty" && group["lag"] == 9);
    for (method, path, body) in [
        ("POST", "/offset-changes", json!({"group": "workers", "to": "earliest", "topic": "jobs"})),
        ("DELETE", "/group/offsets?id=workers&topic=jobs", json!({})),
        ("DELETE", "/group?id=workers&confirm=workers", json!({})),
    ] {
        let refused = RIG.cmak.send_json(method, &view.api_path(path), &body);
        assert!(refused.status == 400 && refused.text().contains("kafka-share-groups"), "{path}: {refused:?}");
    }
    let export = RIG.cmak.get(&view.api_path("/group/offsets?id=workers"));
    assert!(export.status == 400 && export.text().contains("kafka-share-groups"), "{export:?}");
}

#[test]
fn a_streams_group_shows_its_tasks_and_can_be_reset_once_it_has_stopped() {
    let (kafka, view) = (&RIG.kafka, view(&RIG.cmak));
    kafka.create_topic(NewTopic::new("words", 2, 1));
    kafka.produce("words", &[(0, 10), (1, 10)]);
    let application = kafka.tools().streams_counter("counter", "words", 20);
    let committed = |group: &Value| -> i64 {
        items(&group["partitions"]).iter().filter_map(|partition| partition["committed"].as_i64()).sum()
    };
    view.wait_for("all commits", "/groups/counter", |group| committed(group) == 40);
    kafka.produce("words", &[(0, 3), (1, 4)]);

    let group = view.wait_for("the lag", "/groups/counter", |group| {
        group["lag"] == 7 && group["state"] == "Stable" && group["memberCount"] == 2
    });
    assert_eq!(group["protocol"], "streams");
    assert!(items(&group["partitions"]).iter().all(|partition| partition["owner"].is_string()), "{group}");
    let columns = [("topic", "TOPIC"), ("partition", "PARTITION"), ("lag", "OFFSET-LAG")];
    assert_same(&group["partitions"], &kafka.tools().streams_group("counter", &[]), &columns);
    let members = kafka.tools().streams_group("counter", &["--members"]);
    assert_same(&group["members"], &members, &[("id", "MEMBER"), ("clientId", "CLIENT-ID")]);
    for member in items(&group["members"]) {
        let judged = members.iter().find(|row| member["id"] == row["MEMBER"]).unwrap();
        assert_eq!(member["tasks"]["processId"], judged["PROCESS"]);
        assert_eq!(member["tasks"]["active"], json!(active_tasks(&judged["ASSIGNMENTS"])), "{judged:?}");
    }
    let page = view.page_text("/consumers/counter/type/KF?view=tasks");
    assert!(["0_0", "0_1", "1_0", "1_1"].iter().all(|task| page.contains(task)), "{page}");

    let reset = json!({"group": "counter", "to": "earliest", "topic": "words"});
    let preview = || RIG.cmak.send_json("POST", &view.api_path("/offset-changes"), &reset);
    let apply =
        |id: &Value| RIG.cmak.send_json("POST", &view.api_path(&format!("/offset-changes/{id}/apply")), &json!({}));
    assert_eq!(preview().json()["code"], "group-active");
    drop(application);
    view.wait_for("no members", "/groups/counter", |group| group["state"] == "Empty");
    let applied = apply(&preview().json()["id"]);
    assert_eq!(applied.status, 200, "{applied:?}");
    view.wait_for("the reset", "/groups/counter", |group| group["lag"] == 27 && group["protocol"] == "streams");
}

/// Reads the tool's `ACTIVE: 0:[0,1]; 1:[1];`.
fn active_tasks(text: &str) -> BTreeSet<String> {
    let subtopologies = text.trim_start_matches("ACTIVE:").split(';').filter_map(|part| part.trim().split_once(":["));
    let tasks = subtopologies.flat_map(|(id, partitions)| {
        partitions.trim_end_matches(']').split(',').map(move |partition| format!("{id}_{partition}"))
    });
    tasks.collect()
}
