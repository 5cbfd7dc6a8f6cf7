//! Lag: groups' commits set against the end offsets of the same poll.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use super::{Cause, Commits, Ends, GroupReport, GroupStore, Member, Name, PartitionEnd, TopicEnds};

#[derive(Debug, Default)]
pub struct Offsets {
    /// Read after the commits, so that our own timing never puts a commit beyond its end.
    pub ends: Ends,
    /// Empty when consumer polling is off.
    pub groups: BTreeMap<Name, Group>,
    /// Why there may be more groups: no poll has had a list from every coordinator yet.
    pub missing_groups: Option<Cause>,
    /// The groups that keep their offsets in ZooKeeper. One may share its id with a group of the brokers.
    pub zk_groups: BTreeMap<Name, Group>,
    /// Why this poll could not read those. The ones that were known before stay, with nothing known of them.
    pub zk_groups_error: Option<Cause>,
    /// Set until a poll has read them.
    pub zk_groups_missing: bool,
}

#[derive(Debug, Clone)]
pub struct Group {
    pub report: GroupReport,
    /// The topics on which it has a commit or an assignment, by name.
    pub topics: Vec<GroupTopic>,
    pub total: LagTotal,
    /// Why its commits could not be read.
    pub commits_error: Option<Cause>,
}

#[derive(Debug, Clone)]
pub struct GroupTopic {
    pub name: Name,
    pub total: LagTotal,
    /// The share of the topic's partitions that have an owner, rounded down.
    pub covered_percent: Option<usize>,
    /// By ascending partition.
    positions: Vec<Position>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Position {
    partition: i32,
    committed: Option<i64>,
    /// An index into the group's members.
    owner: Option<usize>,
}

/// A sum of lag that knows how complete it is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct LagTotal {
    pub sum: i64,
    /// The partitions in the sum.
    pub counted: usize,
    /// Partitions whose commit or end could not be read.
    pub unknown: usize,
    /// Partitions whose commit lies beyond the end. They stay out of the sum, which they would wrongly lower.
    pub beyond_end: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Lag {
    Behind(i64),
    /// The commit is this many records past the end: the log was truncated or made anew, or the commit is wrong.
    BeyondEnd(i64),
    NoCommit,
    Unknown(Cause),
}

/// One row of a group's table.
#[derive(Debug)]
pub struct PartitionLag<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub committed: Option<i64>,
    pub end: Option<i64>,
    pub lag: Lag,
    pub owner: Option<&'a Member>,
}

impl Offsets {
    /// The brokers' groups by id, and then ZooKeeper's.
    pub fn all_groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.values().chain(self.zk_groups.values())
    }

    pub fn group(&self, store: GroupStore, id: &str) -> Option<&Group> {
        match store {
            GroupStore::Kafka => self.groups.get(id),
            GroupStore::ZooKeeper => self.zk_groups.get(id),
        }
    }

    /// Adds a group to those of its kind.
    pub fn add(&mut self, group: Group) {
        let groups = if group.report.store() == GroupStore::Kafka { &mut self.groups } else { &mut self.zk_groups };
        groups.insert(group.report.id.clone(), group);
    }

    /// The groups that read a topic, in the order of [`Offsets::all_groups`].
    pub fn groups_of<'a>(&'a self, topic: &'a str) -> impl Iterator<Item = (&'a Group, &'a GroupTopic)> {
        self.all_groups().filter_map(move |group| Some((group, group.topic(topic)?)))
    }

    /// A copy with only the topics and groups that are accepted, whose totals count nothing else.
    pub fn limited(&self, topic: &dyn Fn(&str) -> bool, group: &dyn Fn(&str) -> bool) -> Self {
        let ends = self.ends.topics.iter().filter(|(name, _)| topic(name)).map(|(name, ends)| {
            let partitions = ends.partitions.iter().map(|end| PartitionEnd { end: end.end.clone(), ..*end });
            (name.clone(), TopicEnds { partitions: partitions.collect(), ..*ends })
        });
        let groups = |groups: &BTreeMap<Name, Group>| {
            groups.iter().filter(|(id, _)| group(id)).map(|(id, whole)| (id.clone(), whole.limited(topic))).collect()
        };
        Self {
            ends: Ends { topics: ends.collect() },
            groups: groups(&self.groups),
            missing_groups: self.missing_groups.clone(),
            zk_groups: groups(&self.zk_groups),
            zk_groups_error: self.zk_groups_error.clone(),
            zk_groups_missing: self.zk_groups_missing,
        }
    }
}

impl Group {
    /// When the commits could not be read, the group keeps the topics of `previous`, with their lag unknown: old
    /// commits set against new ends would show a lag that is not there.
    pub fn new(report: GroupReport, commits: Result<Commits, Cause>, ends: &Ends, previous: Option<&Self>) -> Self {
        let mut topics = BTreeMap::<Name, BTreeMap<i32, Position>>::new();
        let commits_error = commits.as_ref().err().cloned();
        for (topic, offsets) in commits.unwrap_or_default() {
            let positions = offsets
                .into_iter()
                .map(|(partition, offset)| (partition, Position { partition, committed: Some(offset), owner: None }));
            topics.entry(topic).or_default().extend(positions);
        }
        for topic in previous.filter(|_| commits_error.is_some()).into_iter().flat_map(|group| &group.topics) {
            topics.entry(topic.name.clone()).or_default();
        }
        for (index, member) in report.members.iter().flatten().enumerate() {
            for (topic, partitions) in member.assignment.iter().flatten() {
                for &partition in partitions {
                    let positions = topics.entry(topic.clone()).or_default();
                    positions.entry(partition).or_insert(Position { partition, ..Position::default() }).owner =
                        Some(index);
                }
            }
        }
        let topic = |(name, positions): (Name, BTreeMap<i32, Position>)| GroupTopic {
            name,
            total: LagTotal::default(),
            covered_percent: None,
            positions: positions.into_values().collect(),
        };
        let mut group =
            Self { report, topics: topics.into_iter().map(topic).collect(), total: LagTotal::default(), commits_error };
        for index in 0..group.topics.len() {
            let (total, covered_percent) = group.summarise(&group.topics[index].name, ends);
            group.total += total;
            (group.topics[index].total, group.topics[index].covered_percent) = (total, covered_percent);
        }
        group
    }

    /// Every member stays, since owners are indexes into them.
    fn limited(&self, sees: &dyn Fn(&str) -> bool) -> Self {
        let mut report = self.report.clone();
        for assignment in report.members.iter_mut().flatten().filter_map(|member| member.assignment.as_mut()) {
            assignment.retain(|(topic, _)| sees(topic));
        }
        let topics: Vec<_> = self.topics.iter().filter(|topic| sees(&topic.name)).cloned().collect();
        let mut total = LagTotal::default();
        topics.iter().for_each(|topic| total += topic.total);
        Self { report, topics, total, commits_error: self.commits_error.clone() }
    }

    pub fn topic(&self, name: &str) -> Option<&GroupTopic> {
        self.topics.binary_search_by(|topic| (*topic.name).cmp(name)).ok().map(|index| &self.topics[index])
    }

    /// A row for every partition of the topic, also those on which the group has neither commit nor owner.
    pub fn partitions<'a>(&'a self, topic: &'a str, ends: &Ends) -> Vec<PartitionLag<'a>> {
        let positions = self.topic(topic).map_or(&[][..], |topic| &topic.positions);
        let ends = ends.topics.get(topic);
        let known = ends.iter().flat_map(|ends| &ends.partitions).map(|end| end.partition);
        let ids: BTreeSet<_> = known.chain(positions.iter().map(|position| position.partition)).collect();
        let row = |partition: i32| {
            let index = positions.binary_search_by_key(&partition, |position| position.partition);
            let Position { committed, owner, .. } = index.map(|index| positions[index]).unwrap_or_default();
            let end = ends.and_then(|ends| ends.partition(partition)).map(|end| end.end.as_ref().map(|end| end.offset));
            let lag = match (&self.commits_error, committed, end) {
                (Some(cause), ..) | (_, Some(_), Some(Err(cause))) => Lag::Unknown(cause.clone()),
                (_, None, _) => Lag::NoCommit,
                (_, Some(_), None) => Lag::Unknown("the partition is not in the cluster's metadata".into()),
                (_, Some(committed), Some(Ok(end))) if committed > end => Lag::BeyondEnd(committed - end),
                (_, Some(committed), Some(Ok(end))) => Lag::Behind(end - committed),
            };
            let owner = owner.and_then(|index| self.report.members.as_ref().ok()?.get(index));
            PartitionLag { topic, partition, committed, end: end.and_then(Result::ok), lag, owner }
        };
        ids.into_iter().map(row).collect()
    }

    /// The coverage of the topic that has least.
    pub fn least_covered_percent(&self) -> Option<usize> {
        self.topics.iter().filter_map(|topic| topic.covered_percent).min()
    }

    pub fn has_unknown_lag(&self) -> bool {
        self.commits_error.is_some() || self.total.unknown > 0
    }

    /// Whether a partition with no owner in [`Group::partitions`] truly has none.
    pub fn owners_are_known(&self) -> bool {
        self.report.members.as_ref().is_ok_and(|members| members.iter().all(|member| member.assignment.is_some()))
    }

    /// The total lag on one topic, and the share of its partitions that have an owner.
    pub fn summarise(&self, topic: &str, ends: &Ends) -> (LagTotal, Option<usize>) {
        let rows = self.partitions(topic, ends);
        let mut total = LagTotal::default();
        for row in &rows {
            total += LagTotal::from(&row.lag);
        }
        let owned = rows.iter().filter(|row| row.owner.is_some()).count();
        (total, (100 * owned).checked_div(rows.len()).filter(|_| self.owners_are_known()))
    }
}

impl Lag {
    /// The figure that Kafka's own tool prints: end less commit, which is negative beyond the end.
    pub fn figure(&self) -> Option<i64> {
        match *self {
            Self::Behind(records) => Some(records),
            Self::BeyondEnd(records) => Some(-records),
            Self::NoCommit | Self::Unknown(_) => None,
        }
    }
}

impl LagTotal {
    /// The sum, unless part of it is unknown or there was nothing to add up.
    pub fn exact(&self) -> Option<i64> {
        (self.unknown == 0 && self.counted > 0).then_some(self.sum)
    }
}

impl From<&Lag> for LagTotal {
    fn from(lag: &Lag) -> Self {
        match *lag {
            Lag::Behind(sum) => Self { sum, counted: 1, ..Self::default() },
            Lag::BeyondEnd(_) => Self { beyond_end: 1, ..Self::default() },
            Lag::Unknown(_) => Self { unknown: 1, ..Self::default() },
            Lag::NoCommit => Self::default(),
        }
    }
}

impl AddAssign for LagTotal {
    fn add_assign(&mut self, other: Self) {
        self.sum = self.sum.saturating_add(other.sum);
        self.counted += other.counted;
        self.unknown += other.unknown;
        self.beyond_end += other.beyond_end;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;
    use crate::model::fixtures::topic;
    use crate::model::{End, GroupKind};

    fn ends(offsets: &[Option<i64>]) -> Ends {
        let read = offsets
            .iter()
            .map(|offset| offset.map(|offset| End { offset, at: Instant::now() }).ok_or("no leader".into()));
        Ends { topics: [("t".into(), TopicEnds::new(&topic("t", &"1:1:1 ".repeat(offsets.len())), read, None))].into() }
    }

    fn report(assignment: Option<Vec<i32>>) -> GroupReport {
        let assignment = assignment.map(|partitions| vec![("t".into(), partitions)]);
        let member = Member { id: "m".into(), instance_id: None, client_id: "c".into(), host: "/h".into(), assignment };
        GroupReport {
            id: "g".into(),
            kind: GroupKind::Classic,
            state: None,
            assignor: None,
            details: None,
            coordinator: Some(1),
            members: Ok(vec![member]),
        }
    }

    fn group(commits: &[(i32, i64)], ends: &Ends) -> Group {
        Group::new(report(Some(vec![1])), Ok(vec![("t".into(), commits.to_vec())]), ends, None)
    }

    #[test]
    fn each_partition_has_a_lag_or_a_reason() {
        let ends = ends(&[Some(100), Some(5), Some(7), None, None]);
        let group = group(&[(0, 40), (2, i64::MAX), (3, 1), (9, 1)], &ends);
        let lags: Vec<_> = group.partitions("t", &ends).into_iter().map(|row| row.lag).collect();
        let missing = Lag::Unknown("the partition is not in the cluster's metadata".into());
        let no_leader = Lag::Unknown("no leader".into());
        assert_eq!(
            lags,
            [Lag::Behind(60), Lag::NoCommit, Lag::BeyondEnd(i64::MAX - 7), no_leader, Lag::NoCommit, missing]
        );
        assert_eq!(group.total, LagTotal { sum: 60, counted: 1, unknown: 2, beyond_end: 1 });
        assert_eq!(group.topics[0].covered_percent, Some(16));
    }

    #[test]
    fn totals() {
        let ends = ends(&[Some(10), Some(10), None]);
        for (what, commits, expected) in [
            ("caught up", &[(0, 10), (1, 10)][..], Some(0)),
            ("a commit beyond the end does not lower the sum", &[(0, 4), (1, 15)], Some(6)),
            ("a commit beyond the end is not caught up", &[(1, 15)], None),
            ("an end is unknown", &[(0, 4), (2, 1)], None),
            ("no commits", &[], None),
        ] {
            assert_eq!(group(commits, &ends).total.exact(), expected, "{what}");
        }
    }

    #[test]
    fn a_limited_copy_holds_nothing_of_what_is_hidden() {
        let ends = ends(&[Some(10), Some(10)]);
        let groups: BTreeMap<_, _> = [("g".into(), group(&[(0, 4)], &ends))].into();
        let whole = Offsets { ends, zk_groups: groups.clone(), groups, ..Offsets::default() };
        let totals = |offsets: &Offsets| offsets.all_groups().map(|group| group.total.exact()).collect::<Vec<_>>();
        assert_eq!(totals(&whole.limited(&|_| true, &|_| true)), [Some(6), Some(6)]);
        assert_eq!(totals(&whole.limited(&|_| true, &|_| false)), []);
        let without_topic = whole.limited(&|_| false, &|_| true);
        assert_eq!(totals(&without_topic), [None, None]);
        assert!(!format!("{without_topic:?}").contains("\"t\""));
    }

    #[test]
    fn unread_commits_keep_the_topics_and_make_lag_unknown() {
        let ends = ends(&[Some(10), Some(10)]);
        let before = group(&[(0, 4)], &ends);
        let now = Group::new(report(None), Err("down".into()), &ends, Some(&before));
        assert_eq!(now.topics.len(), 1);
        assert_eq!(now.total, LagTotal { unknown: 2, ..LagTotal::default() });
        assert_eq!(now.topics[0].covered_percent, None, "an unreadable assignment is not an empty one");
    }
}
