//! A topic's flow in the API.

use std::time::SystemTime;

use axum::Json;
use cmak_model::{MirrorCluster, PollSource, TopicEndOffsets, TopicProducer};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::client::{Client, ConnectorClient, GroupClient, MirrorClient};
use super::flow::Flow;
use super::reads::read_sources;
use crate::access::Access;
use crate::api::{ApiResult, Freshness, PathParams, time};
use crate::features::groups::api::LagTotal;
use crate::features::groups::api::lag_status::LagStanding;
use crate::features::mirrors::api::FlowBacklog;
use crate::web::routes::Routes;

const MAX_CLIENTS: usize = 1000;

pub fn routes() -> Routes {
    Routes::default().api(routes!(get_topic_flow))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct TopicFlow {
    topic: String,
    /// Null unless every partition has a rate.
    messages_per_second: Option<f64>,
    /// The first 1,000. What needs attention comes first, and producers are in the order of their last records.
    writers: Vec<TopicClient>,
    writer_count: usize,
    /// The first 1,000. What needs attention comes first, and then what lags most.
    readers: Vec<TopicClient>,
    reader_count: usize,
    /// A sentence on each reason why there may be more writers or readers.
    gaps: Vec<String>,
    freshness: Freshness,
}

/// Something that writes or reads a topic. A sink connector has both `connector` and `group`.
#[derive(Serialize, ToSchema)]
struct TopicClient {
    /// `source-connector`, `sink-connector`, `dead-letters` (of a sink connector), `group`, `mirror` or `producer`.
    kind: &'static str,
    name: String,
    /// `fine`, `notice`, `warning` or `critical`.
    level: &'static str,
    connector: Option<TopicClientConnector>,
    group: Option<TopicClientGroup>,
    mirror: Option<TopicClientMirror>,
    producer: Option<TopicClientProducer>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct TopicClientConnector {
    /// The name of its Connect cluster.
    connect: String,
    class: String,
    state: String,
    failed_tasks: usize,
    /// Its Connect cluster no longer answers.
    stale: bool,
}

/// The figures are those of this topic alone.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct TopicClientGroup {
    id: String,
    /// `KF` if the group is kept in Kafka, `ZK` if in ZooKeeper.
    r#type: &'static str,
    state: Option<String>,
    /// How many offsets a second its commits advanced, on average over the last one or two minutes.
    committed_per_second: Option<f64>,
    #[serde(flatten)]
    total: LagTotal,
    #[serde(flatten)]
    status: LagStanding,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct TopicClientMirror {
    source_alias: String,
    target_alias: String,
    /// Of the whole mirror. The lag is that of this topic alone.
    status: String,
    /// The cluster at the other end. Null if it is not one that the caller can see.
    other_cluster: Option<String>,
    /// The original or the replica there.
    other_topic: Option<String>,
    other_messages_per_second: Option<f64>,
    #[serde(flatten)]
    behind: FlowBacklog,
}

/// Kafka knows only idempotent and transactional producers, and keeps them for a day by default. It tells no rate.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct TopicClientProducer {
    id: i64,
    transactional: bool,
    transactional_id: Option<String>,
    /// How many of the partitions that were asked about it has written to.
    partitions: usize,
    /// The timestamp of its last record, which the producer may have chosen.
    #[schema(format = DateTime)]
    last_write_at: Option<String>,
}

/// Get what writes a topic and what reads it
#[utoipa::path(get, path = "/clusters/{cluster}/topics/{topic}/flow", tag = "topics",
    responses((status = OK, body = TopicFlow)))]
async fn get_topic_flow(
    app: Access,
    PathParams((cluster, topic)): PathParams<(String, String)>,
) -> ApiResult<TopicFlow> {
    let handle = app.enabled_cluster(&cluster)?;
    let snapshot = handle.snapshot();
    let sources = read_sources(&app, &handle, &snapshot, &topic).await?;
    let flow =
        Flow::of(MirrorCluster { config: &handle.config, snapshot: &snapshot }, &topic, &sources, SystemTime::now());
    let ends = snapshot.metadata.get().and_then(|metadata| snapshot.topic_ends(metadata.topics.get(topic.as_str())?));
    Ok(Json(TopicFlow {
        topic: topic.clone(),
        messages_per_second: ends.and_then(whole_rate),
        writers: flow.writers.iter().take(MAX_CLIENTS).map(TopicClient::from).collect(),
        writer_count: flow.writers.len(),
        readers: flow.readers.iter().take(MAX_CLIENTS).map(TopicClient::from).collect(),
        reader_count: flow.readers.len(),
        gaps: flow.gaps,
        freshness: Freshness::of(&handle, &snapshot, &[PollSource::Metadata, PollSource::Offsets]),
    }))
}

fn whole_rate(ends: &TopicEndOffsets) -> Option<f64> {
    (ends.without_rate == 0).then_some(ends.rate)
}

impl From<&Client<'_>> for TopicClient {
    fn from(client: &Client<'_>) -> Self {
        Self {
            kind: client.kind(),
            name: client.name(),
            level: client.level().name(),
            connector: client.connector().map(Into::into),
            group: client.group().map(Into::into),
            mirror: client.mirror().map(Into::into),
            producer: client.producer().map(Into::into),
        }
    }
}

impl From<ConnectorClient<'_>> for TopicClientConnector {
    fn from(client: ConnectorClient<'_>) -> Self {
        Self {
            connect: client.connect.to_owned(),
            class: client.connector.class().to_owned(),
            state: client.connector.status.state.name().to_owned(),
            failed_tasks: client.failed_tasks(),
            stale: client.is_stale,
        }
    }
}

impl From<GroupClient<'_>> for TopicClientGroup {
    fn from(GroupClient { group, topic }: GroupClient<'_>) -> Self {
        Self {
            id: group.report.id.to_string(),
            r#type: group.report.store().code(),
            state: group.report.state.as_deref().map(str::to_owned),
            committed_per_second: topic.commit_rate().map(|rate| rate.per_second),
            total: topic.total.into(),
            status: topic.status().into(),
        }
    }
}

impl From<&MirrorClient<'_>> for TopicClientMirror {
    fn from(mirror: &MirrorClient<'_>) -> Self {
        Self {
            source_alias: mirror.flow.source.alias.clone(),
            target_alias: mirror.flow.target.alias.clone(),
            status: mirror.status.clone(),
            other_cluster: mirror.other_end.cluster.clone(),
            other_topic: mirror.other_topic.map(ToString::to_string),
            other_messages_per_second: mirror.other_ends.and_then(whole_rate),
            behind: mirror.backlog.clone().into(),
        }
    }
}

impl From<&TopicProducer> for TopicClientProducer {
    fn from(producer: &TopicProducer) -> Self {
        Self {
            id: producer.id,
            transactional: producer.is_transactional,
            transactional_id: producer.transactional_id.as_deref().map(str::to_owned),
            partitions: producer.partitions,
            last_write_at: producer.last_write.map(time),
        }
    }
}
