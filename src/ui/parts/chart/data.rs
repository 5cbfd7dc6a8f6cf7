//! What a chart is drawn from.

use std::time::{Duration, SystemTime};

use super::value_axis::{AxisMinimum, ChartUnit};
use super::window::TimeWindow;

/// Samples that are this many periods apart have a time between them of which nothing is known.
const PAUSE_PERIODS: u32 = 3;
/// Of more series than there are colours, a chart keeps this many from each end.
const HIGHEST: usize = 6;
const LOWEST: usize = 2;

pub struct ChartData {
    pub title: &'static str,
    pub note: &'static str,
    pub unit: ChartUnit,
    pub minimum: AxisMinimum,
    /// The time that there should be between two samples.
    pub period: Duration,
    /// All have their samples at the same times, in order.
    pub series: Vec<ChartSeries>,
}

pub struct ChartSeries {
    /// Empty for a chart's only series, which needs no legend.
    pub name: String,
    pub samples: Vec<ChartSample>,
}

#[derive(Clone, Copy)]
pub struct ChartSample {
    pub at: SystemTime,
    pub value: Option<f64>,
    /// False for a lower bound.
    pub complete: bool,
}

impl ChartData {
    pub(super) fn keep_within(&mut self, window: TimeWindow) {
        for series in &mut self.series {
            series.samples.retain(|sample| sample.at + self.period > window.from && sample.at <= window.to);
        }
    }

    pub(super) fn first_known(&self) -> Option<SystemTime> {
        let first = |series: &ChartSeries| Some(series.samples.iter().find(|sample| sample.value.is_some())?.at);
        self.series.iter().filter_map(first).min()
    }

    /// Drops the samples before the window, and adds unknown ones where polls failed or cmak itself was paused.
    pub(super) fn fit(&mut self, window: TimeWindow) {
        let period = self.period.max(Duration::from_secs(1));
        let unknown = |at| ChartSample { at, value: None, complete: true };
        for series in &mut self.series {
            let mut fitted = Vec::new();
            for (index, sample) in series.samples.iter().enumerate().filter(|(_, sample)| sample.at >= window.from) {
                fitted.push(ChartSample { value: sample.value.filter(|value| value.is_finite()), ..*sample });
                let next = series.samples.get(index + 1).map_or(window.to, |next| next.at);
                if next >= sample.at + period * PAUSE_PERIODS {
                    fitted.extend([unknown(sample.at + period), unknown(next - period)]);
                }
            }
            series.samples = fitted;
        }
    }

    /// Says what it kept, if that is not all. It ranks by the known values, so a series with gaps is not taken for low.
    pub(super) fn keep_extremes(&mut self) -> Option<String> {
        let all = self.series.len();
        if all <= HIGHEST + LOWEST {
            return None;
        }
        let means = self.series.iter().enumerate().filter_map(|(index, series)| Some((index, series.mean()?)));
        let mut ranked: Vec<_> = means.collect();
        let known = ranked.len();
        let mut remarks = Vec::new();
        if known > HIGHEST + LOWEST {
            ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
            ranked.drain(HIGHEST..known - LOWEST);
            remarks.push(format!("the {HIGHEST} highest and {LOWEST} lowest of {known}"));
        }
        if known < all {
            remarks.push(format!("no readings for {} of {all}", all - known));
        }
        let mut is_kept = (0..all).map(|index| ranked.iter().any(|(kept, _)| *kept == index));
        self.series.retain(|_| is_kept.next() == Some(true));
        Some(remarks.join("; "))
    }
}

impl ChartSeries {
    pub(super) fn values(&self) -> impl Iterator<Item = f64> {
        self.samples.iter().filter_map(|sample| sample.value)
    }

    fn mean(&self) -> Option<f64> {
        let count = self.values().count();
        (count > 0).then(|| self.values().sum::<f64>() / count as f64)
    }
}
