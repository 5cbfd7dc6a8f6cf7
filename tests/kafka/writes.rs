//! A well-formed request for each write of `/api/v1`, on the cluster `main`.

use sandbox::Cmak;
use serde_json::{Value, json};

pub const CLUSTERS: &str = "KMClusterManagerFeature";
pub const TOPICS: &str = "KMTopicManagerFeature";
pub const ELECTIONS: &str = "KMPreferredReplicaElectionFeature";
pub const MOVES: &str = "KMReassignPartitionsFeature";
pub const SCHEDULE: &str = "KMScheduleLeaderElectionFeature";
pub const PRODUCE: &str = "ProduceRecordsFeature";
pub const PURGE: &str = "PurgeRecordsFeature";
pub const GROUPS: &str = "GroupManagerFeature";
pub const UNCLEAN: &str = "UncleanElectionFeature";
pub const CANCEL: &str = "CancelReassignmentsFeature";
pub const BROKERS: &str = "BrokerManagerFeature";
pub const ACCESS: &str = "KafkaAccessManagerFeature";
pub const CONNECTORS: &str = "ConnectorManagerFeature";
pub const MIRRORS: &str = "MirrorManagerFeature";
pub const SERVICES: &str = "ServiceManagerFeature";
pub const TRANSACTIONS: &str = "TransactionManagerFeature";
pub const FINDINGS: &str = "FindingManagerFeature";
pub const ALERTS: &str = "AlertManagerFeature";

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
        ("POST C/topics/gated/purge/preview", none(), PURGE, true),
        ("POST C/topics/gated/purge", json!({"offsets": {"0": 0}, "confirm": "gated"}), PURGE, true),
        ("POST C/offset-changes", json!({"group": "g", "to": "latest"}), GROUPS, true),
        ("POST C/offset-changes/1/apply", none(), GROUPS, true),
        ("POST C/offset-changes/1/undo", none(), GROUPS, true),
        ("POST C/group/offsets?id=g", none(), GROUPS, true),
        ("DELETE C/group/offsets?id=g&topic=gated", none(), GROUPS, true),
        ("DELETE C/group?id=g&confirm=g", none(), GROUPS, true),
        ("POST C/topics/gated/messages", json!({"value": ""}), PRODUCE, true),
        ("POST C/transactions/abort", abort, TRANSACTIONS, true),
        ("POST C/acls", json!({"consumer": {"principal": "User:a", "topic": "t", "group": "g"}}), ACCESS, true),
        ("POST C/acls/delete", json!({"acls": []}), ACCESS, true),
        ("POST C/scram-users", json!({"name": "a", "password": "p"}), ACCESS, true),
        ("PATCH C/scram-users", json!({"name": "a", "password": "p"}), ACCESS, true),
        ("DELETE C/scram-users?name=a", none(), ACCESS, true),
        ("PATCH C/quotas", json!({"user": "a", "values": {}}), ACCESS, true),
        ("DELETE C/quotas?user=a", none(), ACCESS, true),
        ("POST C/logkafkas", json!({"id": "h", "logPath": "/a", "settings": {"topic": "t"}}), TOPICS, true),
        ("PATCH C/logkafka?id=h&logPath=/a", json!({"settings": {}}), TOPICS, true),
        ("DELETE C/logkafka?id=h&logPath=/a", none(), TOPICS, true),
        ("POST C/logkafka/enable?id=h&logPath=/a", none(), TOPICS, true),
        ("POST C/logkafka/disable?id=h&logPath=/a", none(), TOPICS, true),
        ("POST C/services/connect/w", service(), SERVICES, false),
        ("DELETE C/services/connect/w", none(), SERVICES, false),
        ("POST C/services/schema-registry", service(), SERVICES, false),
        ("DELETE C/services/schema-registry", none(), SERVICES, false),
        ("POST C/connect/w/connectors", connector(), CONNECTORS, true),
        ("POST C/connect/w/validate", connector(), CONNECTORS, true),
        ("PATCH C/connect/w/connectors/c", json!({"config": {}}), CONNECTORS, true),
        ("POST C/connect/w/connectors/c/pause", none(), CONNECTORS, true),
        ("POST C/connect/w/connectors/c/tasks/0/restart", none(), CONNECTORS, true),
        ("DELETE C/connect/w/connectors/c/offsets", none(), CONNECTORS, true),
        ("DELETE C/connect/w/connectors/c", none(), CONNECTORS, true),
        ("POST C/mirrors/preview", mirror(), MIRRORS, true),
        ("POST C/mirrors", mirror(), MIRRORS, true),
        ("PATCH C/mirrors/flow?source=a", json!({"topics": "t"}), MIRRORS, true),
        ("DELETE C/mirrors/flow?source=a&confirm=a", none(), MIRRORS, true),
        ("POST C/mirrors/fail-over", json!({"source": "a", "group": "g"}), GROUPS, true),
        ("POST C/acceptances", json!({"kind": "skewed", "reason": "r"}), FINDINGS, false),
        ("DELETE C/acceptances/skewed", none(), FINDINGS, false),
        ("POST C/silences", json!({"comment": "c", "minutes": 1}), ALERTS, false),
        ("DELETE C/silences/1", none(), ALERTS, false),
        ("POST /alerts/webhooks/w/test", none(), ALERTS, false),
        ("POST C/leaders/elect", none(), ELECTIONS, true),
        ("POST C/leaders/elect-unclean", json!({"topic": "gated", "confirm": "gated"}), UNCLEAN, true),
        ("POST C/leaders/schedule", json!({"intervalMinutes": 1}), SCHEDULE, true),
        ("DELETE C/leaders/schedule", none(), SCHEDULE, false),
        ("POST C/brokers/1/demote", none(), BROKERS, true),
        ("POST C/brokers/1/restore", none(), BROKERS, true),
        ("POST C/brokers/1/unregister", json!({"confirm": "1"}), BROKERS, true),
        ("POST C/pins", json!({"topic": "t"}), MOVES, false),
        ("DELETE C/pins/t", none(), MOVES, false),
        ("POST C/roll", none(), BROKERS, true),
        ("PATCH C/roll", json!({"state": "cancelled"}), BROKERS, false),
        ("POST C/plans", none(), MOVES, false),
        ("POST C/plans/1/rollback", none(), MOVES, false),
        ("POST C/plans/1/run", none(), MOVES, true),
        ("PATCH C/plans/1", none(), MOVES, true),
        ("POST C/plans/1/pause", none(), MOVES, true),
        ("POST C/plans/1/resume", none(), MOVES, true),
        ("POST C/plans/1/cancel", none(), MOVES, true),
        ("DELETE C/plans/1", none(), MOVES, false),
        ("POST C/reassignments/cancel", json!({"partitions": [], "confirm": "main"}), CANCEL, true),
    ]
}

pub fn request(cmak: &Cmak, (route, body, ..): &Write) -> sandbox::Request {
    let (method, path) = route.split_once(' ').unwrap();
    cmak.request(method, &format!("/api/v1{}", path.replacen('C', "/clusters/main", 1))).json(body)
}
