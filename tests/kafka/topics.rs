//! What is shown of topics, against what Kafka's tools print.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use sandbox::tools::Entity;
use sandbox::{NewTopic, PATIENCE, wait_for_equal, wait_until};
use serde_json::{Value, json};

use crate::support;
use crate::support::{Api, KRAFT, Shared, column, items, on_both, pick, table};

on_both!(
    partitions_ends_and_sizes_equal_what_kafkas_tools_print,
    a_config_equals_what_kafkas_tool_prints,
    a_throttled_move_is_marked,
);

fn partitions_ends_and_sizes_equal_what_kafkas_tools_print(shared: &Shared) {
    let (kafka, api, tools) = (&shared.kafka, shared.api(), shared.kafka.tools());
    kafka.create_topic(NewTopic::assigned("lopsided", &[&[1, 2], &[1, 3], &[1, 2], &[2, 1]]));
    kafka.produce("lopsided", &[(0, 100), (1, 20), (3, 3)]);
    let (described, ends, dirs) = (tools.describe_topic("lopsided"), tools.end_offsets(), tools.log_dirs());
    let size = |broker: i32, partition: Option<i32>| -> u64 {
        let replicas = dirs.iter().filter(|dir| dir.broker == broker).flat_map(|dir| &dir.replicas);
        let chosen = replicas.filter(|one| one.topic == "lopsided" && partition.is_none_or(|id| id == one.partition));
        chosen.map(|replica| replica.bytes).sum()
    };

    let partitions = described.partitions.iter().map(|partition| {
        let (id, leader) = (partition.id, partition.leader.unwrap());
        json!([
            id,
            leader,
            partition.replicas,
            partition.isr,
            ends[&("lopsided".to_owned(), id)],
            size(leader, Some(id))
        ])
    });
    let by_broker = json!([
        [1, [0, 1, 2, 3], [0, 1, 2], true, true, size(1, None)],
        [2, [0, 2, 3], [3], false, false, size(2, None)],
        [3, [1], [], false, false, size(3, None)],
    ]);
    let share = ["replicas", "leaders", "skewed", "leaderSkewed", "sizeBytes"];
    wait_for_equal("the topic", (partitions.collect::<Value>(), by_broker.clone()), || {
        let topic = api.wait_for("/topics/lopsided", |_| true);
        let partitions = table(&topic["partitions"], &["partition", "leader", "replicas", "isr", "end", "sizeBytes"]);
        (partitions, table(&topic["brokers"], &[&["id"], &share[..]].concat()))
    });

    let list = api.wait_for("/topics?q=LOPSIDED&show=skewed", |list| {
        list["topics"][0]["cleanupPolicy"].is_string() && list["topics"][0]["worstLagAtLeast"] == false
    });
    let listed = &list["topics"][0];
    let leaders: u64 = described.partitions.iter().map(|one| size(one.leader.unwrap(), Some(one.id))).sum();
    let expected = json!({
        "name": "lopsided", "internal": false, "error": null, "marks": ["skewed"], "partitionCount": 4,
        "replicationFactor": 2, "brokerCount": 3, "spreadPercent": 100, "skewPercent": 33, "leaderSkewPercent": 33,
        "underReplicatedPercent": 0, "preferredPercent": 100, "underReplicatedPartitions": 0, "offlinePartitions": 0,
        "summedOffsets": 123, "messagesPerSecond": listed["messagesPerSecond"], "sizeBytes": leaders,
        "diskBytes": 2 * leaders, "bytesInPerSecond": null, "bytesOutPerSecond": null,
        "silentPartitions": 0, "sizeAtLeast": false, "remoteOffsets": null, "remoteBytesEstimate": null,
        "cleanupPolicy": "delete", "retentionMs": 604_800_000, "retentionBytes": -1,
        "worstLag": null, "worstLagGroup": null, "worstLagAtLeast": false,
    });
    assert_eq!(*listed, expected);

    let broker = api.get("/brokers/3");
    let own = items(&broker["topics"]).iter().find(|topic| topic["topic"] == "lopsided").unwrap();
    assert_eq!(items(&pick(own, &share)), &items(&by_broker[2])[1..]);
    let replicas: usize = items(&broker["topics"]).iter().map(|topic| items(&topic["replicas"]).len()).sum();
    let bytes: u64 = items(&broker["logDirs"]).iter().map(|dir| dir["sizeBytes"].as_u64().unwrap()).sum();
    assert_eq!(pick(&broker, &["replicas", "sizeBytes"]), json!([replicas, bytes]));
    assert!(bytes >= size(3, None));
}

fn a_config_equals_what_kafkas_tool_prints(shared: &Shared) {
    let topic = NewTopic::new("configured", 1, 1).config("cleanup.policy", "compact,delete");
    shared.kafka.create_topic(topic.config("retention.bytes", &i64::MAX.to_string()));
    let printed = shared.kafka.tools().all_configs(Entity::Topic("configured"));
    let config = shared.api().wait_for("/topics/configured/config", |config| config["entries"][0]["help"].is_string());

    // The tool names a source only for a key that has a synonym, which a key at its default may lack.
    let source = |printed: Option<&str>| match printed {
        Some("DYNAMIC_TOPIC_CONFIG") => "topic",
        Some("STATIC_BROKER_CONFIG") => "broker-file",
        Some("DYNAMIC_DEFAULT_BROKER_CONFIG") => "cluster-default",
        Some("DEFAULT_CONFIG") | None => "default",
        Some(other) => panic!("the source {other} is not expected"),
    };
    let expected = printed.iter().map(|(name, one)| json!([name, one.value, source(one.source.as_deref())]));
    assert_eq!(table(&config["entries"], &["name", "value", "source"]), expected.collect::<Value>());
    assert_eq!(pick(&config["freshness"], &["stale", "partial"]), json!([false, false]));
}

fn a_throttled_move_is_marked(shared: &Shared) {
    let (kafka, api) = (&shared.kafka, shared.api());
    kafka.create_topic(NewTopic::assigned("moving", &[&[1], &[2]]));
    let producer = kafka.producer();
    (0..80).for_each(|_| producer.send("moving", Some(0), b"", &[7; 100_000]));
    producer.flush();
    kafka.tools().start_reassignment(&[("moving", 0, &[3])], 1000);

    let topic = api.wait_for("/topics/moving", |topic| {
        topic["partitions"][0]["reassignment"].is_object() && items(&topic["partitions"][0]["replicas"]).len() == 2
    });
    let printed = &kafka.tools().describe_topic("moving").partitions[0];
    let expected = json!([printed.replicas, printed.isr, {"adding": printed.adding, "removing": printed.removing}]);
    assert_eq!(pick(&topic["partitions"][0], &["replicas", "isr", "reassignment"]), expected);
    assert_eq!(pick(&topic["partitions"][1], &["reassignment", "marks"]), json!([null, []]));
    assert_eq!(topic["replicationFactor"], 1);
    assert_eq!(column(&api.get("/topics?show=reassigning")["topics"], "name"), json!(["moving"]));
    assert!(items(&column(&api.get("")["faults"], "kind")).contains(&json!("reassigning")));

    let unthrottled =
        json!({"leader.replication.throttled.replicas": null, "follower.replication.throttled.replicas": null});
    api.send("PATCH", "/topics/moving/config", json!({"configs": unthrottled}));
    api.wait_for("/topics/moving", |topic| {
        topic["marks"] == json!([]) && topic["partitions"][0]["replicas"] == json!([3])
    });
}

#[test]
fn the_message_rate_is_that_of_the_traffic() {
    const RATE: f64 = 200.0;
    let kafka = &KRAFT.kafka;
    kafka.create_topic(NewTopic::new("steady", 2, 1));
    let builder = support::cmak().flag("cmak.poll.lag", "1s");
    let cmak = builder.flag("cmak.clusters.c.bootstrap-servers", kafka.bootstrap_servers()).start();
    let (api, producer, measured) = (Api::cluster(&cmak, "c"), kafka.producer(), AtomicBool::new(false));

    let mut rates = thread::scope(|scope| {
        scope.spawn(|| {
            let began = Instant::now();
            for number in (0..).take_while(|_| !measured.load(Ordering::SeqCst) && began.elapsed() < PATIENCE) {
                thread::sleep(Duration::from_secs_f64(f64::from(number) / RATE).saturating_sub(began.elapsed()));
                producer.send("steady", Some(number % 2), b"", b"tick");
            }
        });
        api.wait_for("/topics/steady", |topic| topic["summedOffsets"].as_f64() > Some(2.0 * RATE));
        let mut by_sum = BTreeMap::new();
        wait_until("five polls", || {
            let topic = api.get("/topics/steady");
            by_sum.extend(topic["summedOffsets"].as_i64().zip(topic["messagesPerSecond"].as_f64()));
            if by_sum.len() < 5 { Err(by_sum.len()) } else { Ok(()) }
        });
        measured.store(true, Ordering::SeqCst);
        Vec::from_iter(by_sum.into_values())
    });
    // The median, since busy cores can shift a batch from one poll to the next.
    rates.sort_by(f64::total_cmp);
    assert!((rates[2] / RATE - 1.0).abs() < 0.2, "{rates:?}");
    producer.flush();
    api.wait_for("/topics/steady", |topic| topic["messagesPerSecond"] == 0.0);
}

#[test]
fn lists_are_searched_sorted_and_paged() {
    KRAFT.kafka.create_topics(
        [("paged-a", 2), ("paged-b", 3), ("paged-c", 1)].map(|(name, size)| NewTopic::new(name, size, 1)),
    );
    let query = "/topics?q=paged-&sort=partitions&order=desc&size=2";
    let first = KRAFT.api().wait_for(query, |list| list["page"]["matching"] == 3);
    assert_eq!(column(&first["topics"], "name"), json!(["paged-b", "paged-a"]));
    let second = KRAFT.api().get(&format!("{query}&page=2"));
    assert_eq!(column(&second["topics"], "name"), json!(["paged-c"]));
    assert_eq!(pick(&second["page"], &["number", "size", "pages"]), json!([2, 2, 2]));
    let sources = column(&second["freshness"]["sources"], "name");
    assert_eq!(sources, json!(["metadata", "offsets", "topic configs", "log dirs", "reassignments"]));
}
