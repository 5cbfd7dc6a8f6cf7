//! Our own families for topics and groups. None has a series for each partition.

use cmak_model::{Group, GroupTopic, OffsetsSnapshot, Topic, TopicFault};

use super::scrape::{Scrape, ScrapedCluster};
use super::text::{MetricsWriteResult, SampleWriter};

/// A figure of a topic, where it is known.
type TopicGauge = fn(&ScrapedCluster, &Topic) -> Option<i64>;

const TOPICS: [(&str, &str, TopicGauge); 7] = [
    ("cmak_topic_offline_partitions", "How many of its partitions have no leader.", |cluster, topic| {
        faulty_partitions(cluster, topic, TopicFault::Offline)
    }),
    ("cmak_topic_under_min_isr_partitions", "How many have a leader, and are below min ISR.", |cluster, topic| {
        cluster.min_isr(topic).and(faulty_partitions(cluster, topic, TopicFault::UnderMinIsr))
    }),
    ("cmak_topic_under_replicated_partitions", "How many have too few replicas in sync.", |cluster, topic| {
        faulty_partitions(cluster, topic, TopicFault::UnderReplicated)
    }),
    (
        "cmak_topic_silent_partitions",
        "How many Kafka calls in sync on a broker that does not answer.",
        |cluster, topic| cluster.offsets().map(|_| TopicFault::OnSilentBroker.count(topic, &cluster.snapshot) as i64),
    ),
    ("cmak_topic_remote_offsets", "How many of its offsets lie only in remote storage.", |cluster, topic| {
        Some(cluster.offsets().and(cluster.snapshot.topic_ends(topic))?.log()?.remote?.offsets)
    }),
    ("cmak_topic_end_offsets", "The sum of its end offsets.", |cluster, topic| {
        cluster.offsets().and(cluster.snapshot.topic_ends(topic))?.exact_sum()
    }),
    ("cmak_topic_disk_bytes", "The size of all its replicas on the brokers' disks.", |cluster, topic| {
        cluster.fresh(&cluster.snapshot.log_dirs)?.of(topic)?.disk_bytes
    }),
];

pub async fn write(scrape: &mut Scrape) -> MetricsWriteResult {
    for (name, help, figure) in TOPICS {
        scrape.topics(name, help, |cluster, topic, mut lines| lines.put(figure(cluster, topic))).await?;
    }
    let effective = |_: &OffsetsSnapshot, group: &Group, topic: &GroupTopic, mut lines: SampleWriter| {
        stored(&mut lines, group).put(topic.effective_lag);
    };
    let help = "The group's lag on the topic, less deleted records and the markers and aborted records at its end.";
    scrape.group_topics("cmak_consumergroup_effective_lag", help, effective).await?;
    let is_bound = |_: &OffsetsSnapshot, group: &Group, topic: &GroupTopic, mut lines: SampleWriter| {
        stored(&mut lines, group).put(topic.effective_lag_at_most.then_some(1));
    };
    let help = "1 where the effective lag is only an upper bound, as on a compacted topic.";
    scrape.group_topics("cmak_consumergroup_effective_lag_is_upper_bound", help, is_bound).await?;
    for (name, help, at_least) in [
        ("cmak_consumergroup_lag_seconds", "How long its oldest unread record on the topic has waited.", false),
        ("cmak_consumergroup_lag_at_least_seconds", "A lower bound of that wait, where no more is known.", true),
    ] {
        let time = |_: &OffsetsSnapshot, group: &Group, topic: &GroupTopic, mut lines: SampleWriter| {
            let lag = topic.time_lag.filter(|lag| lag.at_least == at_least);
            stored(&mut lines, group).put(lag.map(|lag| lag.age.as_millis() as f64 / 1e3));
        };
        scrape.group_topics(name, help, time).await?;
    }
    let verdict = |_: &OffsetsSnapshot, group: &Group, mut lines: SampleWriter| {
        if let Some(verdict) = group.verdict {
            stored(&mut lines, group).with("verdict", verdict.key()).put(Some(1));
        }
    };
    scrape.groups("cmak_consumergroup_verdict", "1 for the verdict that the group has now.", verdict).await?;
    let retention = |_: &OffsetsSnapshot, group: &Group, topic: &GroupTopic, mut lines: SampleWriter| {
        if let Some(risk) = topic.retention {
            stored(&mut lines, group).with("risk", risk.key()).put(Some(1));
        }
    };
    let help = "1 where retention has deleted unread records, or soon will.";
    scrape.group_topics("cmak_consumergroup_retention_risk", help, retention).await
}

/// A zero says that there is none, which cannot be said while a replica's broker does not answer.
fn faulty_partitions(cluster: &ScrapedCluster, topic: &Topic, fault: TopicFault) -> Option<i64> {
    let count = fault.count(topic, &cluster.snapshot);
    (count > 0 || TopicFault::OnSilentBroker.count(topic, &cluster.snapshot) == 0).then_some(count as i64)
}

/// A group in ZooKeeper may share its id with one in Kafka.
fn stored<'a>(lines: &'a mut SampleWriter, group: &Group) -> SampleWriter<'a> {
    lines.with("type", group.report.store().code())
}
