//! Everything known of one cluster at a moment, in parts that are read and replaced on their own.

mod hidden_replicas;
mod limit;

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::{
    AdminRoute, Broker, BrokerId, BrokerIds, BrokerVersions, Capability, Capacity, Cause, ClusterLoad, ConnectState,
    ControllerInfo, ControllerMode, Freshness, JMX_NOT_READ, JmxConfig, Listener, LogDetails, LogDirs, Metadata,
    Metrics, MirrorLogs, OffsetsSnapshot, Partition, PartitionReassignment, Polled, PolledTopicConfigs, Reassignments,
    ResourceConfig, Topic, TopicEndOffsets, TopicLoad, TopicSizes, Transactions, ZkClusterState,
};

/// Kafka's default for `transaction.max.timeout.ms`.
const DEFAULT_MAX_TRANSACTION_TIMEOUT: Duration = Duration::from_secs(15 * 60);

#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    pub metadata: Polled<Metadata>,
    pub offsets: Polled<OffsetsSnapshot>,
    /// What the next lag poll will know of the logs. Read it through [`TopicEndOffsets`].
    pub logs: Polled<LogDetails>,
    pub configs: Polled<PolledTopicConfigs>,
    pub broker_configs: Polled<BTreeMap<BrokerId, ResourceConfig>>,
    pub log_dirs: Polled<LogDirs>,
    pub control: Polled<ControllerInfo>,
    pub reassignments: Polled<Reassignments>,
    /// Empty unless the cluster has a ZooKeeper address. Read it through [`Snapshot::trusted_znodes`].
    pub znodes: Polled<ZkClusterState>,
    /// Empty unless JMX is on.
    pub metrics: Polled<Metrics>,
    /// Each Connect cluster by name, once it has been polled.
    pub connect: Arc<BTreeMap<String, Polled<ConnectState>>>,
    /// Empty unless the cluster holds topics of MirrorMaker's.
    pub mirrors: Polled<MirrorLogs>,
    pub transactions: Polled<Transactions>,
    pub load: Polled<ClusterLoad>,
    /// It is a copy from which some topics have been left out.
    pub limited: bool,
}

/// What each part of a snapshot comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PollSource {
    Metadata,
    Offsets,
    TopicConfigs,
    BrokerConfigs,
    LogDirs,
    Control,
    Reassignments,
    Znodes,
    Metrics,
    Transactions,
    Logs,
    Load,
}

impl Snapshot {
    /// Each part under the name that pages and the API give it.
    pub fn sources(&self) -> [(&'static str, &Freshness); PollSource::ALL.len()] {
        PollSource::ALL.map(|source| (source.label(), self.freshness(source)))
    }

    pub fn freshness(&self, source: PollSource) -> &Freshness {
        match source {
            PollSource::Metadata => &self.metadata.freshness,
            PollSource::Offsets => &self.offsets.freshness,
            PollSource::TopicConfigs => &self.configs.freshness,
            PollSource::BrokerConfigs => &self.broker_configs.freshness,
            PollSource::LogDirs => &self.log_dirs.freshness,
            PollSource::Control => &self.control.freshness,
            PollSource::Reassignments => &self.reassignments.freshness,
            PollSource::Znodes => &self.znodes.freshness,
            PollSource::Metrics => &self.metrics.freshness,
            PollSource::Logs => &self.logs.freshness,
            PollSource::Load => &self.load.freshness,
            PollSource::Transactions => &self.transactions.freshness,
        }
    }

    /// Whether a broker that the metadata calls live gave the last offsets poll no answer.
    pub fn is_silent(&self, broker: &Broker) -> bool {
        let problems = &self.offsets.freshness.problems;
        broker.live && problems.iter().any(|problem| problem.unanswered && problem.broker == Some(broker.id))
    }

    /// Every broker that [`Snapshot::is_silent`], by id.
    pub fn silent_brokers(&self) -> BrokerIds {
        let unanswered = self.offsets.freshness.problems.iter().filter(|problem| problem.unanswered);
        let is_live = |id: &BrokerId| {
            self.metadata.get().and_then(|metadata| metadata.brokers.get(id)).is_some_and(|broker| broker.live)
        };
        let mut ids: BrokerIds = unanswered.filter_map(|problem| problem.broker).filter(is_live).collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    /// Until the cluster has answered, it counts as current.
    pub fn broker_versions(&self) -> BrokerVersions {
        self.metadata.get().map(|metadata| metadata.broker_versions).unwrap_or_default()
    }

    /// Why the cluster's Kafka cannot do something, if it cannot.
    pub fn lacks(&self, capability: Capability) -> Option<String> {
        self.broker_versions().lacks(capability)
    }

    pub fn is_kraft(&self) -> bool {
        self.control.get().is_some_and(|control| matches!(control.mode, ControllerMode::Kraft { .. }))
    }

    /// A cluster that moved to KRaft leaves znodes behind that no longer describe it.
    pub fn trusted_znodes(&self) -> Option<&ZkClusterState> {
        self.znodes.get().filter(|_| !self.is_kraft())
    }

    /// Live and dead brokers by id. The controller's list of fenced brokers supplies those that we never saw alive.
    pub fn brokers(&self) -> Vec<Broker> {
        let mut brokers = self.metadata.get().map(|metadata| metadata.brokers.clone()).unwrap_or_default();
        for fenced in self.control.get().into_iter().flat_map(|control| &control.fenced) {
            let broker = brokers.entry(fenced.id).or_insert_with(|| fenced.clone());
            if broker.address.is_none() {
                broker.address = fenced.address.clone();
                broker.rack = fenced.rack.clone();
            }
        }
        brokers.into_values().collect()
    }

    /// The broker that is controller in ZooKeeper mode, or the leader of the KRaft quorum.
    pub fn controller(&self) -> Option<BrokerId> {
        match &self.control.get()?.mode {
            ControllerMode::ZooKeeper => self.metadata.get()?.controller,
            ControllerMode::Kraft { quorum, .. } => quorum.as_ref().ok()?.leader,
        }
    }

    /// Before Kafka 0.10, only ZooKeeper names the controller.
    pub fn would_know_controller(&self) -> bool {
        match self.broker_versions().route(Capability::NameController) {
            Ok(AdminRoute::Brokers) => true,
            Ok(AdminRoute::Znodes) => self.metadata.freshness.problems.is_empty(),
            Err(_) => false,
        }
    }

    pub fn listeners(&self, broker: &Broker) -> Vec<Listener> {
        if let Some(registration) = self.trusted_znodes().and_then(|znodes| znodes.brokers.get(&broker.id)) {
            return registration.listeners.clone();
        }
        let config = self.broker_configs.get().and_then(|configs| configs.get(&broker.id));
        config
            .zip(broker.address.as_ref())
            .map(|(config, own)| Listener::from_config(config, &own.host))
            .unwrap_or_default()
    }

    /// `None` also if what was read belongs to an earlier topic of this name.
    pub fn topic_config(&self, topic: &str) -> Option<&ResourceConfig> {
        let reading = self.configs.get()?.topics.get(topic)?;
        let id = self.metadata.get().and_then(|metadata| metadata.topics.get(topic)?.id);
        id.zip(reading.topic_id).is_none_or(|(now, then)| now == then).then_some(&reading.config)
    }

    /// Whether the topic has remote storage, of which the brokers' log dirs tell nothing.
    pub fn is_tiered(&self, topic: &str) -> bool {
        self.topic_config(topic).is_some_and(|config| config.value("remote.storage.enable") == Some("true"))
    }

    /// `None` until a poll has seen the topic with all the partitions that it has now, so that its sums are whole.
    pub fn topic_ends(&self, topic: &Topic) -> Option<&TopicEndOffsets> {
        self.offsets.get()?.ends.of(topic).filter(|ends| ends.partitions.len() == topic.partitions.len())
    }

    pub fn topic_sizes(&self, topic: &Topic) -> Option<&TopicSizes> {
        self.sizes()?.of(topic)
    }

    /// The size of the leader's replica, or else of the largest that is in sync. Of a tiered topic it is the local part.
    pub fn partition_bytes(&self, topic: &Topic, partition: &Partition) -> Option<i64> {
        self.topic_sizes(topic)?.whole_replica_bytes(partition)
    }

    /// From the settings. A disk that they leave out is as large as the broker's volumes.
    pub fn broker_capacity(&self, broker: BrokerId) -> Capacity {
        let set = self.load.get().map(|load| load.capacity(broker)).unwrap_or_default();
        let volumes = || NonZeroU64::new(self.log_dirs.get()?.disk_space(broker)?.total);
        Capacity { disk: set.disk.or_else(volumes), ..set }
    }

    pub fn topic_load(&self, topic: &Topic) -> Option<&TopicLoad> {
        self.load.get()?.of(topic)
    }

    /// The topic's partitions that are being reassigned.
    pub fn topic_moves(&self, topic: &str) -> &[PartitionReassignment] {
        self.reassignments.get().and_then(|all| all.topics.get(topic)).map_or(&[], Vec::as_slice)
    }

    pub fn is_being_deleted(&self, topic: &str) -> bool {
        self.trusted_znodes().is_some_and(|znodes| znodes.deleting.contains(topic))
    }

    /// Topics whose deletion is under way or stuck. Brokers leave them out of their metadata.
    pub fn half_deleted_topics(&self) -> impl Iterator<Item = &str> {
        let listed = |name: &str| self.metadata.get().is_some_and(|metadata| metadata.topics.contains_key(name));
        self.trusted_znodes()
            .into_iter()
            .flat_map(|znodes| &znodes.deleting)
            .map(String::as_str)
            .filter(move |name| !listed(name))
    }

    /// Whether any broker says that it has `delete.topic.enable=false`.
    pub fn deletion_is_disabled(&self) -> bool {
        let disabled = |config: &ResourceConfig| config.value("delete.topic.enable") == Some("false");
        self.broker_configs.get().is_some_and(|configs| configs.values().any(disabled))
    }

    /// The longest timeout that any broker lets a transaction have.
    pub fn max_transaction_timeout(&self) -> Duration {
        let configs = self.broker_configs.get().into_iter().flat_map(|configs| configs.values());
        let limits = configs.filter_map(|config| config.value("transaction.max.timeout.ms")?.parse().ok());
        limits.max().map_or(DEFAULT_MAX_TRANSACTION_TIMEOUT, Duration::from_millis)
    }

    /// The metrics, or why there are none.
    pub fn jmx(&self, config: &JmxConfig) -> Result<&Metrics, Cause> {
        let missing = || match &self.metrics.freshness.failure {
            _ if !config.enabled => "JMX is off for this cluster".into(),
            Some(failure) => failure.cause.clone(),
            None => JMX_NOT_READ.into(),
        };
        self.metrics.get().ok_or_else(missing)
    }

    pub fn jmx_port(&self, config: &JmxConfig, broker: BrokerId) -> Option<u16> {
        config.port_of(broker, self.trusted_znodes().and_then(|znodes| znodes.brokers.get(&broker)?.jmx_port))
    }

    /// Whether any broker has described its log dirs, which takes Kafka 1.0.
    pub fn has_log_dirs(&self) -> bool {
        self.log_dirs.get().is_some_and(|dirs| !dirs.brokers.is_empty())
    }

    /// The sizes of replicas: from the log dirs, or else from JMX.
    pub fn sizes(&self) -> Option<&LogDirs> {
        self.jmx_sizes().or(self.log_dirs.get())
    }

    pub fn sizes_read_at(&self) -> Option<SystemTime> {
        self.jmx_sizes().map_or(self.log_dirs.freshness.read_at, |_| self.metrics.freshness.read_at)
    }

    fn jmx_sizes(&self) -> Option<&LogDirs> {
        self.metrics.get()?.sizes.as_ref().filter(|_| !self.has_log_dirs())
    }
}

impl PollSource {
    pub const ALL: [Self; 12] = [
        Self::Metadata,
        Self::Offsets,
        Self::TopicConfigs,
        Self::BrokerConfigs,
        Self::LogDirs,
        Self::Control,
        Self::Reassignments,
        Self::Znodes,
        Self::Metrics,
        Self::Transactions,
        Self::Logs,
        Self::Load,
    ];

    /// Those that tell whether the brokers and the controller are alive.
    pub const VITAL: [Self; 3] = [Self::Metadata, Self::Offsets, Self::Control];

    /// Its name on pages.
    pub fn title(self) -> &'static str {
        if self == Self::Logs { "log start offsets" } else { self.label() }
    }

    /// Its name in the API and in metrics.
    pub fn label(self) -> &'static str {
        match self {
            Self::Metadata => "metadata",
            Self::Offsets => "offsets",
            Self::TopicConfigs => "topic configs",
            Self::BrokerConfigs => "broker configs",
            Self::LogDirs => "log dirs",
            Self::Control => "controller",
            Self::Reassignments => "reassignments",
            Self::Znodes => "ZooKeeper",
            Self::Metrics => "JMX",
            Self::Logs => "log starts",
            Self::Transactions => "transactions",
            Self::Load => "load",
        }
    }
}
