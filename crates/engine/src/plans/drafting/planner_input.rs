//! The partitions and the brokers that the planner is given, each with its load.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use cmak_model::{Broker, BrokerId, LoadKind, Partition, Topic, Traffic};
use cmak_planner::{PartitionAssignment, PlannedLoad, ReassignmentPlan, TargetBroker};

use super::PlanDraftBuilder;
use crate::cluster::Error;
use crate::plans::draft::name_some;

impl PlanDraftBuilder<'_> {
    pub(super) fn bytes(&self, topic: &Topic, partition: &Partition) -> Option<u64> {
        self.snapshot.partition_bytes(topic, partition)?.try_into().ok()
    }

    fn traffic(&self, topic: &Topic, partition: &Partition) -> Option<Traffic> {
        self.snapshot.topic_load(topic)?.partition(partition.id)?.busy_rates().traffic()
    }

    pub(super) fn partitions(
        &self,
        topics: &[&Topic],
        mut keep: impl FnMut(&Topic, i32) -> bool,
    ) -> Vec<PartitionAssignment> {
        let all = topics.iter().flat_map(|&topic| topic.partitions.iter().map(move |partition| (topic, partition)));
        let kept = all.filter(|&(topic, partition)| keep(topic, partition.id));
        let planned = kept.map(|(topic, partition)| PartitionAssignment {
            topic: topic.name.to_string(),
            partition: partition.id,
            replicas: partition.replicas.to_vec(),
            bytes: self.bytes(topic, partition),
            traffic: self.traffic(topic, partition),
        });
        planned.collect()
    }

    pub(super) fn unpinned_partitions(&self, topics: &[&Topic], notes: &mut Vec<String>) -> Vec<PartitionAssignment> {
        let mut pinned = Vec::new();
        let unpinned = self.partitions(topics, |topic, partition| {
            let is_pinned = self.pins.holds(&topic.name, partition);
            pinned.extend(is_pinned.then(|| format!("{}-{partition}", topic.name)));
            !is_pinned
        });
        notes.extend(
            (!pinned.is_empty()).then(|| format!("Pinned partitions stay as they are: {}.", name_some(&pinned))),
        );
        unpinned
    }

    /// Leaves out the partitions whose load is not known, and those that a cordon would keep from changing.
    pub(super) fn keep_balanceable(
        &self,
        partitions: &mut Vec<PartitionAssignment>,
        chosen: Option<&BTreeSet<BrokerId>>,
        notes: &mut Vec<String>,
    ) -> Result<(), Error> {
        if let Some(failure) = &self.snapshot.load.freshness.failure {
            return Err(Error::rejected(format!("The load cannot be measured: {}.", failure.cause)));
        }
        let Some(load) = self.snapshot.load.get().filter(|load| load.knows(LoadKind::BytesIn, self.metadata)) else {
            return Err(Error::rejected(
                "The traffic of many partitions has not been measured yet. That takes about a minute after a start.",
            ));
        };
        if self.snapshot.sizes().is_none() {
            return Err(Error::rejected("The sizes of the partitions are not known. Before Kafka 1.0 that takes JMX."));
        }
        // Such a broker would pass for one with no load, or no known size of disk.
        let lacks_dirs = |id: &BrokerId| {
            self.snapshot.has_log_dirs() && self.snapshot.sizes().is_some_and(|dirs| !dirs.brokers.contains_key(id))
        };
        let is_unread = |broker: &&Broker| broker.live && (self.snapshot.is_silent(broker) || lacks_dirs(&broker.id));
        if let Some(broker) = self.metadata.brokers.values().find(is_unread) {
            return Err(Error::rejected(format!("Broker {} does not answer, so its load is not known.", broker.id)));
        }
        let unknown = partitions.extract_if(.., |partition| partition.bytes.is_none() || partition.traffic.is_none());
        let unknown: Vec<_> = unknown.map(|partition| partition.name()).collect();
        if !unknown.is_empty() {
            notes.push(format!("These stay as they are, since their load is not known: {}.", name_some(&unknown)));
        }
        if load.without_bytes_out > 0 {
            notes.push("What consumers read of some partitions is not known, and counts as nothing.".to_owned());
        }
        let stays_cordoned =
            |id: &BrokerId| self.cordoned.contains(id) && chosen.is_none_or(|chosen| chosen.contains(id));
        partitions.retain(|partition| !partition.replicas.iter().any(stays_cordoned));
        Ok(())
    }

    /// The chosen brokers, each with what it holds of the partitions that are not planned.
    pub(super) fn brokers(
        &self,
        planned: &[PartitionAssignment],
        chosen: Option<BTreeSet<BrokerId>>,
    ) -> Result<Vec<TargetBroker>, Error> {
        let known: BTreeMap<_, _> = self.snapshot.brokers().into_iter().map(|broker| (broker.id, broker)).collect();
        let chosen = chosen.unwrap_or_else(|| self.metadata.brokers.keys().copied().collect());
        let missing: Vec<_> = chosen.iter().filter(|id| !known.contains_key(id)).collect();
        if !missing.is_empty() {
            return Err(Error::rejected(format!("Nonexistent broker(s) selected: {missing:?}.")));
        }
        let planned: HashSet<_> = planned.iter().map(|partition| (&*partition.topic, partition.partition)).collect();
        let outside = self.broker_loads(|topic, partition| !planned.contains(&(&*topic.name, partition)));
        let broker = |id| TargetBroker {
            id,
            rack: known.get(&id).and_then(|broker| broker.rack.clone()),
            fixed: !self.is_live(id) || self.cordoned.contains(&id),
            demoted: self.demoted.contains(&id),
            outside: outside.get(&id).copied().unwrap_or_default(),
            capacity: self.snapshot.broker_capacity(id),
        };
        Ok(chosen.into_iter().map(broker).collect())
    }

    /// The planner knows only the chosen brokers' other load, and a review shows the whole load of each.
    pub(super) fn count_outside_load_of_drained(&self, plan: &mut ReassignmentPlan) {
        if plan.brokers.iter().all(|broker| broker.chosen) {
            return;
        }
        let whole = self.broker_loads(|_, _| true);
        for broker in plan.brokers.iter_mut().filter(|broker| !broker.chosen) {
            broker.outside =
                whole.get(&broker.id).copied().unwrap_or_default().combine(broker.before, u64::saturating_sub);
        }
    }

    fn broker_loads(&self, counts: impl Fn(&Topic, i32) -> bool) -> BTreeMap<BrokerId, PlannedLoad> {
        let mut loads = BTreeMap::<BrokerId, PlannedLoad>::new();
        for topic in self.metadata.topics.values() {
            for partition in topic.partitions.iter().filter(|partition| counts(topic, partition.id)) {
                let (bytes, traffic) = (self.bytes(topic, partition), self.traffic(topic, partition));
                for (position, &broker) in partition.replicas.iter().enumerate() {
                    loads.entry(broker).or_default().add(bytes, traffic, partition.replicas.len(), position == 0);
                }
            }
        }
        loads
    }
}
