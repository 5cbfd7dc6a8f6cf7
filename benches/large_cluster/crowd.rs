//! Fifty clients that load pages without a pause.

use std::collections::BTreeMap;
use std::thread;
use std::time::Instant;

use sandbox::{Cmak, LargeCluster};

use crate::common::{heading, millis, row};
use crate::serving::MINUTE;

const CLIENTS: usize = 50;

/// `quiet` holds the requests of each kind that Kafka got in a minute with nobody looking.
pub fn report(cmak: &Cmak, large: &LargeCluster, quiet: &BTreeMap<String, usize>) {
    heading("50 clients for a minute");
    let (pages, began) = (crate::pages(large), Instant::now());
    large.cluster.take_request_counts();
    let client = |number: usize| {
        let paths = pages.iter().cycle().skip(number).take_while(|_| began.elapsed() < MINUTE);
        let load = |(_, path): &(_, String)| {
            let began = Instant::now();
            let response = cmak.request("GET", path).header("accept-encoding", "gzip").try_send();
            (response.is_ok_and(|response| response.status == 200), began.elapsed())
        };
        paths.map(load).collect::<Vec<_>>()
    };
    let mut loads: Vec<_> = thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|number| scope.spawn(move || client(number))).collect();
        clients.into_iter().flat_map(|client| client.join().expect("a client")).collect()
    });
    let busy = large.cluster.take_request_counts();

    loads.sort_by_key(|&(_, took)| took);
    let errors = loads.iter().filter(|(is_fine, _)| !is_fine).count();
    row("Pages", format!("{}, of which {errors} failed ({})", loads.len(), verdict(errors == 0)));
    let percentile = |percent: usize| millis(loads[loads.len() * percent / 100].1);
    row("Median, 99th percentile", format!("{}, {}", percentile(50), percentile(99)));
    // A poll on the edge of a minute may fall on either side of it.
    let one_round = large.cluster.broker_ids().len();
    let grew = |(kind, count): (&String, &usize)| *count > quiet.get(kind).unwrap_or(&0) + one_round;
    let [before, after] = [quiet, &busy].map(|counts| counts.values().sum::<usize>());
    let is_level = !busy.iter().any(grew);
    row("Requests to Kafka", format!("{after}, against {before} with nobody looking ({})", verdict(is_level)));
    if !is_level {
        println!("  {quiet:?}\n  {busy:?}");
    }
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}
