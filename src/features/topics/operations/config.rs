//! Editing a topic's config.

use std::collections::BTreeMap;

use cmak_engine::cluster::{AcceptedWrite, Cluster, Error, WriteGuard, partitions_of, until_visible};
use cmak_kafka::{ConfigResource, WriteMode};
use cmak_model::{Capability, ConfigChange, REMOTE_LOG_TOPIC, ResourceConfig, Retention, Topic, inherited_retention};
use cmak_zookeeper::VersionedZnodeKind;

use crate::features::config_edits::operations::{
    ConfigChangeCallback, ConfigPreview, data_loss, keep_eligible_leaders,
};
use crate::features::config_edits::units::plain_topic_values;

#[derive(Debug, Clone)]
pub struct TopicConfigEdit {
    pub topic: String,
    /// The keys to touch: a value sets an override and `None` removes it.
    pub wanted: BTreeMap<String, Option<String>>,
    /// The version at which the operator saw the config, if that is to be checked.
    pub read_version: Option<i32>,
}

impl TopicConfigEdit {
    fn with_plain_values(&self, cluster: &Cluster) -> Result<Self, Error> {
        Ok(Self { wanted: plain_topic_values(&cluster.snapshot(), &self.wanted)?, ..self.clone() })
    }
}

/// What an edit would change. Kafka has checked the values, and nothing is written.
pub async fn preview_topic_config(cluster: &Cluster, edit: &TopicConfigEdit) -> Result<ConfigPreview, Error> {
    let edit = &edit.with_plain_values(cluster)?;
    let guard = cluster.begin_write().await?;
    let (current, changes) = alter(cluster, &guard, edit, WriteMode::Check, &|_| ()).await?;
    let topic = guard.topic(&edit.topic)?;
    let reduction = (partitions_of(topic, None), stricter_retention(cluster, topic, &current, &changes));
    let metadata = guard.metadata.clone();
    drop(guard);
    Ok(ConfigPreview { changes, loss: data_loss(cluster, &metadata, vec![reduction]).await })
}

pub async fn edit_topic_config(
    cluster: &Cluster,
    edit: &TopicConfigEdit,
    on_changes: ConfigChangeCallback<'_>,
) -> Result<(Vec<ConfigChange>, AcceptedWrite), Error> {
    let edit = &edit.with_plain_values(cluster)?;
    let guard = cluster.begin_controller_write().await?;
    let (before, changes) = alter(cluster, &guard, edit, WriteMode::Apply, on_changes).await?;
    // Brokers respell values, 0.50 as 0.5, so any change at all is taken to be ours.
    let is_visible =
        |now: ResourceConfig| now.read_version() != before.read_version() || now.changes(&edit.wanted).is_empty();
    let accepted =
        until_visible(|| async { cluster.refresh_topic_config(&edit.topic).await.is_ok_and(is_visible) }).await;
    Ok((changes, accepted))
}

async fn alter(
    cluster: &Cluster,
    guard: &WriteGuard<'_>,
    edit: &TopicConfigEdit,
    mode: WriteMode,
    on_changes: ConfigChangeCallback<'_>,
) -> Result<(ResourceConfig, Vec<ConfigChange>), Error> {
    let topic = guard.topic(&edit.topic)?;
    let admin = cluster.admin()?;
    admin.route(Capability::EditTopicConfigs)?;
    let current = cluster.refresh_topic_config(&edit.topic).await.map_err(Error::Unreachable)?;
    let znode = VersionedZnodeKind::TopicConfig(&edit.topic);
    if !cluster.is_unchanged(edit.read_version, current.read_version(), Some(znode)).await {
        return Err(Error::Changed { what: format!("The config of {}", edit.topic) });
    }
    let changes = current.changes(&edit.wanted);
    let stricter = stricter_retention(cluster, topic, &current, &changes);
    let limits_internal_topic = topic.internal && stricter.has_limit();
    // Kafka's other topics are meant to be compacted.
    let compacts_remote_log_topic = *topic.name == *REMOTE_LOG_TOPIC && stricter.compacts;
    if limits_internal_topic || compacts_remote_log_topic {
        return Err(Error::rejected(format!(
            "{} is one of Kafka's internal topics, and this would delete records that the cluster needs.",
            topic.name
        )));
    }
    keep_eligible_leaders([topic], &changes)?;
    on_changes(&changes);
    guard.deadline.check()?;
    let resource = ConfigResource::Topic(edit.topic.as_str().into());
    if !changes.is_empty()
        && let Some(error) = admin.alter_config(&guard.admin, resource, &changes, mode).await?
    {
        return Err(Error::from_request(error.into(), mode));
    }
    Ok((current, changes))
}

/// The parts of the topic's retention that the changes make stricter.
fn stricter_retention(
    cluster: &Cluster,
    topic: &Topic,
    current: &ResourceConfig,
    changes: &[ConfigChange],
) -> Retention {
    let snapshot = cluster.snapshot();
    let leader = topic.partitions.iter().find_map(|partition| partition.leader);
    let broker = snapshot.broker_configs.get().and_then(|all| all.get(&leader?).or(all.values().next()));
    let now = |key: &str| current.value(key).map(str::to_owned);
    let after = |key: &str| match changes.iter().find(|change| change.name == key) {
        Some(change) => change.after.clone().or_else(|| inherited_retention(key, |name| broker?.value(name))),
        None => now(key),
    };
    Retention::new(after).beyond(Retention::new(now))
}
