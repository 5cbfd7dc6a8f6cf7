//! The numbers of a healthy broker, in the API and on the pages.

use sandbox::{Cluster, JmxPort, KAFKA_4, NewTopic};
use serde_json::json;

use crate::html::Page;
use crate::judge::{check_against_java, number};
use crate::scene::{self, LEASE_SECONDS, SCENE, metrics, with_jmx};
use crate::support::{Api, items, pick, problem};

#[test]
fn counts_and_rates_are_those_that_java_reads() {
    let cmak = SCENE.declare(scene::cmak(), "c", SCENE.plain.number(), &[]).start();
    let api = Api::cluster(&cmak, "c");
    SCENE.kafka.produce("orders.v1", &[(0, 700), (1, 534)]);
    assert_eq!(SCENE.kafka.read_keys("orders.v1", 2).len(), 700);
    check_against_java(&api, &SCENE.plain, "orders.v1", false);

    let broker = metrics(&cmak, "c", 1);
    assert_eq!(pick(&broker, &["messagesInPercent", "bytesOutPercent"]), json!([100.0, 100.0]));
    api.wait_for("/brokers/1", |broker| {
        ["processCpuLoad", "systemCpuLoad"].iter().all(|load| broker["metrics"][load].as_f64() > Some(0.0))
    });
    let orders = api.get("/topics/orders.v1/metrics");
    assert_eq!(
        pick(&orders["metrics"]["messagesIn"], &["count", "noTraffic", "missingBrokers"]),
        json!([1234, false, []])
    );
    assert_eq!(orders["brokers"][0]["metrics"], orders["metrics"]);
    assert_eq!(items(&orders["history"]).last().unwrap()["messageCount"], 1234);
    let idle = api.get("/topics/idle");
    assert_eq!(pick(&idle["metrics"]["bytesIn"], &["count", "noTraffic"]), json!([0, true]));
    let busiest = api.get("/topics?sort=bytesIn&order=desc")["topics"][0].take();
    assert!(busiest["name"] == "orders.v1" && number(&busiest["bytesOutPerSecond"]) > 0.0, "{busiest}");
    problem(&api.try_get("/topics/absent/metrics"), 404, "unknown-topic");
    problem(&api.try_get("/brokers/7/metrics"), 404, "unknown-broker");

    let page = |path: &str| Page::get(&cmak, &format!("/clusters/c{path}"));
    for (path, charts) in
        [("", 3), ("/brokers?view=metrics", 3), ("/brokers/1?view=metrics", 6), ("/topics/orders.v1?view=metrics", 3)]
    {
        let page = page(path);
        let counts = page.column("#metrics", "Count");
        assert_eq!(
            (counts.len(), counts[0].as_str(), page.texts("#metrics .chart .plot").len()),
            (6, "1,234", charts),
            "{path}"
        );
    }
    assert_eq!(page("/brokers/1?view=metrics").fact("Share of bytes in"), "100.000%");
    assert_eq!(page("/brokers?view=metrics").column("#node-list", "JMX port"), [SCENE.plain.number().to_string()]);
    assert_eq!(page("/topics/idle?view=metrics").column("#metrics section:first-child", "1 min"), ["no traffic"; 6]);
    assert_eq!(
        page("/topics/idle?view=metrics").texts("#metrics .columns section + section td"),
        ["1", "no traffic", "no traffic", "no traffic"]
    );
    assert_eq!(page("/topics?q=idle&columns=bytesIn").column("#topic-list", "Bytes in"), ["no traffic"]);
}

#[test]
#[ignore = "slow"]
fn the_connection_is_kept_beyond_its_lease() {
    let builder = scene::cmak().flag("cmak.poll.metrics", format!("{}s", LEASE_SECONDS + 3));
    let cmak = SCENE.declare(builder, "c", SCENE.plain.number(), &[]).flag("cmak.log.level", "info,cmak=debug").start();
    let first = metrics(&cmak, "c", 1)["readAt"].take();
    Api::cluster(&cmak, "c").wait_for("/brokers/1", |now| now["metrics"]["readAt"].as_str() > first.as_str());
    assert_eq!(cmak.log().matches("connected to JMX").count(), 1, "{}", cmak.log());
}

#[test]
fn a_cluster_without_jmx_looks_neither_stale_nor_failing() {
    let cmak = scene::cmak().start();
    Api::root(&cmak).send("POST", "/clusters", json!({"name": "c", "bootstrapServers": SCENE.kafka.address(1)}));
    let api = Api::cluster(&cmak, "c");
    assert!(!api.wait_until_read()["freshness"].to_string().contains("JMX"));
    assert_eq!(
        pick(&api.get("/brokers/1"), &["metrics", "metricsError"]),
        json!([null, "JMX is off for this cluster"])
    );
    let page = Page::get(&cmak, "/clusters/c/brokers/1?view=metrics");
    assert_eq!(page.attributes("#metrics a", "href"), ["/updateCluster?c=c"]);
    assert!(!page.text("#notices").contains("JMX"));

    api.send("PATCH", "", json!({"jmxEnabled": true, "jmxPort": SCENE.plain.number()}));
    metrics(&cmak, "c", 1);
}

#[test]
#[ignore = "slow"]
fn thousands_of_topics() {
    const TOPICS: usize = 2000;
    let port = JmxPort::plain();
    let kafka = Cluster::kraft(KAFKA_4).jmx(1, &[&port]).heap_megabytes(768).start();
    let names: Vec<_> = (0..TOPICS).map(|number| format!("t{number:04}")).collect();
    names.chunks(500).for_each(|names| kafka.create_topics(names.iter().map(|name| NewTopic::new(name, 1, 1))));
    let producer = kafka.producer();
    for (number, name) in names.iter().enumerate() {
        (0..=number % 3).for_each(|_| producer.send(name, Some(0), b"key", b"value"));
    }
    producer.flush();

    let builder = scene::cmak().flag("cmak.clusters.c.bootstrap-servers", kafka.bootstrap_servers());
    let cmak = with_jmx(builder, "c", &[("port", &port.number().to_string())]).start();
    let api = Api::cluster(&cmak, "c");
    api.wait_until_read();
    for (number, name) in names.iter().enumerate() {
        assert_eq!(api.get(&format!("/topics/{name}"))["metrics"]["messagesIn"]["count"], number % 3 + 1, "{name}");
    }
}
