//! A plan as the API shows it.

use std::collections::BTreeMap;

use cmak_engine::jobs::JobRun;
use cmak_engine::plans::{PlanHeader, PlanRun, PlanRunner, PlanStep, RunOptions, RunnerStatus, StepStage, StoredPlan};
use cmak_model::LoadKind;
use cmak_planner::PlannedLoad;
use serde::Serialize;
use serde_json::value::RawValue;
use strum::VariantArray;
use utoipa::ToSchema;

use crate::api::time;
use crate::app::ClusterHandle;
use crate::features::plans::commands::default_throttle;
use crate::features::plans::rows::{PlanRow, StepRow};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanSummary {
    id: i64,
    title: String,
    /// `draft`, `running`, `paused`, `done`, `cancelled` or `failed`. The last three come once the throttles are back.
    state: &'static str,
    #[schema(format = DateTime)]
    made_at: String,
    /// The replicas to copy, to another broker or another log dir.
    moves: usize,
    /// Null if the size of a partition to copy is not known.
    bytes: Option<u64>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    #[serde(flatten)]
    summary: PlanSummary,
    /// The partitions whose preferred leader changes.
    leader_changes: usize,
    /// The least time that its bytes and its moves take at `throttleBytesPerSecond`: that of the query, or else of the
    /// run, or else the default.
    estimated_seconds: Option<u64>,
    warnings: Vec<String>,
    /// How the cluster differs by now from a draft's starting point. Such a draft cannot be run.
    outdated: Vec<String>,
    brokers: Vec<BrokerChange>,
    run: Option<Run>,
    /// Where a throttle of ours could not be taken back yet, and why. That is tried until it works.
    throttles_left: Vec<String>,
    /// Kafka's reassignment JSON, with the partitions that change.
    #[schema(value_type = Object)]
    assignment: Option<Box<RawValue>>,
}

/// `before`, `after` and `arriving` count only the plan's topics, and once it has ended, only the steps that were done.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct BrokerChange {
    id: i32,
    rack: Option<String>,
    before: Load,
    after: Load,
    /// What it copies.
    arriving: Load,
    /// What it holds now, of all topics.
    replicas_now: Option<usize>,
    /// How full its disks were when the plan was made. Null before Kafka 3.3.
    disk_percent: Option<BeforeAndAfter>,
    /// What its replicas of all topics are written in their busy hours. Null if the traffic was not known.
    bytes_in_per_second: Option<BeforeAndAfter>,
    /// What it sends to consumers and followers as the preferred leader, likewise.
    bytes_out_per_second: Option<BeforeAndAfter>,
}

#[derive(Serialize, ToSchema)]
struct BeforeAndAfter {
    before: u64,
    after: u64,
}

#[derive(Serialize, ToSchema)]
struct Load {
    replicas: u64,
    /// Preferred leaders.
    leaders: u64,
    /// Of the replicas whose size is known.
    bytes: u64,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Run {
    throttle_bytes_per_second: Option<u64>,
    moves_per_broker: usize,
    /// A cancel was asked for, and is not complete yet.
    cancelling: bool,
    #[schema(format = DateTime)]
    started_at: String,
    #[schema(format = DateTime)]
    ended_at: Option<String>,
    /// When the runner last saw the cluster.
    #[schema(format = DateTime)]
    seen_at: Option<String>,
    /// The number of steps in each stage.
    steps: BTreeMap<&'static str, usize>,
    /// At the sizes that the plan was made with.
    copied_bytes: Option<u64>,
    percent: u64,
    /// Over the last minute.
    bytes_per_second: Option<u64>,
    /// Null while steps wait, or a move does not gain on its partition's producers.
    eta_seconds: Option<u64>,
    /// Set once moves have made no net progress for two minutes under the throttle.
    stall: Option<String>,
    /// Why steps wait.
    hold_ups: Vec<String>,
    /// What keeps the runner from doing its work. It tries again by itself.
    troubles: Vec<String>,
    notes: Vec<String>,
}

/// One partition's change of replicas, or one replica's change of log dir.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    topic: String,
    partition: i32,
    /// Null, as is `after`, for a change of log dir.
    before: Option<Vec<i32>>,
    after: Option<Vec<i32>>,
    log_dir: Option<DirChange>,
    bytes: Option<u64>,
    /// `waiting`, `moving`, `done`, `cancelled`, `skipped` or `failed`.
    stage: &'static str,
    percent: Option<i64>,
    detail: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct DirChange {
    broker: i32,
    from: Option<String>,
    to: String,
}

impl Plan {
    pub fn new(handle: &ClusterHandle, runner: &PlanRunner, plan: &StoredPlan, throttle: Option<u64>) -> Self {
        let snapshot = handle.snapshot();
        let plan = &plan.with_finished_moves(&snapshot);
        let activity = runner.activity(Some(plan));
        let draft = &plan.draft;
        let mut orders = plan.run.as_ref().map_or(RunOptions::new(default_throttle(handle), None), |run| run.orders);
        orders.bytes_per_second = throttle.or(orders.bytes_per_second);
        let brokers = plan.broker_outcomes(&snapshot).into_iter().map(|outcome| BrokerChange {
            disk_percent: draft.disk_percent(&outcome.change).map(Into::into),
            bytes_in_per_second: draft.traffic(&outcome.change, LoadKind::BytesIn).map(Into::into),
            bytes_out_per_second: draft.traffic(&outcome.change, LoadKind::BytesOut).map(Into::into),
            id: outcome.change.id,
            rack: outcome.change.rack,
            before: outcome.change.before.into(),
            after: outcome.change.after.into(),
            arriving: outcome.change.arriving.into(),
            replicas_now: outcome.replicas_now,
        });
        Self {
            summary: PlanRow { id: plan.id, heading: plan.heading.clone(), state: plan.state() }.into(),
            leader_changes: draft.plan.leader_changes,
            estimated_seconds: draft.estimate(orders).map(|time| time.as_secs()),
            warnings: draft.warnings().into_iter().chain(plan.warnings_since(&snapshot)).collect(),
            outdated: plan.outdated(&snapshot),
            brokers: brokers.collect(),
            run: plan.run.as_ref().map(|run| Run::new(plan, run, &activity)),
            throttles_left: activity.throttles_left.clone(),
            assignment: RawValue::from_string(draft.reassignment_json()).ok(),
        }
    }
}

impl Run {
    fn new(plan: &StoredPlan, run: &PlanRun, activity: &RunnerStatus) -> Self {
        let progress = activity.progress(plan);
        let mut steps = BTreeMap::new();
        for &stage in StepStage::VARIANTS {
            *steps.entry(stage.label()).or_default() += run.count(stage);
        }
        Self {
            throttle_bytes_per_second: run.orders.bytes_per_second,
            moves_per_broker: run.orders.moves_per_broker,
            cancelling: run.is_cancelling(),
            started_at: time(run.started_at),
            ended_at: run.ended_at.map(time),
            seen_at: activity.seen_at.map(time),
            steps,
            copied_bytes: progress.copied_bytes,
            percent: progress.percent,
            bytes_per_second: activity.bytes_per_second,
            eta_seconds: progress.time_left.map(|time| time.as_secs()),
            stall: activity.stall(plan),
            hold_ups: activity.hold_ups(),
            troubles: activity.troubles.clone(),
            notes: run.notes.clone(),
        }
    }
}

impl From<PlanRow> for PlanSummary {
    fn from(PlanRow { id, heading, state }: PlanRow) -> Self {
        let PlanHeader { title, made_at, moves, bytes } = heading;
        Self { id, title, state: state.label(), made_at: time(made_at), moves, bytes }
    }
}

impl From<[u64; 2]> for BeforeAndAfter {
    fn from([before, after]: [u64; 2]) -> Self {
        Self { before, after }
    }
}

impl From<PlannedLoad> for Load {
    fn from(PlannedLoad { replicas, leaders, bytes, .. }: PlannedLoad) -> Self {
        Self { replicas, leaders, bytes }
    }
}

impl From<StepRow<'_>> for Step {
    fn from(row: StepRow<'_>) -> Self {
        let (before, after, log_dir) = match row.step {
            PlanStep::Brokers(change) => (Some(change.before.clone()), Some(change.after.clone()), None),
            PlanStep::Dir(dir_move) => (
                None,
                None,
                Some(DirChange { broker: dir_move.broker, from: dir_move.from.clone(), to: dir_move.to.clone() }),
            ),
        };
        Self {
            topic: row.step.topic().to_owned(),
            partition: row.step.partition(),
            before,
            after,
            log_dir,
            bytes: row.step.bytes(),
            stage: row.stage.label(),
            percent: row.percent,
            detail: row.detail,
        }
    }
}
