//! Reading topics.

use axum::Json;
use cmak_model as model;
use cmak_model::{
    BrokerPartitions, MeterKind, MetricsScope, PartitionEndOffset, PollSource, Snapshot, TopicEndOffsets, TopicFault,
    TopicSizes, TopicStatKind,
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::access::Access;
use crate::api::{ApiResult, Freshness, ListQuery, Page, PathParams, select};
use crate::app::{ClusterHandle, Error};
use crate::features::groups::api::LagTotal;
use crate::features::groups::api::lag_status::LagStanding;
use crate::features::jmx_metrics::api::Meters;
use crate::features::topics::rows::{PartitionRow, TopicRow};
use crate::web::extract::QueryParams;

const SOURCES: &[PollSource] = &[
    PollSource::Metadata,
    PollSource::Offsets,
    PollSource::TopicConfigs,
    PollSource::LogDirs,
    PollSource::Reassignments,
    PollSource::Znodes,
    PollSource::Metrics,
];

type Query = ListQuery<TopicRow<'static>>;

#[derive(Serialize, ToSchema)]
pub struct TopicList {
    topics: Vec<TopicSummary>,
    page: Page,
    freshness: Freshness,
}

/// Percentages are rounded down. Figures are null for a topic that is half deleted or could not be described.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct TopicSummary {
    name: String,
    internal: bool,
    /// Why the brokers could not describe it.
    error: Option<String>,
    /// The worst first: `offline`, `under-min-isr`, `under-replicated`, `on-silent-broker`, `not-preferred`, `skewed`,
    /// `reassigning` and `deleting`.
    marks: Vec<&'static str>,
    partition_count: Option<usize>,
    replication_factor: Option<usize>,
    /// Brokers with a replica in sync.
    broker_count: Option<usize>,
    /// Those brokers as a share of the live ones.
    spread_percent: Option<usize>,
    /// The share of those brokers that have more than their part of the replicas.
    skew_percent: Option<usize>,
    /// The share of those brokers that lead more than their part of the partitions.
    leader_skew_percent: Option<usize>,
    under_replicated_percent: Option<usize>,
    /// The share of the partitions that are led by their first replica.
    preferred_percent: Option<usize>,
    under_replicated_partitions: Option<usize>,
    offline_partitions: Option<usize>,
    /// Partitions that Kafka calls in sync on a broker that does not answer. They may be offline or under-replicated.
    silent_partitions: Option<usize>,
    /// The sum of the end offsets, if each one is known.
    summed_offsets: Option<i64>,
    /// The growth of that sum between the last two polls.
    messages_per_second: Option<f64>,
    /// The sum of the leaders' replicas, on their own disks.
    size_bytes: Option<i64>,
    /// The topic has remote storage, so `sizeBytes` is only a lower bound of its size.
    size_at_least: bool,
    /// How many offsets lie only in remote storage. Null without remote storage, and until they are read.
    remote_offsets: Option<i64>,
    /// What those would take at the average size of the local ones. Kafka does not tell their size.
    remote_bytes_estimate: Option<i64>,
    /// The sum of all replicas.
    disk_bytes: Option<i64>,
    /// The one-minute rate from JMX, if each of its live brokers gave it.
    bytes_in_per_second: Option<f64>,
    bytes_out_per_second: Option<f64>,
    /// `cleanup.policy`. It and the retention are null while the config is unknown.
    cleanup_policy: Option<String>,
    /// `retention.ms`, where -1 is unlimited. Retention applies only if the policy includes `delete`.
    retention_ms: Option<i64>,
    /// `retention.bytes`, for each partition, where -1 is unlimited.
    retention_bytes: Option<i64>,
    /// The most lag that any one group has on it. Null if no group's lag on it is known, or no group reads it.
    worst_lag: Option<i64>,
    /// The group that has that lag.
    worst_lag_group: Option<String>,
    /// Not every group's lag is known, so one may be further behind. If false, a null `worstLag` means no commit.
    worst_lag_at_least: bool,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Topic {
    #[serde(flatten)]
    summary: TopicSummary,
    /// Changes when the topic is made anew, grows or has replicas moved.
    read_version: Option<i32>,
    partitions: Vec<Partition>,
    brokers: Vec<TopicBroker>,
    /// The groups that read it. Null where groups are not polled, and until they first are.
    groups: Option<Vec<TopicGroup>>,
    /// From JMX, summed over its live brokers. Null when unknown.
    metrics: Option<Meters>,
    /// Why the metrics are unknown.
    metrics_error: Option<String>,
    freshness: Freshness,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Partition {
    partition: i32,
    leader: Option<i32>,
    replicas: Vec<i32>,
    /// As Kafka reports it, which can include a last replica that has died.
    isr: Vec<i32>,
    offline_replicas: Vec<i32>,
    /// As a topic's, less `skewed` and `deleting`.
    marks: Vec<&'static str>,
    reassignment: Option<PartitionReassignment>,
    end: Option<i64>,
    /// Why the end offset is unknown.
    end_error: Option<String>,
    messages_per_second: Option<f64>,
    /// The size of the leader's replica, without what lies only in remote storage.
    size_bytes: Option<i64>,
}

#[derive(Serialize, ToSchema)]
struct PartitionReassignment {
    adding: Vec<i32>,
    removing: Vec<i32>,
}

#[derive(Serialize, ToSchema)]
struct TopicBroker {
    id: i32,
    #[serde(flatten)]
    share: Share,
}

/// One broker's part in one topic, as lists of partitions.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Share {
    replicas: Vec<i32>,
    in_sync: Vec<i32>,
    leaders: Vec<i32>,
    skewed: bool,
    leader_skewed: bool,
    size_bytes: Option<i64>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct TopicGroup {
    id: String,
    /// `KF` for a group that Kafka keeps, `ZK` for one in ZooKeeper.
    r#type: &'static str,
    state: Option<String>,
    #[serde(flatten)]
    total: LagTotal,
    #[serde(flatten)]
    status: LagStanding,
    covered_percent: Option<usize>,
}

/// List the topics
#[utoipa::path(get, path = "/clusters/{cluster}/topics", tag = "topics", params(Query),
    responses((status = OK, body = TopicList)))]
pub async fn list_topics(
    app: Access,
    PathParams(cluster): PathParams<String>,
    params: QueryParams,
) -> ApiResult<TopicList> {
    let handle = app.enabled_cluster(&cluster)?;
    let snapshot = handle.snapshot();
    handle.require(&snapshot.metadata)?;
    let (rows, page) = select(&params, TopicRow::all(&snapshot))?;
    let topics = rows.into_iter().map(|row| TopicSummary::new(&handle, row)).collect();
    Ok(Json(TopicList { topics, page, freshness: Freshness::of(&handle, &snapshot, SOURCES) }))
}

/// Get a topic's figures, partitions, brokers and groups
#[utoipa::path(get, path = "/clusters/{cluster}/topics/{topic}", tag = "topics", responses((status = OK, body = Topic)))]
pub async fn get_topic(app: Access, PathParams((cluster, name)): PathParams<(String, String)>) -> ApiResult<Topic> {
    let handle = app.enabled_cluster(&cluster)?;
    let snapshot = handle.snapshot();
    let row = find(&handle, &snapshot, &name)?;
    let shares = row.topic.into_iter().flat_map(model::Topic::shares);
    let groups = snapshot.offsets.get().filter(|_| handle.config.poll_consumers).map(|offsets| {
        let groups = offsets.groups_of(&name).map(|(group, topic)| TopicGroup {
            id: group.report.id.to_string(),
            r#type: group.report.store().code(),
            state: group.report.state.as_deref().map(str::to_owned),
            total: topic.total.into(),
            status: topic.status().into(),
            covered_percent: topic.covered_percent,
        });
        groups.collect()
    });
    let metrics = snapshot.jmx(&handle.config.jmx).and_then(|metrics| {
        let scope = MetricsScope::Topic(row.topic.ok_or("the topic is being deleted")?);
        Meters::new(|kind| metrics.of(scope, kind))
    });
    Ok(Json(Topic {
        summary: TopicSummary::new(&handle, row),
        read_version: row.topic.map(model::Topic::read_version),
        partitions: row.partitions().map(Partition::new).collect(),
        brokers: shares.map(|share| TopicBroker { id: share.broker, share: Share::new(share, row.sizes()) }).collect(),
        groups,
        metrics_error: metrics.as_ref().err().map(ToString::to_string),
        metrics: metrics.ok(),
        freshness: Freshness::of(&handle, &snapshot, SOURCES),
    }))
}

/// Only current metadata can tell that a topic does not exist.
pub fn find<'a>(handle: &ClusterHandle, snapshot: &'a Snapshot, name: &'a str) -> Result<TopicRow<'a>, Error> {
    TopicRow::find(snapshot, name).ok_or_else(|| {
        handle.current_metadata(snapshot).err().unwrap_or_else(|| Error::unknown_topic(handle.name(), name))
    })
}

impl TopicSummary {
    fn new(handle: &ClusterHandle, row: TopicRow<'_>) -> Self {
        let lag = row.worst_lag().filter(|_| handle.config.poll_consumers);
        let worst = lag.as_ref().and_then(|lag| lag.worst);
        let figures = row.topic.map(|topic| topic.figures).filter(|figures| figures.partitions > 0);
        let percent = |figure| figures.and_then(|figures| figures.percent(figure));
        let ends = figures.and(row.ends());
        let sizes = figures.and(row.sizes());
        Self {
            name: row.name.to_owned(),
            internal: row.topic.is_some_and(|topic| topic.internal),
            error: row.topic.and_then(|topic| topic.error.as_deref()).map(str::to_owned),
            marks: row.faults().map(TopicFault::key).collect(),
            partition_count: figures.map(|figures| figures.partitions),
            replication_factor: figures.map(|figures| figures.replication_factor),
            broker_count: figures.map(|figures| figures.brokers),
            spread_percent: percent(TopicStatKind::Spread),
            skew_percent: percent(TopicStatKind::Skew),
            leader_skew_percent: percent(TopicStatKind::LeaderSkew),
            under_replicated_percent: percent(TopicStatKind::UnderReplicated),
            preferred_percent: percent(TopicStatKind::Preferred),
            under_replicated_partitions: figures.map(|figures| figures.under_replicated),
            offline_partitions: figures.map(|figures| figures.offline),
            silent_partitions: row.described().map(|topic| TopicFault::OnSilentBroker.count(topic, row.snapshot)),
            summed_offsets: ends.and_then(TopicEndOffsets::exact_sum),
            messages_per_second: ends.and_then(TopicEndOffsets::exact_rate),
            size_bytes: sizes.and_then(|sizes| sizes.leader_bytes),
            size_at_least: row.is_tiered(),
            remote_offsets: row.remote().map(|remote| remote.offsets),
            remote_bytes_estimate: row.remote().and_then(|remote| remote.estimated_bytes),
            disk_bytes: sizes.and_then(|sizes| sizes.disk_bytes),
            bytes_in_per_second: row.metered_rate(MeterKind::BytesIn),
            bytes_out_per_second: row.metered_rate(MeterKind::BytesOut),
            cleanup_policy: row.cleanup_policy().map(str::to_owned),
            retention_ms: row.retention_ms(),
            retention_bytes: row.retention_bytes(),
            worst_lag: worst.map(|(_, records)| records),
            worst_lag_group: worst.map(|(group, _)| group.report.id.to_string()),
            worst_lag_at_least: lag.is_none_or(|lag| lag.is_partial),
        }
    }
}

impl Partition {
    fn new(row: PartitionRow<'_>) -> Self {
        let partition = row.partition;
        let end = row.end();
        Self {
            partition: partition.id,
            leader: partition.leader,
            replicas: partition.replicas.to_vec(),
            isr: partition.isr.to_vec(),
            offline_replicas: partition.offline.to_vec(),
            marks: row.faults().map(TopicFault::key).collect(),
            reassignment: row
                .reassignment()
                .map(|item| PartitionReassignment { adding: item.adding.to_vec(), removing: item.removing.to_vec() }),
            end: end.and_then(PartitionEndOffset::offset),
            end_error: match end {
                Some(end) => end.end.as_ref().err().map(ToString::to_string),
                None => Some("it has not been read yet".to_owned()),
            },
            messages_per_second: end.and_then(|end| end.rate),
            size_bytes: row.bytes(),
        }
    }
}

impl Share {
    pub fn new(share: BrokerPartitions, sizes: Option<&TopicSizes>) -> Self {
        let BrokerPartitions { broker, replicas, in_sync, leaders, skewed, leader_skewed } = share;
        let size_bytes = sizes.and_then(|sizes| sizes.bytes_on(broker, &replicas));
        Self { replicas, in_sync, leaders, skewed, leader_skewed, size_bytes }
    }
}
