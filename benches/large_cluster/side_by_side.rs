//! Each page's time on the large cluster over its time on the small one, between polls and during them.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use sandbox::{Cluster, Cmak, CmakBuilder, LargeCluster};

use crate::common::polls::{self, Poll};
use crate::common::{heading, median, millis, pages, row};
use crate::{Rig, against};

/// Each page is loaded until this many of its loads began during a poll.
const LOADS_DURING: usize = 15;
const TIME_LIMIT: Duration = Duration::from_secs(180);

/// One page on one cluster.
struct Timing {
    name: &'static str,
    between: Duration,
    during: Duration,
    kilobytes: f64,
}

pub fn report(rig: &Rig) {
    heading("Pages: small, large, and their ratio; the same during a refresh; size before gzip");
    let [large, small] = rig.with_history(Cluster::bootstrap_servers).map(time_pages);
    let (mut worst, mut worst_during, mut heaviest) = (0.0_f64, 0.0_f64, 0.0_f64);
    for (small, large) in small.iter().zip(&large) {
        let pair = |small: Duration, large: Duration, worst: &mut f64| {
            let ratio = large.div_duration_f64(small);
            *worst = worst.max(ratio);
            format!("{:>9}{:>9}{ratio:>5.1}", millis(small), millis(large))
        };
        let between = pair(small.between, large.between, &mut worst);
        let during = pair(small.during, large.during, &mut worst_during);
        heaviest = heaviest.max(large.kilobytes);
        row(large.name, format!("{between}  {during}{:>7.0} kB", large.kilobytes));
    }
    row("Worst ratio", against(worst, 3.0, " times"));
    row("Worst ratio during a refresh", against(worst_during, 3.0, " times"));
    row("Largest page", against(heaviest, 100.0, " kB"));
}

/// The polls come every second. The pages come in a random order, so a page seldom follows itself on the same snapshot.
fn time_pages((cluster, setup): (&LargeCluster, CmakBuilder)) -> Vec<Timing> {
    let cmak = setup.flag("cmak.poll.metadata", "1s").flag("cmak.poll.lag", "1s").start();
    polls::wait_for_every_source(&cmak);
    let all = crate::pages(cluster);
    let (began, mut polls) = (Instant::now(), BTreeSet::new());
    let mut loads = vec![Vec::new(); all.len()];
    let mut random = fastrand::Rng::with_seed(1);
    loop {
        let turn = Instant::now();
        while turn.elapsed() < Duration::from_millis(400) {
            // In a fixed order, the pages that follow a slow one would seldom meet a poll.
            let index = random.usize(..all.len());
            loads[index].push((Timestamp::now(), pages::time(&cmak, &all[index].1)));
        }
        polls.extend(refreshes(&cmak));
        let is_during = |at: Timestamp| polls.iter().any(|poll: &Poll| poll.began <= at && at < poll.began + poll.took);
        if loads.iter().all(|loads| loads.iter().filter(|(at, _)| is_during(*at)).count() >= LOADS_DURING) {
            let timing = |((name, path), loads): (&(&'static str, String), &Vec<(Timestamp, Duration)>)| {
                let [between, during] = [false, true].map(|during| {
                    median(loads.iter().filter(|(at, _)| is_during(*at) == during).map(|&(_, took)| took).collect())
                });
                Timing { name, between, during, kilobytes: pages::kilobytes(&cmak, path) }
            };
            return all.iter().zip(&loads).map(timing).collect();
        }
        assert!(began.elapsed() < TIME_LIMIT, "too few loads met a poll");
    }
}

fn refreshes(cmak: &Cmak) -> impl Iterator<Item = Poll> {
    let is_refresh = |(source, _): &(String, Poll)| source == "metadata" || source == "offsets";
    polls::last_polls(cmak).into_iter().filter(is_refresh).map(|(_, poll)| poll)
}
