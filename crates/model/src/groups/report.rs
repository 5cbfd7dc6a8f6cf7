//! A group as its coordinator reports it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{BrokerId, Cause, GroupDetails, Name, SharePosition, StreamsMember};

#[derive(Debug, Clone)]
pub struct GroupReport {
    pub id: Name,
    pub kind: GroupKind,
    /// Kafka's word, such as `Stable` or `Empty`.
    pub state: Option<Name>,
    pub assignor: Option<String>,
    pub coordinator: Option<BrokerId>,
    pub members: Result<Vec<Member>, Cause>,
    /// What only share and Streams groups have.
    pub details: Option<Arc<GroupDetails>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum GroupKind {
    /// Consumers on the classic protocol, or commits made without joining.
    Classic,
    /// Consumers on the protocol of KIP-848.
    Consumer,
    Share,
    Streams,
    /// Consumers of Kafka 0.8's kind, which register and commit in ZooKeeper.
    ZooKeeper,
    /// Not consumers at all, such as Connect's workers. It holds the protocol's name.
    Other(String),
}

/// Where a group keeps its offsets. Groups in different places have nothing in common but, perhaps, their id.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum OffsetStorage {
    #[default]
    Kafka,
    ZooKeeper,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Member {
    pub id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub host: String,
    /// Partitions by topic; `None` when the assignment is in a format that we cannot read.
    pub assignment: Option<Vec<(Name, Vec<i32>)>>,
}

/// A group's committed offsets: for each topic, pairs of partition and offset.
pub type CommittedOffsets = Vec<(Name, Vec<(i32, i64)>)>;

impl GroupReport {
    pub fn store(&self) -> OffsetStorage {
        if self.kind == GroupKind::ZooKeeper { OffsetStorage::ZooKeeper } else { OffsetStorage::Kafka }
    }

    /// Drops all mention of other topics. Every member stays, since a partition's owner is an index into them. The
    /// patterns name every field, so that a new one does not compile until it is filtered or listed as visible.
    pub(crate) fn retain_topics(&mut self, keep: &dyn Fn(&str) -> bool) {
        let Self { members, details, id: _, kind: _, state: _, assignor: _, coordinator: _ } = self;
        for Member { assignment, id: _, instance_id: _, client_id: _, host: _ } in members.iter_mut().flatten() {
            if let Some(assignment) = assignment {
                assignment.retain(|(topic, _)| keep(topic));
            }
        }
        match details.as_mut().map(Arc::make_mut) {
            Some(GroupDetails::Share(topics)) => topics.retain(|(topic, _)| keep(topic)),
            // Streams tasks name subtopologies, not topics.
            Some(GroupDetails::Streams(_)) | None => {}
        }
    }

    /// The members that a share group has given a partition to. In other kinds of group, none.
    pub fn sharers<'a>(&'a self, topic: &'a str, partition: i32) -> impl Iterator<Item = &'a Member> {
        let members = self.members.iter().flatten().filter(|_| self.kind == GroupKind::Share);
        members.filter(move |member| {
            member.assignment.iter().flatten().any(|(name, ids)| **name == *topic && ids.contains(&partition))
        })
    }

    /// A share group's start offsets, which stand where other groups have commits.
    pub fn share_starts(&self) -> CommittedOffsets {
        let starts = |positions: &[SharePosition]| {
            positions.iter().filter_map(|position| Some((position.partition, position.start?))).collect()
        };
        self.share_positions().iter().map(|(topic, positions)| (topic.clone(), starts(positions))).collect()
    }

    /// Empty unless this is a share group whose positions were read.
    pub fn share_positions(&self) -> &[(Name, Vec<SharePosition>)] {
        match self.details.as_deref() {
            Some(GroupDetails::Share(topics)) => topics,
            _ => &[],
        }
    }

    pub fn share_position(&self, topic: &str, partition: i32) -> Option<&SharePosition> {
        let topics = self.share_positions();
        let (_, positions) = &topics[topics.binary_search_by(|(name, _)| (**name).cmp(topic)).ok()?];
        Some(&positions[positions.binary_search_by_key(&partition, |position| position.partition).ok()?])
    }

    /// Empty unless this is a Streams group whose members were read.
    pub fn streams_members(&self) -> &[StreamsMember] {
        match self.details.as_deref() {
            Some(GroupDetails::Streams(members)) => members,
            _ => &[],
        }
    }
}

impl OffsetStorage {
    /// CMAK's name for it, which URLs and replies carry as `type`.
    pub fn code(self) -> &'static str {
        match self {
            Self::Kafka => "KF",
            Self::ZooKeeper => "ZK",
        }
    }

    /// Reads a code in any case. None at all means Kafka.
    pub fn parse(code: Option<&str>) -> Result<Self, String> {
        let Some(code) = code.filter(|code| !code.is_empty()) else { return Ok(Self::Kafka) };
        let found = [Self::Kafka, Self::ZooKeeper].into_iter().find(|store| store.code().eq_ignore_ascii_case(code));
        found.ok_or_else(|| format!("Unknown consumer type : {code}"))
    }
}

impl GroupKind {
    pub fn label(&self) -> &str {
        match self {
            Self::Classic => "classic",
            Self::Consumer => "consumer",
            Self::Share => "share",
            Self::Streams => "streams",
            Self::ZooKeeper => "ZooKeeper",
            Self::Other(protocol) => protocol,
        }
    }

    /// Why cmak can neither save nor change the positions of a group of this kind, if it cannot.
    pub fn lacks_offsets(&self) -> Option<String> {
        match self {
            Self::Share => Some(
                "A share group keeps a state for each record, not committed offsets, so cmak can neither save nor change \
                 its positions. Use kafka-share-groups."
                    .to_owned(),
            ),
            _ if self.commits_offsets() => None,
            _ => Some(format!("A {} group has no committed offsets.", self.label())),
        }
    }

    /// Whether groups of this kind read topics and commit offsets.
    pub fn commits_offsets(&self) -> bool {
        matches!(self, Self::Classic | Self::Consumer | Self::Streams | Self::ZooKeeper)
    }
}

/// The partition of the offsets topic whose leader coordinates a group. Working it out spares us FindCoordinator,
/// which creates that topic where it is missing.
pub fn coordinator_partition(group: &str, partitions: usize) -> Option<usize> {
    let java_hash = group.encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    usize::try_from(java_hash.checked_abs().unwrap_or(0)).ok()?.checked_rem(partitions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_hash_as_java_strings_do() {
        // The hashes are 0, 99162322, -2147483648 and 1772899.
        for (group, expected) in [("", 0), ("hello", 22), ("polygenelubricants", 0), ("😀", 49)] {
            assert_eq!(coordinator_partition(group, 50), Some(expected), "{group}");
        }
        assert_eq!(coordinator_partition("hello", 0), None);
    }
}
