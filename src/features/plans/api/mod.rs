//! Making, reading, running and steering reassignment plans.

pub mod reassignments;
mod view;

use std::collections::BTreeSet;

use axum::Json;
use axum::http::StatusCode;
use axum::response::Response;
use cmak_engine::plans::{PlanRequest, RunOptions, StoredPlan, TargetAssignment};
use cmak_model::LONG_STRING_BYTES;
use cmak_planner::formats::TargetLogDir;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;
use utoipa_axum::router::UtoipaMethodRouterExt;
use utoipa_axum::routes;
use view::{Plan, PlanSummary, Step};

use super::commands::{ControlPlan, CreatePlan, DiscardPlan, PlanAction, RunPlan, default_throttle};
use super::rows::{PlanRow, StepRow};
use super::views::{self, GOALS};
use crate::access::{Access, Need};
use crate::api::{ApiResult, JsonBody, ListQuery, Page, PathParams, Problem, bounded_list, given, paging};
use crate::web::extract::QueryParams;
use crate::web::routes::Routes;
use crate::web::uploads::takes_files;

pub fn routes() -> Routes {
    Routes::default()
        .api(routes!(list_plans, make_plan).layer(takes_files()))
        .api(routes!(get_plan, pace_plan, discard_plan))
        .api(routes!(list_steps))
        .api(routes!(export_plan))
        .api(routes!(export_rollback, plan_rollback))
        .api(routes!(run_plan))
        .api(routes!(pause_plan))
        .api(routes!(resume_plan))
        .api(routes!(cancel_plan))
        .api(routes!(reassignments::list_reassignments))
        .api(routes!(reassignments::cancel_reassignments))
        .api(routes!(reassignments::unregister_broker))
}

type PlanCreated = Result<(StatusCode, Json<Plan>), Problem>;
type PlanPath = PathParams<(String, i64)>;

/// Give `assignment`, or `logDirMoves`, or any of the other fields.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewPlan {
    /// All by default, internal ones too.
    #[serde(default, deserialize_with = "bounded_list")]
    topics: Option<BTreeSet<String>>,
    /// All by default. Those left out are drained. One that is down or cordoned keeps its replicas and gets no others.
    #[serde(default, deserialize_with = "bounded_list")]
    brokers: Option<BTreeSet<i32>>,
    /// By default each partition keeps its own.
    replication_factor: Option<usize>,
    /// `rebalance` (the default), `drain-only`, `leaders-only`, `balance-disk` or `balance-load`.
    goal: Option<String>,
    /// Kafka's reassignment JSON.
    #[schema(value_type = Option<Object>)]
    assignment: Option<Box<RawValue>>,
    #[serde(default, deserialize_with = "bounded_list")]
    log_dir_moves: Option<Vec<LogDirMove>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct LogDirMove {
    topic: String,
    partition: i32,
    broker: i32,
    dir: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Pace {
    /// For each broker and direction. A plan starts with 50,000,000 where its Kafka has throttles. Null is none.
    #[serde(default, deserialize_with = "given")]
    throttle_bytes_per_second: Option<Option<u64>>,
    /// The most partitions that one broker sends or receives at a time. A plan starts with 5.
    moves_per_broker: Option<usize>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PlanCancellation {
    /// End the plan even if its cancel waits. The moves that could not be undone go on in Kafka, without a throttle.
    #[serde(default)]
    leave_moves: bool,
}

#[derive(Serialize, ToSchema)]
pub struct Plans {
    plans: Vec<PlanSummary>,
    page: Page,
}

#[derive(Serialize, ToSchema)]
pub struct Steps {
    steps: Vec<Step>,
    page: Page,
}

/// List plans, newest first
#[utoipa::path(get, path = "/clusters/{cluster}/plans", tag = "plans", params(ListQuery<PlanRow>),
    responses((status = OK, body = Plans)))]
pub async fn list_plans(app: Access, PathParams(cluster): PathParams<String>, params: QueryParams) -> ApiResult<Plans> {
    let (rows, page) = paging::select(&params, app.runner(&cluster)?.headings().await?.into_iter().map(PlanRow::from))?;
    Ok(Json(Plans { plans: rows.into_iter().map(Into::into).collect(), page }))
}

/// Make a plan
///
/// Nothing moves until it is run.
#[utoipa::path(post, path = "/clusters/{cluster}/plans", tag = "plans", request_body = NewPlan,
    responses((status = CREATED, body = Plan)))]
pub async fn make_plan(
    app: Access,
    PathParams(cluster): PathParams<String>,
    JsonBody(new): JsonBody<NewPlan>,
) -> PlanCreated {
    let plan = app.execute(new.into_command(&cluster)?).await?;
    Ok((StatusCode::CREATED, show(&app, &cluster, &plan, None)?))
}

/// Get a plan, with its progress
#[utoipa::path(get, path = "/clusters/{cluster}/plans/{plan}", tag = "plans",
    params(("throttleBytesPerSecond" = Option<u64>, Query, description = "The throttle to estimate the time for")),
    responses((status = OK, body = Plan)))]
pub async fn get_plan(app: Access, PathParams((cluster, id)): PlanPath, params: QueryParams) -> ApiResult<Plan> {
    let throttle = params.get("throttleBytesPerSecond").map(str::parse::<std::num::NonZeroU64>).transpose();
    let throttle =
        throttle.map_err(|_| Problem::in_field("throttleBytesPerSecond", "expected a whole number above 0"))?;
    show(&app, &cluster, &*app.runner(&cluster)?.plan(id).await?, throttle.map(Into::into))
}

/// Discard a draft
///
/// A plan that has been started is kept.
#[utoipa::path(delete, path = "/clusters/{cluster}/plans/{plan}", tag = "plans", responses((status = NO_CONTENT)))]
pub async fn discard_plan(app: Access, PathParams((cluster, plan)): PlanPath) -> Result<StatusCode, Problem> {
    app.execute(DiscardPlan { cluster, plan }).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List a plan's steps, those that failed or are under way first
#[utoipa::path(get, path = "/clusters/{cluster}/plans/{plan}/steps", tag = "plans", params(ListQuery<StepRow>),
    responses((status = OK, body = Steps)))]
pub async fn list_steps(app: Access, PathParams((cluster, id)): PlanPath, params: QueryParams) -> ApiResult<Steps> {
    let runner = app.runner(&cluster)?;
    let plan = runner.plan(id).await?;
    let plan = plan.with_finished_moves(&app.cluster(&cluster)?.snapshot());
    let (rows, page) = paging::select(&params, StepRow::all(&plan, &runner.activity(Some(&plan))))?;
    Ok(Json(Steps { steps: rows.into_iter().map(Into::into).collect(), page }))
}

/// Download a plan as Kafka's reassignment JSON
#[utoipa::path(get, path = "/clusters/{cluster}/plans/{plan}/assignment", tag = "plans", responses((status = OK, body = Object)))]
pub async fn export_plan(app: Access, PathParams((cluster, id)): PlanPath) -> Result<Response, Problem> {
    Ok(views::export(&*app.runner(&cluster)?.plan(id).await?))
}

/// Download the reassignment JSON that undoes a plan
#[utoipa::path(get, path = "/clusters/{cluster}/plans/{plan}/rollback", tag = "plans", responses((status = OK, body = Object)))]
pub async fn export_rollback(app: Access, PathParams((cluster, id)): PlanPath) -> Result<Response, Problem> {
    Ok(views::export_rollback(&*app.runner(&cluster)?.plan(id).await?))
}

/// Make the plan that undoes a plan
#[utoipa::path(post, path = "/clusters/{cluster}/plans/{plan}/rollback", tag = "plans", responses((status = CREATED, body = Plan)))]
pub async fn plan_rollback(app: Access, PathParams((cluster, id)): PlanPath) -> PlanCreated {
    app.require(Need::command::<CreatePlan>(&cluster))?;
    let plan =
        app.execute(CreatePlan::rollback(&*app.cluster(&cluster)?, &*app.runner(&cluster)?.plan(id).await?)?).await?;
    Ok((StatusCode::CREATED, show(&app, &cluster, &plan, None)?))
}

/// Run a draft
///
/// It is refused if its starting point has changed, or another plan is active.
#[utoipa::path(post, path = "/clusters/{cluster}/plans/{plan}/run", tag = "plans", request_body = Pace,
    responses((status = OK, body = Plan)))]
pub async fn run_plan(
    app: Access,
    PathParams((cluster, plan)): PlanPath,
    JsonBody(pace): JsonBody<Pace>,
) -> ApiResult<Plan> {
    let default = app.cluster(&cluster).ok().and_then(|handle| default_throttle(&handle));
    let throttle = pace.throttle_bytes_per_second.unwrap_or(default);
    let orders = RunOptions::new(throttle, pace.moves_per_broker);
    let plan = app.execute(RunPlan { cluster: cluster.clone(), plan, orders }).await?;
    show(&app, &cluster, &plan, None)
}

/// Change the throttle or the cap of an active plan
#[utoipa::path(patch, path = "/clusters/{cluster}/plans/{plan}", tag = "plans", request_body = Pace,
    responses((status = OK, body = Plan)))]
pub async fn pace_plan(app: Access, path: PlanPath, JsonBody(pace): JsonBody<Pace>) -> ApiResult<Plan> {
    let order =
        PlanAction::Pace { bytes_per_second: pace.throttle_bytes_per_second, moves_per_broker: pace.moves_per_broker };
    control(&app, path, order).await
}

/// Start no more moves
///
/// Those under way finish.
#[utoipa::path(post, path = "/clusters/{cluster}/plans/{plan}/pause", tag = "plans", responses((status = OK, body = Plan)))]
pub async fn pause_plan(app: Access, path: PlanPath) -> ApiResult<Plan> {
    control(&app, path, PlanAction::Pause).await
}

/// Go on with a paused plan
#[utoipa::path(post, path = "/clusters/{cluster}/plans/{plan}/resume", tag = "plans", responses((status = OK, body = Plan)))]
pub async fn resume_plan(app: Access, path: PlanPath) -> ApiResult<Plan> {
    control(&app, path, PlanAction::Resume).await
}

/// Cancel a plan
///
/// Moves under way are undone, and those that are done stay. The request waits up to ten seconds for that.
#[utoipa::path(post, path = "/clusters/{cluster}/plans/{plan}/cancel", tag = "plans", request_body = PlanCancellation,
    responses((status = OK, body = Plan)))]
pub async fn cancel_plan(
    app: Access,
    path: PlanPath,
    JsonBody(cancellation): JsonBody<PlanCancellation>,
) -> ApiResult<Plan> {
    let order = if cancellation.leave_moves { PlanAction::CancelLeavingMoves } else { PlanAction::Cancel };
    control(&app, path, order).await
}

async fn control(app: &Access, PathParams((cluster, plan)): PlanPath, order: PlanAction) -> ApiResult<Plan> {
    let plan = app.execute(ControlPlan { cluster: cluster.clone(), plan, order }).await?;
    show(app, &cluster, &plan, None)
}

fn show(app: &Access, cluster: &str, plan: &StoredPlan, throttle: Option<u64>) -> ApiResult<Plan> {
    Ok(Json(Plan::new(&*app.cluster(cluster)?, &*app.runner(cluster)?, plan, throttle)))
}

impl NewPlan {
    fn into_command(self, cluster: &str) -> Result<CreatePlan, Problem> {
        let Self { topics, brokers, replication_factor, goal, assignment, log_dir_moves } = self;
        let in_moves = log_dir_moves.iter().flatten().flat_map(|target| [&target.topic, &target.dir]);
        if topics.iter().flatten().chain(in_moves).any(|name| name.len() > LONG_STRING_BYTES) {
            return Err(Problem::invalid(format!("A topic or a dir is longer than {} KiB.", LONG_STRING_BYTES >> 10)));
        }
        let generates = topics.is_some() || brokers.is_some() || replication_factor.is_some() || goal.is_some();
        match (assignment, log_dir_moves) {
            (None, None) => {
                let goal = views::goal(goal.as_deref().unwrap_or(GOALS[0]), replication_factor);
                let goal = goal.map_err(|reason| Problem::in_field("goal", reason))?;
                Ok(CreatePlan::new(cluster, PlanRequest::Generate { topics, brokers, goal }))
            }
            (Some(json), None) if !generates => Ok(CreatePlan::import(cluster, json.get())?),
            (None, Some(moves)) if !generates => {
                let dirs = moves.into_iter().map(|LogDirMove { topic, partition, broker, dir }| TargetLogDir {
                    topic,
                    partition,
                    broker,
                    dir,
                });
                Ok(CreatePlan::new(
                    cluster,
                    PlanRequest::ByHand(TargetAssignment { log_dirs: dirs.collect(), ..TargetAssignment::default() }),
                ))
            }
            _ => Err(Problem::invalid("assignment and logDirMoves each go with no other field.")),
        }
    }
}
