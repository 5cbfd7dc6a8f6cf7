//! All that one lag poll read: the end offsets, and every group.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::OnceLock;
use std::time::{Instant, SystemTime};

use crate::{Cause, ClockJump, Group, GroupTopic, LagPoll, LogEndOffsets, Name, OffsetStorage};

#[derive(Debug, Default)]
pub struct OffsetsSnapshot {
    /// Read after the commits, so that our own timing never puts a commit beyond its end.
    pub ends: LogEndOffsets,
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
    pub readers: GroupsByTopic,
    /// Since when the cluster has been polled with no long break, by this run and those before.
    pub watched_since: Option<SystemTime>,
    /// Some of what the last run saved has yet to be restored, so these offsets must not replace it.
    pub is_resuming: bool,
    /// The poll that read them, if one did.
    pub poll: Option<LagPoll>,
}

/// Finds the groups of a topic.
#[derive(Debug, Default)]
pub struct GroupsByTopic {
    /// The hash of a topic's name with each of its groups, by hash.
    by_hash: OnceLock<Vec<(u32, OffsetStorage, Name)>>,
    is_incomplete: OnceLock<bool>,
}

/// How many groups a cluster has.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GroupCount {
    pub known: usize,
    /// Why there may be more.
    pub missing: Option<Cause>,
}

impl OffsetsSnapshot {
    /// The brokers' groups by id, and then ZooKeeper's.
    pub fn all_groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.values().chain(self.zk_groups.values())
    }

    pub fn group_count(&self) -> GroupCount {
        let of_zookeeper = self.zk_groups_error.as_ref().filter(|_| self.zk_groups_missing);
        let missing = self.missing_groups.as_ref().or(of_zookeeper).cloned();
        GroupCount { known: self.groups.len() + self.zk_groups.len(), missing }
    }

    pub fn group(&self, store: OffsetStorage, id: &str) -> Option<&Group> {
        match store {
            OffsetStorage::Kafka => self.groups.get(id),
            OffsetStorage::ZooKeeper => self.zk_groups.get(id),
        }
    }

    /// Adds a group to those of its kind.
    pub fn add(&mut self, group: Group) {
        let groups = if group.report.store() == OffsetStorage::Kafka { &mut self.groups } else { &mut self.zk_groups };
        groups.insert(group.report.id.clone(), group);
        self.readers = GroupsByTopic::default();
    }

    /// The groups that read a topic, in the order of [`OffsetsSnapshot::all_groups`].
    pub fn groups_of<'a>(&'a self, topic: &'a str) -> impl Iterator<Item = (&'a Group, &'a GroupTopic)> {
        let readers = self.readers();
        let wanted = hash(topic);
        let from = readers.partition_point(|&(hash, ..)| hash < wanted);
        let found = readers[from..].iter().take_while(move |&&(hash, ..)| hash == wanted);
        found
            .filter_map(|(_, store, id)| self.group(*store, id))
            .filter_map(move |group| Some((group, group.topic(topic)?)))
    }

    /// Whether [`OffsetsSnapshot::groups_of`] may lack a group. One whose commits cannot be read may be on any topic.
    pub fn may_lack_readers(&self) -> bool {
        *self.readers.is_incomplete.get_or_init(|| {
            self.group_count().missing.is_some() || self.all_groups().any(|group| group.commits_error.is_some())
        })
    }

    /// Does now what the first call of [`OffsetsSnapshot::groups_of`] would have to.
    pub fn index(&self) {
        self.readers();
    }

    fn readers(&self) -> &[(u32, OffsetStorage, Name)] {
        self.readers.by_hash.get_or_init(|| {
            let mut readers = Vec::with_capacity(self.all_groups().map(|group| group.topics.len()).sum());
            for (store, groups) in [(OffsetStorage::Kafka, &self.groups), (OffsetStorage::ZooKeeper, &self.zk_groups)] {
                for (id, group) in groups {
                    readers.extend(group.topics.iter().map(|topic| (hash(&topic.name), store, id.clone())));
                }
            }
            readers.sort_by_key(|&(hash, ..)| hash);
            // Two topics of one group may have the same hash.
            readers.dedup();
            readers
        })
    }

    /// A copy with only the topics and groups that are accepted, whose totals count nothing else. It names every
    /// field, so that a new one does not compile until it is filtered or copied.
    pub fn limited(&self, topic: &dyn Fn(&str) -> bool, group: &dyn Fn(&str) -> bool) -> Self {
        let ends = self.ends.topics.iter().filter(|(name, _)| topic(name));
        let ends = ends.map(|(name, ends)| (name.clone(), ends.clone()));
        let groups = |groups: &BTreeMap<Name, Group>| {
            groups.iter().filter(|(id, _)| group(id)).map(|(id, whole)| (id.clone(), whole.limited(topic))).collect()
        };
        Self {
            ends: LogEndOffsets { topics: ends.collect() },
            groups: groups(&self.groups),
            missing_groups: self.missing_groups.clone(),
            zk_groups: groups(&self.zk_groups),
            zk_groups_error: self.zk_groups_error.clone(),
            zk_groups_missing: self.zk_groups_missing,
            readers: GroupsByTopic::default(),
            watched_since: self.watched_since,
            is_resuming: self.is_resuming,
            poll: self.poll,
        }
    }

    /// If the system's clock has been set between their poll and the moment `at`, when it shows `clock`: a copy in
    /// which everything has been quiet for as long as before.
    pub fn after_clock_jump(&self, at: Instant, clock: SystemTime) -> Option<Self> {
        let poll = self.poll?;
        let jump = ClockJump::between(poll.clock, clock, at.saturating_duration_since(poll.at))?;
        let mut watched_since = self.watched_since?;
        jump.apply(&mut watched_since);
        let moved = |time: SystemTime| {
            let mut moved = time;
            jump.apply(&mut moved);
            // A time from before a long break is an earlier run's, whose clock may have been right all along.
            moved.max(time.min(watched_since))
        };
        let mut copy = self.limited(&|_| true, &|_| true);
        copy.watched_since = Some(watched_since);
        copy.ends.topics.values_mut().for_each(|ends| ends.move_unchanged_since(moved));
        for group in copy.groups.values_mut().chain(copy.zk_groups.values_mut()) {
            group.idle_since = group.idle_since.map(moved);
        }
        Some(copy)
    }
}

fn hash(topic: &str) -> u32 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(topic) as u32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::topic;
    use crate::{EndOffsetSample, GroupKind, GroupReport, Lag, LagTotal, Member, TopicEndOffsets};

    fn ends(offsets: &[Option<i64>]) -> LogEndOffsets {
        let read = offsets.iter().map(|offset| {
            offset.map(|offset| EndOffsetSample { offset, at: Instant::now() }).ok_or("no leader".into())
        });
        LogEndOffsets {
            topics: [("t".into(), TopicEndOffsets::new(&topic("t", &"1:1:1 ".repeat(offsets.len())), read, None))]
                .into(),
        }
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

    fn group(commits: &[(i32, i64)], ends: &LogEndOffsets) -> Group {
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
        let whole = OffsetsSnapshot { ends, zk_groups: groups.clone(), groups, ..OffsetsSnapshot::default() };
        let totals =
            |offsets: &OffsetsSnapshot| offsets.all_groups().map(|group| group.total.exact()).collect::<Vec<_>>();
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
