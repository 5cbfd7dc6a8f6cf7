//! Reading every topic's meters over JMX, and what that does to the polls and pages meanwhile.

use std::collections::BTreeSet;
use std::time::Instant;

use sandbox::{Cmak, PATIENCE};

use crate::common::{API, CLUSTER, heading, items, median, millis, pages, polls, row, system};
use crate::{Rig, cmak};

pub fn report(rig: &Rig) {
    heading("JMX, with lag read every second");
    let large = &rig.large;
    let mut setup = cmak(large).flag("cmak.poll.lag", "1s").flag(&format!("cmak.clusters.{CLUSTER}.jmx.enabled"), true);
    for (broker, port) in &large.jmx_ports {
        setup = setup.flag(&format!("cmak.clusters.{CLUSTER}.jmx.ports.{broker}"), port.number());
    }
    let (began, cmak) = (Instant::now(), setup.start());
    polls::wait_until_lag_is_shown(&cmak, API, large.groups.len());
    row("From process start to every lag shown", millis(began.elapsed()));

    let (mut lag_polls, mut loads) = (BTreeSet::new(), Vec::new());
    while !has_every_rate(&cmak, large.topics.len()) {
        assert!(began.elapsed() < 4 * PATIENCE, "the topics' rates never showed: {:?}", cmak.get(API));
        lag_polls.extend(polls::last_polls(&cmak).remove("offsets"));
        loads.push(pages::time(&cmak, &format!("/clusters/{CLUSTER}/topics")));
        std::thread::sleep(std::time::Duration::from_millis(200));
    }
    row("From process start to every topic's rates", millis(began.elapsed()));
    let lag_polls: Vec<_> = lag_polls.iter().map(|poll| poll.took).collect();
    for (name, times) in [("Lag polls meanwhile", lag_polls), ("The topic list meanwhile", loads)] {
        let (count, slowest) = (times.len(), times.iter().copied().max().unwrap_or_default());
        row(name, format!("median {} and slowest {}, of {count}", millis(median(times)), millis(slowest)));
    }
    row("Peak memory", system::peak_megabytes(&cmak).1);
}

/// Topics without a rate sort last, so the last one tells.
fn has_every_rate(cmak: &Cmak, topics: usize) -> bool {
    let last = cmak.get(&format!("{API}/topics?q=topic-&sort=bytesIn&size=1&page={topics}")).json();
    items(&last["topics"])[0]["bytesInPerSecond"].is_number()
}
