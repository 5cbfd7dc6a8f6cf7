//! The most lag that any one group has on a topic.

use cmak_model::{Group, OffsetsSnapshot};

pub struct WorstLag<'a> {
    /// `None` if no group has a lag that is known.
    pub worst: Option<(&'a Group, i64)>,
    /// Whether a group may be further behind than is known.
    pub is_partial: bool,
}

impl<'a> WorstLag<'a> {
    /// It visits only the topic's own groups, which the snapshot has an index of.
    pub fn of(offsets: &'a OffsetsSnapshot, topic: &'a str) -> Self {
        let mut lag = Self { worst: None, is_partial: offsets.may_lack_readers() };
        for (group, read) in offsets.groups_of(topic) {
            let total = read.total;
            let is_read = group.commits_error.is_none();
            lag.is_partial |= total.unknown > 0 || total.beyond_end > 0;
            if is_read && total.counted > 0 && lag.records().is_none_or(|worst| total.sum > worst) {
                lag.worst = Some((group, total.sum));
            }
        }
        lag
    }

    pub fn records(&self) -> Option<i64> {
        self.worst.map(|(_, records)| records)
    }
}
