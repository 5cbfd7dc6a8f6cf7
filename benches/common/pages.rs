//! The pages that are timed, and how one is loaded.

use std::time::{Duration, Instant};

use sandbox::Cmak;

use super::{API, CLUSTER};

/// Each with its name. The searches match a tenth or more of the rows at any size, so that they fill a page.
pub fn all(topic: &str, group: &str) -> Vec<(&'static str, String)> {
    let page = |path: &str| format!("/clusters/{CLUSTER}{path}");
    vec![
        ("All clusters", "/".to_owned()),
        ("Overview", page("")),
        ("Brokers", page("/brokers")),
        ("One broker", page("/brokers/1")),
        ("One broker, topics by size", page("/brokers/1?view=topics&sort=size&order=desc")),
        ("One broker, stop check", page("/brokers/1?view=maintenance")),
        ("Map", page("/map")),
        ("Search", "/search?q=1".to_owned()),
        ("Topics", page("/topics")),
        ("Topics, searched", page("/topics?q=1")),
        ("Topics, by size", page("/topics?sort=size&order=desc")),
        ("Topics, by name downwards", page("/topics?sort=name&order=desc")),
        ("Topics, by worst lag", page("/topics?sort=worstLag&order=desc")),
        ("Topics, by retention", page("/topics?sort=retention")),
        ("One topic", page(&format!("/topics/{topic}"))),
        ("One topic's partitions", page(&format!("/topics/{topic}?view=partitions"))),
        ("One topic's groups", page(&format!("/topics/{topic}?view=groups"))),
        ("One topic's config", page(&format!("/topics/{topic}?view=config"))),
        ("Partitions", page("/partitions")),
        ("Partitions, by bytes in", page("/partitions?sort=bytesInPerSecond&order=desc")),
        ("What if a broker stops", page("/whatIf?brokers=1")),
        ("Groups", page("/consumers")),
        ("Groups, searched", page("/consumers?q=1")),
        ("Groups, by lag", page("/consumers?sort=lag&order=desc")),
        ("One group", page(&format!("/consumers/{group}/type/KF"))),
        ("One group's topics", page(&format!("/consumers/{group}/type/KF?view=topics"))),
        ("One group's partitions", page(&format!("/consumers/{group}/type/KF?view=partitions"))),
        ("One group's members", page(&format!("/consumers/{group}/type/KF?view=members"))),
        ("Findings", page("/findings")),
        ("Findings of one kind, searched", page("/findings/single-replica?q=1")),
        ("History", page("/history?range=24h")),
        ("One topic's day", page(&format!("/topics/{topic}/history?range=24h"))),
        ("Transactions", page("/transactions")),
        ("Alerts", "/alerts".to_owned()),
        ("Leaders", page("/leader")),
        ("Plans", page("/assignment")),
        ("New plan", page("/assignments/confirm")),
        ("Add partitions to many", page("/topics/addPartitions")),
        ("API: topics", format!("{API}/topics")),
        ("API: groups", format!("{API}/groups")),
    ]
}

/// The replies that hold the whole cluster, and so must grow with it.
pub fn whole_cluster() -> Vec<(&'static str, String)> {
    vec![
        ("/metrics", "/metrics".to_owned()),
        ("/metrics without partitions", "/metrics?partitions=false".to_owned()),
        ("CMAK's topicIdentities", format!("/api/status/{CLUSTER}/topicIdentities")),
        ("CMAK's consumersSummary", format!("/api/status/{CLUSTER}/consumersSummary")),
    ]
}

/// Asks for gzip, as browsers do, on a new connection.
pub fn time(cmak: &Cmak, path: &str) -> Duration {
    let (request, began) = (cmak.request("GET", path).header("accept-encoding", "gzip"), Instant::now());
    assert_eq!(request.send().status, 200, "{path}");
    began.elapsed()
}

/// Before gzip.
pub fn kilobytes(cmak: &Cmak, path: &str) -> f64 {
    let response = cmak.get(path);
    assert_eq!(response.status, 200, "{path}");
    response.body.len() as f64 / 1e3
}
