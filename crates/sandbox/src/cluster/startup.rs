//! Bringing a cluster's servers up.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use kafka_protocol::messages::{MetadataRequest, MetadataResponse};

use super::builder::{Listener, Mode};
use super::{Cluster, ClusterBuilder, Endpoint, Node, PROXIED_LISTENER, Proxy, zookeeper};
use crate::clients::Connection;
use crate::enclosure::{Enclosure, locked};
use crate::jvm::Jvm;
use crate::{NewTopic, Port, ZnodeClient};

const CONTROLLER_ID: i32 = 100;

impl Cluster {
    pub(super) fn start(shape: ClusterBuilder, jvm: Jvm, archive_flag: String) -> Self {
        assert!(shape.spare_brokers == 0 || !shape.every_broker_votes, "a spare broker cannot be a voter");
        let last_id = shape.brokers + shape.spare_brokers;
        let mut nodes: Vec<Node> = (1..=last_id).map(|id| Node::new(id, &shape.listeners)).collect();
        if shape.mode == Mode::Kraft && last_id > 1 && !shape.every_broker_votes {
            nodes.push(Node::new(CONTROLLER_ID, &[]));
        }
        if shape.mode == Mode::Kraft {
            let voters = if shape.every_broker_votes { nodes.len() } else { 1 };
            nodes.iter_mut().rev().take(voters).for_each(|node| node.voter_port = Some(Port::reserve()));
        }
        let enclosure = Enclosure::new("kafka");
        let zookeeper_port = Port::reserve();
        let zookeeper = (shape.mode == Mode::ZooKeeper)
            .then(|| zookeeper::start(&enclosure, &jvm, &zookeeper_port, shape.heap_megabytes));
        let mut cluster =
            Self { shape, id: String::new(), nodes, zookeeper, zookeeper_port, archive_flag, jvm, enclosure };

        if cluster.shape.mode == Mode::Kraft {
            cluster.format_storage();
        }
        if !cluster.shape.chroot.is_empty() && !cluster.release().at_least("0.8.2") {
            ZnodeClient::new(&cluster.zookeeper_port.address()).create(&cluster.shape.chroot, "");
        }
        for node in cluster.nodes.iter().rev().filter(|node| !node.is_broker() || node.id <= cluster.shape.brokers) {
            cluster.launch(node);
        }
        let brokers = cluster.broker_ids();
        for &broker in &brokers {
            cluster.wait_until_listed(cluster.node(broker), &brokers);
        }
        let metadata = cluster.brief_metadata(1).expect("read the metadata of a broker that has just answered");
        if cluster.release().at_least("0.10.1") {
            cluster.id = metadata.cluster_id.expect("the cluster has an id").to_string();
        }
        cluster
    }

    /// Takes one broker through a typical life, so that the JVM archives the classes that brokers need.
    pub(super) fn train(shape: ClusterBuilder, recording_flag: &str) {
        let jvm = shape.release.jvm();
        let cluster = Self::start(shape, jvm, recording_flag.to_owned());
        cluster.create_topic(NewTopic::new("training", 1, 1));
        cluster.produce("training", &[(0, 1)]);
        cluster.commit("training", &[("training", 0, 1)]);
        let broker = cluster.node(1).process();
        broker.signal("TERM");
        broker.wait();
    }

    pub(super) fn launch(&self, node: &Node) {
        let mut command = self.jvm.command(self.shape.heap_megabytes);
        command.args(self.shape.full_speed.then_some("-XX:TieredStopAtLevel=4"));
        command.args(self.log4j_flag("INFO"));
        command.args(self.launch_of(node).jvm_flags);
        command.args([&self.archive_flag, "kafka.Kafka"]).arg(self.write_properties(node));
        if let Some(disk) = self.shape.small_disks.get(&node.id) {
            command = disk.wrap(&command, self.enclosure.dir());
        }
        let name = format!("Kafka {} node {}", self.shape.release.version, node.id);
        *locked(&node.process) = Some(Arc::new(self.enclosure.spawn(&name, &mut command)));
        node.frozen.store(false, Ordering::SeqCst);
    }

    pub(super) fn wait_until_listed(&self, node: &Node, expected: &[i32]) {
        node.process().wait_ready(|| {
            // A broker waits long for a server that has died, and that server's log is the one that tells why.
            self.zookeeper.iter().for_each(|process| process.assert_running());
            for needed in self.nodes.iter().filter(|other| !other.is_broker() || expected.contains(&other.id)) {
                needed.process().assert_running();
            }
            match self.brokers_listed_by(node.id) {
                Ok(listed) if expected.iter().all(|id| listed.contains(id)) => Ok(()),
                other => Err(other),
            }
        });
    }

    pub(super) fn brokers_listed_by(&self, broker: i32) -> io::Result<Vec<i32>> {
        let mut listed: Vec<i32> = self.brief_metadata(broker)?.brokers.iter().map(|broker| broker.node_id.0).collect();
        if !self.release().at_least("0.9") {
            // These list a broker only once there is a topic, and 0.8.1 only if it holds a replica.
            listed.clear();
            for id in self.broker_ids() {
                let znode = format!("{}/brokers/ids/{id}", self.shape.chroot);
                listed.extend(zookeeper::has_ephemeral(&self.zookeeper_port, &znode)?.then_some(id));
            }
        }
        listed.sort_unstable();
        Ok(listed)
    }

    /// The metadata without any topic, or before Kafka 0.10 with all of them.
    pub(crate) fn brief_metadata(&self, broker: i32) -> io::Result<MetadataResponse> {
        let request = MetadataRequest::default().with_topics(Some(Vec::new()));
        Connection::open(self.address(broker), Duration::from_secs(10))?
            .send(self.release().metadata_version(), &request)
    }

    pub(crate) fn all_metadata(&self, broker: i32) -> io::Result<MetadataResponse> {
        let version = self.release().metadata_version();
        self.connect(broker).send(version, &MetadataRequest::default().with_topics((version == 0).then(Vec::new)))
    }

    /// Old releases log through log4j, which is silent until it is configured.
    pub(crate) fn log4j_flag(&self, level: &str) -> Option<String> {
        let config = format!(
            "log4j.rootLogger={level}, out\nlog4j.appender.out=org.apache.log4j.ConsoleAppender\n\
             log4j.appender.out.Target=System.err\nlog4j.appender.out.layout=org.apache.log4j.PatternLayout\n\
             log4j.appender.out.layout.ConversionPattern=%d{{ABSOLUTE}} %p %c - %m%n\n"
        );
        self.release().is_old().then(|| {
            let name = format!("log4j-{level}.properties");
            // Another JVM may be reading it.
            if !self.enclosure.dir().join(&name).exists() {
                self.enclosure.write(&name, config);
            }
            format!("-Dlog4j.configuration=file:{name}")
        })
    }

    fn write_properties(&self, node: &Node) -> PathBuf {
        self.enclosure.write(format!("node-{}/server.properties", node.id), self.server_properties(node))
    }

    fn format_storage(&self) {
        // A cluster id is 16 bytes in Base64, whose last letter has room for only two bits.
        let cluster_id = format!("cmak-{:016x}A", RandomState::new().hash_one(()));
        for voter in self.nodes.iter().filter(|node| node.voter_port.is_some()) {
            assert!(!self.shape.small_disks.contains_key(&voter.id), "a voter cannot have a small disk");
            let mut command = self.jvm.command(128);
            // Only a broker's run is worth recording.
            command.args(Some(&self.archive_flag).filter(|flag| flag.contains("SharedArchiveFile")));
            command.args(["kafka.tools.StorageTool", "format", "--cluster-id", &cluster_id, "--config"]);
            let (status, output, log) = self.enclosure.run("StorageTool", command.arg(self.write_properties(voter)));
            assert!(status.success(), "Kafka could not format its storage:\n{output}{log}");
        }

        // This file is all that a plain broker needs of the formatting, and writing it saves a JVM for each.
        for node in self.nodes.iter().filter(|node| node.voter_port.is_none()) {
            let small_dir = self.shape.small_disks.get(&node.id).map(|disk| disk.data_dir_from_outside());
            for dir in self.enclosed_log_dirs(node).into_iter().map(PathBuf::from).chain(small_dir) {
                let identity = format!("version=1\ncluster.id={cluster_id}\nnode.id={}\n", node.id);
                self.enclosure.write(dir.join("meta.properties"), identity);
            }
        }
    }
}

impl Node {
    fn new(id: i32, listeners: &[Listener]) -> Self {
        let endpoint = |listener: &Listener| {
            let port = Port::reserve();
            let bound = format!("{}:{port}", listener.host);
            let proxy = (listener.name == PROXIED_LISTENER).then(|| Proxy::start(bound.clone()));
            let address = proxy.as_ref().map_or_else(|| bound.clone(), Proxy::address);
            Endpoint { listener: listener.name.clone(), address, bound, proxy, _port: port }
        };
        let endpoints = listeners.iter().map(endpoint).collect();
        Self { id, endpoints, voter_port: None, process: Default::default(), frozen: Default::default() }
    }
}
