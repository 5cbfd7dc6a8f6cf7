//! The commands that make, run and steer reassignment plans.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use cmak_engine::cluster::AcceptedWrite;
use cmak_engine::plans::{PlanError, PlanLimits, PlanRequest, RunOptions, StepStage, StoredPlan, draft_plan};
use cmak_model::{BrokerId, Capability, Feature, PartitionId};
use cmak_planner::formats::read_wanted;

use super::title;
use crate::access::audit::states;
use crate::access::{Command, Permit, Spec, Target, WholeCluster};
use crate::app::{App, ClusterHandle, Error};
use crate::features::leaders::commands::read_demoted_brokers;

/// In bytes a second. A number under it is most likely meant in another unit.
pub const MIN_THROTTLE: u64 = 1000;
pub const MAX_MOVES_PER_BROKER: usize = 1000;

/// Stores a draft. It changes nothing in Kafka, so a read-only cluster allows it.
pub struct CreatePlan {
    cluster: String,
    title: String,
    request: PlanRequest,
    /// The plan that it rolls back.
    undoes: Option<i64>,
}

/// Deletes a draft. A read-only cluster allows it, as it allows making one.
pub struct DiscardPlan {
    pub cluster: String,
    pub plan: i64,
}

pub struct RunPlan {
    pub cluster: String,
    pub plan: i64,
    pub orders: RunOptions,
}

pub struct ControlPlan {
    pub cluster: String,
    pub plan: i64,
    pub order: PlanAction,
}

#[derive(Debug, Clone, Copy)]
pub enum PlanAction {
    Pause,
    Resume,
    Cancel,
    /// Cancels, and leaves to Kafka the moves that cannot be undone now.
    CancelLeavingMoves,
    /// What is `None` stays as it is. A throttle of `Some(None)` is lifted.
    Pace {
        bytes_per_second: Option<Option<u64>>,
        moves_per_broker: Option<usize>,
    },
}

/// Cancels reassignments that other tools started.
pub struct CancelExternalReassignments {
    pub cluster: String,
    pub partitions: BTreeSet<PartitionId>,
    /// The cluster's name, typed again.
    pub confirm: String,
}

impl fmt::Display for PlanAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pause => f.write_str("pause"),
            Self::Resume => f.write_str("resume"),
            Self::Cancel => f.write_str("cancel"),
            Self::CancelLeavingMoves => f.write_str("cancel, leaving the moves to Kafka"),
            Self::Pace { bytes_per_second, moves_per_broker } => {
                let throttle = bytes_per_second.map(|rate| match rate {
                    Some(rate) => format!("throttle {rate} bytes a second"),
                    None => "no throttle".to_owned(),
                });
                let moves = moves_per_broker.map(|moves| format!("moves per broker {moves}"));
                f.write_str(&states::listed(throttle.into_iter().chain(moves)))
            }
        }
    }
}

impl CreatePlan {
    pub fn new(cluster: &str, request: PlanRequest) -> Self {
        Self { cluster: cluster.to_owned(), title: title::of_request(&request), request, undoes: None }
    }

    /// From Kafka's reassignment JSON.
    pub fn import(cluster: &str, file: &str) -> Result<Self, Error> {
        let wanted =
            read_wanted(file).map_err(|error| Error::Invalid(format!("The assignment cannot be read: {error}.")))?;
        Ok(Self::new(cluster, PlanRequest::ByHand(wanted)))
    }

    /// The plan that puts back what another has moved.
    pub fn rollback(handle: &ClusterHandle, plan: &StoredPlan) -> Result<Self, Error> {
        let wanted = plan.rollback(handle.require(&handle.snapshot().metadata)?);
        if wanted.partitions.is_empty() && wanted.log_dirs.is_empty() {
            let id = plan.id;
            return Err(Error::Invalid(match plan.run.as_ref().map_or(0, |run| run.count(StepStage::Failed)) {
                0 => format!("Plan {id} has moved nothing that could be put back."),
                failed => format!(
                    "Plan {id} has no step that can be put back now. Steps that failed or were left to Kafka: {failed}. \
                     Such a move between brokers can be put back once its partition has the replicas that were planned."
                ),
            }));
        }
        Ok(Self {
            title: format!("Roll back plan {}", plan.id),
            undoes: Some(plan.id),
            ..Self::new(handle.name(), PlanRequest::ByHand(wanted))
        })
    }
}

impl Command for CreatePlan {
    type Output = Arc<StoredPlan>;
    type Scope = WholeCluster;
    const SPEC: Spec = Spec::new("plan.make", Feature::ReassignPartitions).allowed_when_read_only();

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(&self.cluster, self.title.clone())
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<Self::Output, Error> {
        if matches!(&self.request, PlanRequest::ByHand(wanted) if !wanted.log_dirs.is_empty()) {
            permit.require_feature(Feature::BrokerManager)?;
        }
        store_draft(app, self).await.inspect(|plan| permit.changes((), states::plan(plan)))
    }
}

impl Command for DiscardPlan {
    type Output = ();
    type Scope = WholeCluster;
    const SPEC: Spec = Spec::new("plan.discard", Feature::ReassignPartitions).allowed_when_read_only();

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(&self.cluster, self.plan.to_string())
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<Self::Output, Error> {
        let runner = app.runner(&self.cluster)?;
        let plan = runner.plan(self.plan).await?;
        permit.changes(states::plan(&plan), ());
        Ok(runner.discard(self.plan).await?)
    }
}

impl Command for RunPlan {
    type Output = Arc<StoredPlan>;
    type Scope = WholeCluster;
    const SPEC: Spec = Spec::new("plan.run", Feature::ReassignPartitions);

    fn target(&self) -> Target<'_, Self::Scope> {
        let pace = PlanAction::Pace {
            bytes_per_second: Some(self.orders.bytes_per_second),
            moves_per_broker: Some(self.orders.moves_per_broker),
        };
        Target::new(&self.cluster, format!("{}: {pace}", self.plan))
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<Self::Output, Error> {
        check_pace(&*app.cluster(&self.cluster)?, self.orders.bytes_per_second, Some(self.orders.moves_per_broker))?;
        let cluster = permit.cluster()?.clone();
        let runner = app.runner(&self.cluster)?;
        let plan = runner.plan(self.plan).await?;
        let demoted_since = plan.draft.demoted_ahead(&demoted_ids(app, &self.cluster).await?);
        if plan.run.is_none() && !demoted_since.is_empty() {
            return Err(PlanError::Outdated(demoted_since).into());
        }
        if plan.run.is_none() {
            refuse_during_roll(app, &self.cluster).await?;
            plan.draft.refuse_pinned(&app.store.pins(&self.cluster).await?)?;
        }
        states::record_moves(permit, &plan.draft);
        Ok(runner.start(&cluster, self.plan, self.orders).await?)
    }
}

impl Command for ControlPlan {
    type Output = Arc<StoredPlan>;
    type Scope = WholeCluster;
    const SPEC: Spec = Spec::new("plan.steer", Feature::ReassignPartitions);

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(&self.cluster, format!("{}: {}", self.plan, self.order))
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<Self::Output, Error> {
        let runner = app.runner(&self.cluster)?;
        let before = runner.plan(self.plan).await?;
        permit.changes(states::plan(&before), ());
        let after = match self.order {
            PlanAction::Pause => runner.order(self.plan, |orders| orders.paused = true).await,
            PlanAction::Resume => runner.order(self.plan, |orders| orders.paused = false).await,
            PlanAction::Cancel => runner.cancel(self.plan).await,
            PlanAction::CancelLeavingMoves => runner.cancel_leaving_moves(self.plan).await,
            PlanAction::Pace { bytes_per_second, moves_per_broker } => {
                check_pace(&*app.cluster(&self.cluster)?, bytes_per_second.flatten(), moves_per_broker)?;
                let pace = |orders: &mut RunOptions| {
                    orders.bytes_per_second = bytes_per_second.unwrap_or(orders.bytes_per_second);
                    orders.moves_per_broker = moves_per_broker.unwrap_or(orders.moves_per_broker);
                };
                runner.order(self.plan, pace).await
            }
        }?;
        permit.changes(states::plan(&before), states::plan(&after));
        Ok(after)
    }
}

impl Command for CancelExternalReassignments {
    /// How many were cancelled comes first.
    type Output = (usize, AcceptedWrite);
    type Scope = WholeCluster;
    const SPEC: Spec = Spec::new("reassignment.cancel", Feature::CancelReassignments);

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(&self.cluster, states::listed(&self.partitions))
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<Self::Output, Error> {
        Error::require_confirmation(&self.confirm, &self.cluster)?;
        let cluster = permit.cluster()?.clone();
        let snapshot = cluster.snapshot();
        let target = |id: &PartitionId| {
            let found = snapshot.topic_moves(&id.topic).iter().find(|moving| moving.partition == id.partition)?;
            Some(serde_json::json!({ "movingTo": Vec::from_iter(found.target()) }))
        };
        states::record(permit, self.partitions.iter().map(|id| (id, target(id), ())));
        Ok(app.runner(&self.cluster)?.cancel_foreign(&cluster, &self.partitions).await?)
    }
}

pub async fn store_draft(app: &App, make: &CreatePlan) -> Result<Arc<StoredPlan>, Error> {
    if matches!(&make.request, PlanRequest::Generate { topics: Some(topics), .. } if topics.is_empty()) {
        return Err(Error::Invalid("Choose at least one topic.".to_owned()));
    }
    if matches!(&make.request, PlanRequest::ByHand(wanted) if wanted.partitions.is_empty() && wanted.log_dirs.is_empty())
    {
        return Err(Error::Invalid("Choose at least one replica.".to_owned()));
    }
    let cluster = app.cluster(&make.cluster)?.running()?.clone();
    let runner = app.runner(&make.cluster)?;
    let mut draft = draft_plan(&cluster, make.request.clone(), plan_limits(app, &make.cluster).await?).await?;
    if let Some(plan) = make.undoes {
        let undone = runner.undone_by_rollback(plan, &draft).await?;
        draft.notes.extend(undone);
    }
    let title = title::of_drain(&make.request, &draft).unwrap_or_else(|| make.title.clone());
    Ok(runner.add(title, draft).await?)
}

pub async fn refuse_during_roll(app: &App, cluster: &str) -> Result<(), Error> {
    app.store.roll(cluster).await?.and_then(|roll| roll.lock_refusal()).map_or(Ok(()), |why| Err(Error::Conflict(why)))
}

pub async fn plan_limits(app: &App, cluster: &str) -> Result<PlanLimits, Error> {
    Ok(PlanLimits { demoted: demoted_ids(app, cluster).await?, pins: app.store.pins(cluster).await? })
}

pub async fn demoted_ids(app: &App, cluster: &str) -> Result<BTreeSet<BrokerId>, Error> {
    Ok(read_demoted_brokers(app, cluster).await?.into_keys().collect())
}

/// The throttle of a run whose caller says nothing of one. Kafka has throttles from 0.10.1.
pub fn default_throttle(handle: &ClusterHandle) -> Option<u64> {
    handle.snapshot().lacks(Capability::Throttle).is_none().then_some(RunOptions::DEFAULT_BYTES_PER_SECOND)
}

fn check_pace(
    handle: &ClusterHandle,
    bytes_per_second: Option<u64>,
    moves_per_broker: Option<usize>,
) -> Result<(), Error> {
    if let Some(why) = bytes_per_second.and(handle.snapshot().lacks(Capability::Throttle)) {
        return Err(Error::Unsupported(why));
    }
    if bytes_per_second.is_some_and(|rate| rate < MIN_THROTTLE || i64::try_from(rate).is_err()) {
        return Err(Error::Invalid(format!(
            "The throttle must be from {MIN_THROTTLE} to {} bytes a second.",
            i64::MAX
        )));
    }
    if moves_per_broker.is_some_and(|moves| !(1..=MAX_MOVES_PER_BROKER).contains(&moves)) {
        return Err(Error::Invalid(format!("The moves per broker must be from 1 to {MAX_MOVES_PER_BROKER}.")));
    }
    Ok(())
}
