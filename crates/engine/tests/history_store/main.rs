//! The charts' values and the timeline, from made-up snapshots and days.

mod authors;
mod charts;
#[path = "../../../../benches/large_cluster/history.rs"]
mod day;
mod events;

use std::time::{Duration, SystemTime};

use cmak_engine::history::{HistoryStore, SeriesMetric, SeriesSubject, SeriesValue};
use cmak_model::{PartialResult, Polled};

/// So many seconds after the start of some day.
fn at(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(20_000 * 86_400 + seconds)
}

fn read_at<T>(data: T, seconds: u64) -> Polled<T> {
    Polled::read(PartialResult::complete(data), at(seconds), Duration::ZERO)
}

/// Records a value in each of so many hours, as a running cmak does.
fn record_hours(history: &HistoryStore, from: SystemTime, hours: u64) {
    for now in (0..hours).map(|hour| from + Duration::from_hours(hour)) {
        history.record("c", now, |aggregator| {
            aggregator.peak(SeriesSubject::Cluster, SeriesMetric::Lag, SeriesValue::exact(1.0))
        });
        history.flush_all(now);
    }
}
