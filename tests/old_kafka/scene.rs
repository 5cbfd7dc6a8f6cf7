//! Two brokers of one release, seen by two `cmak`s: one through ZooKeeper and one by bootstrap servers alone.

use std::panic::{AssertUnwindSafe, catch_unwind};

use sandbox::{Cluster, Cmak, Release, Response, wait_for_equal};
use serde_json::{Value, json};

use crate::support::{self, Api, MAIN, problem, table};

pub struct Scene {
    pub kafka: Cluster,
    pub cmak: Cmak,
    pub bare_cmak: Cmak,
    pub detected: String,
}

type Step = (&'static str, fn(&Scene));

impl Scene {
    pub fn start(release: Release, detected: &str) -> Self {
        let builder = Cluster::zookeeper(release).brokers(2).chroot("/kafka").log_dirs(2);
        let kafka = builder.property("auto.leader.rebalance.enable", false).start();
        let start = |key, address| support::cmak().flag(&format!("cmak.clusters.{MAIN}.{key}"), address).start();
        let cmak = start("zk-hosts", kafka.zk_hosts());
        Api::cluster(&cmak, MAIN).wait_until_read();
        for broker in kafka.broker_ids() {
            let log = kafka.log(broker);
            let greeted = ["request type 18", "OutOfBoundsException"].iter().any(|words| log.contains(words));
            assert!(!greeted, "ZooKeeper shows that the broker cannot be greeted:\n{log}");
        }
        let bare_cmak = start("bootstrap-servers", kafka.bootstrap_servers());
        Self { kafka, cmak, bare_cmak, detected: detected.to_owned() }
    }

    /// A step that fails does not keep the others from running, since the brokers are slow to start.
    pub fn play(&self, steps: &[Step]) {
        let fails = |(_, step): &&Step| catch_unwind(AssertUnwindSafe(|| step(self))).is_err();
        let failed: Vec<_> = steps.iter().filter(fails).map(|(name, _)| name).collect();
        assert!(failed.is_empty(), "on Kafka {}: {failed:#?}", self.kafka.release().version);
    }

    pub fn api(&self) -> Api<'_> {
        Api::cluster(&self.cmak, MAIN)
    }

    pub fn bare(&self) -> Api<'_> {
        Api::cluster(&self.bare_cmak, MAIN)
    }

    pub fn has(&self, version: &str) -> bool {
        self.kafka.release().at_least(version)
    }

    /// Whether the brokers' own metadata lists replicas in another order than ZooKeeper has them.
    pub fn hides_order(&self) -> bool {
        self.has("0.10") && !self.has("0.11")
    }

    pub fn znode(&self, path: &str) -> Value {
        self.kafka.znodes().get(path).map_or(Value::Null, |text| serde_json::from_str(&text).expect("JSON"))
    }

    /// Each partition's leader and replicas, as `kafka-topics` prints them.
    pub fn printed(&self, topic: &str) -> Value {
        let (topic, _) = self.kafka.tools().describe_through_zookeeper().remove(topic).expect("the topic exists");
        topic.partitions.iter().map(|partition| json!([partition.leader, partition.replicas])).collect()
    }

    /// Waits until each partition has this leader and these replicas.
    #[track_caller]
    pub fn wait_for_layout(&self, topic: &str, expected: Value) {
        let api = self.api();
        let layout =
            || table(&api.wait_for(&format!("/topics/{topic}"), |_| true)["partitions"], &["leader", "replicas"]);
        wait_for_equal(&format!("the layout of {topic}"), expected, layout);
    }
}

/// Checks that a reply says that this Kafka cannot do it, in these words among others.
#[track_caller]
pub fn assert_unsupported(response: &Response, words: &str) {
    let detail = problem(response, 501, "unsupported");
    assert!(detail.contains(words), "{detail}");
}
