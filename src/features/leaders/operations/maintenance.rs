//! What a rolling restart needs: a stop check on fresh data, and demoting and restoring brokers.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use cmak_engine::cluster::{Cluster, Error as ClusterError, PollTrigger, WriteGuard, WriteWaitReason};
use cmak_model::{
    BrokerId, LeaderAction, LeaderOutcome, LeaderReport, PartitionId, PollSource, Snapshot, StaleBefore, StopCheck,
    StopVerdict,
};
use cmak_store::Store;
use tokio::time::timeout;

use crate::app::Error;

/// The longest that a stop check waits for its polls.
const FRESH_POLL_LIMIT: Duration = Duration::from_secs(30);
/// If the other polls took longer than this, the metadata is read once more.
const MAX_METADATA_AGE: Duration = Duration::from_secs(1);

/// The polls that were made for a stop check.
pub struct FreshPolls {
    asked_at: SystemTime,
    is_late: bool,
}

impl FreshPolls {
    /// Whatever in the snapshot was read before these polls began counts as stale.
    pub fn stop_check(&self, snapshot: &Snapshot, brokers: &[BrokerId], demoted: BTreeSet<BrokerId>) -> StopCheck {
        let mut check = StopCheck::of(snapshot, brokers, demoted, StaleBefore::all(self.asked_at));
        if self.is_late {
            check.doubts.push(format!("The brokers did not all answer within {FRESH_POLL_LIMIT:?}."));
        }
        check
    }
}

/// Polls everything that a stop check uses. Asking each broker for its config and log dirs shows which of them answer.
pub async fn poll_for_stop_check(cluster: &Cluster) -> FreshPolls {
    let asked_at = SystemTime::now();
    let polls = async {
        // In this order, a move that is no longer listed shows in the metadata.
        cluster.poll(PollSource::Reassignments, PollTrigger::Due).await;
        cluster.poll(PollSource::Metadata, PollTrigger::Due).await;
        if cluster.snapshot().reassignments.freshness.failure.is_some() {
            cluster.poll(PollSource::Reassignments, PollTrigger::Due).await;
        }
        let metadata_read = Instant::now();
        tokio::join!(
            cluster.poll(PollSource::TopicConfigs, PollTrigger::Due),
            cluster.poll(PollSource::Control, PollTrigger::Due),
            cluster.poll(PollSource::BrokerConfigs, PollTrigger::Due),
            cluster.poll(PollSource::LogDirs, PollTrigger::Due),
        );
        if metadata_read.elapsed() > MAX_METADATA_AGE {
            cluster.poll(PollSource::Metadata, PollTrigger::Due).await;
        }
    };
    let is_late = timeout(FRESH_POLL_LIMIT, polls).await.is_err();
    FreshPolls { asked_at, is_late }
}

/// A demotion is the lock of a rolling restart. Unless forced, it is refused if the broker could not be stopped along
/// with those that are demoted already.
pub async fn demote(
    cluster: &Cluster,
    store: &Store,
    broker: BrokerId,
    force: bool,
) -> Result<Arc<LeaderReport>, Error> {
    let name = &cluster.config().name;
    let mut guard = cluster.begin_write().await?;
    let polls = if force {
        None
    } else {
        Some(guard.deadline.wait_for(WriteWaitReason::Brokers, poll_for_stop_check(cluster)).await?)
    };
    // The polls of a stop check include the cordons.
    if force {
        cluster.refresh_cordons().await;
    }
    let check = |demoted| match &polls {
        Some(polls) => require_yes(broker, &polls.stop_check(&cluster.snapshot(), &[broker], demoted)),
        None => Ok(()),
    };
    let moving = read_for_reordering(cluster, &mut guard).await?;
    let demotions = store.demotions(name).await?;
    let (mut plan, originals) = demotions.demote(broker, &guard.metadata, &moving);
    plan.avoid_cordons(&guard.metadata, &cluster.snapshot()).map_err(cordon_refusal)?;
    check(demotions.0.keys().copied().collect())?;
    guard.deadline.check()?;
    store.save_demotion(name, broker, originals).await?;

    // Another instance may have demoted a broker meanwhile. Of the two, the one that stored later sees the other.
    if let Err(refusal) = check(store.demoted_brokers(name).await?.into_keys().collect()) {
        if !demotions.0.contains_key(&broker) {
            store.delete_demotion(name, broker).await?;
        }
        return Err(refusal.into());
    }
    Ok(cluster.change_leaders(&guard, LeaderAction::Demote(broker), plan).await)
}

/// An original order is forgotten only once Kafka has taken it back, or it no longer fits its partition.
pub async fn restore(cluster: &Cluster, store: &Store, broker: BrokerId) -> Result<Arc<LeaderReport>, Error> {
    let mut guard = cluster.begin_write().await?;
    cluster.refresh_cordons().await;
    let moving = read_for_reordering(cluster, &mut guard).await?;
    let mut demotions = store.demotions(&cluster.config().name).await?;
    let (mut plan, mut unfinished) = demotions.restore(broker, &guard.metadata, &moving);
    plan.avoid_cordons(&guard.metadata, &cluster.snapshot()).map_err(cordon_refusal)?;
    let report = cluster.change_leaders(&guard, LeaderAction::Restore(broker), plan).await;
    let failed = report.results.iter().filter(|result| result.outcome == LeaderOutcome::Failed);
    unfinished.extend(failed.map(|result| result.id.clone()));
    let mut originals = demotions.0.remove(&broker).unwrap_or_default();
    originals.retain(|id, _| unfinished.contains(id));
    if originals.is_empty() {
        store.delete_demotion(&cluster.config().name, broker).await?;
    } else {
        store.save_demotion(&cluster.config().name, broker, originals).await?;
    }
    Ok(report)
}

/// Renews the guard's metadata, and gives the partitions that are being reassigned. The metadata lists their old and new
/// replicas together, and sending that list back would replace the move. They are asked for on both sides of the
/// metadata, so that a move that begins or ends meanwhile is seen too.
async fn read_for_reordering(
    cluster: &Cluster,
    guard: &mut WriteGuard<'_>,
) -> Result<BTreeSet<PartitionId>, ClusterError> {
    let mut moving = reassigning_partitions(cluster).await?;
    cluster.poll(PollSource::Metadata, PollTrigger::Nudged).await;
    guard.metadata = cluster.metadata().map_err(ClusterError::Unreachable)?;
    moving.extend(reassigning_partitions(cluster).await?);
    Ok(moving)
}

async fn reassigning_partitions(cluster: &Cluster) -> Result<BTreeSet<PartitionId>, ClusterError> {
    let topics = cluster.admin()?.reassignments().await?.topics;
    let ids =
        topics.iter().flat_map(|(topic, moves)| moves.iter().map(|moving| PartitionId::new(topic, moving.partition)));
    Ok(ids.collect())
}

fn cordon_refusal(mut reasons: Vec<String>) -> ClusterError {
    let remedy = "Nothing was changed. Clear cordoned.log.dirs on that broker for the time, or drain it first.";
    reasons.push(remedy.to_owned());
    ClusterError::Rejected(reasons)
}

fn require_yes(broker: BrokerId, check: &StopCheck) -> Result<(), ClusterError> {
    let verdict = match check.verdict() {
        StopVerdict::Yes => return Ok(()),
        StopVerdict::No => "it cannot be stopped now",
        StopVerdict::Unknown => "it is not known whether it can be stopped now",
    };
    let mut reasons = vec![format!("Broker {broker} was not demoted, since {verdict}.")];
    reasons.extend(check.reasons());
    reasons.push("To take its leaderships away all the same, force the demotion.".to_owned());
    Err(ClusterError::Unsafe(reasons))
}
