//! What an operator should know before running a plan.

use std::fmt;

use cmak_model::{BrokerId, LoadKind, readable_bytes};
use serde::{Deserialize, Serialize};

/// `least` and `most` are the figures of the emptiest and the fullest chosen broker after the plan. `topics` counts the
/// topics in which two brokers differ by more than 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum PlanWarning {
    BrokersWithoutRack {
        brokers: Vec<BrokerId>,
    },
    MixedReplicationFactor {
        count: usize,
        example: String,
    },
    FewerReplicas {
        count: usize,
        example: String,
    },
    CrowdedRacks {
        count: usize,
        example: String,
    },
    NoChosenReplica {
        count: usize,
        example: String,
    },
    UnevenReplicas {
        least: u64,
        most: u64,
        topics: usize,
    },
    UnevenWithinLimits {
        least: u64,
        most: u64,
        topics: usize,
    },
    UnevenLeaders {
        least: u64,
        most: u64,
        topics: usize,
    },
    UnevenDisks {
        least: u64,
        most: u64,
    },
    MovesForLeaders {
        count: usize,
    },
    /// `percent` is of the broker's share. `partition` is named if it alone is more than any broker may carry.
    UnevenLoad {
        load: LoadKind,
        broker: BrokerId,
        percent: u64,
        partition: Option<String>,
    },
    /// The plan leaves the busiest broker further over its share than the busiest is now. Both are percent of a share.
    WorseLoad {
        load: LoadKind,
        broker: BrokerId,
        before: u64,
        after: u64,
    },
}

impl fmt::Display for PlanWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let with_count = |count: &usize, example: &str| match count {
            1 => example.to_owned(),
            _ => format!("{example} and {} more", count - 1),
        };
        let within = |topics: &usize| match topics {
            0 => String::new(),
            1 => ", and differ by more than 1 within 1 topic".to_owned(),
            _ => format!(", and differ by more than 1 within {topics} topics"),
        };
        match self {
            Self::BrokersWithoutRack { brokers } => {
                let ids: Vec<String> = brokers.iter().map(BrokerId::to_string).collect();
                write!(f, "Brokers without a rack are treated as one rack: {}.", ids.join(", "))
            }
            Self::MixedReplicationFactor { count, example } => write!(
                f,
                "The partitions of {} differ in their number of replicas, as they do during a reassignment. Each \
                 keeps its number unless you set a replication factor.",
                with_count(count, &format!("topic {example}"))
            ),
            Self::FewerReplicas { count, example } => {
                write!(f, "{} will have fewer replicas. Check min.insync.replicas first.", with_count(count, example))
            }
            Self::CrowdedRacks { count, example } => {
                write!(f, "{} will have more replicas in one rack than needed.", with_count(count, example))
            }
            Self::NoChosenReplica { count, example } => {
                write!(f, "No chosen broker can lead {}, because none holds a replica.", with_count(count, example))
            }
            Self::UnevenReplicas { least, most, topics } => write!(
                f,
                "The racks keep replicas from being even: brokers will hold from {least} to {most}{}.",
                within(topics)
            ),
            Self::UnevenWithinLimits { least, most, topics } => write!(
                f,
                "The racks, or brokers that are down, cordoned or demoted, keep replicas from being even: the brokers \
                 that take replicas will hold from {least} to {most}{}.",
                within(topics)
            ),
            Self::UnevenLeaders { least, most, topics } => write!(
                f,
                "The placement of replicas keeps leaders from being even: brokers will lead from {least} to {most}{}.",
                within(topics)
            ),
            Self::UnevenDisks { least, most } => write!(
                f,
                "The racks or the sizes of the partitions keep disks from being even: brokers will hold from {} to {}.",
                readable_bytes(*least),
                readable_bytes(*most)
            ),
            Self::UnevenLoad { load, broker, percent, partition: Some(partition) } => write!(
                f,
                "No plan can even out {load}, since {partition} alone is more than a broker's share. Broker {broker} \
                 will carry {percent}% of its share. More partitions for that topic would help."
            ),
            Self::UnevenLoad { load, broker, percent, partition: None } => write!(
                f,
                "The racks, the partitions outside the plan or the sizes of those in it keep {load} from being even: \
                 broker {broker} will carry {percent}% of its share."
            ),
            Self::WorseLoad { load, broker, before, after } => write!(
                f,
                "This plan makes {load} less even: broker {broker} will carry {after}% of its share, and today none \
                 carries more than {before}%. The goal balance-load keeps load even."
            ),
            Self::MovesForLeaders { count } => {
                write!(f, "Reordering replicas cannot even out the leaders, which costs {count} of the moves.")
            }
        }
    }
}
