//! The list of brokers, and the tabs of a broker's page.

use serde_json::json;

use crate::fake_cluster::FakeCluster;
use crate::server::{CLUSTER, Server};

const BROKERS: &str = "/clusters/local/brokers";

/// Broker 1 has the only replica of `lonely`, so it cannot be stopped.
fn healthy() -> Server {
    let kafka = FakeCluster::with_brokers(&[1, 2]).topic("orders", "1:12:12 2:21:21").topic("lonely", "1:1:1");
    Server::showing(kafka.snapshot())
}

#[test]
fn the_stop_check_is_only_on_its_own_tab() {
    let server = healthy();
    let overview = server.page(&format!("{BROKERS}/1"));
    assert_eq!(overview.texts("#views a"), ["Overview", "Topics 2", "Log dirs", "Metrics", "Config", "Maintenance"]);
    assert_eq!((overview.fact("Replicas"), overview.fact("Leaders")), ("3".to_owned(), "2".to_owned()));
    assert_eq!(overview.texts("#maintenance, #content .critical"), [""; 0]);

    let maintenance = server.page(&overview.attributes("#views a", "href")[5]);
    assert_eq!(maintenance.text("#views [aria-current]"), "Maintenance");
    assert_eq!(maintenance.text("#maintenance header .badge"), "No");
    assert_eq!(maintenance.column("#partition-list", "Topic"), ["lonely"]);
}

#[test]
fn each_tab_shows_its_table() {
    let server = healthy();
    assert_eq!(server.page(&format!("{BROKERS}/2?view=topics")).column("#topic-list", "Topic"), ["orders"]);
    assert_eq!(server.page(&format!("{BROKERS}/2?view=log-dirs")).column("#content", "Path"), ["/var/lib/kafka"]);
    for path in ["?view=metrics", "/2?view=metrics"] {
        assert!(server.page(&format!("{BROKERS}{path}")).text("#metrics").contains("need JMX"), "{path}");
    }
}

#[test]
fn a_download_need_not_name_its_tab() {
    let server = healthy();
    for (table, expected) in [("topic", "orders"), ("log-dirs", "/var/lib/kafka"), ("partition", "lonely")] {
        let reply = server.get(&format!("{BROKERS}/1?csv={table}"));
        assert!(reply.status == 200 && reply.text().contains(expected), "{table}: {reply:?}");
    }
}

#[test]
fn a_dead_brokers_page_leads_with_what_it_harms() {
    let kafka = FakeCluster::with_brokers(&[1, 2])
        .topic("orders", "1:13:1 2:23:2")
        .topic("lonely", "-:3:3")
        .topic("safe", "1:12:12");
    let server = Server::showing(kafka.snapshot());
    let page = server.page(&format!("{BROKERS}/3"));
    let notice = page.texts("#notices p").remove(0);
    let expected = "Broker 3 is down. It holds a replica of 3 partitions: 1 offline and 2 under-replicated.";
    assert!(notice.starts_with(expected), "{notice}");
    assert!(!page.text("#views").contains("Config"));

    let lists = page.attributes(".stats a", "href");
    let topics: Vec<_> = lists.iter().map(|href| server.page(href).text("#topic-list td:first-child a")).collect();
    assert_eq!(topics, ["lonely", "orders"]);
    for href in page.attributes("#views a", "href") {
        assert!(server.page(&href).text("#notices").starts_with("Broker 3 is down."), "{href}");
    }
}

#[test]
fn a_demoted_broker_is_marked() {
    let server = healthy();
    server.block_on(server.app.store.save_demotion(CLUSTER, 2, Default::default())).unwrap();
    assert_eq!(server.page(BROKERS).column("#broker-list", "State"), ["live controller", "live demoted"]);
    assert!(server.page(&format!("{BROKERS}/2")).text("#heading").contains("demoted"));

    let list = server.json(&format!("/api/v1{BROKERS}"));
    assert_eq!(json!([list["brokers"][0]["demoted"], list["brokers"][1]["demoted"]]), json!([false, true]));
    assert_eq!(server.json(&format!("/api/v1{BROKERS}/2"))["demoted"], true);
}

#[test]
fn the_list_has_charts_and_optional_columns() {
    let server = healthy();
    let list = server.page(BROKERS);
    assert_eq!(list.texts("#broker-charts").len(), 1);
    assert_eq!(list.column("#broker-list", "Topics"), [""; 0]);
    assert_eq!(server.page(&format!("{BROKERS}?columns=topics")).column("#broker-list", "Topics"), ["2", "1"]);
}

#[test]
fn a_filter_without_a_view_reaches_the_brokers_topics() {
    let kafka = FakeCluster::with_brokers(&[1]).topic("audit", "1:1:1").topic("orders", "1:1:1");
    let page = Server::showing(kafka.snapshot()).page("/clusters/local/brokers/1?q=orders");
    assert_eq!(page.column("#topic-list", "Topic"), ["orders"]);
}
