//! Each cluster's accepted findings, kept in memory so that no page waits for the store.

use std::collections::BTreeMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use cmak_model::Acceptances;
use cmak_store as store;
use tokio::sync::Mutex;

use super::App;

type AcceptancesByCluster = BTreeMap<String, Arc<Acceptances>>;

#[derive(Default)]
pub(super) struct KnownAcceptances {
    /// A cluster that has none is left out.
    by_cluster: ArcSwap<AcceptancesByCluster>,
    /// Held from a read or write of the store until its result is published, so that no older one replaces it. It has
    /// what was last copied to the local store.
    local_copy: Mutex<Option<Arc<AcceptancesByCluster>>>,
}

impl App {
    pub fn acceptances(&self, cluster: &str) -> Arc<Acceptances> {
        self.acceptances.by_cluster.load().get(cluster).cloned().unwrap_or_default()
    }

    pub async fn amend_acceptances<R>(
        &self,
        cluster: &str,
        change: impl Fn(&mut Acceptances) -> R,
    ) -> Result<R, store::Error> {
        let mut local_copy = self.acceptances.local_copy.lock().await;
        let with_result = move |all: &mut Acceptances| (change(all), all.clone());
        let (output, stored) = self.store.amend_acceptances(cluster, with_result).await?;
        self.acceptances.publish(cluster, &stored);
        self.copy_acceptances(&mut local_copy).await;
        Ok(output)
    }

    /// What cannot be read stays as it was known.
    pub(super) async fn load_acceptances(&self) {
        let mut local_copy = self.acceptances.local_copy.lock().await;
        let stored = match self.store.all_acceptances().await {
            Ok(stored) => stored,
            Err(error) => return self.warn_once(format!("the accepted findings cannot be read: {error}")),
        };
        let known = self.acceptances.by_cluster.load_full();
        for cluster in known.keys().filter(|cluster| !stored.contains_key(*cluster)) {
            self.acceptances.forget(cluster);
        }
        for (cluster, read) in stored {
            match read {
                Ok(acceptances) => self.acceptances.publish(&cluster, &acceptances),
                Err(error) => self.warn_once(format!("the accepted findings of {cluster:?} cannot be read: {error}")),
            }
        }
        self.copy_acceptances(&mut local_copy).await;
    }

    /// For a start while ZooKeeper is down, which would otherwise alert on all that was accepted.
    pub(super) async fn load_remembered_acceptances(&self) {
        for (cluster, acceptances) in self.store.remembered_acceptances().await.unwrap_or_default() {
            self.acceptances.publish(&cluster, &acceptances);
        }
    }

    async fn copy_acceptances(&self, local_copy: &mut Option<Arc<AcceptancesByCluster>>) {
        let known = self.acceptances.by_cluster.load_full();
        if !self.store.is_shared() || local_copy.as_ref().is_some_and(|copy| Arc::ptr_eq(copy, &known)) {
            return;
        }
        let all: BTreeMap<_, _> = known.iter().map(|(name, all)| (name.clone(), Acceptances::clone(all))).collect();
        match self.store.remember_acceptances(all).await {
            Ok(()) => *local_copy = Some(known),
            Err(error) => self.warn_once(format!("a start without ZooKeeper would miss accepted findings: {error}")),
        }
    }
}

impl KnownAcceptances {
    pub fn forget(&self, cluster: &str) {
        self.publish(cluster, &Acceptances::default());
    }

    /// What is unchanged keeps its address, which the cache of findings goes by.
    fn publish(&self, cluster: &str, acceptances: &Acceptances) {
        let known = self.by_cluster.load_full();
        if known.get(cluster).map_or(acceptances.is_empty(), |known| **known == *acceptances) {
            return;
        }
        self.by_cluster.rcu(|known| {
            let mut next = AcceptancesByCluster::clone(known);
            if acceptances.is_empty() {
                next.remove(cluster);
            } else {
                next.insert(cluster.to_owned(), Arc::new(acceptances.clone()));
            }
            next
        });
    }
}
