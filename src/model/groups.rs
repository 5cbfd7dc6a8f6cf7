//! A group as its coordinator reports it.

use super::{BrokerId, Cause, Name};

#[derive(Debug, Clone)]
pub struct GroupReport {
    pub id: Name,
    pub kind: GroupKind,
    /// Kafka's word, such as `Stable` or `Empty`.
    pub state: Option<Name>,
    pub assignor: Option<String>,
    pub coordinator: Option<BrokerId>,
    pub members: Result<Vec<Member>, Cause>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum GroupKind {
    /// Consumers on the classic protocol, or commits made without joining.
    Classic,
    /// Consumers on the protocol of KIP-848.
    Consumer,
    Share,
    Streams,
    /// Not consumers at all, such as Connect's workers. It holds the protocol's name.
    Other(String),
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
pub type Commits = Vec<(Name, Vec<(i32, i64)>)>;

impl GroupKind {
    pub fn label(&self) -> &str {
        match self {
            Self::Classic => "classic",
            Self::Consumer => "consumer",
            Self::Share => "share",
            Self::Streams => "streams",
            Self::Other(protocol) => protocol,
        }
    }

    /// Whether groups of this kind read topics and commit offsets.
    pub fn commits_offsets(&self) -> bool {
        matches!(self, Self::Classic | Self::Consumer | Self::Streams)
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
