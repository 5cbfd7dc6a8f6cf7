//! What is known of one kind of finding: who has it, who does not, and of whom nothing can be said.

use std::cmp::Reverse;

use crate::{Cause, Finding, FindingDetail, FindingKind, FindingSubject, Polled, SeverityLevel};

#[derive(Debug, Clone, Default)]
pub struct CheckResult {
    found: Vec<Finding>,
    /// By subject.
    accepted: Vec<Finding>,
    gap: Option<CheckGap>,
}

/// Why a kind could not be judged in full.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CheckGap {
    /// The first reason, if there are several.
    pub cause: Cause,
    pub extent: CheckGapScope,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CheckGapScope {
    /// A source is missing or stale. Any findings are from its last data.
    All,
    /// The findings are current, but there may be others anywhere.
    Rest,
    /// Only these, in order, are unknown. A broker stands for its log dirs, and a Connect cluster for its connectors.
    Some(Vec<FindingSubject>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FindingStatus<'a> {
    Found(&'a Finding),
    /// Fresh data shows that the subject does not have it, or is gone. Or else it is accepted.
    Clear,
    Unknown(&'a Cause),
}

/// Collects one kind's findings and gaps while its check runs.
pub struct CheckBuilder {
    pub kind: FindingKind,
    result: CheckResult,
}

/// The error is why nothing at all could be judged.
pub type CheckCompletion = Result<(), Cause>;

impl CheckResult {
    /// The worst first, and then by subject. Accepted findings are not among them.
    pub fn found(&self) -> &[Finding] {
        &self.found
    }

    /// The findings that an acceptance holds for, by subject.
    pub fn accepted(&self) -> &[Finding] {
        &self.accepted
    }

    pub fn accepted_finding(&self, subject: &FindingSubject) -> Option<&Finding> {
        self.accepted.binary_search_by(|finding| finding.subject.cmp(subject)).ok().map(|index| &self.accepted[index])
    }

    pub(super) fn accepting(&self, is_accepted: impl Fn(&Finding) -> bool) -> Self {
        let (mut accepted, found): (Vec<_>, Vec<_>) = self.found.iter().cloned().partition(is_accepted);
        accepted.sort_by(|a, b| a.subject.cmp(&b.subject));
        Self { found, accepted, gap: self.gap.clone() }
    }

    pub fn gap(&self) -> Option<&CheckGap> {
        self.gap.as_ref()
    }

    /// Whether nothing is known of the present.
    pub fn is_stale(&self) -> bool {
        self.gap.as_ref().is_some_and(|gap| gap.extent == CheckGapScope::All)
    }

    /// That of the worst finding.
    pub fn level(&self) -> SeverityLevel {
        self.found.first().map(|finding| finding.level).unwrap_or_default()
    }

    /// The findings of one level.
    pub fn at(&self, level: SeverityLevel) -> &[Finding] {
        let start = self.found.partition_point(|finding| finding.level > level);
        &self.found[start..self.found.partition_point(|finding| finding.level >= level)]
    }

    pub fn status(&self, subject: &FindingSubject) -> FindingStatus<'_> {
        let found =
            [SeverityLevel::Critical, SeverityLevel::Warning, SeverityLevel::Notice].into_iter().find_map(|level| {
                let found = self.at(level);
                found.binary_search_by(|finding| finding.subject.cmp(subject)).ok().map(|index| &found[index])
            });
        match (found.filter(|_| !self.is_stale()), &self.gap) {
            (Some(finding), _) => FindingStatus::Found(finding),
            _ if self.accepted_finding(subject).is_some() => FindingStatus::Clear,
            (None, Some(gap)) if gap.covers(subject) => FindingStatus::Unknown(&gap.cause),
            (None, _) => FindingStatus::Clear,
        }
    }
}

impl CheckGap {
    fn covers(&self, subject: &FindingSubject) -> bool {
        let CheckGapScope::Some(subjects) = &self.extent else { return true };
        let has = |subject: &FindingSubject| subjects.binary_search(subject).is_ok();
        has(subject) || subject.holder().as_ref().is_some_and(has)
    }
}

impl CheckBuilder {
    pub fn new(kind: FindingKind) -> Self {
        Self { kind, result: CheckResult::default() }
    }

    /// A part's data. If it is stale, so is the whole result.
    pub fn read<'a, T>(&mut self, part: &'a Polled<T>, what: &str) -> Result<&'a T, Cause> {
        let failure =
            part.freshness.failure.as_ref().map(|failure| format!("{what} cannot be read: {}", failure.cause));
        match (part.get(), &part.freshness.unsupported, failure) {
            (Some(data), _, failure) => {
                if let Some(cause) = failure {
                    self.mark_stale(cause.into());
                }
                Ok(data)
            }
            (None, Some(why), _) => Err(why.clone()),
            (None, None, failure) => Err(failure.unwrap_or_else(|| format!("{what} cannot be read yet")).into()),
        }
    }

    pub fn report(&mut self, subject: FindingSubject, detail: FindingDetail) {
        self.report_at(self.kind.level(), subject, detail);
    }

    pub fn report_at(&mut self, level: SeverityLevel, subject: FindingSubject, detail: FindingDetail) {
        self.result.found.push(Finding { kind: self.kind, subject, level, detail });
    }

    /// Only the first cause is kept, so only that one is put into words.
    pub fn mark_unknown<C: Into<Cause>>(&mut self, subject: FindingSubject, cause: impl FnOnce() -> C) {
        let first = || CheckGap { cause: cause().into(), extent: CheckGapScope::Some(Vec::new()) };
        if let CheckGapScope::Some(subjects) = &mut self.result.gap.get_or_insert_with(first).extent {
            subjects.push(subject);
        }
    }

    /// Notes that there may be more findings, on any subject.
    pub fn mark_incomplete(&mut self, cause: Cause) {
        if !self.result.is_stale() {
            self.result.gap = Some(CheckGap { cause, extent: CheckGapScope::Rest });
        }
    }

    pub fn finish(mut self, completion: CheckCompletion) -> CheckResult {
        if let Err(cause) = completion {
            self.mark_stale(cause);
        }
        let CheckResult { found, gap, .. } = &mut self.result;
        found.sort_by(|a, b| (Reverse(a.level), &a.subject).cmp(&(Reverse(b.level), &b.subject)));
        found.shrink_to_fit();
        if let Some(CheckGap { extent: CheckGapScope::Some(subjects), .. }) = gap {
            subjects.sort();
            subjects.dedup();
        }
        self.result
    }

    fn mark_stale(&mut self, cause: Cause) {
        if !self.result.is_stale() {
            self.result.gap = Some(CheckGap { cause, extent: CheckGapScope::All });
        }
    }
}
