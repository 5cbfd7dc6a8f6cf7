//! The commands that work on brokers themselves.

use cmak_engine::cluster::{AcceptedWrite, BrokerConfigScope};
use cmak_engine::timeline::OwnChange;
use cmak_model::{BrokerId, ConfigChange, FOLLOWER_RATE, Feature, LEADER_RATE, Role};

use super::operations::{BrokerConfigEdit, check_broker_config, edit_broker_config};
use crate::access::audit::states;
use crate::access::{Command, Permit, Previewable, Spec, Target, WholeCluster};
use crate::app::{App, Error};
use crate::features::config_edits::operations::ConfigPreview;

pub struct EditBrokerConfig {
    pub cluster: String,
    pub edit: BrokerConfigEdit,
}

pub struct UnregisterBroker {
    pub cluster: String,
    pub broker: BrokerId,
    /// The broker's id, typed again.
    pub confirm: String,
}

impl EditBrokerConfig {
    /// CMAK edits only the two throttle rates, of one broker at a time.
    pub fn feature_for(scope: BrokerConfigScope, key: &str) -> Feature {
        match scope {
            BrokerConfigScope::Broker(_) if [LEADER_RATE, FOLLOWER_RATE].contains(&key) => Feature::ClusterManager,
            _ => Feature::BrokerManager,
        }
    }

    fn require_features(&self, permit: &Permit) -> Result<(), Error> {
        self.edit.wanted.keys().try_for_each(|key| permit.require_feature(Self::feature_for(self.edit.scope, key)))
    }
}

impl Command for EditBrokerConfig {
    type Output = (Vec<ConfigChange>, AcceptedWrite);
    type Scope = WholeCluster;
    const SPEC: Spec = Spec::new("broker.config", Feature::ClusterManager).role(Role::Admin);

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(&self.cluster, format!("{}: {}", self.edit.scope, states::listed(self.edit.wanted.keys())))
    }

    async fn run(&self, _: &App, permit: &Permit) -> Result<Self::Output, Error> {
        self.require_features(permit)?;
        let record = |changes: &[ConfigChange]| states::record_config(permit, changes);
        let cluster = permit.cluster()?;
        let (changes, write) = edit_broker_config(&cluster, &self.edit, &record).await?;
        let broker = match self.edit.scope {
            BrokerConfigScope::Broker(id) | BrokerConfigScope::Loggers(id) => Some(id),
            BrokerConfigScope::AllBrokers => None,
        };
        let keys = changes.iter().map(|change| change.name.clone()).collect();
        permit.attribute(OwnChange::BrokerConfig { broker, keys });
        Ok((changes, write))
    }
}

impl Previewable for EditBrokerConfig {
    type Preview = ConfigPreview;
    const PREVIEW_ACTION: &'static str = "broker.config-preview";

    async fn preview(&self, _: &App, permit: &Permit) -> Result<Self::Preview, Error> {
        self.require_features(permit)?;
        let cluster = permit.cluster()?;
        Ok(check_broker_config(&cluster, &self.edit).await?)
    }
}

impl Command for UnregisterBroker {
    type Output = AcceptedWrite;
    type Scope = WholeCluster;
    const SPEC: Spec = Spec::new("broker.unregister", Feature::BrokerManager).role(Role::Admin);

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(&self.cluster, self.broker.to_string())
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<AcceptedWrite, Error> {
        Error::require_confirmation(&self.confirm, &self.broker.to_string())?;
        let cluster = permit.cluster()?.clone();
        permit.changes("registered", ());
        let applied = app.runner(&self.cluster)?.unregister_broker(&cluster, self.broker).await?;
        applied.ok_or_else(|| Error::UnknownBroker { cluster: self.cluster.clone(), broker: self.broker })
    }
}
