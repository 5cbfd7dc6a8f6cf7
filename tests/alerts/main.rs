//! Alerts: their way from real Kafka to webhooks, fail-over, and a full disk.

mod dead_broker;
mod delivery;
mod fail_over;
mod full_disk;
#[allow(dead_code)]
#[path = "../kafka/html.rs"]
mod html;
mod receiver;
mod settings;
#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../kafka/support.rs"]
mod support;

use std::sync::LazyLock;

use sandbox::{Cluster, Cmak, CmakBuilder, KAFKA_4, NewTopic, wait_until};
use serde_json::{Value, json};

use crate::support::{Api, items};

/// Tests run on it side by side, each with a topic and a group of its own name.
static KAFKA: LazyLock<Cluster> = LazyLock::new(|| Cluster::kraft(KAFKA_4).start());

/// Alerts with next to no hold times, and a rule on the groups whose names start with `name`.
fn watching(builder: CmakBuilder, kafka: &Cluster, name: &str) -> CmakBuilder {
    let times = [("interval", "100ms"), ("for", "0"), ("clear-after", "0"), ("batch", "0"), ("resend", "500ms")];
    times
        .into_iter()
        .fold(builder, |builder, (key, value)| builder.flag(&format!("cmak.alerts.{key}"), value))
        .flags([("cmak.poll.lag", "200ms"), ("cmak.poll.metadata", "200ms")])
        .flag("cmak.clusters.main.bootstrap-servers", kafka.bootstrap_servers())
        .flag("cmak.alerts.lag-rules.behind.groups", format!("{name}*"))
        .flag("cmak.alerts.lag-rules.behind.max-lag", 10)
}

/// Adds a webhook that is told only of lag rules.
fn webhook(builder: CmakBuilder, name: &str, format: &str, url: &str) -> CmakBuilder {
    let keys = [("url", url), ("format", format), ("kinds", "lag:*")];
    keys.into_iter()
        .fold(builder, |builder, (key, value)| builder.flag(&format!("cmak.alerts.webhooks.{name}.{key}"), value))
}

/// Makes a topic of 100 records, and a group of the same name that has read them all.
fn prepare(name: &str) {
    KAFKA.create_topic(NewTopic::new(name, 1, 1));
    KAFKA.produce(name, &[(0, 100)]);
    set_lag(name, 0);
}

fn set_lag(name: &str, lag: i64) {
    KAFKA.commit(name, &[(name, 0, 100 - lag)]);
}

#[track_caller]
fn wait_for_states(cmak: &Cmak, expected: &[&str]) -> Value {
    Api::root(cmak).wait_for("/alerts", |reply| support::column(&reply["alerts"], "state") == json!(expected))
}

/// Waits until the clusters have been looked at three more times, so that whatever was going to be queued has been.
#[track_caller]
fn let_look(cmak: &Cmak) {
    let mut seen = std::collections::BTreeSet::new();
    wait_until("some more looks", || {
        seen.insert(Api::root(cmak).get("/alerts")["judgedAt"].to_string());
        (seen.len() > 3).then_some(()).ok_or(seen.len())
    });
    Api::root(cmak).wait_for("/alerts/setup", |setup| {
        items(&setup["webhooks"]).iter().all(|webhook| webhook["waiting"] == 0 || webhook["error"].is_string())
    });
}
