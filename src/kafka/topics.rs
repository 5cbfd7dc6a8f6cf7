//! Creating, growing and deleting topics. In ZooKeeper mode these must go to the controller.

use std::collections::BTreeMap;

use kafka_protocol::messages::create_partitions_request::{CreatePartitionsAssignment, CreatePartitionsTopic};
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::delete_topics_request::DeleteTopicState;
use kafka_protocol::messages::{CreatePartitionsRequest, CreateTopicsRequest, DeleteTopicsRequest};

use super::{Client, Error, Mode, Refusal, only, text, topic_name};
use crate::model::{Address, BrokerId};

#[derive(Debug, Clone)]
pub struct NewTopic {
    pub name: String,
    pub partitions: i32,
    pub replication_factor: i16,
    pub configs: BTreeMap<String, String>,
}

#[derive(Debug, Clone)]
pub struct Growth {
    pub topic: String,
    /// The new number of partitions.
    pub total: i32,
    /// The replicas of each new partition, or `None` to let Kafka place them.
    pub replicas: Option<Vec<Vec<BrokerId>>>,
}

impl Client {
    pub async fn create_topic(&self, address: &Address, topic: &NewTopic) -> Result<(), Error> {
        let configs = topic
            .configs
            .iter()
            .map(|(name, value)| CreatableTopicConfig::default().with_name(text(name)).with_value(Some(text(value))));
        let topic = CreatableTopic::default()
            .with_name(topic_name(&topic.name))
            .with_num_partitions(topic.partitions)
            .with_replication_factor(topic.replication_factor)
            .with_configs(configs.collect());
        let request = CreateTopicsRequest::default().with_topics(vec![topic]).with_timeout_ms(self.broker_timeout_ms());
        let reply = self.call_any(address, &request).await?;
        let result = only(address, &reply.topics)?;
        Ok(Refusal::check(result.error_code, result.error_message.as_deref())?)
    }

    pub async fn delete_topic(&self, address: &Address, topic: &str) -> Result<(), Error> {
        let version = self.link(address).await?.version::<DeleteTopicsRequest>().unwrap_or(0);
        let request = DeleteTopicsRequest::default().with_timeout_ms(self.broker_timeout_ms());
        let request = match version {
            6.. => request.with_topics(vec![DeleteTopicState::default().with_name(Some(topic_name(topic)))]),
            _ => request.with_topic_names(vec![topic_name(topic)]),
        };
        let reply = self.call_any(address, &request).await?;
        let result = only(address, &reply.responses)?;
        Ok(Refusal::check(result.error_code, result.error_message.as_deref())?)
    }

    /// Returns the topics that were refused; the others have grown.
    pub async fn create_partitions(
        &self,
        address: &Address,
        growths: &[Growth],
        mode: Mode,
    ) -> Result<Vec<(String, Refusal)>, Error> {
        let assignment = |replicas: &Vec<BrokerId>| {
            CreatePartitionsAssignment::default().with_broker_ids(replicas.iter().map(|&id| id.into()).collect())
        };
        let topics = growths.iter().map(|growth| {
            let assignments = growth.replicas.as_ref().map(|partitions| partitions.iter().map(assignment).collect());
            CreatePartitionsTopic::default()
                .with_name(topic_name(&growth.topic))
                .with_count(growth.total)
                .with_assignments(assignments)
        });
        let request = CreatePartitionsRequest::default()
            .with_topics(topics.collect())
            .with_timeout_ms(self.broker_timeout_ms())
            .with_validate_only(mode == Mode::Check);
        let reply = self.call(address, &request).await?;
        only(address, &reply.results)?;
        let refused = reply.results.iter().filter_map(|result| {
            Some((result.name.to_string(), Refusal::check(result.error_code, result.error_message.as_deref()).err()?))
        });
        Ok(refused.collect())
    }
}
