//! Where times lie, and the round times of the reader's zone that are labelled.

use std::time::{Duration, SystemTime};

use super::window::TimeWindow;
use crate::ui::parts::format;
use crate::web::zone;

/// In the units of the paths, which the browser stretches.
pub const WIDTH: u32 = 1000;
const MIN_SPAN: Duration = Duration::from_secs(10);
/// With more, labels would touch on a phone.
const MAX_STEPS: i64 = 4;
const DAY: i64 = 86_400;
const STEPS: [i64; 16] = [5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, DAY];

pub struct TimeAxis {
    pub window: TimeWindow,
}

pub struct TimeTick {
    pub x: u32,
    pub label: String,
}

impl TimeAxis {
    pub fn new(from: SystemTime, to: SystemTime) -> Self {
        Self { window: TimeWindow { from: from.min(to - MIN_SPAN), to } }
    }

    pub fn x(&self, at: SystemTime) -> u32 {
        let since_start = |at: SystemTime| at.duration_since(self.window.from).unwrap_or_default().as_secs_f64();
        ((f64::from(WIDTH) * since_start(at) / since_start(self.window.to)).round() as u32).min(WIDTH)
    }

    pub fn first_second(&self) -> i64 {
        second_of(self.window.from)
    }

    pub fn last_second(&self) -> i64 {
        second_of(self.window.to)
    }

    pub fn zone_name(&self) -> String {
        zone::current().iana_name().unwrap_or("UTC").to_owned()
    }

    pub fn ticks(&self) -> Vec<TimeTick> {
        let start = jiff::Timestamp::try_from(self.window.from).unwrap_or_default();
        let offset = i64::from(zone::current().to_offset(start).seconds());
        let (step, seconds) = round_seconds(self.first_second(), self.last_second(), offset);
        let tick = |second: i64| {
            let at = SystemTime::UNIX_EPOCH + Duration::from_secs(second.unsigned_abs());
            let pattern = match step {
                _ if format::clock(at) == "00:00:00" || step >= DAY => "%b %-d",
                ..60 => "%H:%M:%S",
                _ => "%H:%M",
            };
            TimeTick { x: self.x(at), label: format::in_zone(at, pattern) }
        };
        seconds.into_iter().map(tick).collect()
    }
}

impl TimeTick {
    pub fn percent(&self) -> f64 {
        f64::from(self.x * 100) / f64::from(WIDTH)
    }
}

/// Since 1970.
pub fn second_of(at: SystemTime) -> i64 {
    at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs().cast_signed()
}

/// A step, and the seconds from `first` to `last` that are multiples of it in a zone that is `offset` ahead of UTC.
fn round_seconds(first: i64, last: i64, offset: i64) -> (i64, Vec<i64>) {
    let span = last - first;
    let step = STEPS.into_iter().find(|step| step * MAX_STEPS >= span).unwrap_or((span / MAX_STEPS / DAY + 1) * DAY);
    let start = first + (-first - offset).rem_euclid(step);
    (step, (start..=last).step_by(step as usize).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[tokio::test]
    async fn ticks_are_round_in_the_readers_zone() {
        // 2026-01-01 00:00:00 UTC
        let at = |second: u64| SystemTime::UNIX_EPOCH + Duration::from_secs(1_767_225_600 + second);
        for (name, from, to, expected) in [
            ("UTC", 61, 100, "00:01:10, 00:01:20, 00:01:30, 00:01:40"),
            ("UTC", 420, 4020, "00:15, 00:30, 00:45, 01:00"),
            ("UTC", 3600, 90_000, "06:00, 12:00, 18:00, Jan 2"),
            ("Asia/Kolkata", 0, 21_600, "06:00, 08:00, 10:00"),
            ("America/New_York", 0, 86_400, "Jan 1, 06:00, 12:00, 18:00"),
        ] {
            let ticks = async { TimeAxis::new(at(from), at(to)).ticks() };
            let ticks = zone::scope(zone::named(name).unwrap(), ticks).await;
            assert_eq!(Vec::from_iter(ticks.into_iter().map(|tick| tick.label)).join(", "), expected, "{name}");
        }
    }

    proptest! {
        #[test]
        fn any_span_has_a_few_round_ticks(first in 0..2_000_000_000_i64, power in 1.0..7.0_f64, quarters in -48..56_i64) {
            let (last, offset) = (first + 10_f64.powf(power) as i64, quarters * 900);
            let (step, seconds) = round_seconds(first, last, offset);
            prop_assert!((1..=5).contains(&seconds.len()));
            prop_assert!(seconds.iter().all(|second| (first..=last).contains(second) && (second + offset) % step == 0));
        }
    }
}
