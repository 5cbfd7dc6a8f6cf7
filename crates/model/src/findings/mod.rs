//! What is wrong or risky in a cluster, kind by kind, what to do about it, and what could not be checked.

mod acceptance;
mod brokers;
mod cache;
mod check;
mod connectors_and_mirrors;
mod detail;
mod kind;
mod load;
mod remedy;
mod skew;
mod status;
mod subject;
mod throttles;
mod topics;
mod transactions;
mod usage;

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use acceptance::{Acceptance, Acceptances, TooManyAcceptances};
pub use cache::FindingsCache;
use check::CheckBuilder;
pub use check::{CheckGap, CheckGapScope, CheckResult, FindingStatus};
pub use connectors_and_mirrors::MirrorProgress;
pub use detail::{FindingDetail, count, readable_duration};
pub use kind::FindingKind;
pub use remedy::{FixAction, Remedies, Remedy};
pub use skew::SkewCause;
pub use status::{ClusterProblem, ClusterStatus, FiringLagRule};
use strum::VariantArray;
pub use subject::FindingSubject;

use crate::{ClusterConfig, LagVerdict, SeverityLevel, Snapshot};

/// One thing that is wrong with one subject. It owns no text, so thousands of them are cheap.
#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub kind: FindingKind,
    pub subject: FindingSubject,
    pub level: SeverityLevel,
    /// It prints as a phrase, such as "2 of 12 partitions".
    pub detail: FindingDetail,
}

/// The result of the check of every kind.
#[derive(Debug, Clone)]
pub struct Findings([Arc<CheckResult>; FindingKind::VARIANTS.len()]);

/// The `cmak.findings` settings.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FindingThresholds {
    pub disk_warning_percent: i64,
    pub disk_critical_percent: i64,
    pub unused_after: Duration,
    pub abandoned_after: Duration,
    pub mirror_stalled_after: Duration,
}

/// All that findings are worked out from.
#[derive(Clone, Copy)]
pub struct CheckInput<'a> {
    pub config: &'a ClusterConfig,
    pub snapshot: &'a Snapshot,
    pub thresholds: &'a FindingThresholds,
    /// Whether a plan of ours may need throttles now. `None` if its state cannot be read.
    pub plan_is_active: Option<bool>,
    /// The other brokers then lead more than their share, and are meant to.
    pub has_demoted_broker: bool,
    /// What [`MirrorProgress`] last made of the flows into this cluster.
    pub mirrors: Option<&'a Arc<CheckResult>>,
    /// Whether users may read brokers' configs, and so the values that differ.
    pub shows_broker_config: bool,
}

impl Finding {
    /// A critical disk has no higher level to rise to, so an acceptance would hide it until its log dir failed.
    pub fn can_be_accepted(&self) -> bool {
        self.kind.can_be_accepted() && (self.kind != FindingKind::DiskFilling || self.level < SeverityLevel::Critical)
    }
}

impl Findings {
    /// Works out every kind. [`FindingsCache`] does so only for those whose sources have changed.
    pub fn of(input: &CheckInput) -> Self {
        Self(std::array::from_fn(|index| Arc::new(input.judge(FindingKind::VARIANTS[index]))))
    }

    /// A copy in which the findings that are accepted at `now` are set apart, in [`CheckResult::accepted`].
    pub fn accepting(&self, acceptances: &Acceptances, now: SystemTime) -> Self {
        let mut copy = self.clone();
        for (kind, result) in self.kinds().filter(|(kind, _)| kind.can_be_accepted()) {
            let levels = acceptances.levels(kind, now);
            if !levels.is_empty() {
                let is_accepted = |finding: &Finding| {
                    levels.get(finding.subject.key().as_str()).is_some_and(|&accepted| finding.level <= accepted)
                };
                copy.0[kind as usize] = Arc::new(result.accepting(is_accepted));
            }
        }
        copy
    }

    /// How many findings are accepted, of all kinds together.
    pub fn accepted_count(&self) -> usize {
        self.0.iter().map(|result| result.accepted().len()).sum()
    }

    pub fn kind(&self, kind: FindingKind) -> &CheckResult {
        &self.0[kind as usize]
    }

    /// Every kind, in the order of their declaration.
    pub fn kinds(&self) -> impl Iterator<Item = (FindingKind, &CheckResult)> {
        FindingKind::VARIANTS.iter().copied().map(|kind| (kind, self.kind(kind)))
    }

    /// The kinds that have findings, the worst first.
    pub fn ranked(&self) -> Vec<(FindingKind, &CheckResult)> {
        let mut kinds: Vec<_> = self.kinds().filter(|(_, result)| !result.found().is_empty()).collect();
        kinds.sort_by_key(|(_, result)| Reverse(result.level()));
        kinds
    }

    /// The findings that rest on fresh data.
    pub fn current(&self) -> impl Iterator<Item = &Finding> {
        self.0.iter().filter(|result| !result.is_stale()).flat_map(|result| result.found())
    }

    /// The kinds that could not be judged in full, with the reason.
    pub fn unjudged(&self) -> impl Iterator<Item = (FindingKind, &CheckGap)> {
        self.kinds().filter_map(|(kind, result)| Some((kind, result.gap()?)))
    }

    /// The kinds that were judged in full and have no findings, not even accepted ones.
    pub fn clear(&self) -> impl Iterator<Item = FindingKind> {
        let has_none = |result: &CheckResult| result.found().is_empty() && result.accepted().is_empty();
        self.kinds().filter(move |(_, result)| has_none(result) && result.gap().is_none()).map(|(kind, _)| kind)
    }

    /// Only [`FindingStatus::Clear`] means that a finding is over.
    pub fn status(&self, kind: FindingKind, subject: &FindingSubject) -> FindingStatus<'_> {
        self.kind(kind).status(subject)
    }

    pub fn level(&self) -> SeverityLevel {
        self.0.iter().map(|result| result.level()).max().unwrap_or_default()
    }
}

impl CheckInput<'_> {
    fn judge(&self, kind: FindingKind) -> CheckResult {
        use crate::FindingKind as Kind;
        let mut check = CheckBuilder::new(kind);
        let completion = match kind {
            _ if !self.config.enabled => Err("the cluster is disabled".into()),
            _ if self.snapshot.limited && kind.needs_whole_cluster() => {
                Err("your role covers only a part of the cluster".into())
            }
            Kind::Unreachable => brokers::unreachable(self, &mut check),
            Kind::NoController => brokers::no_controller(self, &mut check),
            Kind::BrokerDown => brokers::down(self, &mut check),
            Kind::BrokerSilent => brokers::silent(self, &mut check),
            Kind::LogDirOffline => brokers::log_dirs_offline(self, &mut check),
            Kind::DiskFilling => brokers::disks_filling(self, &mut check),
            Kind::ConfigDrift => brokers::config_drift(self, &mut check),
            Kind::Offline => topics::offline(self, &mut check),
            Kind::UnderMinIsr => topics::under_min_isr(self, &mut check),
            Kind::UnderReplicated => topics::under_replicated(self, &mut check),
            Kind::TransactionHanging => transactions::hanging(self, &mut check),
            Kind::SingleReplica => topics::single_replica(self, &mut check),
            Kind::MinIsrTooHigh => topics::min_isr_too_high(self, &mut check),
            Kind::OneRack => topics::one_rack(self, &mut check),
            Kind::RackLossStopsWrites => topics::rack_loss_stops_writes(self, &mut check),
            Kind::HotBroker => load::hot_brokers(self, &mut check),
            Kind::Skew => topics::skew(self, &mut check),
            Kind::LeftoverThrottle => throttles::leftovers(self, &mut check),
            Kind::UnusedTopic => usage::unused_topics(self, &mut check),
            Kind::GroupOvertaken => usage::overtaken_groups(self, &mut check),
            Kind::GroupStalled => usage::groups_with(LagVerdict::Stalled, self, &mut check),
            Kind::GroupStopped => usage::groups_with(LagVerdict::Stopped, self, &mut check),
            Kind::GroupFallingBehind => usage::groups_with(LagVerdict::FallingBehind, self, &mut check),
            Kind::GroupAbandoned => usage::abandoned_groups(self, &mut check),
            Kind::ConnectorFailed => connectors_and_mirrors::failed_connectors(self, &mut check),
            Kind::MirrorStalled => match self.mirrors {
                Some(result) => return CheckResult::clone(result),
                None => Err("mirrors have not been looked for yet".into()),
            },
        };
        check.finish(completion)
    }
}

impl Default for FindingThresholds {
    fn default() -> Self {
        Self {
            disk_warning_percent: 80,
            disk_critical_percent: 90,
            unused_after: Duration::from_secs(24 * 3600),
            abandoned_after: Duration::from_secs(24 * 3600),
            mirror_stalled_after: Duration::from_secs(300),
        }
    }
}
