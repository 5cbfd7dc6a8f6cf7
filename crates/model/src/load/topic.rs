//! The rates of one topic's partitions over the interval between two polls.

use super::jmx_totals::JmxCounts;
use super::partition::{LogChange, LogReading};
use super::readers::Readers;
use super::{ByteRates, Interval, LoadInput, PartitionLoad, SampleRequest};
use crate::{Partition, PartitionId, Topic, TopicId};

/// A sample begins this many offsets before the end of the log.
const SAMPLED_OFFSETS: i64 = 200;

#[derive(Debug, Default)]
pub struct TopicLoad {
    pub(super) topic_id: Option<TopicId>,
    /// By partition number.
    pub(super) partitions: Vec<PartitionLoad>,
    readers: Readers,
    jmx: JmxCounts,
    /// Whether its rates add up to what the brokers count. If not, they lack consumers that commit nothing.
    pub is_from_jmx: bool,
}

impl TopicLoad {
    pub fn partition(&self, id: i32) -> Option<&PartitionLoad> {
        self.partitions.get(usize::try_from(id).ok()?)
    }

    pub(super) fn next(
        before: Option<&Self>,
        topic: &Topic,
        input: &LoadInput,
        interval: Interval,
        requests: &mut Vec<SampleRequest>,
    ) -> Self {
        let mut partitions = before.map_or_else(Vec::new, |before| before.partitions.clone());
        partitions.resize(topic.partitions.len(), PartitionLoad::default());
        let mut load = Self { topic_id: topic.id, partitions, ..Self::default() };
        let changes = load.read_logs(topic, input, interval);
        let seconds = interval.offsets.unwrap_or(0.0);
        let written = changes.iter().filter_map(|change| change.offsets).sum::<f64>() * seconds;
        let (readers, consumed) = before.unwrap_or(&load).readers.next(topic, input, written, seconds);
        load.readers = readers;
        load.sample(topic, &changes, &consumed, input, interval, requests);

        let known: Vec<f32> = load.partitions.iter().filter_map(|partition| partition.bytes_per_offset).collect();
        let usual_size = (!known.is_empty()).then(|| known.iter().sum::<f32>() / known.len() as f32);
        let knows_readers = input.polls_groups && !input.offsets.may_lack_readers();
        let rates_of = |index: usize| {
            let each = load.partitions[index].bytes_per_offset.or(usual_size);
            let in_bytes = |offsets: f64| if offsets == 0.0 { Some(0.0) } else { Some(offsets as f32 * each?) };
            let LogChange { offsets, bytes } = changes[index];
            let read = interval.offsets.filter(|_| knows_readers && offsets.is_some());
            ByteRates {
                bytes_in: bytes.map(|bytes| bytes as f32).or_else(|| in_bytes(offsets?)),
                bytes_out: read.and_then(|seconds| in_bytes(consumed[index] / seconds)),
            }
        };
        let mut rates: Vec<_> = (0..changes.len()).map(rates_of).collect();

        load.jmx = JmxCounts::read(before.map(|before| &before.jmx), topic, input);
        load.is_from_jmx = load.jmx.correct(&mut rates, &changes);
        // A first poll has no interval, and leaves the rates that an earlier run saved.
        if interval.offsets.is_some() {
            load.partitions.iter_mut().zip(rates).for_each(|(partition, rates)| partition.set_rates(rates));
        }
        load
    }

    fn read_logs(&mut self, topic: &Topic, input: &LoadInput, interval: Interval) -> Vec<LogChange> {
        let snapshot = input.snapshot;
        let ends = input.offsets.ends.of(topic);
        let log = ends.and_then(|ends| snapshot.logs.get()?.of(&topic.name, ends));
        let sizes = snapshot.topic_sizes(topic);
        let is_plain = snapshot.topic_config(&topic.name).is_some_and(|config| !config.is_compacted());
        let only_grows = is_plain && !snapshot.is_tiered(&topic.name);
        let reading = |partition: &Partition| LogReading {
            start: ends.zip(log).and_then(|(ends, log)| log.start(ends.index(partition.id)?)).unwrap_or(-1),
            end: ends.and_then(|ends| ends.partition(partition.id)?.offset()).unwrap_or(-1),
            bytes: sizes.and_then(|sizes| sizes.bytes(partition.id, partition.leader?)).unwrap_or(-1),
            leader: partition.leader.unwrap_or(-1),
        };
        let pairs = self.partitions.iter_mut().zip(&topic.partitions);
        pairs.map(|(load, partition)| load.read(reading(partition), only_grows, interval)).collect()
    }

    /// Takes the samples that `input` has, and asks for those that it lacks.
    fn sample(
        &mut self,
        topic: &Topic,
        changes: &[LogChange],
        consumed: &[f64],
        input: &LoadInput,
        interval: Interval,
        requests: &mut Vec<SampleRequest>,
    ) {
        let first_request = requests.len();
        for (index, (load, partition)) in self.partitions.iter_mut().zip(&topic.partitions).enumerate() {
            let written = changes[index].offsets.zip(interval.offsets).map_or(0.0, |(rate, seconds)| rate * seconds);
            let for_writes = written > 0.0 && changes[index].bytes.is_none() && load.is_due_for_sample(written);
            let for_reads = consumed[index] > 0.0 && load.is_due_for_sample(0.0);
            let Some(leader) = partition.leader.filter(|_| for_writes || for_reads) else { continue };
            let id = PartitionId { topic: topic.name.clone(), partition: partition.id };
            if let Some(&sample) = input.record_sizes.get(&id) {
                load.take_sample(sample);
                continue;
            }
            let LogReading { start, end, .. } = load.reading;
            let newest = if written > 0.0 { SAMPLED_OFFSETS.min(written.round() as i64) } else { SAMPLED_OFFSETS };
            requests.push(SampleRequest {
                id,
                leader,
                offset: (end - newest).max(start).max(0),
                has_large_batches: load.has_large_batches,
                rank: (load.bytes_per_offset.is_some(), requests.len() - first_request),
            });
        }
    }
}
