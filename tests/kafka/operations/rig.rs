//! A cluster of a test's own, and a cmak that manages it.

use std::collections::BTreeMap;

use sandbox::{Cluster, ClusterBuilder, Cmak, KAFKA_4};

use crate::html::Page;
use crate::support::{Api, MAIN, cmak};

/// The replicas of every partition.
pub type Placement = BTreeMap<(String, i32), Vec<i32>>;

pub struct Rig {
    pub kafka: Cluster,
    pub cmak: Cmak,
    pub is_kraft: bool,
}

impl Rig {
    pub fn start(builder: ClusterBuilder, brokers: i32) -> Self {
        // Small fetches let a throttle hold a partition of one megabyte for minutes.
        let builder = builder.property("replica.fetch.max.bytes", 65536).property("replica.fetch.backoff.ms", 200);
        let kafka = builder.property("password.encoder.secret", "test").brokers(brokers).log_dirs(2).start();
        let cmak = cmak().flag("cmak.clusters.main.bootstrap-servers", kafka.bootstrap_servers()).start();
        Api::cluster(&cmak, MAIN).wait_until_read();
        Self { is_kraft: kafka.release() == KAFKA_4, kafka, cmak }
    }

    pub fn api(&self) -> Api<'_> {
        Api::cluster(&self.cmak, MAIN)
    }

    pub fn page(&self, path: &str) -> Page {
        Page::get(&self.cmak, &format!("/clusters/main{path}"))
    }

    pub fn post(&self, path: &str, fields: &[(&str, &str)]) -> Page {
        Page::post(&self.cmak, &format!("/clusters/main{path}"), fields)
    }

    /// Ends cmak with SIGKILL, and starts it again.
    pub fn crash(&mut self) {
        self.cmak.restart();
        self.api().wait_for("", |cluster| cluster["liveBrokers"].is_number());
    }

    pub fn kill_broker(&self, broker: i32) {
        self.kafka.kill(broker);
        self.kafka.wait_until_settled();
    }

    /// By Kafka's topic tool.
    pub fn placement(&self) -> Placement {
        let topics = self.kafka.tools().describe_topics().into_iter();
        topics
            .flat_map(|(name, topic)| topic.partitions.into_iter().map(move |it| ((name.clone(), it.id), it.replicas)))
            .collect()
    }

    /// Each partition's leader and replicas, by Kafka's topic tool.
    pub fn leaders(&self, topic: &str) -> Vec<(Option<i32>, Vec<i32>)> {
        self.kafka.tools().describe_topic(topic).partitions.into_iter().map(|it| (it.leader, it.replicas)).collect()
    }
}
