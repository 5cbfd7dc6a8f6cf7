//! Finding groups in an offsets topic that is compressed, compacted and has tombstones.

use std::fs;
use std::net::TcpStream;

use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::{ApiKey, GroupId, OffsetCommitRequest, RequestHeader, TopicName};
use kafka_protocol::protocol::{Encodable, StrBytes};
use sandbox::{
    Cluster, KAFKA_0_9, KAFKA_0_10_0, NewTopic, Release, read_frame, wait_for_equal, wait_until, write_frame,
};
use serde_json::json;

use crate::listed;
use crate::support::{self, Api};

const FOR_AN_HOUR: i64 = 3_600_000;

#[test]
fn lz4_in_the_first_format() {
    check(KAFKA_0_9, "lz4", 3);
}

#[test]
#[ignore = "slow"]
fn snappy_in_the_second_format() {
    check(KAFKA_0_10_0, "snappy", 2);
}

fn check(release: Release, codec: &str, codec_id: u8) {
    let kafka = Cluster::zookeeper(release)
        .property("offsets.topic.num.partitions", 1)
        .property("offsets.retention.check.interval.ms", 200)
        .property("log.cleaner.enable", true)
        .property("log.cleaner.backoff.ms", 200)
        .start();
    let log = NewTopic::new("__consumer_offsets", 1, 1)
        .config("cleanup.policy", "compact")
        .config("compression.type", codec)
        .config("segment.bytes", "2000")
        .config("min.cleanable.dirty.ratio", "0.01");
    kafka.create_topics([log, NewTopic::new("t", 1, 1), NewTopic::new("u", 1, 1)]);
    commit(&kafka, "busy", "t", 0, FOR_AN_HOUR);
    commit(&kafka, "idle", "t", 7, FOR_AN_HOUR);
    commit(&kafka, "idle", "u", 0, FOR_AN_HOUR);
    commit(&kafka, "expired", "t", 1, 1);
    (1..=60).for_each(|offset| commit(&kafka, "busy", "t", offset, FOR_AN_HOUR));
    let first = format!("{}/__consumer_offsets-0/00000000000000000000.log", kafka.log_dirs(1)[0]);
    // A message starts with its offset, and has its codec in byte 17.
    let head = || fs::read(&first).ok().and_then(|log| Some((*log.get(7)?, log.get(17)? & 7)));
    wait_for_equal("the first offset and codec after compaction", Some((1, codec_id)), head);

    let cmak = support::cmak().flag("cmak.clusters.c.bootstrap-servers", kafka.bootstrap_servers()).start();
    let api = Api::cluster(&cmak, "c");
    let wait_for = |expected: &[&str]| {
        api.wait_for("/groups", |list| listed(list) == expected && list["freshness"]["partial"] == false);
    };
    wait_for(&["KF busy", "KF idle"]);
    let commits = |id: &str| support::table(&api.get(&format!("/groups/{id}"))["partitions"], &["topic", "committed"]);
    assert_eq!(commits("idle"), json!([["t", 7], ["u", 0]]));
    assert_eq!(commits("busy"), json!([["t", 60]]));

    commit(&kafka, "late", "u", 0, FOR_AN_HOUR);
    commit(&kafka, "busy", "t", 61, 1);
    wait_for(&["KF idle", "KF late"]);
}

fn commit(kafka: &Cluster, group: &'static str, topic: &'static str, offset: i64, retention_ms: i64) {
    let topic = OffsetCommitRequestTopic::default()
        .with_name(TopicName(StrBytes::from_static_str(topic)))
        .with_partitions(vec![OffsetCommitRequestPartition::default().with_committed_offset(offset)]);
    let request = OffsetCommitRequest::default()
        .with_group_id(GroupId(StrBytes::from_static_str(group)))
        .with_retention_time_ms(retention_ms)
        .with_topics(vec![topic]);
    let header = RequestHeader::default().with_request_api_key(ApiKey::OffsetCommit as i16).with_request_api_version(2);
    let mut frame = Vec::new();
    header.with_client_id(Some(StrBytes::from_static_str("test"))).encode(&mut frame, 1).unwrap();
    request.encode(&mut frame, 2).unwrap();
    wait_until("the coordinator to take a commit", || {
        let mut stream = TcpStream::connect(kafka.address(1)).unwrap();
        write_frame(&mut stream, &frame).unwrap();
        // The reply ends with the one partition's error code.
        Some(read_frame(&mut stream).unwrap()).filter(|reply| !reply.ends_with(&[0, 0])).map_or(Ok(()), Err)
    });
}
