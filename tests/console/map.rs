//! The map of partitions.

use std::collections::BTreeMap;

use sandbox::{Cluster, KAFKA_4, NewTopic};
use serde_json::{Value, json};

use crate::chromium::Browser;
use crate::html::Page;
use crate::scene::{LOST_BROKER, Scene};
use crate::support::{cmak, items, table};
use crate::tour::keep_screenshot;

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
    let stop_check = format!("/clusters/west/brokers/{LOST_BROKER}");
    scene.wait_for(&format!("{stop_check}/stop-check"), |check| check["verdict"] == "yes");
    assert_eq!(scene.page(&format!("{stop_check}?view=maintenance")).text("#maintenance .badge"), "Already down");
    scene.page("/clusters/west/map?topic=absent").failed(200, "absent");
}

#[test]
#[ignore = "starts eight brokers"]
fn many_brokers_get_a_tile_each() {
    let kafka = Cluster::kraft(KAFKA_4).brokers(8).racks(&["a", "b", "a", "b", "a", "b", "a", "b"]).start();
    kafka.create_topics([NewTopic::new("even", 16, 3), NewTopic::assigned("piled", &[&[1, 8], &[1, 2], &[1, 3]])]);
    kafka.kill(8);
    let cmak = cmak().flag("cmak.clusters.c.bootstrap-servers", kafka.address(1)).start();
    let page = Page::wait_for(&cmak, "/clusters/c/map?q=piled", |page| page.text("#topic-list .lost") == "1");
    assert_eq!(page.texts("#topic-list th:nth-child(n + 3) a"), ["1", "3", "5", "7", "2", "4", "6", "8"], "by rack");
    assert_eq!(page.attributes("#topic-list .many", "title"), ["3 leaders"]);
    assert!(cmak.get("/clusters/c/map?csv=topic").text().contains("piled,under-replicated"));
    let browser = Browser::start();
    for (name, query) in [("tiles", ""), ("tiles-of-a-topic", "?topic=even")] {
        browser.open(&format!("{}/clusters/c/map{query}", cmak.origin()));
        assert_eq!(browser.audit(None), [""; 0]);
        keep_screenshot(&browser, name);
    }
    browser.finish();
}
