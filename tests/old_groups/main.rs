//! Groups in ZooKeeper, and groups on the releases before Kafka 3, whose own consumers and tools are the judge.

#[allow(dead_code)]
#[path = "../kafka/html.rs"]
mod html;
mod lines;
mod offsets_log;
#[allow(dead_code, unused_macros, unused_imports)]
#[path = "../kafka/support.rs"]
mod support;
mod zookeeper;

use serde_json::Value;
use support::{Api, items};

/// Previews a change and applies it, and returns its number.
#[track_caller]
fn reset(api: &Api<'_>, request: Value) -> Value {
    apply(api, &api.send("POST", "/offset-changes", request))
}

#[track_caller]
fn undo(api: &Api<'_>, change: &Value) -> Value {
    apply(api, &api.send("POST", &format!("/offset-changes/{change}/undo"), Value::Null))
}

#[track_caller]
fn apply(api: &Api<'_>, preview: &Value) -> Value {
    let applied = api.send("POST", &format!("/offset-changes/{}/apply", preview["id"]), Value::Null);
    assert_eq!(applied["visible"], true, "{applied}");
    applied["id"].clone()
}

/// Each group of a list, as `type id`.
fn listed(list: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut names: Vec<_> =
        items(&list["groups"]).iter().map(|group| format!("{} {}", text(&group["type"]), text(&group["id"]))).collect();
    names.sort();
    names
}
