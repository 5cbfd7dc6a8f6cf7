//! Killing cmak while it stores changes to its clusters.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use sandbox::{Cmak, Port, Request, wait_until};
use serde_json::json;

use crate::random::Random;
use crate::view::{View, items};

const KILLS: u64 = 25;
const WRITERS: u64 = 4;
const CLUSTERS_PER_WRITER: u64 = 3;

#[derive(Debug, Clone, PartialEq, Eq)]
struct Stored {
    enabled: bool,
    /// Every edit writes a new value here and to a second setting, so that half an edit would show.
    mark: String,
}

/// For each cluster, the states that it may be found in: the last acknowledged one, and that of a change which the
/// kill left unanswered. `None` is a cluster that does not exist.
type Allowed = BTreeMap<String, Vec<Option<Stored>>>;

#[test]
fn every_acknowledged_change_survives_a_kill() {
    let unused = Port::reserve();
    let mut cmak = Cmak::builder(env!("CARGO_BIN_EXE_cmak")).start();
    let mut found = BTreeMap::new();
    for round in 0..KILLS {
        let acknowledged = AtomicU64::new(0);
        let run = Run { cmak: &cmak, address: &unused.address(), found: &found, acknowledged: &acknowledged };
        let allowed: Allowed = thread::scope(|scope| {
            let writers: Vec<_> =
                (0..WRITERS).map(|writer| scope.spawn(move || run.write_until_killed(writer, round))).collect();
            let enough = 1 + Random::new(round).below(40);
            wait_until("some changes", || match acknowledged.load(Ordering::SeqCst) {
                count if count >= enough || writers.iter().any(|writer| writer.is_finished()) => Ok(()),
                count => Err(count),
            });
            cmak.kill();
            writers.into_iter().flat_map(|writer| writer.join().expect("every change is accepted")).collect()
        });

        cmak.restart();
        found = stored_clusters(&cmak);
        assert!(found.keys().all(|name| allowed.contains_key(name)), "{found:?}");
        for (name, states) in allowed {
            let state = found.get(&name).cloned();
            assert!(states.contains(&state), "after kill {round}, {name} is {state:?} and not one of {states:?}");
        }
    }
}

/// One life of the server.
#[derive(Clone, Copy)]
struct Run<'a> {
    cmak: &'a Cmak,
    address: &'a str,
    found: &'a BTreeMap<String, Stored>,
    acknowledged: &'a AtomicU64,
}

impl Run<'_> {
    fn write_until_killed(self, writer: u64, round: u64) -> Allowed {
        let mut random = Random::new(round * WRITERS + writer);
        let name = |number| format!("cluster-{writer}-{number}");
        let start = |name: String| (name.clone(), vec![self.found.get(&name).cloned()]);
        let mut allowed: Allowed = (0..CLUSTERS_PER_WRITER).map(name).map(start).collect();
        loop {
            let name = name(random.below(CLUSTERS_PER_WRITER));
            let states = allowed.get_mut(&name).expect("the writer owns the cluster");
            let (request, next) = self.change(&name, states[0].clone(), &mut random);
            let Ok(response) = request.try_send() else {
                states.push(next);
                return allowed;
            };
            assert!((200..300).contains(&response.status), "{response:?}");
            *states = vec![next];
            self.acknowledged.fetch_add(1, Ordering::SeqCst);
        }
    }

    /// A change that suits the cluster's state, and the state that it leads to.
    fn change(self, name: &str, state: Option<Stored>, random: &mut Random) -> (Request, Option<Stored>) {
        let mark = format!("MARK{}", random.below(u64::MAX));
        let settings = json!({"name": name, "bootstrapServers": self.address, "listener": mark, "jmxUser": mark});
        let request = |method, action| self.cmak.request(method, &format!("/api/v1/clusters/{name}{action}"));
        let Some(stored) = state else {
            return (
                self.cmak.request("POST", "/api/v1/clusters").json(&settings),
                Some(Stored { enabled: true, mark }),
            );
        };
        match (stored.enabled, random.below(3)) {
            (_, 0) => (request("PATCH", "").json(&settings), Some(Stored { mark, ..stored })),
            (true, _) => (request("POST", "/disable"), Some(Stored { enabled: false, ..stored })),
            (false, 1) => (request("POST", "/enable"), Some(Stored { enabled: true, ..stored })),
            (false, _) => (request("DELETE", ""), None),
        }
    }
}

fn stored_clusters(cmak: &Cmak) -> BTreeMap<String, Stored> {
    let list = cmak.get("/api/v1/clusters").json();
    let read = |name: &str| {
        let cluster = View { cmak, name }.get("");
        let settings = &cluster["settings"];
        assert_eq!(settings["listener"], settings["jmxUser"]);
        let mark = settings["listener"].as_str().expect("the listener is kept").to_owned();
        (name.to_owned(), Stored { enabled: cluster["enabled"] == true, mark })
    };
    items(&list["clusters"]).iter().map(|cluster| read(cluster["name"].as_str().expect("a name"))).collect()
}
