//! A group's positions on one topic, carried from poll to poll.

use std::time::{Duration, Instant};

use super::commit_rate::{CommitMeter, CommitRate};
use super::poll::{PollInterval, millis};
use super::position::{GroupPosition, GroupTopicContext, MAX_WINDOWS};
use super::probe_requests::probe_requests;
use super::saved_group::{RestoredGroup, SavedGroupTopicState};
use super::trend::LagTrend;
use super::verdict::PartitionRules;
use crate::{
    CatchUpEstimate, LagPoll, LagStatus, LagTotal, LagVerdict, Name, PartitionEndOffset, RetentionRisk, TimeLag,
    TopicEndOffsets, content_version,
};

/// Its figures are those of [`crate::Group`], over one topic.
#[derive(Debug, Clone, Default)]
pub struct GroupTopic {
    pub name: Name,
    pub total: LagTotal,
    /// The share of the topic's partitions that have an owner, rounded down.
    pub covered_percent: Option<usize>,
    pub verdict: Option<LagVerdict>,
    pub may_be_markers: bool,
    pub effective_lag: Option<i64>,
    pub effective_lag_at_most: bool,
    pub time_lag: Option<TimeLag>,
    pub catch_up: Option<CatchUpEstimate>,
    pub retention: Option<RetentionRisk>,
    /// Whether [`crate::Group::probe_requests`] has any.
    pub needs_probes: bool,
    /// By ascending partition.
    pub(super) positions: Vec<GroupPosition>,
    /// One for each position. It is empty until a commit moves, and again after 12 windows in which none does.
    trends: Vec<LagTrend>,
    /// Tells the topic from an earlier one of its name.
    first_seen: Option<Instant>,
    /// For how long we have watched no commit move.
    quiet_ms: u32,
    /// For how long we have watched no member read it. `None` while one does.
    no_readers_ms: Option<u32>,
    commit_meter: CommitMeter,
}

#[derive(Default)]
pub(super) struct PartitionAssessment {
    pub status: LagStatus,
    pub is_held: bool,
    pub needs_probe: bool,
}

impl GroupTopic {
    pub fn status(&self) -> LagStatus {
        let &Self {
            verdict, may_be_markers, effective_lag, effective_lag_at_most, time_lag, catch_up, retention, ..
        } = self;
        LagStatus { verdict, may_be_markers, effective_lag, effective_lag_at_most, time_lag, catch_up, retention }
    }

    /// Its commits, as pairs of partition and offset.
    pub fn commits(&self) -> impl Iterator<Item = (i32, i64)> {
        self.positions.iter().filter_map(|position| Some((position.partition, position.committed()?)))
    }

    /// `None` for a while after a poll that could not tell how far its commits had advanced.
    pub fn commit_rate(&self) -> Option<CommitRate> {
        self.commit_meter.rate()
    }

    pub(super) fn new(name: Name, positions: Vec<GroupPosition>) -> Self {
        Self { name, positions, ..Self::default() }
    }

    pub(super) fn from_commits(name: Name, commits: &[(i32, i64)]) -> Self {
        let position = |&(partition, offset)| GroupPosition::new(partition, Some(offset), GroupPosition::UNOWNED);
        Self::new(name, commits.iter().map(position).collect())
    }

    /// A copy that stands in for it in a poll that could not read the commits.
    pub(super) fn carried_forward(&self) -> Self {
        let committed = self.positions.iter().filter(|position| position.has_commit());
        Self::new(self.name.clone(), committed.map(GroupPosition::carried_forward).collect())
    }

    pub(super) fn has_readers(&self) -> bool {
        self.no_readers_ms.is_none()
    }

    pub(super) fn has_owner(&self) -> bool {
        self.positions.iter().any(GroupPosition::has_owner)
    }

    /// Whether no commit has moved for a window.
    pub(super) fn is_quiet(&self, poll: &LagPoll) -> bool {
        self.quiet_ms >= poll.window_ms()
    }

    /// A partition's index in `positions`.
    pub(super) fn index_of(&self, partition: i32) -> Option<usize> {
        let usual = partition as usize;
        match self.positions.get(usual) {
            Some(position) if position.partition == partition => Some(usual),
            _ => self.positions.binary_search_by_key(&partition, |position| position.partition).ok(),
        }
    }

    pub(super) fn context<'a>(&self, ends: &'a TopicEndOffsets, poll: &'a LagPoll) -> GroupTopicContext<'a> {
        GroupTopicContext { ends, poll, has_readers: self.has_readers(), is_quiet: self.is_quiet(poll) }
    }

    /// Commits that have outlived their topic say nothing of how the group reads, so they count as long abandoned.
    pub(super) fn mark_deleted(&mut self) {
        self.no_readers_ms = Some(0);
        self.quiet_ms = u32::MAX;
    }

    /// Takes over what the polls before knew, and says whether a commit has moved. `has_readers` is `None` when the
    /// members could not be read.
    pub(super) fn update(
        &mut self,
        before: Option<(&Self, PollInterval)>,
        has_readers: Option<bool>,
        ends: &TopicEndOffsets,
        poll: &LagPoll,
    ) -> bool {
        self.first_seen = ends.first_seen();
        let Some((before, interval)) = before.filter(|(before, _)| before.first_seen == self.first_seen) else {
            self.start(has_readers, ends, poll);
            return false;
        };
        let has_moved =
            self.positions.iter().any(|position| position.has_moved_from(before.position(position.partition)));
        if let Some(offsets) = self.advance_from(before) {
            self.commit_meter = before.commit_meter.after(offsets, interval.elapsed);
        }
        let watched_ms = millis(interval.watched);
        self.quiet_ms = if has_moved { 0 } else { before.quiet_ms.saturating_add(watched_ms) };
        self.no_readers_ms = match has_readers {
            Some(true) => None,
            Some(false) => Some(before.no_readers_ms.map_or(0, |so_far| so_far.saturating_add(watched_ms))),
            None => before.no_readers_ms,
        };

        let is_long_quiet = self.quiet_ms > poll.window_ms().saturating_mul(2 * MAX_WINDOWS);
        let keeps_trends = !before.trends.is_empty() && !is_long_quiet;
        if has_moved || keeps_trends {
            self.trends = self.positions.iter().map(|position| before.trend_or_new(position.partition)).collect();
        }

        let was_long_absent = before.no_readers_ms.is_some_and(|absence| absence >= poll.window_ms() / 2);
        let readers_are_back = self.has_readers() && was_long_absent && before.is_quiet(poll);
        let context = self.context(ends, poll);
        for (index, position) in self.positions.iter_mut().enumerate() {
            let mut earlier = before.position(position.partition).copied();
            let mut trend = self.trends.get_mut(index);
            if readers_are_back {
                if let Some(earlier) = &mut earlier {
                    earlier.grant_grace_period();
                }
                if let Some(trend) = &mut trend {
                    trend.restart();
                }
            }
            position.update(earlier.as_ref(), trend, interval, context);
        }
        has_moved
    }

    /// Without a poll there is no history, and only a commit at the very end gets a verdict.
    pub(super) fn assess(&self, index: usize, ends: &TopicEndOffsets, poll: Option<&LagPoll>) -> PartitionAssessment {
        let position = &self.positions[index];
        let Some(unread) = position.unread(ends) else { return PartitionAssessment::default() };
        let Some(poll) = poll else {
            let end = ends.partition(position.partition).and_then(PartitionEndOffset::offset);
            let status = if end == position.committed() { LagStatus::CAUGHT_UP } else { LagStatus::default() };
            return PartitionAssessment { status, ..PartitionAssessment::default() };
        };
        let context = self.context(ends, poll);
        PartitionAssessment {
            status: PartitionRules { position, unread: &unread, trend: self.trends.get(index), context }.status(),
            is_held: unread.is_held(),
            needs_probe: probe_requests(position, &unread, context).next().is_some(),
        }
    }

    /// Sets its figures from those of the partitions whose commit this poll read.
    pub(super) fn assess_all(&mut self, ends: &TopicEndOffsets, poll: Option<&LagPoll>) {
        let mut status: Option<LagStatus> = None;
        for index in 0..self.positions.len() {
            if self.positions[index].committed().is_some() {
                let partition = self.assess(index, ends, poll);
                status = Some(status.map_or(partition.status, |so_far| so_far.combine(partition.status)));
                self.needs_probes |= partition.needs_probe;
            }
        }
        self.set_status(status.unwrap_or_default());
    }

    pub(super) fn set_status(&mut self, status: LagStatus) {
        self.verdict = status.verdict;
        self.may_be_markers = status.may_be_markers;
        self.effective_lag = status.effective_lag;
        self.effective_lag_at_most = status.effective_lag_at_most;
        self.time_lag = status.time_lag;
        self.catch_up = status.catch_up;
        self.retention = status.retention;
    }

    /// `None` if no position is worth saving.
    pub(super) fn save(&self, ends: &TopicEndOffsets, poll: &LagPoll) -> Option<SavedGroupTopicState> {
        let save = |(index, position): (usize, &GroupPosition)| position.save(self.trends.get(index), poll);
        let positions: Vec<_> = self.positions.iter().enumerate().filter_map(save).collect();
        if positions.is_empty() {
            return None;
        }
        Some(SavedGroupTopicState {
            topic_id: ends.topic_id,
            commits_version: commits_version(std::slice::from_ref(self)),
            quiet: self.quiet_ms,
            unattended: self.no_readers_ms,
            positions,
        })
    }

    /// Adds what an earlier run had watched, right after the first poll of this one.
    pub(super) fn restore(&mut self, restored: RestoredGroup<'_>, ends: &TopicEndOffsets, poll: &LagPoll) {
        let Some(saved) = restored.group.topics.get(&self.name).filter(|saved| saved.topic_id == ends.topic_id) else {
            return;
        };
        if saved.unattended.is_some() {
            // Members that have come back get a whole window.
            if self.has_readers() {
                return;
            }
            self.no_readers_ms = saved.unattended;
        }
        if saved.commits_version == commits_version(std::slice::from_ref(self)) {
            self.quiet_ms = saved.quiet;
        }
        let downtime = poll.clock.duration_since(restored.saved_at).unwrap_or(Duration::MAX);
        let context = self.context(ends, poll);
        for saved_position in &saved.positions {
            let Some(index) = self.index_of(saved_position.partition) else { continue };
            if let Some(trend) = self.positions[index].restore(saved_position, downtime, context) {
                self.trends.resize(self.positions.len(), LagTrend::default());
                self.trends[index] = trend;
            }
            self.positions[index].start(context);
        }
    }

    fn start(&mut self, has_readers: Option<bool>, ends: &TopicEndOffsets, poll: &LagPoll) {
        self.no_readers_ms = if has_readers == Some(false) { Some(0) } else { None };
        let context = self.context(ends, poll);
        for position in &mut self.positions {
            position.start(context);
        }
    }

    fn position(&self, partition: i32) -> Option<&GroupPosition> {
        self.index_of(partition).map(|index| &self.positions[index])
    }

    /// By how many offsets its commits have advanced. `None` if one is new, went back, or was not read both times.
    fn advance_from(&self, before: &Self) -> Option<i64> {
        let mut advance = None;
        for position in self.positions.iter().filter(|position| position.has_commit()) {
            let earlier = before.position(position.partition)?.committed()?;
            let step = position.committed()?.checked_sub(earlier).filter(|&step| step >= 0)?;
            advance = Some(step.saturating_add(advance.unwrap_or(0)));
        }
        advance
    }

    fn trend_or_new(&self, partition: i32) -> LagTrend {
        let known = self.index_of(partition).and_then(|index| self.trends.get(index));
        known.copied().unwrap_or_else(|| LagTrend::after_quiet(self.quiet_ms))
    }
}

/// Changes when a commit does. One that this poll could not read counts as it last was.
pub(super) fn commits_version(topics: &[GroupTopic]) -> i32 {
    let committed = topics.iter().flat_map(|topic| &topic.positions).filter(|position| position.has_commit());
    let numbers = committed.flat_map(|position| [i64::from(position.partition), position.offset]);
    let fields: Vec<_> = numbers.map(i64::to_be_bytes).collect();
    content_version(fields.iter().map(|field| &field[..]))
}
