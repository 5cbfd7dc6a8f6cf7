//! What the benchmarks of a running cmak share.

pub mod pages;
pub mod polls;
pub mod system;

use std::time::Duration;

use sandbox::{Cmak, CmakBuilder};
use serde_json::Value;

/// The name under which cmak knows the cluster that is measured.
pub const CLUSTER: &str = "bench";
pub const API: &str = "/api/v1/clusters/bench";

pub fn cmak(bootstrap_servers: &str) -> CmakBuilder {
    let key = format!("cmak.clusters.{CLUSTER}.bootstrap-servers");
    Cmak::builder(env!("CARGO_BIN_EXE_cmak")).flag(&key, bootstrap_servers)
}

/// The arguments, less the one that Cargo adds.
pub fn arguments() -> Vec<String> {
    std::env::args().skip(1).filter(|argument| argument != "--bench").collect()
}

#[track_caller]
pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list} is not a list"))
}

#[track_caller]
pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    *times.get(times.len() / 2).expect("something was timed")
}

pub fn heading(title: &str) {
    println!("\n{title} (load average {})", system::load_average());
}

pub fn row(name: &str, figures: String) {
    println!("  {name:<44}{figures}");
}

pub fn millis(time: Duration) -> String {
    let millis = time.as_secs_f64() * 1e3;
    if millis < 10.0 { format!("{millis:.2} ms") } else { format!("{millis:.0} ms") }
}

pub fn megabytes(bytes: usize) -> f64 {
    bytes as f64 / 1e6
}
