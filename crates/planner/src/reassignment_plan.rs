//! A finished plan and its figures.

use std::collections::BTreeMap;

use cmak_model::{BrokerId, Traffic};
use serde::{Deserialize, Serialize};

use crate::formats::write_json;
use crate::normalized_input::NormalizedInput;
use crate::{PartitionAssignment, PlanWarning, PlannedLoad};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReassignmentPlan {
    /// The partitions that change, by topic and number.
    pub changes: Vec<PartitionChange>,
    /// The replicas to copy to a broker that does not have them.
    pub moves: usize,
    /// The bytes to copy, or `None` if the size of a partition to copy is not known.
    pub bytes: Option<u64>,
    /// The partitions whose preferred leader changes.
    pub leader_changes: usize,
    /// The chosen brokers and all others that hold a partition of the plan, by id.
    pub brokers: Vec<BrokerChange>,
    pub warnings: Vec<PlanWarning>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartitionChange {
    pub topic: String,
    pub partition: i32,
    pub before: Vec<BrokerId>,
    pub after: Vec<BrokerId>,
    /// The size of one replica, if it is known.
    pub bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traffic: Option<Traffic>,
}

impl PartitionChange {
    /// The brokers that must copy the partition.
    pub fn adding(&self) -> impl Iterator<Item = BrokerId> {
        self.after.iter().copied().filter(|broker| !self.before.contains(broker))
    }

    pub fn removing(&self) -> impl Iterator<Item = BrokerId> {
        self.before.iter().copied().filter(|broker| !self.after.contains(broker))
    }

    /// The partition as it is to be.
    pub fn into_assignment(self) -> PartitionAssignment {
        let Self { topic, partition, after, bytes, traffic, .. } = self;
        PartitionAssignment { topic, partition, replicas: after, bytes, traffic }
    }

    pub fn changes_leader(&self) -> bool {
        self.before.first() != self.after.first()
    }
}

/// What the plan does to one broker. All but `outside` count only the partitions of the plan.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BrokerChange {
    pub id: BrokerId,
    pub rack: Option<String>,
    pub chosen: bool,
    pub before: PlannedLoad,
    pub after: PlannedLoad,
    /// The replicas that it copies.
    pub arriving: PlannedLoad,
    pub outside: PlannedLoad,
}

impl ReassignmentPlan {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// The plan as the JSON that `kafka-reassign-partitions` takes.
    pub fn reassignment_json(&self) -> String {
        write_json(self.changes.iter().map(|change| (&*change.topic, change.partition, &*change.after)))
    }

    /// The JSON that puts the changed partitions back as they were.
    pub fn rollback_json(&self) -> String {
        write_json(self.changes.iter().map(|change| (&*change.topic, change.partition, &*change.before)))
    }

    /// `replicas_of` gives the new replicas of the partition with that index in the input, if they differ.
    pub(super) fn new(
        input: &NormalizedInput,
        replicas_of: impl Fn(usize) -> Option<Vec<BrokerId>>,
        warnings: Vec<PlanWarning>,
    ) -> Self {
        let mut builder = BrokerChangeBuilder::new(input);
        let mut changes: Vec<PartitionChange> = Vec::new();
        let mut moves = 0;
        let mut bytes = Some(0u64);
        for topic in &input.topics {
            let first = changes.len();
            for index in topic.clone() {
                let old = input.partitions[index];
                let new = replicas_of(index);
                builder.count(&old.replicas, old, |broker| &mut broker.before);
                builder.count(new.as_ref().unwrap_or(&old.replicas), old, |broker| &mut broker.after);
                let Some(after) = new else { continue };
                let change = PartitionChange {
                    topic: old.topic.clone(),
                    partition: old.partition,
                    before: old.replicas.clone(),
                    after,
                    bytes: old.bytes,
                    traffic: old.traffic,
                };
                for id in change.adding() {
                    moves += 1;
                    bytes = bytes.zip(old.bytes).map(|(sum, size)| sum.saturating_add(size));
                    builder.broker(id).arriving.add(old.bytes, old.traffic, change.after.len(), id == change.after[0]);
                }
                changes.push(change);
            }
            changes[first..].sort_by_cached_key(|change| change.partition);
        }
        let leader_changes = changes.iter().filter(|change| change.changes_leader()).count();
        let mut brokers = builder.chosen;
        brokers.extend(builder.others.into_values());
        brokers.sort_by_key(|broker| broker.id);
        Self { changes, moves, bytes, leader_changes, brokers, warnings }
    }
}

struct BrokerChangeBuilder<'a> {
    input: &'a NormalizedInput<'a>,
    chosen: Vec<BrokerChange>,
    others: BTreeMap<BrokerId, BrokerChange>,
}

impl<'a> BrokerChangeBuilder<'a> {
    fn new(input: &'a NormalizedInput) -> Self {
        let chosen = input.brokers.iter().map(|broker| BrokerChange {
            id: broker.id,
            rack: broker.rack.clone(),
            chosen: true,
            outside: broker.outside,
            ..BrokerChange::default()
        });
        Self { input, chosen: chosen.collect(), others: BTreeMap::new() }
    }

    fn broker(&mut self, id: BrokerId) -> &mut BrokerChange {
        match self.input.index_of(id) {
            Some(index) => &mut self.chosen[index],
            None => self.others.entry(id).or_insert_with(|| BrokerChange { id, ..BrokerChange::default() }),
        }
    }

    fn count(
        &mut self,
        replicas: &[BrokerId],
        partition: &PartitionAssignment,
        load: impl Fn(&mut BrokerChange) -> &mut PlannedLoad,
    ) {
        for (position, &id) in replicas.iter().enumerate() {
            load(self.broker(id)).add(partition.bytes, partition.traffic, replicas.len(), position == 0);
        }
    }
}
