//! Runs every query of the Grafana dashboard and the Prometheus rules against a cmak that is running with no login.
//!
//! To pass, that cmak needs JMX, a throttled plan that is running, and groups with lag. One of them must have lost
//! records to retention, and one must have a lag in time of which only a lower bound is known.

use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, thread};

use sandbox::{Monitoring, PATIENCE};

fn main() -> ExitCode {
    let Some(url) = env::args().nth(1) else {
        eprintln!("usage: check_monitoring URL-OF-CMAK");
        return ExitCode::FAILURE;
    };
    let (monitoring, began) = (Monitoring::start(&url), Instant::now());
    loop {
        let faults = [monitoring.panel_faults(), monitoring.rule_faults(), monitoring.name_faults()].concat();
        if faults.is_empty() {
            println!("Every query succeeds, every panel has data, and every metric and label exists.");
            return ExitCode::SUCCESS;
        }
        if began.elapsed() > PATIENCE {
            eprintln!("{}", faults.join("\n"));
            return ExitCode::FAILURE;
        }
        thread::sleep(Duration::from_secs(2));
    }
}
