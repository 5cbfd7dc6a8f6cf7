//! Where values lie, and the round values that are labelled.

use cmak_model::readable_bytes;

use crate::ui::parts::format;

/// In the units of the paths, which the browser stretches.
pub const HEIGHT: u32 = 200;
const WANTED_STEPS: f64 = 4.0;
const PREFIXES: [&str; 7] = ["", "k", "M", "G", "T", "P", "E"];

/// What a chart's lower edge stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AxisMinimum {
    Zero,
    /// For a count, which grows by a tiny part of itself.
    Least,
}

#[derive(Clone, Copy)]
pub enum ChartUnit {
    Count,
    PerSecond,
    Bytes,
    BytesPerSecond,
    /// From 0 to 1.
    Load,
}

/// It begins and ends at a tick.
pub struct ValueAxis {
    unit: ChartUnit,
    low: f64,
    /// One, two or five times ten to the power of `exponent`.
    step: f64,
    exponent: i32,
    steps: u32,
}

impl ChartUnit {
    pub(super) fn format(self, value: f64) -> String {
        match self {
            Self::Count => format::integer(format!("{value:.0}")),
            Self::PerSecond => format!("{}/s", format::rate(value)),
            Self::Bytes => readable_bytes(value as u64),
            Self::BytesPerSecond => format::byte_rate(value),
            Self::Load => format::load(value),
        }
    }

    fn smallest_step(self) -> f64 {
        if matches!(self, Self::Count | Self::Bytes) { 1.0 } else { 0.01 }
    }
}

impl ValueAxis {
    pub fn new(least: f64, most: f64, unit: ChartUnit) -> Self {
        let wanted = if most > least { ((most - least) / WANTED_STEPS).max(unit.smallest_step()) } else { 1.0 };
        let power = wanted.log10().floor() as i32;
        let (step, exponent) = [1.0, 2.0, 5.0]
            .into_iter()
            .map(|factor: f64| (factor * 10_f64.powi(power), power))
            .find(|(step, _)| *step >= wanted)
            .unwrap_or((10_f64.powi(power + 1), power + 1));
        let steps_below = (least / step).floor();
        let steps = ((most / step).ceil() - steps_below).max(1.0) as u32;
        Self { unit, low: steps_below * step, step, exponent, steps }
    }

    pub fn y(&self, value: f64) -> u32 {
        let part = (value - self.low) / (self.step * f64::from(self.steps));
        (f64::from(HEIGHT) * (1.0 - part)).round() as u32
    }

    /// Each tick's place and label, from the top down.
    pub fn ticks(&self) -> Vec<(u32, String)> {
        let values = (0..=self.steps).rev().map(|index| self.low + self.step * f64::from(index));
        values.map(|value| (self.y(value), self.label(value))).collect()
    }

    fn label(&self, value: f64) -> String {
        let thousands = (value.max(1.0).log10() as i32 / 3).min(6);
        // Where a prefix would take many decimals to tell two ticks apart, all digits are clearer.
        let thousands = if 3 * thousands - self.exponent > 2 { 0 } else { thousands };
        let number = short_number(value / 1000_f64.powi(thousands));
        let prefix = PREFIXES[thousands as usize];
        match self.unit {
            ChartUnit::Count => format!("{number}{prefix}"),
            ChartUnit::PerSecond => format!("{number}{prefix}/s"),
            ChartUnit::Bytes => format!("{number} {prefix}B"),
            ChartUnit::BytesPerSecond => format!("{number} {prefix}B/s"),
            ChartUnit::Load => format!("{}%", short_number(value * 100.0)),
        }
    }
}

/// With up to two decimals.
fn short_number(value: f64) -> String {
    let text = format!("{value:.2}");
    text.strip_suffix(".00").map_or_else(|| text.trim_end_matches('0').to_owned(), format::integer)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    #[test]
    fn ticks_are_round_and_have_units() {
        for (least, most, unit, expected) in [
            (0.0, 0.0, ChartUnit::Count, "1; 0"),
            (0.0, 2.0, ChartUnit::Count, "2; 1; 0"),
            (0.0, 1234.0, ChartUnit::PerSecond, "1.5k/s; 1k/s; 500/s; 0/s"),
            (0.0, 0.7, ChartUnit::PerSecond, "0.8/s; 0.6/s; 0.4/s; 0.2/s; 0/s"),
            (0.0, 3e-300, ChartUnit::BytesPerSecond, "0.01 B/s; 0 B/s"),
            (0.0, 1.1e9, ChartUnit::Bytes, "1.5 GB; 1 GB; 500 MB; 0 B"),
            (0.0, 0.13, ChartUnit::Load, "15%; 10%; 5%; 0%"),
            (
                5_000_010.0,
                5_000_090.0,
                ChartUnit::Count,
                "5,000,100; 5,000,080; 5,000,060; 5,000,040; 5,000,020; 5,000,000",
            ),
        ] {
            let labels = ValueAxis::new(least, most, unit).ticks().into_iter().map(|(_, label)| label);
            assert_eq!(Vec::from_iter(labels).join("; "), expected);
        }
    }

    proptest! {
        #[test]
        fn any_values_lie_between_a_few_distinct_ticks(least in 0..1_000_000_000_000_u64, power in -3.0..15.0_f64, from_zero: bool) {
            let least = if from_zero { 0.0 } else { least as f64 };
            let most = least + 10_f64.powf(power);
            let axis = ValueAxis::new(least, most, if from_zero { ChartUnit::PerSecond } else { ChartUnit::Count });
            let ticks = axis.ticks();
            prop_assert!((2..=6).contains(&ticks.len()));
            prop_assert_eq!((ticks[0].0, ticks[ticks.len() - 1].0), (0, HEIGHT));
            prop_assert_eq!(BTreeSet::from_iter(ticks.iter().map(|(_, label)| label)).len(), ticks.len());
            let slack = axis.step / 1000.0;
            prop_assert!(axis.low <= least + slack && most <= axis.low + axis.step * f64::from(axis.steps) + slack);
        }
    }
}
