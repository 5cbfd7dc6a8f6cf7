//! How fast a group's commits on one topic advance.
//!
//! Commits come in steps, so the rate is an average over this stretch of time and the one before.

use std::time::Duration;

const STRETCH_SECS: f32 = 60.0;
/// Over a shorter time, one commit more or less would change the rate too much.
const MIN_SECS: f32 = 30.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CommitRate {
    /// In offsets, so transaction markers and what a reset skips count too.
    pub per_second: f64,
    /// The time that it is the average of, up to the last poll.
    pub over: Duration,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct CommitMeter {
    earlier: Stretch,
    current: Stretch,
}

#[derive(Debug, Clone, Copy, Default)]
struct Stretch {
    offsets: f32,
    secs: f32,
}

impl CommitMeter {
    /// Takes in one poll.
    pub fn after(self, offsets: i64, elapsed: Duration) -> Self {
        let current =
            Stretch { offsets: self.current.offsets + offsets as f32, secs: self.current.secs + elapsed.as_secs_f32() };
        if current.secs < STRETCH_SECS {
            Self { current, ..self }
        } else {
            Self { earlier: current, current: Stretch::default() }
        }
    }

    pub fn rate(&self) -> Option<CommitRate> {
        let secs = self.earlier.secs + self.current.secs;
        (secs >= MIN_SECS).then(|| CommitRate {
            per_second: f64::from(self.earlier.offsets + self.current.offsets) / f64::from(secs),
            over: Duration::from_secs_f32(secs),
        })
    }
}
