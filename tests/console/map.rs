//! The map of partitions.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::scene::{LOST_BROKER, Scene};
use crate::support::{items, table};

const COUNTS: [&str; 5] = ["id", "leaders", "followers", "outOfSync", "offline"];

pub fn it_agrees_with_kafkas_tool(scene: &Scene) {
    let live = scene.west.live_broker_ids();
    for topic in ["orders", "old-orders", "piled", "single"] {
        let mut counts = BTreeMap::new();
        for partition in scene.west.tools().describe_topic(topic).partitions {
            for &id in &partition.replicas {
                let states = [
                    partition.leader == Some(id),
                    live.contains(&id) && partition.isr.contains(&id),
                    live.contains(&id),
                    true,
                ];
                counts.entry(id).or_insert([id, 0, 0, 0, 0])[1 + states.iter().position(|&is| is).unwrap()] += 1;
            }
        }
        let expected = json!(counts.into_values().collect::<Vec<_>>());
        scene.wait_for("/clusters/west/map", |map| {
            items(&map["topics"]).iter().any(|it| it["name"] == topic && table(&it["brokers"], &COUNTS) == expected)
        });
    }
    let map = scene.wait_for("/clusters/west/map", |_| true);
    for broker in items(&map["brokers"]) {
        let parts = items(&map["topics"]).iter().flat_map(|topic| items(&topic["brokers"]));
        let own: Vec<_> = parts.filter(|part| part["id"] == broker["id"]).collect();
        for count in &COUNTS[1..] {
            assert_eq!(broker[count], own.iter().filter_map(|part| Value::as_u64(&part[count])).sum::<u64>(), "{map}");
        }
    }
    let page = scene.page("/clusters/west/map?q=piled");
    assert_eq!(page.texts("#topic-list .held"), ["4", "3", "1"]);
}

pub fn an_outage_comes_first(scene: &Scene) {
    let page = scene.page("/clusters/west/map");
    assert_eq!(page.column("#broker-list", "Broker")[0], format!("{LOST_BROKER} down"));
    assert_eq!(page.column("#topic-list", "State")[0], "offline");
    let single = scene.page("/clusters/west/map?topic=single");
    assert_eq!(single.texts("#partition-list td:nth-child(n + 3)"), ["", "", "offline", "leader", "", ""]);
    scene.page("/clusters/west/map?topic=absent").failed(200, "absent");
}
