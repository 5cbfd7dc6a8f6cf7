//! A change to a group's committed offsets, worked out in full before anything is written.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Name, OffsetStorage, PartitionId, TopicId, content_version};

/// An offset for each of some partitions.
pub type PartitionOffsets = BTreeMap<PartitionId, i64>;

/// The text that a client committed with each offset. A partition without any is left out.
pub type CommitMetadata = BTreeMap<PartitionId, String>;

/// It is stored as JSON, so a field that is added later needs a default.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OffsetChange {
    pub group: String,
    #[serde(default)]
    pub store: OffsetStorage,
    pub kind: OffsetChangeKind,
    /// Such as "Reset to the earliest offset".
    pub summary: String,
    /// What was left out or deserves a second look, in a sentence each.
    pub notes: Vec<String>,
    pub cluster_id: Option<String>,
    pub topic_ids: BTreeMap<Name, Option<TopicId>>,
    /// A hash of all the group's commits, also those that the change leaves alone.
    pub commits_version: i32,
    pub moves: Vec<OffsetMove>,
    /// Set for a fail-over, where the group's commits on another cluster show what it has read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fail_over: Option<OffsetChangeImpact>,
    /// For a reset to a time, in milliseconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reset_time: Option<i64>,
}

/// How many records a group would read again, and how many it would skip. `None` is not known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OffsetChangeImpact {
    pub read_again: Option<i64>,
    pub skipped: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum OffsetChangeKind {
    Reset,
    DeleteOffsets,
    DeleteGroup,
}

/// One partition's commit before and after. `None` is no commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OffsetMove {
    pub topic: Name,
    pub partition: i32,
    pub before: Option<i64>,
    pub after: Option<i64>,
    /// The offset that was asked for, which `after` differs from if it lay outside the log.
    pub asked: Option<i64>,
    /// Not read for a commit that is removed.
    pub log: Option<LogRange>,
    /// The text that a client committed with `before`. Kafka Streams keeps its stream time there.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub metadata_before: String,
    /// The text to commit with `after`. Only an undo has any.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub metadata_after: String,
}

/// A partition's first offset, and the offset that its next record will get.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogRange {
    pub start: i64,
    pub end: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OutOfRange {
    BeforeStart,
    BeyondEnd,
}

/// Where a reset takes each partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResetTarget {
    Earliest,
    Latest,
    /// The first record at or after this time, or the end if there is none.
    Time(Timestamp),
    Offset(i64),
    Shift(i64),
}

impl OffsetChange {
    /// Why the change no longer starts from the group's commits, if it does not.
    pub fn changed_commit(&self, commits: &PartitionOffsets) -> Option<String> {
        let shown = |offset: Option<i64>| offset.map_or("none".to_owned(), |offset| offset.to_string());
        for row in &self.moves {
            let now = commits.get(&row.id()).copied();
            if now != row.before {
                return Some(format!("The commit on {} ({}, now {})", row.id(), shown(row.before), shown(now)));
            }
        }
        // A running group may drop the offsets of a topic that it has left, while its other commits move on.
        let others_moved =
            self.kind != OffsetChangeKind::DeleteOffsets && commits_version(commits) != self.commits_version;
        others_moved.then(|| "Another of the group's commits".to_owned())
    }

    /// As [`OffsetChange::changed_commit`], for the metadata of the commits that it alters.
    pub fn changed_metadata(&self, metadata: &CommitMetadata) -> Option<String> {
        let now = |row: &OffsetMove| metadata.get(&row.id()).map_or("", String::as_str);
        let changed = self.altered().find(|row| now(row) != row.metadata_before)?;
        Some(format!("The metadata of the commit on {}", changed.id()))
    }

    pub fn topics(&self) -> impl Iterator<Item = &str> {
        self.topic_ids.keys().map(|name| &**name)
    }

    /// The partitions whose commit it alters.
    pub fn altered(&self) -> impl Iterator<Item = &OffsetMove> {
        self.moves.iter().filter(|row| row.is_altered())
    }

    /// What the group would read again and skip, counting each offset as one record.
    pub fn replay(&self) -> OffsetChangeImpact {
        let distances = self.moves.iter().filter_map(|row| {
            let log = row.log?;
            Some(log.nearest(row.after?) - log.nearest(row.before?))
        });
        self.fail_over.unwrap_or_else(|| OffsetChangeImpact::of(distances))
    }
}

impl OffsetChangeImpact {
    /// For a group that has read each partition up to an offset, and resumes where `moves` put it or else at `commits`.
    pub fn after_fail_over(read_up_to: &PartitionOffsets, moves: &[OffsetMove], commits: &PartitionOffsets) -> Self {
        let moves: BTreeMap<_, _> = moves.iter().map(|row| (row.id(), row)).collect();
        Self::of(read_up_to.iter().filter_map(|(id, &read)| match moves.get(id) {
            // What lies beyond the replica's end has yet to be copied, and is then read again too.
            Some(row) => Some(row.after? - read.max(row.log?.start)),
            None => Some(commits.get(id)?.saturating_sub(read)),
        }))
    }

    /// A distance below 0 goes back.
    fn of(distances: impl Iterator<Item = i64>) -> Self {
        let mut back = 0_i64;
        let mut ahead = 0_i64;
        for distance in distances {
            back = back.saturating_sub(distance.min(0));
            ahead = ahead.saturating_add(distance.max(0));
        }
        Self { read_again: Some(back), skipped: Some(ahead) }
    }
}

impl OffsetMove {
    /// As Kafka's own tool does, it takes the nearest end of the log in place of an offset outside it.
    pub fn within(id: &PartitionId, before: Option<i64>, asked: i64, log: LogRange) -> Self {
        Self { after: Some(log.nearest(asked)), asked: Some(asked), log: Some(log), ..Self::removal(id, before) }
    }

    pub fn removal(id: &PartitionId, before: Option<i64>) -> Self {
        Self {
            topic: id.topic.clone(),
            partition: id.partition,
            before,
            after: None,
            asked: None,
            log: None,
            metadata_before: String::new(),
            metadata_after: String::new(),
        }
    }

    /// A commit that keeps its offset is written only to give it its metadata back.
    pub fn is_altered(&self) -> bool {
        let restores_metadata = !self.metadata_after.is_empty() && self.metadata_after != self.metadata_before;
        self.before != self.after || restores_metadata
    }

    pub fn id(&self) -> PartitionId {
        PartitionId { topic: self.topic.clone(), partition: self.partition }
    }

    pub fn outside(&self) -> Option<OutOfRange> {
        self.log?.outside(self.asked?)
    }
}

impl LogRange {
    pub fn nearest(self, offset: i64) -> i64 {
        // The two ends are read one after the other, so retention may have taken the start past the end.
        offset.min(self.end).max(self.start)
    }

    pub fn outside(self, offset: i64) -> Option<OutOfRange> {
        match self.nearest(offset) {
            nearest if nearest > offset => Some(OutOfRange::BeforeStart),
            nearest if nearest < offset => Some(OutOfRange::BeyondEnd),
            _ => None,
        }
    }
}

impl ResetTarget {
    pub const KINDS: [&str; 5] = ["earliest", "latest", "time", "offset", "shift"];

    /// Reads one of [`ResetTarget::KINDS`] with the value that it takes.
    pub fn parse(kind: &str, value: &str) -> Result<Self, String> {
        let value = value.trim();
        match kind {
            "earliest" | "latest" if !value.is_empty() => Err(format!("A reset to {kind} takes no value")),
            "earliest" => Ok(Self::Earliest),
            "latest" => Ok(Self::Latest),
            "time" => parse_time(value).map(Self::Time).ok_or_else(|| {
                "Must be a time such as 2026-01-31 14:00 (UTC) or 2026-01-31T14:00+01:00, or milliseconds since 1970"
                    .to_owned()
            }),
            "offset" => match value.parse::<i64>() {
                Ok(offset) if offset >= 0 => Ok(Self::Offset(offset)),
                _ => Err("Must be a whole number, 0 or more".to_owned()),
            },
            "shift" => {
                value.parse().map(Self::Shift).map_err(|_| "Must be a whole number; below 0 goes back".to_owned())
            }
            _ => Err(format!("The target must be one of {}", Self::KINDS.join(", "))),
        }
    }

    /// The offset that it asks for; `None` where there is no commit to shift. `at_time` is the leader's answer.
    pub fn requested_offset(self, before: Option<i64>, log: LogRange, at_time: Option<i64>) -> Option<i64> {
        match self {
            Self::Earliest => Some(log.start),
            Self::Latest => Some(log.nearest(log.end)),
            Self::Time(_) => Some(log.nearest(at_time.unwrap_or(log.end))),
            Self::Offset(offset) => Some(offset),
            Self::Shift(by) => Some(before?.saturating_add(by)),
        }
    }

    pub fn summary(self) -> String {
        match self {
            Self::Earliest => "Reset to the earliest offset".to_owned(),
            Self::Latest => "Reset to the latest offset".to_owned(),
            Self::Time(time) => format!("Reset to {}", time.strftime("%Y-%m-%d %H:%M:%S%.f UTC")),
            Self::Offset(offset) => format!("Reset to offset {offset}"),
            Self::Shift(by) => format!("Shift by {by:+}"),
        }
    }
}

pub fn commits_version(commits: &PartitionOffsets) -> i32 {
    let fields: Vec<_> = commits.iter().map(|(id, offset)| format!("{id}={offset}")).collect();
    content_version(fields.iter().map(String::as_bytes))
}

/// What must be typed to delete a group: its id, as far as a text field can hold it.
pub fn confirmation_for(group: &str) -> String {
    let typeable = group.replace(char::is_control, "");
    match typeable.trim() {
        "" => "blank".to_owned(),
        text => text.to_owned(),
    }
}

fn parse_time(text: &str) -> Option<Timestamp> {
    // A smaller number is most likely seconds, which read as milliseconds would replay the whole log.
    const MIN_MILLISECONDS: i64 = 100_000_000_000;
    if let Ok(number) = text.parse::<i64>() {
        return Timestamp::from_millisecond(number).ok().filter(|_| number >= MIN_MILLISECONDS);
    }
    let text = text.trim_end_matches("UTC").trim_end();
    // A zone's name without an offset would be silently ignored.
    let in_utc = || {
        let time = text.parse::<jiff::civil::DateTime>().ok().filter(|_| !text.contains('['))?;
        jiff::tz::Offset::UTC.to_timestamp(time).ok()
    };
    text.parse().ok().or_else(in_utc).filter(|time| time.as_millisecond() >= 0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fixtures::seeded;

    const LOG: LogRange = LogRange { start: 10, end: 50 };

    #[test]
    fn times_are_utc_unless_they_say_otherwise() {
        let expected = Some(1_769_868_000_000);
        for text in [
            "2026-01-31 14:00",
            "2026-01-31T14:00:00.000",
            "2026-01-31T15:00+01:00",
            "2026-01-31 14:00:00 UTC",
            "1769868000000",
        ] {
            assert_eq!(parse_time(text).map(Timestamp::as_millisecond), expected, "{text}");
        }
        for text in ["", "1769868000", "31/01/2026", "1969-12-31 00:00", "-1", "2026-01-31T14:00[Asia/Tokyo]"] {
            assert_eq!(parse_time(text), None, "{text}");
        }
    }

    #[test]
    fn a_target_outside_the_log_is_marked_and_brought_inside() {
        for (target, expected) in [
            (ResetTarget::Earliest, (10, None)),
            (ResetTarget::Latest, (50, None)),
            (ResetTarget::Time(Timestamp::MAX), (50, None)),
            (ResetTarget::Offset(9), (10, Some(OutOfRange::BeforeStart))),
            (ResetTarget::Offset(50), (50, None)),
            (ResetTarget::Shift(-5), (15, None)),
            (ResetTarget::Shift(i64::MAX), (50, Some(OutOfRange::BeyondEnd))),
        ] {
            let asked = target.requested_offset(Some(20), LOG, None).unwrap();
            let row = OffsetMove::within(&PartitionId::new("t", 0), Some(20), asked, LOG);
            assert_eq!((row.after.unwrap(), row.outside()), expected, "{target:?}");
        }
        assert_eq!(ResetTarget::Shift(1).requested_offset(None, LOG, None), None);
    }

    #[test]
    fn a_change_that_was_stored_without_a_place_is_of_a_group_in_kafka() {
        let json = r#"{"group":"g","kind":"Reset","summary":"s","notes":[],"cluster_id":null,"topic_ids":{"t":null},
            "commits_version":1,"moves":[{"topic":"t","partition":0,"before":1,"after":2,"asked":2,"log":null}]}"#;
        assert_eq!(serde_json::from_str::<OffsetChange>(json).unwrap().store, OffsetStorage::Kafka);
    }

    #[test]
    fn a_commit_that_keeps_its_offset_is_written_only_to_restore_its_metadata() {
        let is_altered = |before: &str, after: &str| {
            let row = OffsetMove::within(&PartitionId::new("t", 0), Some(20), 20, LOG);
            OffsetMove { metadata_before: before.to_owned(), metadata_after: after.to_owned(), ..row }.is_altered()
        };
        assert!(is_altered("", "old"));
        assert!(is_altered("new", "old"));
        assert!(!is_altered("old", "old"));
        assert!(!is_altered("old", ""));
    }

    #[test]
    fn a_fail_over_reads_again_what_is_still_to_be_copied_but_not_what_is_deleted() {
        let id = PartitionId::new("t", 0);
        for (resume, read, expected) in [(20, 45, 25), (20, 80, 60), (0, 5, 0)] {
            let moves = [OffsetMove::within(&id, None, resume, LOG)];
            let replay =
                OffsetChangeImpact::after_fail_over(&[(id.clone(), read)].into(), &moves, &PartitionOffsets::new());
            assert_eq!(replay, OffsetChangeImpact { read_again: Some(expected), skipped: Some(0) }, "{resume} {read}");
        }
    }

    #[test]
    fn any_id_can_be_confirmed() {
        assert_eq!(["a/b", " a\nb ", "", "\t"].map(confirmation_for), ["a/b", "ab", "blank", "blank"]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_shift_ends_inside_the_log(before in 0..i64::MAX, by: i64, start in 0..1000_i64, length in 0..1000_i64) {
            let log = LogRange { start, end: start + length };
            let asked = ResetTarget::Shift(by).requested_offset(Some(before), log, None).unwrap();
            let row = OffsetMove::within(&PartitionId::new("t", 0), Some(before), asked, log);
            prop_assert!((log.start..=log.end).contains(&row.after.unwrap()));
            prop_assert_eq!(row.outside().is_none(), row.after == Some(asked));
        }
    }
}
