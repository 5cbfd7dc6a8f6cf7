//! The Metadata request.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::MetadataRequest;
use kafka_protocol::messages::metadata_response::{MetadataResponsePartition, MetadataResponseTopic};

use super::{Client, Error, Refusal, broker_ids};
use crate::model::{Address, Broker, Metadata, Partition, Topic};

impl Client {
    /// The brokers and all topics, as one broker knows them.
    pub async fn metadata(&self, address: &Address) -> Result<Metadata, Error> {
        self.read_metadata(address, MetadataRequest::default().with_topics(None)).await
    }

    /// The brokers alone, which costs the same on a cluster of any size.
    pub async fn brokers(&self, address: &Address) -> Result<Metadata, Error> {
        self.read_metadata(address, MetadataRequest::default().with_topics(Some(Vec::new()))).await
    }

    async fn read_metadata(&self, address: &Address, request: MetadataRequest) -> Result<Metadata, Error> {
        let mut link = self.link(address).await?;
        let version = link.version_from::<MetadataRequest>(1)?;
        // Versions below 4 lack the field. No topic is named, so none can be created there either.
        let reply = link.call(&request.with_allow_auto_topic_creation(version < 4), version).await?;
        Refusal::check(reply.error_code, None)?;
        let brokers = reply.brokers.iter().map(|broker| {
            let port =
                broker.port.try_into().map_err(|_| link.garbage("it lists a broker on a port that cannot exist"))?;
            let address = Some(Address { host: broker.host.to_string(), port });
            Ok(Broker {
                id: broker.node_id.0,
                live: true,
                address,
                rack: broker.rack.as_deref().map(str::to_owned),
                ..Broker::default()
            })
        });
        Ok(Metadata::new(
            reply.cluster_id.as_deref().map(str::to_owned),
            Some(reply.controller_id.0).filter(|&id| id >= 0),
            brokers.collect::<Result<_, Error>>()?,
            reply.topics.into_iter().filter_map(topic).collect(),
        ))
    }
}

fn topic(topic: MetadataResponseTopic) -> Option<Topic> {
    // A topic that is deleted while the broker writes its reply.
    if topic.error_code == ResponseError::UnknownTopicOrPartition.code() {
        return None;
    }
    Some(Topic {
        name: topic.name?.as_str().into(),
        id: (!topic.topic_id.is_nil()).then(|| topic.topic_id.into_bytes()),
        internal: topic.is_internal,
        partitions: topic.partitions.iter().map(partition).collect(),
        error: Refusal::check(topic.error_code, None).err().map(|refusal| refusal.cause()),
        ..Topic::default()
    })
}

/// A partition's own error code only repeats that its leader or a replica is missing.
fn partition(partition: &MetadataResponsePartition) -> Partition {
    Partition {
        id: partition.partition_index,
        leader: Some(partition.leader_id.0).filter(|&id| id >= 0),
        replicas: broker_ids(&partition.replica_nodes),
        isr: broker_ids(&partition.isr_nodes),
        offline: broker_ids(&partition.offline_replicas),
        has_unlisted: false,
    }
}
