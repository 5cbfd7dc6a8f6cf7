//! Following cmak's polls through the freshness that its API reports.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use sandbox::{Cmak, PATIENCE};

use super::{API, items};

/// These cost the brokers enough to slow one another down.
pub const HEAVY_SOURCES: [&str; 4] = ["metadata", "offsets", "topic configs", "log dirs"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Poll {
    pub began: Timestamp,
    pub took: Duration,
}

/// Returns once each source has finished a poll.
pub fn wait_for_every_source(cmak: &Cmak) {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let polls = last_polls(cmak);
        if HEAVY_SOURCES.iter().all(|source| polls.contains_key(*source)) {
            return;
        }
        assert!(Instant::now() < deadline, "the polls do not end: {:?}", cmak.get(API));
        thread::sleep(Duration::from_millis(200));
    }
}

/// A poll that failed in part would be quicker than a real one, so any problem ends the benchmark.
pub fn last_polls(cmak: &Cmak) -> BTreeMap<String, Poll> {
    let cluster = cmak.get(API).json();
    let polls = items(&cluster["freshness"]["sources"]).iter().filter_map(|source| {
        let name = source["name"].as_str().filter(|name| HEAVY_SOURCES.contains(name))?;
        assert!(source["failure"].is_null() && items(&source["problems"]).is_empty(), "{source}");
        let began = source["readAt"].as_str()?.parse().expect("readAt is a time");
        Some((name.to_owned(), Poll { began, took: Duration::from_millis(source["tookMillis"].as_u64()?) }))
    });
    polls.collect()
}

/// Waits until so many groups lag and none has unknown lag. It looks often, since it is timed.
pub fn wait_until_lag_is_shown(cmak: &Cmak, api: &str, groups: usize) {
    let deadline = Instant::now() + PATIENCE;
    let count =
        |filter: &str| cmak.get(&format!("{api}/groups?size=1&show={filter}")).json()["page"]["matching"].clone();
    while count("lagging") != groups || count("unknown-lag") != 0 {
        assert!(Instant::now() < deadline, "the lag never showed: {:?}", cmak.get(api));
        thread::sleep(Duration::from_millis(10));
    }
}
