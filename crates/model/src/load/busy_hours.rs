//! A partition's busiest hour on each of the last days.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::ByteRates;

const HOUR_SECONDS: f32 = 3600.0;
/// Today and the three days before it.
const DAYS: usize = 4;

/// How far the present hour has come. An hour is 60 minutes of measuring, so one with a restart in it is whole too.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Calendar {
    /// Since 1970.
    day: u64,
    seconds: f32,
}

/// What one poll adds.
#[derive(Clone, Copy)]
pub struct CalendarStep {
    seconds: f32,
    new_days: usize,
    /// The length of the hour that this poll ends.
    ended_hour: Option<f32>,
}

/// Each pair is bytes in and bytes out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BusyHours {
    /// The bytes of the present hour.
    hour: [f32; 2],
    /// The highest rate over an hour, for each day from today back.
    peaks: [[f32; 2]; DAYS],
}

impl Calendar {
    pub fn after(self, seconds: Option<f64>, now: Option<SystemTime>) -> (Self, CalendarStep) {
        let since_1970 = now.and_then(|now| now.duration_since(SystemTime::UNIX_EPOCH).ok());
        let day = since_1970.map_or(self.day, |time| time.as_secs() / 86_400);
        let seconds = seconds.unwrap_or(0.0) as f32;
        let ended_hour = Some(self.seconds + seconds).filter(|&so_far| so_far >= HOUR_SECONDS);
        let new_days = day.saturating_sub(self.day).min(DAYS as u64) as usize;
        let next = Self { day, seconds: if ended_hour.is_some() { 0.0 } else { self.seconds + seconds } };
        (next, CalendarStep { seconds, new_days, ended_hour })
    }
}

impl BusyHours {
    pub fn add(&mut self, rates: ByteRates, step: CalendarStep) {
        self.peaks.rotate_right(step.new_days);
        self.peaks[..step.new_days].fill([0.0; 2]);
        for (index, rate) in [rates.bytes_in, rates.bytes_out].into_iter().enumerate() {
            self.hour[index] += rate.unwrap_or(0.0) * step.seconds;
            if let Some(seconds) = step.ended_hour {
                self.peaks[0][index] = self.peaks[0][index].max(self.hour[index] / seconds);
                self.hour[index] = 0.0;
            }
        }
    }

    pub fn highest(&self) -> ByteRates {
        let highest = |index: usize| self.peaks.iter().map(|day| day[index]).reduce(f32::max);
        ByteRates { bytes_in: highest(0), bytes_out: highest(1) }
    }
}
