//! Measures cmak on clusters too large to run here, whose brokers are simulated: they send generated replies over loopback
//! to the real binary. `docs/performance.md` gives the method.

#[path = "simulated/brokers.rs"]
mod brokers;
mod common;
#[path = "simulated/replies.rs"]
mod replies;

use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use brokers::Simulation;
use common::{API, heading, items, median, millis, pages, polls, row, system};
use replies::Shape;
use sandbox::Cmak;

const HUGE: Shape = Shape { brokers: 200, topics: 100_000, groups: 50_000 };
const SMALL: Shape = Shape { brokers: 3, topics: 400, groups: 200 };
const SMALL_CLUSTERS: usize = 100;
const MINUTE: Duration = Duration::from_secs(60);
const LOADS: usize = 7;

fn main() -> ExitCode {
    let arguments = common::arguments();
    let shape = match arguments.iter().map(|text| text.parse()).collect::<Result<Vec<usize>, _>>().as_deref() {
        Ok([]) => None,
        Ok(&[brokers @ 3..=1000, topics @ (2..), groups @ (1..)]) => Some(Shape { brokers, topics, groups }),
        _ => {
            eprintln!(
                "usage: ./dev bench simulated [BROKERS TOPICS GROUPS], with 3 to 1000 brokers and 2 or more topics"
            );
            return ExitCode::from(2);
        }
    };
    println!("{}", system::hardware());
    report_one(shape.unwrap_or(HUGE));
    if shape.is_none() {
        report_many();
    }
    ExitCode::SUCCESS
}

fn report_one(shape: Shape) {
    heading(&format!("Simulated: {shape}"));
    let simulation = Simulation::start(shape);
    let (began, cmak) = (Instant::now(), common::cmak(&simulation.address()).flag("cmak.poll.lag", "10s").start());
    polls::wait_until_lag_is_shown(&cmak, API, shape.groups);
    row("From process start to every lag shown", millis(began.elapsed()));
    polls::wait_for_every_source(&cmak);

    let (began, cpu_before, mut seen) = (Instant::now(), system::cpu_time(&cmak), std::collections::BTreeSet::new());
    while began.elapsed() < MINUTE {
        thread::sleep(Duration::from_secs(2));
        seen.extend(polls::last_polls(&cmak));
    }
    report_cpu(&cmak, began, cpu_before);
    for source in polls::HEAVY_SOURCES {
        let times = seen.iter().filter(|(name, _)| name == source).map(|(_, poll)| poll.took);
        row(&format!("A poll of the {source}"), millis(median(times.collect())));
    }
    let (topic, group) = (replies::topic(shape.topics / 2), replies::group(shape.groups / 2));
    for (name, path) in pages::all(&topic, &group) {
        report_page(&cmak, name, &path, LOADS);
    }
    for (name, path) in pages::whole_cluster() {
        report_page(&cmak, name, &path, 1);
    }
    assert_lag_is_right(&cmak, API, &group);
    row("Peak memory", system::peak_megabytes(&cmak).1);
}

/// Each has connections and pollers of its own, though the same simulation answers them all.
fn report_many() {
    heading(&format!("Simulated: {SMALL_CLUSTERS} clusters in one process, each of {SMALL}"));
    let simulation = Simulation::start(SMALL);
    let names: Vec<_> = (1..SMALL_CLUSTERS).map(|number| format!("c{number}")).collect();
    let setup = names.iter().fold(common::cmak(&simulation.address()).flag("cmak.poll.lag", "10s"), |setup, name| {
        setup.flag(&format!("cmak.clusters.{name}.bootstrap-servers"), simulation.address())
    });
    let apis: Vec<_> = names.iter().map(|name| format!("/api/v1/clusters/{name}")).chain([API.to_owned()]).collect();
    let (began, cmak) = (Instant::now(), setup.start());
    apis.iter().for_each(|api| polls::wait_until_lag_is_shown(&cmak, api, SMALL.groups));
    row("From process start to every lag shown", millis(began.elapsed()));
    polls::wait_for_every_source(&cmak);

    let (began, cpu_before) = (Instant::now(), system::cpu_time(&cmak));
    thread::sleep(MINUTE);
    report_cpu(&cmak, began, cpu_before);
    report_page(&cmak, "All clusters", "/", LOADS);
    report_page(&cmak, "One cluster's topics", "/clusters/c1/topics", LOADS);
    apis.iter().for_each(|api| assert_lag_is_right(&cmak, api, &replies::group(0)));
    row("Peak memory", system::peak_megabytes(&cmak).1);
}

fn report_cpu(cmak: &Cmak, since: Instant, before: Duration) {
    let share = (system::cpu_time(cmak) - before).div_duration_f64(since.elapsed());
    row("CPU a minute, with lag read every 10 s", format!("{:.1} s", share * 60.0));
}

fn report_page(cmak: &Cmak, name: &str, path: &str, loads: usize) {
    let time = median((0..loads).map(|_| pages::time(cmak, path)).collect());
    row(name, format!("{:>9}{:>9.0} kB", millis(time), pages::kilobytes(cmak, path)));
}

/// The ends move on while a poll runs, so the lag may be more than the commits trail by, but not less.
fn assert_lag_is_right(cmak: &Cmak, api: &str, group: &str) {
    let group = cmak.get(&format!("{api}/groups/{group}")).json();
    let lags: Vec<_> = items(&group["partitions"]).iter().map(|row| row["lag"].as_i64()).collect();
    assert_eq!(lags.len(), replies::TOPICS_PER_GROUP * replies::PARTITIONS_PER_TOPIC as usize);
    assert!(lags.iter().all(|&lag| lag >= Some(replies::TRAIL)), "{group}");
}
