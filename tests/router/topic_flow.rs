//! The picture of what writes and reads a topic.

use std::sync::Arc;
use std::time::Instant;

use cmak_model::{ConnectState, Connector, ExecutionState, ExecutionStatus, Snapshot};
use serde_json::json;

use crate::fake_cluster::{END_OFFSET, FakeCluster, just_read};
use crate::html::Page;
use crate::server::Server;

const PAGE: &str = "/clusters/local/topics/orders/flow";
const API: &str = "/api/v1/clusters/local/topics/orders/flow";

fn connector(name: &str, kind: &str, state: ExecutionState) -> (String, Connector) {
    let connector = Connector {
        name: name.to_owned(),
        kind: Some(kind.to_owned()),
        config: [("connector.class".to_owned(), "org.example.FileConnector".to_owned())].into(),
        status: ExecutionStatus { state, worker: None, trace: None },
        tasks: [].into(),
        topics: Ok(vec!["orders".to_owned()]),
        topics_read_at: Instant::now(),
    };
    (name.to_owned(), connector)
}

fn shop() -> Snapshot {
    let kafka = FakeCluster::with_brokers(&[1]).topic("orders", "1:1:1").group("billing", "orders", &[40]).group(
        "connect-archive",
        "orders",
        &[90],
    );
    let connectors =
        [connector("<i>till", "source", ExecutionState::Running), connector("archive", "sink", ExecutionState::Failed)];
    let state = ConnectState { connectors: connectors.into(), ..ConnectState::default() };
    Snapshot { connect: Arc::new([("main".to_owned(), just_read(state))].into()), ..kafka.snapshot() }
}

#[test]
fn writers_and_readers_are_links_with_their_lag() {
    let server = Server::showing(shop());
    let page = server.page(PAGE);
    assert_eq!(page.text("#views [aria-current]"), "Flow");
    assert_eq!(page.texts("#writers h3"), ["<i>till"]);
    assert_eq!(page.texts("#readers h3"), ["archive", "billing"]);
    assert_eq!(page.texts("#readers li.critical h3"), ["archive"]);
    assert_eq!(
        page.attributes("#readers h3 a", "href"),
        ["/clusters/local/connect/main/connectors/archive", "/clusters/local/consumers/billing/topic/orders/type/KF"]
    );
    assert_eq!(page.fact("Lag"), "10");

    let readers = &server.json(API)["readers"];
    let sink = &readers[0];
    assert_eq!(
        json!([sink["kind"], sink["level"], sink["group"]["id"], sink["group"]["lag"], readers[1]["group"]["lag"]]),
        json!(["sink-connector", "critical", "connect-archive", 10, 60])
    );
}

#[test]
fn what_is_unknown_is_not_shown_as_none_or_zero() {
    let server = Server::showing(shop());
    let page = server.page(PAGE);
    assert!(page.text("#gaps").contains("Producers may be missing: broker 1"), "{}", page.text("main"));
    assert_eq!([page.fact("Messages/s"), page.fact("Committed/s")], ["–", "–"]);
    let flow = server.json(API);
    assert!(flow["messagesPerSecond"].is_null() && flow["readers"][1]["group"]["committedPerSecond"].is_null());
}

#[test]
fn connectors_need_their_feature() {
    let server = Server::with_flags(&[("application.features.0", "")]);
    server.show(shop());
    let flow = server.json(API);
    assert_eq!(flow["gaps"], json!(["Your role or the console's settings leave out: connectors, mirrors, producers."]));
    assert_eq!(json!([flow["writers"], flow["readers"][1]["kind"]]), json!([[], "group"]));
}

#[test]
fn a_role_on_some_topics_sees_no_connector_and_only_its_own_groups() {
    let server = Server::with_flags(&[
        ("basicAuthentication.enabled", "true"),
        ("basicAuthentication.password", "a long password"),
        ("cmak.roles.team.role", "viewer"),
        ("cmak.roles.team.users", "admin"),
        ("cmak.roles.team.topics", "orders"),
        ("cmak.roles.team.consumer-groups", "billing"),
    ]);
    server.show(shop());
    let get = |path| server.request("GET", path).basic("admin", "a long password").send();
    for reply in [get(PAGE), get(API)] {
        let text = reply.text();
        assert!(text.contains("leave out: connectors, mirrors.") && text.contains("billing"), "{reply:?}");
        assert!(!text.contains("archive") && !text.contains("FileConnector"), "{text}");
    }
}

#[test]
fn of_many_readers_the_worst_are_drawn() {
    let add = |kafka: FakeCluster, lag: i64| kafka.group(&format!("g{lag}"), "orders", &[END_OFFSET - lag]);
    let kafka = (1..=100).fold(FakeCluster::with_brokers(&[1]).topic("orders", "1:1:1"), add);
    let server = Server::showing(kafka.snapshot());
    let reply = server.get(PAGE);
    assert!(reply.body.len() < 30_000, "{} bytes", reply.body.len());
    let page = Page::from(reply);
    assert_eq!(page.texts("#readers h3"), Vec::from_iter((91..=100).rev().map(|lag| format!("g{lag}"))));
    assert_eq!(page.text("#readers .flow-rest a"), "90 more");
    assert_eq!(server.json(API)["readerCount"], 100);
}

#[test]
fn the_flow_of_a_topic_of_5000_partitions_is_small() {
    let mut kafka = FakeCluster::with_brokers(&[1, 2, 3]).topic("orders", &"1:123:12 2:231:231 ".repeat(2500));
    for number in 0..60 {
        kafka = kafka.group(&format!("{}{number}", "warehouse.".repeat(20)), "orders", &[10; 100]);
    }
    let reply = Server::showing(kafka.snapshot()).get(PAGE);
    assert!(reply.body.len() < 100_000, "{} bytes", reply.body.len());
    let page = Page::from(reply);
    assert_eq!(page.text("#readers .flow-rest a"), "50 more");
    assert!(page.text("#gaps").contains("the busiest 100 of 5,000 partitions"), "{}", page.text("#gaps"));
}
