//! What keeps a write from being made: a missing feature, a read-only cluster, and a request from another site.

use sandbox::{Cmak, NewTopic};
use serde_json::{Value, json};

use crate::html::Page;
use crate::requests::operations;
use crate::support::{self, Api, KRAFT, MAIN, column, problem};

const CLUSTERS: &str = "KMClusterManagerFeature";
const TOPICS: &str = "KMTopicManagerFeature";
const ELECTIONS: &str = "KMPreferredReplicaElectionFeature";
const MOVES: &str = "KMReassignPartitionsFeature";
const SCHEDULE: &str = "KMScheduleLeaderElectionFeature";
const ALL: [&str; 5] = [CLUSTERS, TOPICS, ELECTIONS, MOVES, SCHEDULE];

/// A route with its body, its feature, and whether it writes to Kafka. `C` is the cluster.
type Write = (&'static str, Value, &'static str, bool);

fn api_writes() -> Vec<Write> {
    let (edit, none) = (|| json!({"configs": {"retention.ms": "1"}}), || json!({}));
    let servers = KRAFT.kafka.bootstrap_servers();
    let (service, connector) = (|| json!({"url": "http://127.0.0.1:1"}), || json!({"name": "c", "config": {}}));
    let mirror = || json!({"source": "other", "connect": "w", "topics": "t"});
    vec![
        ("POST /clusters", json!({"name": "new", "bootstrapServers": servers}), CLUSTERS, false),
        ("POST /connection-test", json!({"bootstrapServers": servers}), CLUSTERS, false),
        ("POST C/connection-test", none(), CLUSTERS, false),
        ("PATCH C", json!({"readOnly": false}), CLUSTERS, false),
        ("POST C/enable", none(), CLUSTERS, false),
        ("POST C/disable", none(), CLUSTERS, false),
        ("DELETE C", none(), CLUSTERS, false),
        ("PATCH C/brokers/1/config", edit(), CLUSTERS, true),
        ("POST C/brokers/1/config/preview", edit(), CLUSTERS, true),
        ("PATCH C/brokers/1/loggers", edit(), CLUSTERS, true),
        ("PATCH C/broker-config", edit(), CLUSTERS, true),
        ("POST C/broker-config/preview", edit(), CLUSTERS, true),
        ("POST C/topics", json!({"name": "gated-new", "partitions": 1, "replicationFactor": 1}), TOPICS, true),
        ("POST C/topics/gated/partitions", json!({"partitions": 2}), TOPICS, true),
        ("POST C/partitions", json!({"topics": ["gated"], "partitions": 2}), TOPICS, true),
        ("POST C/topics/gated/config/preview", edit(), TOPICS, true),
        ("PATCH C/topics/gated/config", edit(), TOPICS, true),
        ("DELETE C/topics/gated", none(), TOPICS, true),
        ("POST C/topics/gated/purge/preview", none(), TOPICS, true),
        ("POST C/topics/gated/purge", json!({"offsets": {"0": 0}, "confirm": "gated"}), TOPICS, true),
        ("POST C/offset-changes", json!({"group": "g", "to": "latest"}), TOPICS, true),
        ("POST C/offset-changes/1/apply", none(), TOPICS, true),
        ("POST C/offset-changes/1/undo", none(), TOPICS, true),
        ("POST C/group/offsets?id=g", none(), TOPICS, true),
        ("DELETE C/group/offsets?id=g&topic=gated", none(), TOPICS, true),
        ("DELETE C/group?id=g&confirm=g", none(), TOPICS, true),
        ("POST C/topics/gated/messages", json!({"value": ""}), TOPICS, true),
        ("POST C/acls", json!({"consumer": {"principal": "User:a", "topic": "t", "group": "g"}}), CLUSTERS, true),
        ("POST C/acls/delete", json!({"acls": []}), CLUSTERS, true),
        ("POST C/scram-users", json!({"name": "a", "password": "p"}), CLUSTERS, true),
        ("PATCH C/scram-users", json!({"name": "a", "password": "p"}), CLUSTERS, true),
        ("DELETE C/scram-users?name=a", none(), CLUSTERS, true),
        ("PATCH C/quotas", json!({"user": "a", "values": {}}), CLUSTERS, true),
        ("DELETE C/quotas?user=a", none(), CLUSTERS, true),
        ("POST C/logkafkas", json!({"id": "h", "logPath": "/a", "settings": {"topic": "t"}}), TOPICS, true),
        ("PATCH C/logkafka?id=h&logPath=/a", json!({"settings": {}}), TOPICS, true),
        ("DELETE C/logkafka?id=h&logPath=/a", none(), TOPICS, true),
        ("POST C/logkafka/enable?id=h&logPath=/a", none(), TOPICS, true),
        ("POST C/logkafka/disable?id=h&logPath=/a", none(), TOPICS, true),
        ("POST C/services/connect/w", service(), CLUSTERS, false),
        ("DELETE C/services/connect/w", none(), CLUSTERS, false),
        ("POST C/services/schema-registry", service(), CLUSTERS, false),
        ("DELETE C/services/schema-registry", none(), CLUSTERS, false),
        ("POST C/connect/w/connectors", connector(), TOPICS, true),
        ("POST C/connect/w/validate", connector(), TOPICS, true),
        ("PATCH C/connect/w/connectors/c", json!({"config": {}}), TOPICS, true),
        ("POST C/connect/w/connectors/c/pause", none(), TOPICS, true),
        ("POST C/connect/w/connectors/c/tasks/0/restart", none(), TOPICS, true),
        ("DELETE C/connect/w/connectors/c/offsets", none(), TOPICS, true),
        ("DELETE C/connect/w/connectors/c", none(), TOPICS, true),
        ("POST C/mirrors/preview", mirror(), TOPICS, true),
        ("POST C/mirrors", mirror(), TOPICS, true),
        ("POST C/mirrors/fail-over", json!({"source": "a", "group": "g"}), TOPICS, true),
        ("POST C/leaders/elect", none(), ELECTIONS, true),
        ("POST C/leaders/elect-unclean", json!({"topic": "gated", "confirm": "gated"}), ELECTIONS, true),
        ("POST C/leaders/schedule", json!({"intervalMinutes": 1}), SCHEDULE, true),
        ("DELETE C/leaders/schedule", none(), SCHEDULE, false),
        ("POST C/brokers/1/demote", none(), MOVES, true),
        ("POST C/brokers/1/restore", none(), MOVES, true),
        ("POST C/brokers/1/unregister", json!({"confirm": "1"}), MOVES, true),
        ("POST C/plans", none(), MOVES, false),
        ("POST C/plans/1/rollback", none(), MOVES, false),
        ("POST C/plans/1/run", none(), MOVES, true),
        ("PATCH C/plans/1", none(), MOVES, true),
        ("POST C/plans/1/pause", none(), MOVES, true),
        ("POST C/plans/1/resume", none(), MOVES, true),
        ("POST C/plans/1/cancel", none(), MOVES, true),
        ("POST C/reassignments/cancel", json!({"partitions": [], "confirm": MAIN}), MOVES, true),
    ]
}

const FORMS: [(&str, &str); 23] = [
("/topics/gated/produce", TOPICS),
("/acls/create", CLUSTERS),
("/scramUsers/create", CLUSTERS),
("/quotas/create", CLUSTERS),
    ("/assignment?t=gated", MOVES),
    ("/assignment/generate?t=gated", MOVES),
    ("/assignments/generate", MOVES),
    ("/assignments/run", MOVES),
    ("/assignment/cancel", MOVES),
    ("/topics/gated/assignments/manual", MOVES),
    ("/topics/gated/assignments/plan", MOVES),
    ("/plans", MOVES),
    ("/plans/import", MOVES),
    ("/brokers/1/logDirs", MOVES),
    ("/brokers/1/demote", MOVES),
    ("/leader", ELECTIONS),
    ("/leader/unclean", ELECTIONS),
    ("/leader/schedule", SCHEDULE),
    ("/brokers/1/updateConfig", CLUSTERS),
    ("/brokerConfig/edit", CLUSTERS),
    ("/consumer/reset?id=g", TOPICS),
    ("/consumer/delete?id=g", TOPICS),
    ("/topics/gated/purge", TOPICS),
];

fn start(features: impl Iterator<Item = &'static str>, read_only: bool) -> Cmak {
    let features = format!("application.features = [{}]", features.collect::<Vec<_>>().join(","));
    let builder = support::cmak().file("cmak.conf", features).flag("config.file", "cmak.conf");
    let builder = builder.flag("cmak.clusters.main.read-only", read_only);
    builder.flag("cmak.clusters.main.bootstrap-servers", KRAFT.kafka.bootstrap_servers()).start()
}

fn request(cmak: &Cmak, (route, body, ..): &Write) -> sandbox::Request {
    let (method, path) = route.split_once(' ').unwrap();
    cmak.request(method, &format!("/api/v1{}", path.replacen('C', "/clusters/main", 1))).json(body)
}

#[test]
fn features_read_only_and_the_origin_gate_every_write() {
    KRAFT.kafka.create_topic(NewTopic::new("gated", 1, 1));
    let (writes, before) =
        (api_writes(), KRAFT.api().wait_for("/topics/gated/config", |_| true)["readVersion"].clone());
    // A write that is added later must be added here too.
    let document = Api::root(&KRAFT.cmak).get("/openapi.json");
    let is_write = |(method, path, _): &(String, String, _)| method != "GET" && !path.starts_with("/tokens");
    assert_eq!(operations(&document).into_iter().filter(is_write).count(), writes.len());

    for missing in ALL {
        let cmak = start(ALL.into_iter().filter(|&feature| feature != missing), false);
        for write in writes.iter().filter(|write| write.2 == missing) {
            assert!(problem(&request(&cmak, write).send(), 403, "feature-disabled").contains(missing), "{}", write.0);
        }
        for (path, _) in FORMS.iter().filter(|form| form.1 == missing) {
            Page::post(&cmak, &format!("/clusters/main{path}"), &[])
                .failed(200, &format!("Feature disabled {missing}"));
        }
    }
    let read_only = start(ALL.into_iter(), true);
    for write in writes.iter().filter(|write| write.3) {
        problem(&request(&read_only, write).send(), 403, "read-only");
    }
    for (name, value) in [("sec-fetch-site", "cross-site"), ("origin", "http://other.example")] {
        for write in &writes {
            problem(&request(&KRAFT.cmak, write).header(name, value).send(), 403, "cross-site");
        }
    }

    assert_eq!(KRAFT.api().get("/topics/gated")["partitionCount"], 1);
    problem(&KRAFT.api().try_get("/topics/gated-new"), 404, "unknown-topic");
    assert_eq!(KRAFT.api().get("/topics/gated/config")["readVersion"], before);
    assert_eq!(column(&Api::root(&KRAFT.cmak).get("/clusters")["clusters"], "name"), json!([MAIN]));
}
