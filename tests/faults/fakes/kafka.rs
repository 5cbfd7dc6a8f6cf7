//! A broker that greets properly and then goes wrong.

use std::io::{self, Write};
use std::net::TcpStream;

use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{ApiKey, ApiVersionsResponse, MetadataResponse, ResponseHeader, TopicName};
use kafka_protocol::protocol::Encodable;
use sandbox::{Server, read_frame, write_frame};

use super::write_half_frame;
use crate::random::Random;

/// The largest length that the protocol's compact form can claim.
const HUGE: &[u8] = &[0xff, 0xff, 0xff, 0xff, 0x0f];
const THROTTLE_TIME: &[u8] = &[0; 4];

#[derive(Clone, Copy)]
pub enum Fault {
    Silence,
    HugeFrame,
    HugeArray,
    HugeString,
    Truncated,
    WrongCorrelationId,
    /// Well framed, and filled with random bytes.
    Noise,
}

/// Answers only ApiVersions properly.
pub fn after_greeting(fault: Fault) -> Server {
    Server::start(move |stream| serve(stream, fault, false))
}

/// Answers Metadata properly too, with itself as the leader of a topic named `orders`.
pub fn after_metadata(fault: Fault) -> Server {
    Server::start(move |stream| serve(stream, fault, true))
}

fn serve(mut stream: TcpStream, fault: Fault, knows_metadata: bool) -> io::Result<()> {
    let port = stream.local_addr()?.port();
    let mut random = Random::new(port.into());
    loop {
        let request = read_frame(&mut stream)?;
        let key = ApiKey::try_from(i16::from_be_bytes([request[0], request[1]])).expect("a known request");
        let version = i16::from_be_bytes([request[2], request[3]]);
        let id = i32::from_be_bytes([request[4], request[5], request[6], request[7]]);
        let reply = |id, body: &[u8]| {
            let header = ResponseHeader::default().with_correlation_id(id);
            [&encoded(&header, key.response_header_version(version)), body].concat()
        };
        let reply = match (key, fault) {
            (ApiKey::ApiVersions, _) => reply(id, &encoded(&versions(), version)),
            (ApiKey::Metadata, _) if knows_metadata => reply(id, &encoded(&metadata(port), version)),
            (_, Fault::Silence) => continue,
            (_, Fault::HugeFrame) => return stream.write_all(&i32::MAX.to_be_bytes()),
            (_, Fault::Truncated) => return write_half_frame(&mut stream, &reply(id, &[0; 100])),
            (_, Fault::HugeArray) => reply(id, &[THROTTLE_TIME, HUGE].concat()),
            // In a Metadata reply this is a list of one broker, its id, and then the length of its host.
            (_, Fault::HugeString) => reply(id, &[THROTTLE_TIME, &[2, 0, 0, 0, 1], HUGE].concat()),
            (_, Fault::WrongCorrelationId) => reply(id + 1, &[0; 100]),
            (_, Fault::Noise) => reply(id, &random.bytes(200)),
        };
        write_frame(&mut stream, &reply)?;
    }
}

fn encoded(message: &impl Encodable, version: i16) -> Vec<u8> {
    let mut bytes = Vec::new();
    message.encode(&mut bytes, version).expect("encode a reply");
    bytes
}

fn versions() -> ApiVersionsResponse {
    let api = |key: ApiKey| {
        let versions = key.valid_versions();
        ApiVersion::default().with_api_key(key as i16).with_min_version(versions.min).with_max_version(versions.max)
    };
    ApiVersionsResponse::default().with_api_keys(ApiKey::iter().map(api).collect())
}

fn metadata(port: u16) -> MetadataResponse {
    let broker =
        MetadataResponseBroker::default().with_node_id(1.into()).with_host("127.0.0.1".into()).with_port(port.into());
    let partition = MetadataResponsePartition::default()
        .with_leader_id(1.into())
        .with_replica_nodes(vec![1.into()])
        .with_isr_nodes(vec![1.into()]);
    let topic =
        MetadataResponseTopic::default().with_name(Some(TopicName("orders".into()))).with_partitions(vec![partition]);
    MetadataResponse::default().with_controller_id(1.into()).with_brokers(vec![broker]).with_topics(vec![topic])
}
