//! A well-formed request for each write of `/api/v1`, on the cluster `main`.

use sandbox::Cmak;
use serde_json::{Value, json};

pub const CLUSTERS: &str = "KMClusterManagerFeature";
pub const TOPICS: &str = "KMTopicManagerFeature";
pub const ELECTIONS: &str = "KMPreferredReplicaElectionFeature";
pub const MOVES: &str = "KMReassignPartitionsFeature";
pub const SCHEDULE: &str = "KMScheduleLeaderElectionFeature";
pub const ALL: [&str; 5] = [CLUSTERS, TOPICS, ELECTIONS, MOVES, SCHEDULE];

/// A route with its body, its feature, and whether it writes to Kafka. `C` is the cluster.
pub type Write = (&'static str, Value, &'static str, bool);

pub fn api_writes(servers: &str) -> Vec<Write> {
    let (edit, none) = (|| json!({"configs": {"retention.ms": "1"}}), || json!({}));
    let (service, connector) = (|| json!({"url": "http://127.0.0.1:1"}), || json!({"name": "c", "config": {}}));
    let mirror = || json!({"source": "other", "connect": "w", "topics": "t"});
    let abort = json!({"topic": "gated", "partition": 0, "producerId": 1, "startOffset": 0, "confirm": "gated-0"});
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
        ("POST C/transactions/abort", abort, TOPICS, true),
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
        ("POST C/silences", json!({"comment": "c", "minutes": 1}), TOPICS, false),
        ("DELETE C/silences/1", none(), TOPICS, false),
        ("POST /alerts/webhooks/w/test", none(), CLUSTERS, false),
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
        ("POST C/reassignments/cancel", json!({"partitions": [], "confirm": "main"}), MOVES, true),
    ]
}

pub fn request(cmak: &Cmak, (route, body, ..): &Write) -> sandbox::Request {
    let (method, path) = route.split_once(' ').unwrap();
    cmak.request(method, &format!("/api/v1{}", path.replacen('C', "/clusters/main", 1))).json(body)
}
