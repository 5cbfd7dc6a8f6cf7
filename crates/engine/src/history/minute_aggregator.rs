//! The minute that is open: every subject's values, until they are written.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::time::Duration;

use super::blocks::{BlockWriter, SeriesBlock};
use super::poll_readings::PollReadings;
use super::series::{EncodedValue, MAX_METRICS, Minute};
use super::{SeriesMetric, SeriesSubject, SeriesValue};

/// Takes the readings of one cluster's minute.
pub struct MinuteAggregator {
    pub(super) minute: Minute,
    index_by_key: HashMap<i64, u32, BuildHasherDefault<IdentityHasher>>,
    subjects: Vec<SubjectAggregate>,
    pub(super) polls: PollReadings,
}

#[derive(Default)]
struct SubjectAggregate {
    key: i64,
    codes: [EncodedValue; MAX_METRICS],
    /// What the exact readings of the rate add up to, and the time that they cover.
    messages: f64,
    seconds: f64,
}

/// A minute that has ended, and waits to be written.
pub(super) struct ClosedMinute {
    pub minute: Minute,
    pub blocks: Vec<SeriesBlock>,
}

/// Keys are hashes already.
#[derive(Default)]
struct IdentityHasher(u64);

impl MinuteAggregator {
    pub(super) fn new(minute: Minute) -> Self {
        Self { minute, index_by_key: HashMap::default(), subjects: Vec::new(), polls: PollReadings::new(minute) }
    }

    /// Keeps the reading if it is the minute's highest. A metric that the subject does not have is ignored.
    pub fn peak(&mut self, subject: SeriesSubject<'_>, metric: SeriesMetric, value: SeriesValue) {
        if let Some(position) = position(subject, metric) {
            let index = self.index_of(subject);
            self.polls.add(subject, index, position, metric.encode(value));
            let code = &mut self.subjects[index].codes[position];
            *code = metric.encode(value).max(*code);
        }
    }

    /// Adds a rate that held `over` some time to the minute's mean. Lower bounds count only until an exact one comes.
    pub fn rate(&mut self, subject: SeriesSubject<'_>, value: SeriesValue, over: Duration) {
        let Some(position) = position(subject, SeriesMetric::Rate) else { return };
        let index = self.index_of(subject);
        self.polls.add(subject, index, position, SeriesMetric::Rate.encode(value));
        let readings = &mut self.subjects[index];
        let seconds = over.as_secs_f64().clamp(0.001, 60.0);
        if value.exact {
            readings.messages += value.amount * seconds;
            readings.seconds += seconds;
            readings.codes[position] =
                SeriesMetric::Rate.encode(SeriesValue::exact(readings.messages / readings.seconds));
        } else if readings.seconds == 0.0 {
            readings.codes[position] = SeriesMetric::Rate.encode(value);
        }
    }

    pub(super) fn codes(&self, key: i64) -> Option<[EncodedValue; MAX_METRICS]> {
        self.index_by_key.get(&key).map(|&index| self.subjects[index as usize].codes)
    }

    pub(super) fn close(mut self) -> (ClosedMinute, PollReadings) {
        self.subjects.sort_unstable_by_key(|readings| readings.key);
        let mut writer = BlockWriter::default();
        let mut blocks: Vec<_> =
            self.subjects.iter().filter_map(|subject| writer.add(subject.key, &subject.codes)).collect();
        blocks.extend(writer.finish());
        (ClosedMinute { minute: self.minute, blocks }, self.polls)
    }

    fn index_of(&mut self, subject: SeriesSubject<'_>) -> usize {
        let key = subject.key();
        let index = *self.index_by_key.entry(key).or_insert_with(|| {
            self.subjects.push(SubjectAggregate { key, ..SubjectAggregate::default() });
            self.subjects.len() as u32 - 1
        });
        index as usize
    }
}

fn position(subject: SeriesSubject<'_>, metric: SeriesMetric) -> Option<usize> {
    subject.measures().iter().position(|&own| own == metric)
}

impl Hasher for IdentityHasher {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, &byte| hash.rotate_left(8) ^ u64::from(byte));
    }

    fn write_i64(&mut self, key: i64) {
        self.0 = key.cast_unsigned();
    }
}
