//! The managed clusters, and the one door through which anything is changed.

mod cluster_commands;
mod door;
mod error;
mod managed;
mod topic_commands;

use std::collections::BTreeMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use tokio::sync::Mutex;

pub use cluster_commands::{
    AddCluster, AmendCluster, DeleteCluster, MAX_CLUSTER_NAME, SetEnabled, TestConnection, UpdateCluster,
};
pub use door::{Caller, Command, Permit};
pub use error::Error;
pub use managed::{GroupView, Managed};
pub use topic_commands::{
    AddPartitions, CreateTopic, DeleteTopic, EditTopicConfig, MAX_PARTITIONS, MAX_REPLICATION, MAX_TOPIC_NAME,
    PreviewTopicConfig,
};

pub use crate::cluster::{Applied, Check, ConfigEdit, Error as ClusterError, NewTopic, PartitionIncrease};
use crate::model::Feature;
use crate::settings::Settings;
use crate::store::{self, Store};

pub struct App {
    settings: Settings,
    store: Store,
    clusters: ArcSwap<BTreeMap<String, Arc<Managed>>>,
    /// Held while a cluster is added, changed or deleted, so that the store and the list above agree.
    changing: Mutex<()>,
}

impl App {
    /// Opens the store and starts polling every enabled cluster. It waits for none of them.
    pub async fn start(settings: Settings) -> Result<Arc<Self>, store::Error> {
        let store = Store::open(&settings.data_dir)?;
        let mut clusters = BTreeMap::new();
        for config in &settings.clusters {
            clusters.insert(config.name.clone(), Arc::new(Managed::start(config.clone(), true, &settings)));
        }
        for config in store.clusters().await? {
            if clusters.contains_key(&config.name) {
                tracing::warn!(
                    cluster = config.name,
                    "the config file declares a cluster that is also stored; the file's is used"
                );
            } else {
                clusters.insert(config.name.clone(), Arc::new(Managed::start(config, false, &settings)));
            }
        }
        Ok(Arc::new(Self { settings, store, clusters: ArcSwap::from_pointee(clusters), changing: Mutex::default() }))
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn allows(&self, feature: Feature) -> bool {
        self.settings.features.contains(&feature)
    }

    /// All clusters by name, disabled ones too.
    pub fn clusters(&self) -> Vec<Arc<Managed>> {
        self.clusters.load().values().cloned().collect()
    }

    /// A cluster that may be disabled.
    pub fn cluster(&self, name: &str) -> Result<Arc<Managed>, Error> {
        self.clusters.load().get(name).cloned().ok_or_else(|| Error::UnknownCluster(name.to_owned()))
    }

    pub fn enabled_cluster(&self, name: &str) -> Result<Arc<Managed>, Error> {
        let managed = self.cluster(name)?;
        managed.running()?;
        Ok(managed)
    }
}
