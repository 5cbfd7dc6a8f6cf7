//! Where logs start and end, and where they reach a time.

use std::collections::HashMap;
use std::time::Instant;

use kafka_protocol::messages::ListOffsetsRequest;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};

use super::{Client, Error, Refusal, topic_name};
use crate::model::{Address, Cause, End};

/// A place in a log.
#[derive(Debug, Clone, Copy)]
pub enum Seek {
    Start,
    End,
    /// The first record at or after these milliseconds since 1970.
    Time(i64),
}

/// An answer for each wanted partition of each wanted topic.
type Answers<T> = Vec<Vec<Result<T, Cause>>>;

impl Client {
    /// The high watermarks of partitions that one broker leads, in one request. The result has the shape of `wanted`,
    /// whose partition lists must ascend.
    pub async fn end_offsets(&self, address: &Address, wanted: &[(&str, Vec<i32>)]) -> Result<Answers<End>, Error> {
        self.list_offsets(address, wanted, Seek::End, |offset, at| (offset >= 0).then_some(End { offset, at })).await
    }

    /// As [`Client::end_offsets`], for any place. `None` says that no record is as late as a time.
    pub async fn seek_offsets(
        &self,
        address: &Address,
        wanted: &[(&str, Vec<i32>)],
        seek: Seek,
    ) -> Result<Answers<Option<i64>>, Error> {
        self.list_offsets(address, wanted, seek, |offset, _| Some((offset >= 0).then_some(offset))).await
    }

    async fn list_offsets<T: Clone>(
        &self,
        address: &Address,
        wanted: &[(&str, Vec<i32>)],
        seek: Seek,
        read: fn(i64, Instant) -> Option<T>,
    ) -> Result<Answers<T>, Error> {
        let timestamp = match seek {
            Seek::Start => -2,
            Seek::End => -1,
            Seek::Time(milliseconds) => milliseconds,
        };
        let topics = wanted.iter().map(|(topic, partitions)| {
            let partition =
                |&id: &i32| ListOffsetsPartition::default().with_partition_index(id).with_timestamp(timestamp);
            ListOffsetsTopic::default()
                .with_name(topic_name(topic))
                .with_partitions(partitions.iter().map(partition).collect())
        });
        let request = ListOffsetsRequest::default()
            .with_replica_id((-1).into())
            .with_timeout_ms(self.broker_timeout_ms())
            .with_topics(topics.collect());
        let reply = self.call_any(address, &request).await?;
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
                    Ok(()) => ends[row][column] = read(partition.offset, at).ok_or_else(|| left_out.clone()),
                    Err(refusal) => ends[row][column] = Err(refusal.cause()),
                }
            }
        }
        Ok(ends)
    }
}
