//! CMAK's routes, with what each must answer. A path that starts with `C` lies within the cluster `c`.
//!
//! In a body, `CLUSTER` and `BROKERS` stand for those groups of fields, and `VERSION` for the form's `readVersion`.

use Gate::*;

#[derive(Clone, Copy)]
pub enum Gate {
    Open,
    Clusters,
    Topics,
    Elections,
    Moves,
    Schedule,
    Logkafka,
}

impl Gate {
    pub fn refusal(self) -> Option<&'static str> {
        match self {
            Open => None,
            Clusters => Some("Feature disabled KMClusterManagerFeature"),
            Topics => Some("Feature disabled KMTopicManagerFeature"),
            Elections => Some("Feature disabled KMPreferredReplicaElectionFeature"),
            Moves => Some("Feature disabled KMReassignPartitionsFeature"),
            Schedule => Some("Feature disabled KMScheduleLeaderElectionFeature"),
            Logkafka => Some("Unsupported feature : KMLogKafkaFeature"),
        }
    }
}

/// Each with some words that it shows.
pub const PAGES: &[(&str, Gate, &str)] = &[
    ("/", Open, "Clusters"),
    ("/addCluster", Clusters, "ZooKeeper"),
    ("/updateCluster?c=c", Clusters, "ZooKeeper"),
    ("C", Open, "Live brokers"),
    ("C/brokers", Open, "127.0.0.1"),
    ("C/brokers/1", Open, "Listeners"),
    ("C/brokers/1/updateConfig", Clusters, "config of broker 1"),
    ("C/topics", Open, "quiet"),
    ("C/topics/events", Open, "elder"),
    ("C/topics/events?force=true", Open, "reader"),
    ("C/createTopic", Topics, "Partitions"),
    ("C/topics/events/confirm_delete", Topics, "events"),
    ("C/topics/events/addPartitions", Topics, "events"),
    ("C/topics/addPartitions", Topics, "quiet"),
    ("C/topics/events/updateConfig", Topics, "retention.ms"),
    ("C/topics/events/assignments/manual", Moves, "events"),
    ("C/assignment", Open, "plan"),
    ("C/assignment/confirm?t=events", Moves, "Brokers"),
    ("C/assignments/confirm", Moves, "Brokers"),
    ("C/assignments/run", Moves, "assignment"),
    ("C/leader", Open, "referred"),
    ("C/leader/schedule", Open, "chedule"),
    ("C/leader/schedule/cancel", Open, "chedule"),
    ("C/consumers", Open, "elder"),
    ("C/consumers/reader/type/KF", Open, "events"),
    ("C/consumers/elder/type/zk", Open, "events"),
    ("C/consumers/reader/topic/events/type/kf", Open, "reader on events"),
    ("C/consumers/elder/topic/events/type/ZK", Open, "elder on events"),
    ("C/logkafkas", Logkafka, "/logs/a.log"),
    ("C/logkafkas/host-a/%2Flogs%2Fa.log", Logkafka, "events"),
    ("C/logkafkas/host-a/%2Flogs%2Fa.log/updateConfig", Logkafka, "batchsize"),
    ("C/createLogkafka", Logkafka, "batchsize"),
];

/// Each with its body, less the white space. `…` stands for anything.
pub const API: &[(&str, &str)] = &[
    ("/api/health", "healthy"),
    (
        "/api/status/clusters",
        r#"{"clusters":{"active":[{"name":"c","curatorConfig":{"zkConnect":"…/kafka","zkMaxRetry":10,"baseSleepTimeMs":100,"maxSleepTimeMs":1000},"enabled":true,"version":{},"jmxEnabled":false,"jmxSsl":false,"pollConsumers":true,"filterConsumers":false,"logkafkaEnabled":true,"activeOffsetCacheEnabled":false,"displaySizeEnabled":false,"tuning":{"brokerViewUpdatePeriodSeconds":30,…"kafkaManagedOffsetGroupExpireDays":7},"securityProtocol":{}}],"pending":[]}}"#,
    ),
    ("/api/status/c/brokers", r#"{"brokers":[1,2]}"#),
    (
        "/api/status/c/brokers/extended",
        r#"{"brokers":[{"id":1,"host":"127.0.0.1","jmxPort":-1,"secure":false,"nonSecure":true,"endpoints":{"endpoints":["PLAINTEXT:…"]},"config":[],"configReadVersion":-1},{"id":2,…}]}"#,
    ),
    ("/api/status/c/topics", r#"{"topics":["__consumer_offsets","events","quiet"]}"#),
    (
        "/api/status/c/topicIdentities",
        r#"{"topicIdentities":[{"topic":"__consumer_offsets",…{"topic":"events","readVersion":0,"partitions":2,"partitionsIdentity":[{"partNum":0,"leader":1,"latestOffset":10,…"isr":[1,2],"replicas":[1,2],"isPreferredLeader":true,"isUnderReplicated":false},…"size":null,"replicationFactor":2,"partitionsByBroker":[{"id":1,"partitions":[0,1],"isSkewed":false,"leaders":[0],"isLeaderSkewed":false},…"summedTopicOffsets":30,"preferredReplicasPercentage":100,"underReplicatedPercentage":0,"topicBrokers":2,"brokersSkewPercentage":0,"brokersSpreadPercentage":100,"producerRate":"0.00"},{"topic":"quiet",…"#,
    ),
    ("/api/status/c/events/underReplicatedPartitions", r#"{"topic":"events","underReplicatedPartitions":[]}"#),
    ("/api/status/c/events/unavailablePartitions", r#"{"topic":"events","unavailablePartitions":[]}"#),
    (
        "/api/status/c/reader/events/KF/topicSummary",
        r#"{"totalLag":6,"percentageCovered":0,"partitionOffsets":[4,-1],"partitionLatestOffsets":[10,20],"owners":["",""]}"#,
    ),
    (
        "/api/status/c/elder/ZK/groupSummary",
        r#"{"events":{"totalLag":15,"percentageCovered":0,"partitionOffsets":[-1,5],"partitionLatestOffsets":[10,20],"owners":[]}}"#,
    ),
    (
        "/api/status/c/consumersSummary",
        r#"{"consumers":[{"name":"reader","type":"KF","topics":["events"],"lags":{"events":6}},{"name":"elder","type":"ZK","topics":["events"],"lags":{"events":15}}]}"#,
    ),
    ("/api/clusters/c/leader/scheduledInterval", r#"{"scheduledInterval":0}"#),
];

/// Each with its body, its status and some words of the reply.
pub const REFUSED: &[(&str, &str, u16, &str)] = &[
    ("GET /clusters/none", "", 200, "Yikes! Unknown cluster : none"),
    ("GET /clusters/none/consumers", "", 200, "Yikes! Unknown cluster : none"),
    ("GET /updateCluster?c=none", "", 200, "Yikes! Unknown cluster : none"),
    ("GET C/topics/none", "", 200, "Yikes! Topic not found none for cluster c"),
    ("GET C/brokers/9", "", 200, "Yikes! Broker not found 9"),
    ("GET C/consumers/reader/type/XX", "", 200, "Yikes! Unknown consumer type : XX"),
    ("GET C/brokers/one", "", 400, ""),
    ("GET /updateCluster", "", 400, "Missing parameter: c"),
    ("GET /nowhere", "", 404, ""),
    ("GET /api/nowhere", "", 404, ""),
    ("GET /assets/none.css", "", 404, ""),
    ("GET /api/status/none/topics", "", 400, r#"{"msg":"Unknown cluster : none"}"#),
    ("GET /api/status/c/none/unavailablePartitions", "", 400, r#"{"msg":"Topic not found none for cluster c"}"#),
    ("GET /api/status/c/reader/XX/groupSummary", "", 400, r#"{"msg":"Unknown consumer type : XX"}"#),
    ("POST /clusters", "CLUSTER&name=c", 200, "Cluster already exists : c"),
    ("POST /clusters", "CLUSTER&name=a+b", 400, ""),
    ("POST /clusters", "CLUSTER&name=d&jmxEnabled=on", 400, ""),
    ("POST /clusters", "CLUSTER&name=d&tuning.brokerViewUpdatePeriodSeconds=9", 400, ""),
    ("POST /clusters", "CLUSTER&name=d&pollConsumers=false&filterConsumers=true", 200, "Yikes!"),
    ("POST C", "CLUSTER&name=c&operation=Delete", 200, "Cannot delete enabled cluster : c"),
    ("POST C", "CLUSTER&name=c&operation=Pause", 400, ""),
    ("POST C/topics/create?topic=x&partitions=1&replication=1", "", 400, ""),
    ("POST C/topics/create", "topic=events&partitions=1&replication=1", 200, "Topic already exists : events"),
    ("POST C/topics/create", "topic=x&partitions=0&replication=1", 400, ""),
    ("POST C/topics/create", "topic=x&partitions=1&replication=3", 200, "Yikes!"),
    ("POST C/topics/delete", "topic=quiet", 400, "Missing parameter: t"),
    ("POST C/topics/quiet/addPartitions", "topic=quiet&partitions=1&BROKERS&readVersion=VERSION", 200, "Yikes!"),
    ("POST C/topics/quiet/addPartitions", "topic=quiet&partitions=2&BROKERS&readVersion=99", 200, "Yikes!"),
    ("POST C/assignment?t=events", "operation=run", 200, "No generated assignment found for topic events"),
    ("POST C/assignment?t=events", "operation=walk", 400, "Unknown operation!"),
    ("POST C/assignment/generate", "BROKERS", 400, "Missing parameter: t"),
    ("POST C/assignment/generate?t=events", "BROKERS&replicationFactor=0", 200, "Yikes!"),
    ("POST C/leader", "operation=run", 200, "Yikes!"),
    ("POST C/leader", "operation=walk", 400, "Unknown operation!"),
    ("POST C/logkafkas/create", "logkafka_id=h&log_path=a.log&configs[0].name=topic&configs[0].value=t", 400, ""),
];

const SWAPPED: &str = "topics[0].topic=events\
    &topics[0].assignments[0].partition=0&topics[0].assignments[0].brokers[0]=2&topics[0].assignments[0].brokers[1]=1\
    &topics[0].assignments[5].partition=1&topics[0].assignments[5].brokers[0]=1&topics[0].assignments[5].brokers[1]=2";
const ENTRY: &str = "logkafka_id=host-b&log_path=/b.log&configs[0].name=topic&configs[0].value=quiet";

/// In the order of posting, each with its body and then the link that follows `Done!`, or else words of the page.
pub const FORMS: &[(&str, Gate, &str, &str)] = &[
    ("/clusters", Clusters, "CLUSTER&name=d", "/clusters/d"),
    ("/clusters/d", Clusters, "CLUSTER&name=d&operation=Update&pollConsumers=true", "/clusters/d"),
    ("/clusters/d", Clusters, "CLUSTER&name=d&operation=Disable", "/"),
    ("/clusters/d", Clusters, "CLUSTER&name=d&operation=Enable", "/"),
    ("/clusters/d", Clusters, "CLUSTER&name=d&operation=Disable", "/"),
    ("/clusters/d", Clusters, "CLUSTER&name=d&operation=Delete", "/"),
    (
        "C/topics/create",
        Topics,
        "topic=brief&partitions=1&replication=1&configs[0].name=flush.ms&configs[0].value=",
        "C/topics/brief",
    ),
    ("C/topics/delete?t=brief", Topics, "topic=brief", "C/topics"),
    ("C/topics/quiet/addPartitions", Topics, "topic=quiet&partitions=2&BROKERS&readVersion=VERSION", "C/topics/quiet"),
    (
        "C/topics/addPartitions",
        Topics,
        "topics[0].name=quiet&topics[0].selected=true&BROKERS&partitions=3\
         &readVersions[0].topic=quiet&readVersions[0].version=VERSION",
        "C/topics",
    ),
    (
        "C/topics/quiet/updateConfig",
        Topics,
        "topic=quiet&readVersion=0&configs[0].name=retention.ms&configs[0].value=7200000&configs[0].help=x",
        "C/topics/quiet",
    ),
    ("C/assignment/generate?t=quiet", Moves, "BROKERS&replicationFactor=2", "C/topics/quiet"),
    ("C/assignment?t=quiet", Moves, "operation=force", "C/assignment"),
    ("C/assignments/generate", Moves, "topics[0].name=quiet&topics[0].selected=true&BROKERS", "C/topics"),
    ("C/assignment?t=quiet", Moves, "operation=run", "C/assignment"),
    ("C/topics/events/assignments/manual", Moves, SWAPPED, "C/topics/events"),
    ("C/assignments/run", Moves, "topics[0].name=events&topics[0].selected=true&topics[1].name=quiet", "C/assignment"),
    ("C/leader", Elections, "operation=run", "C/leader"),
    ("C/leader/schedule", Schedule, "timePeriod=30", "Scheduler started"),
    ("C/leader/schedule/cancel", Schedule, "", "Scheduler stopped"),
    (
        "C/brokers/1/updateConfig",
        Clusters,
        "broker=1&readVersion=-1&configs[0].name=leader.replication.throttled.rate&configs[0].value=5000000",
        "C/brokers/1",
    ),
    ("C/logkafkas/create", Logkafka, ENTRY, "C/logkafkas/host-b/%2Fb.log"),
    ("C/logkafkas/host-b/%2Fb.log/updateConfig", Logkafka, ENTRY, "C/logkafkas/host-b/%2Fb.log"),
    ("C/logkafkas/host-b/%2Fb.log/disableConfig", Logkafka, "", "C/logkafkas/host-b/%2Fb.log"),
    ("C/logkafkas/host-b/%2Fb.log/enableConfig", Logkafka, "", "C/logkafkas/host-b/%2Fb.log"),
    ("C/logkafkas/delete?h=host-b&l=%2Fb.log", Logkafka, ENTRY, "C/logkafkas"),
];
