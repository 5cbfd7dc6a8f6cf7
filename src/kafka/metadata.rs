//! The Metadata request.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::MetadataRequest;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::{MetadataResponsePartition, MetadataResponseTopic};

use super::{Client, Error, Refusal, broker_ids};
use crate::model::{Address, Broker, Metadata, Partition, Topic, Vintage, is_internal};

impl Client {
    /// The brokers and all topics, as one broker knows them.
    pub async fn metadata(&self, address: &Address) -> Result<Metadata, Error> {
        self.read_metadata(address, None).await
    }

    /// The brokers alone, which from Kafka 0.10 costs the same on a cluster of any size.
    pub async fn brokers(&self, address: &Address) -> Result<Metadata, Error> {
        self.read_metadata(address, Some(Vec::new())).await
    }

    async fn read_metadata(
        &self,
        address: &Address,
        topics: Option<Vec<MetadataRequestTopic>>,
    ) -> Result<Metadata, Error> {
        let mut link = self.link(address).await?;
        let (version, line) = (link.version::<MetadataRequest>()?, link.line());
        // In version 0, the empty list is the one that asks for every topic.
        let request = MetadataRequest::default().with_topics(topics.or_else(|| (version == 0).then(Vec::new)));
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
        let metadata = Metadata::new(
            reply.cluster_id.as_deref().map(str::to_owned),
            Some(reply.controller_id.0).filter(|&id| id >= 0),
            brokers.collect::<Result<_, Error>>()?,
            reply.topics.into_iter().filter_map(|it| topic(it, version)).collect(),
        );
        Ok(Metadata { vintage: Vintage { oldest: line, newest: line, ..Vintage::default() }, ..metadata })
    }
}

fn topic(topic: MetadataResponseTopic, version: i16) -> Option<Topic> {
    // A topic that is deleted while the broker writes its reply.
    if topic.error_code == ResponseError::UnknownTopicOrPartition.code() {
        return None;
    }
    let name = topic.name?;
    Some(Topic {
        name: name.as_str().into(),
        id: (!topic.topic_id.is_nil()).then(|| topic.topic_id.into_bytes()),
        internal: topic.is_internal || (version == 0 && is_internal(&name)),
        partitions: topic.partitions.iter().map(|it| partition(it, version)).collect(),
        error: Refusal::check(topic.error_code, None).err().map(|refusal| refusal.cause()),
        ..Topic::default()
    })
}

/// A partition's own error code only repeats that its leader or a replica is missing. But version 0 then leaves the
/// replicas that are down out of its lists.
fn partition(partition: &MetadataResponsePartition, version: i16) -> Partition {
    Partition {
        id: partition.partition_index,
        leader: Some(partition.leader_id.0).filter(|&id| id >= 0),
        replicas: broker_ids(&partition.replica_nodes),
        isr: broker_ids(&partition.isr_nodes),
        offline: broker_ids(&partition.offline_replicas),
        has_unlisted: version == 0 && partition.error_code != 0,
    }
}
