//! Clients that load every page and route over and over, and what they may be told.
//!
//! What comes from a snapshot must never give a 5xx. The few API routes that have to ask a broker or ZooKeeper may give
//! 503 with the cause, but only while a fault lasts: a 200 with nothing in it would be a lie.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use regex::Regex;
use sandbox::wait_until;

use crate::scene::{STEADY, Scene};

const LIVE: &str = "^/api/v1/clusters/[^/]+/(brokers/1/(config|loggers|stop-check)|broker-config|group/offsets|acls|quotas\
                    |scram-users|topics/[^/]+/(messages|access)|plans|pins|roll|stop-check|offset-changes|leaders)";
/// It leaves the brokers their share of a small machine.
const PAUSE: Duration = Duration::from_millis(20);

/// Each path with the status that it has while all is well.
pub struct Routes(Vec<(String, u16)>);

#[derive(Default)]
pub struct Visits {
    count: usize,
    slowest: (Duration, String),
    unavailable: BTreeMap<String, usize>,
    /// The first wrong answer for each path.
    wrong: BTreeMap<String, String>,
}

impl Routes {
    pub fn at_rest(scene: &Scene) -> Self {
        let all: BTreeMap<_, _> = scene.views().iter().flat_map(|view| view.load_everything(STEADY, STEADY)).collect();
        // A feature that is off says so with a 501.
        let failing: Vec<_> = all.iter().filter(|&(_, &status)| status >= 500 && status != 501).collect();
        assert_eq!(failing, []);
        Self(all.into_iter().collect())
    }

    pub fn wait_for_live_reads(&self, scene: &Scene) {
        let live = Regex::new(LIVE).unwrap();
        for (path, status) in self.0.iter().filter(|(path, _)| live.is_match(path)) {
            wait_until(&format!("{path} to answer again"), || match scene.cmak.request("GET", path).try_send() {
                Ok(reply) if reply.status < 500 || reply.status == *status => Ok(()),
                reply => Err(reply),
            });
        }
    }

    /// The first visitor loads all. The others leave out what may wait, so that they see more of each fault.
    pub fn keep_loading(&self, scene: &Scene, visitor: usize) -> Visits {
        let (live, mut visits) = (Regex::new(LIVE).unwrap(), Visits::default());
        let paths = self.0.iter().filter(|(path, _)| visitor == 0 || !live.is_match(path));
        for (path, at_rest) in paths.cycle().take_while(|_| !scene.is_over()) {
            let began = Instant::now();
            let (reply, in_fault) = scene.during(|| scene.cmak.request("GET", path).try_send());
            let reply = match reply {
                Ok(reply) => reply,
                // A download that has begun is broken off, so that a part of it cannot pass for the whole.
                Err(_) if in_fault && path.ends_with("/messages/export") => {
                    *visits.unavailable.entry(path.clone()).or_default() += 1;
                    continue;
                }
                Err(error) => {
                    visits.wrong.entry(path.clone()).or_insert(format!("{path} gave no answer: {error}"));
                    continue;
                }
            };
            visits.count += 1;
            visits.slowest = visits.slowest.max((began.elapsed(), path.clone()));
            if reply.status == 503 && in_fault && live.is_match(path) && reply.json()["detail"].is_string() {
                *visits.unavailable.entry(path.clone()).or_default() += 1;
            } else if reply.status >= 500 && reply.status != *at_rest {
                let when = if in_fault { "during a fault" } else { "between faults" };
                let words = format!("{path} gave {} {when}: {}", reply.status, reply.text());
                visits.wrong.entry(path.clone()).or_insert(words);
            }
            std::thread::sleep(PAUSE);
        }
        visits
    }
}

/// Prints the figures, and returns the wrong answers.
pub fn judge(all: Vec<Visits>) -> Vec<String> {
    for Visits { count, slowest: (longest, path), unavailable, .. } in &all {
        println!("{count} requests, the slowest {longest:.1?} for {path}; live reads that failed: {unavailable:#?}");
    }
    all.into_iter().flat_map(|visits| visits.wrong.into_values()).collect()
}
