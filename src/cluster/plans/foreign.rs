//! What surrounds plans: reassignments that other tools started, and forgetting a broker that was drained.

use std::collections::{BTreeMap, BTreeSet};

use super::{Runner, Step};
use crate::cluster::actor::Wake;
use crate::cluster::writing::until_visible;
use crate::cluster::{Applied, Cluster, Error};
use crate::model::{Ability, BrokerId, Move, PartitionId, Snapshot, Source};

impl Runner {
    /// The reassignments that are not the active plan's.
    pub fn foreign_moves(&self, snapshot: &Snapshot) -> BTreeMap<PartitionId, Move> {
        let all = snapshot.reassignments.get().into_iter().flat_map(|all| &all.topics);
        let all =
            all.flat_map(|(topic, moves)| moves.iter().map(|it| (PartitionId::new(topic, it.partition), it.clone())));
        let mut moves: BTreeMap<_, _> = all.collect();
        for (_, step, _) in self.active().iter().flat_map(|plan| plan.steps()) {
            let Step::Brokers(change) = step else { continue };
            if !moves.is_empty() && moves.get(&step.id()).is_some_and(|it| it.target().eq(change.after.iter().copied()))
            {
                moves.remove(&step.id());
            }
        }
        moves
    }

    /// Cancels exactly these, and says how many of them were still under way. Their throttles are not ours, and stay.
    pub async fn cancel_foreign(
        &self,
        cluster: &Cluster,
        ids: &BTreeSet<PartitionId>,
    ) -> Result<(usize, Applied), Error> {
        let _turn = cluster.take_turn().await?;
        cluster.admin()?.route(Ability::CancelMoves)?;
        let (snapshot, _) = cluster.read_placement().await?;
        let foreign = self.foreign_moves(&snapshot);
        let is_moving = |snapshot: &Snapshot, id: &PartitionId| {
            snapshot.topic_moves(&id.topic).iter().any(|it| it.partition == id.partition)
        };
        if let Some(ours) = ids.iter().find(|id| is_moving(&snapshot, id) && !foreign.contains_key(id)) {
            return Err(Error::rejected(format!(
                "The move of {ours} belongs to the active plan. Cancel that instead."
            )));
        }
        let targets: BTreeMap<_, _> =
            ids.iter().filter(|id| foreign.contains_key(id)).map(|id| (id.clone(), None)).collect();
        if targets.is_empty() {
            return Err(Error::rejected("None of these partitions is being reassigned."));
        }
        let refused = cluster.admin()?.reassign(&targets).await?;
        if let Some((id, refusal)) = refused.first() {
            let reason =
                format!("Kafka refused {} of {} partitions, such as {id}: {refusal}.", refused.len(), targets.len());
            return Err(if refused.len() == targets.len() {
                Error::rejected(reason)
            } else {
                Error::PartlyDone(reason)
            });
        }
        let look = || async {
            cluster.read_placement().await.is_ok_and(|(now, _)| !targets.keys().any(|id| is_moving(&now, id)))
        };
        Ok((targets.len(), until_visible(look).await))
    }

    /// Forgets a broker that is down and holds nothing, along with any throttle that it was to get back. With ZooKeeper
    /// that is all there is to do.
    pub async fn unregister_broker(&self, cluster: &Cluster, broker: BrokerId) -> Result<Applied, Error> {
        let turn = cluster.take_turn().await?;
        match turn.metadata.brokers.get(&broker) {
            Some(known) if known.live => {
                return Err(Error::rejected(format!("Broker {broker} is live. Drain it and stop it first.")));
            }
            Some(known) => {
                return Err(Error::rejected(format!(
                    "Broker {broker} still has replicas: {}. Drain it first.",
                    known.load.replicas
                )));
            }
            None => cluster.poll(Source::Control, Wake::Nudged).await,
        }
        let control = cluster.snapshot().control.freshness.failure.clone();
        control.map_or(Ok(()), |failure| Err(Error::Unreachable(failure.cause)))?;
        if cluster.snapshot().is_kraft() {
            cluster.kafka.unregister_broker(&turn.admin, broker).await.map_err(Error::from_write)?;
        }
        drop(turn);
        self.gone.lock().await.push(broker);
        self.next_round().await;
        let look = || async {
            cluster.poll(Source::Control, Wake::Nudged).await;
            cluster.snapshot().brokers().iter().all(|known| known.id != broker)
        };
        Ok(until_visible(look).await)
    }
}
