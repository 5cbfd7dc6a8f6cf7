//! Seeded clusters to plan for.

use std::ops::RangeInclusive;

use cmak_planner::{PartitionAssignment, PlanGoal, ReassignmentPlan, TargetBroker, plan};
use fastrand::Rng;

/// The replicas of each partition of a case, in the case's order.
pub type Lists = Vec<Vec<i32>>;

#[derive(Clone, Debug)]
pub struct Case {
    pub seed: u64,
    pub partitions: Vec<PartitionAssignment>,
    pub brokers: Vec<TargetBroker>,
    pub factor: Option<usize>,
}

pub struct Size {
    brokers: RangeInclusive<usize>,
    topics: RangeInclusive<usize>,
    partitions: RangeInclusive<i32>,
    factor: usize,
}

pub const TINY: Size = Size { brokers: 2..=4, topics: 1..=3, partitions: 1..=2, factor: 3 };
pub const SMALL: Size = Size { brokers: 2..=9, topics: 1..=6, partitions: 1..=9, factor: 5 };
pub const MANY_TOPICS: Size = Size { brokers: 4..=8, topics: 10..=25, partitions: 1..=3, factor: 3 };
pub const MEDIUM: Size = Size { brokers: 8..=16, topics: 2..=5, partitions: 5..=30, factor: 4 };
/// More brokers than one pair of machine words has bits.
pub const WIDE: Size = Size { brokers: 140..=200, topics: 2..=3, partitions: 30..=70, factor: 3 };
pub const VERY_WIDE: Size = Size { brokers: 120..=700, topics: 2..=4, partitions: 50..=200, factor: 3 };

/// `count` cases, times `CMAK_PLANNER_CASES` if that is set.
pub fn cases(size: &Size, count: u64) -> impl Iterator<Item = Case> {
    let scale = std::env::var("CMAK_PLANNER_CASES").map_or(1, |scale| scale.parse().expect("a whole number"));
    (0..count * scale).map(|seed| Case::random(size, seed))
}

impl Case {
    fn random(size: &Size, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let count = rng.usize(size.brokers.clone());
        // Drawing from a list with repeats makes the racks uneven.
        let racks: &[Option<&str>] = match rng.u8(..6) {
            0 | 1 => &[None],
            2 => &[Some("a"), Some("b"), Some("b")],
            3 => &[Some("a"), Some("b"), Some("c")],
            4 => &[Some("a"), Some("b"), Some("b"), Some("c"), Some("c"), Some("c"), Some("d")],
            _ => &[None, None, Some("a"), Some("b")],
        };
        let spacing = rng.i32(1..=2);
        let mut brokers: Vec<TargetBroker> = (0..count as i32)
            .map(|index| TargetBroker::new(index * spacing, racks[rng.usize(..racks.len())]))
            .collect();
        if rng.bool() {
            for broker in &mut brokers {
                broker.outside.replicas = rng.u64(..5);
                broker.outside.leaders = rng.u64(..3);
            }
        }

        let widest = size.factor.min(count);
        let mut hosts: Vec<i32> = brokers.iter().map(|broker| broker.id).collect();
        rng.shuffle(&mut hosts);
        hosts.truncate(rng.usize(widest..=count));
        hosts.extend((0..rng.i32(0..=2)).map(|leaving| 9000 + leaving));
        let (sized, shared_factor) = (rng.bool(), (rng.u8(..3) == 0).then(|| rng.usize(1..=widest)));
        let mut partitions = Vec::new();
        for topic in 0..rng.usize(size.topics.clone()) {
            let (factor, mixed) = (rng.usize(1..=widest), rng.u8(..8) == 0);
            for partition in 0..rng.i32(size.partitions.clone()) {
                let factor = shared_factor.unwrap_or(if mixed { rng.usize(1..=widest) } else { factor });
                rng.shuffle(&mut hosts);
                let (replicas, bytes) = (hosts[..factor].to_vec(), sized.then(|| rng.u64(..1000)));
                partitions.push(PartitionAssignment {
                    topic: format!("topic{topic}"),
                    partition,
                    replicas,
                    bytes,
                    traffic: None,
                });
            }
        }
        Self { seed, partitions, brokers, factor: (rng.u8(..5) == 0).then(|| rng.usize(1..=widest)) }
    }

    pub fn rebalance(&self) -> PlanGoal {
        PlanGoal::Rebalance { replication_factor: self.factor }
    }

    pub fn lists(&self) -> Lists {
        self.partitions.iter().map(|partition| partition.replicas.clone()).collect()
    }

    /// The plan, and the replicas after it.
    pub fn run(&self, goal: PlanGoal) -> (ReassignmentPlan, Lists) {
        let plan = plan(&self.partitions, &self.brokers, goal).unwrap();
        let mut lists = self.lists();
        for change in &plan.changes {
            let named = |old: &PartitionAssignment| old.topic == change.topic && old.partition == change.partition;
            let list = &mut lists[self.partitions.iter().position(named).unwrap()];
            assert_eq!(*list, change.before);
            assert_ne!(*list, change.after);
            list.clone_from(&change.after);
        }
        (plan, lists)
    }

    pub fn with(&self, lists: &Lists) -> Self {
        let mut case = self.clone();
        for (partition, list) in case.partitions.iter_mut().zip(lists) {
            partition.replicas.clone_from(list);
        }
        case
    }

    pub fn is_chosen(&self, id: i32) -> bool {
        self.brokers.iter().any(|broker| broker.id == id)
    }
}
