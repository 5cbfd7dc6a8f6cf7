//! The last day's figures, and the timeline.

use axum::Json;
use cmak_engine::history::{HistoryRange, MINUTE, SeriesMetric, SeriesValue};
use cmak_engine::timeline::{EventChange, StoredEvent};
use cmak_model::{BrokerId, OffsetStorage};
use serde::Serialize;
use serde_json::Number;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::rows::{event_author, event_query, event_summary, find_events};
use crate::access::Access;
use crate::api::{ApiResult, ListQuery, Page, PathParams, Problem, required, selection, time};
use crate::app::OwnedSeriesSubject;
use crate::web::extract::QueryParams;
use crate::web::routes::Routes;

type Query = ListQuery<StoredEvent>;

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it only describes the query")]
struct RangeParams {
    /// `1h`, the default, `6h` or `24h`.
    range: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it only describes the query")]
struct GroupHistoryParams {
    id: String,
    /// `KF`, the default, or `ZK`.
    r#type: Option<String>,
    /// Only its lag on this topic.
    topic: Option<String>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it only describes the query")]
struct TimelineParams {
    /// Only this topic's events, with the counts and examples of this topic.
    topic: Option<String>,
    /// Only the events in which this broker has a part.
    broker: Option<i32>,
    /// Only the event of this id.
    event: Option<i64>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct History {
    range: &'static str,
    /// When the first value's minute began. The last value is that of the minute under way.
    #[schema(format = DateTime)]
    start: String,
    step_seconds: u64,
    series: Vec<HistorySeries>,
    /// Why nothing is being stored just now.
    recording_error: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct HistorySeries {
    /// `messagesPerSecond`, which is each minute's mean; or its highest `sizeBytes`, `lag`, `underReplicated`, `offline`
    /// or `leaders`.
    name: &'static str,
    /// One for each minute, and null where nothing is known.
    #[schema(value_type = Vec<Option<f64>>)]
    values: Vec<Option<Number>>,
    /// The indexes of the values that lack a part, and so are only lower bounds.
    lower_bounds: Vec<usize>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Timeline {
    events: Vec<TimelineEvent>,
    page: Page,
    /// Why nothing is being stored just now.
    recording_error: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct TimelineEvent {
    id: i64,
    /// When cmak saw it.
    #[schema(format = DateTime)]
    at: String,
    /// One of the values of `show`.
    kind: &'static str,
    summary: String,
    /// Who made the change through this cmak: a user, `plan 3`, or `the election schedule`. Those who may not read the
    /// audit log get `a cmak user` in place of a name. Null for what Kafka or another tool did.
    author: Option<String>,
    /// The plan of cmak's that made these changes. The event grows while it runs.
    plan: Option<i64>,
    /// The partitions, topics, brokers or settings that changed.
    count: usize,
    topic_count: usize,
    /// Those that it is about: that left, lost the lead, fell out of sync, and so on.
    brokers: Vec<i32>,
    /// Up to 20 of the changes.
    examples: Vec<TimelineChange>,
}

#[derive(Serialize, ToSchema)]
struct TimelineChange {
    topic: Option<String>,
    partition: Option<i32>,
    broker: Option<i32>,
    /// A config key.
    key: Option<String>,
    /// Null for none. A sensitive value reads `(hidden)`, and a long one is cut.
    before: Option<String>,
    after: Option<String>,
    remark: Option<String>,
}

pub fn routes() -> Routes {
    Routes::default()
        .api(routes!(get_cluster_history))
        .api(routes!(get_broker_history))
        .api(routes!(get_topic_history))
        .api(routes!(get_group_history))
        .api(routes!(list_events))
}

/// Read a cluster's rate, size, lag and replication by the minute
#[utoipa::path(get, path = "/clusters/{cluster}/history", tag = "history", params(RangeParams), responses((status = OK, body = History)))]
async fn get_cluster_history(
    access: Access,
    PathParams(cluster): PathParams<String>,
    params: QueryParams,
) -> ApiResult<History> {
    history(&access, &cluster, OwnedSeriesSubject::Cluster, &params).await
}

/// Read a broker's figures by the minute, also one that is gone
#[utoipa::path(get, path = "/clusters/{cluster}/brokers/{id}/history", tag = "history", params(RangeParams),
    responses((status = OK, body = History)))]
async fn get_broker_history(
    access: Access,
    PathParams((cluster, id)): PathParams<(String, BrokerId)>,
    params: QueryParams,
) -> ApiResult<History> {
    history(&access, &cluster, OwnedSeriesSubject::Broker(id), &params).await
}

/// Read a topic's figures by the minute, also one that is gone
#[utoipa::path(get, path = "/clusters/{cluster}/topics/{topic}/history", tag = "history", params(RangeParams),
    responses((status = OK, body = History)))]
async fn get_topic_history(
    access: Access,
    PathParams((cluster, topic)): PathParams<(String, String)>,
    params: QueryParams,
) -> ApiResult<History> {
    history(&access, &cluster, OwnedSeriesSubject::Topic(topic), &params).await
}

/// Read a group's lag by the minute, also one that is gone
#[utoipa::path(get, path = "/clusters/{cluster}/group/history", tag = "history", params(GroupHistoryParams, RangeParams),
    responses((status = OK, body = History)))]
async fn get_group_history(
    access: Access,
    PathParams(cluster): PathParams<String>,
    params: QueryParams,
) -> ApiResult<History> {
    let id = required(&params, "id")?.to_owned();
    let store = OffsetStorage::parse(params.get("type")).map_err(|cause| Problem::in_field("type", cause))?;
    let topic = params.get("topic").filter(|topic| !topic.is_empty()).map(str::to_owned);
    history(&access, &cluster, OwnedSeriesSubject::Group { store, id, topic }, &params).await
}

/// List what has changed in a cluster, newest first
#[utoipa::path(get, path = "/clusters/{cluster}/timeline", tag = "history", params(Query, TimelineParams),
    responses((status = OK, body = Timeline)))]
async fn list_events(
    access: Access,
    PathParams(cluster): PathParams<String>,
    params: QueryParams,
) -> ApiResult<Timeline> {
    let handle = access.cluster(&cluster)?;
    let selection = selection::<StoredEvent>(&params)?;
    let slice = find_events(&access, &handle, event_query(&params)?, &selection).await?;
    let page = Page::new(&selection, &slice);
    let recording_error = recording_error(&access);
    Ok(Json(Timeline { events: slice.rows.into_iter().map(TimelineEvent::from).collect(), page, recording_error }))
}

async fn history(
    access: &Access,
    cluster: &str,
    subject: OwnedSeriesSubject,
    params: &QueryParams,
) -> ApiResult<History> {
    let range = HistoryRange::parse(params.get("range")).map_err(|cause| Problem::in_field("range", cause))?;
    let read = access.series(&*access.cluster(cluster)?, subject, range).await?;
    Ok(Json(History {
        range: range.name(),
        start: time(read.start),
        step_seconds: MINUTE.as_secs(),
        series: read.measures.iter().map(|(metric, values)| HistorySeries::new(*metric, values)).collect(),
        recording_error: recording_error(access),
    }))
}

fn recording_error(access: &Access) -> Option<String> {
    access.history_error().as_deref().map(str::to_owned)
}

impl HistorySeries {
    fn new(metric: SeriesMetric, values: &[Option<SeriesValue>]) -> Self {
        let number = |value: SeriesValue| match metric {
            SeriesMetric::Rate => Number::from_f64(value.amount),
            _ => Some((value.amount as u64).into()),
        };
        Self {
            name: metric.name(),
            values: values.iter().map(|value| value.and_then(number)).collect(),
            lower_bounds: (0..values.len()).filter(|&index| values[index].is_some_and(|value| !value.exact)).collect(),
        }
    }
}

impl From<StoredEvent> for TimelineEvent {
    fn from(entry: StoredEvent) -> Self {
        let change = |EventChange { topic, partition, broker, key, before, after, remark }| {
            let [topic, key] = [topic, key].map(|name| name.as_deref().map(str::to_owned));
            TimelineChange { topic, partition, broker, key, before, after, remark }
        };
        Self {
            id: entry.id,
            at: time(entry.at),
            kind: entry.kind.key(),
            summary: event_summary(&entry, |number| number.to_string()),
            author: event_author(&entry),
            plan: entry.plan,
            count: entry.detail.count,
            topic_count: entry.detail.topics,
            brokers: entry.detail.brokers.into_iter().collect(),
            examples: entry.detail.examples.into_iter().map(change).collect(),
        }
    }
}
