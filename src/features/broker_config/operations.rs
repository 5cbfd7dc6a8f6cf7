//! Checking and applying an edit of a broker's config, of the defaults of all brokers, or of a broker's log levels.

use std::collections::BTreeMap;

use cmak_engine::cluster::{AcceptedWrite, BrokerConfigScope, Cluster, Error, PollTrigger, WriteGuard, until_visible};
use cmak_kafka::WriteMode;
use cmak_model::{
    ConfigChange, ConfigEntry, ConfigSource, DescribedBrokerConfig, Metadata, PartitionId, PollSource, RETENTION_KEYS,
    Retention, Snapshot, Topic, inherited_retention,
};
use cmak_zookeeper::VersionedZnodeKind;

use crate::features::config_edits::operations::{
    ConfigChangeCallback, ConfigPreview, RetentionReduction, data_loss, keep_eligible_leaders,
};
use crate::features::config_edits::units::plain_values;

/// It has no `Debug`, since its values may be passwords.
pub struct BrokerConfigEdit {
    pub scope: BrokerConfigScope,
    /// The keys to touch; `None` removes one.
    pub wanted: BTreeMap<String, Option<String>>,
    pub read_version: Option<i32>,
}

/// Has the broker check an edit, and says what it would change. The values of secret keys come back hidden.
pub async fn check_broker_config(cluster: &Cluster, edit: &BrokerConfigEdit) -> Result<ConfigPreview, Error> {
    let guard = cluster.begin_write().await?;
    let (keys, changes) = send_broker_config(cluster, &guard, edit, &[WriteMode::Check], &|_| ()).await?;
    let metadata = guard.metadata.clone();
    drop(guard);
    let tightened = tightened_topics(&cluster.snapshot(), &metadata, edit.scope, &keys, &changes);
    Ok(ConfigPreview { loss: data_loss(cluster, &metadata, tightened).await, changes: hide_secrets(&keys, changes) })
}

pub async fn edit_broker_config(
    cluster: &Cluster,
    edit: &BrokerConfigEdit,
    on_changes: ConfigChangeCallback<'_>,
) -> Result<(Vec<ConfigChange>, AcceptedWrite), Error> {
    let guard = match edit.scope {
        BrokerConfigScope::Loggers(_) => cluster.begin_write().await?,
        BrokerConfigScope::Broker(_) | BrokerConfigScope::AllBrokers => cluster.begin_controller_write().await?,
    };
    let (keys, changes) =
        send_broker_config(cluster, &guard, edit, &[WriteMode::Check, WriteMode::Apply], on_changes).await?;
    let shows =
        |now: &DescribedBrokerConfig, change: &ConfigChange| match now.own().find(|entry| *entry.name == change.name) {
            // A logger that loses its level takes on that of the root, and is still listed.
            Some(_) if change.after.is_none() => matches!(edit.scope, BrokerConfigScope::Loggers(_)),
            Some(entry) => {
                entry.sensitive
                    || entry.value.as_deref() == change.after.as_deref()
                    || Some(entry) != change.before.as_ref()
            }
            None => change.after.is_none(),
        };
    let is_visible = || async {
        cluster.broker_keys(edit.scope).await.is_ok_and(|now| changes.iter().all(|change| shows(&now, change)))
    };
    let applied = until_visible(is_visible).await;
    cluster.nudge(PollSource::BrokerConfigs);
    // Topics inherit from the brokers, and what is shown of their min ISR must not lag by a whole period.
    if changes.iter().any(|change| change.name == "min.insync.replicas") {
        cluster.poll(PollSource::TopicConfigs, PollTrigger::Due).await;
    }
    Ok((hide_secrets(&keys, changes), applied))
}

async fn send_broker_config(
    cluster: &Cluster,
    guard: &WriteGuard<'_>,
    edit: &BrokerConfigEdit,
    modes: &[WriteMode],
    on_changes: ConfigChangeCallback<'_>,
) -> Result<(DescribedBrokerConfig, Vec<ConfigChange>), Error> {
    let admin = cluster.admin()?;
    admin.route(edit.scope.edit_capability())?;
    let metadata = cluster.metadata().map_err(Error::Unreachable)?;
    let address = cluster.address_for(&metadata, edit.scope).map_err(|cause| match edit.scope {
        BrokerConfigScope::AllBrokers => Error::Unreachable(cause),
        BrokerConfigScope::Broker(id) | BrokerConfigScope::Loggers(id) => {
            Error::rejected(format!("Broker doesn't exist : {id}, or it is down."))
        }
    })?;
    let keys = cluster.broker_keys(edit.scope).await.map_err(Error::Unreachable)?;
    let znode =
        if let BrokerConfigScope::Broker(id) = edit.scope { Some(VersionedZnodeKind::BrokerConfig(id)) } else { None };
    if !cluster.is_unchanged(edit.read_version, keys.read_version(), znode).await {
        return Err(Error::Changed { what: format!("The {}", edit.scope) });
    }
    let java_type = |key: &str| {
        let takes_units = !matches!(edit.scope, BrokerConfigScope::Loggers(_)) && !keys.is_secret(key);
        takes_units.then(|| keys.description_of(key).map_or("", |described| described.help.kind))
    };
    let changes = keys.changes(&plain_values(&edit.wanted, java_type)?);
    if matches!(edit.scope, BrokerConfigScope::AllBrokers) {
        keep_eligible_leaders(guard.metadata.topics.values(), &changes)?;
    }
    on_changes(&hide_secrets(&keys, changes.clone()));
    let set = changes.iter().filter(|change| change.after.is_some());
    let unknown_keys: Vec<_> = set.clone().filter_map(|change| keys.unknown_key_error(&change.name)).collect();
    if !unknown_keys.is_empty() {
        return Err(Error::Rejected(unknown_keys));
    }
    let has_secret = set.clone().any(|change| keys.is_secret(&change.name));
    for &mode in modes.iter().filter(|_| !changes.is_empty()) {
        guard.deadline.check()?;
        match admin.alter_config(&address, edit.scope.resource(), &changes, mode).await? {
            None => {}
            // Kafka's message may quote a value, whole or in part.
            Some(refusal) if has_secret && !refusal.is_timeout() => {
                return Err(Error::rejected(format!(
                    "{}. Its words are withheld, since the edit holds a sensitive value; the broker's log has them.",
                    refusal.without_message()
                )));
            }
            Some(refusal) => return Err(Error::from_request(refusal.into(), mode)),
        }
    }
    Ok((keys, changes))
}

/// The topics that inherit a key which the edit changes. A partition goes by the config of its leader.
fn tightened_topics(
    snapshot: &Snapshot,
    metadata: &Metadata,
    scope: BrokerConfigScope,
    keys: &DescribedBrokerConfig,
    changes: &[ConfigChange],
) -> Vec<RetentionReduction> {
    if !changes.iter().any(ConfigChange::touches_retention) {
        return Vec::new();
    }
    let is_changed = |key: &str| {
        let mut broker_keys = RETENTION_KEYS.iter().filter(|(topic_key, _)| *topic_key == key);
        broker_keys.any(|(_, broker_key)| changes.iter().any(|change| change.name == *broker_key))
    };
    let tightened = |topic: &Topic| {
        let config = snapshot.topic_config(&topic.name)?;
        let now = |key: &str| config.value(key).map(str::to_owned);
        let after = |key: &str| {
            if is_changed(key) && !config.entry(key).is_some_and(ConfigEntry::is_override) {
                inherited_retention(key, |name| keys.value_after(name, changes))
            } else {
                now(key)
            }
        };
        let led = topic.partitions.iter().filter(|partition| match scope {
            BrokerConfigScope::Broker(id) | BrokerConfigScope::Loggers(id) => partition.leader == Some(id),
            BrokerConfigScope::AllBrokers => true,
        });
        let ids: Vec<_> = led.map(|partition| PartitionId::new(&topic.name, partition.id)).collect();
        (!ids.is_empty()).then(|| (ids, Retention::new(after).beyond(Retention::new(now))))
    };
    metadata.topics.values().filter_map(tightened).collect()
}

/// A secret that is set comes back as the empty text, on a key that is marked sensitive.
fn hide_secrets(keys: &DescribedBrokerConfig, mut changes: Vec<ConfigChange>) -> Vec<ConfigChange> {
    for change in changes.iter_mut().filter(|change| keys.is_secret(&change.name)) {
        change.after = change.after.take().map(|_| String::new());
        let source = change.before.as_ref().map_or(ConfigSource::Default, |before| before.source);
        change.before = Some(ConfigEntry {
            name: change.name.as_str().into(),
            value: None,
            source,
            sensitive: true,
            read_only: false,
        });
    }
    changes
}
