//! What a plan has really done, and what has become of that since.

use std::collections::{BTreeMap, BTreeSet};

use cmak_model::{BrokerId, Metadata, PartitionId, Snapshot};
use cmak_planner::{BrokerChange, PartitionChange, PlannedLoad};

use super::PlanError;
use super::draft::{PlanDraft, PlanStep, first_few, name_some};
use super::run::{LEFT_TO_KAFKA, PlanState, StepStage, StoredPlan};
use super::runner::PlanRunner;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BrokerOutcome {
    /// Once the plan has ended, it counts only the steps that were done.
    pub change: BrokerChange,
    /// The plan's request left the broker out, and so takes all of its topics' replicas off it.
    pub is_to_be_drained: bool,
    /// `false` while the cluster cannot be read.
    pub is_down: bool,
    /// Of all topics, also those that an ACL hides. `None` while the cluster cannot be read.
    pub replicas_now: Option<usize>,
}

impl StoredPlan {
    pub fn broker_outcomes(&self, snapshot: &Snapshot) -> Vec<BrokerOutcome> {
        let metadata = snapshot.metadata.get().filter(|metadata| {
            snapshot.metadata.freshness.failure.is_none() && metadata.cluster_id == self.draft.cluster_id
        });
        let replicas_on = |metadata: &Metadata, id: BrokerId| {
            let unseen = snapshot.unseen_replicas(id).map_or(0, |unseen| unseen.len());
            unseen + metadata.brokers.get(&id).map_or(0, |broker| broker.load.replicas)
        };
        let outcome = |change: &BrokerChange| BrokerOutcome {
            is_to_be_drained: !change.chosen && change.before.replicas > 0 && change.after.replicas == 0,
            is_down: metadata.and_then(|metadata| metadata.brokers.get(&change.id)).is_some_and(|broker| !broker.live),
            replicas_now: metadata.map(|metadata| replicas_on(metadata, change.id)),
            change: change.clone(),
        };
        let mut outcomes: BTreeMap<_, _> =
            self.draft.plan.brokers.iter().map(|change| (change.id, outcome(change))).collect();
        if self.has_ended() {
            for (_, step, stage) in self.steps() {
                if let PlanStep::Brokers(change) = step
                    && stage != StepStage::Done
                {
                    subtract_change(change, &mut outcomes);
                }
            }
        }
        outcomes.into_values().collect()
    }

    /// A copy to show, and never to store, in which the moves that were left to Kafka and have finished are done.
    pub fn with_finished_moves(&self, snapshot: &Snapshot) -> Self {
        let mut shown = self.clone();
        let (Some(run), Some(metadata)) = (shown.run.as_mut(), snapshot.metadata.get()) else { return shown };
        for (index, step, stage) in self.steps() {
            let was_left =
                stage == StepStage::Failed && run.remarks.get(&index).is_some_and(|remark| remark == LEFT_TO_KAFKA);
            if was_left && self.has_finished(step, metadata) {
                run.settle(index, StepStage::Done, "It was left to Kafka, which has finished it.".to_owned());
            }
        }
        shown
    }

    fn has_finished(&self, step: PlanStep<'_>, metadata: &Metadata) -> bool {
        let PlanStep::Brokers(change) = step else { return false };
        let id_in_draft = self.draft.topics.get(step.topic()).map(|fingerprint| fingerprint.id);
        let topic = metadata.topics.get(step.topic()).filter(|topic| Some(topic.id) == id_in_draft);
        let Some(now) = topic.and_then(|topic| topic.partition(change.partition)) else { return false };
        // Kafka lists the new replicas from the start of a move, and drops the old ones at its end.
        let has_dropped = change.before.iter().any(|id| !change.after.contains(id));
        let has_copied = change.after.iter().all(|id| change.before.contains(id) || now.isr.contains(id));
        *now.replicas == *change.after && (has_dropped || has_copied)
    }

    /// For a plan that has ended, a sentence for each way in which the cluster is not as it was to leave it.
    pub fn warnings_since(&self, snapshot: &Snapshot) -> Vec<String> {
        if !self.has_ended() {
            return Vec::new();
        }
        let mut warnings = self.undrained(snapshot);
        warnings.extend(snapshot.metadata.get().and_then(|metadata| self.moved_since(metadata)));
        warnings
    }

    fn undrained(&self, snapshot: &Snapshot) -> Vec<String> {
        let sentence = |outcome: BrokerOutcome| {
            let replicas = outcome.replicas_now.filter(|&replicas| outcome.is_to_be_drained && replicas > 0)?;
            Some(format!("Broker {} is not empty. Replicas on it now: {replicas}.", outcome.change.id))
        };
        first_few(self.broker_outcomes(snapshot).into_iter().filter_map(sentence).collect(), String::from)
    }

    fn moved_since(&self, metadata: &Metadata) -> Option<String> {
        let has_moved = |change: &PartitionChange| {
            let topic = metadata.topics.get(change.topic.as_str());
            let topic = topic.filter(|topic| {
                self.draft.topics.get(&change.topic).is_some_and(|fingerprint| fingerprint.id == topic.id)
            });
            topic.and_then(|topic| topic.partition(change.partition)).is_some_and(|now| *now.replicas != *change.after)
        };
        let moved: Vec<_> = self
            .done_steps()
            .filter(|step| matches!(step, PlanStep::Brokers(change) if has_moved(change)))
            .map(|step| step.id().to_string())
            .collect();
        (!moved.is_empty())
            .then(|| format!("The replicas of {} have changed since. A rollback undoes that too.", name_some(&moved)))
    }

    pub(super) fn done_steps(&self) -> impl Iterator<Item = PlanStep<'_>> {
        self.steps().filter(|&(_, _, stage)| stage == StepStage::Done).map(|(_, step, _)| step)
    }
}

impl PlanRunner {
    /// A sentence for each later plan whose work the rollback of a plan would undo, and one for what anything else did.
    pub async fn undone_by_rollback(&self, plan: i64, rollback: &PlanDraft) -> Result<Vec<String>, PlanError> {
        let mut unexplained = changed_since(&self.plan(plan).await?.draft, rollback);
        let changed = unexplained.clone();
        let mut sentences = Vec::new();
        for (id, heading, state) in self.headings().await?.into_iter().rev() {
            if id <= plan || state == PlanState::Draft || changed.is_empty() {
                continue;
            }
            let later = self.plan(id).await?;
            let shared: BTreeSet<_> = later.done_steps().map(PlanStep::id).filter(|id| changed.contains(id)).collect();
            if !shared.is_empty() {
                let title = heading.title;
                sentences.push(format!("This also undoes what plan {id} ({title}) did to {}.", names(&shared)));
                unexplained.retain(|id| !shared.contains(id));
            }
        }
        let mut sentences = first_few(sentences, String::from);
        if !unexplained.is_empty() {
            let names = names(&unexplained);
            sentences.push(format!("This also undoes what a demotion or another tool has done to {names} since."));
        }
        Ok(sentences)
    }
}

/// The partitions that a rollback finds elsewhere than the plan left them.
fn changed_since(plan: &PlanDraft, rollback: &PlanDraft) -> BTreeSet<PartitionId> {
    let replicas: BTreeMap<_, _> =
        plan.plan.changes.iter().map(|change| ((&change.topic, change.partition), &change.after)).collect();
    let dirs: BTreeMap<_, _> = plan
        .dir_moves
        .iter()
        .map(|dir_move| ((&dir_move.topic, dir_move.partition, dir_move.broker), &dir_move.to))
        .collect();
    let has_changed = |step: &PlanStep<'_>| match step {
        PlanStep::Brokers(change) => {
            replicas.get(&(&change.topic, change.partition)).is_some_and(|&left| *left != change.before)
        }
        PlanStep::Dir(dir_move) => dirs
            .get(&(&dir_move.topic, dir_move.partition, dir_move.broker))
            .is_some_and(|&left| dir_move.from.as_ref() != Some(left)),
    };
    rollback.steps().filter(has_changed).map(PlanStep::id).collect()
}

fn names(ids: &BTreeSet<PartitionId>) -> String {
    name_some(&ids.iter().map(PartitionId::to_string).collect::<Vec<_>>())
}

/// Takes a change that was not made out of the brokers' figures.
fn subtract_change(change: &PartitionChange, outcomes: &mut BTreeMap<BrokerId, BrokerOutcome>) {
    let load = |replicas: &[BrokerId], position: usize| {
        let mut load = PlannedLoad::default();
        load.add(change.bytes, change.traffic, replicas.len(), position == 0);
        load
    };
    for (position, id) in change.after.iter().enumerate() {
        let Some(BrokerOutcome { change: broker, .. }) = outcomes.get_mut(id) else { continue };
        broker.after = broker.after.combine(load(&change.after, position), u64::saturating_sub);
        if !change.before.contains(id) {
            broker.arriving = broker.arriving.combine(load(&change.after, position), u64::saturating_sub);
        }
    }
    for (position, id) in change.before.iter().enumerate() {
        let Some(BrokerOutcome { change: broker, .. }) = outcomes.get_mut(id) else { continue };
        broker.after = broker.after.combine(load(&change.before, position), u64::saturating_add);
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;
    use crate::plans::fixtures::{draft, snapshot};
    use crate::plans::options::RunOptions;
    use crate::plans::run::PlanRun;

    /// A drain of broker 1, which has ended with its two steps in these stages.
    fn ended_drain(stages: [StepStage; 2]) -> StoredPlan {
        let mut draft = draft("1:1:1 1:1:1", "2 2");
        draft.plan.brokers[0].chosen = false;
        ended(draft, stages)
    }

    fn ended(draft: PlanDraft, stages: [StepStage; 2]) -> StoredPlan {
        let then = SystemTime::UNIX_EPOCH;
        let run = PlanRun {
            stages: stages.into(),
            ended_at: Some(then),
            ..PlanRun::new(&draft, RunOptions::new(None, None), then)
        };
        StoredPlan { id: 1, heading: draft.heading(String::new(), then), draft: draft.into(), run: Some(run) }
    }

    #[test]
    fn an_ended_plan_counts_only_what_it_did() {
        let plan = ended_drain([StepStage::Done, StepStage::Cancelled]);
        let now = snapshot("12", "2:2:2 1:1:1", &[]);
        let outcomes = plan.broker_outcomes(&now);
        let one = PlannedLoad { replicas: 1, leaders: 1, bytes: 100, ..PlannedLoad::default() };
        assert_eq!((outcomes[0].change.after, outcomes[0].replicas_now), (one, Some(1)));
        assert_eq!((outcomes[1].change.after, outcomes[1].change.arriving), (one, one));
        assert_eq!(plan.undrained(&now), ["Broker 1 is not empty. Replicas on it now: 1."]);
    }

    #[test]
    fn a_plan_by_hand_drains_no_broker() {
        let plan = ended(draft("1:1:1 1:1:1", "2 2"), [StepStage::Done; 2]);
        assert_eq!(plan.undrained(&snapshot("12", "2:2:2 2:2:2 1:1:1", &[])), [""; 0]);
    }

    #[test]
    fn a_broker_that_is_down_is_marked() {
        let outcomes = ended_drain([StepStage::Cancelled; 2]).broker_outcomes(&snapshot("2", "2:21:2 2:21:2", &[]));
        assert!(outcomes[0].is_down && !outcomes[1].is_down);
    }

    #[test]
    fn a_rollback_covers_a_failed_step_that_kafka_has_finished() {
        let now = snapshot("12", "2:2:2 1:1:1", &[]);
        let target = ended_drain([StepStage::Failed; 2]).rollback(now.metadata.get().unwrap());
        let partitions: Vec<_> = target.partitions.into_iter().map(|it| (it.partition, it.replicas)).collect();
        assert_eq!(partitions, [(0, vec![1])]);
    }

    #[test]
    fn a_move_that_was_left_to_kafka_is_shown_as_done_once_it_has_finished() {
        use StepStage::{Done, Failed, Moving};
        for (target, now) in [("2 2", "2:2:2 1:21:1"), ("12 12", "1:12:12 1:12:1")] {
            let mut plan = ended(draft("1:1:1 1:1:1", target), [Moving; 2]);
            plan.run.as_mut().unwrap().leave_moves();
            let shown = plan.with_finished_moves(&snapshot("12", now, &[]));
            assert_eq!(shown.run.unwrap().stages, [Done, Failed], "{now}");
        }
        let failed = ended_drain([Failed; 2]).with_finished_moves(&snapshot("12", "2:2:2 2:2:2", &[]));
        assert_eq!(failed.run.unwrap().stages, [Failed; 2]);
    }

    #[test]
    fn a_broker_is_drained_only_while_it_holds_nothing() {
        let plan = ended_drain([StepStage::Done; 2]);
        assert_eq!(plan.undrained(&snapshot("12", "2:2:2 2:2:2", &[])), [""; 0]);
        assert_eq!(plan.undrained(&snapshot("12", "2:2:2 2:2:2 1:1:1", &[])).len(), 1);
    }
}
