//! A series as SVG paths, and as the values that `static/charts.js` reads out.

use std::fmt::Write;
use std::ops::Range;

use super::data::{ChartSample, ChartSeries};
use super::time_axis::{TimeAxis, WIDTH};
use super::value_axis::{ChartUnit, HEIGHT, ValueAxis};

pub struct Line {
    pub name: String,
    pub latest: String,
    /// The paths through the values that are whole, and through those that are only lower bounds.
    pub exact: String,
    pub at_least: String,
    /// Each point's value in words, as [`packed`].
    pub values: String,
}

/// Where a chart's samples are drawn.
pub struct Layout<'a> {
    pub times: &'a TimeAxis,
    pub values: &'a ValueAxis,
    /// Each point's samples. It stands for their highest, so that no spike is lost.
    pub points: &'a [Range<usize>],
}

impl Line {
    pub fn new(series: &ChartSeries, unit: ChartUnit, layout: &Layout<'_>) -> Self {
        let samples = &series.samples;
        let shown: Vec<_> = layout.points.iter().map(|indexes| highest(samples, indexes.clone())).collect();
        let is_unbroken = |pair: &[ChartSample]| pair[0].value.is_some() && pair[0].complete == pair[1].complete;
        let mut exact = String::new();
        let mut at_least = String::new();
        let mut before = None;
        for (position, &point) in shown.iter().enumerate() {
            let Some((index, value)) = point else { continue };
            let x = layout.times.x(samples[index].at);
            let y = layout.values.y(value);
            let joined_to =
                before.replace((index, y)).filter(|&(from, _)| samples[from..=index].windows(2).all(is_unbroken));
            let path = if samples[index].complete { &mut exact } else { &mut at_least };
            let _ = match joined_to {
                Some((_, level)) if level == y => write!(path, "H{x}"),
                Some(_) => write!(path, "L{x} {y}"),
                // A line of next to no length shows as a dot.
                None => write!(path, "M{x} {y}h.1"),
            };
            // The last reading holds until the next one is due.
            if position + 1 == shown.len() && samples[index..].iter().all(|sample| sample.value.is_some()) {
                let _ = write!(path, "H{WIDTH}");
            }
        }
        let values = packed(shown.iter().map(|point| label(point.map(|(index, _)| &samples[index]), unit)));
        Self { name: series.name.clone(), latest: label(samples.last(), unit), exact, at_least, values }
    }
}

/// The path around the times at which no series has a value.
pub fn gaps(series: &[ChartSeries], layout: &Layout<'_>) -> String {
    let Some(ChartSeries { samples, .. }) = series.first() else { return String::new() };
    let mut gaps = Vec::<Range<usize>>::new();
    for indexes in layout.points {
        let mut unknown = indexes.clone().filter(|&index| series.iter().all(|one| one.samples[index].value.is_none()));
        let Some(start) = unknown.next() else { continue };
        let end = unknown.next_back().unwrap_or(start) + 1;
        match gaps.last_mut().filter(|last| last.end == start) {
            Some(last) => last.end = end,
            None => gaps.push(start..end),
        }
    }
    let x = |index: usize| samples.get(index).map_or(WIDTH, |sample| layout.times.x(sample.at));
    gaps.iter().fold(String::new(), |mut path, gap| {
        let _ = write!(path, "M{} 0v{HEIGHT}H{}V0z", x(gap.start), x(gap.end));
        path
    })
}

/// Cuts the indexes of `count` samples into no more than `most` ranges.
pub fn points(count: usize, most: usize) -> Vec<Range<usize>> {
    let size = count.div_ceil(most).max(1);
    (0..count).step_by(size).map(|start| start..count.min(start + size)).collect()
}

/// Joins items with `|`. One that equals the one before it is left empty.
pub fn packed(items: impl Iterator<Item = String>) -> String {
    let mut before = None;
    let items =
        items.map(|item| if before.replace(item.clone()).as_ref() == Some(&item) { String::new() } else { item });
    items.collect::<Vec<_>>().join("|")
}

fn label(sample: Option<&ChartSample>, unit: ChartUnit) -> String {
    match sample {
        Some(&ChartSample { value: Some(value), complete: true, .. }) => unit.format(value),
        Some(&ChartSample { value: Some(value), .. }) => format!("≥ {}", unit.format(value)),
        _ => "unknown".to_owned(),
    }
}

/// Its index and value. Of equal ones it is the last, and there is none if all are unknown.
fn highest(samples: &[ChartSample], indexes: Range<usize>) -> Option<(usize, f64)> {
    indexes.filter_map(|index| Some((index, samples[index].value?))).max_by(|a, b| a.1.total_cmp(&b.1))
}
