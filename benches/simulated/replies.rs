//! What the simulated brokers say. Their cluster is busy: every partition grows, and every group has a member and commits.

use std::collections::HashMap;
use std::fmt;
use std::sync::Mutex;
use std::time::Instant;

use bytes::Bytes;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Encodable, Request, StrBytes};

pub const PARTITIONS_PER_TOPIC: i32 = 10;
pub const TOPICS_PER_GROUP: usize = 2;
/// How far a commit is behind its end.
pub const TRAIL: i64 = 1000;
const REPLICAS: usize = 3;
/// About as many as Kafka 3.9 has.
const KEYS_PER_TOPIC: usize = 36;

const VERSIONS: [(ApiKey, i16); 10] = [
    (ApiKey::Fetch, 12),
    (ApiKey::ApiVersions, 3),
    (ApiKey::Metadata, 12),
    (ApiKey::ListGroups, 4),
    (ApiKey::DescribeGroups, 5),
    (ApiKey::OffsetFetch, 9),
    (ApiKey::ListOffsets, 9),
    (ApiKey::DescribeConfigs, 4),
    (ApiKey::DescribeLogDirs, 4),
    (ApiKey::ListPartitionReassignments, 0),
];

#[derive(Clone, Copy)]
pub struct Shape {
    pub brokers: usize,
    pub topics: usize,
    pub groups: usize,
}

/// Brokers are numbered from 0 here, and have ids from 1.
pub struct Replies {
    shape: Shape,
    brokers: Vec<metadata_response::MetadataResponseBroker>,
    began: Instant,
    /// The replies that do not change, so that making them takes no time from cmak.
    recorded: Mutex<HashMap<(usize, i16, Bytes), Bytes>>,
}

pub fn topic(number: usize) -> String {
    format!("topic-{number:06}")
}

pub fn group(number: usize) -> String {
    format!("group-{number:06}")
}

impl Replies {
    pub fn new(shape: Shape, ports: &[u16]) -> Self {
        let broker = |(number, &port): (usize, &u16)| {
            let broker = metadata_response::MetadataResponseBroker::default().with_node_id(id(number));
            broker
                .with_host("127.0.0.1".into())
                .with_port(port.into())
                .with_rack(Some(format!("r{}", number % 5).into()))
        };
        let brokers = ports.iter().enumerate().map(broker).collect();
        let replies = Self { shape, brokers, began: Instant::now(), recorded: Mutex::default() };
        let everything = MetadataRequest::default().with_topics(None).with_allow_auto_topic_creation(false);
        replies.answer(0, ApiKey::Metadata, 12, encoded(&everything, 12));
        replies
    }

    pub fn answer(&self, broker: usize, key: ApiKey, version: i16, request: Bytes) -> Bytes {
        fn with<R: Request>(mut request: Bytes, version: i16, answer: impl FnOnce(R) -> R::Response) -> Bytes {
            encoded(&answer(R::decode(&mut request, version).expect("a request that can be read")), version)
        }
        let question = (if key == ApiKey::Metadata { 0 } else { broker }, key as i16, request.clone());
        if let Some(reply) = self.recorded.lock().expect("no panic").get(&question) {
            return reply.clone();
        }
        let reply = match key {
            ApiKey::ListOffsets => return with(request, version, |request| self.ends(request)),
            ApiKey::OffsetFetch => return with(request, version, |request| self.commits(request)),
            ApiKey::DescribeGroups => return with(request, version, |request| self.members(request)),
            ApiKey::Fetch => return with(request, version, |request| self.batches(request)),
            ApiKey::ApiVersions => encoded(&versions(), version),
            ApiKey::Metadata => with(request, version, |request| self.metadata(&request)),
            ApiKey::ListGroups => encoded(&self.groups(broker), version),
            ApiKey::DescribeConfigs => with(request, version, configs),
            ApiKey::DescribeLogDirs => encoded(&self.log_dirs(broker), version),
            ApiKey::ListPartitionReassignments => encoded(&ListPartitionReassignmentsResponse::default(), version),
            _ => panic!("{key:?} was not offered"),
        };
        self.recorded.lock().expect("no panic").insert(question, reply.clone());
        reply
    }

    fn replicas(&self, topic: usize, partition: i32) -> impl Iterator<Item = usize> + use<> {
        let (first, brokers) = (topic * PARTITIONS_PER_TOPIC as usize + partition as usize, self.shape.brokers);
        (first..first + REPLICAS).map(move |number| number % brokers)
    }

    fn topics_of(&self, group: &str) -> impl Iterator<Item = TopicName> {
        let first = TOPICS_PER_GROUP * group["group-".len()..].parse::<usize>().expect("one of our groups");
        (first..first + TOPICS_PER_GROUP).map(|number| TopicName(topic(number % self.shape.topics).into()))
    }

    /// Every log grows by ten records a second.
    fn end(&self) -> i64 {
        1_000_000 + i64::try_from(self.began.elapsed().as_millis() / 100).expect("a short run")
    }

    fn metadata(&self, request: &MetadataRequest) -> MetadataResponse {
        use metadata_response::{MetadataResponsePartition, MetadataResponseTopic};
        let describe = |number| {
            let partition = |index| {
                let replicas: Vec<_> = self.replicas(number, index).map(id).collect();
                let partition = MetadataResponsePartition::default().with_partition_index(index);
                partition.with_leader_id(replicas[0]).with_isr_nodes(replicas.clone()).with_replica_nodes(replicas)
            };
            let described = MetadataResponseTopic::default().with_name(Some(TopicName(topic(number).into())));
            described.with_partitions((0..PARTITIONS_PER_TOPIC).map(partition).collect())
        };
        let topics = (0..if request.topics.is_none() { self.shape.topics } else { 0 }).map(describe).collect();
        let reply = MetadataResponse::default().with_cluster_id(Some("simulated".into())).with_controller_id(id(0));
        reply.with_brokers(self.brokers.clone()).with_topics(topics)
    }

    fn groups(&self, broker: usize) -> ListGroupsResponse {
        let listed = (broker..self.shape.groups).step_by(self.shape.brokers).map(|number| {
            let listed = list_groups_response::ListedGroup::default().with_group_id(GroupId(group(number).into()));
            listed.with_protocol_type("consumer".into()).with_group_state("Stable".into())
        });
        ListGroupsResponse::default().with_groups(listed.collect())
    }

    fn members(&self, request: DescribeGroupsRequest) -> DescribeGroupsResponse {
        let describe = |group: GroupId| {
            let topics = self.topics_of(&group).map(|name| {
                let topic = consumer_protocol_assignment::TopicPartition::default().with_topic(name);
                topic.with_partitions((0..PARTITIONS_PER_TOPIC).collect())
            });
            let assignment = ConsumerProtocolAssignment::default().with_assigned_partitions(topics.collect());
            let member = describe_groups_response::DescribedGroupMember::default()
                .with_member_id(format!("consumer-{}-5d1f6c1e-8a47-4a0b-9c53-0e2f7b9d4a61", &**group).into())
                .with_client_id("consumer".into())
                .with_client_host("/127.0.0.1".into())
                .with_member_assignment([&[0, 0], &encoded(&assignment, 0)[..]].concat().into());
            let described = describe_groups_response::DescribedGroup::default().with_group_id(group);
            described.with_group_state("Stable".into()).with_protocol_data("range".into()).with_members(vec![member])
        };
        DescribeGroupsResponse::default().with_groups(request.groups.into_iter().map(describe).collect())
    }

    fn commits(&self, request: OffsetFetchRequest) -> OffsetFetchResponse {
        use offset_fetch_response::{
            OffsetFetchResponseGroup, OffsetFetchResponsePartitions, OffsetFetchResponseTopics,
        };
        let commit = OffsetFetchResponsePartitions::default().with_committed_offset(self.end() - TRAIL);
        let commits: Vec<_> =
            (0..PARTITIONS_PER_TOPIC).map(|index| commit.clone().with_partition_index(index)).collect();
        let groups = request.groups.into_iter().map(|asked| {
            let topic = |name| OffsetFetchResponseTopics::default().with_name(name).with_partitions(commits.clone());
            let topics = self.topics_of(&asked.group_id).map(topic).collect();
            OffsetFetchResponseGroup::default().with_group_id(asked.group_id).with_topics(topics)
        });
        OffsetFetchResponse::default().with_groups(groups.collect())
    }

    fn ends(&self, request: ListOffsetsRequest) -> ListOffsetsResponse {
        use list_offsets_response::{ListOffsetsPartitionResponse, ListOffsetsTopicResponse};
        let end = self.end();
        let topics = request.topics.into_iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|asked| {
                let answer = ListOffsetsPartitionResponse::default().with_partition_index(asked.partition_index);
                answer.with_offset(if asked.timestamp == -1 { end } else { 0 })
            });
            ListOffsetsTopicResponse::default().with_partitions(partitions.collect()).with_name(topic.name)
        });
        ListOffsetsResponse::default().with_topics(topics.collect())
    }

    /// Each offset is a batch of one small record, stamped with the time at which the log reached it.
    fn batches(&self, request: FetchRequest) -> FetchResponse {
        use fetch_response::{FetchableTopicResponse, PartitionData};
        let (end, now) = (self.end(), jiff::Timestamp::now().as_millisecond());
        let topics = request.topics.into_iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|asked| {
                let batch = batch(asked.fetch_offset, now - (end - asked.fetch_offset) * 100);
                let data = PartitionData::default().with_partition_index(asked.partition).with_records(Some(batch));
                data.with_high_watermark(end).with_last_stable_offset(end)
            });
            FetchableTopicResponse::default().with_partitions(partitions.collect()).with_topic(topic.topic)
        });
        FetchResponse::default().with_responses(topics.collect())
    }

    fn log_dirs(&self, broker: usize) -> DescribeLogDirsResponse {
        use describe_log_dirs_response::{DescribeLogDirsPartition, DescribeLogDirsResult, DescribeLogDirsTopic};
        let topics = (0..self.shape.topics).filter_map(|number| {
            let held = (0..PARTITIONS_PER_TOPIC).filter(|&index| self.replicas(number, index).any(|it| it == broker));
            let size = DescribeLogDirsPartition::default().with_partition_size((number * 7919 % 100_003) as i64 * 1000);
            let held: Vec<_> = held.map(|index| size.clone().with_partition_index(index)).collect();
            let name = (!held.is_empty()).then(|| TopicName(topic(number).into()))?;
            Some(DescribeLogDirsTopic::default().with_name(name).with_partitions(held))
        });
        let dir = DescribeLogDirsResult::default().with_log_dir("/data".into()).with_topics(topics.collect());
        DescribeLogDirsResponse::default().with_results(vec![dir.with_total_bytes(1 << 42).with_usable_bytes(1 << 41)])
    }
}

fn batch(offset: i64, time: i64) -> Bytes {
    const RECORD: &[u8] = &[14, 0, 0, 0, 1, 2, b'v', 0];
    let time = time.to_be_bytes();
    // No flags and no span; the first and last time; no producer; one record.
    let checked = [&[0; 6][..], &time, &time, &[0xff; 14], &[0, 0, 0, 1], RECORD].concat();
    let (length, checksum) = (checked.len() as u32 + 9, crc32c::crc32c(&checked));
    [&offset.to_be_bytes()[..], &length.to_be_bytes(), &[0, 0, 0, 0, 2], &checksum.to_be_bytes(), &checked]
        .concat()
        .into()
}

fn versions() -> ApiVersionsResponse {
    let offer = |(key, newest): (ApiKey, i16)| {
        api_versions_response::ApiVersion::default().with_api_key(key as i16).with_max_version(newest)
    };
    ApiVersionsResponse::default().with_api_keys(VERSIONS.map(offer).into())
}

fn configs(request: DescribeConfigsRequest) -> DescribeConfigsResponse {
    use describe_configs_response::{DescribeConfigsResourceResult, DescribeConfigsResult};
    let key = |name: String| {
        let key = DescribeConfigsResourceResult::default().with_name(name.into()).with_config_source(5);
        key.with_value(Some(StrBytes::from("2")))
    };
    let others = (1..KEYS_PER_TOPIC).map(|number| format!("some.key.with.a.long.name.{number}"));
    let keys: Vec<_> = others.chain(["min.insync.replicas".to_owned()]).map(key).collect();
    let results = request.resources.into_iter().map(|asked| {
        let result = DescribeConfigsResult::default().with_resource_type(asked.resource_type);
        result.with_resource_name(asked.resource_name).with_configs(keys.clone())
    });
    DescribeConfigsResponse::default().with_results(results.collect())
}

fn id(broker: usize) -> BrokerId {
    BrokerId(i32::try_from(broker + 1).expect("few brokers"))
}

fn encoded(message: &impl Encodable, version: i16) -> Bytes {
    let mut bytes = Vec::new();
    message.encode(&mut bytes, version).expect("encode a message");
    bytes.into()
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let partitions = self.topics * PARTITIONS_PER_TOPIC as usize;
        write!(f, "{partitions} partitions with {REPLICAS} replicas, {} brokers, {} groups", self.brokers, self.groups)
    }
}
