//! Our own families for topics and groups. None has a series for each partition.

use super::text::Written;
use super::{Scrape, Site};
use crate::model::Topic;

/// A figure of a topic, where it is known.
type Figure = fn(&Site, &Topic) -> Option<i64>;

const TOPICS: [(&str, &str, Figure); 4] = [
    ("cmak_topic_offline_partitions", "How many of its partitions have no leader.", |_, topic| {
        Some(topic.figures.offline as i64)
    }),
    ("cmak_topic_under_replicated_partitions", "How many have a replica that is not in sync.", |_, topic| {
        Some(topic.figures.under_replicated as i64)
    }),
    ("cmak_topic_end_offsets", "The sum of its end offsets.", |site, topic| {
        site.offsets().and(site.snapshot.topic_ends(topic))?.exact_sum()
    }),
    ("cmak_topic_disk_bytes", "The size of all its replicas.", |site, topic| {
        site.fresh(&site.snapshot.log_dirs)?.of(topic)?.disk_bytes
    }),
];

pub async fn write(scrape: &mut Scrape) -> Written {
    for (name, help, figure) in TOPICS {
        scrape.topics(name, help, |site, topic, mut lines| lines.put(figure(site, topic))).await?;
    }
    Ok(())
}
