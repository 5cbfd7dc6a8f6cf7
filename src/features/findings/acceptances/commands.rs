//! The commands that accept findings and withdraw acceptances.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::{Duration, SystemTime};

use cmak_model::{Acceptance, Acceptances, Feature, FindingKind, Findings, SeverityLevel};
use serde_json::json;

use crate::access::{Command, Permit, Spec, Target, WholeCluster, listed};
use crate::app::{App, Error};

pub const MAX_DAYS: u32 = 3650;
const MAX_REASON_CHARS: usize = 500;
const SUBJECTS_NAMED: usize = 50;

pub struct AcceptFindings {
    pub cluster: String,
    pub kind: FindingKind,
    /// The subjects' keys. `None` means all that have the finding now and are not accepted yet.
    pub subjects: Option<Vec<String>>,
    pub reason: String,
    /// `None` means until it is withdrawn.
    pub days: Option<u32>,
}

/// Its output is the number of subjects.
pub struct WithdrawAcceptance {
    pub cluster: String,
    pub kind: FindingKind,
    /// `None` means all that are accepted.
    pub subject: Option<String>,
}

/// What accepting would cover: each subject's key, with the level that its finding has now.
pub fn acceptable(
    findings: &Findings,
    kind: FindingKind,
    subjects: Option<&[String]>,
) -> Result<BTreeMap<String, SeverityLevel>, Error> {
    if !kind.can_be_accepted() {
        let title = kind.title();
        return Err(Error::Invalid(format!(
            "\"{title}\" cannot be accepted. Mend it, and silence its alerts meanwhile."
        )));
    }
    let result = findings.kind(kind);
    let refused = result.found().iter().filter(|finding| !finding.can_be_accepted());
    let mut refused = refused.map(|finding| &finding.subject);
    if let Some(subject) = refused.find(|subject| subjects.is_none_or(|keys| keys.contains(&subject.key()))) {
        return Err(Error::Invalid(format!(
            "The finding for {subject} is critical, so it cannot be accepted. Mend it, and silence its alert meanwhile."
        )));
    }
    let accepted = result.accepted().iter().filter(|_| subjects.is_some());
    let present: BTreeMap<_, _> =
        result.found().iter().chain(accepted).map(|finding| (finding.subject.key(), finding.level)).collect();
    let lacks = |who: &str| Error::NotFound(format!("There is no finding {} for {who} now.", kind.key()));
    match subjects {
        None if present.is_empty() => Err(lacks("any subject")),
        None => Ok(present),
        Some([]) => Err(Error::Invalid("Name at least one subject.".to_owned())),
        Some(keys) => keys
            .iter()
            .map(|key| present.get(key).map(|&level| (key.clone(), level)).ok_or_else(|| lacks(key)))
            .collect(),
    }
}

impl Command for AcceptFindings {
    type Output = Acceptance;
    type Scope = WholeCluster;
    const SPEC: Spec = Spec::new("findings.accept", Feature::FindingManager).allowed_when_read_only();

    fn target(&self) -> Target<'_, Self::Scope> {
        let subjects = self.subjects.as_ref().map_or_else(|| "all".to_owned(), |keys| first_few(keys.iter()));
        Target::new(&self.cluster, format!("{}: {subjects}", self.kind.key()))
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<Acceptance, Error> {
        let handle = app.enabled_cluster(&self.cluster)?;
        let reason = self.reason.trim();
        if reason.is_empty() || reason.chars().count() > MAX_REASON_CHARS {
            return Err(Error::Invalid(format!("Give a reason of 1 to {MAX_REASON_CHARS} characters.")));
        }
        if self.days.is_some_and(|days| !(1..=MAX_DAYS).contains(&days)) {
            return Err(Error::Invalid(format!("A finding can be accepted for 1 to {MAX_DAYS} days, or with no end.")));
        }
        let now = SystemTime::now();
        let acceptance = Acceptance {
            kind: self.kind.key().to_owned(),
            subjects: acceptable(&app.findings(&handle), self.kind, self.subjects.as_deref())?,
            reason: reason.to_owned(),
            author: permit.access().caller.user.as_ref().map(|user| user.name.clone()),
            created: now,
            expires: self.days.map(|days| now + Duration::from_hours(24 * u64::from(days))),
        };
        let subjects = first_few(acceptance.subjects.keys());
        permit.changes((), json!({"subjects": subjects, "reason": reason, "days": self.days}));
        let new = acceptance.clone();
        let added = app.amend_acceptances(&self.cluster, move |all: &mut Acceptances| all.add(new.clone())).await?;
        added.map_err(|full| Error::Conflict(full.to_string()))?;
        Ok(acceptance)
    }
}

impl Command for WithdrawAcceptance {
    type Output = usize;
    type Scope = WholeCluster;
    const SPEC: Spec = AcceptFindings::SPEC.named("findings.withdraw");

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(&self.cluster, format!("{}: {}", self.kind.key(), self.subject.as_deref().unwrap_or("all")))
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<usize, Error> {
        app.cluster(&self.cluster)?;
        let kind = self.kind;
        let subject = self.subject.clone();
        let withdraw = move |all: &mut Acceptances| all.withdraw(kind.key(), subject.as_deref());
        let withdrawn = app.amend_acceptances(&self.cluster, withdraw).await?;
        if withdrawn.is_empty() {
            return Err(not_accepted());
        }
        permit.changes(json!({"subjects": first_few(withdrawn.iter())}), ());
        Ok(withdrawn.len())
    }
}

pub fn not_accepted() -> Error {
    Error::NotFound("No such finding is accepted.".to_owned())
}

/// Subjects' keys, for a form or the audit log. There may be thousands.
pub fn first_few(keys: impl ExactSizeIterator<Item = impl Display>) -> String {
    let more = keys.len().saturating_sub(SUBJECTS_NAMED);
    let named = listed(keys.take(SUBJECTS_NAMED));
    if more == 0 { named } else { format!("{named} and {more} more") }
}
