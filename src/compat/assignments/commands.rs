//! The commands behind CMAK's routes for reassignment, which save an assignment for each topic and run it later.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cmak_engine::plans::{PlanRequest, RunOptions, SavedAssignment, StoredPlan, draft_plan};
use cmak_model::{BrokerId, Feature};
use cmak_planner::PlanGoal;

use crate::access::audit::states;
use crate::access::{Command, Permit, Spec, Target, WholeCluster, listed};
use crate::app::{App, Error};
use crate::features::plans::commands::{CreatePlan, default_throttle, plan_limits, refuse_during_roll, store_draft};

pub struct GenerateAssignments {
    pub cluster: String,
    pub topics: BTreeSet<String>,
    pub brokers: BTreeSet<BrokerId>,
    pub replication_factor: Option<usize>,
}

pub struct SaveAssignments {
    pub cluster: String,
    pub topics: BTreeMap<String, SavedAssignment>,
}

/// Makes a draft of the saved assignments.
pub struct ReviewAssignments {
    pub cluster: String,
    pub topics: BTreeSet<String>,
}

/// Makes a plan of the saved assignments and runs it at once, as CMAK does, under the default throttle.
pub struct RunAssignments {
    pub cluster: String,
    pub topics: BTreeSet<String>,
    /// Whether a replication factor may change.
    pub force: bool,
}

impl Command for GenerateAssignments {
    type Output = ();
    type Scope = WholeCluster;
    const SPEC: Spec = Spec::new("assignment.generate", Feature::ReassignPartitions).allowed_when_read_only();

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(&self.cluster, format!("{} on brokers {}", listed(&self.topics), listed(&self.brokers)))
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<(), Error> {
        let cluster = permit.cluster()?.clone();
        let runner = app.runner(&self.cluster)?;
        let goal = PlanGoal::Rebalance { replication_factor: self.replication_factor };
        let request =
            PlanRequest::Generate { topics: Some(self.topics.clone()), brokers: Some(self.brokers.clone()), goal };
        let draft = draft_plan(&cluster, request, plan_limits(app, &self.cluster).await?).await?;
        Ok(runner.save_outcome(&cluster, &self.topics, &draft).await?)
    }
}

impl Command for SaveAssignments {
    type Output = ();
    type Scope = WholeCluster;
    const SPEC: Spec = Spec::new("assignment.save", Feature::ReassignPartitions).allowed_when_read_only();

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(&self.cluster, listed(self.topics.keys()))
    }

    async fn run(&self, app: &App, _: &Permit) -> Result<(), Error> {
        let handle = app.enabled_cluster(&self.cluster)?;
        let snapshot = handle.snapshot();
        for (topic, assignment) in &self.topics {
            if !handle.require(&snapshot.metadata)?.topics.contains_key(topic.as_str()) {
                return Err(Error::unknown_topic(&self.cluster, topic));
            }
            if let Some((partition, _)) = assignment.iter().find(|(_, ids)| BTreeSet::from_iter(*ids).len() < ids.len())
            {
                return Err(Error::Invalid(format!(
                    "You cannot assign two replicas of the same partition to the same broker: {topic}-{partition}."
                )));
            }
        }
        Ok(app.runner(&self.cluster)?.save_assignments(&self.topics).await?)
    }
}

impl Command for RunAssignments {
    /// With a sentence for each topic that was left out.
    type Output = (Arc<StoredPlan>, Vec<String>);
    type Scope = WholeCluster;
    const SPEC: Spec = Spec::new("assignment.run", Feature::ReassignPartitions);

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(&self.cluster, listed(&self.topics))
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<Self::Output, Error> {
        let cluster = permit.cluster()?.clone();
        let runner = app.runner(&self.cluster)?;
        refuse_during_roll(app, &self.cluster).await?;
        let (plan, left_out) =
            cluster.prepare_in_time(Box::pin(draft_saved(app, &self.cluster, &self.topics, self.force))).await??;
        states::record_moves(permit, &plan.draft);
        let orders = RunOptions::new(default_throttle(&*app.cluster(&self.cluster)?), None);
        Ok((runner.start(&cluster, plan.id, orders).await?, left_out))
    }
}

impl Command for ReviewAssignments {
    type Output = Arc<StoredPlan>;
    type Scope = WholeCluster;
    const SPEC: Spec = Spec::new(CreatePlan::SPEC.action, Feature::ReassignPartitions).allowed_when_read_only();

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(&self.cluster, "The saved assignments".to_owned())
    }

    /// A replication factor may change, since the review shows that.
    async fn run(&self, app: &App, permit: &Permit) -> Result<Self::Output, Error> {
        let (plan, _) = draft_saved(app, &self.cluster, &self.topics, true).await?;
        permit.changes((), states::plan(&plan));
        Ok(plan)
    }
}

/// Also gives a sentence for each topic that is left out, which the draft keeps as a warning.
async fn draft_saved(
    app: &App,
    name: &str,
    topics: &BTreeSet<String>,
    force: bool,
) -> Result<(Arc<StoredPlan>, Vec<String>), Error> {
    let cluster = app.cluster(name)?.running()?.clone();
    let (mut wanted, left_out) = app.runner(name)?.wanted_by_saved(&cluster, topics, force).await?;
    wanted.notes.clone_from(&left_out);
    Ok((store_draft(app, &CreatePlan::new(name, PlanRequest::ByHand(wanted))).await?, left_out))
}
