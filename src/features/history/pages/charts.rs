//! A chart for each metric, of one subject or of several brokers.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use cmak_engine::history::{MINUTE, POLL_STEP, SeriesMetric, SeriesValue, TimeSeries};

use crate::app::OwnedSeriesSubject;
use crate::ui::{AxisMinimum, ChartData, ChartSample, ChartSeries, ChartUnit, TimeWindow};

/// A subject's series, with its name in the legend.
pub type NamedSeries = (String, TimeSeries);

/// `subjects` were read together, and `subject` is any one of them.
pub fn data(subject: &OwnedSeriesSubject, subjects: &[NamedSeries], window: TimeWindow) -> Vec<ChartData> {
    let chart = |metric: SeriesMetric| {
        let (title, note) = title_and_note(subject, metric);
        let (period, series) = by_poll(subjects, metric, window).unwrap_or_else(|| by_minute(subjects, metric));
        ChartData { title, note, unit: unit(metric), minimum: AxisMinimum::Zero, period, series }
    };
    subjects.iter().take(1).flat_map(|(_, series)| &series.measures).map(|(metric, _)| chart(*metric)).collect()
}

fn by_minute(subjects: &[NamedSeries], metric: SeriesMetric) -> (Duration, Vec<ChartSeries>) {
    // The minute under way may not have had its poll yet, which is no gap.
    let awaits_poll = subjects.iter().all(|(_, series)| series.of(metric).last() == Some(&None));
    let line = |(name, series): &NamedSeries| {
        let mut samples: Vec<_> = minutes(series, metric).map(|(at, value)| sample(at, value)).collect();
        if awaits_poll {
            samples.pop();
        }
        ChartSeries { name: name.clone(), samples }
    };
    (MINUTE, subjects.iter().map(line).collect())
}

/// `None` unless the single polls are still at hand for each minute of the window that has a value.
fn by_poll(subjects: &[NamedSeries], metric: SeriesMetric, window: TimeWindow) -> Option<(Duration, Vec<ChartSeries>)> {
    let mut times = BTreeSet::<SystemTime>::new();
    for (_, series) in subjects {
        times.extend(series.polls.iter().filter(|poll| poll.metric == metric).map(|poll| poll.at));
    }
    let lacks_polls = |(at, value): (SystemTime, Option<SeriesValue>)| {
        value.is_some() && at + MINUTE > window.from && at <= window.to && times.range(at..at + MINUTE).next().is_none()
    };
    if subjects.iter().any(|(_, series)| minutes(series, metric).any(lacks_polls)) {
        return None;
    }
    let line = |(name, series): &NamedSeries| {
        let read_at = |at: SystemTime| series.polls.iter().find(|poll| poll.metric == metric && poll.at == at);
        let samples = times.iter().map(|&at| sample(at, read_at(at).map(|poll| poll.value)));
        ChartSeries { name: name.clone(), samples: samples.collect() }
    };
    Some((usual_interval(&times), subjects.iter().map(line).collect()))
}

/// The median. Every source is sampled at least once in a minute.
fn usual_interval(times: &BTreeSet<SystemTime>) -> Duration {
    let pairs = times.iter().zip(times.iter().skip(1));
    let mut intervals: Vec<_> = pairs.filter_map(|(earlier, later)| later.duration_since(*earlier).ok()).collect();
    intervals.sort_unstable();
    // The first two samples of a slow source may lie just before and after the turn of a minute.
    let median = intervals.get(intervals.len() / 2).filter(|_| intervals.len() > 1);
    median.map_or(MINUTE, |median| (*median).clamp(POLL_STEP, MINUTE))
}

fn minutes(series: &TimeSeries, metric: SeriesMetric) -> impl Iterator<Item = (SystemTime, Option<SeriesValue>)> {
    series.of(metric).iter().zip(0_u32..).map(move |(value, minute)| (series.start + MINUTE * minute, *value))
}

fn sample(at: SystemTime, value: Option<SeriesValue>) -> ChartSample {
    ChartSample { at, value: value.map(|value| value.amount), complete: value.is_none_or(|value| value.exact) }
}

fn title_and_note(subject: &OwnedSeriesSubject, metric: SeriesMetric) -> (&'static str, &'static str) {
    const MESSAGES_IN: &str = "Messages in, from offsets";
    match (metric, subject) {
        (SeriesMetric::Rate, OwnedSeriesSubject::Broker(_)) => (MESSAGES_IN, "as leader"),
        (SeriesMetric::Rate, _) => (MESSAGES_IN, ""),
        (SeriesMetric::Size, OwnedSeriesSubject::Topic(_)) => ("Size", "the leaders' replicas"),
        (SeriesMetric::Size, _) => ("On disk", "all replicas"),
        (SeriesMetric::Lag, OwnedSeriesSubject::Cluster) => ("Lag", "all groups together"),
        (SeriesMetric::Lag, OwnedSeriesSubject::Topic(_)) => ("Lag", "of the group furthest behind"),
        (SeriesMetric::Lag, _) => ("Lag", "records"),
        (SeriesMetric::UnderReplicated, OwnedSeriesSubject::Broker(_)) => ("Out of sync", "replicas"),
        (SeriesMetric::UnderReplicated, _) => ("Under-replicated", "partitions"),
        (SeriesMetric::Offline, _) => ("Offline", "partitions"),
        (SeriesMetric::Leaders, _) => ("Leaders", "partitions"),
    }
}

fn unit(metric: SeriesMetric) -> ChartUnit {
    match metric {
        SeriesMetric::Rate => ChartUnit::PerSecond,
        SeriesMetric::Size => ChartUnit::Bytes,
        _ => ChartUnit::Count,
    }
}
