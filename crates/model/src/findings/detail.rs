//! The evidence for a finding, kept as figures until someone reads it.

use std::fmt;
use std::time::Duration;

use super::skew::SkewCause;
use crate::{Cause, Name, RetentionRisk, TimeLag, readable_bytes};

#[derive(Debug, Clone, PartialEq)]
pub enum FindingDetail {
    /// Words that were at hand, or those of a kind that has few findings.
    Text(Cause),
    Partitions {
        affected: usize,
        of: usize,
    },
    /// What a broker that is away holds.
    Replicas(usize),
    Disk {
        used_percent: i64,
        usable_bytes: i64,
    },
    MinIsr {
        min: usize,
        replication_factor: usize,
    },
    /// How many brokers have too many replicas, and too many leaders.
    Skew {
        replicas: usize,
        leaders: usize,
        of: usize,
        cause: SkewCause,
    },
    /// The config keys that are set.
    Throttle([Option<&'static str>; 3]),
    Lag {
        records: Option<i64>,
        /// There may be fewer records than that.
        at_most: bool,
        time: Option<TimeLag>,
    },
    /// The first topic with the risk, and how many others have it.
    Retention {
        risk: RetentionRisk,
        topic: Name,
        others: usize,
    },
    Unused {
        watched: Duration,
    },
    Abandoned {
        watched: Duration,
    },
    MirrorWaiting {
        partitions: usize,
        records: i64,
        watched: Duration,
    },
    MirrorSilent {
        heartbeat_age: Duration,
    },
}

impl fmt::Display for FindingDetail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Text(ref text) => f.write_str(text),
            Self::Partitions { affected, of } => write!(f, "{affected} of {}", count(of, "partition")),
            Self::Replicas(replicas) => write!(f, "it holds {}", count(replicas, "replica")),
            Self::Disk { used_percent, usable_bytes } => {
                write!(f, "{used_percent}% full, {} left", readable_bytes(usable_bytes))
            }
            Self::MinIsr { min, replication_factor } => {
                write!(f, "min.insync.replicas is {min}, with {}", count(replication_factor, "replica"))
            }
            Self::Skew { replicas, leaders, of, .. } => {
                let have = |brokers: usize| if brokers == 1 { "has" } else { "have" };
                match (replicas, leaders) {
                    (0, _) => write!(f, "{leaders} of {of} brokers {} too many leaders", have(leaders)),
                    (_, 0) => write!(f, "{replicas} of {of} brokers {} too many replicas", have(replicas)),
                    _ => write!(
                        f,
                        "{replicas} of {of} brokers {} too many replicas, and {leaders} {} too many leaders",
                        have(replicas),
                        have(leaders)
                    ),
                }
            }
            Self::Throttle(keys) => f.write_str(&keys.into_iter().flatten().collect::<Vec<_>>().join(", ")),
            Self::Lag { records, at_most, time } => {
                let records_bound = if at_most { "at most " } else { "" };
                let records = records.map(|records| format!("{records_bound}{}", count(records, "record")));
                let bound = if time.is_some_and(|time| time.at_least) { "at least " } else { "" };
                match (records, time.map(|time| readable_duration(time.age))) {
                    (Some(records), Some(age)) => write!(f, "{records} behind, the oldest {bound}{age} old"),
                    (Some(records), None) => write!(f, "{records} behind"),
                    (None, Some(age)) => write!(f, "{bound}{age} behind"),
                    (None, None) => f.write_str("its total lag is not known"),
                }
            }
            Self::Retention { risk, ref topic, others } => {
                let others = if others > 0 { format!(" and {}", count(others, "other topic")) } else { String::new() };
                let fate = if risk == RetentionRisk::Overtaken { "were deleted" } else { "are near deletion" };
                write!(f, "unread records of {topic}{others} {fate}")
            }
            Self::Unused { watched } => {
                write!(f, "nothing was written for at least {}, and no group reads it", readable_duration(watched))
            }
            Self::Abandoned { watched } => {
                write!(f, "no member and no new commit for at least {}", readable_duration(watched))
            }
            Self::MirrorWaiting { partitions, records, watched } => write!(
                f,
                "{} with {} waiting, and no progress in {}",
                count(partitions, "partition"),
                count(records, "record"),
                readable_duration(watched)
            ),
            Self::MirrorSilent { heartbeat_age } => {
                write!(f, "the last heartbeat that was copied is {} old", readable_duration(heartbeat_age))
            }
        }
    }
}

/// Rounded down to its largest unit. `static/console.js` keeps ages ticking in the same words.
pub fn readable_duration(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

pub fn count<N: fmt::Display + PartialEq + From<u8>>(number: N, noun: &str) -> String {
    format!("{number} {noun}{}", if number == N::from(1) { "" } else { "s" })
}
