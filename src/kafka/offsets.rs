//! End offsets.

use std::collections::HashMap;
use std::time::Instant;

use kafka_protocol::messages::ListOffsetsRequest;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};

use super::{Client, Error, Refusal, topic_name};
use crate::model::{Address, Cause, End};

const LATEST: i64 = -1;

impl Client {
    /// The high watermarks of partitions that one broker leads, in one request. The result has the shape of `wanted`,
    /// whose partition lists must ascend.
    pub async fn end_offsets(
        &self,
        address: &Address,
        wanted: &[(&str, Vec<i32>)],
    ) -> Result<Vec<Vec<Result<End, Cause>>>, Error> {
        let topics = wanted.iter().map(|(topic, partitions)| {
            let partition = |&id: &i32| ListOffsetsPartition::default().with_partition_index(id).with_timestamp(LATEST);
            ListOffsetsTopic::default()
                .with_name(topic_name(topic))
                .with_partitions(partitions.iter().map(partition).collect())
        });
        let request = ListOffsetsRequest::default()
            .with_replica_id((-1).into())
            .with_timeout_ms(self.broker_timeout_ms())
            .with_topics(topics.collect());
        let reply = self.call(address, &request).await?;
        let at = Instant::now();

        let left_out = Cause::from("its leader gave no end offset");
        let mut ends: Vec<_> =
            wanted.iter().map(|(_, partitions)| vec![Err(left_out.clone()); partitions.len()]).collect();
        let rows: HashMap<_, _> = wanted.iter().enumerate().map(|(row, (topic, _))| (*topic, row)).collect();
        for topic in &reply.topics {
            let Some(&row) = rows.get(topic.name.as_str()) else { continue };
            for partition in &topic.partitions {
                let Ok(column) = wanted[row].1.binary_search(&partition.partition_index) else { continue };
                match Refusal::check(partition.error_code, None) {
                    Ok(()) if partition.offset >= 0 => ends[row][column] = Ok(End { offset: partition.offset, at }),
                    Ok(()) => {}
                    Err(refusal) => ends[row][column] = Err(refusal.cause()),
                }
            }
        }
        Ok(ends)
    }
}
