//! The producers that a leader remembers. It takes Kafka 2.8, and the right to read the topic.

use cmak_model::{Address, BrokerProblem, PartialResult, TopicProducer, time_from_millis};
use kafka_protocol::messages::DescribeProducersRequest;
use kafka_protocol::messages::describe_producers_request::TopicRequest;

use crate::{BrokerError, Error, KafkaClient, topic_name};

impl KafkaClient {
    /// One item for each producer in each of these partitions, all of which the broker must lead.
    pub async fn producers(
        &self,
        address: &Address,
        topic: &str,
        partitions: Vec<i32>,
    ) -> Result<PartialResult<Vec<TopicProducer>>, Error> {
        let wanted = TopicRequest::default().with_name(topic_name(topic)).with_partition_indexes(partitions);
        let reply = self.call(address, &DescribeProducersRequest::default().with_topics(vec![wanted])).await?;
        let mut found = PartialResult::complete(Vec::new());
        for partition in reply.topics.iter().flat_map(|topic| &topic.partitions) {
            if let Err(refusal) = BrokerError::check(partition.error_code, None) {
                found.problems.push(BrokerProblem::new(None, refusal.cause()));
                continue;
            }
            found.data.extend(partition.active_producers.iter().map(|producer| TopicProducer {
                id: producer.producer_id.0,
                partitions: 1,
                last_write: time_from_millis(producer.last_timestamp),
                // Only a transaction's marker gives a producer a coordinator's epoch.
                is_transactional: producer.coordinator_epoch >= 0 || producer.current_txn_start_offset >= 0,
                transactional_id: None,
            }));
        }
        Ok(found)
    }
}
