//! Whether the lag that cmak shows is complete and right, and how long Kafka's own tool takes to show it.

use std::time::Instant;

use sandbox::{Cmak, LargeCluster};
use serde_json::json;

use crate::Rig;
use crate::common::{API, heading, items, row};

pub fn report_kafkas_tool(rig: &Rig) {
    heading("Kafka's consumer-group tool, with --describe --all-groups");
    // The first run of any tool records which classes it loads.
    rig.large.cluster.tools().list_groups();
    let began = Instant::now();
    let rows = rig.large.cluster.tools().group_offsets();
    let took = began.elapsed();
    assert_eq!(rows.len(), rig.large.partition_count());
    row("One run", format!("{:.1} s, {:.0} times the floor", took.as_secs_f64(), took.div_duration_f64(rig.floor)));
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
        assert_eq!(json!([group["lag"], group["effectiveLag"]]), json!([expected.len(), expected.len()]), "{id}");
        assert!(group["timeLagSeconds"].is_number() && group["timeLagAtLeast"] == false, "{group}");
    }
}
