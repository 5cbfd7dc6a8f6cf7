//! One partition's rates, and the readings that the next poll compares with.

use super::busy_hours::{BusyHours, CalendarStep};
use super::{ByteRates, Interval};
use crate::BrokerId;

/// Start offsets are read at other times than sizes. So after a log's start has moved, its growth is not trusted for
/// this many polls.
const POLLS_AFTER_TRIM: u8 = 20;
/// A partition is sampled again after this many polls, or once this many bytes have been written to it.
const POLLS_BETWEEN_SAMPLES: u8 = 10;
const BYTES_BETWEEN_SAMPLES: f64 = 1_000_000.0;

#[derive(Debug, Clone, Default)]
pub struct PartitionLoad {
    /// The mean of the last two intervals between polls.
    pub rates: ByteRates,
    /// Over the last interval alone.
    pub(super) last: ByteRates,
    pub(super) reading: LogReading,
    pub(super) bytes_per_offset: Option<f32>,
    pub(super) has_large_batches: bool,
    /// Over the last interval.
    offsets_per_second: f32,
    polls_until_trusted: u8,
    polls_until_sample: u8,
    /// `None` while it has had no traffic.
    pub(super) hours: Option<Box<BusyHours>>,
}

/// A figure that is not known is negative, which halves the memory.
#[derive(Debug, Clone, Copy)]
pub(super) struct LogReading {
    pub start: i64,
    pub end: i64,
    /// Of the leader's replica.
    pub bytes: i64,
    pub leader: BrokerId,
}

/// What a partition's log did between two polls, in units a second.
#[derive(Clone, Copy, Default)]
pub(super) struct LogChange {
    pub offsets: Option<f64>,
    /// Known only if nothing can have been taken off the log meanwhile.
    pub bytes: Option<f64>,
}

impl PartitionLoad {
    /// The higher of the present rates and those of its busiest hour in the last three days.
    pub fn busy_rates(&self) -> ByteRates {
        let Some(highest) = self.hours.as_ref().map(|hours| hours.highest()) else { return self.rates };
        let busy = |now: Option<f32>, peak: Option<f32>| {
            now.into_iter().chain(peak.filter(|&peak| peak > 0.0)).reduce(f32::max)
        };
        ByteRates {
            bytes_in: busy(self.rates.bytes_in, highest.bytes_in),
            bytes_out: busy(self.rates.bytes_out, highest.bytes_out),
        }
    }

    /// Takes a new reading. `only_grows` is false for a topic that is compacted or tiered, or may be.
    pub(super) fn read(&mut self, now: LogReading, only_grows: bool, interval: Interval) -> LogChange {
        let before = std::mem::replace(&mut self.reading, now);
        let has_same_leader = before.leader == now.leader;
        let has_shrunk = has_same_leader && (0..before.bytes).contains(&now.bytes);
        let is_trimmed = has_shrunk || (0..now.start).contains(&before.start);
        self.polls_until_trusted =
            if is_trimmed { POLLS_AFTER_TRIM } else { self.polls_until_trusted.saturating_sub(1) };
        self.polls_until_sample = self.polls_until_sample.saturating_sub(1);

        let rate = |before: i64, now: i64, seconds: Option<f64>| {
            seconds.filter(|_| (0..=now).contains(&before)).map(|seconds| (now - before) as f64 / seconds)
        };
        let offsets = rate(before.end, now.end, interval.offsets);
        let is_trusted = only_grows && has_same_leader && self.polls_until_trusted == 0;
        let bytes = rate(before.bytes, now.bytes, interval.sizes).filter(|_| is_trusted && offsets.is_some());

        if before.end / 2 > now.end && now.end >= 0 {
            // The topic was made anew, which before Kafka 2.8 shows in no other way.
            self.hours = None;
        }

        // Sizes and offsets are read seconds apart, so their ratio holds only while writes are steady or absent.
        let offsets_before = std::mem::replace(&mut self.offsets_per_second, offsets.unwrap_or(0.0) as f32);
        let is_steady = |&(bytes, offsets): &(f64, f64)| {
            is_near(bytes as f32, self.last.bytes_in.unwrap_or(0.0)) && is_near(offsets as f32, offsets_before)
        };
        let is_unchanged = (before.end, before.bytes) == (now.end, now.bytes);
        if let Some((bytes, offsets)) = bytes.zip(offsets).filter(is_steady) {
            self.learn((bytes / offsets) as f32);
        } else if only_grows && is_unchanged && now.start == 0 && now.end > 0 && now.bytes > 0 {
            self.bytes_per_offset = Some(now.bytes as f32 / now.end as f32);
        }
        LogChange { offsets, bytes }
    }

    /// `offsets` is how many have been written since the last poll.
    pub(super) fn is_due_for_sample(&self, offsets: f64) -> bool {
        let written = self.bytes_per_offset.map_or(0.0, |each| f64::from(each) * offsets);
        self.polls_until_sample == 0 || written >= BYTES_BETWEEN_SAMPLES
    }

    /// A sample with no whole batch is tried once more, at the large size.
    pub(super) fn take_sample(&mut self, bytes_per_record: Option<f32>) {
        self.has_large_batches = bytes_per_record.is_none() && !self.has_large_batches;
        self.polls_until_sample = if self.has_large_batches { 0 } else { POLLS_BETWEEN_SAMPLES };
        if let Some(bytes) = bytes_per_record {
            self.learn(bytes);
        }
    }

    /// A size that is far from the last replaces it, since the records have changed.
    fn learn(&mut self, size: f32) {
        let so_far = self.bytes_per_offset.filter(|&so_far| is_near(so_far, size));
        self.bytes_per_offset = Some(so_far.map_or(size, |so_far| so_far.midpoint(size)));
        self.polls_until_sample = POLLS_BETWEEN_SAMPLES;
    }

    pub(super) fn set_rates(&mut self, interval: ByteRates) {
        self.rates = interval.mean_with(self.last);
        self.last = interval;
    }

    pub(super) fn count_towards_busy_hours(&mut self, step: CalendarStep) {
        let has_traffic = [self.last.bytes_in, self.last.bytes_out].into_iter().flatten().any(|rate| rate > 0.0);
        if has_traffic || self.hours.is_some() {
            self.hours.get_or_insert_default().add(self.last, step);
            self.hours.take_if(|hours| **hours == BusyHours::default());
        }
    }
}

/// Whether both are above 0, and neither is over twice the other.
fn is_near(one: f32, other: f32) -> bool {
    one.min(other) > 0.0 && one.max(other) <= 2.0 * one.min(other)
}

impl Default for LogReading {
    fn default() -> Self {
        Self { start: -1, end: -1, bytes: -1, leader: -1 }
    }
}
