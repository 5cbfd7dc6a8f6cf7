//! Making a plan from the cluster as it stands, and checking that it still stands so when the plan is started.

mod planner_input;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use cmak_model::{
    BrokerId, Capability, LoadKind, Metadata, PartitionId, Pins, PollSource, ReplicaSize, Snapshot, Topic,
};
use cmak_planner as planner;
use cmak_planner::formats::TargetLogDir;
use cmak_planner::{PartitionAssignment, PlanGoal, ReassignmentPlan, TargetBroker};
use tokio::time::timeout;

use super::PlanError;
use super::balance_load::balance_load;
use super::draft::{DirMove, PlanDraft, TargetAssignment, TopicFingerprint, first_few, name_some};
use crate::cluster::{Cluster, Error, PollTrigger};

/// A plan can do without fresh sizes, so a broker that hangs is not waited for.
const SIZES_WITHIN: Duration = Duration::from_secs(5);

#[derive(Debug, Clone)]
pub enum PlanRequest {
    /// `None` is every topic, and every broker. One that is down or cordoned keeps its replicas and gets no others.
    Generate {
        topics: Option<BTreeSet<String>>,
        brokers: Option<BTreeSet<BrokerId>>,
        goal: PlanGoal,
    },
    ByHand(TargetAssignment),
}

/// What operators have ruled out, which only cmak's store knows.
pub struct PlanLimits {
    pub demoted: BTreeSet<BrokerId>,
    pub pins: Pins,
}

pub async fn draft_plan(cluster: &Cluster, request: PlanRequest, limits: PlanLimits) -> Result<PlanDraft, Error> {
    cluster.poll(PollSource::Metadata, PollTrigger::Nudged).await;
    let _ = tokio::join!(
        timeout(SIZES_WITHIN, cluster.poll(PollSource::LogDirs, PollTrigger::Nudged)),
        cluster.refresh_cordons()
    );
    let (snapshot, metadata) = read_placement(cluster).await?;
    let name = cluster.config.name.clone();
    let work = tokio::task::spawn_blocking(move || {
        let cordoned = metadata.brokers.keys().copied().filter(|&id| snapshot.is_cordoned(id)).collect();
        let PlanLimits { demoted, pins } = limits;
        PlanDraftBuilder { cluster: &name, snapshot: &snapshot, metadata: &metadata, demoted, cordoned, pins }
            .draft(request)
    });
    work.await.unwrap_or_else(|_| Err(Error::rejected("The planner hit a bug in cmak; its log has the details.")))
}

/// Reads the reassignments and then the metadata, so that a move which the first no longer lists shows in the second.
pub(super) async fn read_placement(cluster: &Cluster) -> Result<(Arc<Snapshot>, Arc<Metadata>), Error> {
    cluster.poll(PollSource::Reassignments, PollTrigger::Nudged).await;
    let reassignments = cluster.snapshot().reassignments.clone();
    cluster.poll(PollSource::Metadata, PollTrigger::Nudged).await;
    let metadata = cluster.metadata().map_err(Error::Unreachable)?;
    cluster.admin()?.route(Capability::Reassign)?;
    match &reassignments.freshness.failure {
        Some(failure) => Err(Error::Unreachable(failure.cause.clone())),
        None => Ok((Arc::new(Snapshot { reassignments, ..Snapshot::clone(&cluster.snapshot()) }), metadata)),
    }
}

/// Starting a plan is a write, so it has a write's deadline.
pub(super) async fn check_start(cluster: &Cluster, draft: &PlanDraft) -> Result<(), PlanError> {
    cluster.prepare_in_time(Box::pin(check_draft_still_fits(cluster, draft))).await?
}

async fn check_draft_still_fits(cluster: &Cluster, draft: &PlanDraft) -> Result<(), PlanError> {
    let _ = tokio::join!(
        cluster.poll(PollSource::Metadata, PollTrigger::Nudged),
        timeout(SIZES_WITHIN, cluster.poll(PollSource::LogDirs, PollTrigger::Nudged)),
        cluster.refresh_cordons()
    );
    let (snapshot, metadata) = read_placement(cluster).await?;
    let changes = draft.what_changed(&metadata);
    if !changes.is_empty() {
        return Err(PlanError::Outdated(changes));
    }
    let down: BTreeSet<_> =
        draft.steps().flat_map(|step| step.receivers()).filter(|&id| metadata.live_address(id).is_none()).collect();
    let mut reasons: Vec<_> =
        down.iter().map(|id| format!("Broker {id} is to get replicas, and it is down.")).collect();
    reasons.extend(draft.cordoned_targets(&snapshot));
    reasons.extend(snapshot.log_dirs.get().into_iter().flat_map(|dirs| draft.overfilled_disks(dirs)));
    let lowered = draft.plan.changes.iter().filter(|change| change.after.len() < change.before.len());
    let lowered: BTreeSet<_> = lowered.map(|change| (&change.topic, change.after.len())).collect();
    for (topic, replicas) in lowered {
        let config = cluster.refresh_topic_config(topic).await.map_err(Error::Unreachable)?;
        if let Some(min) = config.min_in_sync()
            && replicas < min
        {
            reasons.push(format!("A replication factor of {replicas} is under the min.insync.replicas of {topic}, {min}. Lower that first."));
        }
    }
    if reasons.is_empty() { Ok(()) } else { Err(Error::Rejected(first_few(reasons, String::from)).into()) }
}

struct PlanDraftBuilder<'a> {
    cluster: &'a str,
    snapshot: &'a Snapshot,
    metadata: &'a Metadata,
    demoted: BTreeSet<BrokerId>,
    cordoned: BTreeSet<BrokerId>,
    pins: Pins,
}

impl<'a> PlanDraftBuilder<'a> {
    fn draft(&self, request: PlanRequest) -> Result<PlanDraft, Error> {
        let (mut plan, dirs, mut notes) = match request {
            PlanRequest::Generate { topics, brokers, goal } => {
                let (plan, notes) = self.generate(topics, brokers, goal)?;
                (plan, Vec::new(), notes)
            }
            PlanRequest::ByHand(TargetAssignment { mut partitions, log_dirs, mut notes }) => {
                let mut names: BTreeSet<_> = partitions.iter().map(|partition| partition.topic.clone()).collect();
                names.extend(log_dirs.iter().map(|log_dir| log_dir.topic.clone()));
                let current = self.partitions(&self.named_topics(&names)?, |_, _| true);
                let brokers = self.brokers(&current, None)?;
                notes.extend(self.put_demoted_last(&mut partitions));
                let plan = planner::plan_by_hand(&current, &brokers, &partitions);
                (plan.map_err(|error| self.explain_planner_error(&error, &brokers))?, log_dirs, notes)
            }
        };
        if let Some(change) = plan.changes.iter().find(|change| self.names_cordoned(change)) {
            return Err(Error::rejected(format!(
                "{}-{} would keep a replica on a cordoned broker, and Kafka takes no assignment that names one.",
                change.topic, change.partition
            )));
        }
        let led_by_demoted = |change: &&planner::PartitionChange| self.demoted.contains(&change.after[0]);
        if let Some(change) = plan.changes.iter().find(led_by_demoted) {
            return Err(Error::rejected(format!(
                "{}-{} would be only on demoted brokers, so broker {} would lead it. Restore that broker first.",
                change.topic, change.partition, change.after[0]
            )));
        }
        let dir_moves = self.dir_moves(&plan, dirs)?;
        notes.extend(self.notes_on_risks(&plan));
        self.count_outside_load_of_drained(&mut plan);
        let log_dirs = self.snapshot.log_dirs.get();
        let disks =
            plan.brokers.iter().filter_map(|broker| Some((broker.id, log_dirs?.disk_space(broker.id)?))).collect();
        let is_known = |&kind: &LoadKind| self.snapshot.load.get().is_some_and(|load| load.knows(kind, self.metadata));
        let known_traffic = LoadKind::TRAFFIC.into_iter().filter(is_known).collect();
        let down = self.metadata.brokers.values().filter(|broker| !broker.live).map(|broker| broker.id).collect();
        let mut draft = PlanDraft {
            cluster_id: self.metadata.cluster_id.clone(),
            topics: BTreeMap::new(),
            plan,
            dir_moves,
            notes,
            down,
            disks,
            known_traffic,
        };
        draft.refuse_pinned(&self.pins)?;
        let overfilled = log_dirs.map(|dirs| draft.overfilled_disks(dirs)).unwrap_or_default();
        if !overfilled.is_empty() {
            let mut reasons = first_few(overfilled, String::from);
            reasons.push("The plan could fill a disk. Free some space, or move fewer topics at a time.".to_owned());
            return Err(Error::Rejected(reasons));
        }
        draft.notes.extend(first_few(draft.nearly_full_disks().collect(), String::from));
        let names: BTreeSet<_> = draft.steps().map(|step| step.topic()).collect();
        let topics = names.into_iter().filter_map(|name| self.metadata.topics.get(name));
        draft.topics = topics
            .map(|topic| (topic.name.to_string(), TopicFingerprint { id: topic.id, version: topic.read_version() }))
            .collect();
        Ok(draft)
    }

    /// Runs the planner. Returns its plan, and notes for the operator.
    fn generate(
        &self,
        names: Option<BTreeSet<String>>,
        mut chosen: Option<BTreeSet<BrokerId>>,
        goal: PlanGoal,
    ) -> Result<(ReassignmentPlan, Vec<String>), Error> {
        let (topics, mut notes) = match names {
            Some(names) => (self.named_topics(&names)?, Vec::new()),
            None => self.all_topics(),
        };
        let lacks_size =
            |topic: &Topic| topic.partitions.iter().any(|partition| self.bytes(topic, partition).is_none());
        if matches!(goal, PlanGoal::BalanceDisk { .. }) && self.metadata.topics.values().any(lacks_size) {
            notes.push("Some partitions outside the plan have no known size, and count as empty.".to_owned());
        }
        if goal == PlanGoal::LeadersOnly
            && let Some(chosen) = &mut chosen
        {
            // Demoted brokers lead nothing either way, and the planner keeps them last only if it knows of them.
            chosen.extend(self.demoted.iter().filter(|id| self.metadata.brokers.contains_key(id)));
        }
        let mut current = self.unpinned_partitions(&topics, &mut notes);
        if matches!(goal, PlanGoal::BalanceLoad { .. }) {
            self.keep_balanceable(&mut current, chosen.as_ref(), &mut notes)?;
        }
        let brokers = self.brokers(&current, chosen)?;
        notes.extend(self.notes_on_brokers(&brokers));
        let plan = match goal {
            PlanGoal::BalanceLoad { tolerance_percent } => balance_load(&current, &brokers, tolerance_percent),
            _ => planner::plan(&current, &brokers, goal),
        };
        let plan = plan
            .and_then(|plan| self.without_cordoned(plan, &current, &brokers, &mut notes))
            .map_err(|error| self.explain_planner_error(&error, &brokers))?;
        Ok((plan, notes))
    }

    fn is_live(&self, broker: BrokerId) -> bool {
        self.metadata.live_address(broker).is_some()
    }

    fn names_cordoned(&self, change: &planner::PartitionChange) -> bool {
        change.after.iter().any(|broker| self.cordoned.contains(broker))
    }

    /// Takes out the changes that Kafka would refuse, since they keep a replica on a cordoned broker.
    fn without_cordoned(
        &self,
        plan: ReassignmentPlan,
        current: &[PartitionAssignment],
        brokers: &[TargetBroker],
        notes: &mut Vec<String>,
    ) -> Result<ReassignmentPlan, planner::PlannerError> {
        if !plan.changes.iter().any(|change| self.names_cordoned(change)) {
            return Ok(plan);
        }
        let mut wanted = Vec::new();
        let mut left_out = Vec::new();
        for change in plan.changes {
            if self.names_cordoned(&change) {
                left_out.push(format!("{}-{}", change.topic, change.partition));
            } else {
                wanted.push(change.into_assignment());
            }
        }
        notes.push(format!(
            "Kafka takes no assignment that names a cordoned broker, so these stay as they are: {}.",
            name_some(&left_out)
        ));
        Ok(ReassignmentPlan { warnings: plan.warnings, ..planner::plan_by_hand(current, brokers, &wanted)? })
    }

    fn why_fixed(&self, broker: BrokerId) -> &'static str {
        if self.is_live(broker) { "cordoned" } else { "down" }
    }

    fn explain_planner_error(&self, error: &planner::PlannerError, brokers: &[TargetBroker]) -> Error {
        use cmak_planner::PlannerError::{ReplicationFactorTooHigh, TooFewBrokers, UnknownBroker};
        let is_cause = |broker: &&TargetBroker| match error {
            UnknownBroker { broker: id, .. } => broker.fixed && broker.id == *id,
            ReplicationFactorTooHigh { .. } | TooFewBrokers { .. } => broker.fixed,
            _ => false,
        };
        let cause = |broker: &TargetBroker| {
            format!("Broker {} is {}, and takes no new replicas.", broker.id, self.why_fixed(broker.id))
        };
        let causes = first_few(brokers.iter().filter(is_cause).collect(), cause);
        Error::Rejected([format!("The plan is impossible: {error}.")].into_iter().chain(causes).collect())
    }

    /// A sentence for each chosen broker that the plan does not treat like the others.
    fn notes_on_brokers(&self, brokers: &[TargetBroker]) -> Vec<String> {
        let fixed = brokers.iter().filter(|broker| broker.fixed).map(|broker| {
            format!(
                "Broker {} is {}, so it keeps its replicas and gets no others. To drain it, leave it out of the brokers.",
                broker.id,
                self.why_fixed(broker.id)
            )
        });
        let demoted = brokers.iter().filter(|broker| broker.demoted).map(|broker| {
            format!("Broker {} is demoted, so it comes last among the replicas, and the others lead.", broker.id)
        });
        first_few(fixed.chain(demoted).collect(), String::from)
    }

    /// Reorders the partitions that are to change, and says so.
    fn put_demoted_last(&self, wanted: &mut [PartitionAssignment]) -> Option<String> {
        let mut reordered = Vec::new();
        for partition in wanted {
            if partition.replicas.is_sorted_by_key(|id| self.demoted.contains(id)) {
                continue;
            }
            let now = self.metadata.partition(&PartitionId::new(&partition.topic, partition.partition));
            if now.is_some_and(|now| *now.replicas != *partition.replicas) {
                partition.replicas.sort_by_key(|id| self.demoted.contains(id));
                reordered.push(partition.name());
            }
        }
        (!reordered.is_empty()).then(|| {
            format!(
                "Demoted brokers come last among the replicas of {}, and not where they were asked for.",
                name_some(&reordered)
            )
        })
    }

    /// Why a topic's placement cannot be relied on.
    fn why_unplannable(&self, topic: &Topic) -> Option<String> {
        match &topic.error {
            Some(cause) => Some(format!("Kafka could not describe it ({cause})")),
            None => (!self.snapshot.topic_moves(&topic.name).is_empty()).then(|| "it is being reassigned".to_owned()),
        }
    }

    /// One stuck topic must not keep all others from being planned.
    fn all_topics(&self) -> (Vec<&'a Topic>, Vec<String>) {
        let left_out = |topic: &Topic| {
            Some(format!("The topic {} is left out, since {}.", topic.name, self.why_unplannable(topic)?))
        };
        let topics = self.metadata.topics.values();
        (
            topics.clone().filter(|topic| self.why_unplannable(topic).is_none()).collect(),
            first_few(topics.filter_map(left_out).collect(), String::from),
        )
    }

    fn named_topics(&self, names: &BTreeSet<String>) -> Result<Vec<&'a Topic>, Error> {
        let find = |name: &String| {
            let unknown = || Error::UnknownTopic { cluster: self.cluster.to_owned(), topic: name.clone() };
            let topic = self.metadata.topics.get(name.as_str()).ok_or_else(unknown)?;
            match self.why_unplannable(topic) {
                Some(why) => Err(Error::rejected(format!("The topic {name} cannot be planned, since {why}."))),
                None => Ok(topic),
            }
        };
        names.iter().map(find).collect()
    }

    /// Leaves out the replicas that are in their dir already.
    fn dir_moves(&self, plan: &ReassignmentPlan, wanted: Vec<TargetLogDir>) -> Result<Vec<DirMove>, Error> {
        if !wanted.is_empty() {
            self.metadata.broker_versions.route(Capability::MoveBetweenDirs).map_err(Error::Unsupported)?;
        }
        let steps: HashMap<_, _> = plan
            .changes
            .iter()
            .enumerate()
            .map(|(index, change)| ((&*change.topic, change.partition), index))
            .collect();
        let mut moves = Vec::new();
        let mut seen = BTreeSet::new();
        for TargetLogDir { topic: name, partition, broker, dir } in wanted {
            let id = PartitionId::new(&name, partition);
            let refuse =
                |reason: String| Error::rejected(format!("{id} cannot go to {dir:?} on broker {broker}: {reason}."));
            let (topic, now) = self
                .metadata
                .topics
                .get(&id.topic)
                .zip(self.metadata.partition(&id))
                .ok_or_else(|| refuse("there is no such partition".into()))?;
            let follows = steps.get(&(&*name, partition)).copied();
            let replicas = follows.map_or_else(|| now.replicas.to_vec(), |index| plan.changes[index].after.clone());
            if !replicas.contains(&broker) {
                return Err(refuse("it has no replica there".into()));
            }
            if !seen.insert((id.clone(), broker)) {
                return Err(refuse("the replica is listed twice".into()));
            }
            let dirs = self.snapshot.log_dirs.get().and_then(|all| all.brokers.get(&broker));
            let dirs = dirs.ok_or_else(|| refuse("the broker has not described its log dirs".into()))?;
            let Some(to) = dirs.iter().find(|known| known.path == dir.trim_end_matches('/') && known.error.is_none())
            else {
                let usable: Vec<_> =
                    dirs.iter().filter(|known| known.error.is_none()).map(|known| known.path.as_str()).collect();
                return Err(refuse(format!("its usable log dirs are {}", usable.join(", "))));
            };
            let is_current_replica =
                |replica: &&ReplicaSize| replica.partition == partition && replica.broker == broker && !replica.future;
            let held =
                self.snapshot.topic_sizes(topic).and_then(|sizes| sizes.replicas.iter().find(is_current_replica));
            let from = held.filter(|_| now.replicas.contains(&broker)).map(|replica| dirs[replica.dir].path.clone());
            if from.as_ref() != Some(&to.path) {
                if self.snapshot.is_dir_cordoned(broker, &to.path) {
                    return Err(refuse("that log dir is cordoned".into()));
                }
                let bytes = self.bytes(topic, now);
                moves.push(DirMove {
                    topic: name,
                    partition,
                    broker,
                    from,
                    to: to.path.clone(),
                    bytes,
                    replicas,
                    follows,
                });
            }
        }
        Ok(moves)
    }

    /// What the planner cannot know: which brokers are down, and how full their disks are.
    fn notes_on_risks(&self, plan: &ReassignmentPlan) -> Vec<String> {
        let mut notes = Vec::new();
        for broker in &plan.brokers {
            let id = broker.id;
            let leaving = (broker.before.replicas + broker.arriving.replicas).saturating_sub(broker.after.replicas);
            if !self.is_live(id) && leaving > 0 {
                notes.push(format!(
                    "Broker {id} is down, and the plan takes {leaving} of its replicas away. Those go first."
                ));
            }
            let held = self.metadata.brokers.get(&id).map_or(0, |known| known.load.replicas as u64);
            if !broker.chosen && broker.after.replicas == 0 && held > broker.before.replicas {
                let kept = held - broker.before.replicas;
                notes.push(format!("Broker {id} will not be empty. Its replicas of topics outside the plan: {kept}."));
            }
        }
        let tells_space = |id| self.snapshot.log_dirs.get().is_some_and(|dirs| dirs.disk_space(id).is_some());
        if self.metadata.brokers.keys().copied().any(tells_space) {
            let unchecked = plan.brokers.iter().filter(|broker| broker.arriving.bytes > 0 && !tells_space(broker.id));
            notes.extend(unchecked.map(|broker| format!("Broker {} has not told its free space.", broker.id)));
        }
        for &id in self.metadata.brokers.keys() {
            let change = plan.brokers.iter().find(|broker| broker.id == id);
            let is_emptied = change.is_none_or(|change| change.before.replicas > 0 && change.after.replicas == 0);
            if is_emptied && let Some(unseen) = self.snapshot.describe_unseen_replicas(id) {
                notes.push(format!("{unseen} No plan can move those."));
            }
        }
        let keeps_down = |change: &&planner::PartitionChange| {
            change.adding().next().is_some() && change.after.iter().any(|&broker| !self.is_live(broker))
        };
        if let Some(example) = plan.changes.iter().find(keeps_down) {
            notes.push(format!(
                "Partitions that keep a replica on a broker that is down, such as {}-{}, may wait until it is back.",
                example.topic, example.partition
            ));
        }
        let is_offline = |change: &&planner::PartitionChange| {
            self.metadata
                .partition(&PartitionId::new(&change.topic, change.partition))
                .is_some_and(|partition| partition.is_offline())
        };
        if let Some(example) = plan.changes.iter().find(is_offline) {
            notes.push(format!(
                "Partitions without a leader, such as {}-{}, cannot be copied until they have one.",
                example.topic, example.partition
            ));
        }
        notes
    }
}
