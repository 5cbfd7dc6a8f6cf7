//! The minute that is open: the only values that are held in memory.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::time::Duration;

use super::blocks::{Block, Packer};
use super::series::{Code, MAX_MEASURES, Measure, Minute, Subject, Value};

/// Takes the readings of one cluster's minute.
pub struct Tally {
    pub(super) minute: Minute,
    places: HashMap<i64, u32, BuildHasherDefault<Unchanged>>,
    subjects: Vec<Readings>,
}

#[derive(Default)]
struct Readings {
    key: i64,
    codes: [Code; MAX_MEASURES],
    /// What the exact readings of the rate add up to, and the time that they cover.
    messages: f64,
    seconds: f64,
}

/// A minute that has ended, and waits to be written.
pub(super) struct Closed {
    pub minute: Minute,
    pub blocks: Vec<Block>,
}

/// Keys are hashes already.
#[derive(Default)]
struct Unchanged(u64);

impl Tally {
    pub(super) fn new(minute: Minute) -> Self {
        Self { minute, places: HashMap::default(), subjects: Vec::new() }
    }

    /// Keeps the reading if it is the minute's highest. A measure that the subject does not have is ignored.
    pub fn peak(&mut self, subject: Subject<'_>, measure: Measure, value: Value) {
        if let Some(place) = place(subject, measure) {
            let code = &mut self.readings(subject).codes[place];
            *code = measure.encode(value).max(*code);
        }
    }

    /// Adds a rate that held `over` some time to the minute's mean. Lower bounds count only until an exact one comes.
    pub fn rate(&mut self, subject: Subject<'_>, value: Value, over: Duration) {
        let Some(place) = place(subject, Measure::Rate) else { return };
        let (readings, seconds) = (self.readings(subject), over.as_secs_f64().clamp(0.001, 60.0));
        if value.exact {
            readings.messages += value.amount * seconds;
            readings.seconds += seconds;
            readings.codes[place] = Measure::Rate.encode(Value::exact(readings.messages / readings.seconds));
        } else if readings.seconds == 0.0 {
            readings.codes[place] = Measure::Rate.encode(value);
        }
    }

    pub(super) fn codes(&self, key: i64) -> Option<[Code; MAX_MEASURES]> {
        self.places.get(&key).map(|&index| self.subjects[index as usize].codes)
    }

    pub(super) fn close(mut self) -> Closed {
        self.subjects.sort_unstable_by_key(|readings| readings.key);
        let mut packer = Packer::default();
        let mut blocks: Vec<_> = self.subjects.iter().filter_map(|it| packer.add(it.key, &it.codes)).collect();
        blocks.extend(packer.finish());
        Closed { minute: self.minute, blocks }
    }

    fn readings(&mut self, subject: Subject<'_>) -> &mut Readings {
        let key = subject.key();
        let index = *self.places.entry(key).or_insert_with(|| {
            self.subjects.push(Readings { key, ..Readings::default() });
            self.subjects.len() as u32 - 1
        });
        &mut self.subjects[index as usize]
    }
}

fn place(subject: Subject<'_>, measure: Measure) -> Option<usize> {
    subject.measures().iter().position(|&own| own == measure)
}

impl Hasher for Unchanged {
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
