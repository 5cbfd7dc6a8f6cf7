//! One scrape: its clusters, and the loops that write a family for each cluster, broker, topic or group.

use cmak_model::{Broker, Group, GroupTopic, Metadata, OffsetsSnapshot, Polled, Topic};

use super::text::{MetricsWriteResult, MetricsWriter, SampleWriter};
use crate::features::findings::rows::ClusterFindings;

/// A cluster as one scrape sees it.
pub type ScrapedCluster = ClusterFindings;

/// The clusters of one scrape, and the text that is made of them. The format wants each family's samples together, so
/// each family goes through all the clusters.
pub struct Scrape {
    pub clusters: Vec<ScrapedCluster>,
    pub partitions: bool,
    pub text: MetricsWriter,
}

impl Scrape {
    pub async fn clusters(
        &mut self,
        name: &'static str,
        help: &'static str,
        write: impl Fn(&ScrapedCluster, SampleWriter),
    ) -> MetricsWriteResult {
        self.text.family(name, help);
        for cluster in &self.clusters {
            write(cluster, self.text.lines(&[("cluster", cluster.handle.name())]));
            self.text.flush().await?;
        }
        Ok(())
    }

    /// The live brokers, and those that are down.
    pub async fn brokers(
        &mut self,
        name: &'static str,
        help: &'static str,
        write: impl Fn(&ScrapedCluster, &Broker, SampleWriter),
    ) -> MetricsWriteResult {
        let each = |cluster: &ScrapedCluster, mut lines: SampleWriter| {
            if cluster.metadata().is_some() {
                for broker in cluster.snapshot.brokers() {
                    write(cluster, &broker, lines.with("broker", &broker.id.to_string()));
                }
            }
        };
        self.clusters(name, help, each).await
    }

    pub async fn topics(
        &mut self,
        name: &'static str,
        help: &'static str,
        write: impl Fn(&ScrapedCluster, &Topic, SampleWriter),
    ) -> MetricsWriteResult {
        self.text.family(name, help);
        for cluster in &self.clusters {
            let Some(metadata) = cluster.metadata() else { continue };
            for topic in metadata.topics.values().filter(|topic| !topic.partitions.is_empty()) {
                write(cluster, topic, self.text.lines(&[("cluster", cluster.handle.name()), ("topic", &topic.name)]));
                self.text.flush().await?;
            }
        }
        Ok(())
    }

    pub async fn groups(
        &mut self,
        name: &'static str,
        help: &'static str,
        write: impl Fn(&OffsetsSnapshot, &Group, SampleWriter),
    ) -> MetricsWriteResult {
        self.text.family(name, help);
        for cluster in &self.clusters {
            let Some(offsets) = cluster.offsets() else { continue };
            for group in offsets.groups.values().chain(offsets.zk_groups.values()) {
                let labels = [("cluster", cluster.handle.name()), ("consumergroup", &group.report.id)];
                write(offsets, group, self.text.lines(&labels));
                self.text.flush().await?;
            }
        }
        Ok(())
    }

    /// Each topic of each group.
    pub async fn group_topics(
        &mut self,
        name: &'static str,
        help: &'static str,
        write: impl Fn(&OffsetsSnapshot, &Group, &GroupTopic, SampleWriter),
    ) -> MetricsWriteResult {
        let each = |offsets: &OffsetsSnapshot, group: &Group, mut lines: SampleWriter| {
            for topic in &group.topics {
                write(offsets, group, topic, lines.with("topic", &topic.name));
            }
        };
        self.groups(name, help, each).await
    }
}

impl ScrapedCluster {
    pub fn metadata(&self) -> Option<&Metadata> {
        self.fresh(&self.snapshot.metadata)
    }

    pub fn offsets(&self) -> Option<&OffsetsSnapshot> {
        self.fresh(&self.snapshot.offsets)
    }

    /// It seldom changes, so an old reading will do: a failing config poll must not hide an outage.
    pub fn min_isr(&self, topic: &Topic) -> Option<usize> {
        self.snapshot.topic_config(&topic.name)?.min_in_sync()
    }

    /// A sample has no way to say that it is old, so stale data is left out. A slow poll fails only when it next runs,
    /// but is stale from when the metadata is.
    pub fn fresh<'a, T>(&self, part: &'a Polled<T>) -> Option<&'a T> {
        part.get().filter(|_| part.freshness.failure.is_none() && self.snapshot.metadata.freshness.failure.is_none())
    }
}
