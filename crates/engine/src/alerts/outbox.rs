//! The messages that one webhook has yet to take, in order, and how sending them has gone.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use cmak_model::{ClockJump, SeverityLevel};
use serde::{Deserialize, Serialize};

use super::alert::elapsed;
use super::{Alert, AlertKey, ConditionState, InnerKind};

pub const MAX_MESSAGES: usize = 100;
/// In all of an outbox's messages together.
const MAX_ITEMS: usize = 3000;
const MAX_AGE: Duration = Duration::from_hours(24);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_ASKED_PAUSE: Duration = Duration::from_mins(10);
/// How often in a row a message is offered whose content the receiver refuses, before it is set aside.
const MAX_REJECTIONS: u32 = 3;
/// How long it then waits, unless the receiver takes something else first.
const REJECTED_PAUSE: Duration = Duration::from_mins(10);
/// Rejected messages are halved until there are this many.
const MAX_PIECES: usize = 16;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Outbox {
    pub queue: VecDeque<Notification>,
    /// Those that were set aside after rejections. No later message says anything of their alerts, so they can follow it.
    pub rejected: VecDeque<Notification>,
    pub delivered: u64,
    pub dropped: u64,
    pub delivered_at: Option<SystemTime>,
    pub failing_since: Option<SystemTime>,
    /// Why the last attempt failed. It holds nothing of the webhook's URL or headers.
    pub error: Option<String>,
    pub retry_at: Option<SystemTime>,
    failures: u32,
    rejections: u32,
    /// Messages were dropped for want of room or time, so the receiver may not know all that is firing.
    has_gaps: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notification {
    /// Every attempt carries the same.
    pub id: String,
    pub cluster: String,
    pub status: NotificationStatus,
    pub at: SystemTime,
    #[serde(rename = "notes")]
    pub items: Vec<NotificationItem>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NotificationStatus {
    Resolved,
    Firing,
    Test,
}

/// What a message says of one alert.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NotificationItem {
    pub about: AlertKey,
    pub level: SeverityLevel,
    pub summary: String,
    pub since: SystemTime,
    /// The lower level at which the webhook last heard of it.
    pub was: Option<SeverityLevel>,
    /// It ends without having recovered.
    pub unwatched: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inside: Vec<InnerKind>,
    /// The webhook has not heard of this alert before.
    #[serde(default, rename = "first")]
    pub is_first: bool,
}

/// Why a message was not delivered.
#[derive(Debug, Clone, Default)]
pub struct DeliveryFailure {
    pub cause: String,
    /// The receiver refuses this content, and may take another.
    pub is_final: bool,
    pub retry_after: Option<Duration>,
    /// How many of the message's first alerts were taken, by a receiver that takes one in each request.
    pub taken: usize,
}

impl Outbox {
    pub fn is_ready(&self, now: SystemTime) -> bool {
        self.retry_at.is_none_or(|at| at <= now || elapsed(now, at) > LONGEST_ASKED_PAUSE)
    }

    /// How many messages the receiver has yet to take.
    pub fn waiting(&self) -> usize {
        self.queue.len() + self.rejected.len()
    }

    /// The oldest are dropped when there is no room.
    pub(super) fn push(&mut self, message: Notification) {
        self.rejected.retain_mut(|earlier| earlier.drop_superseded(&message));
        self.queue.push_back(message);
        let items = |outbox: &Self| {
            outbox.queue.iter().chain(&outbox.rejected).map(|message| message.items.len()).sum::<usize>()
        };
        while self.waiting() > MAX_MESSAGES || self.waiting() > 1 && items(self) > MAX_ITEMS {
            self.drop_oldest();
        }
    }

    /// The messages that wait, the oldest first. Call [`Outbox::drop_empty`] after taking alerts out of them.
    pub(super) fn messages_mut(&mut self) -> impl Iterator<Item = &mut Notification> {
        self.rejected.iter_mut().chain(&mut self.queue)
    }

    pub(super) fn drop_empty(&mut self) {
        if self.queue.front().is_some_and(|first| first.items.is_empty()) {
            self.rejections = 0;
        }
        self.queue.retain(|message| !message.items.is_empty());
        self.rejected.retain(|message| !message.items.is_empty());
    }

    /// Returns whether it queued any.
    pub(super) fn requeue_rejected_if_due(&mut self, now: SystemTime) -> bool {
        let is_due = self.retry_at.is_none_or(|last_try| elapsed(last_try, now) >= REJECTED_PAUSE);
        is_due && self.queue.is_empty() && self.requeue_rejected()
    }

    /// Each is offered in halves, since it may be too large, or hold one alert that the receiver will not have.
    fn requeue_rejected(&mut self) -> bool {
        let has_any = !self.rejected.is_empty();
        while let Some(mut message) = self.rejected.pop_front() {
            if message.items.len() > 1 && self.waiting() + 1 < MAX_PIECES {
                let second_half = message.items.split_off(message.items.len() / 2);
                for items in [message.items, second_half] {
                    self.queue.push_back(Notification::new(&message.cluster, message.status, items, message.at));
                }
            } else {
                self.queue.push_back(message);
            }
        }
        has_any
    }

    pub(super) fn follow_clock(&mut self, jump: ClockJump) {
        for time in [&mut self.delivered_at, &mut self.failing_since, &mut self.retry_at].into_iter().flatten() {
            jump.apply(time);
        }
        for message in self.queue.iter_mut().chain(&mut self.rejected) {
            jump.apply(&mut message.at);
            message.items.iter_mut().for_each(|item| jump.apply(&mut item.since));
        }
    }

    /// Returns whether it dropped any.
    pub(super) fn expire(&mut self, now: SystemTime) -> bool {
        let before = self.dropped;
        // The last one stays, since its delivery is what shows that the receiver is back.
        while self.waiting() > 1
            && self.rejected.front().or(self.queue.front()).is_some_and(|message| elapsed(message.at, now) > MAX_AGE)
        {
            self.drop_oldest();
        }
        self.dropped != before
    }

    /// Returns whether the receiver is back after a gap, and should now hear all that is firing.
    pub(super) fn record_delivery(
        &mut self,
        message: &str,
        outcome: Result<(), DeliveryFailure>,
        now: SystemTime,
    ) -> bool {
        let is_first = self.queue.front().is_some_and(|first| first.id == message);
        let Err(failure) = outcome else {
            if is_first {
                self.queue.pop_front();
                self.delivered += 1;
            }
            self.delivered_at = Some(now);
            self.failing_since = None;
            self.error = None;
            self.retry_at = None;
            self.failures = 0;
            self.rejections = 0;
            if !self.queue.is_empty() {
                return false;
            }
            self.requeue_rejected();
            return std::mem::take(&mut self.has_gaps);
        };
        if let Some(first) = self.queue.front_mut().filter(|_| is_first) {
            first.items.drain(..failure.taken.min(first.items.len()));
        }
        let pause = Duration::from_secs(1 << self.failures.min(10)).min(LONGEST_PAUSE);
        let asked_pause = failure.retry_after.unwrap_or_default().min(LONGEST_ASKED_PAUSE);
        self.retry_at = Some(now + pause.max(asked_pause));
        self.failures = self.failures.saturating_add(1);
        self.failing_since.get_or_insert(now);
        self.error = Some(failure.cause);
        if is_first && failure.is_final {
            self.rejections += 1;
        }
        if let Some(mut message) = self.queue.pop_front_if(|_| self.rejections >= MAX_REJECTIONS) {
            if self.queue.iter().all(|later| message.drop_superseded(later)) {
                self.rejected.push_back(message);
            }
            self.rejections = 0;
            self.failures = 0;
        }
        false
    }

    fn drop_oldest(&mut self) {
        if self.rejected.pop_front().is_none() {
            self.queue.pop_front();
            self.rejections = 0;
        }
        self.dropped += 1;
        self.has_gaps = true;
    }
}

impl Notification {
    pub fn new(cluster: &str, status: NotificationStatus, items: Vec<NotificationItem>, at: SystemTime) -> Self {
        Self { id: format!("{:016x}", fastrand::u64(..)), cluster: cluster.to_owned(), status, at, items }
    }

    /// Drops what a later message makes outdated, and says whether anything is left.
    fn drop_superseded(&mut self, later: &Self) -> bool {
        if self.cluster == later.cluster {
            self.items.retain(|item| later.items.iter().all(|other| other.about != item.about));
        }
        !self.items.is_empty()
    }
}

impl NotificationItem {
    pub(super) fn of(alert: &Alert, level: SeverityLevel) -> Self {
        Self {
            about: alert.about.clone(),
            level,
            summary: alert.summary.clone(),
            since: alert.since,
            was: None,
            unwatched: alert.seen == ConditionState::Unwatched,
            inside: Vec::new(),
            is_first: false,
        }
    }
}
