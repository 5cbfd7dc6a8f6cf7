//! Demoted brokers. A cluster has an index of them, and the replica orders that each gets back are a document.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use cmak_model::{
    BrokerId, DemotionSummary, Demotions, OriginalReplicaOrder, OriginalReplicaOrders, PartitionId, TopicId,
    millis_of_time,
};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::elections::time_of_millis;
use crate::backend::Change;
use crate::error::Error;
use crate::keys::in_cluster;
use crate::store::Store;

/// Well under the time that a write may take to begin, which a ZooKeeper that hangs would use up.
const PLACEMENT_TIMEOUT: Duration = Duration::from_secs(2);

type Index = BTreeMap<BrokerId, IndexEntry>;

#[derive(Serialize, Deserialize)]
struct IndexEntry {
    /// In milliseconds since 1970.
    since: i64,
    partitions: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredReplicaOrder {
    topic: String,
    partition: i32,
    topic_id: Option<TopicId>,
    replicas: Vec<BrokerId>,
}

/// A demotion in an export.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DemotionDump {
    since: i64,
    pub orders: String,
}

impl Store {
    pub async fn demoted_brokers(&self, cluster: &str) -> Result<BTreeMap<BrokerId, DemotionSummary>, Error> {
        let summary = |IndexEntry { since, partitions }| DemotionSummary { since: time_of_millis(since), partitions };
        Ok(self.demotion_index(cluster).await?.into_iter().map(|(broker, entry)| (broker, summary(entry))).collect())
    }

    /// As this instance last read or wrote them, so it never waits.
    pub fn had_demoted_broker(&self, cluster: &str) -> bool {
        self.with_last_demoted(cluster, |brokers| !brokers.is_empty())
    }

    pub async fn demotions(&self, cluster: &str) -> Result<Demotions, Error> {
        let dumps = self.export_demotions(cluster).await?;
        let demotions = dumps.into_iter().map(|(broker, dump)| Ok((broker, parse_orders(&dump.orders)?)));
        demotions.collect::<Result<_, Error>>().map(Demotions)
    }

    /// For placing new replicas, and never for a judgement of safety or to be saved again. While a shared state cannot be
    /// read, it gives the brokers that were last known to be demoted, without their orders.
    pub async fn demotions_for_placement(&self, cluster: &str) -> Result<Demotions, Error> {
        if !self.is_shared() {
            return self.demotions(cluster).await;
        }
        let cause = match timeout(PLACEMENT_TIMEOUT, self.demotions(cluster)).await {
            Ok(Ok(demotions)) => return Ok(demotions),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "ZooKeeper did not answer in time".to_owned(),
        };
        tracing::warn!(cluster, %cause, "new replicas are placed by the demotions that were last read");
        let brokers = self.with_last_demoted(cluster, |brokers| brokers.clone());
        Ok(Demotions(brokers.into_iter().map(|broker| (broker, OriginalReplicaOrders::new())).collect()))
    }

    /// Replaces the orders kept for a broker. One that is already demoted keeps the time of its demotion.
    pub async fn save_demotion(
        &self,
        cluster: &str,
        broker: BrokerId,
        orders: OriginalReplicaOrders,
    ) -> Result<(), Error> {
        let partitions = orders.len();
        let json = orders_json(orders)?;
        let since = millis_of_time(SystemTime::now());
        let set_entry = |index: &mut Index, _: &mut Vec<String>| {
            index.entry(broker).or_insert(IndexEntry { since, partitions }).partitions = partitions;
        };
        self.backend.amend_index(&index_key(cluster), Some((&orders_key(cluster, broker), &json)), set_entry).await?;
        self.with_last_demoted(cluster, |brokers| brokers.insert(broker));
        Ok(())
    }

    pub async fn delete_demotion(&self, cluster: &str, broker: BrokerId) -> Result<(), Error> {
        let remove_entry = |index: &mut Index, obsolete: &mut Vec<String>| {
            index.remove(&broker);
            obsolete.push(orders_key(cluster, broker));
        };
        self.backend.amend_index(&index_key(cluster), None, remove_entry).await?;
        self.with_last_demoted(cluster, |brokers| brokers.remove(&broker));
        Ok(())
    }

    pub(crate) async fn export_demotions(&self, cluster: &str) -> Result<BTreeMap<BrokerId, DemotionDump>, Error> {
        let mut dumps = BTreeMap::new();
        for (broker, entry) in self.demotion_index(cluster).await? {
            if let Some(orders) = self.backend.text(&orders_key(cluster, broker)).await? {
                dumps.insert(broker, DemotionDump { since: entry.since, orders });
            }
        }
        Ok(dumps)
    }

    async fn demotion_index(&self, cluster: &str) -> Result<Index, Error> {
        let index: Index = self.backend.load(&index_key(cluster)).await?;
        self.with_last_demoted(cluster, |brokers| *brokers = index.keys().copied().collect());
        Ok(index)
    }

    fn with_last_demoted<T>(&self, cluster: &str, access: impl FnOnce(&mut BTreeSet<BrokerId>) -> T) -> T {
        access(self.last_demoted.lock().entry(cluster.to_owned()).or_default())
    }
}

/// The changes that replace a cluster's demotions.
pub fn import_changes(cluster: &str, dumps: BTreeMap<BrokerId, DemotionDump>) -> Result<Vec<Change>, Error> {
    let mut changes = vec![Change::Delete(index_key(cluster))];
    let mut index = Index::new();
    for (broker, DemotionDump { since, orders }) in dumps {
        let partitions = serde_json::from_str::<Vec<IgnoredAny>>(&orders)?.len();
        index.insert(broker, IndexEntry { since, partitions });
        changes.push(Change::Put(orders_key(cluster, broker), orders));
    }
    if !index.is_empty() {
        changes.push(Change::Put(index_key(cluster), serde_json::to_string(&index)?));
    }
    Ok(changes)
}

fn parse_orders(json: &str) -> serde_json::Result<OriginalReplicaOrders> {
    let restore = |StoredReplicaOrder { topic, partition, topic_id, replicas }| {
        (PartitionId::new(&topic, partition), OriginalReplicaOrder { topic_id, replicas: replicas.into() })
    };
    Ok(serde_json::from_str::<Vec<_>>(json)?.into_iter().map(restore).collect())
}

fn orders_json(orders: OriginalReplicaOrders) -> serde_json::Result<String> {
    let stored = orders.into_iter().map(|(id, order)| StoredReplicaOrder {
        topic: id.topic.to_string(),
        partition: id.partition,
        topic_id: order.topic_id,
        replicas: order.replicas.into_vec(),
    });
    serde_json::to_string(&stored.collect::<Vec<_>>())
}

fn index_key(cluster: &str) -> String {
    in_cluster(cluster, "demotions")
}

fn orders_key(cluster: &str, broker: BrokerId) -> String {
    format!("{}/{broker}", index_key(cluster))
}
