//! Keeping the list of clusters and the schedules in step with a state that others write too.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use cmak_model::{Cause, ClusterConfig};
use cmak_store as store;
use cmak_store::{EphemeralZnode, SharedStateWatcher, StoredClusters};
use parking_lot::Mutex;
use tokio::sync::MutexGuard;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::{App, hooks};

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// How long a stop waits for ZooKeeper to take our leases back.
const LEASE_RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct SharedStateSync {
    error: ArcSwapOption<Cause>,
    /// What has been logged of the clusters that are not used, so that each pass need not repeat it.
    warnings: Mutex<BTreeSet<String>>,
    /// The list of clusters that was last copied to the local store.
    local_copy: Mutex<Option<Vec<ClusterConfig>>>,
    task: Mutex<JoinSet<()>>,
}

impl App {
    /// Why the state in ZooKeeper cannot be read just now. The clusters that were known are still polled.
    pub fn state_error(&self) -> Option<Cause> {
        self.shared_state.error.load().as_deref().cloned()
    }

    /// Stops running plans, schedules and alerts, so that another instance need not wait for our session to expire.
    /// It also writes the last of the history.
    pub async fn shut_down(&self) {
        self.shared_state.task.lock().abort_all();
        hooks::stopping(self);
        self.runners.stop_all();
        self.alerts.stop().await;
        let _ = tokio::join!(timeout(LEASE_RELEASE_TIMEOUT, self.store.released()), self.history_writer.finish());
    }

    /// Loads the clusters. With ZooKeeper down, those that this instance last saw there are used until it is back.
    pub(super) async fn load_state(&self) -> Result<(), store::Error> {
        let Some(mut changes) = self.store.changes() else {
            self.apply_stored_clusters(self.store.clusters().await?).await;
            self.load_acceptances().await;
            return hooks::state_loaded(self).await;
        };
        if self.store.hides_clusters().await? {
            tracing::warn!("the clusters in SQLite are not used with cmak.zkhosts; cmak export and import move them");
        }
        let first_read = timeout(2 * self.settings.timeouts.connect, self.read_shared_state(&mut changes)).await;
        if !first_read.unwrap_or(false) {
            if self.state_error().is_none() {
                self.set_state_error(Some("ZooKeeper has not answered yet".into()));
            }
            self.apply_stored_clusters(self.store.remembered_clusters().await?).await;
            self.load_remembered_acceptances().await;
        }
        let task = sync_shared_state(self.this.clone(), changes);
        self.shared_state.task.lock().spawn(task);
        Ok(())
    }

    /// Keeps other changes to the clusters out, those of other instances too, and brings the list up to date.
    pub async fn begin_change(&self) -> Result<(MutexGuard<'_, ()>, Option<EphemeralZnode>), store::Error> {
        let changing = self.changing.lock().await;
        let lock = self.store.lock_clusters().await?;
        if lock.is_some() {
            self.apply_stored_clusters(self.store.clusters().await?).await;
        }
        Ok((changing, lock))
    }

    async fn read_shared_state(&self, changes: &mut SharedStateWatcher) -> bool {
        let outcome = async {
            changes.arm().await?;
            let _changing = self.changing.lock().await;
            self.apply_stored_clusters(self.store.clusters().await?).await;
            self.save_local_copy().await;
            self.load_acceptances().await;
            match hooks::state_loaded(self).await {
                Err(store::Error::Shared(error @ cmak_zookeeper::Error::Znode { .. })) => {
                    self.warn_once(format!("no election schedule runs: {error}"));
                    Ok(())
                }
                outcome => outcome,
            }
        };
        let error = outcome.await.err().map(|error| Cause::from(error.to_string()));
        self.set_state_error(error.clone());
        error.is_none()
    }

    fn set_state_error(&self, error: Option<Cause>) {
        let previous = self.shared_state.error.swap(error.clone().map(Arc::new));
        match (previous.as_deref(), &error) {
            (previous, Some(cause)) if previous != Some(cause) => {
                tracing::error!(cause = &**cause, "the known clusters are still polled, but nothing can be stored");
            }
            (Some(_), None) => tracing::info!("the state in ZooKeeper can be read again"),
            _ => {}
        }
    }

    /// A cluster whose settings are as before keeps running, and so does one whose settings have become unreadable.
    async fn apply_stored_clusters(&self, StoredClusters { clusters, unreadable, moved }: StoredClusters) {
        let known = self.clusters.load_full();
        for (name, cause) in &unreadable {
            self.warn_once(format!("the stored cluster {name:?} cannot be read: {cause}"));
        }
        for name in moved {
            self.warn_once(format!(
                "the ZooKeeper address of the cluster {name:?} was changed outside cmak, so its bootstrap servers \
                 and client properties are not used; enter them again, or change the address back"
            ));
        }
        let is_stored =
            |name: &String| unreadable.contains_key(name) || clusters.iter().any(|config| config.name == *name);
        for (name, _) in known.iter().filter(|(name, handle)| !handle.declared && !is_stored(name)) {
            self.forget(name);
        }
        for config in clusters {
            match known.get(&config.name) {
                Some(handle) if handle.declared => self.warn_once(format!(
                    "the config file declares the cluster {:?}, which is also stored; the file's is used",
                    config.name
                )),
                Some(handle) if *handle.config == config => {}
                Some(_) => {
                    self.restart(config);
                }
                None => {
                    self.start_runner(&config.name).await;
                    self.restart(config);
                }
            }
        }
    }

    async fn save_local_copy(&self) {
        let known = self.clusters.load_full();
        let stored = known.values().filter(|handle| !handle.declared);
        let stored: Vec<_> = stored.map(|handle| ClusterConfig::clone(&handle.config)).collect();
        let last = self.shared_state.local_copy.lock().replace(stored.clone());
        if last.as_ref() != Some(&stored)
            && let Err(error) = self.store.remember_clusters(stored).await
        {
            tracing::warn!(%error, "a start without ZooKeeper would find an outdated list of clusters");
            *self.shared_state.local_copy.lock() = None;
        }
    }

    pub(super) fn warn_once(&self, warning: String) {
        if self.shared_state.warnings.lock().insert(warning.clone()) {
            tracing::warn!("{warning}");
        }
    }
}

async fn sync_shared_state(app: Weak<App>, mut changes: SharedStateWatcher) {
    let mut is_readable = app.upgrade().is_some_and(|app| app.state_error().is_none());
    loop {
        if is_readable {
            changes.wait().await
        } else {
            sleep(RETRY_AFTER).await
        }
        let Some(app) = app.upgrade() else { return };
        is_readable = app.read_shared_state(&mut changes).await;
    }
}
