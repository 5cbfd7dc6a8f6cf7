//! One round of the runner: look at the cluster, record what has happened, set the throttles, and start or undo moves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::join_all;
use tokio::time::timeout;

use super::judge::{Copies, Scene, Sighting};
use super::ledger::Holder;
use super::progress::{self, Speedometer};
use super::schedule::schedule;
use super::throttles::{Failures, Throttles, Wishes};
use super::{Activity, Orders, PlanError, Progress, Run, Runner, Stage, Step, StoredPlan};
use crate::cluster::{Cluster, Error};
use crate::kafka;
use crate::model::{BrokerId, Cause, Metadata, PartitionId};

/// A broker's metadata can lag behind the controller, so bad news must last this long to be believed.
const GRACE: Duration = Duration::from_secs(10);
/// Sizes are for display, so a broker that hangs is not waited for.
const SIZES_WITHIN: Duration = Duration::from_secs(3);
/// How long the end of a plan waits for a live broker to take its throttle back. The attempts go on after that.
const CLEAN_UP_WITHIN: Duration = Duration::from_secs(60);

/// What one round remembers for the next. A restart loses it, and nothing is worse for that.
#[derive(Default)]
pub(super) struct Rounds {
    throttles: Option<Throttles>,
    memory: Memory,
}

#[derive(Default)]
struct Memory {
    plan: Option<(i64, Orders)>,
    /// Since when each step has looked wrong.
    doubts: BTreeMap<usize, Instant>,
    speedometer: Speedometer,
    settled_at: Option<Instant>,
}

/// The steps that Kafka did not take.
type Refused = BTreeMap<usize, kafka::Error>;

impl Rounds {
    pub async fn play(&mut self, runner: &Runner, cluster: Result<Arc<Cluster>, Cause>) -> Result<(), Cause> {
        let cluster = cluster?;
        let outcome = match runner.active() {
            Some(plan) => self.advance(runner, &cluster, plan).await,
            None => self.rest(runner, &cluster).await,
        };
        outcome.map_err(|error| match error {
            PlanError::Cluster(Error::Unreachable(cause)) => format!("The cluster cannot be reached: {cause}.").into(),
            other => other.to_string().into(),
        })
    }

    /// With no plan, all there is to do is to take back throttles from brokers that were down.
    async fn rest(&mut self, runner: &Runner, cluster: &Cluster) -> Result<(), PlanError> {
        let metadata = cluster.metadata().map_err(Error::Unreachable)?;
        let throttles = self.throttles(runner, &metadata).await?;
        let failures = throttles.apply(cluster, &metadata, &Wishes::new()).await?;
        let throttles_left = left_over(throttles, &Wishes::new(), &failures);
        runner.activity.store(Arc::new(Activity { throttles_left, ..Activity::default() }));
        Ok(())
    }

    async fn advance(&mut self, runner: &Runner, cluster: &Cluster, plan: Arc<StoredPlan>) -> Result<(), PlanError> {
        let seen_at = SystemTime::now();
        let (snapshot, metadata) = cluster.read_placement().await?;
        if metadata.cluster_id != plan.draft.cluster_id {
            return abandon_if_cancelled(runner, &plan, &metadata).await;
        }
        let (copies, draft) = (read_copies(cluster, &metadata, &plan).await, plan.draft.clone());
        let scene = Scene { draft: &draft, snapshot: &snapshot, metadata: &metadata, copies: &copies };
        let plan = runner.amend(plan.id, |run| self.memory.observe(plan.id, &scene, run)).await?;
        let Some(run) = &plan.run else { return Ok(()) };

        let schedule = schedule(&scene, run);
        let throttles = self.throttles(runner, &metadata).await?;
        let steps =
            plan.under_way().map(|(_, step, _)| step).chain(schedule.starts.iter().map(|&index| draft.step(index)));
        let wishes = run.orders.bytes_per_second.map(|rate| throttles.wishes(steps, rate)).unwrap_or_default();
        // A cancel is urgent, and must not wait for a throttle that cannot be set.
        let mut troubles = if run.orders.cancelled { undo(cluster, &scene, &plan).await? } else { Vec::new() };
        let failures = throttles.apply(cluster, &metadata, &wishes).await?;
        let throttles_left = left_over(throttles, &wishes, &failures);
        let unset = failures.iter().filter(|(holder, _)| wishes.contains_key(holder));
        troubles.extend(unset.map(|(holder, cause)| format!("The throttle cannot be set on {holder}: {cause}.")));
        let is_throttled = |&index: &usize| {
            holders(draft.step(index)).all(|holder| !failures.contains_key(&holder) || !wishes.contains_key(&holder))
        };
        troubles.extend(
            start(runner, cluster, &scene, &plan, schedule.starts.into_iter().filter(is_throttled).collect()).await?,
        );

        let last = runner.activity(Some(&plan));
        let share = |(index, step, _)| {
            Some((index, progress::share(&scene, step).or_else(|| last.shares.get(&index).copied())?))
        };
        let shares = plan.under_way().filter_map(share).collect();
        let copied = Progress::of(&plan, &shares, None).copied_bytes;
        runner.activity.store(Arc::new(Activity {
            plan: Some(plan.id),
            seen_at: Some(seen_at),
            troubles,
            holds: schedule.holds,
            shares,
            bytes_per_second: copied.and_then(|copied| self.memory.speedometer.read(Instant::now(), copied)),
            throttles_left,
        }));
        if run.is_settled()
            && (self.memory.settled_at.get_or_insert_with(Instant::now).elapsed() > CLEAN_UP_WITHIN
                || failures.is_empty())
        {
            finish(runner, cluster, &plan).await?;
        }
        Ok(())
    }

    async fn throttles(&mut self, runner: &Runner, metadata: &Metadata) -> Result<&mut Throttles, PlanError> {
        let cluster_id = metadata.cluster_id.as_deref().unwrap_or_default();
        let throttles = match self.throttles.take().filter(|throttles| throttles.cluster_id == cluster_id) {
            Some(throttles) => throttles,
            None => Throttles::load(&runner.store, &runner.cluster, cluster_id).await?,
        };
        Ok(self.throttles.insert(throttles))
    }
}

impl Memory {
    /// Moves each step to the stage that the cluster shows.
    fn observe(&mut self, id: i64, scene: &Scene<'_>, run: &mut Run) {
        // The speed under other orders says nothing of that under these.
        if self.plan.replace((id, run.orders)) != Some((id, run.orders)) {
            *self = Self { plan: self.plan, ..Self::default() };
        }
        let (doubts, now) = (std::mem::take(&mut self.doubts), Instant::now());
        for (index, step) in scene.draft.steps().enumerate() {
            let stage = run.stages[index];
            if stage.is_settled() {
                continue;
            }
            if let Step::Dir(dir_move) = step
                && let Some(earlier) =
                    dir_move.follows.map(|earlier| run.stages[earlier]).filter(|&it| it != Stage::Done)
            {
                if earlier.is_settled() {
                    run.settle(index, Stage::Skipped, "The partition did not get its new replicas.".to_owned());
                }
                continue;
            }
            let mut is_sure =
                || now - *self.doubts.entry(index).or_insert(doubts.get(&index).copied().unwrap_or(now)) >= GRACE;
            match (scene.sight(step), stage) {
                (Sighting::Arrived, _) => run.stages[index] = Stage::Done,
                (Sighting::UnderWay, _) => run.stages[index] = Stage::Moving,
                (Sighting::Gone, _) if is_sure() => {
                    run.settle(index, Stage::Skipped, "Its topic was deleted.".to_owned())
                }
                (Sighting::Elsewhere(replicas), _) if is_sure() => {
                    run.settle(index, Stage::Failed, format!("Something else has moved it to {replicas:?}."));
                }
                (Sighting::Foreign, Stage::Starting | Stage::Moving) => {
                    run.settle(index, Stage::Failed, "Another tool replaced the move with its own.".to_owned());
                }
                (Sighting::AtStart, Stage::Starting | Stage::Moving) if run.orders.cancelled => {
                    run.stages[index] = Stage::Cancelled
                }
                (Sighting::Unseen, _) if run.orders.cancelled && is_sure() => {
                    run.settle(
                        index,
                        Stage::Failed,
                        "Its broker could not be asked to stop, and may yet finish the move.".to_owned(),
                    );
                }
                _ if run.orders.cancelled => {}
                (Sighting::AtStart | Sighting::Reordered, Stage::Starting) => run.stages[index] = Stage::Waiting,
                // Starting it again would fight an operator who cancelled it with another tool.
                (Sighting::AtStart | Sighting::Reordered, Stage::Moving) if is_sure() => {
                    run.stages[index] = Stage::Waiting;
                    if !std::mem::replace(&mut run.orders.paused, true) {
                        run.notes.push(format!(
                            "The plan paused itself, since something else cancelled the move of {}.",
                            step.id()
                        ));
                    }
                }
                _ => {}
            }
        }
    }
}

async fn start(
    runner: &Runner,
    cluster: &Cluster,
    scene: &Scene<'_>,
    plan: &StoredPlan,
    mut starts: Vec<usize>,
) -> Result<Vec<String>, PlanError> {
    if starts.is_empty() {
        return Ok(Vec::new());
    }
    // The throttles were set for the orders that this round began with.
    let orders = plan.run.as_ref().map(|run| run.orders);
    let mark = |run: &mut Run| {
        starts.retain(|_| Some(run.orders) == orders);
        starts.iter().for_each(|&index| run.stages[index] = Stage::Starting);
    };
    runner.amend(plan.id, mark).await?;
    let (mut targets, mut dirs) = (Vec::new(), Vec::new());
    for &index in &starts {
        match scene.draft.step(index) {
            Step::Brokers(change) => targets.push((index, Some(change.after.clone()))),
            Step::Dir(dir_move) => dirs.push((index, dir_move.broker, dir_move.to.clone())),
        }
    }
    let refused = send(cluster, scene, targets, dirs).await?;
    let mut troubles = BTreeSet::new();
    let record = |run: &mut Run| {
        for index in starts {
            match refused.get(&index) {
                None => run.stages[index] = Stage::Moving,
                // A broker that has just died is refused for good, but the next round will see it and wait.
                Some(kafka::Error::Refused(refusal)) if refusal.is_final() && !refusal.is_bad_assignment() => {
                    run.settle(index, Stage::Failed, format!("Kafka refused the move: {refusal}."));
                }
                Some(error) => drop(troubles.insert(format!("A move could not be started: {error}."))),
            }
        }
    };
    runner.amend(plan.id, record).await?;
    Ok(troubles.into_iter().collect())
}

/// Stops the moves under way. Kafka leaves their replicas in the order of the target, so the old order is put back too.
async fn undo(cluster: &Cluster, scene: &Scene<'_>, plan: &StoredPlan) -> Result<Vec<String>, PlanError> {
    let (mut targets, mut dirs) = (Vec::new(), Vec::new());
    for (index, step, _) in plan.under_way() {
        match (step, scene.sight(step)) {
            (Step::Brokers(_), Sighting::UnderWay) => targets.push((index, None)),
            (Step::Brokers(change), Sighting::Reordered) => targets.push((index, Some(change.before.clone()))),
            (Step::Dir(dir_move), Sighting::UnderWay) => {
                dirs.extend(scene.copy(dir_move.broker, step).map(|place| (index, dir_move.broker, place.dir.clone())));
            }
            _ => {}
        }
    }
    let refused = send(cluster, scene, targets, dirs).await?;
    let trouble =
        |(index, error)| format!("The move of {} cannot be cancelled yet: {error}.", scene.draft.step(index).id());
    Ok(refused.into_iter().take(5).map(trouble).collect())
}

/// Sends new replicas, or `None` for a cancel, and new dirs, each with its step's index.
async fn send(
    cluster: &Cluster,
    scene: &Scene<'_>,
    targets: Vec<(usize, Option<Vec<BrokerId>>)>,
    dirs: Vec<(usize, BrokerId, String)>,
) -> Result<Refused, Error> {
    let (mut refused, id) = (Refused::new(), |index| scene.draft.step(index).id());
    if !targets.is_empty() {
        let indexes: BTreeMap<_, _> = targets.iter().map(|&(index, _)| (id(index), index)).collect();
        let targets = targets.into_iter().map(|(index, replicas)| (id(index), replicas)).collect();
        let _alone = cluster.writing.lock().await;
        let admin = cluster.admin_address().map_err(Error::Unreachable)?;
        let refusals = cluster.kafka.reassign(&admin, &targets).await.map_err(Error::from_check)?;
        refused.extend(refusals.into_iter().filter_map(|(id, refusal)| Some((*indexes.get(&id)?, refusal.into()))));
    }
    let moves = dirs.into_iter().filter_map(|(index, broker, dir)| {
        let address = scene.metadata.live_address(broker)?;
        Some(async move { Some((index, cluster.kafka.move_to_log_dir(address, &id(index), &dir).await.err()?)) })
    });
    refused.extend(join_all(moves.collect::<Vec<_>>()).await.into_iter().flatten());
    Ok(refused)
}

async fn finish(runner: &Runner, cluster: &Cluster, plan: &StoredPlan) -> Result<(), PlanError> {
    let moved = plan.steps().filter(|(_, step, stage)| *stage == Stage::Done && matches!(step, Step::Brokers(_)));
    let moved = moved.map(|(_, step, _)| step.id()).collect();
    let report = cluster.elect_after_plan::<PlanError>(&runner.store, plan.id, moved).await?;
    let end = |run: &mut Run| {
        run.notes.extend(
            (!report.is_complete()).then(|| format!("Not every preferred leader was elected. {}", report.summary())),
        );
        run.ended_at = Some(SystemTime::now());
    };
    runner.amend(plan.id, end).await.map(drop)
}

/// Another cluster answers at the address. Nothing is sent to it, and the plan waits for its own unless it is cancelled.
async fn abandon_if_cancelled(runner: &Runner, plan: &StoredPlan, metadata: &Metadata) -> Result<(), PlanError> {
    let change = plan.draft.what_changed(metadata).join(" ");
    if !plan.run.as_ref().is_some_and(|run| run.orders.cancelled) {
        return Err(PlanError::State(format!("The address leads to another cluster. {change}")));
    }
    let end = |run: &mut Run| {
        plan.under_way()
            .for_each(|(index, ..)| run.settle(index, Stage::Failed, format!("It could not be stopped. {change}")));
        run.ended_at = Some(SystemTime::now());
    };
    runner.amend(plan.id, end).await.map(drop)
}

/// Asks the brokers that send or receive a copy about it.
async fn read_copies(cluster: &Cluster, metadata: &Metadata, plan: &StoredPlan) -> Copies {
    let mut wanted = BTreeMap::<BrokerId, BTreeSet<PartitionId>>::new();
    for (_, step, _) in plan.under_way() {
        let leader = metadata.partition(&step.id()).and_then(|partition| partition.leader);
        for broker in step.receivers().into_iter().chain(leader) {
            wanted.entry(broker).or_default().insert(step.id());
        }
    }
    let ask = |(broker, ids)| async move {
        let read = timeout(SIZES_WITHIN, cluster.kafka.whereabouts(metadata.live_address(broker)?, &ids)).await;
        Some((broker, read.ok()?.ok()?))
    };
    join_all(wanted.into_iter().map(ask).collect::<Vec<_>>()).await.into_iter().flatten().collect()
}

/// All that must be throttled before a step starts.
fn holders(step: Step<'_>) -> impl Iterator<Item = Holder> {
    let sources = if let Step::Brokers(change) = step { change.before.clone() } else { Vec::new() };
    sources.into_iter().chain(step.receivers()).map(Holder::Broker).chain([Holder::Topic(step.topic().to_owned())])
}

fn left_over(throttles: &Throttles, wishes: &Wishes, failures: &Failures) -> Vec<String> {
    let sentence = |holder| format!("{holder}: {}", failures.get(holder).map_or("it is down", |cause| cause));
    throttles.holders().filter(|holder| !wishes.contains_key(holder)).map(sentence).collect()
}
