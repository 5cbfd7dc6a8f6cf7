//! Which writers and readers a topic has, and in which order.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use cmak_model::fixtures::{metadata, part, topic};
use cmak_model::{
    Address, ClusterConfig, ConnectState, Connector, EndOffsetSample, ExecutionState, ExecutionStatus, FlowConnector,
    FlowEnd, FlowTopic, Group, GroupKind, GroupReport, MirrorCluster, MirrorFlow, OffsetsSnapshot, Snapshot,
    TopicEndOffsets,
};

use super::client::Client;
use super::flow::{Flow, Sources};
use crate::app::FlowView;

const END: i64 = 100;

fn connector(name: &str, kind: &str, used: &[&str], config: &[(&str, &str)]) -> Connector {
    Connector {
        name: name.to_owned(),
        kind: Some(kind.to_owned()),
        config: config.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect(),
        status: ExecutionStatus { state: ExecutionState::Running, worker: None, trace: None },
        tasks: [].into(),
        topics: Ok(used.iter().map(|&name| name.to_owned()).collect()),
        topics_read_at: Instant::now(),
    }
}

/// It has the topic `t`, and these groups with their lag on it.
fn snapshot(groups: &[(&str, i64)], connectors: Vec<Connector>) -> Snapshot {
    let topic = topic("t", "1:1:1");
    let mut offsets = OffsetsSnapshot::default();
    let end = EndOffsetSample { offset: END, at: Instant::now() };
    offsets.ends.topics.insert("t".into(), TopicEndOffsets::new(&topic, [Ok(end)], None));
    for &(id, lag) in groups {
        let report = GroupReport {
            id: id.into(),
            kind: GroupKind::Classic,
            state: None,
            assignor: None,
            coordinator: Some(1),
            members: Ok(Vec::new()),
            details: None,
        };
        offsets.add(Group::new(report, Ok(vec![("t".into(), vec![(0, END - lag)])]), &offsets.ends, None));
    }
    let connectors = connectors.into_iter().map(|connector| (connector.name.clone(), connector)).collect();
    let connect = Arc::new([("main".to_owned(), part(ConnectState { connectors, ..ConnectState::default() }))].into());
    Snapshot { metadata: part(metadata(&[1], vec![topic])), offsets: part(offsets), connect, ..Snapshot::default() }
}

fn mirror(source: &str, target: &str, name: &str, replica: &str) -> FlowView {
    let end = |name: &str| FlowEnd { alias: name.to_owned(), cluster: Some(name.to_owned()) };
    let topics = vec![FlowTopic { name: name.into(), replica: Some(replica.into()), is_copied: true }];
    let flow = MirrorFlow { source: end(source), target: end(target), topics, ..MirrorFlow::default() };
    FlowView { flow, source: None, target: None, lag: Err("it was not measured".into()) }
}

/// The writers of `t` on the cluster `here`, its readers, and the gaps.
fn flow(snapshot: &Snapshot, mirrors: Vec<FlowView>, shows_connectors: bool) -> [Vec<String>; 3] {
    let mut config = ClusterConfig::named("here");
    config.poll_consumers = true;
    config.bootstrap_servers = Address::parse_bootstrap("here:9092").unwrap();
    let sources = Sources { shows_connectors, mirrors, ..Sources::default() };
    let flow = Flow::of(MirrorCluster { config: &config, snapshot }, "t", &sources, SystemTime::now());
    let line = |client: &Client<'_>| format!("{} {}", client.kind(), client.name());
    [flow.writers.iter().map(line).collect(), flow.readers.iter().map(line).collect(), flow.gaps]
}

#[test]
fn a_connector_is_on_the_side_where_it_uses_the_topic() {
    let reads_t = ("topics", "other, t");
    let pattern = ("topics.regex", ".*");
    for (kind, used, config, writes, reads) in [
        ("source", &["t"][..], &[][..], Some("source-connector c"), None),
        ("source", &["other"], &[("topic", "t")], None, None),
        ("source", &["t"], &[("producer.override.bootstrap.servers", "there:9092")], None, None),
        ("source", &["t"], &[("producer.override.bootstrap.servers", "here:9092")], Some("source-connector c"), None),
        ("sink", &[], &[reads_t], None, Some("sink-connector c")),
        ("sink", &["t"], &[pattern], None, Some("sink-connector c")),
        ("sink", &[], &[pattern], None, None),
        ("sink", &["t"], &[("topics", "tt")], None, None),
        ("sink", &["t"], &[reads_t, ("consumer.override.bootstrap.servers", "there:9092")], None, None),
        ("sink", &[], &[("errors.deadletterqueue.topic.name", "t")], Some("dead-letters c"), None),
    ] {
        let [writers, readers, _] = flow(&snapshot(&[], vec![connector("c", kind, used, config)]), Vec::new(), true);
        assert_eq!(writers, writes.as_slice(), "{kind} {config:?}");
        assert_eq!(readers, reads.as_slice(), "{kind} {config:?}");
    }
}

#[test]
fn a_sinks_group_is_shown_once_and_the_worst_comes_first() {
    let mut failed = connector("failed", "sink", &[], &[("topics", "t"), ("consumer.override.group.id", "own")]);
    failed.status.state = ExecutionState::Failed;
    let connectors = vec![
        failed,
        connector("pattern", "sink", &[], &[("topics.regex", "t.*")]),
        connector("moved", "sink", &["t"], &[("topics", "other")]),
    ];
    let snapshot = snapshot(&[("own", 1), ("connect-pattern", 20), ("connect-moved", 10), ("app", 30)], connectors);
    let [_, readers, _] = flow(&snapshot, Vec::new(), true);
    assert_eq!(readers, ["sink-connector failed", "group app", "sink-connector pattern", "group connect-moved"]);
    let [_, readers, _] = flow(&snapshot, Vec::new(), false);
    assert_eq!(readers, ["group app", "group connect-pattern", "group connect-moved", "group own"]);
}

#[test]
fn a_mirror_writes_its_replica_reads_its_original_and_stands_for_its_connector() {
    let copier = connector("copier", "source", &["t"], &[("connector.class", "MirrorSourceConnector")]);
    let mut incoming = mirror("east", "here", "original", "t");
    let member =
        FlowConnector { cluster: "here".into(), connect: "main".into(), connector: copier.clone(), is_stale: false };
    incoming.flow.connectors.push(member);
    let mut deleted = mirror("here", "gone", "t", "here.t");
    deleted.flow.is_deleted = true;
    let mirrors = vec![
        incoming,
        deleted,
        mirror("here", "west", "t", "here.t"),
        mirror("north", "here", "t", "north.t"),
        mirror("here", "south", "other", "t"),
    ];
    let snapshot = snapshot(&[], vec![copier]);
    let [writers, readers, _] = flow(&snapshot, mirrors, true);
    assert_eq!(writers, ["mirror east → here"]);
    assert_eq!(readers, ["mirror here → west"]);
    assert_eq!(flow(&snapshot, Vec::new(), true)[0], ["source-connector copier"]);
}

#[test]
fn what_is_not_known_is_said() {
    let untracked = Connector { topics: Err("tracking is off".into()), ..connector("c", "source", &[], &[]) };
    let snapshot = Snapshot { offsets: Default::default(), ..snapshot(&[], vec![untracked]) };
    let [.., gaps] = flow(&snapshot, Vec::new(), true);
    assert_eq!(
        gaps,
        [
            "The topics of 1 connector of main are not known: tracking is off.",
            "Consumer groups have not been read yet."
        ]
    );
}
