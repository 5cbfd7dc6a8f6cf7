//! Fetching records. librdkafka's consumer wants a group and looks for its coordinator, which needs an ACL on the group
//! and makes Kafka create its offsets topic; a plain Fetch does neither.

mod batch_probe;
mod codecs;
#[cfg(test)]
mod fuzz;
mod log;
mod produce;
mod record_size;

pub use batch_probe::{PartitionProbe, ProbeResult};
use cmak_model::Address;
pub use codecs::MAX_BATCH_BYTES;
use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
pub use log::{DecodeProgress, FetchedPartition, RecordSink};
pub use produce::ProduceError;
pub use record_size::RecordSize;

use crate::cursor::ResponseCursor;
use crate::raw::RawRequest;
use crate::{BrokerError, Error, KafkaClient, topic_name};

const FETCH: i16 = 1;
/// Later versions name topics only by id.
const NEWEST_BY_NAME: i16 = 12;
/// Kafka 3.6 and 3.7 give a read from remote storage only a request's `max_wait_ms`. Local reads never wait for it,
/// since no least size is asked for.
const REMOTE_WAIT_MS: i32 = 2000;

#[derive(Debug, Clone, Copy)]
pub struct PartitionFetch<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub offset: i64,
    /// From Kafka 0.11, a first batch that is larger comes all the same.
    pub max_bytes: usize,
    /// Whether to stop at an open transaction, and to learn which ones were aborted.
    pub committed: bool,
}

impl KafkaClient {
    /// It does not wait for new records. A reply of more than `accepted_bytes` fails as [`Error::Oversized`].
    pub async fn fetch(
        &self,
        address: &Address,
        fetch: PartitionFetch<'_>,
        accepted_bytes: usize,
    ) -> Result<FetchedPartition, Error> {
        let PartitionFetch { topic, partition, offset, committed, .. } = fetch;
        let max_bytes = fetch.max_bytes.try_into().unwrap_or(i32::MAX);
        let mut connection = self.connection(address).await?;
        connection.accepted_bytes = accepted_bytes;
        if let Some(version @ ..4) = connection.newest::<FETCH>() {
            let version = version.min(2);
            // As a client, with no wait and no least size.
            let request = RawRequest::<FETCH>::default().i32(-1).i32(0).i32(0);
            let request = request.i32(1).string(topic).i32(1).i32(partition).i64(offset).i32(max_bytes);
            let response = connection.call(&request, version).await?;
            let (code, end, records) =
                parse_legacy_fetch(&mut response.cursor(version)).ok_or_else(|| connection.unreadable())?;
            let bytes = response.0.slice_ref(records);
            BrokerError::check(code, None)?;
            return Ok(FetchedPartition { partition, bytes, aborted: Vec::new(), end });
        }
        let wanted = FetchPartition::default().with_partition(partition).with_fetch_offset(offset);
        let wanted = vec![wanted.with_partition_max_bytes(max_bytes)];
        let request = FetchRequest::default()
            .with_max_wait_ms(REMOTE_WAIT_MS)
            .with_max_bytes(max_bytes)
            .with_isolation_level(committed.into())
            .with_topics(vec![FetchTopic::default().with_topic(topic_name(topic)).with_partitions(wanted)]);
        let version = connection.version::<FetchRequest>()?.min(NEWEST_BY_NAME);
        let reply = connection.call(&request, version).await?;
        // The broker reads nothing more from this connection for that long, which would hold up the next poll.
        if version >= 8 && reply.throttle_time_ms > 0 {
            connection.close();
            if reply.responses.is_empty() {
                let pause = reply.throttle_time_ms.min(self.broker_timeout_ms()).unsigned_abs();
                tokio::time::sleep(std::time::Duration::from_millis(pause.into())).await;
            }
        }
        BrokerError::check(reply.error_code, None)?;
        let data = reply.responses.into_iter().flat_map(|topic| topic.partitions).next();
        // A broker that throttles a client answers with nothing.
        let Some(data) = data else {
            return Ok(FetchedPartition { partition, end: i64::MAX, ..FetchedPartition::default() });
        };
        BrokerError::check(data.error_code, None)?;
        Ok(FetchedPartition {
            partition,
            bytes: data.records.unwrap_or_default(),
            aborted: data
                .aborted_transactions
                .iter()
                .flatten()
                .map(|aborted| (aborted.producer_id.0, aborted.first_offset))
                .collect(),
            end: if committed && data.last_stable_offset >= 0 { data.last_stable_offset } else { data.high_watermark },
        })
    }
}

/// The error code, high watermark and records of the one partition in a reply of version 0 to 2.
fn parse_legacy_fetch<'a>(reply: &mut ResponseCursor<'a>) -> Option<(i16, i64, &'a [u8])> {
    reply.skip_since(1, 4)?; // The throttle time.
    let _topic_count = reply.i32()?;
    let _topic = reply.string()?;
    let _partition_count = reply.i32()?;
    let _partition = reply.i32()?;
    Some((reply.i16()?, reply.i64()?, reply.nullable_bytes()?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::raw::RawResponse;

    #[test]
    fn the_first_versions_of_fetch_are_read_and_a_cut_one_is_not() {
        let body = b"\0\0\0\x01\0\x01t\0\0\0\x01\0\0\0\x03\0\x06\0\0\0\0\0\0\0\x09\0\0\0\x02ab";
        for (version, throttle_time) in [(0, &[][..]), (1, &[0; 4]), (2, &[0; 4])] {
            let reply = [throttle_time, body].concat();
            let read = |end| parse_legacy_fetch(&mut ResponseCursor::new::<RawResponse>(&reply[..end], version));
            assert_eq!(read(reply.len()), Some((6, 9, &b"ab"[..])));
            assert!((0..reply.len()).all(|end| read(end).is_none()));
        }
    }
}
