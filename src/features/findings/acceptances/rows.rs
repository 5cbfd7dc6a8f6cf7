//! One accepted subject.

use std::time::SystemTime;

use cmak_model::{Acceptance, Acceptances, Finding, FindingKind, FindingStatus, FindingSubject, Findings};

use crate::app::ClusterHandle;
use crate::web::column::{Value, columns};
use crate::web::list::Row;

pub struct AcceptedRow<'a> {
    pub kind: FindingKind,
    pub key: &'a str,
    pub subject: FindingSubject,
    pub acceptance: &'a Acceptance,
    pub state: AcceptedState<'a>,
}

#[derive(Clone, Copy)]
pub enum AcceptedState<'a> {
    Accepted(&'a Finding),
    /// The finding has a higher level than was accepted, so it counts again.
    Worse(&'a Finding),
    Absent,
    Unknown,
}

impl<'a> AcceptedRow<'a> {
    /// The newest first. A limited role is shown only the subjects that have a finding which it sees.
    pub fn all(handle: &ClusterHandle, acceptances: &'a Acceptances, findings: &'a Findings) -> Vec<Self> {
        let mut rows = Vec::new();
        for acceptance in acceptances.in_force(SystemTime::now()).rev() {
            let Some(kind) = FindingKind::parse(&acceptance.kind) else { continue };
            for key in acceptance.subjects.keys() {
                let Some(subject) = FindingSubject::parse(key) else { continue };
                let state = AcceptedState::of(findings, kind, &subject);
                if !handle.is_limited() || state.finding().is_some() {
                    rows.push(Self { kind, key, subject, acceptance, state });
                }
            }
        }
        rows
    }
}

impl<'a> AcceptedState<'a> {
    fn of(findings: &'a Findings, kind: FindingKind, subject: &FindingSubject) -> Self {
        let result = findings.kind(kind);
        match (result.accepted_finding(subject), result.status(subject)) {
            (Some(finding), _) => Self::Accepted(finding),
            (None, FindingStatus::Found(finding)) => Self::Worse(finding),
            (None, FindingStatus::Clear) => Self::Absent,
            (None, FindingStatus::Unknown(_)) => Self::Unknown,
        }
    }

    pub fn finding(self) -> Option<&'a Finding> {
        match self {
            Self::Accepted(finding) | Self::Worse(finding) => Some(finding),
            Self::Absent | Self::Unknown => None,
        }
    }

    pub fn key(self) -> &'static str {
        match self {
            Self::Accepted(_) => "accepted",
            Self::Worse(_) => "worse",
            Self::Absent => "absent",
            Self::Unknown => "unknown",
        }
    }
}

columns!(
    AcceptedColumn,
    AcceptedRow<'a>,
    KIND = text("kind", "Finding", |row| row.kind.title().into()),
    SUBJECT = text("subject", "Subject", |row| row.key.into()),
    CREATED = text("acceptedAt", "Accepted", |row| Value::Time(row.acceptance.created)),
);

impl Row for AcceptedRow<'_> {
    fn identity(&self) -> String {
        format!("{}/{}", self.kind.key(), self.key)
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        [self.kind.title(), self.kind.key(), self.key, self.acceptance.reason.as_str()].into_iter().any(test)
            || self.acceptance.author.as_deref().is_some_and(test)
    }
}
