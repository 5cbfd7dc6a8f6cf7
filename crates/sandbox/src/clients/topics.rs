//! Creating and deleting topics.

use std::collections::BTreeMap;
use std::io;

use kafka_protocol::messages::create_topics_request::{
    CreatableReplicaAssignment, CreatableTopic, CreatableTopicConfig,
};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{
    BrokerId, CreateTopicsRequest, DeleteTopicsRequest, MetadataRequest, MetadataResponse, TopicName,
};
use serde_json::json;

use super::{Connection, check, text, topic_name};
use crate::{Cluster, wait_until};

const TIMEOUT_MS: i32 = 80_000;

/// A topic to create.
#[derive(Clone, Debug)]
#[must_use]
pub struct NewTopic(CreatableTopic);

impl NewTopic {
    /// A topic whose replicas Kafka places.
    pub fn new(name: &str, partitions: i32, replication_factor: i16) -> Self {
        let topic = CreatableTopic::default().with_name(topic_name(name));
        Self(topic.with_num_partitions(partitions).with_replication_factor(replication_factor))
    }

    /// A topic with the brokers of each partition given, the preferred leader first.
    pub fn assigned(name: &str, replicas: &[&[i32]]) -> Self {
        let assignments = (0..).zip(replicas).map(|(partition, brokers)| {
            CreatableReplicaAssignment::default()
                .with_partition_index(partition)
                .with_broker_ids(brokers.iter().copied().map(BrokerId).collect())
        });
        Self(Self::new(name, -1, -1).0.with_assignments(assignments.collect()))
    }

    pub fn config(mut self, key: &str, value: &str) -> Self {
        self.0.configs.push(CreatableTopicConfig::default().with_name(text(key)).with_value(Some(text(value))));
        self
    }
}

impl Cluster {
    /// Creates a topic, and returns once every live broker knows a leader for each of its partitions.
    pub fn create_topic(&self, topic: NewTopic) {
        self.create_topics([topic]);
    }

    /// [`Cluster::create_topic`] for many topics in one request.
    pub fn create_topics(&self, topics: impl IntoIterator<Item = NewTopic>) {
        let topics: Vec<CreatableTopic> = topics.into_iter().map(|topic| topic.0).collect();
        let names: Vec<TopicName> = topics.iter().map(|topic| topic.name.clone()).collect();
        if self.release().is_old() {
            return self.create_in_zookeeper(&topics);
        }
        let request = CreateTopicsRequest::default().with_topics(topics).with_timeout_ms(TIMEOUT_MS);
        for topic in self.connect_to_controller().send(4, &request).expect("send CreateTopics").topics {
            if let Err(error) = check(topic.error_code) {
                panic!("cannot create topic {}: {error}: {}", topic.name.0, topic.error_message.unwrap_or_default());
            }
        }
        for broker in self.live_broker_ids() {
            wait_until("the new topics to have leaders", || {
                self.topic_metadata(broker, &names)?.topics.iter().try_for_each(|topic| {
                    check(topic.error_code)?;
                    topic.partitions.iter().try_for_each(|partition| check(partition.error_code))
                })
            });
        }
    }

    /// The names of all topics, as a live broker lists them.
    pub fn topic_names(&self) -> Vec<String> {
        let metadata = self.all_metadata(self.any_live_broker()).expect("send Metadata");
        metadata.topics.into_iter().filter_map(|topic| topic.name).map(|name| name.to_string()).collect()
    }

    /// Deletes a topic, and returns once no live broker lists it and its name can be used again.
    pub fn delete_topic(&self, name: &str) {
        let names = [topic_name(name)];
        let request = DeleteTopicsRequest::default().with_topic_names(names.to_vec()).with_timeout_ms(TIMEOUT_MS);
        let reply = self.connect_to_controller().send(3, &request).expect("send DeleteTopics");
        check(reply.responses[0].error_code).unwrap_or_else(|error| panic!("cannot delete topic {name}: {error}"));
        for broker in self.live_broker_ids() {
            wait_until("the deleted topic to go", || match self.topic_metadata(broker, &names) {
                Ok(metadata) if metadata.topics[0].partitions.is_empty() => Ok(()),
                other => Err(other),
            });
        }
        // With ZooKeeper, the name stays taken for a moment longer.
        let probe =
            CreateTopicsRequest::default().with_topics(vec![NewTopic::new(name, 1, 1).0]).with_validate_only(true);
        wait_until("the deleted topic's name to be free", || {
            check(self.connect_to_controller().send(4, &probe)?.topics[0].error_code)
        });
    }

    /// As the tools of every old release do it. Asking an old broker about a topic by name would create that topic.
    fn create_in_zookeeper(&self, topics: &[CreatableTopic]) {
        let (live, znodes) = (self.live_broker_ids(), self.znodes());
        for topic in topics {
            let placed = (0..usize::try_from(topic.num_partitions).unwrap_or(0)).map(|partition| {
                let replicas = live.iter().cycle().skip(partition).take(topic.replication_factor.unsigned_abs().into());
                replicas.copied().collect::<Vec<i32>>()
            });
            let assigned = topic.assignments.iter().map(|given| given.broker_ids.iter().map(|id| id.0).collect());
            let partitions: BTreeMap<_, _> = (0..).zip(placed.chain(assigned)).collect();
            let config: BTreeMap<_, _> = topic.configs.iter().map(|key| (&*key.name, key.value.as_deref())).collect();
            let name = topic.name.as_str();
            znodes.create(&format!("/config/topics/{name}"), json!({"version": 1, "config": config}).to_string());
            let assignment = json!({"version": 1, "partitions": partitions});
            znodes.create(&format!("/brokers/topics/{name}"), assignment.to_string());
        }
        for broker in live {
            wait_until("the new topics to have leaders", || {
                let listed = self.all_metadata(broker).map_err(|error| error.to_string())?.topics;
                let is_led = |topic: &&CreatableTopic| {
                    let count = topic.assignments.len().max(topic.num_partitions.try_into().unwrap_or(0));
                    let named = listed.iter().filter(|listed| listed.name.as_ref() == Some(&topic.name));
                    named.flat_map(|topic| &topic.partitions).filter(|it| it.leader_id.0 >= 0).count() == count
                };
                topics.iter().find(|topic| !is_led(topic)).map_or(Ok(()), |topic| Err(topic.name.to_string()))
            });
        }
    }

    pub(super) fn topic_metadata(&self, broker: i32, names: &[TopicName]) -> io::Result<MetadataResponse> {
        let topics = names.iter().map(|name| MetadataRequestTopic::default().with_name(Some(name.clone()))).collect();
        let request = MetadataRequest::default().with_topics(Some(topics)).with_allow_auto_topic_creation(false);
        self.connect(broker).send(4, &request)
    }

    /// In KRaft mode the metadata names any broker as the controller, and that broker passes requests on.
    pub(super) fn connect_to_controller(&self) -> Connection {
        self.connect(wait_until("a live controller", || {
            match self.brief_metadata(self.any_live_broker()).map(|metadata| metadata.controller_id.0) {
                Ok(controller) if self.live_broker_ids().contains(&controller) => Ok(controller),
                other => Err(other),
            }
        }))
    }
}
