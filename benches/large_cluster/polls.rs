//! Following cmak's polls through the freshness that its API reports.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use sandbox::{Cmak, CmakBuilder, PATIENCE};

use crate::{API, items, median};

const ROUNDS: usize = 21;
/// These cost the brokers enough to slow one another down.
const HEAVY_SOURCES: [&str; 4] = ["metadata", "offsets", "topic configs", "log dirs"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Poll {
    began: Timestamp,
    took: Duration,
}

/// The median times of a metadata poll and of an offsets poll, among polls that ran alone.
pub fn time_apart(setup: CmakBuilder) -> (Duration, Duration) {
    // Unequal intervals make the two drift past each other.
    let cmak = setup
        .flag("cmak.poll.metadata", "1300ms")
        .flag("cmak.poll.lag", "1700ms")
        .flag("cmak.poll.configs", "24h")
        .flag("cmak.poll.log-dirs", "24h")
        .start();
    wait_for_every_source(&cmak);
    let deadline = Instant::now() + 4 * PATIENCE;
    let mut seen = BTreeSet::new();
    loop {
        thread::sleep(Duration::from_millis(400));
        seen.extend(last_polls(&cmak).into_iter().filter(|(source, _)| HEAVY_SOURCES.contains(&source.as_str())));
        let (metadata, offsets) = (alone(&seen, "metadata"), alone(&seen, "offsets"));
        if metadata.len().min(offsets.len()) >= ROUNDS {
            return (median(metadata), median(offsets));
        }
        assert!(Instant::now() < deadline, "too few polls ran alone; the machine is too busy");
    }
}

/// Returns once each source has finished another poll, or its first if cmak has only just started.
pub fn wait_for_every_source(cmak: &Cmak) {
    let deadline = Instant::now() + PATIENCE;
    let before = last_polls(cmak);
    let is_starting = !before.contains_key("topic configs");
    loop {
        thread::sleep(Duration::from_millis(500));
        let now = last_polls(cmak);
        let is_new =
            |source: &&str| now.get(*source).is_some_and(|poll| is_starting || before.get(*source) != Some(poll));
        if HEAVY_SOURCES.iter().all(is_new) {
            return;
        }
        assert!(Instant::now() < deadline, "the polls have stopped: {:?}", cmak.get(API));
    }
}

/// A poll that failed in part would be quicker than a real one, so any problem ends the benchmark.
fn last_polls(cmak: &Cmak) -> BTreeMap<String, Poll> {
    let cluster = cmak.get(API).json();
    let polls = items(&cluster["freshness"]["sources"]).iter().filter_map(|source| {
        assert!(source["failure"].is_null() && items(&source["problems"]).is_empty(), "{source}");
        let began = source["readAt"].as_str()?.parse().expect("readAt is a time");
        Some((
            source["name"].as_str()?.to_owned(),
            Poll { began, took: Duration::from_millis(source["tookMillis"].as_u64()?) },
        ))
    });
    polls.collect()
}

/// The times of a source's polls that overlapped no other. The newest is left out, as what overlaps it may still run.
fn alone(seen: &BTreeSet<(String, Poll)>, source: &str) -> Vec<Duration> {
    let (own, others): (Vec<_>, Vec<_>) = seen.iter().partition(|(name, _)| name == source);
    let apart = |a: &Poll, b: &Poll| a.began + a.took < b.began || b.began + b.took < a.began;
    let settled = own.iter().rev().skip(1).map(|(_, poll)| poll);
    settled.filter(|poll| others.iter().all(|(_, other)| apart(poll, other))).map(|poll| poll.took).collect()
}
