//! Three brokers, a cmak that watches them, and the judging of what it shows.

use std::collections::BTreeMap;
use std::time::Duration;

use sandbox::{Cluster, Cmak, KAFKA_3, NewTopic, PROXIED_LISTENER};
use serde_json::{Value, json};

use crate::view::{View, fault_count, items};

/// The only broker whose address cmak is given.
pub const BOOTSTRAP_BROKER: i32 = 1;
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// Each of its partitions has one replica: partition 0 on broker 1, and so on.
pub const SINGLE: &str = "single";
/// Each of its partitions has a replica on every broker.
pub const TRIPLE: &str = "triple";

pub struct Scene {
    pub kafka: Cluster,
    pub cmak: Cmak,
    pub has_zookeeper: bool,
    /// One idle group for each broker to coordinate at first.
    pub groups: Vec<String>,
}

impl Scene {
    /// In ZooKeeper mode cmak knows the cluster a second time, by its ZooKeeper address alone.
    pub fn new(kafka: Cluster) -> Self {
        let has_zookeeper = kafka.release() == KAFKA_3;
        let mut cmak = crate::cmak()
            .flag("cmak.timeouts.connect", CONNECT_TIMEOUT.as_millis())
            .flag("cmak.timeouts.request", "8s")
            .flag("cmak.clusters.direct.bootstrap-servers", kafka.address_on(BOOTSTRAP_BROKER, PROXIED_LISTENER));
        if has_zookeeper {
            cmak = cmak.flag("cmak.clusters.zk.zk-hosts", kafka.zk_hosts());
        }
        Self { kafka, cmak: cmak.start(), has_zookeeper, groups: Vec::new() }
    }

    pub fn fill(&mut self) {
        self.kafka.create_topics([
            NewTopic::assigned(SINGLE, &[&[1], &[2], &[3]]),
            NewTopic::assigned(TRIPLE, &[&[1, 2, 3], &[2, 3, 1], &[3, 1, 2]]),
        ]);
        self.groups = self.group_for_each_broker("idle");
        for topic in [SINGLE, TRIPLE] {
            self.kafka.produce(topic, &[(0, 10), (1, 20), (2, 30)]);
            for group in &self.groups {
                self.kafka.commit(group, &[(topic, 0, 1), (topic, 1, 2), (topic, 2, 3)]);
            }
        }
        for view in self.views() {
            view.next_polls("offsets", 2);
            view.wait_until_healthy();
        }
    }

    pub fn view<'a>(&'a self, name: &'a str) -> View<'a> {
        View { cmak: &self.cmak, name }
    }

    /// The cluster under each name that cmak has for it, the one with ZooKeeper first.
    pub fn views(&self) -> Vec<View<'_>> {
        self.has_zookeeper.then_some("zk").into_iter().chain(["direct"]).map(|name| self.view(name)).collect()
    }

    /// The controller in ZooKeeper mode.
    pub fn controller(&self) -> i32 {
        let cluster = self.view("zk").wait_for("a controller", "", |cluster| cluster["controller"].is_i64());
        serde_json::from_value(cluster["controller"].clone()).expect("a broker's id")
    }

    /// Ids that start with `prefix`, one for each broker that coordinates any.
    pub fn group_for_each_broker(&self, prefix: &str) -> Vec<String> {
        let ids = (0..10).map(|number| format!("{prefix}-{number}"));
        let by_broker: BTreeMap<_, _> = ids.map(|id| (self.kafka.coordinator(&id), id)).collect();
        by_broker.into_values().collect()
    }

    /// Checks every leader and replica, and the counts of faults, against Kafka's topic tool. It allows cmak the poll
    /// that is under way and one more, and then looks only once.
    pub fn assert_partitions_show_within_two_polls(&self) {
        let shown: Vec<_> = std::thread::scope(|scope| {
            let look = |view: View<'_>| {
                view.next_polls("metadata", 2);
                (view.get(""), view.get("/brokers"), shown_partitions(view))
            };
            let looks: Vec<_> = self.views().into_iter().map(|view| scope.spawn(move || look(view))).collect();
            looks.into_iter().map(|look| look.join().expect("read the cluster")).collect()
        });

        let topics = self.kafka.tools().describe_topics();
        let mut expected = BTreeMap::new();
        let (mut offline, mut under_replicated) = (0, 0);
        for (name, partition) in
            topics.iter().flat_map(|(name, topic)| topic.partitions.iter().map(move |one| (name, one)))
        {
            offline += usize::from(partition.leader.is_none());
            under_replicated +=
                usize::from(partition.leader.is_none() || partition.isr.len() < partition.replicas.len());
            expected.insert(
                format!("{name}-{}", partition.id),
                json!([partition.leader, partition.replicas, partition.isr]),
            );
        }
        let live = self.kafka.live_broker_ids();
        for (cluster, brokers, partitions) in shown {
            assert_eq!(partitions, expected);
            let counts = ["offline", "under-replicated", "broker-down"].map(|kind| fault_count(&cluster, kind));
            assert_eq!(counts, [offline, under_replicated, 3 - live.len()], "{cluster}");
            let listed = items(&brokers["brokers"]).iter().map(|broker| json!([broker["id"], broker["live"]]));
            assert_eq!(Vec::from_iter(listed), [1, 2, 3].map(|id| json!([id, live.contains(&id)])));
        }
    }

    /// Writes and commits wherever that can be done, and waits for cmak to show each group's exact lag on those
    /// partitions. With a broker `missing`, the lag on its partition of [`SINGLE`] must be unknown.
    pub fn assert_lag_is_live(&self, missing: Option<i32>) {
        let lost = missing.map(|broker| broker - 1);
        let writable: Vec<_> =
            (0..3).filter(|&partition| Some(partition) != lost).map(|partition| (partition, 5)).collect();
        self.kafka.produce(SINGLE, &writable);
        self.kafka.produce(TRIPLE, &[(0, 5), (1, 5), (2, 5)]);
        let ends = self.kafka.tools().end_offsets();
        let moved = ends[&(TRIPLE.to_owned(), 0)] - 4;

        let mut expected = Vec::new();
        for (topic, partition) in [SINGLE, TRIPLE].into_iter().flat_map(|topic| (0..3).map(move |id| (topic, id))) {
            let committed = if (topic, partition) == (TRIPLE, 0) { moved } else { i64::from(partition) + 1 };
            let end = ends.get(&(topic.to_owned(), partition));
            assert_eq!(end.is_none(), topic == SINGLE && Some(partition) == lost, "{ends:?}");
            expected.push(json!([topic, partition, committed, end, end.map(|end| end - committed)]));
        }
        let positions = |group: &Value| -> Vec<Value> {
            let position =
                |row: &Value| json!([row["topic"], row["partition"], row["committed"], row["end"], row["lag"]]);
            items(&group["partitions"]).iter().map(position).collect()
        };
        for id in &self.groups {
            self.kafka.commit(id, &[(TRIPLE, 0, moved)]);
            for view in self.views() {
                let group =
                    view.wait_for("the new lag", &format!("/groups/{id}"), |group| positions(group) == expected);
                assert_eq!(group["lag"].is_null(), missing.is_some(), "{group}");
            }
        }
    }
}

fn shown_partitions(view: View<'_>) -> BTreeMap<String, Value> {
    let mut partitions = BTreeMap::new();
    for name in items(&view.get("/topics")["topics"]).iter().filter_map(|topic| topic["name"].as_str()) {
        for row in items(&view.get(&format!("/topics/{name}"))["partitions"]) {
            partitions
                .insert(format!("{name}-{}", row["partition"]), json!([row["leader"], row["replicas"], row["isr"]]));
        }
    }
    partitions
}
