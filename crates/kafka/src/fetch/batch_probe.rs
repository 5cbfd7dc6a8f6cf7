//! Reading one batch in each of many partitions, in one Fetch.

use std::collections::HashMap;
use std::ops::ControlFlow;

use bytes::{Buf, Bytes};
use cmak_model::{Address, BatchProbe, ProbeResponse, ProbedBatch};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};

use super::log::{CONTROL, PREFIX_BYTES, TRANSACTIONAL};
use super::{NEWEST_BY_NAME, REMOTE_WAIT_MS};
use crate::cursor::ResponseCursor;
use crate::{Error, FetchedPartition, KafkaClient, topic_name};

/// A topic, a partition, and where to look in it.
pub type PartitionProbe<'a> = (&'a str, i32, BatchProbe);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProbeResult {
    Seen(ProbeResponse),
    /// We may not read the topic.
    Forbidden,
    /// The leader has moved, the offset has been deleted, or the broker throttles us.
    Nothing,
}

impl KafkaClient {
    /// A result for each probe, and how many bytes of records came. A partition may be named once. Brokers send the
    /// first batch of a reply whatever its size, so a probe without a limit must be the only one.
    pub async fn peek(
        &self,
        address: &Address,
        probes: &[PartitionProbe<'_>],
    ) -> Result<(Vec<ProbeResult>, usize), Error> {
        self.fetch_probes(address, probes, |reply| parse_results(reply, probes)).await
    }

    pub(super) async fn fetch_probes<T>(
        &self,
        address: &Address,
        probes: &[PartitionProbe<'_>],
        parse: impl Fn(&mut ResponseCursor<'_>) -> Option<T>,
    ) -> Result<T, Error> {
        let topics = probes.chunk_by(|a, b| a.0 == b.0).map(|probes| {
            let partition = |&(_, partition, probe): &PartitionProbe<'_>| {
                let wanted = FetchPartition::default().with_partition(partition).with_fetch_offset(probe.offset);
                wanted.with_partition_max_bytes(probe.max_bytes.and_then(|bytes| bytes.try_into().ok()).unwrap_or(1))
            };
            let topic = FetchTopic::default().with_topic(topic_name(probes[0].0));
            topic.with_partitions(probes.iter().map(partition).collect())
        });
        let request = FetchRequest::default()
            .with_max_wait_ms(REMOTE_WAIT_MS)
            .with_isolation_level(1)
            .with_topics(topics.collect());
        let mut connection = self.connection(address).await?;
        let version = connection.version::<FetchRequest>()?.min(NEWEST_BY_NAME);
        let read = |reply: &mut ResponseCursor<'_>| Some((reply.rest().starts_with(&[0; 4]), parse(reply)?));
        let (is_unthrottled, results) = connection.call_bulk(&request, version, read).await?;
        if !is_unthrottled {
            // The broker ignores this connection for a while, which would hold up whichever poll took it next.
            connection.close();
        }
        Ok(results)
    }
}

/// What a reply has for one probe.
pub(super) struct ProbedPartition<'a> {
    pub error: Option<ResponseError>,
    end: i64,
    stable: i64,
    /// The producer and the first offset of aborted transactions.
    aborted: Vec<(i64, i64)>,
    pub records: &'a [u8],
}

/// Calls `visit` with the index of each probe that the reply answers.
pub(super) fn each_partition(
    reply: &mut ResponseCursor<'_>,
    probes: &[PartitionProbe<'_>],
    mut visit: impl FnMut(usize, ProbedPartition<'_>),
) -> Option<()> {
    let indexes: HashMap<_, _> = probes.iter().enumerate().map(|(index, probe)| ((probe.0, probe.1), index)).collect();
    reply.skip(4)?; // The throttle time.
    reply.skip_since(7, 6)?; // An error of the session, which leaves the list empty, and its id.
    reply.each(|topic| {
        let name = topic.string()?;
        topic.each(|item| {
            let partition = item.i32()?;
            let error = ResponseError::try_from_code(item.i16()?);
            let end = item.i64()?;
            let stable = item.i64()?;
            item.skip_since(5, 8)?; // The log's start.
            let aborted = item.nullable_list(|aborted| Some((aborted.i64()?, aborted.i64()?)))?;
            item.skip_since(11, 4)?; // A replica to read from instead.
            let records = item.nullable_bytes()?;
            if let Some(&index) = indexes.get(&(name, partition)) {
                visit(index, ProbedPartition { error, end, stable, aborted, records });
            }
            Some(())
        })
    })?;
    reply.end_struct()
}

fn parse_results(reply: &mut ResponseCursor<'_>, probes: &[PartitionProbe<'_>]) -> Option<(Vec<ProbeResult>, usize)> {
    let mut results = vec![ProbeResult::Nothing; probes.len()];
    let mut bytes = 0;
    each_partition(reply, probes, |index, ProbedPartition { error, end, stable, aborted, records }| {
        bytes += records.len();
        results[index] = match error {
            Some(ResponseError::TopicAuthorizationFailed) => ProbeResult::Forbidden,
            Some(_) => ProbeResult::Nothing,
            None => {
                let batch = first_batch(records, probes[index].2.offset, &aborted).unwrap_or(ProbedBatch::Withheld);
                ProbeResult::Seen(ProbeResponse { batch, stable: if stable < 0 { end } else { stable }, end })
            }
        };
    })?;
    Some((results, bytes))
}

/// `None` unless a whole batch is there. `aborted` holds the producer and first offset of aborted transactions.
fn first_batch(records: &[u8], from: i64, aborted: &[(i64, i64)]) -> Option<ProbedBatch> {
    let mut head = records;
    let first = head.try_get_i64().ok()?;
    let length = head.try_get_u32().ok()?;
    let whole = records.get(..PREFIX_BYTES + length as usize)?;
    let mut last = first;
    let mut is_transactional = false;
    if whole.get(16) == Some(&2) {
        let flags = *whole.get(22)?;
        last = first.saturating_add(whole.get(23..)?.try_get_i32().ok()?.max(0).into());
        let producer = whole.get(43..)?.try_get_i64().ok()?;
        is_transactional = flags & TRANSACTIONAL != 0;
        if flags & CONTROL != 0 {
            // Its one record has five fields of a byte each before the key: a version, and 1 for a commit.
            return Some(ProbedBatch::Marker { offset: first, is_abort: whole.get(66..70) != Some(&[0, 0, 0, 1]) });
        }
        if is_transactional && aborted.iter().any(|&(id, start)| id == producer && start <= last) {
            return Some(ProbedBatch::Aborted { first, last });
        }
    }
    let mut found = None;
    let progress = FetchedPartition { bytes: Bytes::copy_from_slice(whole), ..FetchedPartition::default() }.read(
        from,
        &mut |record| {
            found = Some((record.offset, record.timestamp));
            ControlFlow::Break(())
        },
    );
    // A batch that cannot be read counts as a record, since it is not a marker.
    let found = found.or(progress.unreadable.first().map(|_| (first.max(from), None)));
    Some(found.map_or(ProbedBatch::Emptied { last }, |(offset, timestamp)| ProbedBatch::Record {
        offset,
        timestamp,
        is_transactional,
    }))
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::FetchResponse;
    use kafka_protocol::messages::fetch_response::{AbortedTransaction, FetchableTopicResponse, PartitionData};
    use kafka_protocol::protocol::Message;

    use super::*;
    use crate::cursor::testing::read_encoded;
    use crate::fetch::log::tests::{RECORD, batch};

    #[test]
    fn every_version_tells_records_from_markers_and_aborted_batches() {
        let marker =
            |kind| batch(7, 0, CONTROL | TRANSACTIONAL, &[32, 0, 0, 0, 8, 0, 0, 0, kind, 12, 0, 0, 0, 0, 0, 0, 0]);
        let record = |is_transactional| ProbedBatch::Record { offset: 7, timestamp: Some(0), is_transactional };
        let cases = [
            (marker(1), None, ProbedBatch::Marker { offset: 7, is_abort: false }),
            (marker(0), None, ProbedBatch::Marker { offset: 7, is_abort: true }),
            (batch(7, 0, 0, RECORD), Some(3), record(false)),
            (batch(7, 0, TRANSACTIONAL, RECORD), Some(8), record(true)),
            (batch(5, 2, TRANSACTIONAL, RECORD), Some(3), ProbedBatch::Aborted { first: 5, last: 7 }),
            (batch(5, 4, 0, RECORD), None, ProbedBatch::Emptied { last: 9 }),
            (batch(7, 0, 0, RECORD)[..65].to_vec(), None, ProbedBatch::Withheld),
        ];
        for version in FetchRequest::VERSIONS.min..=NEWEST_BY_NAME {
            let partitions = cases.iter().zip(0..).map(|((records, aborted, _), index)| {
                let aborted = aborted.map(|first| vec![AbortedTransaction::default().with_first_offset(first)]);
                let data = PartitionData::default().with_partition_index(index).with_aborted_transactions(aborted);
                data.with_high_watermark(12).with_last_stable_offset(10).with_records(Some(records.clone().into()))
            });
            let refused = PartitionData::default().with_partition_index(7).with_error_code(29).with_records(None);
            let topic = FetchableTopicResponse::default().with_topic(topic_name("t"));
            let sent = FetchResponse::default()
                .with_responses(vec![topic.with_partitions(partitions.chain([refused]).collect())]);
            let probes: Vec<_> =
                (0..9).map(|index| ("t", index, BatchProbe { offset: 7, max_bytes: Some(256) })).collect();

            let seen = cases.iter().map(|&(.., batch)| ProbeResult::Seen(ProbeResponse { batch, stable: 10, end: 12 }));
            let expected: Vec<_> = seen.chain([ProbeResult::Forbidden, ProbeResult::Nothing]).collect();
            assert_eq!(read_encoded(&sent, version, |reply| parse_results(reply, &probes)).0, expected);
        }
    }
}
