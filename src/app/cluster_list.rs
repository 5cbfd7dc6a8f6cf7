//! Changes to the list of clusters. Each is stored before it takes effect.

use std::collections::BTreeMap;
use std::sync::Arc;

use cmak_model::ClusterConfig;

use super::cluster_handle::ClusterHandle;
use super::error::Error;
use super::{App, hooks};

impl App {
    /// A cluster whose settings can be changed here.
    pub fn stored_cluster(&self, name: &str) -> Result<Arc<ClusterHandle>, Error> {
        let handle = self.cluster(name)?;
        if handle.declared { Err(Error::Declared(name.to_owned())) } else { Ok(handle) }
    }

    pub async fn change_cluster(
        &self,
        name: &str,
        change: impl FnOnce(&ClusterConfig) -> Result<ClusterConfig, Error>,
    ) -> Result<(), Error> {
        let changing = self.begin_change().await?;
        let config = change(&self.stored_cluster(name)?.config)?;
        if !self.store.update_cluster(&config).await? {
            return Err(Error::UnknownCluster(name.to_owned()));
        }
        let handle = self.restart(config);
        drop(changing);
        handle.wait_for_first_poll().await;
        Ok(())
    }

    /// Puts a cluster in the list. The one that it replaces stops once no request is using it.
    pub fn restart(&self, config: ClusterConfig) -> Arc<ClusterHandle> {
        let handle = Arc::new(ClusterHandle::start(config, false, self));
        self.edit_list(|clusters| {
            clusters.insert(handle.name().to_owned(), handle.clone());
        });
        handle
    }

    pub fn forget(&self, name: &str) {
        self.stop_runner(name);
        self.history_writer.history.forget(name);
        self.acceptances.forget(name);
        hooks::cluster_removed(self, name);
        self.edit_list(|clusters| {
            clusters.remove(name);
        });
    }

    fn edit_list(&self, edit: impl FnOnce(&mut BTreeMap<String, Arc<ClusterHandle>>)) {
        let mut clusters = BTreeMap::clone(&self.clusters.load());
        edit(&mut clusters);
        self.clusters.store(Arc::new(clusters));
    }
}
