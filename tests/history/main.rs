//! The charts' values and the timeline: made-up snapshots and days, and real brokers changed by Kafka's own tools.

mod charts;
mod damage;
#[path = "../../benches/large_cluster/history.rs"]
mod day;
mod events;
#[path = "../../src/model/fixtures.rs"]
mod fixtures;
#[allow(dead_code)]
#[path = "../kafka/html.rs"]
mod html;
mod kafka;
#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../kafka/support.rs"]
mod support;

use std::time::{Duration, SystemTime};

// The fixtures find the model here.
use cmak::model::*;

/// So many seconds after the start of some day.
fn at(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(20_000 * 86_400 + seconds)
}

fn read_at<T>(data: T, seconds: u64) -> Part<T> {
    Part::read(Partial::complete(data), at(seconds), Duration::ZERO)
}
