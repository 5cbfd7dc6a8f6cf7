//! What is inside a broker's alert or the digest of standing risks.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::SystemTime;

use cmak_model::{FindingKind, FindingSubject, SeverityLevel, count};
use serde::{Deserialize, Serialize};

use super::alert::{AbsenceReason, ActiveSilences, AlertCondition, AlertKey, elapsed};

/// How many subjects of one kind an alert names. The others are only counted.
pub const MAX_INNER_SUBJECTS: usize = 50;

/// All of one kind that is inside an alert.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InnerKind {
    pub kind: String,
    /// That of the worst subject.
    pub level: SeverityLevel,
    /// That of the worst subject that has no silence. `None` if all have one.
    pub unsilenced_level: Option<SeverityLevel>,
    pub count: usize,
    /// The first of them, the worst first and the silenced last.
    pub subjects: Vec<InnerAlert>,
    pub since: SystemTime,
    /// It has not lasted as long as its rule asks.
    pub is_pending: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InnerAlert {
    pub about: AlertKey,
    pub level: SeverityLevel,
    pub summary: String,
}

/// One evaluation of a cluster.
pub(super) struct Observation<'a> {
    pub absence: &'a dyn Fn(&AlertKey) -> AbsenceReason,
    pub silences: &'a ActiveSilences<'a>,
    pub now: SystemTime,
}

impl InnerKind {
    pub fn title(&self) -> String {
        FindingKind::parse(&self.kind).map_or_else(|| self.kind.clone(), |kind| kind.title().to_owned())
    }

    /// Such as "Offline partitions: 3 topics".
    pub fn headline(&self) -> String {
        // A lag rule counts a group once for each of its topics.
        let first = self.subjects.first().filter(|_| FindingKind::parse(&self.kind).is_some());
        let subject = first.and_then(|first| FindingSubject::parse(&first.about.subject));
        format!("{}: {}", self.title(), count(self.count, subject.as_ref().map_or("alert", FindingSubject::noun)))
    }

    /// A copy that names no more than so many subjects.
    pub(super) fn naming(&self, most: usize) -> Self {
        let mut copy = self.clone();
        copy.subjects.truncate(most);
        copy
    }
}

impl Observation<'_> {
    /// What is inside the alert `outer` now, the worst first. A kind that cannot be checked stays as it was.
    pub fn contents(&self, outer: &AlertKey, before: &[InnerKind], found: Vec<AlertCondition>) -> Vec<InnerKind> {
        let mut by_kind = BTreeMap::<String, Vec<AlertCondition>>::new();
        for condition in found {
            by_kind.entry(condition.about.kind.clone()).or_default().push(condition);
        }
        let unknown = before.iter().filter(|inner| !by_kind.contains_key(&inner.kind) && self.is_unknown(inner));
        let mut contents: Vec<_> = unknown.cloned().collect();
        for (kind, conditions) in by_kind {
            let since = before.iter().find(|inner| inner.kind == kind).map_or(self.now, |inner| inner.since);
            contents.push(self.inner_kind(outer, kind, conditions, since));
        }
        contents.sort_by_cached_key(|inner| (Reverse(inner.level), inner.kind.clone()));
        contents
    }

    /// For a kind that was not found again.
    pub fn is_unknown(&self, inner: &InnerKind) -> bool {
        inner.subjects.iter().any(|subject| (self.absence)(&subject.about) == AbsenceReason::Unknown)
    }

    fn inner_kind(&self, outer: &AlertKey, kind: String, found: Vec<AlertCondition>, since: SystemTime) -> InnerKind {
        let on_outer = AlertKey { kind: kind.clone(), ..outer.clone() };
        let is_all_silenced = self.silences.find(&on_outer).is_some();
        let is_pending = found.iter().all(|condition| elapsed(since, self.now) < condition.hold);
        let level = found.iter().map(|condition| condition.level).max().unwrap_or_default();
        let count = found.len();
        let (mut silenced, mut unsilenced): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|condition| is_all_silenced || self.silences.find(&condition.about).is_some());
        silenced.sort_by_key(|condition| Reverse(condition.level));
        unsilenced.sort_by_key(|condition| Reverse(condition.level));
        let unsilenced_level = unsilenced.first().map(|condition| condition.level);
        let named = unsilenced.into_iter().chain(silenced).take(MAX_INNER_SUBJECTS);
        let subjects = named.map(|AlertCondition { about, level, summary, .. }| InnerAlert { about, level, summary });
        InnerKind { kind, level, unsilenced_level, count, subjects: subjects.collect(), since, is_pending }
    }
}
