//! Reading brokers.

use std::collections::BTreeSet;

use axum::Json;
use cmak_model as model;
use cmak_model::{BrokerId, JmxConfig, PollSource};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::demoted::demoted_brokers;
use super::rows::BrokerRow;
use crate::access::Access;
use crate::api::{ApiResult, Freshness, ListQuery, Page, PathParams, Problem, select};
use crate::app::Error;
use crate::features::jmx_metrics::api::BrokerMetrics;
use crate::features::topics::api::reads::Share;
use crate::web::extract::QueryParams;
use crate::web::routes::Routes;

pub fn routes() -> Routes {
    Routes::default().api(routes!(list_brokers)).api(routes!(get_broker))
}

const SOURCES: &[PollSource] = &[
    PollSource::Metadata,
    PollSource::Offsets,
    PollSource::BrokerConfigs,
    PollSource::LogDirs,
    PollSource::Control,
    PollSource::Znodes,
    PollSource::Metrics,
];

type Query = ListQuery<BrokerRow<'static>>;

#[derive(Serialize, ToSchema)]
pub struct BrokerList {
    brokers: Vec<BrokerSummary>,
    page: Page,
    freshness: Freshness,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct BrokerSummary {
    id: i32,
    live: bool,
    /// The cluster calls it live, but it does not answer us.
    silent: bool,
    /// None of its log dirs takes new replicas.
    cordoned: bool,
    /// Its leaderships were handed over for maintenance. Null while cmak cannot read its own state.
    demoted: Option<bool>,
    /// Null while the controller is unknown.
    controller: Option<bool>,
    /// For a broker that is down, the last one seen.
    host: Option<String>,
    port: Option<u16>,
    rack: Option<String>,
    topic_count: usize,
    replicas: usize,
    in_sync_replicas: usize,
    leaders: usize,
    /// The sum of all its replicas.
    size_bytes: Option<i64>,
    /// How full its fullest volume is.
    disk_used_percent: Option<i64>,
    /// From JMX. Null when unknown.
    metrics: Option<BrokerMetrics>,
    /// Why the metrics are unknown.
    metrics_error: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Broker {
    #[serde(flatten)]
    summary: BrokerSummary,
    /// From ZooKeeper or the cluster's settings.
    jmx_port: Option<u16>,
    listeners: Option<Vec<Listener>>,
    log_dirs: Option<Vec<LogDir>>,
    /// Its part in each topic that has a replica on it.
    topics: Vec<BrokerTopic>,
    freshness: Freshness,
}

#[derive(Serialize, ToSchema)]
struct Listener {
    name: String,
    protocol: String,
    host: String,
    port: u16,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct LogDir {
    path: String,
    /// Why it is offline.
    error: Option<String>,
    replicas: Option<usize>,
    size_bytes: Option<i64>,
    /// The size of its volume, from Kafka 3.3.
    total_bytes: Option<i64>,
    usable_bytes: Option<i64>,
    used_percent: Option<i64>,
}

#[derive(Serialize, ToSchema)]
struct BrokerTopic {
    topic: String,
    #[serde(flatten)]
    share: Share,
}

/// List the brokers, dead ones too
#[utoipa::path(get, path = "/clusters/{cluster}/brokers", tag = "brokers", params(Query),
    responses((status = OK, body = BrokerList)))]
pub async fn list_brokers(
    app: Access,
    PathParams(cluster): PathParams<String>,
    params: QueryParams,
) -> ApiResult<BrokerList> {
    let handle = app.enabled_cluster(&cluster)?;
    let demoted = demoted_brokers(app.unfiltered(), &cluster).await;
    let snapshot = handle.snapshot();
    handle.require(&snapshot.metadata)?;
    let (rows, page) = select(&params, BrokerRow::all(&snapshot))?;
    let brokers = rows.iter().map(|row| BrokerSummary::new(row, &handle.config.jmx, demoted.as_ref())).collect();
    Ok(Json(BrokerList { brokers, page, freshness: Freshness::of(&handle, &snapshot, SOURCES) }))
}

/// Get a broker's listeners, log dirs and topics
#[utoipa::path(get, path = "/clusters/{cluster}/brokers/{id}", tag = "brokers", responses((status = OK, body = Broker)))]
pub async fn get_broker(app: Access, PathParams((cluster, id)): PathParams<(String, String)>) -> ApiResult<Broker> {
    let id = id.parse().map_err(|_| Problem::in_field("id", "expected a broker's id, which is a whole number"))?;
    let handle = app.enabled_cluster(&cluster)?;
    let demoted = demoted_brokers(app.unfiltered(), &cluster).await;
    let snapshot = handle.snapshot();
    let metadata = handle.require(&snapshot.metadata)?;
    let Some(row) = BrokerRow::find(&snapshot, id) else {
        handle.require_current(&snapshot.metadata.freshness)?;
        return Err(Error::UnknownBroker { cluster, broker: id }.into());
    };
    let topics = metadata.topics.values().filter_map(|topic| {
        let share = Some(topic.share_of(id)).filter(|share| !share.replicas.is_empty())?;
        Some(BrokerTopic { topic: topic.name.to_string(), share: Share::new(share, snapshot.topic_sizes(topic)) })
    });
    let listeners: Vec<_> = snapshot.listeners(&row.broker).into_iter().map(Listener::new).collect();
    Ok(Json(Broker {
        summary: BrokerSummary::new(&row, &handle.config.jmx, demoted.as_ref()),
        jmx_port: snapshot.jmx_port(&handle.config.jmx, id),
        listeners: Some(listeners).filter(|listeners| !listeners.is_empty()),
        log_dirs: row.log_dirs().map(|dirs| dirs.iter().map(LogDir::new).collect()),
        topics: topics.collect(),
        freshness: Freshness::of(&handle, &snapshot, SOURCES),
    }))
}

impl BrokerSummary {
    fn new(row: &BrokerRow<'_>, jmx: &JmxConfig, demoted: Option<&BTreeSet<BrokerId>>) -> Self {
        let model::Broker { id, live, address, rack, load } = &row.broker;
        let metrics = row.snapshot.jmx(jmx).and_then(|metrics| BrokerMetrics::new(metrics, *id));
        Self {
            id: *id,
            live: *live,
            silent: row.is_silent(),
            cordoned: row.is_cordoned(),
            demoted: demoted.map(|demoted| demoted.contains(id)),
            controller: row.snapshot.controller().map(|_| row.is_controller()),
            host: address.as_ref().map(|address| address.host.clone()),
            port: address.as_ref().map(|address| address.port),
            rack: rack.clone(),
            topic_count: load.topics,
            replicas: load.replicas,
            in_sync_replicas: load.in_sync,
            leaders: load.leaders,
            size_bytes: row.bytes(),
            disk_used_percent: row.used_percent(),
            metrics_error: metrics.as_ref().err().map(ToString::to_string),
            metrics: metrics.ok(),
        }
    }
}

impl Listener {
    fn new(model::Listener { name, protocol, address }: model::Listener) -> Self {
        Self { name, protocol, host: address.host, port: address.port }
    }
}

impl LogDir {
    fn new(dir: &model::LogDir) -> Self {
        Self {
            path: dir.path.clone(),
            error: dir.error.as_deref().map(str::to_owned),
            replicas: dir.error.is_none().then_some(dir.replicas),
            size_bytes: dir.error.is_none().then_some(dir.bytes),
            total_bytes: dir.total_bytes,
            usable_bytes: dir.usable_bytes,
            used_percent: dir.used_percent(),
        }
    }
}
