//! The lists and pages of topics and consumer groups.

use std::sync::Arc;

use cmak_model::{Group, GroupReport};
use serde_json::json;

use crate::fake_cluster::FakeCluster;
use crate::server::Server;

const TOPICS: &str = "/clusters/local/topics";
const ORDERS: &str = "/clusters/local/topics/orders";
const BILLING: &str = "/clusters/local/consumers/billing/type/KF";
const MAX_PAGE_BYTES: usize = 100_000;

fn shop() -> FakeCluster {
    FakeCluster::with_brokers(&[1, 2, 3])
        .topic("audit", "1:1:1")
        .topic("orders", "1:12:12 2:23:2")
        .topic("prices", "3:31:31")
        .topic_config("orders", "retention.ms", "3600000")
        .topic_config("orders", "retention.bytes", "10000000000")
        .topic_config("prices", "cleanup.policy", "compact")
        .group("billing", "orders", &[40, 70])
        .group("billing", "prices", &[100])
        .group("shipping", "orders", &[99, 99])
}

#[test]
fn the_topic_list_leads_with_state_retention_and_lag() {
    let page = Server::showing(shop().snapshot()).page(TOPICS);
    assert_eq!(
        page.texts("#topic-list th").join("|"),
        "Topic|Partitions|Replicas|State|Size|Messages/s|Retention|Cleanup policy|Worst lag"
    );
    let column = |title| page.column("#topic-list", title);
    assert_eq!(column("State"), ["in sync", "under-replicated", "in sync"]);
    assert_eq!(column("Retention"), ["7 d", "1 h up to 10 GB", "unlimited"]);
    assert_eq!(column("Cleanup policy"), ["delete", "delete", "compact"]);
    assert_eq!(column("Worst lag"), ["none", "90", "0"]);
}

#[test]
fn the_topic_list_sorts_by_state_retention_policy_and_lag() {
    let server = Server::showing(shop().snapshot());
    for (query, expected) in [
        ("state", "orders audit prices"),
        ("retention&order=desc", "prices audit orders"),
        ("cleanupPolicy", "prices audit orders"),
        ("worstLag", "prices orders audit"),
        ("worstLag&order=desc", "orders prices audit"),
    ] {
        let names = server.page(&format!("{TOPICS}?sort={query}")).column("#topic-list", "Topic");
        assert_eq!(names.join(" "), expected, "{query}");
    }
}

#[test]
fn the_api_and_the_download_have_retention_and_lag() {
    let server = Server::showing(shop().snapshot());
    let topic = &server.json("/api/v1/clusters/local/topics?sort=worstLag&order=desc")["topics"][0];
    let fields = ["cleanupPolicy", "retentionMs", "retentionBytes", "worstLag", "worstLagGroup", "worstLagAtLeast"];
    assert_eq!(
        json!(fields.map(|field| &topic[field])),
        json!(["delete", 3_600_000, 10_000_000_000_i64, 90, "billing", false])
    );
    let csv = server.get(&format!("{TOPICS}?csv=topic"));
    for title in ["Retention (seconds)", "Cleanup policy", "Worst lag", "Spread"] {
        assert!(csv.text().contains(title), "{title}: {csv:?}");
    }
}

#[test]
fn a_worst_lag_that_lacks_a_partition_is_a_lower_bound_or_unknown() {
    let kafka = FakeCluster::with_brokers(&[1])
        .topic("half", "1:1:1 -:2:2")
        .topic("lost", "-:2:2")
        .group("billing", "half", &[40, 0])
        .group("billing", "lost", &[0]);
    let server = Server::showing(kafka.snapshot());
    assert_eq!(server.page(TOPICS).column("#topic-list", "Worst lag"), ["≥ 60", "–"]);
    let lost = server.json("/api/v1/clusters/local/topics/lost");
    assert_eq!(json!([lost["worstLag"], lost["worstLagAtLeast"]]), json!([null, true]));
}

#[test]
fn a_group_whose_commits_cannot_be_read_may_be_behind_on_any_topic() {
    let mut snapshot = shop().snapshot();
    let offsets = Arc::get_mut(snapshot.offsets.data.as_mut().unwrap()).unwrap();
    let report = offsets.groups["shipping"].report.clone();
    let report = GroupReport { id: "unread".into(), members: Ok(Vec::new()), ..report };
    let group = Group::new(report, Err("the coordinator is loading".into()), &offsets.ends, None);
    offsets.add(group);

    let server = Server::showing(snapshot);
    assert_eq!(server.page(TOPICS).column("#topic-list", "Worst lag"), ["–", "≥ 90", "≥ 0"]);
    assert_eq!(server.page(ORDERS).fact("Worst lag"), "≥ 90");
    let audit = server.json("/api/v1/clusters/local/topics/audit");
    assert_eq!(json!([audit["worstLag"], audit["worstLagAtLeast"]]), json!([null, true]));
}

#[test]
fn a_spread_that_no_plan_can_raise_is_not_flagged() {
    let page = Server::showing(shop().snapshot()).page(&format!("{TOPICS}?q=audit&columns=spread"));
    assert_eq!(page.column("#topic-list", "Spread"), ["33%"]);
    assert_eq!(page.texts("#topic-list .flag"), [""; 0]);
}

#[test]
fn a_topic_has_a_tab_for_each_part() {
    let server = Server::showing(shop().snapshot());
    let overview = server.page(ORDERS);
    assert_eq!(overview.texts("#views a")[..4], ["Overview", "Partitions 2", "Consumer groups 2", "Flow"]);
    assert_eq!(["Worst lag", "Retention"].map(|label| overview.fact(label)), ["90", "1 h"]);
    assert_eq!(overview.column("#most-lag", "Group"), ["billing", "shipping"]);
    assert!(overview.attributes("#findings a", "href").iter().any(|href| href.ends_with("under-replicated?q=orders")));

    let tab = |view| server.page(&format!("{ORDERS}?view={view}"));
    assert_eq!(tab("partitions").column("#partition-list", "ISR"), ["1 2", "2"]);
    assert_eq!(tab("groups").column("#group-list", "Lag"), ["90", "2"]);
    assert_eq!(tab("config").column("#config", "Key"), ["retention.bytes", "retention.ms"]);
    assert_eq!(tab("metrics").text("#views [aria-current]"), "Overview", "JMX is off");
}

#[test]
fn a_group_has_a_tab_for_each_part() {
    let server = Server::showing(shop().snapshot());
    let list = server.page("/clusters/local/consumers");
    assert_eq!(list.texts("#group-list th").join("|"), "Group|State|Lag|Time lag|Progress|Members|Topics");
    let overview = server.page(BILLING);
    assert_eq!(overview.texts("#views a"), ["Overview", "Topics 2", "Partitions", "Members 1"]);
    assert_eq!(overview.column("#most-lag", "Lag"), ["90", "0"]);

    let tab = |view| server.page(&format!("{BILLING}?view={view}"));
    assert_eq!(tab("topics").column("#topic-list", "Topic"), ["orders", "prices"]);
    assert_eq!(tab("partitions").column("#partition-list", "Lag"), ["60", "30", "0"]);
    assert_eq!(tab("members").column("#member-list", "Partitions"), ["3"]);
    let on_topic = server.page("/clusters/local/consumer?id=billing&topic=prices&view=partitions");
    assert_eq!(on_topic.column("#partition-list", "Topic"), ["prices"]);
}

#[test]
fn a_url_without_a_view_reaches_the_table_that_it_names() {
    let server = Server::showing(shop().snapshot());
    for (page, query, first_column, rows) in [
        (ORDERS, "csv=partition", "Partition", 2),
        (ORDERS, "csv=group&group.q=ship", "Group", 1),
        (ORDERS, "csv=broker", "Broker", 3),
        (ORDERS, "csv=config", "Key", 2),
        (ORDERS, "csv=inherited", "Key", 2),
        (BILLING, "csv=partition&show=lagging", "Topic", 2),
        (BILLING, "csv=topic", "Topic", 2),
        (BILLING, "csv=member", "Member", 1),
    ] {
        let reply = server.get(&format!("{page}?{query}"));
        assert!(reply.status == 200 && reply.text().contains(&format!("{first_column},")), "{query}: {reply:?}");
        assert_eq!(reply.text().lines().count(), rows + 1, "{query}");
    }
    let filtered = server.page(&format!("{ORDERS}?show=under-replicated"));
    assert_eq!(filtered.column("#partition-list", "Partition"), ["1"]);
}

#[test]
fn every_tab_of_a_topic_of_5000_partitions_is_small() {
    let mut kafka = FakeCluster::with_brokers(&[1, 2, 3]).topic("orders", &"1:123:12 2:231:231 ".repeat(2500));
    for number in 0..60 {
        kafka = kafka.group(&format!("reader-{number}"), "orders", &[10; 100]);
    }
    assert_small(&Server::showing(kafka.snapshot()), ORDERS, &["overview", "partitions", "groups", "config"]);
}

#[test]
fn every_tab_of_a_group_on_1000_topics_is_small() {
    let mut kafka = FakeCluster::with_brokers(&[1, 2]);
    for number in 0..1000 {
        let name = format!("com.example.warehouse.inventory.stock-level-changes.v{number}");
        kafka = kafka.topic(&name, "1:12:12 2:21:21").group("billing", &name, &[10, 20]);
    }
    assert_small(&Server::showing(kafka.snapshot()), BILLING, &["overview", "topics", "partitions", "members"]);
}

#[track_caller]
fn assert_small(server: &Server, page: &str, views: &[&str]) {
    for view in views {
        let reply = server.get(&format!("{page}?view={view}"));
        let html = reply.text();
        assert!(html.contains("id=\"views\""), "{view}: {html}");
        assert!(html.len() < MAX_PAGE_BYTES, "{view}: {} bytes", html.len());
    }
}
