//! MirrorMaker's flows, their lag, and where groups would resume.

mod writes;

use std::time::SystemTime;

use axum::Json;
use cmak_model as model;
use cmak_model::{ExecutionState, Feature, FlowTopic, MirrorLagTotal, ResumingGroup, age_of_timestamp};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::access::Access;
use crate::api::{ApiResult, ListQuery, Page, PathParams, millis, paging, required, time};
use crate::app::FlowView;
use crate::features::mirrors::reads::{find_flow, measured_flow, measured_flows};
use crate::web::extract::QueryParams;
use crate::web::routes::Routes;

pub fn routes() -> Routes {
    Routes::default()
        .api(routes!(list_flows, writes::create_mirror))
        .needs_to_read_and_write(Feature::ReadMirrors, Feature::MirrorManager)
        .api(routes!(writes::preview_mirror))
        .needs_to_read_and_write(Feature::ReadMirrors, Feature::MirrorManager)
        .api(routes!(get_flow, writes::edit_flow, writes::delete_flow))
        .needs_to_read_and_write(Feature::ReadMirrors, Feature::MirrorManager)
        .api(routes!(list_flow_groups))
        .needs_to_read_and_write(Feature::ReadMirrors, Feature::MirrorManager)
        .api(routes!(writes::preview_fail_over))
        .needs(Feature::ReadMirrors)
}

#[derive(Serialize, ToSchema)]
struct Flows {
    flows: Vec<Flow>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Flow {
    source: FlowEnd,
    target: FlowEnd,
    /// As on the page, such as `caught up`, `behind`, `checkpoints stopped`, `failed` or `deleted`.
    status: String,
    separator: String,
    /// Replicas have the names of their topics, as under the identity policy.
    keeps_names: bool,
    /// Empty for a flow that was found from its topics.
    connectors: Vec<FlowConnector>,
    offset_syncs: FlowLog,
    checkpoints: FlowLog,
    /// Of the newest heartbeat that was copied from the source.
    copied_heartbeat_age_millis: Option<u64>,
    /// Of the newest that was written straight to the target, which shows only that MirrorMaker is alive.
    written_heartbeat_age_millis: Option<u64>,
    #[schema(format = DateTime)]
    measured_at: Option<String>,
    #[serde(flatten)]
    behind: FlowBacklog,
}

#[derive(Serialize, ToSchema)]
struct FlowEnd {
    alias: String,
    /// Null if it is not a cluster that the caller can see.
    cluster: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct FlowConnector {
    cluster: String,
    connect: String,
    name: String,
    state: String,
    failed_tasks: usize,
    stale: bool,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct FlowLog {
    topic: String,
    on_target: bool,
    exists: Option<bool>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FlowBacklog {
    /// Null unless every partition is known.
    records_behind: Option<i64>,
    /// `recordsBehind` may be too high, since a replica is or may be written in transactions.
    records_behind_is_upper_bound: bool,
    /// By the offset syncs alone, which holds even if something else writes to the replicas.
    records_behind_at_most: Option<i64>,
    /// The age of the oldest record that waits. Null unless every partition is known.
    seconds_behind: Option<f64>,
    /// The longest wait among the partitions that are known.
    seconds_behind_at_least: Option<f64>,
    /// Offsets that the source deleted before they were copied.
    missed: Option<i64>,
    /// Why `recordsBehind` is null.
    unknown: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct FlowDetail {
    #[serde(flatten)]
    flow: Flow,
    topics: Vec<MirroredTopic>,
    page: Page,
}

#[derive(Serialize, ToSchema)]
struct MirroredTopic {
    topic: String,
    /// Null if the target does not have it.
    replica: Option<String>,
    /// False if it is no longer selected, or gone from the source. The flow's totals then leave it out.
    copied: bool,
    #[serde(flatten)]
    behind: FlowBacklog,
    partitions: Vec<MirroredPartition>,
}

#[derive(Serialize, ToSchema)]
struct MirroredPartition {
    partition: i32,
    /// The source's first offset that has not been copied. Null where `recordsBehind` is only an upper bound.
    next: Option<i64>,
    end: Option<i64>,
    #[serde(flatten)]
    behind: FlowBacklog,
}

#[derive(Serialize, ToSchema)]
struct FlowGroups {
    groups: Vec<FlowGroup>,
    page: Page,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct FlowGroup {
    group: String,
    members_on_source: Option<usize>,
    members_on_target: Option<usize>,
    /// It went back on the source after a checkpoint, so resuming there would skip records.
    rewound: bool,
    /// The source cannot say what it reads, and the flow has topics that are not among `partitions`.
    may_lack_topics: bool,
    partitions: Vec<ResumePoint>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ResumePoint {
    /// On the target.
    topic: String,
    partition: i32,
    source_commit: Option<i64>,
    /// The commit on the source that the checkpoint was made from.
    checkpointed: Option<i64>,
    /// Where the group would resume on the target. Null without a checkpoint.
    resume: Option<i64>,
    target_commit: Option<i64>,
    target_end: Option<i64>,
}

/// List the MirrorMaker flows into and out of a cluster
#[utoipa::path(get, path = "/clusters/{cluster}/mirrors", tag = "mirrors", responses((status = OK, body = Flows)))]
async fn list_flows(app: Access, PathParams(cluster): PathParams<String>) -> ApiResult<Flows> {
    Ok(Json(Flows { flows: measured_flows(&app, &cluster).await?.iter().map(Into::into).collect() }))
}

/// Get a flow, with each topic beside its replica
#[utoipa::path(get, path = "/clusters/{cluster}/mirrors/flow", tag = "mirrors",
    params(("source" = String, Query, description = "The source's alias"),
        ("target" = Option<String>, Query, description = "The target's alias; by default this cluster is the target"),
        ListQuery<ListedTopic>),
    responses((status = OK, body = FlowDetail)))]
async fn get_flow(app: Access, PathParams(cluster): PathParams<String>, params: QueryParams) -> ApiResult<FlowDetail> {
    let view = measured_flow(&app, &cluster, required(&params, "source")?, params.get("target")).await?;
    let (rows, page) =
        paging::select(&params, view.flow.topics.iter().map(|topic| (topic, view.backlog([&topic.name]))))?;
    let topic = |(topic, backlog): (&FlowTopic, MirrorLagTotal)| {
        let rows = view.lag.iter().filter_map(|lag| Some((lag.at, lag.topics.get(&topic.name)?.as_ref().ok()?)));
        let partitions = rows.flat_map(|(at, rows)| rows.iter().map(move |row| MirroredPartition::new(row, at)));
        MirroredTopic {
            topic: topic.name.to_string(),
            replica: topic.replica.as_deref().map(str::to_owned),
            copied: topic.is_copied,
            behind: backlog.into(),
            partitions: partitions.collect(),
        }
    };
    Ok(Json(FlowDetail { flow: (&view).into(), topics: rows.into_iter().map(topic).collect(), page }))
}

/// List where a flow's groups would resume on the target
#[utoipa::path(get, path = "/clusters/{cluster}/mirrors/groups", tag = "mirrors",
    params(("source" = String, Query, description = "The source's alias"),
        ("target" = Option<String>, Query, description = "The target's alias; by default this cluster is the target"),
        ("group" = Option<String>, Query, description = "Only this group"), ListQuery<ResumingGroup>),
    responses((status = OK, body = FlowGroups)))]
async fn list_flow_groups(
    app: Access,
    PathParams(cluster): PathParams<String>,
    params: QueryParams,
) -> ApiResult<FlowGroups> {
    let view = find_flow(&app, &cluster, required(&params, "source")?, params.get("target"))?;
    let groups = view.groups(params.get("group")).map_err(|cause| crate::app::Error::Unavailable { cluster, cause })?;
    let (groups, page) = paging::select(&params, groups)?;
    Ok(Json(FlowGroups { groups: groups.iter().map(Into::into).collect(), page }))
}

impl From<&FlowView> for Flow {
    fn from(view: &FlowView) -> Self {
        let flow = &view.flow;
        let end = |end: &model::FlowEnd| FlowEnd { alias: end.alias.clone(), cluster: end.cluster.clone() };
        let log =
            |log: &model::FlowLog| FlowLog { topic: log.topic.clone(), on_target: log.on_target, exists: log.exists };
        let age = |timestamp| millis(age_of_timestamp(timestamp, SystemTime::now()));
        let connector = |member: &model::FlowConnector| FlowConnector {
            cluster: member.cluster.clone(),
            connect: member.connect.clone(),
            name: member.connector.name.clone(),
            state: member.connector.status.state.name().to_owned(),
            failed_tasks: member.connector.tasks_in(&ExecutionState::Failed),
            stale: member.is_stale,
        };
        Self {
            source: end(&flow.source),
            target: end(&flow.target),
            status: view.verdict(SystemTime::now()).0,
            separator: flow.separator.clone(),
            keeps_names: flow.keeps_names,
            connectors: flow.connectors.iter().map(connector).collect(),
            offset_syncs: log(&flow.syncs),
            checkpoints: log(&flow.checkpoints),
            copied_heartbeat_age_millis: flow.heartbeat_copied.map(age),
            written_heartbeat_age_millis: flow.heartbeat_written.map(age),
            measured_at: view.lag.as_ref().ok().map(|lag| time(lag.at)),
            behind: view.total().into(),
        }
    }
}

impl From<MirrorLagTotal> for FlowBacklog {
    fn from(total: MirrorLagTotal) -> Self {
        let records = total.records.filter(|_| total.unknown.is_none());
        let seconds = total.delay.map(|delay| millis(delay) as f64 / 1e3);
        Self {
            records_behind: records,
            records_behind_is_upper_bound: records.is_some() && total.is_upper_bound,
            records_behind_at_most: records.map(|_| total.at_most),
            seconds_behind: seconds.filter(|_| !total.undated),
            seconds_behind_at_least: seconds,
            missed: records.map(|_| total.missed),
            unknown: total.unknown.as_deref().map(str::to_owned),
        }
    }
}

impl MirroredPartition {
    fn new(row: &model::RemotePartition, at: SystemTime) -> Self {
        let mut backlog = MirrorLagTotal::default();
        let lag = row.lag.as_ref();
        backlog.add(lag, at);
        let next = lag.ok().filter(|lag| !lag.is_upper_bound).map(|lag| lag.next);
        let end = lag.ok().map(|lag| lag.end);
        Self { partition: row.partition, next, end, behind: backlog.into() }
    }
}

impl From<&ResumingGroup> for FlowGroup {
    fn from(group: &ResumingGroup) -> Self {
        let point = |point: &model::ResumePoint| ResumePoint {
            topic: point.id.topic.to_string(),
            partition: point.id.partition,
            source_commit: point.source_commit,
            checkpointed: point.checkpoint.map(|checkpoint| checkpoint.upstream),
            resume: point.checkpoint.map(|checkpoint| checkpoint.downstream),
            target_commit: point.target_commit,
            target_end: point.target_end,
        };
        Self {
            group: group.id.clone(),
            members_on_source: group.members_on_source,
            members_on_target: group.members_on_target,
            rewound: group.has_rewound(),
            may_lack_topics: group.may_lack_topics,
            partitions: group.partitions.iter().map(point).collect(),
        }
    }
}

type ListedTopic = (&'static FlowTopic, MirrorLagTotal);
