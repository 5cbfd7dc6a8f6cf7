//! A line chart over time, drawn on the server. Where nothing is known the line breaks; it never drops to zero.

use std::time::{Duration, SystemTime};

use askama::Template;

use crate::web::pages::parts::format;

const WIDTH: f64 = 600.0;
const HEIGHT: f64 = 100.0;

#[derive(Template)]
#[template(path = "metrics/chart.html")]
pub struct Chart {
    title: &'static str,
    latest: String,
    range: String,
    from: String,
    to: String,
    /// The SVG paths through the values that are whole, and through those that are only lower bounds.
    exact: String,
    at_least: String,
    slots: Vec<Slot>,
}

/// The strip that tells one sample's time and value when it is pointed at.
struct Slot {
    x: f64,
    width: f64,
    title: String,
    gap: bool,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub at: SystemTime,
    pub value: Option<f64>,
    pub complete: bool,
}

/// What a chart's lower edge stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Floor {
    Zero,
    /// For a count, which grows by a tiny part of itself.
    Least,
}

impl Chart {
    /// `samples` are in order of time, and should be `period` apart.
    pub fn new(
        title: &'static str,
        samples: &[Sample],
        period: Duration,
        floor: Floor,
        words: impl Fn(f64) -> String,
    ) -> Self {
        let values = || samples.iter().filter_map(|sample| sample.value);
        let low = values().reduce(f64::min).filter(|_| floor == Floor::Least).unwrap_or(0.0);
        let high = values().fold(low, f64::max);
        let [first, last] =
            [samples.first(), samples.last()].map(|end| end.map_or(SystemTime::UNIX_EPOCH, |end| end.at));
        let seconds = |at: SystemTime| at.duration_since(first).unwrap_or_default().as_secs_f64();
        let x = |at| if last > first { WIDTH * seconds(at) / seconds(last) } else { WIDTH };
        let y = |value: f64| if high > low { HEIGHT * (high - value) / (high - low) } else { HEIGHT };
        let said = |sample: &Sample| match sample.value {
            Some(value) => format!("{}{}", if sample.complete { "" } else { "≥ " }, words(value)),
            None => "unknown".to_owned(),
        };

        let (mut exact, mut at_least, mut slots) = (String::new(), String::new(), Vec::new());
        for (index, sample) in samples.iter().enumerate() {
            let (before, after) = (index.checked_sub(1).map(|index| &samples[index]), samples.get(index + 1));
            let halfway = |other: &Sample| x(other.at).midpoint(x(sample.at));
            let (left, right) = (before.map_or(0.0, halfway), after.map_or(WIDTH, halfway));
            let title = format!("{} {}", format::clock(sample.at), said(sample));
            slots.push(Slot { x: left, width: right - left, title, gap: sample.value.is_none() });

            let Some(value) = sample.value else { continue };
            // Samples are also missing where cmak itself stood still.
            let joined = before.is_some_and(|before| {
                let apart = sample.at.duration_since(before.at).unwrap_or_default();
                before.value.is_some() && before.complete == sample.complete && apart < period * 3
            });
            let point = format!("{:.1} {:.1}", x(sample.at), y(value));
            // A line of next to no length shows as a dot.
            let step = if joined { format!("L{point}") } else { format!("M{point}h.1") };
            if sample.complete { &mut exact } else { &mut at_least }.push_str(&step);
        }
        Self {
            title,
            latest: samples.last().map(said).unwrap_or_default(),
            range: if high > low { format!("{} to {}", words(low), words(high)) } else { words(low) },
            from: format::clock(first),
            to: format!("{} UTC", format::clock(last)),
            exact,
            at_least,
            slots,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_breaks_at_failures_pauses_and_partial_sums() {
        let samples = [(0, Some(0), true), (1, Some(4), true), (2, None, true), (3, Some(2), true)]
            .into_iter()
            .chain([(7, Some(2), true), (8, Some(1), false), (9, Some(1), false), (10, Some(4), true)])
            .map(|(seconds, value, complete): (u64, Option<i32>, bool)| Sample {
                at: SystemTime::UNIX_EPOCH + Duration::from_secs(seconds),
                value: value.map(f64::from),
                complete,
            });
        let draw = |samples: &[Sample]| Chart::new("", samples, Duration::from_secs(1), Floor::Zero, format::rate);
        let chart = draw(&samples.collect::<Vec<_>>());
        assert_eq!(chart.exact, "M0.0 100.0h.1L60.0 0.0M180.0 50.0h.1M420.0 50.0h.1M600.0 0.0h.1");
        assert_eq!(chart.at_least, "M480.0 75.0h.1L540.0 75.0");
        assert_eq!((&*chart.slots[2].title, &*chart.slots[5].title), ("00:00:02 unknown", "00:00:08 ≥ 1.00"));
        assert!(draw(&[]).render().unwrap().contains("No readings."));
    }
}
