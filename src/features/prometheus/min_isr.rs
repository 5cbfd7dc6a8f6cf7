//! The brokers' own `AtMinIsr` and `UnderMinIsr`, under the names that Strimzi gives them.
//!
//! Only a partition's leader reports a 1 there. So one sample for each partition that has a leader sums to the same.

use std::cmp::Ordering;

use cmak_model::{SafetyChecker, Topic};

use super::scrape::{Scrape, ScrapedCluster};
use super::text::{MetricsWriteResult, SampleWriter};

const FAMILIES: [(&str, &str, Ordering); 2] = [
    ("kafka_cluster_partition_atminisr", "1 if it has just as many replicas in sync as min ISR.", Ordering::Equal),
    ("kafka_cluster_partition_underminisr", "1 if it has fewer replicas in sync than min ISR.", Ordering::Less),
];

pub async fn write(scrape: &mut Scrape) -> MetricsWriteResult {
    if !scrape.partitions {
        return Ok(());
    }
    for (name, help, wanted) in FAMILIES {
        let write = |cluster: &ScrapedCluster, topic: &Topic, mut lines: SampleWriter| {
            let Some(min_isr) = cluster.min_isr(topic) else { return };
            let caps_min_isr = cluster.snapshot.broker_versions().caps_min_isr();
            let rules = SafetyChecker { caps_min_isr, ..SafetyChecker::default() };
            for partition in topic.partitions.iter().filter(|partition| !partition.is_offline()) {
                let needed = rules.needed(partition.replicas.len(), Some(min_isr));
                lines.put_at(partition.id, Some(u8::from(partition.in_sync().count().cmp(&needed) == wanted)));
            }
        };
        scrape.topics(name, help, write).await?;
    }
    Ok(())
}
