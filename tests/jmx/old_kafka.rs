//! Old brokers, with their own bean names and without some beans.

use std::fs;

use sandbox::{Cluster, JmxPort, KAFKA_0_8_1, KAFKA_0_8_2, KAFKA_0_10_2, NewTopic, Release};

use crate::judge::check_against_java;
use crate::scene::{self, with_jmx};
use crate::support::Api;

/// A name that could be mistaken for a part of a bean's name.
const TOPIC: &str = "old.AllTopics-1";

fn check(release: Release) {
    let port = JmxPort::plain();
    let kafka = Cluster::zookeeper(release).jmx(1, &[&port]).start();
    kafka.create_topics([NewTopic::new(TOPIC, 2, 1), NewTopic::new("idle", 1, 1)]);
    kafka.produce(TOPIC, &[(0, 40), (1, 2)]);
    let builder = scene::cmak().flag("cmak.clusters.c.zk-hosts", kafka.zk_hosts());
    let cmak = with_jmx(builder, "c", &[]).flag("cmak.clusters.c.display-size-enabled", true).start();
    let api = Api::cluster(&cmak, "c");
    let topic = api.wait_for(&format!("/topics/{TOPIC}"), |topic| topic["metrics"]["messagesIn"]["count"] == 42);
    check_against_java(&api, &port, TOPIC, release == KAFKA_0_8_1);
    assert_eq!(topic["metrics"]["bytesRejected"].is_null(), release == KAFKA_0_8_1);
    assert_eq!(api.get("/topics/idle")["metrics"]["messagesIn"]["noTraffic"], true);

    let segment = |partition| format!("{}/{TOPIC}-{partition}/{:020}.log", kafka.log_dirs(1)[0], 0);
    let on_disk: u64 = [0, 1].map(|partition| fs::metadata(segment(partition)).unwrap().len()).iter().sum();
    for path in [&format!("/topics/{TOPIC}"), "/brokers/1"] {
        api.wait_for(path, |reply| reply["sizeBytes"] == on_disk);
    }
}

#[test]
#[ignore = "slow"]
fn kafka_0_8_1() {
    check(KAFKA_0_8_1);
}

#[test]
#[ignore = "slow"]
fn kafka_0_8_2() {
    check(KAFKA_0_8_2);
}

#[test]
#[ignore = "slow"]
fn kafka_0_10_2() {
    check(KAFKA_0_10_2);
}
