//! A topic's balance and replication figures, by CMAK's formulas, and the one place that judges them.

use crate::{BrokerId, Partition, SeverityLevel};

/// Counts over a topic's partitions. [`TopicStatKind`] turns them into percentages.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TopicStats {
    pub partitions: usize,
    /// The shortest replica list, since a reassignment lengthens those it touches.
    pub replication_factor: usize,
    pub live_brokers: usize,
    /// Brokers with a replica in sync.
    pub brokers: usize,
    pub skewed_brokers: usize,
    pub leader_skewed_brokers: usize,
    pub under_replicated: usize,
    /// The under-replicated partitions, and those that only wait for the new replicas of a reassignment.
    pub out_of_sync: usize,
    pub offline: usize,
    pub preferred: usize,
    /// The brokers do not tell which replica is the first, so `preferred` means nothing.
    pub hides_replica_order: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TopicStatKind {
    Spread,
    Skew,
    LeaderSkew,
    UnderReplicated,
    Preferred,
}

/// One broker's part in a topic, as lists of partition ids.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct BrokerPartitions {
    pub broker: BrokerId,
    pub replicas: Vec<i32>,
    pub in_sync: Vec<i32>,
    pub leaders: Vec<i32>,
    pub skewed: bool,
    pub leader_skewed: bool,
}

/// One broker's part in a topic, as counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct BrokerPartitionCounts {
    pub replicas: usize,
    pub in_sync: usize,
    pub leaders: usize,
    /// Partitions of which it is the first replica.
    pub preferred: usize,
}

impl BrokerPartitions {
    pub(super) fn with_skew(self, partitions: usize, holders: usize, replication_factor: usize) -> Self {
        let (replicas, leaders) = even_shares(partitions, holders, replication_factor);
        Self { skewed: self.in_sync.len() > replicas, leader_skewed: self.leaders.len() > leaders, ..self }
    }
}

impl BrokerPartitionCounts {
    /// Fills `tallies` with one for each broker that holds a replica, by broker id.
    pub(super) fn each_broker(partitions: &[Partition], tallies: &mut Vec<(BrokerId, Self)>) {
        fn of(tallies: &mut Vec<(BrokerId, BrokerPartitionCounts)>, broker: BrokerId) -> &mut BrokerPartitionCounts {
            let found = tallies.binary_search_by_key(&broker, |&(id, _)| id);
            let index = found.unwrap_or_else(|index| {
                tallies.insert(index, (broker, BrokerPartitionCounts::default()));
                index
            });
            &mut tallies[index].1
        }
        tallies.clear();
        for partition in partitions {
            for &broker in &partition.replicas {
                of(tallies, broker).replicas += 1;
            }
            if let Some(&broker) = partition.replicas.first() {
                of(tallies, broker).preferred += 1;
            }
            for broker in partition.in_sync() {
                of(tallies, broker).count_in_sync(partition, broker);
            }
        }
    }

    pub(super) fn count_in_sync(&mut self, partition: &Partition, broker: BrokerId) {
        self.in_sync += 1;
        if partition.leader == Some(broker) {
            self.leaders += 1;
        }
    }
}

/// The most replicas, and the most leaders, that a broker can have without being skewed.
pub(super) fn even_shares(partitions: usize, holders: usize, replication_factor: usize) -> (usize, usize) {
    // Floats, and this order of operations, are what CMAK uses; exact arithmetic differs on some inputs.
    let per_broker = partitions as f64 / holders as f64;
    ((per_broker * replication_factor as f64).ceil() as usize, per_broker.ceil() as usize)
}

pub(super) fn replication_factor(partitions: &[Partition]) -> usize {
    partitions.iter().map(|partition| partition.replicas.len()).min().unwrap_or(0)
}

impl TopicStats {
    pub(super) fn new(
        partitions: &[Partition],
        tallies: &[(BrokerId, BrokerPartitionCounts)],
        live_brokers: usize,
    ) -> Self {
        let count = |test: fn(&Partition) -> bool| partitions.iter().filter(|partition| test(partition)).count();
        let tallies = || tallies.iter().map(|(_, tally)| tally);
        let brokers = tallies().filter(|tally| tally.in_sync > 0).count();
        let replication_factor = replication_factor(partitions);
        let (replicas, leaders) = even_shares(partitions.len(), brokers, replication_factor);
        Self {
            partitions: partitions.len(),
            replication_factor,
            live_brokers,
            brokers,
            skewed_brokers: tallies().filter(|tally| tally.in_sync > replicas).count(),
            leader_skewed_brokers: tallies().filter(|tally| tally.leaders > leaders).count(),
            under_replicated: count(Partition::is_under_replicated),
            out_of_sync: count(Partition::has_replica_out_of_sync),
            offline: count(Partition::is_offline),
            preferred: count(Partition::has_preferred_leader),
            hides_replica_order: false,
        }
    }

    /// Whether it has no skew, and every partition has all its replicas in sync and is led by the first.
    pub fn is_sound(&self) -> bool {
        self.preferred == self.partitions && self.out_of_sync + self.skewed_brokers + self.leader_skewed_brokers == 0
    }

    /// The counts behind a figure: so many out of so many.
    pub fn ratio(&self, figure: TopicStatKind) -> (usize, usize) {
        match figure {
            TopicStatKind::Spread => (self.brokers, self.live_brokers),
            TopicStatKind::Skew => (self.skewed_brokers, self.brokers),
            TopicStatKind::LeaderSkew => (self.leader_skewed_brokers, self.brokers),
            TopicStatKind::UnderReplicated => (self.under_replicated, self.partitions),
            TopicStatKind::Preferred if self.hides_replica_order => (0, 0),
            TopicStatKind::Preferred => (self.preferred, self.partitions),
        }
    }

    /// Rounded down. `None` where there is nothing to take a share of, as for the spread with no live broker.
    pub fn percent(&self, figure: TopicStatKind) -> Option<usize> {
        let (part, whole) = self.ratio(figure);
        (100 * part).checked_div(whole)
    }

    pub fn level(&self, figure: TopicStatKind) -> SeverityLevel {
        let Some(percent) = self.percent(figure) else { return SeverityLevel::Fine };
        match (figure, percent) {
            (TopicStatKind::Spread, _) if !self.could_spread_further() => SeverityLevel::Fine,
            (TopicStatKind::Preferred, ..=50) => SeverityLevel::Critical,
            (TopicStatKind::Spread | TopicStatKind::Preferred, ..=75) => SeverityLevel::Warning,
            (TopicStatKind::Spread | TopicStatKind::Preferred, _) => SeverityLevel::Fine,
            (_, 34..) => SeverityLevel::Critical,
            // One bad partition among hundreds rounds down to 0%, and is still worth a look.
            _ if self.ratio(figure).0 > 0 => SeverityLevel::Warning,
            _ => SeverityLevel::Fine,
        }
    }

    /// A plan can add a broker only if some broker holds two replicas. Those out of sync are another fault.
    fn could_spread_further(&self) -> bool {
        self.out_of_sync == 0 && self.brokers < self.partitions * self.replication_factor
    }
}

impl TopicStatKind {
    pub const ALL: [Self; 5] = [Self::Spread, Self::Skew, Self::LeaderSkew, Self::UnderReplicated, Self::Preferred];
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fixtures::{metadata, seeded, topic};

    fn figures(live: &[BrokerId], layout: &str) -> TopicStats {
        metadata(live, vec![topic("t", layout)]).topics["t"].figures
    }

    #[test]
    fn percentages() {
        // Spread, skew, leader skew, under-replicated, preferred.
        for (what, live, layout, expected) in [
            ("even", &[1, 2, 3][..], "1:12:12 2:23:23 3:31:31", [100, 0, 0, 0, 100]),
            ("on one broker of three", &[1, 2, 3], "3:3:3 3:3:3", [33, 0, 0, 0, 100]),
            ("piled up", &[1, 2, 3], "2:23:23 2:23:23 2:23:23 2:23:23 2:21:21", [100, 33, 33, 0, 100]),
            ("leaders moved", &[1, 2], "1:12:12 1:21:21 1:12:12 1:21:21", [100, 0, 50, 0, 50]),
            ("a broker is down", &[1, 2], "1:12:12 2:23:2 1:31:1", [100, 0, 0, 66, 66]),
            ("a dead broker left in the ISR counts for nothing", &[1, 2], "-:3:3 1:1:1 2:2:2", [100, 0, 0, 33, 66]),
        ] {
            assert_eq!(
                TopicStatKind::ALL.map(|figure| figures(live, layout).percent(figure)),
                expected.map(Some),
                "{what}"
            );
        }
    }

    #[test]
    fn a_share_of_nothing_is_unknown() {
        let percents = |live, layout| TopicStatKind::ALL.map(|figure| figures(live, layout).percent(figure));
        assert_eq!(percents(&[], "-:12:1"), [None, None, None, Some(100), Some(0)]);
        assert_eq!(percents(&[1], ""), [Some(0), None, None, None, None]);
    }

    /// As a running CMAK showed them. A partition without a leader is left out, since CMAK counts its dead replica.
    #[test]
    fn figures_equal_cmaks() {
        // Replication, brokers and the five percentages; then the skewed and the leader-skewed brokers.
        for (live, layout, expected, skewed) in [
            (&[1, 2, 3][..], "3:312:123 1:123:123 2:231:123", [3, 3, 100, 0, 0, 0, 100], "/"),
            (&[1, 2, 3], "1:123:123 2:231:123 3:312:123", [3, 3, 100, 0, 0, 0, 100], "/"),
            (&[1, 2, 3], "1:12:12 2:23:23 1:13:13 2:23:23 3:32:23", [2, 3, 100, 0, 0, 0, 100], "/"),
            (&[1, 2, 3], "2:2:2", [1, 1, 33, 0, 0, 0, 100], "/"),
            (&[1, 2, 3], "1:13:13 1:21:12 2:32:23 2:12:12 2:23:23 3:31:13", [2, 3, 100, 0, 33, 0, 50], "/2"),
            (&[1, 2, 3], "3:3:3 1:1:1 2:2:2", [1, 3, 100, 0, 0, 0, 100], "/"),
            (&[1, 2, 3], "1:12:12 1:12:12 1:12:12 1:12:12 1:13:13 1:12:12", [2, 3, 100, 66, 33, 0, 100], "12/1"),
            (&[1, 2], "1:312:12 1:123:12 2:231:12", [3, 2, 100, 0, 0, 100, 66], "/"),
            (&[1, 2], "1:123:12 2:231:12 1:312:12", [3, 2, 100, 0, 0, 100, 66], "/"),
            (&[1, 2], "1:12:12 2:23:2 1:13:1 2:23:2 2:32:2", [2, 2, 100, 0, 0, 80, 80], "/"),
            (&[1, 2], "2:2:2", [1, 1, 50, 0, 0, 0, 100], "/"),
            (&[1, 2], "1:13:1 2:21:12 2:32:2 1:12:12 2:23:2 1:31:1", [2, 2, 100, 0, 0, 66, 66], "/"),
            (&[1, 2], "1:12:12 1:12:12 1:12:12 1:12:12 1:13:1 1:12:12", [2, 2, 100, 0, 50, 16, 100], "/1"),
            (&[1, 2, 3], "1:13:13 2:21:12 3:32:23 1:12:12 2:23:23 3:31:13", [2, 3, 100, 0, 0, 0, 100], "/"),
            (&[1, 2, 3], "3:312:123 2:123:123 2:231:123", [3, 3, 100, 0, 33, 0, 66], "/2"),
            (&[1, 2, 3], "2:123:123 2:231:123 3:312:123", [3, 3, 100, 0, 33, 0, 66], "/2"),
            (&[1, 2, 3], "2:12:2 2:23:23 3:13:3 2:23:23 3:32:23", [2, 2, 66, 0, 0, 40, 60], "/"),
            (&[1, 2, 3], "3:13:13 2:21:12 3:32:23 2:12:12 2:23:23 3:31:13", [2, 3, 100, 0, 66, 0, 66], "/23"),
            (&[1, 2, 3], "2:12:12 2:12:12 2:12:12 2:12:12 3:13:13 2:12:12", [2, 3, 100, 66, 33, 0, 0], "12/2"),
        ] {
            let topic = &metadata(live, vec![topic("t", layout)]).topics["t"];
            let percents = TopicStatKind::ALL.map(|figure| topic.figures.percent(figure).unwrap());
            assert_eq!(
                [&[topic.figures.replication_factor, topic.figures.brokers][..], &percents].concat(),
                expected,
                "{layout}"
            );
            let ids = |test: fn(&BrokerPartitions) -> bool| {
                topic.shares().into_iter().filter(test).map(|share| share.broker.to_string()).collect::<String>()
            };
            assert_eq!(
                format!("{}/{}", ids(|share| share.skewed), ids(|share| share.leader_skewed)),
                skewed,
                "{layout}"
            );
        }
    }

    #[test]
    fn the_skew_limit_is_rounded_up() {
        let layout = "1:12:12 ".repeat(3) + "1:13:13";
        assert_eq!(figures(&[1, 2, 3], &layout).skewed_brokers, 1);
    }

    #[test]
    fn a_low_spread_is_flagged_only_if_a_plan_can_raise_it() {
        for (layout, expected) in [
            ("1:1:1", SeverityLevel::Fine),
            ("1:12:12", SeverityLevel::Fine),
            ("1:12:1 1:13:1", SeverityLevel::Fine),
            ("1:1:1 1:1:1", SeverityLevel::Warning),
            ("1:12:12 3:34:34", SeverityLevel::Fine),
        ] {
            assert_eq!(figures(&[1, 2, 3, 4], layout).level(TopicStatKind::Spread), expected, "{layout}");
        }
    }

    #[test]
    fn levels() {
        let level = |figure, part, whole| {
            let counts =
                TopicStats { partitions: whole, preferred: part, under_replicated: part, ..TopicStats::default() };
            counts.level(figure)
        };
        for (part, expected) in [
            (500, SeverityLevel::Critical),
            (510, SeverityLevel::Warning),
            (759, SeverityLevel::Warning),
            (760, SeverityLevel::Fine),
        ] {
            assert_eq!(level(TopicStatKind::Preferred, part, 1000), expected, "{part}");
        }
        for (part, expected) in [
            (0, SeverityLevel::Fine),
            (1, SeverityLevel::Warning),
            (339, SeverityLevel::Warning),
            (340, SeverityLevel::Critical),
        ] {
            assert_eq!(level(TopicStatKind::UnderReplicated, part, 1000), expected, "{part}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_figure_passes_100_and_loads_add_up(
            live in proptest::sample::subsequence(vec![1, 2, 3, 4, 5], 0..=5),
            partitions in proptest::collection::vec((proptest::sample::subsequence(vec![1, 2, 3, 4, 5], 1..=4), 1..=4_usize), 1..12),
        ) {
            let digits = |ids: &[i32]| ids.iter().map(i32::to_string).collect::<String>();
            let layout: Vec<_> = partitions
                .iter()
                .map(|(replicas, in_sync)| format!("{}:{}:{}", replicas[0], digits(replicas), digits(&replicas[..replicas.len().min(*in_sync)])))
                .collect();
            let metadata = metadata(&live, vec![topic("t", &layout.join(" "))]);
            let figures = metadata.topics["t"].figures;
            for figure in TopicStatKind::ALL {
                prop_assert!(figures.percent(figure) <= Some(100));
            }
            for share in metadata.topics["t"].shares() {
                prop_assert_eq!(metadata.topics["t"].share_of(share.broker), share);
            }
            prop_assert!(figures.offline <= figures.under_replicated);
            let leaders: usize = metadata.brokers.values().map(|broker| broker.load.leaders).sum();
            prop_assert_eq!(leaders + figures.offline, partitions.len());
        }
    }
}
