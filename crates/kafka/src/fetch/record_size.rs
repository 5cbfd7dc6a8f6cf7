//! How many bytes a partition's records take on disk, from the headers of some of its batches.

use bytes::Buf;
use cmak_model::Address;
use kafka_protocol::ResponseError;

use super::batch_probe::{PartitionProbe, each_partition};
use super::log::PREFIX_BYTES;
use crate::{Error, KafkaClient};

/// Where a batch of Kafka 0.11 or later has its format's version, and its number of records.
const MAGIC_AT: usize = 16;
const RECORD_COUNT_AT: usize = 57;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RecordSize {
    /// The mean, as compressed, with the batches' headers.
    Bytes(f32),
    /// No whole batch came.
    Unknown,
    /// We may not read the topic.
    Forbidden,
}

impl KafkaClient {
    /// A result for each probe. No record is decoded.
    pub async fn record_sizes(
        &self,
        address: &Address,
        probes: &[PartitionProbe<'_>],
    ) -> Result<Vec<RecordSize>, Error> {
        self.fetch_probes(address, probes, |reply| {
            let mut sizes = vec![RecordSize::Unknown; probes.len()];
            each_partition(reply, probes, |index, partition| {
                sizes[index] = match partition.error {
                    Some(ResponseError::TopicAuthorizationFailed) => RecordSize::Forbidden,
                    _ => mean_record_size(partition.records).map_or(RecordSize::Unknown, RecordSize::Bytes),
                };
            })?;
            Some(sizes)
        })
        .await
    }
}

/// Of the whole batches. The last one of a reply is usually cut off.
fn mean_record_size(mut records: &[u8]) -> Option<f32> {
    let mut bytes = 0;
    let mut count = 0;
    while let Some((length, records_in_batch)) = first_batch_size(records) {
        bytes += length;
        count += u64::from(records_in_batch);
        records = &records[length..];
    }
    (count > 0).then(|| bytes as f32 / count as f32)
}

fn first_batch_size(records: &[u8]) -> Option<(usize, u32)> {
    let length = PREFIX_BYTES + records.get(8..)?.try_get_u32().ok()? as usize;
    let batch = records.get(..length).filter(|batch| batch.get(MAGIC_AT) == Some(&2))?;
    Some((length, batch.get(RECORD_COUNT_AT..)?.try_get_u32().ok()?))
}

#[cfg(test)]
mod tests {
    use cmak_fuzz::Fuzzer;

    use super::*;

    fn batch(bytes: usize, records: u32) -> Vec<u8> {
        let mut batch = vec![0; bytes];
        batch[8..12].copy_from_slice(&((bytes - PREFIX_BYTES) as u32).to_be_bytes());
        batch[MAGIC_AT] = 2;
        batch[RECORD_COUNT_AT..RECORD_COUNT_AT + 4].copy_from_slice(&records.to_be_bytes());
        batch
    }

    #[test]
    fn only_whole_batches_count() {
        let reply = [batch(100, 1), batch(500, 5), batch(900, 1)].concat();
        let sizes = [0, 99, 100, 1499, 1500].map(|length| mean_record_size(&reply[..length]));
        assert_eq!(sizes, [None, None, Some(100.0), Some(100.0), Some(1500.0 / 7.0)]);
        assert_eq!(mean_record_size(&batch(61, 0)), None);
    }

    #[test]
    fn fuzz_batches() {
        Fuzzer::new(&[[batch(70, 2), batch(80, 1)].concat()]).bytes(|bytes| mean_record_size(bytes).is_some());
    }
}
