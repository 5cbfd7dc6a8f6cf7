//! Keeps each kind's result until something that it rests on changes.

use std::any::Any;
use std::sync::{Arc, Weak};

use strum::VariantArray;

use crate::{BrokerIds, Cause, CheckInput, FindingKind, Findings, Polled};

/// It serves one cluster, whose config and thresholds must stay the same. It keeps no part of a snapshot alive.
#[derive(Default)]
pub struct FindingsCache(Option<(InputVersions, Arc<Findings>)>);

type InputVersions = [InputVersion; InputKind::VARIANTS.len()];

#[derive(Clone, Copy, PartialEq, Eq, VariantArray)]
enum InputKind {
    Metadata,
    Offsets,
    TopicConfigs,
    BrokerConfigs,
    LogDirs,
    Control,
    Reassignments,
    Transactions,
    Connect,
    Plan,
    Mirrors,
    SilentBrokers,
    Load,
    Demotions,
}

/// Tells one state of an input from another. The weak pointer keeps its address from being used again.
#[derive(Default)]
struct InputVersion {
    data: Option<Weak<dyn Any + Send + Sync>>,
    trouble: Option<Cause>,
    flag: Option<bool>,
    brokers: BrokerIds,
}

impl FindingsCache {
    pub fn findings(&mut self, check_input: &CheckInput) -> Arc<Findings> {
        let versions: InputVersions = std::array::from_fn(|index| InputKind::VARIANTS[index].version(check_input));
        let findings = match self.0.take() {
            None => Arc::new(Findings::of(check_input)),
            Some((before, mut findings)) => {
                let has_changed = |&input: &InputKind| !before[input as usize].is(&versions[input as usize]);
                for kind in
                    FindingKind::VARIANTS.iter().copied().filter(|&kind| InputKind::of(kind).iter().any(has_changed))
                {
                    Arc::make_mut(&mut findings).0[kind as usize] = Arc::new(check_input.judge(kind));
                }
                findings
            }
        };
        self.0.insert((versions, findings)).1.clone()
    }
}

impl InputKind {
    fn of(kind: FindingKind) -> &'static [Self] {
        use InputKind::*;

        use crate::FindingKind as Kind;
        match kind {
            Kind::Unreachable | Kind::SingleReplica => &[Metadata],
            Kind::Skew => &[Metadata, Load],
            Kind::HotBroker => &[Metadata, Load, Demotions],
            Kind::Offline | Kind::UnderReplicated => &[Metadata, SilentBrokers],
            Kind::NoController | Kind::BrokerDown | Kind::OneRack => &[Metadata, Control],
            Kind::UnderMinIsr => &[Metadata, TopicConfigs, SilentBrokers],
            Kind::RackLossStopsWrites => &[Metadata, Control, TopicConfigs],
            Kind::MinIsrTooHigh => &[Metadata, TopicConfigs],
            Kind::LogDirOffline | Kind::DiskFilling => &[Metadata, LogDirs],
            Kind::ConfigDrift => &[Metadata, BrokerConfigs],
            Kind::TransactionHanging => &[Transactions],
            Kind::LeftoverThrottle => &[Metadata, TopicConfigs, BrokerConfigs, LogDirs, Reassignments, Plan],
            Kind::UnusedTopic => &[Metadata, Offsets, TopicConfigs],
            Kind::BrokerSilent
            | Kind::GroupOvertaken
            | Kind::GroupStalled
            | Kind::GroupStopped
            | Kind::GroupFallingBehind
            | Kind::GroupAbandoned => &[Metadata, Offsets],
            Kind::ConnectorFailed => &[Connect],
            Kind::MirrorStalled => &[Mirrors],
        }
    }

    fn version(self, check_input: &CheckInput) -> InputVersion {
        let snapshot = check_input.snapshot;
        match self {
            Self::Metadata => InputVersion::of_part(&snapshot.metadata),
            Self::Offsets => InputVersion::of_part(&snapshot.offsets),
            Self::TopicConfigs => InputVersion::of_part(&snapshot.configs),
            Self::BrokerConfigs => InputVersion::of_part(&snapshot.broker_configs),
            Self::LogDirs => InputVersion::of_part(&snapshot.log_dirs),
            Self::Control => InputVersion::of_part(&snapshot.control),
            Self::Reassignments => InputVersion::of_part(&snapshot.reassignments),
            Self::Transactions => InputVersion::of_part(&snapshot.transactions),
            Self::Demotions => InputVersion { flag: Some(check_input.has_demoted_broker), ..InputVersion::default() },
            Self::Load => InputVersion::of_part(&snapshot.load),
            Self::Connect => InputVersion::of(Some(&snapshot.connect)),
            Self::Plan => InputVersion { flag: check_input.plan_is_active, ..InputVersion::default() },
            Self::Mirrors => InputVersion::of(check_input.mirrors),
            Self::SilentBrokers => InputVersion { brokers: snapshot.silent_brokers(), ..InputVersion::default() },
        }
    }
}

impl InputVersion {
    fn of<T: Any + Send + Sync>(data: Option<&Arc<T>>) -> Self {
        Self { data: data.map(|data| Arc::downgrade(data) as _), ..Self::default() }
    }

    fn of_part<T: Any + Send + Sync>(part: &Polled<T>) -> Self {
        let freshness = &part.freshness;
        Self {
            trouble: freshness
                .failure
                .as_ref()
                .map(|failure| &failure.cause)
                .or(freshness.unsupported.as_ref())
                .cloned(),
            flag: Some(freshness.problems.is_empty()),
            ..Self::of(part.data.as_ref())
        }
    }

    fn is(&self, other: &Self) -> bool {
        let address = |version: &Self| version.data.as_ref().map(|data| data.as_ptr().cast::<()>());
        address(self) == address(other)
            && self.trouble == other.trouble
            && self.flag == other.flag
            && self.brokers == other.brokers
    }
}
