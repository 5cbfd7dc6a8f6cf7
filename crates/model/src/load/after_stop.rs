//! What the brokers that stay would send once others have stopped.

use std::collections::BTreeMap;

use crate::{BrokerId, LoadKind, Snapshot};

/// Each pair is now and after the stop.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct LoadAfterStop {
    pub leaders: [usize; 2],
    /// To consumers and followers, in the partitions' busy hours. `None` while the traffic is not known.
    pub bytes_out: Option<[u64; 2]>,
}

impl LoadAfterStop {
    /// For each live broker that stays. Kafka gives a partition to the first of its replicas that is in sync.
    pub fn of(snapshot: &Snapshot, stopped: &[BrokerId]) -> BTreeMap<BrokerId, Self> {
        let Some(metadata) = snapshot.metadata.get().filter(|_| !snapshot.limited) else { return BTreeMap::new() };
        let is_measured = snapshot.load.get().is_some_and(|load| load.knows(LoadKind::BytesOut, metadata));
        let nothing = Self { leaders: [0; 2], bytes_out: is_measured.then_some([0; 2]) };
        let stays = |id: &BrokerId| !stopped.contains(id);
        let mut brokers: BTreeMap<_, _> =
            metadata.live_brokers().map(|(id, _)| id).filter(stays).map(|id| (id, nothing)).collect();
        for topic in metadata.topics.values() {
            let load = snapshot.topic_load(topic);
            for partition in &topic.partitions {
                let Some(leader) = partition.leader else { continue };
                let traffic =
                    load.and_then(|load| load.partition(partition.id)?.busy_rates().traffic()).unwrap_or_default();
                let left = || {
                    partition.replicas.iter().copied().filter(|id| stays(id) && partition.in_sync().any(|it| it == *id))
                };
                let next_leader = Some(leader).filter(stays).or_else(|| left().next());
                let states = [(Some(leader), partition.in_sync().count()), (next_leader, left().count())];
                for (when, (leader, replicas)) in states.into_iter().enumerate() {
                    let Some(broker) = leader.and_then(|id| brokers.get_mut(&id)) else { continue };
                    broker.leaders[when] += 1;
                    if let Some(sent) = &mut broker.bytes_out {
                        sent[when] = sent[when].saturating_add(traffic.sent_by_leader(replicas));
                    }
                }
            }
        }
        brokers
    }
}
