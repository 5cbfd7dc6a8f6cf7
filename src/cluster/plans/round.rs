//! One round of the runner: look at the cluster, record what has happened, set the throttles, and start or undo moves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::join_all;
use tokio::time::timeout;

use super::judge::{Copies, Scene};
use super::ledger::Holder;
use super::progress::{self, Speedometer};
use super::schedule::schedule;
use super::sending::{start, undo};
use super::throttles::{Failures, Throttles, Wishes};
use super::watch::Watch;
use super::{Activity, Hold, Orders, PlanError, Progress, Run, Runner, Stage, Step, StoredPlan};
use crate::cluster::{Cluster, Error};
use crate::model::{Ability, BrokerId, Cause, Metadata, PartitionId};

/// Sizes are for display, so a broker that hangs is not waited for.
const SIZES_WITHIN: Duration = Duration::from_secs(3);
/// How long a topic or a broker is passed over after an attempt on it has failed.
const RETRY_AFTER: Duration = Duration::from_secs(10);
/// How long the end of a plan waits for a live broker to take its throttle back. The attempts go on after that.
const CLEAN_UP_WITHIN: Duration = Duration::from_secs(60);
const TROUBLES_NAMED: usize = 5;

/// What one round remembers for the next. A restart loses it, and nothing is worse for that.
#[derive(Default)]
pub(super) struct Rounds {
    throttles: Option<Throttles>,
    memory: Memory,
}

/// What is remembered of the active plan.
#[derive(Default)]
struct Memory {
    plan: i64,
    watch: Watch,
    /// What went wrong with each topic or broker lately, and when.
    setbacks: BTreeMap<Holder, (Instant, String)>,
    /// With the orders that it measures under, since the speed under others says nothing.
    speedometer: Option<(Orders, Speedometer)>,
    settled_at: Option<Instant>,
}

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
        let throttles = load(&mut self.throttles, runner, &metadata).await?;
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
        let (memory, throttles) = (self.memory.of(plan.id), load(&mut self.throttles, runner, &metadata).await?);
        let (copies, draft) = (read_copies(cluster, &metadata, &plan).await, plan.draft.clone());
        let demoted = runner.store.demoted_brokers(&runner.cluster).await?.into_keys().collect();
        let scene = Scene { draft: &draft, snapshot: &snapshot, metadata: &metadata, copies, demoted };
        let plan = runner.amend(plan.id, |run| memory.watch.observe(&scene, run, Instant::now())).await?;
        let Some(run) = &plan.run else { return Ok(()) };
        // A cancel is urgent, and must not wait for a throttle that cannot be set.
        if run.orders.cancelled {
            note_moves_that_go_on(runner, &plan, &metadata).await?;
            let (taken, refused) = undo(cluster, &scene, &plan).await?;
            memory.watch.undone.extend(taken);
            for (index, error) in refused {
                memory.set_back(draft.step(index), |id| format!("The move of {id} cannot be cancelled yet: {error}."));
            }
        }

        let mut schedule = schedule(&scene, run, |holder| memory.setbacks.contains_key(holder));
        let starting = || schedule.starts.iter().map(|&index| draft.step(index));
        let steps = plan.under_way().map(|(_, step, _)| step).chain(starting());
        let wishes = run.orders.bytes_per_second.map(|rate| throttles.wishes(steps, rate)).unwrap_or_default();
        throttles.recheck(cluster, &metadata, starting().flat_map(Holder::all_of).collect()).await?;
        let failures = throttles.apply(cluster, &metadata, &wishes).await?;
        for (holder, cause) in failures.iter().filter(|(holder, _)| wishes.contains_key(holder)) {
            memory
                .setbacks
                .insert(holder.clone(), (Instant::now(), format!("The throttle cannot be set on {holder}: {cause}.")));
        }
        schedule
            .starts
            .retain(|&index| Holder::all_of(draft.step(index)).all(|holder| !memory.setbacks.contains_key(&holder)));
        for (index, error) in start(runner, cluster, &scene, &plan, schedule.starts).await? {
            memory.set_back(draft.step(index), |id| format!("The move of {id} could not be started: {error}."));
        }

        let activity = memory.report(&scene, &plan, &runner.activity(Some(&plan)), schedule.holds);
        let throttles_left = left_over(throttles, &wishes, &failures);
        runner.activity.store(Arc::new(Activity { seen_at: Some(seen_at), throttles_left, ..activity }));
        if run.is_settled()
            && (failures.is_empty() || memory.settled_at.get_or_insert_with(Instant::now).elapsed() > CLEAN_UP_WITHIN)
        {
            finish(runner, cluster, &plan).await?;
        }
        Ok(())
    }
}

impl Memory {
    fn of(&mut self, plan: i64) -> &mut Self {
        if self.plan != plan {
            *self = Self { plan, ..Self::default() };
        }
        self.setbacks.retain(|_, (at, _)| at.elapsed() < RETRY_AFTER);
        self
    }

    fn set_back(&mut self, step: Step<'_>, words: impl FnOnce(PartitionId) -> String) {
        self.setbacks.insert(Holder::Topic(step.topic().to_owned()), (Instant::now(), words(step.id())));
    }

    /// A copy that its broker said nothing of keeps the share that it had `last`.
    fn report(
        &mut self,
        scene: &Scene<'_>,
        plan: &StoredPlan,
        last: &Activity,
        holds: BTreeMap<usize, Hold>,
    ) -> Activity {
        let share = |(index, step, _)| {
            Some((index, progress::share(scene, step).or_else(|| last.shares.get(&index).copied())?))
        };
        let shares = plan.under_way().filter_map(share).collect();
        let speed = |(copied, run): (u64, &Run)| {
            self.speedometer.take_if(|(orders, _)| *orders != run.orders);
            self.speedometer.get_or_insert_with(|| (run.orders, Speedometer::default())).1.read(Instant::now(), copied)
        };
        let bytes_per_second = Progress::of(plan, &shares, None).copied_bytes.zip(plan.run.as_ref()).and_then(speed);
        let troubles = self.setbacks.values().take(TROUBLES_NAMED).map(|(_, words)| words.clone()).collect();
        Activity { plan: Some(plan.id), troubles, holds, shares, bytes_per_second, ..Activity::default() }
    }
}

/// The ledger of the cluster that answers now, less the brokers that are gone for good.
async fn load<'a>(
    held: &'a mut Option<Throttles>,
    runner: &Runner,
    metadata: &Metadata,
) -> Result<&'a mut Throttles, PlanError> {
    let cluster_id = metadata.cluster_id.as_deref().unwrap_or_default();
    let throttles = match held.take().filter(|throttles| throttles.cluster_id == cluster_id) {
        Some(throttles) => held.insert(throttles),
        None => held.insert(Throttles::load(&runner.store, &runner.cluster, cluster_id).await?),
    };
    for broker in runner.gone.lock().await.drain(..) {
        throttles.forget(broker).await?;
    }
    Ok(throttles)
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

/// Tells the operator, once, that a cancel cannot stop what an old Kafka has begun.
async fn note_moves_that_go_on(runner: &Runner, plan: &StoredPlan, metadata: &Metadata) -> Result<(), PlanError> {
    let is_moving = plan.under_way().any(|(_, step, _)| matches!(step, Step::Brokers(_)));
    let Some(why) = metadata.vintage.lacks(Ability::CancelMoves).filter(|_| is_moving) else { return Ok(()) };
    let note = format!("{why} The moves that had begun run to their end, and no other is started.");
    let add = |run: &mut Run| run.notes.extend((!run.notes.contains(&note)).then_some(note));
    runner.amend(plan.id, add).await.map(drop)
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

fn left_over(throttles: &Throttles, wishes: &Wishes, failures: &Failures) -> Vec<String> {
    let sentence = |holder| format!("{holder}: {}", failures.get(holder).map_or("it is down", |cause| cause));
    throttles.holders().filter(|holder| !wishes.contains_key(holder)).map(sentence).collect()
}
