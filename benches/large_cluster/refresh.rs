//! How long it takes to read the metadata and all lag, in a running process and in a new one.

use std::collections::BTreeSet;
use std::thread;
use std::time::{Duration, Instant};

use sandbox::{LargeCluster, PATIENCE};

use crate::common::polls::{self, Poll};
use crate::common::{API, heading, median, millis, row};
use crate::{Rig, against, cmak};

const ROUNDS: usize = 21;
const STARTS: usize = 7;

pub fn report(rig: &Rig) {
    heading("Refresh: a metadata poll and a lag poll");
    let [large, small] = [("Large", &rig.large), ("Small", &rig.small)].map(|(name, cluster)| {
        let (metadata, offsets) = time_apart(cluster);
        row(name, format!("{} + {}", millis(metadata), millis(offsets)));
        metadata + offsets
    });
    row("Large", rig.times_the_floor(large, 2.0));
    row("Large over small", against(large.div_duration_f64(small), 12.0, " times"));
}

pub fn report_start(rig: &Rig) {
    heading("Start");
    let start = |_| {
        let (setup, began) = (cmak(&rig.large), Instant::now());
        let cmak = setup.start();
        polls::wait_until_lag_is_shown(&cmak, API, rig.large.groups.len());
        let took = began.elapsed();
        // Otherwise the brokers would still be at work for this one when the next starts.
        polls::wait_for_every_source(&cmak);
        took
    };
    row("From process start to every lag shown", rig.times_the_floor(median((0..STARTS).map(start).collect()), 5.0));
}

/// The median times of a metadata poll and of a lag poll, among polls that ran alone.
fn time_apart(cluster: &LargeCluster) -> (Duration, Duration) {
    // Unequal intervals make the two drift past each other.
    let intervals = [("metadata", "1100ms"), ("lag", "1300ms"), ("configs", "24h"), ("log-dirs", "24h")];
    let setup =
        intervals.iter().fold(cmak(cluster), |setup, (key, every)| setup.flag(&format!("cmak.poll.{key}"), every));
    let cmak = setup.start();
    polls::wait_for_every_source(&cmak);
    let deadline = Instant::now() + 4 * PATIENCE;
    let mut seen = BTreeSet::new();
    loop {
        thread::sleep(Duration::from_millis(400));
        seen.extend(polls::last_polls(&cmak));
        let (metadata, offsets) = (alone(&seen, "metadata"), alone(&seen, "offsets"));
        if metadata.len().min(offsets.len()) >= ROUNDS {
            return (median(metadata), median(offsets));
        }
        assert!(Instant::now() < deadline, "too few polls ran alone; the machine is too busy");
    }
}

/// The times of a source's polls that overlapped no other. The newest is left out, as what overlaps it may still run.
fn alone(seen: &BTreeSet<(String, Poll)>, source: &str) -> Vec<Duration> {
    let (own, others): (Vec<_>, Vec<_>) = seen.iter().partition(|(name, _)| name == source);
    let apart = |a: &Poll, b: &Poll| a.began + a.took < b.began || b.began + b.took < a.began;
    let settled = own.iter().rev().skip(1).map(|(_, poll)| poll);
    settled.filter(|poll| others.iter().all(|(_, other)| apart(poll, other))).map(|poll| poll.took).collect()
}
