//! The faults of one round. Each waits until cmak has seen it, and then undoes itself.

use std::thread;

use sandbox::wait_until;
use serde_json::{Value, json};

use crate::scene::Scene;
use crate::view::items;

type Fault = Box<dyn Fn(&Scene)>;

/// Rounds count from 1. Each restarts every broker, of which one is killed, and freezes another.
pub fn round(number: usize) -> Vec<(String, Fault)> {
    let broker = |offset: usize| [1, 2, 3][(number + offset) % 3];
    let (killed, frozen) = (broker(0), broker(1));
    let mut faults = Vec::<(String, Fault)>::new();
    for id in 1..=3 {
        let name = format!("broker {id} was {}", if id == killed { "killed" } else { "restarted" });
        faults.push((name, Box::new(move |scene| restart(scene, id, id == killed))));
    }
    faults.push((format!("broker {frozen} was frozen"), Box::new(move |scene| freeze(scene, frozen))));
    faults.push(("the ZooKeeper sessions expired".to_owned(), Box::new(expire_sessions)));
    faults
}

fn restart(scene: &Scene, broker: i32, kill: bool) {
    if kill {
        scene.kafka.kill(broker)
    } else {
        scene.kafka.shut_down(broker)
    }
    wait_until_shown_down(scene, broker);
    scene.kafka.restart(broker);
    scene.kafka.wait_until_replicas_settled();
}

/// It stays frozen until its own session has expired, and the others' offsets are polled again without it.
fn freeze(scene: &Scene, broker: i32) {
    scene.kafka.freeze(broker);
    wait_until_shown_down(scene, broker);
    for view in scene.views() {
        view.next_polls("offsets", 2);
    }
    scene.kafka.thaw(broker);
    scene.kafka.wait_until_replicas_settled();
}

fn expire_sessions(scene: &Scene) {
    thread::scope(|scope| {
        for relay in &scene.relays {
            scope.spawn(|| relay.expire_sessions());
        }
    });
    let [_, stored] = scene.views();
    wait_until("the state to take a write", || {
        let schedule = stored.api_path("/leaders/schedule");
        let set = scene.cmak.send_json("POST", &schedule, &json!({"intervalMinutes": 1}));
        if set.status < 300 { Ok(()) } else { Err(set) }
    });
}

fn wait_until_shown_down(scene: &Scene, broker: i32) {
    let is_down = |row: &Value| row["id"] == broker && row["live"] == false;
    for view in scene.views() {
        view.wait_for("the broker to show as down", "/brokers", |list| items(&list["brokers"]).iter().any(is_down));
    }
}
