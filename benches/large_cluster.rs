//! Measures cmak on a real cluster of 40,000 partitions and 2,000 groups, beside one of a tenth of that size.
//! `docs/performance.md` gives the method.

mod common;
#[path = "large_cluster/crowd.rs"]
mod crowd;
#[path = "large_cluster/history.rs"]
mod history;
#[path = "large_cluster/jmx.rs"]
mod jmx;
#[path = "large_cluster/lag.rs"]
mod lag;
#[path = "large_cluster/refresh.rs"]
mod refresh;
#[path = "large_cluster/serving.rs"]
mod serving;
#[path = "large_cluster/side_by_side.rs"]
mod side_by_side;

use std::process::ExitCode;
use std::time::Duration;

use common::{millis, system};
use sandbox::{Cluster, CmakBuilder, LargeCluster};
use tempfile::TempDir;

const USAGE: &str = "usage: ./dev bench large_cluster [SCALE] [--ask]
SCALE is from 0.01 to 10, and 1 by default. With --ask, the clusters stay up and each line of standard input names parts to
run, so that cmak can be rebuilt or profiled in between.";

type Part = (&'static str, fn(&Rig));

const PARTS: [Part; 6] = [
    ("refresh", refresh::report),
    ("start", refresh::report_start),
    ("pages", side_by_side::report),
    ("serving", serving::report),
    ("jmx", jmx::report),
    ("tool", lag::report_kafkas_tool),
];

struct Rig {
    large: LargeCluster,
    small: LargeCluster,
    /// A data folder for each, with a day of history.
    days: [TempDir; 2],
    /// The large cluster's.
    floor: Duration,
}

fn main() -> ExitCode {
    let (asks, numbers): (Vec<_>, Vec<_>) = common::arguments().into_iter().partition(|argument| argument == "--ask");
    let scale = numbers.first().map_or(Some(1.0), |text| text.parse().ok());
    let Some(scale) = scale.filter(|scale| (0.01..=10.0).contains(scale) && numbers.len() < 2) else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    eprintln!("Building the clusters, which takes a few minutes at full size");
    let (large, small) = (LargeCluster::start(scale), LargeCluster::start(scale / 10.0));
    println!("{}", system::hardware());
    for one in [&large, &small] {
        let (topics, partitions, groups) = (one.topics.len(), one.partition_count(), one.groups.len());
        println!("Kafka {}: {topics} topics, {partitions} partitions, {groups} groups", one.cluster.release().version);
    }
    let days = [&large, &small].map(|cluster| {
        let folder = TempDir::new().expect("make a folder");
        history::fill_a_day(folder.path(), common::CLUSTER, &cluster.topics, &cluster.groups);
        folder
    });
    let mut rig = Rig { large, small, days, floor: Duration::ZERO };
    let mut run = |wanted: &dyn Fn(&str) -> bool| {
        // The brokers' speed drifts, and the lower floor is the harder one to be compared with.
        let [first, second] = [rig.large.floor(), rig.large.floor()];
        rig.floor = first.time.min(second.time);
        println!(
            "Floor: {} and {}, for {:.1} MB",
            millis(first.time),
            millis(second.time),
            common::megabytes(first.bytes)
        );
        PARTS.iter().filter(|(name, _)| wanted(name)).for_each(|(_, report)| report(&rig));
    };
    if asks.is_empty() {
        run(&|_| true);
        return ExitCode::SUCCESS;
    }
    let prompt = || eprintln!("\nWhich of {}?", PARTS.map(|(name, _)| name).join(", "));
    prompt();
    for line in std::io::stdin().lines().map_while(Result::ok) {
        // A part that fails has said why, and need not cost the clusters.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(&|name| line.contains(name))));
        prompt();
    }
    ExitCode::SUCCESS
}

impl Rig {
    /// The large cluster and the small one, each with a cmak that has a day of history. A folder takes one cmak at a time.
    fn with_history(&self, servers: fn(&Cluster) -> String) -> [(&LargeCluster, CmakBuilder); 2] {
        [(&self.large, &self.days[0]), (&self.small, &self.days[1])]
            .map(|(one, day)| (one, common::cmak(&servers(&one.cluster)).flag("cmak.data-dir", day.path().display())))
    }

    fn times_the_floor(&self, time: Duration, target: f64) -> String {
        format!("{}, {}", millis(time), against(time.div_duration_f64(self.floor), target, " times the floor"))
    }
}

fn cmak(cluster: &LargeCluster) -> CmakBuilder {
    common::cmak(&cluster.cluster.bootstrap_servers())
}

fn pages(cluster: &LargeCluster) -> Vec<(&'static str, String)> {
    common::pages::all(&cluster.topics[cluster.topics.len() / 2], &cluster.groups[cluster.groups.len() / 2])
}

fn against(figure: f64, target: f64, unit: &str) -> String {
    format!("{figure:.1}{unit} (target {target}: {})", if figure <= target { "met" } else { "MISSED" })
}
