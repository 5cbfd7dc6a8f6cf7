//! A cluster's state and its problems, from its health, its findings and its lag rules. Every page goes by this.

use std::cmp::Reverse;
use std::sync::Arc;

use super::detail::count;
use crate::{
    ClusterHealth, FindingKind, Findings, HealthFault, HealthFaultKind, HealthStatus, PollSource, SeverityLevel,
    Snapshot,
};

#[derive(Debug, Clone)]
pub struct ClusterStatus {
    /// Never better than `health`, or than the worst problem.
    pub state: HealthStatus,
    /// Of the brokers and partitions alone.
    pub health: ClusterHealth,
    pub findings: Arc<Findings>,
    /// What is wrong now, the worst first.
    pub problems: Vec<ClusterProblem>,
    /// The kinds of standing risk that have findings, the worst first.
    pub standing_risks: Vec<FindingKind>,
    /// The faults that are no problem: notices, and all that was last seen of a cluster that is unreachable.
    pub remarks: Vec<HealthFault>,
    /// What must be known to call the cluster healthy, and is not.
    pub unknown: Vec<&'static str>,
}

/// One row of the overview, however many subjects it has.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ClusterProblem {
    /// A kind that has current findings, with the level of the worst.
    Findings(FindingKind, SeverityLevel),
    LagRule(FiringLagRule),
    /// A fault that no current finding tells of.
    Fault(HealthFault),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FiringLagRule {
    pub name: String,
    pub level: SeverityLevel,
    /// What its first alert says, with the group and topic.
    pub first: String,
    pub has_more: bool,
}

impl ClusterStatus {
    /// `lag_rules` is `None` if rules cover the cluster, but it is not known which of them fire.
    pub fn of(
        snapshot: &Snapshot,
        health: ClusterHealth,
        findings: Arc<Findings>,
        lag_rules: Option<Vec<FiringLagRule>>,
    ) -> Self {
        let ranked = findings.ranked();
        let risks = ranked.iter().map(|&(kind, _)| kind).filter(|kind| kind.is_standing_risk());
        let standing_risks = risks.collect();
        let mut unknown = unknown_parts(snapshot, &findings);
        unknown.extend(lag_rules.is_none().then_some("the alerts of lag rules"));

        let current = ranked.iter().filter(|(kind, result)| !kind.is_standing_risk() && !result.is_stale());
        let mut problems: Vec<_> =
            current.map(|&(kind, result)| ClusterProblem::Findings(kind, result.level())).collect();
        if health.status != HealthStatus::Disabled {
            problems.extend(lag_rules.into_iter().flatten().map(ClusterProblem::LagRule));
        }
        let mut remarks = Vec::new();
        for &fault in health.faults.iter().filter(|fault| !is_among_findings(fault.kind, &findings)) {
            if fault.kind.level() >= SeverityLevel::Warning && health.status != HealthStatus::Unreachable {
                problems.push(ClusterProblem::Fault(fault));
            } else {
                remarks.push(fault);
            }
        }
        problems.sort_by_key(|problem| Reverse(problem.level()));

        let state = match problems.first().map(ClusterProblem::level) {
            Some(SeverityLevel::Critical) => health.status.max(HealthStatus::Critical),
            Some(SeverityLevel::Warning) => health.status.max(HealthStatus::Degraded),
            _ if health.status == HealthStatus::Healthy && !unknown.is_empty() => HealthStatus::Uncertain,
            _ => health.status,
        };
        Self { state, health, findings, problems, standing_risks, remarks, unknown }
    }

    /// Adds to what is unknown, which keeps the cluster from being called healthy.
    pub fn doubt(&mut self, unknown: &'static str) {
        if self.state == HealthStatus::Healthy {
            self.state = HealthStatus::Uncertain;
            self.unknown.push(unknown);
        }
    }

    /// `None` if all is known, or if the state already says that nothing is.
    pub fn unknown_sentence(&self) -> Option<String> {
        let is_read =
            !matches!(self.state, HealthStatus::Disabled | HealthStatus::Connecting | HealthStatus::Unreachable);
        (is_read && !self.unknown.is_empty()).then(|| format!("Not known now: {}.", self.unknown.join(", ")))
    }

    fn problems_at(&self, level: SeverityLevel) -> usize {
        self.problems.iter().filter(|problem| problem.level() == level).count()
    }

    /// Such as "3 problems, 1 critical". `None` if there is none.
    pub fn problem_count(&self) -> Option<String> {
        let all = self.problems.len();
        match self.problems_at(SeverityLevel::Critical) {
            _ if all == 0 => None,
            critical if critical == 0 || critical == all => Some(count(all, "problem")),
            critical => Some(format!("{all} problems, {critical} critical")),
        }
    }

    /// Such as "3 partitions are offline".
    pub fn headline(&self, problem: &ClusterProblem) -> String {
        match problem {
            ClusterProblem::Findings(kind, _) => {
                let fault = self.health.faults.iter().find(|fault| fault.kind.key() == kind.key());
                match (fault, self.findings.kind(*kind).found().len()) {
                    (Some(fault), _) => fault.headline(),
                    (None, 1) => kind.title().to_owned(),
                    (None, subjects) => format!("{} ({subjects})", kind.title()),
                }
            }
            ClusterProblem::LagRule(rule) => format!("Lag rule {} is firing", rule.name),
            ClusterProblem::Fault(fault) => fault.headline(),
        }
    }
}

impl ClusterProblem {
    pub fn level(&self) -> SeverityLevel {
        match self {
            Self::Findings(_, level) => *level,
            Self::LagRule(rule) => rule.level,
            Self::Fault(fault) => fault.kind.level(),
        }
    }
}

fn is_among_findings(fault: HealthFaultKind, findings: &Findings) -> bool {
    let result = FindingKind::parse(fault.key()).map(|kind| findings.kind(kind));
    result.is_some_and(|result| !result.is_stale() && result.found().len() + result.accepted().len() > 0)
}

fn unknown_parts(snapshot: &Snapshot, findings: &Findings) -> Vec<&'static str> {
    let fails = |source| snapshot.freshness(source).failure.is_some();
    let offsets = snapshot.offsets.get();
    let connect_fails = snapshot.connect.values().any(|part| part.freshness.failure.is_some());
    // A problem that was there when its source began to fail is not known to be over.
    let has_old_problem = findings
        .kinds()
        .any(|(kind, result)| !kind.is_standing_risk() && result.is_stale() && !result.found().is_empty());
    let parts = [
        ("the offsets", offsets.is_none() || fails(PollSource::Offsets)),
        ("some groups", offsets.is_some_and(|all| all.missing_groups.is_some() || all.zk_groups_error.is_some())),
        ("the controller", fails(PollSource::Control)),
        ("the log dirs", fails(PollSource::LogDirs)),
        ("the connectors", connect_fails && !snapshot.limited),
        ("the problems that were last seen", has_old_problem),
    ];
    parts.into_iter().filter(|&(_, is_unknown)| is_unknown).map(|(name, _)| name).collect()
}
