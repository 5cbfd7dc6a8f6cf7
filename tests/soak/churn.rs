//! Topics and groups that come and go throughout, each under a name that was never used before.

use std::fmt;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::scene::{STEADY, Scene};
use crate::view::items;

/// A turn that a fault holds up is given up after this long.
const TURN: Duration = Duration::from_secs(4);
const PAUSE: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Churned {
    /// How many were made and deleted again.
    pub topics: usize,
    pub groups: usize,
    /// Writes that a fault kept from Kafka, or whose outcome it hid.
    refused: usize,
    pub wrong: Vec<String>,
}

pub fn keep_churning(scene: &Scene) -> Churned {
    let mut churned = Churned::default();
    for (number, view) in scene.views().into_iter().cycle().enumerate().take_while(|_| !scene.is_over()) {
        let name = format!("churn-{number}");
        let topic = json!({"name": name, "partitions": 4, "replicationFactor": 2});
        churned.write(scene, "POST", &view.api_path("/topics"), &topic);
        let member = scene.kafka.member(&name, &[STEADY, &name]).property("session.timeout.ms", "6000");
        let (member, began) = (member.property("auto.offset.reset", "latest").start(), Instant::now());
        let is_shown = || scene.cmak.get(&view.api_path(&format!("/groups/{name}"))).json()["lag"].is_i64();
        while !is_shown() && began.elapsed() < TURN {
            std::thread::sleep(PAUSE);
        }
        drop(member);

        let listed = |list: &str, key: &str| -> Vec<String> {
            let rows = view.get(&format!("/{list}?q=churn-"));
            items(&rows[list]).iter().filter_map(|row| row[key].as_str()).map(str::to_owned).collect()
        };
        for id in listed("groups", "id") {
            let path = view.api_path(&format!("/group?id={id}&confirm={id}"));
            churned.groups += usize::from(churned.write(scene, "DELETE", &path, &json!({})));
        }
        for name in listed("topics", "name") {
            let path = view.api_path(&format!("/topics/{name}"));
            churned.topics += usize::from(churned.write(scene, "DELETE", &path, &json!({})));
        }
    }
    churned
}

impl Churned {
    /// Says whether the write was carried out.
    fn write(&mut self, scene: &Scene, method: &str, path: &str, body: &Value) -> bool {
        let (reply, in_fault) = scene.during(|| scene.cmak.send_json(method, path, body));
        match reply.status {
            ..500 => {}
            503 | 504 if in_fault => self.refused += 1,
            _ => self.wrong.push(format!("{method} {path}: {}", reply.text())),
        }
        reply.status < 300
    }
}

impl fmt::Display for Churned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { topics, groups, refused, .. } = self;
        write!(f, "{topics} topics and {groups} groups came and went; {refused} writes got 503 or 504 during a fault")
    }
}
