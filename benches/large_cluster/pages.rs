//! How long pages take, and what they weigh.

use std::time::{Duration, Instant};

use sandbox::{Cmak, LargeCluster};

use crate::{API, median};

const LOADS: usize = 21;

pub fn all(large: &LargeCluster) -> Vec<(&'static str, String)> {
    let (topic, group) = (&large.topics[large.topics.len() / 2], &large.groups[large.groups.len() / 2]);
    let page = |path: &str| format!("/clusters/large{path}");
    vec![
        ("All clusters", "/".to_owned()),
        ("Overview", page("")),
        ("Brokers", page("/brokers")),
        ("One broker", page("/brokers/1")),
        ("Topics", page("/topics")),
        ("Topics, searched", page("/topics?q=01")),
        ("Topics, sorted by size", page("/topics?sort=size&order=desc")),
        ("One topic", page(&format!("/topics/{topic}"))),
        ("Groups", page("/consumers")),
        ("Groups, searched", page("/consumers?q=01")),
        ("Groups, sorted by lag", page("/consumers?sort=lag&order=desc")),
        ("One group", page(&format!("/consumers/{group}/type/KF"))),
        ("API: 1,000 topics", format!("{API}/topics?size=1000")),
        ("API: 1,000 groups", format!("{API}/groups?size=1000")),
        ("CMAK's API: topicIdentities", "/api/status/large/topicIdentities".to_owned()),
        ("CMAK's API: consumersSummary", "/api/status/large/consumersSummary".to_owned()),
    ]
}

/// Each timed load asks for gzip, as browsers do, on a new connection.
pub fn measure(cmak: &Cmak, path: &str) -> String {
    let load = |encoding| {
        let began = Instant::now();
        let response = cmak.request("GET", path).header("accept-encoding", encoding).send();
        assert_eq!(response.status, 200, "{path}");
        (began.elapsed(), response.body.len() as f64 / 1e3)
    };
    let (_, plain) = load("identity");
    let (times, sizes): (Vec<_>, Vec<_>) = (0..LOADS).map(|_| load("gzip")).unzip();
    let millis = |time: Duration| time.as_secs_f64() * 1e3;
    let slowest = times.iter().copied().max().unwrap_or_default();
    format!("{:>6.1} ms {:>6.1} ms {plain:>8.0} kB {:>6.0} kB", millis(median(times)), millis(slowest), sizes[0])
}
