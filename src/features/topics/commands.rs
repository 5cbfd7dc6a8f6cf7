//! The commands that work on topics.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::ops::RangeInclusive;

use cmak_engine::cluster::AcceptedWrite;
use cmak_engine::timeline::OwnChange;
use cmak_kafka::NewTopic;
use cmak_model::{ConfigChange, Feature, MAX_TOPIC_NAME, ResourceScope, TopicId, check_name};
use serde_json::json;

use super::operations::{self, PartitionIncrease, TopicConfigEdit};
use crate::access::audit::states;
use crate::access::{Command, Permit, Previewable, Spec, Target};
use crate::app::{App, Error};
use crate::features::config_edits::operations::ConfigPreview;
use crate::features::config_edits::units::plain_topic_values;

/// CMAK's limits, which guard against typing mistakes.
pub const MAX_PARTITIONS: i32 = 10_000;
pub const MAX_REPLICATION: i16 = 1000;

pub struct CreateTopic {
    pub cluster: String,
    pub topic: NewTopic,
}

pub struct DeleteTopic {
    pub cluster: String,
    pub topic: String,
    /// The topic that was meant, so that one made anew under its name is spared. Kafka has ids from 2.8.
    pub id: Option<TopicId>,
}

pub struct AddPartitions {
    pub cluster: String,
    pub increase: PartitionIncrease,
}

pub struct EditTopicConfig {
    pub cluster: String,
    pub edit: TopicConfigEdit,
}

impl Command for CreateTopic {
    type Output = AcceptedWrite;
    type Scope = ResourceScope;
    const SPEC: Spec = Spec::new("topic.create", Feature::TopicManager);

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(&self.cluster, self.topic.name.clone()).within(ResourceScope::topics([&*self.topic.name]))
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<AcceptedWrite, Error> {
        check_name("The topic's name", &self.topic.name, MAX_TOPIC_NAME).map_err(Error::Invalid)?;
        check_range("The number of partitions", self.topic.partitions, 1..=MAX_PARTITIONS)?;
        check_range("The replication factor", self.topic.replication_factor, 1..=MAX_REPLICATION)?;
        let typed = self.topic.configs.iter().map(|(key, value)| (key.clone(), Some(value.clone()))).collect();
        let plain = plain_topic_values(&app.cluster(&self.cluster)?.snapshot(), &typed)?;
        let topic = NewTopic {
            name: self.topic.name.clone(),
            configs: plain.into_iter().filter_map(|(key, value)| Some((key, value?))).collect(),
            ..self.topic
        };
        let NewTopic { partitions, replication_factor, configs, .. } = &topic;
        let configs: BTreeMap<_, _> = configs.iter().map(|(key, value)| (key, states::shown(key, value))).collect();
        permit.changes(
            (),
            json!({ "partitions": partitions, "replicationFactor": replication_factor, "configs": configs }),
        );
        let cluster = permit.cluster()?;
        let write = operations::create_topic(&cluster, &app.store, &topic).await?;
        permit.attribute(OwnChange::TopicCreated(self.topic.name.clone()));
        Ok(write)
    }
}

impl Command for DeleteTopic {
    type Output = AcceptedWrite;
    type Scope = ResourceScope;
    const SPEC: Spec = Spec::new("topic.delete", Feature::TopicManager);

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(&self.cluster, self.topic.clone()).within(ResourceScope::topics([&*self.topic]))
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<AcceptedWrite, Error> {
        let handle = app.cluster(&self.cluster)?;
        permit.changes(states::topic(&handle.snapshot(), &self.topic), ());
        let write = operations::delete_topic(handle.running()?, &self.topic, self.id).await?;
        permit.attribute(OwnChange::TopicDeleted(self.topic.clone()));
        Ok(write)
    }
}

impl Command for AddPartitions {
    type Output = AcceptedWrite;
    type Scope = ResourceScope;
    const SPEC: Spec = Spec::new("topic.add-partitions", Feature::TopicManager);

    fn target(&self) -> Target<'_, Self::Scope> {
        let topics: Vec<_> = self.increase.topics.iter().map(|(topic, _)| topic.as_str()).collect();
        Target::new(&self.cluster, format!("{} to {}", topics.join(","), self.increase.total))
            .within(ResourceScope::topics(topics))
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<AcceptedWrite, Error> {
        check_range("The number of partitions", self.increase.total, 1..=MAX_PARTITIONS)?;
        let distinct: BTreeSet<_> = self.increase.topics.iter().map(|(topic, _)| topic).collect();
        if distinct.is_empty() || distinct.len() < self.increase.topics.len() {
            return Err(Error::Invalid("Choose at least one topic, and each only once.".to_owned()));
        }
        let handle = app.cluster(&self.cluster)?;
        let snapshot = handle.snapshot();
        let count = |name: &str| Some(snapshot.metadata.get()?.topics.get(name)?.partitions.len());
        let counts = distinct.into_iter().map(|name| (name, count(name), self.increase.total));
        states::record(permit, counts);
        let write = operations::add_partitions(handle.running()?, &app.store, &self.increase).await?;
        let topics = self.increase.topics.iter().map(|(topic, _)| topic.clone()).collect();
        permit.attribute(OwnChange::PartitionsAdded(topics));
        Ok(write)
    }
}

impl Command for EditTopicConfig {
    type Output = (Vec<ConfigChange>, AcceptedWrite);
    type Scope = ResourceScope;
    const SPEC: Spec = Spec::new("topic.config", Feature::TopicManager);

    /// Names the keys only, since a plug-in's key may hold a password.
    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(
            &self.cluster,
            format!("{}: {}", self.edit.topic, self.edit.wanted.keys().cloned().collect::<Vec<_>>().join(",")),
        )
        .within(ResourceScope::topics([&*self.edit.topic]))
    }

    async fn run(&self, _: &App, permit: &Permit) -> Result<Self::Output, Error> {
        let audit = |changes: &[ConfigChange]| states::record_config(permit, changes);
        let cluster = permit.cluster()?;
        let (changes, write) = operations::edit_topic_config(&cluster, &self.edit, &audit).await?;
        let keys = changes.iter().map(|change| change.name.clone()).collect();
        permit.attribute(OwnChange::TopicConfig { topic: self.edit.topic.clone(), keys });
        Ok((changes, write))
    }
}

impl Previewable for EditTopicConfig {
    type Preview = ConfigPreview;
    const PREVIEW_ACTION: &'static str = "topic.config-preview";

    async fn preview(&self, _: &App, permit: &Permit) -> Result<Self::Preview, Error> {
        let cluster = permit.cluster()?;
        Ok(operations::preview_topic_config(&cluster, &self.edit).await?)
    }
}

fn check_range<T: PartialOrd + Display>(what: &str, value: T, range: RangeInclusive<T>) -> Result<(), Error> {
    if range.contains(&value) {
        Ok(())
    } else {
        Err(Error::Invalid(format!("{what} must be from {} to {}.", range.start(), range.end())))
    }
}
