//! The readings of single polls. Those of the last minutes stay in memory, so that a new chart has a line at once.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use super::series::{EncodedValue, MAX_METRICS, Minute, PollReading, SeriesSubject, start_of};

/// Polls that are closer than this share a reading, which is their highest.
pub const POLL_STEP: Duration = Duration::from_secs(5);
const STEPS: usize = 60 / POLL_STEP.as_secs() as usize;
pub(super) const MINUTES_KEPT: Minute = 5;
/// Only the first subjects of a minute keep their readings, besides the cluster and its brokers.
const MAX_SUBJECTS: usize = 200;

type CodesByStep = [[EncodedValue; MAX_METRICS]; STEPS];

/// Those of one cluster's minute.
#[derive(Default)]
pub(super) struct PollReadings {
    pub minute: Minute,
    /// Where readings are added.
    step: usize,
    by_key: HashMap<i64, Box<CodesByStep>>,
}

impl PollReadings {
    pub fn new(minute: Minute) -> Self {
        Self { minute, ..Self::default() }
    }

    /// The next readings are of this time, which lies in the minute.
    pub fn set_time(&mut self, at: SystemTime) {
        let second = at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs() % 60;
        self.step = (second / POLL_STEP.as_secs()) as usize;
    }

    /// `rank` is how many subjects the minute saw before this one, and `position` is that of the metric.
    pub fn add(&mut self, subject: SeriesSubject<'_>, rank: usize, position: usize, code: EncodedValue) {
        if rank < MAX_SUBJECTS || matches!(subject, SeriesSubject::Cluster | SeriesSubject::Broker(_)) {
            let held = &mut self.by_key.entry(subject.key()).or_default()[self.step][position];
            *held = code.max(*held);
        }
    }

    pub fn of(&self, subject: SeriesSubject<'_>) -> Vec<PollReading> {
        let Some(steps) = self.by_key.get(&subject.key()) else { return Vec::new() };
        let mut readings = Vec::new();
        for (codes, step) in steps.iter().zip(0_u32..) {
            let at = start_of(self.minute) + POLL_STEP * step;
            for (&metric, &code) in subject.measures().iter().zip(codes) {
                readings.extend(metric.decode(code).map(|value| PollReading { at, metric, value }));
            }
        }
        readings
    }
}
