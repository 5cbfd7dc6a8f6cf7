//! Kafka's admin protocol: a thin transport over `kafka-protocol`, and a file for each subject.
//!
//! Each call goes to the broker that the caller names and returns `model` types. No read asks for metadata by
//! topic name or looks for a coordinator, since both can create topics.

mod access;
mod broker_errors;
mod bulk;
mod client;
mod commits;
mod configs;
mod connection;
mod controller;
mod cursor;
mod error;
mod fetch;
mod group_reports;
mod group_writes;
mod groups;
mod legacy_groups;
mod legacy_requests;
mod librdkafka;
mod liveness;
mod log_dirs;
mod metadata;
mod newer_groups;
mod offsets;
mod placement;
mod producers;
mod raw;
mod records;
mod sasl;
mod security;
mod topic_configs;
mod topics;
mod transactions;
mod version_probe;

pub use client::KafkaClient;
use cmak_model::{Address, BrokerIds, Metadata, Name};
pub use configs::{ConfigEdits, ConfigResource};
pub use error::{BrokerError, Error};
pub use fetch::{
    DecodeProgress, FetchedPartition, MAX_BATCH_BYTES, PartitionFetch, PartitionProbe, ProbeResult, ProduceError,
    RecordSink, RecordSize,
};
pub use group_writes::NewCommit;
pub use groups::CoordinatedGroup;
use kafka_protocol::messages::TopicName;
use kafka_protocol::protocol::StrBytes;
pub use legacy_groups::{CommitKey, OffsetsTopicRange, read_keys};
pub use log_dirs::ReplicaLogDir;
pub use offsets::OffsetSpec;
pub use placement::ElectionType;
pub use security::prepare_kerberos;
use security::{Backoff, BrokerStream, ConnectionSecurity};
pub use topics::{NewPartitions, NewTopic};
pub use transactions::{DescribedProducers, PartitionsByTopic};
pub use version_probe::VersionProbe;

/// Whether a write is carried out, or only validated by the broker.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WriteMode {
    Check,
    Apply,
}

/// The one result of a request about one thing.
fn single_result<'a, T>(address: &Address, results: &'a [T]) -> Result<&'a T, Error> {
    results
        .first()
        .ok_or_else(|| Error::Garbage { address: address.clone(), detail: "its reply holds no result".to_owned() })
}

fn str_bytes(value: &str) -> StrBytes {
    StrBytes::from_string(value.to_owned())
}

fn topic_name(name: &str) -> TopicName {
    TopicName(str_bytes(name))
}

fn broker_ids(ids: &[kafka_protocol::messages::BrokerId]) -> BrokerIds {
    ids.iter().map(|id| id.0).collect()
}

/// The metadata's own copy of a topic's name, so that thousands of groups on one topic share it.
fn shared_name(metadata: &Metadata, name: &str) -> Name {
    metadata.topics.get_key_value(name).map_or_else(|| name.into(), |(name, _)| name.clone())
}
