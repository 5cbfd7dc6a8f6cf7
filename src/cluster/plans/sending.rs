//! Asking Kafka to start steps, and to undo them.

use std::collections::BTreeMap;

use futures_util::future::join_all;

use super::judge::{Scene, Sighting};
use super::{PlanError, Run, Runner, Stage, Step, StoredPlan};
use crate::cluster::{Cluster, Error};
use crate::kafka;
use crate::model::{Ability, BrokerId};

/// The steps that Kafka did not take.
pub(super) type Refused = BTreeMap<usize, kafka::Error>;

/// What is asked for one step.
enum Request {
    /// `None` cancels the reassignment.
    Replicas(Option<Vec<BrokerId>>),
    Dir(BrokerId, String),
}

/// Gives the steps that may start if they are tried again.
pub(super) async fn start(
    runner: &Runner,
    cluster: &Cluster,
    scene: &Scene<'_>,
    plan: &StoredPlan,
    mut starts: Vec<usize>,
) -> Result<Refused, PlanError> {
    if starts.is_empty() {
        return Ok(Refused::new());
    }
    let _alone = cluster.writing.lock().await;
    // The throttles were set for the orders that this round began with.
    let orders = plan.run.as_ref().map(|run| run.orders);
    let mark = |run: &mut Run| {
        starts.retain(|_| Some(run.orders) == orders);
        starts.iter().for_each(|&index| run.stages[index] = Stage::Starting);
    };
    runner.amend(plan.id, mark).await?;
    let request = |&index: &usize| match scene.draft.step(index) {
        Step::Brokers(change) => (index, Request::Replicas(Some(change.after.clone()))),
        Step::Dir(dir_move) => (index, Request::Dir(dir_move.broker, dir_move.to.clone())),
    };
    let mut refused = send(cluster, scene, starts.iter().map(request).collect()).await?;
    let record = |run: &mut Run| {
        for index in starts {
            match refused.get(&index) {
                None => run.stages[index] = Stage::Moving,
                // A broker that has just died makes an assignment bad, but the next round will see that and wait.
                Some(kafka::Error::Refused(refusal)) if refusal.is_final() && !refusal.is_bad_assignment() => {
                    run.settle(index, Stage::Failed, format!("Kafka refused the move: {refusal}."));
                    refused.remove(&index);
                }
                Some(error) if error.leaves_outcome_open() => {}
                Some(_) => run.stages[index] = if run.orders.cancelled { Stage::Cancelled } else { Stage::Waiting },
            }
        }
    };
    runner.amend(plan.id, record).await?;
    Ok(refused)
}

/// Stops the moves under way, and gives those that Kafka took beside those that it did not. Kafka leaves their replicas in
/// the order of the target, so the old order is put back too. Before Kafka 2.4, moves between brokers run to their end.
pub(super) async fn undo(
    cluster: &Cluster,
    scene: &Scene<'_>,
    plan: &StoredPlan,
) -> Result<(Vec<usize>, Refused), Error> {
    let can_cancel = scene.metadata.vintage.lacks(Ability::CancelMoves).is_none();
    let request = |(index, step, _)| match (step, scene.sight(step)) {
        (Step::Brokers(_), _) if !can_cancel => None,
        (Step::Brokers(_), Sighting::UnderWay) => Some((index, Request::Replicas(None))),
        (Step::Brokers(change), Sighting::Reordered) => Some((index, Request::Replicas(Some(change.before.clone())))),
        (Step::Dir(it), Sighting::UnderWay) => {
            Some((index, Request::Dir(it.broker, scene.copy(it.broker, step)?.dir.clone())))
        }
        _ => None,
    };
    let requests: Vec<_> = plan.under_way().filter_map(request).collect();
    let mut taken: Vec<_> = requests.iter().map(|&(index, _)| index).collect();
    let refused = send(cluster, scene, requests).await?;
    taken.retain(|index| !refused.contains_key(index));
    Ok((taken, refused))
}

async fn send(cluster: &Cluster, scene: &Scene<'_>, requests: Vec<(usize, Request)>) -> Result<Refused, Error> {
    let (mut targets, mut indexes, mut dir_moves) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    for (index, request) in requests {
        let id = scene.draft.step(index).id();
        match request {
            Request::Replicas(replicas) => {
                indexes.insert(id.clone(), index);
                targets.insert(id, replicas);
            }
            Request::Dir(broker, dir) => {
                dir_moves.extend(scene.metadata.live_address(broker).map(|address| async move {
                    Some((index, cluster.kafka.move_to_log_dir(address, &id, &dir).await.err()?))
                }))
            }
        }
    }
    let mut refused = Refused::new();
    if !targets.is_empty() {
        // What refuses a whole request, such as a missing ACL, can be mended, so it fails no step.
        let refusals = cluster.admin()?.reassign(&targets).await?;
        refused.extend(refusals.into_iter().filter_map(|(id, refusal)| Some((*indexes.get(&id)?, refusal.into()))));
    }
    refused.extend(join_all(dir_moves).await.into_iter().flatten());
    Ok(refused)
}
