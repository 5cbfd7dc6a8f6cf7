//! Puts a topic's writers and readers together from what was read. Nothing here does I/O.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::SystemTime;

use cmak_model::{FlowTopic, MirrorCluster, MirrorFlow, OffsetStorage, TopicProducer, count, mirror_role};

use super::client::{Client, ConnectorClient, GroupClient, MirrorClient};
use super::connectors;
use crate::app::FlowView;

/// What a flow is made of besides the snapshot, as far as the caller may see it.
#[derive(Default)]
pub struct Sources {
    pub shows_connectors: bool,
    pub mirrors: Vec<FlowView>,
    pub producers: Vec<TopicProducer>,
    /// Whether the producers of some partitions were not read.
    pub lacks_partitions: bool,
    /// A sentence on each thing that was left out or could not be read.
    pub gaps: Vec<String>,
}

/// On each side, what needs attention most comes first, and then what lags most.
#[derive(Default)]
pub struct Flow<'a> {
    pub writers: Vec<Client<'a>>,
    pub readers: Vec<Client<'a>>,
    /// A sentence on each reason why there may be more.
    pub gaps: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Writers,
    Readers,
}

/// What a mirror copies to or from this topic of this cluster.
pub fn mirrored<'a>(flow: &'a MirrorFlow, cluster: &str, name: &str) -> Option<(Side, &'a FlowTopic)> {
    let mut copied = flow.topics.iter().filter(|topic| topic.is_copied && !flow.is_deleted);
    if flow.target.cluster.as_deref() == Some(cluster) {
        copied.find(|topic| topic.replica.as_deref() == Some(name)).map(|topic| (Side::Writers, topic))
    } else if flow.source.cluster.as_deref() == Some(cluster) {
        copied.find(|topic| *topic.name == *name).map(|topic| (Side::Readers, topic))
    } else {
        None
    }
}

impl<'a> Flow<'a> {
    pub fn of(cluster: MirrorCluster<'a>, topic: &'a str, sources: &'a Sources, now: SystemTime) -> Self {
        let mut flow = Self { gaps: sources.gaps.clone(), ..Self::default() };
        for view in &sources.mirrors {
            flow.add_mirror(view, &cluster.config.name, topic, now);
        }
        if sources.shows_connectors {
            for connector in flow.connectors_of(cluster) {
                flow.add_connector(connector, cluster, topic);
            }
        }
        flow.add_groups(cluster, topic);
        flow.writers.extend(sources.producers.iter().map(Client::Producer));
        flow.writers.sort_by_key(|client| Reverse(client.level()));
        flow.readers.sort_by_key(|client| Reverse((client.level(), client.known_lag())));
        flow
    }

    fn add_mirror(&mut self, view: &'a FlowView, cluster: &str, name: &str, now: SystemTime) {
        let Some((side, topic)) = mirrored(&view.flow, cluster, name) else { return };
        let (clients, other_end, other_topic, snapshot) = match side {
            Side::Writers => (&mut self.writers, &view.flow.source, Some(&topic.name), view.source.as_deref()),
            Side::Readers => (&mut self.readers, &view.flow.target, topic.replica.as_ref(), view.target.as_deref()),
        };
        let current = snapshot.filter(|snapshot| snapshot.offsets.freshness.failure.is_none());
        let other_ends = current
            .zip(other_topic)
            .and_then(|(snapshot, name)| snapshot.topic_ends(snapshot.metadata.get()?.topics.get(name)?));
        let (status, level) = view.verdict(now);
        let backlog = view.backlog([&topic.name]);
        let mirror = MirrorClient { flow: &view.flow, status, level, backlog, other_end, other_topic, other_ends };
        clients.push(Client::Mirror(Box::new(mirror)));
    }

    /// The connectors of the Connect clusters that work on this Kafka cluster.
    fn connectors_of(&mut self, cluster: MirrorCluster<'a>) -> Vec<ConnectorClient<'a>> {
        let snapshot = cluster.snapshot;
        let our_id = snapshot.metadata.get().and_then(|metadata| metadata.cluster_id.as_ref());
        let mut all = Vec::new();
        for connect in BTreeSet::from_iter(cluster.config.connect.keys().chain(snapshot.connect.keys())) {
            let part = snapshot.connect.get(connect);
            let failure = part.and_then(|part| part.freshness.failure.as_ref());
            let Some(state) = part.and_then(|part| part.get()) else {
                let cause = failure.map_or("it has not answered yet", |failure| &*failure.cause);
                self.gaps.push(format!("The connectors of the Connect cluster {connect} are not known: {cause}."));
                continue;
            };
            if state.kafka_cluster_id.as_ref().zip(our_id).is_some_and(|(theirs, ours)| theirs != ours) {
                continue;
            }
            if let Some(failure) = failure {
                self.gaps.push(format!("The Connect cluster {connect} is shown as it last was: {}.", failure.cause));
            }
            let doubts: Vec<_> = state.connectors.values().filter_map(connectors::doubt).collect();
            if let Some(cause) = doubts.first() {
                let some = count(doubts.len(), "connector");
                self.gaps.push(format!("The topics of {some} of {connect} are not known: {cause}."));
            }
            let is_stale = failure.is_some();
            all.extend(state.connectors.values().map(|connector| ConnectorClient { connect, connector, is_stale }));
        }
        all
    }

    fn add_connector(&mut self, client: ConnectorClient<'a>, cluster: MirrorCluster<'a>, topic: &str) {
        let connector = client.connector;
        if !connectors::is_sink(connector) {
            if connectors::source_writes(connector, topic, cluster) && !self.has_as_mirror(client) {
                self.writers.push(Client::SourceConnector(client));
            }
            return;
        }
        if connectors::sink_writes(connector, topic, cluster) {
            self.writers.push(Client::DeadLetters(client));
        }
        let offsets = cluster.snapshot.offsets.get();
        let group = offsets.and_then(|offsets| offsets.group(OffsetStorage::Kafka, &connectors::group_id(connector)));
        let group = group.and_then(|group| Some(GroupClient { group, topic: group.topic(topic)? }));
        if connectors::sink_reads(connector, topic, group.is_some(), cluster) {
            self.readers.push(Client::SinkConnector(client, group));
        }
    }

    fn has_as_mirror(&self, client: ConnectorClient<'_>) -> bool {
        let mut members = self.writers.iter().filter_map(Client::mirror).flat_map(|mirror| &mirror.flow.connectors);
        mirror_role(client.connector) == Some("Source")
            && members.any(|member| member.connect == client.connect && member.connector.name == client.connector.name)
    }

    /// Leaves out those that are there as sink connectors.
    fn add_groups(&mut self, cluster: MirrorCluster<'a>, topic: &'a str) {
        if !cluster.config.poll_consumers {
            self.gaps.push("Consumer groups are not polled on this cluster.".to_owned());
            return;
        }
        let Some(offsets) = cluster.snapshot.offsets.get() else {
            self.gaps.push("Consumer groups have not been read yet.".to_owned());
            return;
        };
        if let Some(cause) = offsets.group_count().missing {
            self.gaps.push(format!("There may be more consumer groups: {cause}."));
        }
        let of_sinks: Vec<_> = self.readers.iter().filter_map(Client::group).map(|client| client.group).collect();
        for (group, topic) in offsets.groups_of(topic) {
            if !of_sinks.iter().any(|&of_sink| std::ptr::eq(of_sink, group)) {
                self.readers.push(Client::Group(GroupClient { group, topic }));
            }
        }
    }
}
