//! The request, checked and put in an order of its own, so that the plan does not depend on the order of the input.

use std::ops::Range;

use cmak_model::BrokerId;

use crate::{MAX_BROKERS, MAX_PARTITIONS, PartitionAssignment, PlannerError, TargetBroker};

pub struct NormalizedInput<'a> {
    /// By topic, then by size, then by number.
    pub partitions: Vec<&'a PartitionAssignment>,
    /// The run of `partitions` that each topic has.
    pub topics: Vec<Range<usize>>,
    /// By id. The rest of the planner knows a broker by its index here.
    pub brokers: Vec<&'a TargetBroker>,
    ids: Vec<BrokerId>,
    pub current: ReplicaPlacement,
}

impl<'a> NormalizedInput<'a> {
    pub fn new(partitions: &'a [PartitionAssignment], brokers: &'a [TargetBroker]) -> Result<Self, PlannerError> {
        if brokers.is_empty() {
            return Err(PlannerError::NoBrokers);
        }
        if brokers.len() > MAX_BROKERS {
            return Err(PlannerError::TooManyBrokers(brokers.len()));
        }
        if partitions.len() > MAX_PARTITIONS {
            return Err(PlannerError::TooManyPartitions(partitions.len()));
        }
        let mut brokers: Vec<&TargetBroker> = brokers.iter().collect();
        brokers.sort_by_key(|broker| broker.id);
        let ids: Vec<BrokerId> = brokers.iter().map(|broker| broker.id).collect();
        if let Some(pair) = ids.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(PlannerError::RepeatedBroker(pair[0]));
        }

        // The partitions of a topic nearly always arrive together, and sorting whole runs compares far fewer names.
        let mut runs: Vec<&[PartitionAssignment]> = partitions.chunk_by(|a, b| a.topic == b.topic).collect();
        runs.sort_unstable_by_key(|run| &run[0].topic);
        let mut sorted: Vec<&PartitionAssignment> = Vec::with_capacity(partitions.len());
        let mut topics = Vec::new();
        for runs in runs.chunk_by(|a, b| a[0].topic == b[0].topic) {
            let start = sorted.len();
            sorted.extend(runs.iter().copied().flatten());
            let topic = &mut sorted[start..];
            topic.sort_unstable_by_key(|partition| partition.partition);
            if let Some(pair) = topic.windows(2).find(|pair| pair[0].partition == pair[1].partition) {
                return Err(PlannerError::RepeatedPartition(pair[0].name()));
            }
            topic.iter().try_for_each(|partition| partition.check())?;
            topic.sort_by_cached_key(|partition| partition.bytes.unwrap_or(0));
            topics.push(start..sorted.len());
        }

        let mut input = Self { partitions: sorted, topics, brokers, ids, current: ReplicaPlacement::default() };
        let mut current = ReplicaPlacement::default();
        for partition in &input.partitions {
            current.push(partition.replicas.iter().map(|&id| input.index_of(id).unwrap_or(ELSEWHERE)));
        }
        input.current = current;
        Ok(input)
    }

    pub fn index_of(&self, id: BrokerId) -> Option<usize> {
        // Ids are usually consecutive, which saves the search.
        let guess = id.wrapping_sub(self.ids[0]) as usize;
        if self.ids.get(guess) == Some(&id) { Some(guess) } else { self.ids.binary_search(&id).ok() }
    }

    /// Each broker's rack, as a number.
    pub fn rack_numbers(&self) -> Vec<usize> {
        let mut racks: Vec<_> = self.brokers.iter().map(|broker| &broker.rack).collect();
        racks.sort();
        racks.dedup();
        self.brokers.iter().map(|broker| racks.partition_point(|&rack| rack < &broker.rack)).collect()
    }
}

/// Stands in a placement for any broker that is not chosen.
pub const ELSEWHERE: usize = u16::MAX as usize;

/// The replicas of every partition, as broker indexes.
#[derive(Clone, PartialEq, Eq)]
pub struct ReplicaPlacement {
    starts: Vec<u32>,
    brokers: Vec<u16>,
}

impl Default for ReplicaPlacement {
    fn default() -> Self {
        Self { starts: vec![0], brokers: Vec::new() }
    }
}

impl ReplicaPlacement {
    pub fn push(&mut self, replicas: impl IntoIterator<Item = usize>) {
        self.brokers.extend(replicas.into_iter().map(|broker| broker as u16));
        self.starts.push(self.brokers.len() as u32);
    }

    pub fn partitions(&self) -> Range<usize> {
        0..self.starts.len() - 1
    }

    pub fn replica_count(&self) -> usize {
        self.brokers.len()
    }

    fn span(&self, partition: usize) -> Range<usize> {
        self.starts[partition] as usize..self.starts[partition + 1] as usize
    }

    pub fn of(&self, partition: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.brokers[self.span(partition)].iter().map(|&broker| usize::from(broker))
    }

    /// The replicas that are on chosen brokers.
    pub fn chosen(&self, partition: usize) -> impl Iterator<Item = usize> + Clone {
        self.of(partition).filter(|&broker| broker != ELSEWHERE)
    }

    pub fn holds(&self, partition: usize, broker: usize) -> bool {
        self.of(partition).any(|replica| replica == broker)
    }

    pub fn leader(&self, partition: usize) -> usize {
        usize::from(self.brokers[self.starts[partition] as usize])
    }

    /// Puts the replica that is on `from` on `to`, at the same position.
    pub fn replace(&mut self, partition: usize, from: usize, to: usize) {
        let span = self.span(partition);
        if let Some(broker) = self.brokers[span].iter_mut().find(|broker| usize::from(**broker) == from) {
            *broker = to as u16;
        }
    }

    /// Brings a replica to the front and keeps the order of the others.
    pub fn promote(&mut self, partition: usize, leader: usize) {
        let span = self.span(partition);
        let replicas = &mut self.brokers[span];
        if let Some(position) = replicas.iter().position(|&broker| usize::from(broker) == leader) {
            replicas[..=position].rotate_right(1);
        }
    }

    /// Brings some replicas to the end, and keeps the order among them and among the others.
    pub fn put_last(&mut self, partition: usize, is_last: impl Fn(usize) -> bool) {
        let span = self.span(partition);
        self.brokers[span].sort_by_key(|&broker| is_last(broker.into()));
    }

    /// Adds the next partition with the replicas `new`. Those that are in `old` keep their order, and each of the others
    /// takes the place of one that left.
    pub fn push_in_order(&mut self, old: &ReplicaPlacement, new: impl Iterator<Item = usize> + Clone) {
        let partition = self.partitions().end;
        let mut arriving = new.clone().filter(|&broker| !old.holds(partition, broker));
        for broker in old.of(partition) {
            let here = if new.clone().any(|kept| kept == broker) { Some(broker) } else { arriving.next() };
            if let Some(broker) = here {
                self.brokers.push(broker as u16);
            }
        }
        self.push(arriving);
    }

    /// How many replicas of a partition are on brokers that do not hold it in `old`.
    pub fn arrivals(&self, old: &ReplicaPlacement, partition: usize) -> usize {
        self.of(partition).filter(|&broker| !old.holds(partition, broker)).count()
    }

    pub fn moves_from(&self, old: &ReplicaPlacement) -> usize {
        self.partitions().map(|partition| self.arrivals(old, partition)).sum()
    }
}
