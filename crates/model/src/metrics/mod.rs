//! What JMX tells of the brokers, and the sums that follow from it.

mod history;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Add;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use history::{MetricsHistory, MetricsPoint, MetricsScope};

use crate::{BrokerId, BrokerProblem, Cause, JmxConfig, LogDirs, Name, PartitionId, Topic, TopicId};

/// Why a figure is unknown before the first reading of it.
pub const JMX_NOT_READ: &str = "its metrics have not been read yet";

/// A topic's figures are reached only through a [`Topic`], so metadata that leaves a topic out also hides them.
#[derive(Debug, Default)]
pub struct Metrics {
    /// Every live broker and no other.
    pub brokers: BTreeMap<BrokerId, Result<BrokerMetrics, Cause>>,
    /// For brokers that are too old to describe their log dirs. Each has one dir, which stands for all.
    pub sizes: Option<LogDirs>,
    pub history: MetricsHistory,
}

#[derive(Debug, Clone)]
pub struct BrokerMetrics {
    pub read_at: SystemTime,
    pub took: Duration,
    /// Of all topics together. An old broker lacks some kinds.
    pub meters: Meters,
    pub cpu: CpuLoad,
    /// Read apart from the rest, as there can be many.
    pub topics: Result<Arc<BrokerTopicMetrics>, Cause>,
}

/// What a broker says of the topics that have a replica on it.
#[derive(Debug)]
pub struct BrokerTopicMetrics {
    pub read_at: SystemTime,
    /// Has every topic that was looked for, even one without any meter.
    pub meters: BTreeMap<Name, Meters>,
    /// The ids that those topics had, which tell them from later topics of their names.
    pub topic_ids: BTreeMap<Name, TopicId>,
    /// Each replica's bytes, where they were asked for.
    pub sizes: Option<Vec<(PartitionId, Option<i64>)>>,
}

#[derive(Debug, Clone, Default)]
pub struct Meters(pub Vec<(MeterKind, Meter)>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MeterKind {
    MessagesIn,
    BytesIn,
    BytesOut,
    BytesRejected,
    FailedFetches,
    FailedProduces,
}

/// A count since the broker started, and rates per second. The last three are moving averages.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Meter {
    pub count: i64,
    pub mean: f64,
    pub one_minute: f64,
    pub five_minutes: f64,
    pub fifteen_minutes: f64,
}

/// From 0 to 1, where 1 is all cores.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct CpuLoad {
    pub process: Option<f64>,
    pub system: Option<f64>,
}

/// One meter of a broker, a topic or the cluster.
#[derive(Debug, Clone, PartialEq)]
pub enum MeterReading {
    Known(Meter),
    /// A sum that lacks these brokers.
    AtLeast(Meter, Vec<BrokerProblem>),
    /// The brokers answered, and have had no reason to make the topic's meter.
    NoTraffic,
    Unknown(Cause),
}

impl Metrics {
    pub fn broker(&self, id: BrokerId) -> Result<&BrokerMetrics, Cause> {
        self.brokers.get(&id).ok_or("the broker is down")?.as_ref().map_err(Clone::clone)
    }

    pub fn of_broker(&self, id: BrokerId, kind: MeterKind) -> MeterReading {
        self.broker_meter(id, kind).map_or_else(MeterReading::Unknown, MeterReading::Known)
    }

    pub fn of_cluster(&self, kind: MeterKind) -> MeterReading {
        sum(self.brokers.keys().map(|&id| (id, self.broker_meter(id, kind).map(Some))))
    }

    /// Summed over the live brokers that hold a replica of it.
    pub fn of_topic(&self, topic: &Topic, kind: MeterKind) -> MeterReading {
        sum(self.hosts(topic).into_iter().map(|id| (id, self.topic_meter(topic, id, kind))))
    }

    pub fn of_topic_on(&self, topic: &Topic, broker: BrokerId, kind: MeterKind) -> MeterReading {
        match self.topic_meter(topic, broker, kind) {
            Ok(meter) => meter.map_or(MeterReading::NoTraffic, MeterReading::Known),
            Err(cause) => MeterReading::Unknown(cause),
        }
    }

    /// A broker's percentage of the cluster's one-minute rate, to three decimals. It is 0 in an idle cluster.
    pub fn share(&self, id: BrokerId, kind: MeterKind) -> Result<f64, Cause> {
        let own = self.broker_meter(id, kind)?.one_minute;
        let whole = self.of_cluster(kind).exact()?.one_minute;
        Ok(if whole > 0.0 { (own / whole * 100_000.0).round() / 1000.0 } else { 0.0 })
    }

    /// When the oldest part of a topic's figures was read.
    pub fn topic_read_at(&self, topic: &Topic) -> Option<SystemTime> {
        self.hosts(topic).into_iter().filter_map(|id| Some(self.broker(id).ok()?.topics.as_ref().ok()?.read_at)).min()
    }

    /// What could not be read.
    pub fn problems(&self) -> Vec<BrokerProblem> {
        let problem = |(&id, broker): (&BrokerId, &Result<BrokerMetrics, Cause>)| match broker {
            Ok(broker) => {
                Some(BrokerProblem::new(Some(id), format!("for its topics, {}", broker.topics.as_ref().err()?)))
            }
            Err(cause) => Some(BrokerProblem::new(Some(id), cause.clone())),
        };
        self.brokers.iter().filter_map(problem).collect()
    }

    /// The live brokers that hold a replica of it.
    pub(crate) fn hosts(&self, topic: &Topic) -> BTreeSet<BrokerId> {
        let replicas = topic.partitions.iter().flat_map(|partition| &partition.replicas);
        replicas.copied().filter(|id| self.brokers.contains_key(id)).collect()
    }

    fn broker_meter(&self, id: BrokerId, kind: MeterKind) -> Result<Meter, Cause> {
        self.broker(id)?.meters.get(kind).ok_or_else(|| "its version of Kafka does not have this metric".into())
    }

    fn topic_meter(&self, topic: &Topic, id: BrokerId, kind: MeterKind) -> Result<Option<Meter>, Cause> {
        // Only a broker that has this kind of meter at all says anything by lacking the topic's.
        self.broker_meter(id, kind)?;
        let hosted = self.broker(id)?.topics.as_ref().map_err(Clone::clone)?;
        let is_same_topic = hosted.topic_ids.get(&topic.name) == topic.id.as_ref();
        Ok(hosted.meters.get(&topic.name).filter(|_| is_same_topic).ok_or(JMX_NOT_READ)?.get(kind))
    }
}

fn sum(parts: impl Iterator<Item = (BrokerId, Result<Option<Meter>, Cause>)>) -> MeterReading {
    let mut total = None;
    let mut answered = false;
    let mut lacking = Vec::new();
    for (id, part) in parts {
        match part {
            Ok(meter) => {
                total = total.into_iter().chain(meter).reduce(Meter::add);
                answered = true;
            }
            Err(cause) => lacking.push(BrokerProblem::new(Some(id), cause)),
        }
    }
    match (total, lacking.first()) {
        (Some(total), None) => MeterReading::Known(total),
        (Some(total), Some(_)) => MeterReading::AtLeast(total, lacking),
        (None, Some(problem)) => MeterReading::Unknown(problem.to_string().into()),
        (None, None) if answered => MeterReading::NoTraffic,
        (None, None) => MeterReading::Unknown("none of its brokers is live".into()),
    }
}

impl MeterReading {
    /// What is known, which for [`MeterReading::AtLeast`] is not all.
    pub fn meter(&self) -> Option<Meter> {
        match self {
            Self::Known(meter) | Self::AtLeast(meter, _) => Some(*meter),
            Self::NoTraffic => Some(Meter::default()),
            Self::Unknown(_) => None,
        }
    }

    pub fn exact(&self) -> Result<Meter, Cause> {
        match self {
            Self::Known(meter) => Ok(*meter),
            Self::NoTraffic => Ok(Meter::default()),
            Self::AtLeast(..) => Err(format!("the total lacks {}", self.lacking()).into()),
            Self::Unknown(cause) => Err(cause.clone()),
        }
    }

    pub fn missing_brokers(&self) -> Vec<BrokerId> {
        match self {
            Self::AtLeast(_, lacking) => lacking.iter().filter_map(|problem| problem.broker).collect(),
            _ => Vec::new(),
        }
    }

    /// Such as "brokers 2, 5".
    pub fn lacking(&self) -> String {
        let ids: Vec<_> = self.missing_brokers().iter().map(BrokerId::to_string).collect();
        format!("broker{} {}", if ids.len() == 1 { "" } else { "s" }, ids.join(", "))
    }
}

impl Meters {
    pub fn get(&self, kind: MeterKind) -> Option<Meter> {
        self.0.iter().find(|(own, _)| *own == kind).map(|&(_, meter)| meter)
    }
}

impl MeterKind {
    pub const ALL: [Self; 6] = [
        Self::MessagesIn,
        Self::BytesIn,
        Self::BytesOut,
        Self::BytesRejected,
        Self::FailedFetches,
        Self::FailedProduces,
    ];
    /// Those that have a share and a history.
    pub const TRAFFIC: [Self; 3] = [Self::MessagesIn, Self::BytesIn, Self::BytesOut];
}

impl Add for Meter {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_add(other.count),
            mean: self.mean + other.mean,
            one_minute: self.one_minute + other.one_minute,
            five_minutes: self.five_minutes + other.five_minutes,
            fifteen_minutes: self.fifteen_minutes + other.fifteen_minutes,
        }
    }
}

impl JmxConfig {
    /// A port that is set for this very broker wins over the one that it registered, and that over the cluster's.
    pub fn port_of(&self, broker: BrokerId, registered: Option<u16>) -> Option<u16> {
        self.ports.get(&broker).copied().or(registered).or(self.port)
    }
}
