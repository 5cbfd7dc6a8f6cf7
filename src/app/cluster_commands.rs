//! Adding, testing, changing and deleting clusters. Each change is stored before it takes effect.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{App, Check, Command, Error, Managed, Permit, PlanError};
use crate::cluster::probe;
use crate::model::{ClusterConfig, Feature, TUNING_KEYS, check_name};

pub const MAX_CLUSTER_NAME: usize = 250;

pub struct AddCluster(pub ClusterConfig);

/// Replaces a cluster's settings, but leaves it enabled or disabled as it is.
pub struct UpdateCluster(pub ClusterConfig);

/// Changes some of a cluster's settings. `change` is given them as they stand at that moment, so two changes made at once
/// cannot undo each other.
pub struct AmendCluster<F> {
    pub cluster: String,
    pub change: F,
}

pub struct TestConnection(pub ClusterConfig);

pub struct SetEnabled {
    pub cluster: String,
    pub enabled: bool,
}

/// Forgets a disabled cluster. Kafka is not touched.
pub struct DeleteCluster {
    pub cluster: String,
    /// Whether to leave a plan or its throttles behind, as on a cluster that is gone for good.
    pub force: bool,
}

impl Command for AddCluster {
    type Output = ();
    const ACTION: &'static str = "cluster.add";
    const FEATURE: Feature = Feature::ClusterManager;
    const WRITES_TO_KAFKA: bool = false;

    fn cluster(&self) -> &str {
        &self.0.name
    }

    async fn run(&self, app: &App, _: Permit) -> Result<(), Error> {
        validate(&self.0)?;
        let changing = app.changing.lock().await;
        if app.cluster(&self.0.name).is_ok() || !app.store.add_cluster(&self.0).await? {
            return Err(Error::ClusterExists(self.0.name.clone()));
        }
        app.start_runner(&self.0.name).await;
        let managed = app.restart(self.0.clone());
        drop(changing);
        managed.settle().await;
        Ok(())
    }
}

impl Command for UpdateCluster {
    type Output = ();
    const ACTION: &'static str = "cluster.update";
    const FEATURE: Feature = Feature::ClusterManager;
    const WRITES_TO_KAFKA: bool = false;

    fn cluster(&self) -> &str {
        &self.0.name
    }

    async fn run(&self, app: &App, _: Permit) -> Result<(), Error> {
        app.change(&self.0.name, |stored| {
            validate(&self.0)?;
            Ok(ClusterConfig { enabled: stored.enabled, ..self.0.clone() })
        })
        .await
    }
}

impl<F, T> Command for AmendCluster<F>
where
    F: Fn(&ClusterConfig) -> Result<(ClusterConfig, T), Error> + Send + Sync + 'static,
    T: Send + 'static,
{
    type Output = T;
    const ACTION: &'static str = UpdateCluster::ACTION;
    const FEATURE: Feature = UpdateCluster::FEATURE;
    const WRITES_TO_KAFKA: bool = false;

    fn cluster(&self) -> &str {
        &self.cluster
    }

    async fn run(&self, app: &App, _: Permit) -> Result<T, Error> {
        let mut output = None;
        app.change(&self.cluster, |stored| {
            let (config, said) = (self.change)(stored)?;
            validate(&config)?;
            output = Some(said);
            Ok(ClusterConfig { name: stored.name.clone(), enabled: stored.enabled, ..config })
        })
        .await?;
        output.ok_or(Error::Bug)
    }
}

impl Command for SetEnabled {
    type Output = ();
    const ACTION: &'static str = "cluster.switch";
    const FEATURE: Feature = Feature::ClusterManager;
    const WRITES_TO_KAFKA: bool = false;

    fn cluster(&self) -> &str {
        &self.cluster
    }

    fn subject(&self) -> String {
        format!("enabled={}", self.enabled)
    }

    async fn run(&self, app: &App, _: Permit) -> Result<(), Error> {
        app.change(&self.cluster, |stored| match stored.enabled && self.enabled {
            true => Err(Error::AlreadyEnabled(self.cluster.clone())),
            false => Ok(ClusterConfig { enabled: self.enabled, ..stored.clone() }),
        })
        .await
    }
}

impl Command for DeleteCluster {
    type Output = ();
    const ACTION: &'static str = "cluster.delete";
    const FEATURE: Feature = Feature::ClusterManager;
    const WRITES_TO_KAFKA: bool = false;

    fn cluster(&self) -> &str {
        &self.cluster
    }

    async fn run(&self, app: &App, _: Permit) -> Result<(), Error> {
        let _changing = app.changing.lock().await;
        if app.stored_cluster(&self.cluster)?.config.enabled {
            return Err(Error::StillEnabled(self.cluster.clone()));
        }
        if let Some(reason) = app.unfinished_business(&self.cluster).await?.filter(|_| !self.force) {
            return Err(PlanError::State(format!(
                "{reason} Enable the cluster so that cmak can finish, or force the deletion."
            ))
            .into());
        }
        app.store.delete_cluster(&self.cluster).await?;
        app.stop_runner(&self.cluster);
        app.edit_list(|clusters| drop(clusters.remove(&self.cluster)));
        Ok(())
    }
}

impl Command for TestConnection {
    type Output = Vec<Check>;
    const ACTION: &'static str = "cluster.test";
    const FEATURE: Feature = Feature::ClusterManager;
    const WRITES_TO_KAFKA: bool = false;

    fn cluster(&self) -> &str {
        &self.0.name
    }

    async fn run(&self, app: &App, _: Permit) -> Result<Vec<Check>, Error> {
        require_address(&self.0)?;
        Ok(probe(self.0.clone(), &app.settings).await)
    }
}

impl App {
    /// A cluster whose settings can be changed here.
    pub fn stored_cluster(&self, name: &str) -> Result<Arc<Managed>, Error> {
        let managed = self.cluster(name)?;
        if managed.declared { Err(Error::Declared(name.to_owned())) } else { Ok(managed) }
    }

    async fn change(
        &self,
        name: &str,
        change: impl FnOnce(&ClusterConfig) -> Result<ClusterConfig, Error>,
    ) -> Result<(), Error> {
        let changing = self.changing.lock().await;
        let config = change(&self.stored_cluster(name)?.config)?;
        if !self.store.update_cluster(&config).await? {
            return Err(Error::UnknownCluster(name.to_owned()));
        }
        let managed = self.restart(config);
        drop(changing);
        managed.settle().await;
        Ok(())
    }

    /// Puts a cluster in the list. The one that it replaces stops once no request is using it.
    fn restart(&self, config: ClusterConfig) -> Arc<Managed> {
        let managed = Arc::new(Managed::start(config, false, &self.settings));
        self.edit_list(|clusters| drop(clusters.insert(managed.name().to_owned(), managed.clone())));
        managed
    }

    fn edit_list(&self, edit: impl FnOnce(&mut BTreeMap<String, Arc<Managed>>)) {
        let mut clusters = BTreeMap::clone(&self.clusters.load());
        edit(&mut clusters);
        self.clusters.store(Arc::new(clusters));
    }
}

fn validate(config: &ClusterConfig) -> Result<(), Error> {
    check_name("The cluster's name", &config.name, MAX_CLUSTER_NAME).map_err(Error::Invalid)?;
    require_address(config)?;
    // CMAK has these two rules, and a cluster that broke them could not be taken back to it.
    if config.display_size_enabled && !config.jmx.enabled {
        return Err(Error::Invalid("displaySizeEnabled needs jmxEnabled. Sizes are shown without either.".to_owned()));
    }
    if config.filter_consumers && !config.poll_consumers {
        return Err(Error::Invalid("filterConsumers needs pollConsumers.".to_owned()));
    }
    for (name, value) in &config.tuning {
        let key = TUNING_KEYS
            .iter()
            .find(|key| key.name == name)
            .ok_or_else(|| Error::Invalid(format!("{name:?} is not a tuning value.")))?;
        if !(key.min..=key.max).contains(value) {
            return Err(Error::Invalid(format!("{name} must be from {} to {}.", key.min, key.max)));
        }
    }
    Ok(())
}

fn require_address(config: &ClusterConfig) -> Result<(), Error> {
    if config.bootstrap_servers.is_empty() && config.zk_hosts.is_none() {
        return Err(Error::Invalid("Give the bootstrap servers, a ZooKeeper address, or both.".to_owned()));
    }
    Ok(())
}
