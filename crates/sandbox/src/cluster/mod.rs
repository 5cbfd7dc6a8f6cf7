//! A Kafka cluster, and the faults that can be done to it.

mod builder;
mod properties;
mod proxy;
mod release;
mod startup;
mod zookeeper;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use builder::Mode;
pub use builder::{ClusterBuilder, Launch};
use kafka_protocol::messages::metadata_response::MetadataResponsePartition;
use proxy::Proxy;
pub use release::{
    KAFKA_0_8_1, KAFKA_0_8_2, KAFKA_0_9, KAFKA_0_10_0, KAFKA_0_10_2, KAFKA_0_11, KAFKA_1_1, KAFKA_2_1, KAFKA_2_4,
    KAFKA_2_8, KAFKA_3, KAFKA_3_7_TIERED, KAFKA_4, OLD_RELEASES, Release,
};

use crate::enclosure::{Enclosure, Process, locked};
use crate::jvm::Jvm;
use crate::{Port, ZnodeClient, wait_for_equal, wait_until};

/// The listener that every broker has, and that brokers use among themselves.
pub const MAIN_LISTENER: &str = "PLAINTEXT";
/// The listener that [`ClusterBuilder::ipv6_listener`] adds.
pub const IPV6_LISTENER: &str = "IPV6";
/// The listener that [`ClusterBuilder::proxied_listener`] adds.
pub const PROXIED_LISTENER: &str = "PROXIED";

/// A running Kafka cluster. Dropping it kills its servers and removes their data.
///
/// Several KRaft brokers get a controller of their own, so that any of them can be killed. A lone broker is its own
/// controller. As in any new cluster, `__consumer_offsets` appears only once a group is used.
pub struct Cluster {
    shape: ClusterBuilder,
    id: String,
    /// The brokers in the order of their ids, spare ones too, and then the controller if it is a process of its own.
    nodes: Vec<Node>,
    zookeeper: Option<Process>,
    /// Where ZooKeeper listens.
    zookeeper_port: Port,
    archive_flag: String,
    pub(crate) jvm: Jvm,
    /// This comes last, so that it is dropped after the processes in it.
    pub(crate) enclosure: Enclosure,
}

/// A Kafka server, which keeps its ports and data from one process to the next.
struct Node {
    id: i32,
    endpoints: Vec<Endpoint>,
    /// Where it listens if it is a KRaft voter.
    voter_port: Option<Port>,
    process: Mutex<Option<Arc<Process>>>,
    frozen: AtomicBool,
}

struct Endpoint {
    listener: String,
    /// What the broker advertises.
    address: String,
    /// Where the broker listens, which differs only behind a proxy.
    bound: String,
    proxy: Option<Proxy>,
    _port: Port,
}

impl Cluster {
    pub fn kraft(release: Release) -> ClusterBuilder {
        ClusterBuilder::new(release, Mode::Kraft)
    }

    pub fn zookeeper(release: Release) -> ClusterBuilder {
        assert!(release != KAFKA_4, "Kafka 4 has no ZooKeeper mode");
        ClusterBuilder::new(release, Mode::ZooKeeper)
    }

    pub fn release(&self) -> Release {
        self.shape.release
    }

    /// The cluster id, as the brokers report it. It is empty before Kafka 0.10.1.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The brokers that have ever been started.
    pub fn broker_ids(&self) -> Vec<i32> {
        self.nodes.iter().filter(|node| node.is_broker() && node.was_launched()).map(|node| node.id).collect()
    }

    /// The brokers that are neither killed nor frozen.
    pub fn live_broker_ids(&self) -> Vec<i32> {
        self.broker_ids().into_iter().filter(|&id| self.node(id).is_live()).collect()
    }

    /// The main addresses of all brokers, dead ones too, joined by commas.
    pub fn bootstrap_servers(&self) -> String {
        self.bootstrap_servers_on(MAIN_LISTENER)
    }

    pub fn bootstrap_servers_on(&self, listener: &str) -> String {
        self.addresses(&self.broker_ids(), listener)
    }

    /// A broker's main address, as `host:port`.
    pub fn address(&self, broker: i32) -> &str {
        self.address_on(broker, MAIN_LISTENER)
    }

    pub fn address_on(&self, broker: i32, listener: &str) -> &str {
        let endpoint = self.node(broker).endpoints.iter().find(|endpoint| endpoint.listener == listener);
        &endpoint.unwrap_or_else(|| panic!("broker {broker} has no listener {listener}")).address
    }

    /// ZooKeeper's address, followed by the chroot if there is one.
    pub fn zk_hosts(&self) -> String {
        assert!(self.shape.mode == Mode::ZooKeeper, "a KRaft cluster has no ZooKeeper");
        format!("{}{}", self.zookeeper_port.address(), self.shape.chroot)
    }

    /// The node id of the only voter in the KRaft quorum. The calls that kill, freeze and restart accept it too.
    pub fn kraft_controller(&self) -> i32 {
        assert!(self.shape.mode == Mode::Kraft, "a cluster in ZooKeeper mode has no KRaft controller");
        assert!(!self.shape.every_broker_votes, "the quorum has several voters");
        self.nodes.last().expect("a cluster has a node").id
    }

    pub fn rack(&self, broker: i32) -> Option<&str> {
        self.shape.racks.iter().cycle().nth(usize::try_from(broker - 1).ok()?).map(String::as_str)
    }

    pub fn log_dirs(&self, broker: i32) -> Vec<String> {
        self.log_dirs_of(self.node(broker))
    }

    /// What a broker has logged since it was last started.
    pub fn log(&self, broker: i32) -> String {
        self.node(broker).process().log()
    }

    /// Ends a broker with SIGKILL. The others notice after about six seconds; see [`Cluster::wait_until_settled`].
    pub fn kill(&self, broker: i32) {
        self.node(broker).process().kill();
    }

    /// Ends a broker with SIGTERM, on which it hands its partitions over first, and waits for it to exit.
    pub fn shut_down(&self, broker: i32) {
        let process = self.node(broker).process();
        process.signal("TERM");
        process.wait();
    }

    /// Stops a broker with SIGSTOP, so that it accepts connections and never answers.
    pub fn freeze(&self, broker: i32) {
        let node = self.node(broker);
        node.process().signal("STOP");
        node.frozen.store(true, Ordering::SeqCst);
    }

    /// Lets a frozen broker go on.
    pub fn thaw(&self, broker: i32) {
        let node = self.node(broker);
        node.process().signal("CONT");
        node.frozen.store(false, Ordering::SeqCst);
    }

    /// Starts a broker again on its ports and data, killing it first if it runs. It returns once the broker serves,
    /// which is before its replicas are back in sync.
    pub fn restart(&self, broker: i32) {
        self.kill(broker);
        if self.shape.mode == Mode::ZooKeeper {
            // A broker exits if it finds the registration of its former self.
            let znode = format!("{}/brokers/ids/{broker}", self.shape.chroot);
            wait_until("the killed broker's session to end", || {
                match zookeeper::has_ephemeral(&self.zookeeper_port, &znode) {
                    Ok(false) => Ok(()),
                    other => Err(other),
                }
            });
        }
        let node = self.node(broker);
        self.launch(node);
        if node.is_broker() {
            self.wait_until_listed(node, &[broker]);
        }
    }

    /// Starts the next of the [spare brokers](ClusterBuilder::spare_brokers), and gives its id once it serves. `None`
    /// if none is left.
    pub fn add_broker(&self) -> Option<i32> {
        let node = self.nodes.iter().find(|node| !node.was_launched())?;
        self.launch(node);
        self.wait_until_listed(node, &[node.id]);
        Some(node.id)
    }

    /// Sets a server property for each broker and controller that is started from now on.
    pub fn set_property(&mut self, key: &str, value: impl ToString) {
        self.shape.properties.insert(key.to_owned(), value.to_string());
    }

    /// Has each broker that is started from now on run another old release, as in a rolling upgrade.
    pub fn set_release(&mut self, release: Release) {
        assert!(release.is_old() && self.release().is_old(), "only an old release can be exchanged for another");
        (self.shape.release, self.jvm) = (release, release.jvm());
    }

    /// Waits until every live broker lists just the live brokers.
    pub fn wait_until_settled(&self) {
        let live = self.live_broker_ids();
        for &broker in &live {
            let listed = || self.brokers_listed_by(broker).map_err(|error| error.to_string());
            wait_for_equal(&format!("the brokers that broker {broker} lists"), Ok(live.clone()), listed);
        }
    }

    /// As [`Cluster::wait_until_settled`], and then until every live broker says that each partition has just its live
    /// replicas in sync and one of them as leader, or no leader if it has none.
    pub fn wait_until_replicas_settled(&self) {
        self.wait_until_settled();
        let live = self.live_broker_ids();
        let is_settled = |partition: &MetadataResponsePartition| {
            let alive: BTreeSet<_> = partition.replica_nodes.iter().filter(|id| live.contains(id)).collect();
            match alive.is_empty() {
                true => partition.leader_id.0 < 0,
                false => alive.contains(&partition.leader_id) && alive == partition.isr_nodes.iter().collect(),
            }
        };
        for &broker in &live {
            wait_until("the leaders and in-sync replicas to settle", || {
                let metadata = self.all_metadata(broker);
                let mut topics = metadata.map_err(|error| error.to_string())?.topics.into_iter();
                let unsettled = topics.find(|topic| !topic.partitions.iter().all(is_settled));
                unsettled.map_or(Ok(()), |topic| Err(format!("{topic:?}")))
            });
        }
    }

    /// A client of the cluster's ZooKeeper, within its chroot.
    pub fn znodes(&self) -> ZnodeClient {
        ZnodeClient::new(&self.zk_hosts())
    }

    /// For our own clients, which should not lose time on a frozen broker.
    pub(crate) fn live_servers(&self) -> String {
        let live = self.live_broker_ids();
        assert!(!live.is_empty(), "no broker is running");
        self.addresses(&live, MAIN_LISTENER)
    }

    fn addresses(&self, brokers: &[i32], listener: &str) -> String {
        brokers.iter().map(|&id| self.address_on(id, listener)).collect::<Vec<_>>().join(",")
    }

    fn log_dirs_of(&self, node: &Node) -> Vec<String> {
        let mut dirs = self.enclosed_log_dirs(node);
        dirs.extend(self.shape.small_disks.get(&node.id).map(|disk| disk.data_dir().display().to_string()));
        dirs
    }

    fn enclosed_log_dirs(&self, node: &Node) -> Vec<String> {
        let count = if node.is_broker() { self.shape.log_dirs } else { 1 };
        (1..=count).map(|number| format!("{}/node-{}/data-{number}", self.enclosure.dir().display(), node.id)).collect()
    }

    fn node(&self, id: i32) -> &Node {
        self.nodes.iter().find(|node| node.id == id).unwrap_or_else(|| panic!("the cluster has no broker {id}"))
    }
}

impl Node {
    fn is_broker(&self) -> bool {
        !self.endpoints.is_empty()
    }

    fn was_launched(&self) -> bool {
        locked(&self.process).is_some()
    }

    fn is_live(&self) -> bool {
        !self.frozen.load(Ordering::SeqCst) && self.process().status().is_none()
    }

    fn process(&self) -> Arc<Process> {
        locked(&self.process).clone().expect("the broker is spare, and has not been added")
    }
}
