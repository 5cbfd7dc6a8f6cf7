//! What is stored of a plan that was started: the operator's orders, and how far each step has come. It is stored as
//! JSON, so a field that is added later needs a default.

use std::collections::BTreeMap;
use std::time::SystemTime;

use cmak_model::{Metadata, Snapshot};
use cmak_planner::PartitionAssignment;
use cmak_planner::formats::TargetLogDir;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::PlanError;
use super::draft::{PlanDraft, PlanHeader, PlanStep, TargetAssignment};
use super::options::RunOptions;
use crate::jobs::{JobKind, JobRun, JobState, StoredJob};

/// The remark of a step that was left to Kafka. Stored runs have it, and nothing else marks such a step.
pub(super) const LEFT_TO_KAFKA: &str =
    "Its cancel was given up. If it was still moving, Kafka goes on with it, unthrottled.";

/// The kind of job that reassigns partitions.
#[derive(Debug, Clone)]
pub struct Plans;

pub type StoredPlan = StoredJob<Plans>;
pub type PlanState = JobState;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanRun {
    pub orders: RunOptions,
    pub started_at: SystemTime,
    /// Set once nothing moves any more and the throttles are back.
    pub ended_at: Option<SystemTime>,
    /// One for each step.
    #[serde(with = "letters")]
    pub stages: Vec<StepStage>,
    /// Why steps failed or were skipped, by their index.
    pub remarks: BTreeMap<usize, String>,
    /// What happened that the operator did not order, in a sentence each.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, VariantArray)]
pub enum StepStage {
    Waiting,
    /// Stored before the request is sent, so Kafka may or may not have it.
    Starting,
    Moving,
    Done,
    /// Left as it was, or put back, by a cancel.
    Cancelled,
    /// There was nothing left to move.
    Skipped,
    Failed,
}

impl JobKind for Plans {
    const NAME: &'static str = "plan";
    const COLLECTION: cmak_store::JobCollection = cmak_store::JobCollection::Plan;
    const BACKUP_NOTE: &'static str = "The plan is paused because cmak was restored from a backup, and it may have ended or been \
                    cancelled since. Resume it only if its remaining moves are still wanted.";

    type Header = PlanHeader;
    type Draft = PlanDraft;
    type Run = PlanRun;
    type Error = PlanError;

    fn new_run(draft: &PlanDraft, orders: RunOptions, started_at: SystemTime) -> PlanRun {
        PlanRun::new(draft, orders, started_at)
    }

    fn check_run(draft: &PlanDraft, run: &PlanRun) -> Result<(), &'static str> {
        if run.stages.len() != draft.steps().count() {
            return Err("the plan and its run differ in their number of steps");
        }
        Ok(())
    }
}

impl JobRun for PlanRun {
    type Orders = RunOptions;

    fn orders_mut(&mut self) -> &mut RunOptions {
        &mut self.orders
    }

    fn is_paused(&self) -> bool {
        self.orders.paused
    }

    fn is_cancelled(&self) -> bool {
        self.orders.cancelled
    }

    fn has_failed(&self) -> bool {
        self.stages.contains(&StepStage::Failed)
    }

    fn has_ended(&self) -> bool {
        self.ended_at.is_some()
    }

    fn pause(&mut self, note: String) {
        self.orders.paused = true;
        self.notes.push(note);
    }

    fn cancel(&mut self) {
        self.orders.cancelled = true;
        for stage in &mut self.stages {
            if *stage == StepStage::Waiting {
                *stage = StepStage::Cancelled;
            }
        }
    }

    fn end(&mut self, at: SystemTime) {
        self.ended_at = Some(at);
    }
}

impl StoredPlan {
    /// The bytes a second that the operator allows. `None` for a draft, and for a plan that runs unthrottled.
    pub(super) fn throttle(&self) -> Option<u64> {
        self.run.as_ref()?.orders.bytes_per_second
    }

    /// How the cluster differs from a draft's starting point, as far as the snapshot shows.
    pub fn outdated(&self, snapshot: &Snapshot) -> Vec<String> {
        match snapshot.metadata.get() {
            Some(metadata) if self.run.is_none() => self.draft.what_changed(metadata),
            _ => Vec::new(),
        }
    }

    /// The assignment that reverts the steps that are done, on the topics that still exist. For a draft it reverts all
    /// steps, since another tool may have run it. A failed step counts as done while its partition has the step's target
    /// replicas, as after a move that was left to Kafka.
    pub fn rollback(&self, metadata: &Metadata) -> TargetAssignment {
        let mut target = TargetAssignment::default();
        for (_, step, stage) in self.steps() {
            let has_arrived = match step {
                PlanStep::Brokers(change) if stage == StepStage::Failed => {
                    metadata.partition(&step.id()).is_some_and(|now| *now.replicas == *change.after)
                }
                _ => false,
            };
            let is_done = stage == StepStage::Done || has_arrived || self.run.is_none();
            let id_now = metadata.topics.get(step.topic()).map(|topic| topic.id);
            let id_in_draft = self.draft.topics.get(step.topic()).map(|fingerprint| fingerprint.id);
            if !is_done || id_now != id_in_draft {
                continue;
            }
            let topic = step.topic().to_owned();
            let partition = step.partition();
            match step {
                PlanStep::Brokers(change) => {
                    let replicas = change.before.clone();
                    target.partitions.push(PartitionAssignment {
                        topic,
                        partition,
                        replicas,
                        bytes: None,
                        traffic: None,
                    });
                }
                PlanStep::Dir(dir_move) => {
                    let Some(dir) = dir_move.from.clone() else { continue };
                    target.log_dirs.push(TargetLogDir { topic, partition, broker: dir_move.broker, dir });
                }
            }
        }
        target
    }

    /// Each step with its index and its stage.
    pub fn steps(&self) -> impl Iterator<Item = (usize, PlanStep<'_>, StepStage)> {
        let stage = |index: usize| self.run.as_ref().map_or(StepStage::Waiting, |run| run.stages[index]);
        self.draft.steps().enumerate().map(move |(index, step)| (index, step, stage(index)))
    }

    pub fn under_way(&self) -> impl Iterator<Item = (usize, PlanStep<'_>, StepStage)> {
        self.steps().filter(|(_, _, stage)| stage.is_under_way())
    }
}

impl PlanRun {
    pub(super) fn new(draft: &PlanDraft, orders: RunOptions, started_at: SystemTime) -> Self {
        let stages = vec![StepStage::Waiting; draft.steps().count()];
        Self { orders, started_at, ended_at: None, stages, remarks: BTreeMap::new(), notes: Vec::new() }
    }

    pub fn count(&self, stage: StepStage) -> usize {
        self.stages.iter().filter(|&&other| other == stage).count()
    }

    /// Cancels without undoing the steps under way. They fail, so the runner ends the plan as it does any other.
    pub(super) fn leave_moves(&mut self) {
        self.cancel();
        let left: Vec<_> = (0..self.stages.len()).filter(|&index| self.stages[index].is_under_way()).collect();
        if !left.is_empty() {
            self.notes.push(format!("The cancel was not completed. Steps that were left to Kafka: {}.", left.len()));
        }
        for index in left {
            self.settle(index, StepStage::Failed, LEFT_TO_KAFKA.to_owned());
        }
    }

    /// Whether every step has reached its last stage.
    pub(super) fn is_settled(&self) -> bool {
        self.stages.iter().all(|stage| stage.is_settled())
    }

    /// Gives a step its last stage, with the reason.
    pub(super) fn settle(&mut self, index: usize, stage: StepStage, remark: String) {
        self.stages[index] = stage;
        self.remarks.insert(index, remark);
    }
}

impl StepStage {
    pub fn label(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Starting | Self::Moving => "moving",
            Self::Done => "done",
            Self::Cancelled => "cancelled",
            Self::Skipped => "skipped",
            Self::Failed => "failed",
        }
    }

    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Starting | Self::Moving)
    }

    pub fn is_settled(self) -> bool {
        self != Self::Waiting && !self.is_under_way()
    }
}

/// A letter for each stage, since a large plan's run is written once a second.
mod letters {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};
    use strum::VariantArray;

    use super::StepStage;

    fn letter(stage: StepStage) -> char {
        match stage {
            StepStage::Waiting => 'w',
            StepStage::Starting => 's',
            StepStage::Moving => 'm',
            StepStage::Done => 'd',
            StepStage::Cancelled => 'c',
            StepStage::Skipped => 'k',
            StepStage::Failed => 'f',
        }
    }

    pub fn serialize<S: Serializer>(stages: &[StepStage], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&stages.iter().copied().map(letter).collect::<String>())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<StepStage>, D::Error> {
        let stage = |stored| StepStage::VARIANTS.iter().copied().find(|&stage| letter(stage) == stored);
        let stages: Option<_> = String::deserialize(deserializer)?.chars().map(stage).collect();
        stages.ok_or_else(|| D::Error::custom("a step has an unknown stage"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plans::fixtures::draft;

    #[test]
    fn a_run_stored_by_the_first_release_still_reads() {
        let json = r#"{"orders":{"bytesPerSecond":5,"movesPerBroker":2,"paused":true,"cancelled":false},"startedAt":{"secs_since_epoch":1,"nanos_since_epoch":0},"endedAt":null,"stages":"wsmdckf","remarks":{"6":"Refused."},"notes":[]}"#;
        let run: PlanRun = serde_json::from_str(json).unwrap();
        assert_eq!((&run.stages[..], run.state()), (StepStage::VARIANTS, PlanState::Paused));
        assert_eq!(serde_json::to_string(&run).unwrap(), json);
        assert_eq!(PlanRun { ended_at: Some(run.started_at), ..run }.state(), PlanState::Failed);
    }

    #[test]
    fn leaving_the_moves_fails_only_those_under_way() {
        use super::StepStage::*;
        let draft = draft("1:1:1 1:1:1 1:1:1 1:1:1", "2 2 2 2");
        let mut run = PlanRun::new(&draft, RunOptions::new(None, None), SystemTime::UNIX_EPOCH);
        run.stages = vec![Done, Moving, Starting, Waiting];
        for _ in 0..2 {
            run.leave_moves();
            assert_eq!(run.stages, [Done, Failed, Failed, Cancelled]);
            assert_eq!(run.remarks.keys().copied().collect::<Vec<_>>(), [1, 2]);
            assert_eq!(run.notes, ["The cancel was not completed. Steps that were left to Kafka: 2."]);
            assert!(run.is_cancelling() && run.is_settled());
        }
    }
}
