//! Findings that an operator has decided to live with.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::kind::FindingKind;
use crate::SeverityLevel;

/// One decision, about one or more subjects of a kind. It is stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Acceptance {
    /// A [`FindingKind::key`]. It is text, so that a kind from a later release is kept.
    pub kind: String,
    /// The key of each subject, with the highest level that is accepted for it.
    pub subjects: BTreeMap<String, SeverityLevel>,
    pub reason: String,
    pub author: Option<String>,
    pub created: SystemTime,
    pub expires: Option<SystemTime>,
}

/// All of one cluster's, the oldest first. No two of a kind share a subject.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Acceptances(Vec<Acceptance>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error(
    "A cluster can have {} accepted findings, with {} MB of names and reasons. Withdraw some first.",
    Acceptances::MAX_FINDINGS,
    Acceptances::MAX_TEXT_BYTES / 1_000_000
)]
pub struct TooManyAcceptances;

impl Acceptance {
    pub fn is_in_force(&self, now: SystemTime) -> bool {
        self.expires.is_none_or(|expires| expires > now)
    }

    fn text_bytes(&self) -> usize {
        let author = self.author.as_ref().map_or(0, String::len);
        self.reason.len() + author + self.subjects.keys().map(String::len).sum::<usize>()
    }
}

impl Acceptances {
    pub const MAX_FINDINGS: usize = 20_000;
    pub const MAX_TEXT_BYTES: usize = 2_000_000;

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn in_force(&self, now: SystemTime) -> impl DoubleEndedIterator<Item = &Acceptance> {
        self.0.iter().filter(move |acceptance| acceptance.is_in_force(now))
    }

    /// The accepted level of each subject of a kind, by its key.
    pub(super) fn levels(&self, kind: FindingKind, now: SystemTime) -> BTreeMap<&str, SeverityLevel> {
        let of_kind = self.in_force(now).filter(|acceptance| acceptance.kind == kind.key());
        of_kind.flat_map(|acceptance| &acceptance.subjects).map(|(key, &level)| (key.as_str(), level)).collect()
    }

    /// It replaces what was decided of its subjects before. Those that have expired are dropped only to make room,
    /// since a clock that is ahead makes all look expired. On an error nothing has changed.
    pub fn add(&mut self, new: Acceptance) -> Result<(), TooManyAcceptances> {
        let now = new.created;
        let mut next = self.clone();
        next.remove(&new.kind, |subject| new.subjects.contains_key(subject));
        next.0.push(new);
        if !next.is_within_limits() {
            next.0.retain(|acceptance| acceptance.is_in_force(now));
        }
        if !next.is_within_limits() {
            return Err(TooManyAcceptances);
        }
        *self = next;
        Ok(())
    }

    /// Withdraws one subject of a kind, or all, and gives the keys of those that were there.
    pub fn withdraw(&mut self, kind: &str, subject: Option<&str>) -> BTreeSet<String> {
        self.remove(kind, |key| subject.is_none_or(|subject| subject == key))
    }

    pub fn is_within_limits(&self) -> bool {
        let findings: usize = self.0.iter().map(|acceptance| acceptance.subjects.len()).sum();
        let text_bytes: usize = self.0.iter().map(Acceptance::text_bytes).sum();
        findings.max(self.0.len()) <= Self::MAX_FINDINGS && text_bytes <= Self::MAX_TEXT_BYTES
    }

    fn remove(&mut self, kind: &str, is_removed: impl Fn(&str) -> bool) -> BTreeSet<String> {
        let mut removed = BTreeSet::new();
        for acceptance in self.0.iter_mut().filter(|acceptance| acceptance.kind == kind) {
            removed.extend(acceptance.subjects.keys().filter(|key| is_removed(key)).cloned());
            acceptance.subjects.retain(|key, _| !is_removed(key));
        }
        self.0.retain(|acceptance| !acceptance.subjects.is_empty());
        removed
    }
}
