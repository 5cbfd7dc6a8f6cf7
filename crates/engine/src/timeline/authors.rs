//! Who made a change. A write that has succeeded says what it changed, and the events that show just that get its author.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use cmak_model::{BrokerId, PartitionId, millis_of_time};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::{EventChange, EventDetail, EventKind};

/// A write waits until its change shows. If it gave up waiting, the change may still show for this long.
const MAX_DELAY: Duration = Duration::from_secs(40);

pub const SCHEMA: &str = "ALTER TABLE events ADD COLUMN author TEXT";

/// It is stored as JSON.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EventAuthor {
    User(String),
    Token {
        name: String,
        owner: String,
    },
    /// Someone who did not log in, or whose name the reader may not know.
    Unnamed,
    /// The schedule of leader elections.
    Schedule,
}

/// What a write of ours changed in Kafka.
#[derive(Debug, Clone)]
pub enum OwnChange {
    TopicCreated(String),
    TopicDeleted(String),
    PartitionsAdded(Vec<String>),
    TopicConfig {
        topic: String,
        keys: Vec<String>,
    },
    /// Without a broker, it is the default of all.
    BrokerConfig {
        broker: Option<BrokerId>,
        keys: Vec<String>,
    },
    /// These partitions have another leader, or their replicas in another order.
    Leaders(BTreeSet<PartitionId>),
}

#[derive(Debug, Clone)]
pub struct OwnWrite {
    pub cluster: String,
    pub author: EventAuthor,
    pub change: OwnChange,
    pub began: SystemTime,
    pub ended: SystemTime,
}

impl EventAuthor {
    pub(super) fn without_name(self) -> Self {
        match self {
            Self::User(_) | Self::Token { .. } | Self::Unnamed => Self::Unnamed,
            Self::Schedule => Self::Schedule,
        }
    }
}

impl OwnChange {
    /// Whether an event holds nothing but this change. One that mixes it with others gets no author.
    fn explains(&self, kind: EventKind, detail: &EventDetail) -> bool {
        let is_too_large = matches!(self, Self::Leaders(partitions) if detail.count > partitions.len());
        let examples = &detail.examples;
        !is_too_large && !examples.is_empty() && examples.iter().all(|example| self.includes(kind, example))
    }

    fn includes(&self, kind: EventKind, example: &EventChange) -> bool {
        let is_of = |topic: &String| example.topic.as_deref() == Some(topic.as_str());
        let is_among = |keys: &[String]| keys.iter().any(|key| example.key.as_deref() == Some(key.as_str()));
        match (self, kind) {
            (Self::TopicCreated(topic), EventKind::TopicCreated | EventKind::TopicCreatedOrShown)
            | (Self::TopicDeleted(topic), EventKind::TopicDeleted | EventKind::TopicDeletedOrHidden) => is_of(topic),
            (Self::PartitionsAdded(topics), EventKind::PartitionsAdded) => topics.iter().any(is_of),
            (Self::TopicConfig { topic, keys }, EventKind::TopicConfig) => is_of(topic) && is_among(keys),
            (Self::BrokerConfig { broker, keys }, EventKind::BrokerConfig) => {
                (broker.is_none() || *broker == example.broker) && is_among(keys)
            }
            (
                Self::Leaders(partitions),
                EventKind::LeaderMoved | EventKind::PartitionsOnline | EventKind::ReplicasReassigned,
            ) => {
                let place = example.topic.as_deref().zip(example.partition);
                place.is_some_and(|(topic, partition)| partitions.contains(&PartitionId::new(topic, partition)))
            }
            _ => false,
        }
    }
}

impl OwnWrite {
    pub(crate) fn may_show_after(&self, time: SystemTime) -> bool {
        self.ended + MAX_DELAY >= time
    }

    /// Names the author on the events that were seen during the write, or else on the first one after it. It says
    /// whether there was any.
    fn attribute(&self, connection: &Connection) -> rusqlite::Result<bool> {
        let query = "SELECT id, at, kind, detail FROM events
            WHERE cluster = ?1 AND at BETWEEN ?2 AND ?3 AND author IS NULL AND plan IS NULL ORDER BY id";
        let [began, ended, latest] = [self.began, self.ended, self.ended + MAX_DELAY].map(millis_of_time);
        let candidates: Vec<(i64, i64, String, String)> = connection
            .prepare_cached(query)?
            .query_map(params![self.cluster, began, latest], |row| row.try_into())?
            .collect::<Result<_, _>>()?;
        let author = serde_json::to_string(&self.author).unwrap_or_default();
        let mut is_found = false;
        for (id, at, kind, detail) in candidates {
            let detail = EventDetail::parse(&detail);
            let is_own = EventKind::parse(&kind).is_some_and(|kind| self.change.explains(kind, &detail));
            if is_own && (at <= ended || !is_found) {
                connection.execute("UPDATE events SET author = ?2 WHERE id = ?1", params![id, author])?;
                is_found = true;
            }
        }
        Ok(is_found)
    }
}

/// Leaves in `writes` those whose events have not been seen yet.
pub fn attribute(connection: &Connection, writes: &mut Vec<OwnWrite>) -> rusqlite::Result<()> {
    for write in std::mem::take(writes) {
        if !write.attribute(connection)? {
            writes.push(write);
        }
    }
    Ok(())
}
