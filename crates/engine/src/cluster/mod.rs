//! One cluster: its connections, the pollers that keep its snapshot fresh, and what all writes to it share.

mod actor;
mod admin;
mod broker_config;
mod connect;
mod connection_test;
mod cordons;
mod discovery;
mod error;
mod group_description;
mod leaders;
mod legacy_groups;
mod log_ranges;
mod metrics;
mod options;
mod poll;
mod pollers;
mod records;
mod version_detection;
mod write_guard;
mod znode_versions;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

pub use actor::{ClusterActor, SavedPolls};
pub(crate) use admin::config_of_overrides;
pub use admin::{ClusterAdmin, moves_towards, topic_key_help};
use arc_swap::{ArcSwap, ArcSwapOption};
pub use broker_config::BrokerConfigScope;
use cmak_kafka::{KafkaClient, VersionProbe};
use cmak_model::{Address, Cause, ClusterConfig, LagSettings, Metadata, PollSource, Snapshot};
use cmak_zookeeper::{Ensemble, ZnodeCache};
pub use connect::{connect_client, connect_shows, flow_lag, poll_mirrors};
pub use connection_test::{ConnectionTestStep, probe};
pub use error::{Error, WriteWaitReason};
pub use group_description::{GroupDescription, zk_commits};
pub use legacy_groups::lend_members;
pub use log_ranges::{LeaderPartitions, OffsetLookupResult, by_leader, leader, partitions_of};
pub use options::{BrokerCapacities, ClusterOptions, PollIntervals};
use parking_lot::Mutex;
pub use poll::transactions::TRANSACTIONS_UNSUPPORTED;
pub use pollers::{PollTrigger, guarded};
pub use records::{ReadMemoryPermit, ReadProgress, ReadRequest, produce, read_range, read_records, record_bounds};
pub use write_guard::{AcceptedWrite, WriteDeadline, WriteGuard, until_visible};

/// Is called with every snapshot as it is published, in order. Publishing waits for it.
pub type SnapshotObserver = Box<dyn Fn(&Snapshot) + Send + Sync>;

pub struct Cluster {
    pub config: Arc<ClusterConfig>,
    lag_period: Duration,
    lag_rules: LagSettings,
    pub kafka: KafkaClient,
    version_probe: VersionProbe,
    zookeeper: Option<Ensemble>,
    znode_cache: ZnodeCache,
    connect_pollers: connect::ConnectPollers,
    snapshot: ArcSwap<Snapshot>,
    /// Held while the snapshot is replaced, so that two pollers cannot lose each other's part.
    publishing: Mutex<()>,
    observer: Option<SnapshotObserver>,
    /// The broker that metadata is read from. Brokers learn of changes at different times, so we stay with one.
    source: ArcSwapOption<Address>,
    /// Counts the checks of the source, so that each asks another broker.
    source_checks: AtomicUsize,
    pollers: pollers::Pollers,
    /// Off where a test supplies the snapshot.
    is_polled: bool,
    leader_reports: leaders::LeaderReports,
    metrics: metrics::MetricsReader,
    commit_index: Mutex<legacy_groups::CommitIndex>,
    lag_restore: poll::LagStateRestore,
    load: poll::LoadReader,
    /// Held through each write, from its checks until the change shows.
    pub writing: tokio::sync::Mutex<()>,
    /// How long a write may take to begin.
    write_start: Duration,
}

impl Cluster {
    fn new(config: Arc<ClusterConfig>, options: &ClusterOptions) -> Self {
        Self {
            lag_period: options.poll_period(PollSource::Offsets, &config),
            lag_rules: options.lag,
            kafka: KafkaClient::new(&config, &options.client),
            version_probe: VersionProbe::new(KafkaClient::new(&config, &options.client)),
            znode_cache: ZnodeCache::default(),
            connect_pollers: connect::ConnectPollers::new(&config, options),
            metrics: metrics::MetricsReader::new(&config, options),
            commit_index: Mutex::default(),
            lag_restore: poll::LagStateRestore::default(),
            load: poll::LoadReader::new(options.capacities.get(&config.name).cloned().unwrap_or_default()),
            zookeeper: Ensemble::of_cluster(&config, &options.client),
            config,
            snapshot: ArcSwap::default(),
            publishing: Mutex::default(),
            observer: None,
            source: ArcSwapOption::empty(),
            source_checks: AtomicUsize::new(0),
            pollers: pollers::Pollers::default(),
            is_polled: true,
            leader_reports: leaders::LeaderReports::default(),
            writing: tokio::sync::Mutex::default(),
            write_start: options.client.timeouts.write_start,
        }
    }

    pub fn config(&self) -> &Arc<ClusterConfig> {
        &self.config
    }

    pub fn kafka(&self) -> &KafkaClient {
        &self.kafka
    }

    pub fn zookeeper(&self) -> Option<&Ensemble> {
        self.zookeeper.as_ref()
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.load_full()
    }

    /// The metadata that the other polls go by. While it is stale they stop, as the addresses in it may be anyone's.
    pub fn metadata(&self) -> Result<Arc<Metadata>, Cause> {
        let part = &self.snapshot.load().metadata;
        if let Some(failure) = &part.freshness.failure {
            return Err(failure.cause.clone());
        }
        part.data.clone().ok_or_else(|| "the cluster has not answered yet".into())
    }

    /// Where requests for the controller go: to it in ZooKeeper mode, while any KRaft broker passes them on.
    /// Before Kafka 0.10 there are no such requests, and any broker will do.
    pub fn admin_address(&self) -> Result<Address, Cause> {
        let metadata = self.metadata()?;
        if self.snapshot.load().is_kraft() || metadata.broker_versions.oldest.is_before_0_10() {
            return Ok(Address::clone(&*self.source()?));
        }
        let controller = metadata.controller.and_then(|id| metadata.live_address(id));
        controller.cloned().ok_or_else(|| "the cluster has no controller".into())
    }

    fn source(&self) -> Result<Arc<Address>, Cause> {
        self.source.load_full().ok_or_else(|| "the cluster has not answered yet".into())
    }

    /// Publishes a snapshot that did not come from the pollers.
    pub fn show(&self, snapshot: Snapshot) {
        self.publish(|current| *current = snapshot);
    }

    /// Replaces the snapshot with a changed copy. The copy shares every part that `change` leaves alone.
    fn publish(&self, change: impl FnOnce(&mut Snapshot)) {
        let _publishing = self.publishing.lock();
        let mut snapshot = Snapshot::clone(&self.snapshot.load());
        change(&mut snapshot);
        let snapshot = Arc::new(snapshot);
        self.snapshot.store(snapshot.clone());
        if let Some(observer) = &self.observer {
            observer(&snapshot);
        }
    }
}
