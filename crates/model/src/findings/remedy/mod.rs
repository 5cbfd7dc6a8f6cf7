//! What to do about a finding. A fix is named only where it would work on the cluster as it is.

mod brokers;
mod groups;
mod topics;

use std::cell::OnceCell;

use super::skew::SkewCause;
use crate::{
    BrokerId, Finding, FindingDetail, FindingKind, FindingSubject, FindingThresholds, Metadata, Name, OffsetStorage,
    Snapshot,
};

/// What a topic with one replica is offered, if there are brokers enough.
const SAFE_REPLICATION_FACTOR: usize = 3;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Remedy {
    /// A sentence or two, which also serve someone who may not use the fix.
    pub advice: String,
    pub fix: Option<FixAction>,
}

/// Something that cmak has a form for. It acts on the finding's subject.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FixAction {
    CheckSettings,
    UncleanElection,
    PreferredElection,
    MoveToLiveBrokers,
    Replicate(usize),
    Rebalance,
    EvenOutLeaders,
    SetMinIsr(usize),
    AbortTransaction,
    RemoveThrottle,
    DeleteTopic,
    Drain,
    Unregister,
    BalanceDisks,
    BalanceLoad,
    MoveBetweenLogDirs,
    EditOnBroker(BrokerId),
    ResetOffsets,
    RaiseRetention(Name),
    DeleteGroup,
    RestartConnector,
    InspectMirror,
}

/// Works out remedies on one snapshot.
pub struct Remedies<'a> {
    snapshot: &'a Snapshot,
    thresholds: &'a FindingThresholds,
    /// The brokers that can take new replicas.
    targets: OnceCell<Vec<BrokerId>>,
    highest_replication_factor: OnceCell<usize>,
}

impl Remedy {
    fn advice(advice: impl Into<String>) -> Self {
        Self { advice: advice.into(), fix: None }
    }

    fn fix(fix: FixAction, advice: impl Into<String>) -> Self {
        Self { advice: advice.into(), fix: Some(fix) }
    }
}

impl<'a> Remedies<'a> {
    pub fn new(snapshot: &'a Snapshot, thresholds: &'a FindingThresholds) -> Self {
        Self { snapshot, thresholds, targets: OnceCell::new(), highest_replication_factor: OnceCell::new() }
    }

    pub fn of(&self, finding: &Finding) -> Remedy {
        let remedy = match &finding.subject {
            FindingSubject::Cluster if finding.kind == FindingKind::Unreachable => Some(Remedy::fix(
                FixAction::CheckSettings,
                "Check that the brokers run, that cmak can reach them, and that its login is still valid.",
            )),
            FindingSubject::Cluster => Some(Remedy::advice(if self.snapshot.is_kraft() {
                "Start the controllers that are down. A majority of them must run and reach each other."
            } else {
                "Check that ZooKeeper has a quorum, and that the brokers can reach it."
            })),
            FindingSubject::Broker(id) => Some(self.for_broker(finding, *id)),
            FindingSubject::LogDir { broker, path } => Some(self.for_log_dir(finding.kind, *broker, path)),
            FindingSubject::ConfigKey(key) => Some(self.for_config_key(key)),
            FindingSubject::Topic(name) => self.for_topic(finding, name),
            FindingSubject::Group(id) => self.for_group(finding, OffsetStorage::Kafka, id),
            FindingSubject::ZkGroup(id) => self.for_group(finding, OffsetStorage::ZooKeeper, id),
            FindingSubject::Connector { .. } => Some(Remedy::fix(
                FixAction::RestartConnector,
                "Read the trace on the connector's page, mend its cause, and then restart what failed.",
            )),
            FindingSubject::Mirror { .. } => Some(Remedy::fix(
                FixAction::InspectMirror,
                "Check that the flow's source connector runs, and that it can reach both clusters.",
            )),
            FindingSubject::ZkGroups | FindingSubject::Connect(_) => None,
        };
        remedy.unwrap_or_else(|| Remedy::advice("It has just changed. Look again after the next poll."))
    }

    /// One fix for several findings of a kind. It reads no partitions, since there may be thousands of topics.
    pub fn of_all(&self, found: &[Finding]) -> Option<FixAction> {
        let [first, _, ..] = found else { return None };
        match first.kind {
            FindingKind::UnderMinIsr | FindingKind::UnderReplicated => {
                let metadata = self.metadata()?;
                let has_lost_replicas = metadata.brokers.values().any(|it| !it.live && it.load.replicas > 0);
                let can_move = |finding: &Finding| {
                    let figures = metadata.topics.get(&*finding.subject.name()).map(|topic| &topic.figures);
                    figures.is_some_and(|it| it.offline == 0 && it.replication_factor <= self.targets().len())
                };
                (has_lost_replicas && found.iter().all(can_move)).then_some(FixAction::MoveToLiveBrokers)
            }
            FindingKind::SingleReplica => self.safe_replication_factor().map(FixAction::Replicate),
            FindingKind::OneRack => self.has_several_live_racks().then_some(FixAction::Rebalance),
            FindingKind::Skew => {
                let has = |wanted: SkewCause| {
                    found.iter().any(|it| matches!(it.detail, FindingDetail::Skew { cause, .. } if cause == wanted))
                };
                let fixes = [
                    (SkewCause::ReplicasUneven, FixAction::Rebalance),
                    (SkewCause::PreferredLeadersUneven, FixAction::EvenOutLeaders),
                    (SkewCause::LeadersNotPreferred, FixAction::PreferredElection),
                ];
                fixes.into_iter().find(|(cause, _)| has(*cause)).map(|(_, fix)| fix)
            }
            FindingKind::LeftoverThrottle => {
                let mut brokers = found.iter().filter(|it| matches!(it.subject, FindingSubject::Broker(_)));
                brokers.nth(1).map(|_| FixAction::RemoveThrottle)
            }
            _ => None,
        }
    }

    fn metadata(&self) -> Option<&'a Metadata> {
        self.snapshot.metadata.get()
    }

    fn targets(&self) -> &[BrokerId] {
        self.targets.get_or_init(|| {
            let live = self.metadata().into_iter().flat_map(Metadata::live_brokers).map(|(id, _)| id);
            live.filter(|&id| !self.snapshot.is_cordoned(id)).collect()
        })
    }

    fn highest_replication_factor(&self) -> usize {
        *self.highest_replication_factor.get_or_init(|| {
            let topics = self.metadata().into_iter().flat_map(|metadata| metadata.topics.values());
            topics.map(|topic| topic.figures.replication_factor).max().unwrap_or(0)
        })
    }

    /// `None` if there is no room for a second replica.
    fn safe_replication_factor(&self) -> Option<usize> {
        Some(SAFE_REPLICATION_FACTOR.min(self.targets().len())).filter(|&factor| factor >= 2)
    }

    fn has_several_live_racks(&self) -> bool {
        let rack = |id: &BrokerId| self.metadata()?.brokers.get(id)?.rack.as_deref();
        self.targets().windows(2).any(|pair| rack(&pair[0]) != rack(&pair[1]))
    }
}
