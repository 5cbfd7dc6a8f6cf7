//! What a cluster is to look like.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Cluster, IPV6_LISTENER, MAIN_LISTENER, PROXIED_LISTENER, Release};
use crate::SmallDisk;
use crate::jvm::NO_ARCHIVE;

/// Made by [`Cluster::kraft`] or [`Cluster::zookeeper`].
#[derive(Clone)]
#[must_use]
pub struct ClusterBuilder {
    pub(super) release: Release,
    pub(super) mode: Mode,
    pub(super) brokers: i32,
    pub(super) spare_brokers: i32,
    pub(super) every_broker_votes: bool,
    pub(super) racks: Vec<String>,
    pub(super) chroot: String,
    pub(super) properties: BTreeMap<String, String>,
    pub(super) heap_megabytes: u32,
    pub(super) full_speed: bool,
    pub(super) log_dirs: usize,
    pub(super) small_disks: BTreeMap<i32, Arc<SmallDisk>>,
    pub(super) listeners: Vec<Listener>,
    pub(super) adjustments: Vec<Adjustment>,
}

type Adjustment = Arc<dyn Fn(&mut Launch) + Send + Sync>;

/// How one server is about to be started.
pub struct Launch {
    pub node: i32,
    pub is_broker: bool,
    pub properties: BTreeMap<String, String>,
    pub jvm_flags: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Kraft,
    ZooKeeper,
}

#[derive(Clone, Debug)]
pub(super) struct Listener {
    pub name: String,
    pub host: &'static str,
}

impl ClusterBuilder {
    pub(super) fn new(release: Release, mode: Mode) -> Self {
        Self {
            release,
            mode,
            brokers: 1,
            spare_brokers: 0,
            every_broker_votes: false,
            racks: Vec::new(),
            chroot: String::new(),
            properties: BTreeMap::new(),
            heap_megabytes: 256,
            full_speed: false,
            log_dirs: 1,
            small_disks: BTreeMap::new(),
            adjustments: Vec::new(),
            listeners: vec![Listener { name: MAIN_LISTENER.to_owned(), host: "127.0.0.1" }],
        }
    }

    /// The number of brokers, one unless set. Their ids start at 1.
    pub fn brokers(mut self, count: i32) -> Self {
        assert!(count > 0, "a cluster needs a broker");
        self.brokers = count;
        self
    }

    /// How many more brokers [`Cluster::add_broker`] can start. Their ids follow the others'.
    pub fn spare_brokers(mut self, count: i32) -> Self {
        self.spare_brokers = count;
        self
    }

    /// Makes each broker a voter of the KRaft quorum, in place of one controller of its own.
    pub fn every_broker_votes(mut self) -> Self {
        assert!(self.mode == Mode::Kraft, "only a KRaft cluster has voters");
        self.every_broker_votes = true;
        self
    }

    /// Deals the brokers out to these racks in turn. Without this they have no rack.
    pub fn racks(mut self, racks: &[&str]) -> Self {
        self.racks = racks.iter().map(|&rack| rack.to_owned()).collect();
        self
    }

    /// Keeps the cluster's znodes under a path such as `/kafka`.
    pub fn chroot(mut self, path: &str) -> Self {
        assert!(self.mode == Mode::ZooKeeper, "only a cluster in ZooKeeper mode has a chroot");
        assert!(path.starts_with('/'), "a chroot starts with a slash");
        self.chroot = path.to_owned();
        self
    }

    /// Sets a server property on every broker and controller. It wins over the sandbox's own value.
    pub fn property(mut self, key: &str, value: impl ToString) -> Self {
        self.properties.insert(key.to_owned(), value.to_string());
        self
    }

    /// Has the last word on each server's properties and JVM flags, at each of its starts.
    pub fn adjust(mut self, adjustment: impl Fn(&mut Launch) + Send + Sync + 'static) -> Self {
        self.adjustments.push(Arc::new(adjustment));
        self
    }

    /// The most heap that each server may use, 256 unless set.
    pub fn heap_megabytes(mut self, megabytes: u32) -> Self {
        self.heap_megabytes = megabytes;
        self
    }

    /// Turns Java's optimising compiler on, as in production. Starts cost more, but timings are fair.
    pub fn full_speed(mut self) -> Self {
        self.full_speed = true;
        self
    }

    /// The number of log dirs of each broker, one unless set.
    pub fn log_dirs(mut self, count: usize) -> Self {
        assert!(count > 0, "a broker needs a log dir");
        self.log_dirs = count;
        self
    }

    /// Gives one broker a last log dir on this disk. The broker must not be a KRaft voter.
    pub fn small_disk(mut self, broker: i32, disk: Arc<SmallDisk>) -> Self {
        self.small_disks.insert(broker, disk);
        self
    }

    /// Gives each broker another plaintext listener on 127.0.0.1. Kafka wants its name in capitals.
    pub fn named_listener(mut self, name: &str) -> Self {
        self.listeners.push(Listener { name: name.to_owned(), host: "127.0.0.1" });
        self
    }

    /// Gives each broker a plaintext listener on `[::1]`, named [`IPV6_LISTENER`].
    pub fn ipv6_listener(mut self) -> Self {
        self.listeners.push(Listener { name: IPV6_LISTENER.to_owned(), host: "[::1]" });
        self
    }

    /// Gives each broker a listener named [`PROXIED_LISTENER`], for which it advertises a proxy of ours. See
    /// [`Cluster::take_request_counts`] and [`Cluster::set_cut_off`].
    pub fn proxied_listener(self) -> Self {
        self.named_listener(PROXIED_LISTENER)
    }

    /// Starts the servers, and returns once every broker knows all the others.
    pub fn start(self) -> Cluster {
        let jvm = self.release.jvm();
        if self.release.is_old() {
            return Cluster::start(self, jvm, NO_ARCHIVE.to_owned());
        }
        let archive = jvm.archive_flag(&format!("{:?}", self.mode).to_lowercase(), |recording_flag| {
            eprintln!("Preparing Kafka {} for quick starts, once", self.release.version);
            Cluster::train(Self::new(self.release, self.mode), recording_flag);
        });
        Cluster::start(self, jvm, archive)
    }
}
