//! Measures cmak on a cluster of 40,000 partitions and 2,000 groups. `docs/performance.md` gives the method.
//!
//! `./dev bench large_cluster 0.1` takes a tenth of that size.

#[path = "large_cluster/lag.rs"]
mod lag;
#[path = "large_cluster/pages.rs"]
mod pages;
#[path = "large_cluster/polls.rs"]
mod polls;
#[path = "large_cluster/system.rs"]
mod system;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use sandbox::{Cmak, CmakBuilder, LargeCluster};
use serde_json::Value;

const API: &str = "/api/v1/clusters/large";
const TARGET_TIMES_FLOOR: f64 = 5.0;
const TARGET_MEGABYTES: f64 = 150.0;
const STARTS: usize = 5;

fn main() -> ExitCode {
    // Cargo adds `--bench` to the arguments.
    let argument = std::env::args().skip(1).find(|argument| argument != "--bench");
    let Some(scale) =
        argument.map_or(Some(1.0), |text| text.parse().ok()).filter(|scale| (0.001..=10.0).contains(scale))
    else {
        eprintln!("usage: ./dev bench large_cluster [SCALE], where SCALE is from 0.001 to 10 and 1 by default");
        return ExitCode::from(2);
    };
    eprintln!("Building the cluster, which takes a few minutes at full size");
    let large = LargeCluster::start(scale);
    let (topics, partitions, groups) = (large.topics.len(), large.partition_count(), large.groups.len());
    println!("Kafka {}: {topics} topics, {partitions} partitions, {groups} groups", large.cluster.release().version);
    println!("{}", system::hardware());

    report_refresh(&large);
    report_start(&large);
    report_serving(&large);
    ExitCode::SUCCESS
}

fn report_refresh(large: &LargeCluster) {
    heading("Refresh");
    let before = large.floor();
    let (metadata, offsets) = polls::time_apart(cmak(large));
    let after = large.floor();
    // The brokers' speed drifts, and the lower floor is the harder one to be compared with.
    let floor = before.time.min(after.time);
    let ratio = (metadata + offsets).as_secs_f64() / floor.as_secs_f64();
    row(
        "Floor, before and after",
        format!("{}, {} for {:.1} MB", millis(before.time), millis(after.time), megabytes(before.bytes)),
    );
    row(
        "Metadata poll + offsets poll",
        format!("{} + {} = {}", millis(metadata), millis(offsets), millis(metadata + offsets)),
    );
    row("Times the lower floor", against(ratio, TARGET_TIMES_FLOOR, ""));
}

fn report_start(large: &LargeCluster) {
    heading("Start");
    let start = |_| {
        let setup = cmak(large);
        let began = Instant::now();
        let cmak = setup.start();
        lag::wait_until_all_shown(&cmak, large);
        began.elapsed()
    };
    row("From process start to every lag shown", millis(median((0..STARTS).map(start).collect())));
}

/// With the default intervals, as an operator would run it.
fn report_serving(large: &LargeCluster) {
    heading("Pages: median and slowest time, size plain and gzipped");
    let cmak = cmak(large).start();
    polls::wait_for_every_source(&cmak);
    let (began, cpu_before) = (Instant::now(), system::cpu_time(&cmak));
    (0..2).for_each(|_| polls::wait_for_every_source(&cmak));
    let cpu_share = (system::cpu_time(&cmak) - cpu_before).as_secs_f64() / began.elapsed().as_secs_f64();

    for (name, path) in pages::all(large) {
        row(name, pages::measure(&cmak, &path));
    }
    lag::assert_all_right(&cmak, large);
    (0..2).for_each(|_| polls::wait_for_every_source(&cmak));

    heading("Cost");
    row("CPU a minute with nobody looking", format!("{:.1} s", cpu_share * 60.0));
    row("Peak memory", against(megabytes(system::peak_bytes(&cmak)), TARGET_MEGABYTES, " MB"));
    println!("\nThe lag of all {} partitions is right.", large.partition_count());
}

fn cmak(large: &LargeCluster) -> CmakBuilder {
    Cmak::builder(env!("CARGO_BIN_EXE_cmak"))
        .flag("cmak.clusters.large.bootstrap-servers", large.cluster.bootstrap_servers())
}

#[track_caller]
fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list} is not a list"))
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

fn heading(title: &str) {
    println!("\n{title} (load average {})", system::load_average());
}

fn row(name: &str, figures: String) {
    println!("  {name:<40}{figures}");
}

fn against(figure: f64, target: f64, unit: &str) -> String {
    format!("{figure:.1}{unit} (target {target}{unit}: {})", if figure <= target { "met" } else { "MISSED" })
}

fn millis(time: Duration) -> String {
    format!("{} ms", time.as_millis())
}

fn megabytes(bytes: usize) -> f64 {
    bytes as f64 / 1e6
}
