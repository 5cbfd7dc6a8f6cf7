//! Whether the lag that cmak shows is complete and right.

use std::thread;
use std::time::{Duration, Instant};

use sandbox::{Cmak, LargeCluster, PATIENCE};
use serde_json::json;

use crate::{API, items};

/// It looks more often than the sandbox's waits do, since it is timed.
pub fn wait_until_all_shown(cmak: &Cmak, large: &LargeCluster) {
    let deadline = Instant::now() + PATIENCE;
    let count =
        |filter: &str| cmak.get(&format!("{API}/groups?size=1&show={filter}")).json()["page"]["matching"].clone();
    while count("lagging") != large.groups.len() || count("unknown-lag") != 0 {
        assert!(Instant::now() < deadline, "the lag never showed: {:?}", cmak.get(API));
        thread::sleep(Duration::from_millis(10));
    }
}

/// Reads every group. Each has committed offset 0 on all partitions of its own topics, which hold one record each.
pub fn assert_all_right(cmak: &Cmak, large: &LargeCluster) {
    let partitions_per_topic = large.partition_count() / large.topics.len();
    for (id, topics) in large.groups.iter().zip(large.topics.chunks(large.topics.len() / large.groups.len())) {
        let partitions =
            topics.iter().flat_map(|topic| (0..partitions_per_topic).map(move |partition| (topic, partition)));
        let expected: Vec<_> = partitions.map(|(topic, partition)| json!([topic, partition, 0, 1, 1])).collect();
        let group = cmak.get(&format!("{API}/groups/{id}")).json();
        let rows = items(&group["partitions"]).iter();
        let shown = rows.map(|row| json!([row["topic"], row["partition"], row["committed"], row["end"], row["lag"]]));
        assert_eq!(Vec::from_iter(shown), expected, "{id}");
        assert_eq!(group["lag"], expected.len(), "{id}");
    }
}
