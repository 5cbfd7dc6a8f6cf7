//! Testing a cluster's settings before they are saved.

use std::sync::Arc;

use futures_util::future::join_all;

use super::{Cluster, discovery};
use crate::model::ClusterConfig;
use crate::settings::Settings;

/// One step of a connection test.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    pub subject: String,
    pub passed: bool,
    pub detail: String,
}

/// Goes the way that the pollers would: ZooKeeper, a first broker, then every broker at its advertised address.
pub async fn probe(config: ClusterConfig, settings: &Settings) -> Vec<Check> {
    let cluster = Cluster::new(Arc::new(config), settings);
    let mut checks = Vec::new();
    if let Some(zookeeper) = &cluster.zookeeper {
        let znodes = zookeeper.znodes().await.map_err(|error| error.to_string());
        let registered = znodes.and_then(|znodes| discovery::addresses(&znodes.data, &cluster.config));
        checks
            .push(Check::new("ZooKeeper", registered.map(|brokers| format!("brokers registered: {}", brokers.len()))));
        if !checks[0].passed && cluster.config.bootstrap_servers.is_empty() {
            return checks;
        }
    }
    let view = match cluster.find_source().await {
        Ok(source) => cluster.kafka.brokers(&source).await.map_err(|error| error.to_string()),
        Err(cause) => Err(cause.to_string()),
    };
    let identity = view
        .as_ref()
        .map(|view| view.cluster_id.as_ref().map_or("it answers".to_owned(), |id| format!("cluster id {id}")));
    checks.push(Check::new("Kafka", identity.map_err(Clone::clone)));
    let Ok(view) = view else { return checks };

    let kafka = &cluster.kafka;
    let brokers = view.live_brokers().map(|(id, address)| async move {
        let reached = kafka.reach(address).await.map(|()| format!("answers at {address}"));
        Check::new(
            &format!("Broker {id}"),
            reached.map_err(|error| format!("{error}; this is the address that it advertises")),
        )
    });
    checks.extend(join_all(brokers).await);
    checks
}

impl Check {
    fn new(subject: &str, outcome: Result<String, String>) -> Self {
        Self { subject: subject.to_owned(), passed: outcome.is_ok(), detail: outcome.unwrap_or_else(|cause| cause) }
    }
}
