//! Every `GET` route, on a cluster in each of four states.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use cmak_model::Snapshot;
use regex::{Regex, RegexSet};
use sandbox::Response;
use serde_json::json;

use crate::fake_cluster::{END_OFFSET, FakeCluster, REPLICA_BYTES, failing};
use crate::html::Page;
use crate::route_list::routes;
use crate::server::{CLUSTER, Server};

const CAUSE: &str = "no broker answers";

fn shop() -> FakeCluster {
    FakeCluster::with_brokers(&[1, 2, 3])
        .topic("orders", "1:123:123 2:231:231 3:312:312")
        .topic("invoices", "1:12:12 2:23:23 3:31:31")
        .topic_config("orders", "retention.ms", "3600000")
        .broker_config("log.cleaner.threads", "2")
        .group("billing", "orders", &[40, 70, END_OFFSET])
}

/// A URL of the route that names what [`shop`] has.
pub fn url_of(route: &str) -> String {
    let value = |segment| match segment {
        "{cluster}" => CLUSTER,
        "{topic}" => "orders",
        "{group}" => "billing",
        "{type}" => "KF",
        "{*page}" => "architecture",
        "{operation}" => "list_topics",
        "{kind}" => "offline",
        other if other.starts_with('{') => "1",
        other => other,
    };
    let query = QUERIES.iter().find(|(suffix, _)| route.ends_with(suffix)).map_or("", |(_, query)| query);
    route.split('/').map(value).collect::<Vec<_>>().join("/") + query
}

/// The parameters that routes need, by how the route ends.
const QUERIES: &[(&str, &str)] = &[
    ("/search", "?q=orders"),
    ("/acls/topic", "?topic=orders"),
    ("/topic", "?name=orders"),
    ("/group", "?id=billing"),
    ("/group/history", "?id=billing"),
    ("/group/offsets", "?id=billing"),
    ("/consumer", "?id=billing"),
    ("/consumer/history", "?id=billing"),
    ("/consumer/reset", "?id=billing"),
    ("/consumer/import", "?id=billing"),
    ("/consumer/export", "?id=billing"),
    ("/consumer/delete", "?id=billing"),
    ("/assignment/confirm", "?t=orders"),
    ("/leader/unclean", "?topic=orders"),
    ("{cluster}/stop-check", "?brokers=1"),
    ("/whatIf", "?brokers=1"),
];

/// The routes that a snapshot does not serve. They are requested too, and must fail cleanly.
const NOT_FROM_A_SNAPSHOT: &[&str] = &[
    // These ask a broker.
    "/(acls|acls/topic|access|quotas|quotas/edit|scram-users|scramUsers|scramUsers/(delete|password))$",
    "/(broker-config|brokerConfig/edit|messages|messages/export|group/offsets|consumer/export)$",
    r"/brokers/\{\w+\}/(config|updateConfig|loggers|updateLogger)$",
    // These need a service, or something that only Kafka or an operator makes.
    r"(?i)logkafka|/connect/|/mirrors/|/schemas$|/transactions/abort$|\{(change|silence|token)\}|/history/event$",
    "^/api/.*/roll$",
    // These need a finding, or an accepted one.
    "/(acceptances/(new|withdraw)|throttles/delete)$",
    // A cluster from the config file has no form for its settings.
    "^/updateCluster$|/services/",
    // These are not about a cluster, or lead to the page of a topic that is named like a form.
    "^/(login|v?assets)|/topics/(create|delete)$",
];

/// The pages of a cluster that do not say how its polls go.
const WITHOUT_FRESHNESS: &[&str] = &[
    // Forms, whose writes read the cluster anew.
    "/(create|createTopic|addPartitions|updateConfig|confirm_delete|produce|purge|new|import|reset|delete)$",
    "/(confirm|run|cancel|manual|logDirs|unregister|elect|unclean|schedule)$",
    // These show what is stored, or what another service says.
    r"/(connect|mirrors|services|offsetChanges|pins|plans/\{plan\})$",
];

/// What one route answered.
struct Answer {
    route: String,
    reply: Response,
    /// CMAK's pages tell of a failure in their text, with the status 200.
    failure: Option<String>,
}

impl Answer {
    fn is_page(&self) -> bool {
        self.reply.header("content-type").is_some_and(|kind| kind.starts_with("text/html"))
    }

    fn names(&self, pattern: &str) -> bool {
        Regex::new(pattern).unwrap().is_match(&url_of(&self.route))
    }
}

/// Requests every `GET` route, and gives the answers of those that a snapshot serves.
fn answers(server: &Server) -> Vec<Answer> {
    static ROUTES: LazyLock<BTreeSet<String>> = LazyLock::new(routes);
    let excluded = RegexSet::new(NOT_FROM_A_SNAPSHOT).unwrap();
    let mut answers = Vec::new();
    for route in ROUTES.iter() {
        let reply = server.get(&url_of(route));
        let text = String::from_utf8_lossy(&reply.body).into_owned();
        assert!(reply.status != 500 && !text.contains("hit a bug"), "{route}: {reply:?}");
        let has_no_get =
            reply.status == 405 || text.contains("unknown-route") || text.contains("There is no such page");
        if has_no_get || excluded.is_match(route) {
            continue;
        }
        let mut answer = Answer { route: route.clone(), failure: (reply.status != 200).then_some(text), reply };
        if answer.is_page() {
            let page = Page::from(answer.reply.clone());
            assert_eq!(page.texts("h1").len(), 1, "{route}");
            answer.failure = answer.failure.or(page.texts(".alert-danger").pop());
        }
        answers.push(answer);
    }
    assert!(answers.len() > 100, "only {} routes were found", answers.len());
    answers
}

/// Fails with every route for which `is_right` does not hold.
#[track_caller]
fn assert_all(answers: &[Answer], is_right: impl Fn(&Answer) -> bool) {
    let wrong = answers.iter().filter(|answer| !is_right(answer));
    let wrong: Vec<_> = wrong.map(|it| format!("{} {} {:.200?}", it.reply.status, it.route, it.failure)).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Shows [`shop`], and has a draft plan and an audit record, each with the id 1.
fn shop_server() -> Server {
    let server = Server::showing(shop().snapshot());
    let plan =
        server.send_json("POST", "/api/v1/clusters/local/plans", &json!({"topics": ["invoices"], "brokers": [1, 2]}));
    assert_eq!(plan.status, 201, "{plan:?}");
    server
}

#[test]
fn every_route_serves_a_healthy_cluster() {
    assert_all(&answers(&shop_server()), |answer| answer.failure.is_none());
}

#[test]
fn every_page_links_to_a_page_of_the_manual() {
    let server = shop_server();
    let mut links = BTreeSet::new();
    for answer in answers(&server).into_iter().filter(Answer::is_page) {
        let link = Page::from(answer.reply).attributes("#page-help", "href").pop();
        links.insert(link.unwrap_or_else(|| panic!("{} has no link to its help", answer.route)));
    }
    links.retain(|link| server.get(link.split('#').next().unwrap()).status != 200);
    assert!(links.is_empty(), "the manual lacks {links:?}");
}

#[test]
fn on_an_empty_cluster_only_what_names_a_topic_or_a_group_fails() {
    let server = shop_server();
    server.show(FakeCluster::with_brokers(&[1]).snapshot());
    assert_all(&answers(&server), |answer| match &answer.failure {
        Some(failure) => answer.names("orders|billing") && (failure.contains("orders") || failure.contains("billing")),
        None => !answer.names(r"/topics/orders(/config)?$|/groups/billing$"),
    });
}

#[test]
fn on_a_failing_cluster_views_and_replies_say_that_their_data_is_old() {
    let without_freshness = RegexSet::new(WITHOUT_FRESHNESS).unwrap();
    let server = shop_server();
    server.show(failing(shop().snapshot(), CAUSE));
    assert_all(&answers(&server), |answer| {
        if answer.route.starts_with("/api/status/{cluster}") {
            answer.reply.status == 400 && answer.reply.text().contains(CAUSE)
        } else if answer.is_page() && answer.route.starts_with("/clusters/") {
            answer.reply.text().contains(CAUSE) || without_freshness.is_match(&answer.route)
        } else if answer.reply.header("content-type") == Some("application/json") {
            answer.failure.is_none() && answer.reply.json()["freshness"]["stale"] != false
        } else {
            answer.failure.is_none()
        }
    });
}

#[test]
fn a_cluster_that_never_answered_fails_with_the_cause() {
    let server = shop_server();
    server.show(failing(Snapshot::default(), CAUSE));
    assert_all(&answers(&server), |answer| match &answer.failure {
        Some(failure) => failure.contains(CAUSE),
        None => !answer.names(r"^/api/.*/(brokers|topics|groups)$"),
    });
}

#[test]
fn pages_and_replies_show_the_snapshot() {
    let server = Server::showing(shop().snapshot());
    assert_eq!(server.json("/api/status/local/topics"), json!({"topics": ["invoices", "orders"]}));
    assert_eq!(server.json("/api/v1/clusters/local/groups/billing")["lag"], 90);
    assert_eq!(server.json("/api/v1/clusters/local/topics/orders")["sizeBytes"], 3 * REPLICA_BYTES);
    assert_eq!(server.page("/clusters/local/topics/orders").text("h1"), "orders");

    server.show(shop().id("another").topic("refunds", "1:1:1").snapshot());
    assert_eq!(server.json("/api/status/local/topics"), json!({"topics": ["invoices", "orders", "refunds"]}));
}

#[test]
fn a_download_refuses_a_wrong_parameter_that_its_page_ignores() {
    let server = Server::showing(shop().snapshot());
    for name in ["show", "sort", "order", "page", "size"] {
        let path = format!("/clusters/local/topics?{name}=nope");
        let refused = server.get(&format!("{path}&csv=topic"));
        assert!(refused.status == 400 && refused.text().starts_with(name), "{refused:?}");
        assert_eq!(server.page(&path).attributes("a[href*='csv=']", "href"), ["?csv=topic"]);
    }
}

#[test]
fn a_draft_with_an_invalid_throttle_is_estimated_at_the_default() {
    let server = shop_server();
    for (throttle, status, is_unthrottled) in [("fast", 400, false), ("", 200, true)] {
        let reply = server.post_form("/clusters/local/plans/1", &[("step", "estimate"), ("throttle", throttle)]);
        assert_eq!(reply.status, status, "{reply:?}");
        assert_eq!(reply.text().contains("with no throttle"), is_unthrottled);
    }
}

#[test]
fn a_write_to_kafka_fails_as_unreachable_and_leaves_the_snapshot() {
    let server = Server::showing(shop().snapshot());
    let topic = json!({"name": "refunds", "partitions": 1, "replicationFactor": 1});
    assert_eq!(server.send_json("POST", "/api/v1/clusters/local/topics", &topic).status, 503);
    let fields = [("topic", "refunds"), ("partitions", "1"), ("replication", "1")];
    let page = Page::from(server.post_form("/clusters/local/topics/create", &fields));
    assert!(page.text(".alert-danger").contains("nothing was written"), "{}", page.text("main"));
    assert_eq!(server.json("/api/v1/clusters/local/topics")["freshness"]["stale"], false);
}
