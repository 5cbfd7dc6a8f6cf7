//! One alert, and the silences that hold alerts back.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use cmak_model::{BrokerId, FindingKind, FindingSubject, NamePatterns, OffsetStorage, SeverityLevel};
use serde::{Deserialize, Serialize};

use super::{DIGEST_KIND, InnerKind};

/// What an alert is about. Within a cluster, its kind and subject tell it from all others.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AlertKey {
    /// A kind of finding, [`DIGEST_KIND`], or `lag:` and a rule's name.
    pub kind: String,
    /// Such as `topic:orders`, or `group:billing/orders` for a group on a topic.
    pub subject: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
}

/// Something that is wrong at this moment.
#[derive(Debug, Clone)]
pub struct AlertCondition {
    pub about: AlertKey,
    pub level: SeverityLevel,
    pub summary: String,
    /// How long it must last to fire.
    pub hold: Duration,
    /// What it explains, or is the digest of.
    pub inside: Vec<AlertCondition>,
    /// The brokers, live or not, whose missing replicas explain all of it. Empty if it has another cause.
    pub causes: BTreeSet<BrokerId>,
}

/// What can be said of an alert whose condition was not found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AbsenceReason {
    Clear,
    Unknown,
    Unwatched,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Alert {
    pub about: AlertKey,
    /// The worst of its own and those inside it.
    pub level: SeverityLevel,
    /// Its own level, if something inside it is worse.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_level: Option<SeverityLevel>,
    /// It says nothing of what is inside, which not every user may see.
    pub summary: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inside: Vec<InnerKind>,
    /// As in [`AlertCondition::causes`].
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub causes: BTreeSet<BrokerId>,
    /// When the condition was first seen.
    pub since: SystemTime,
    /// `None` while it is pending.
    pub fired_at: Option<SystemTime>,
    pub seen: ConditionState,
    /// The webhooks for which a message has been queued, by name.
    #[serde(rename = "told")]
    pub notified: BTreeMap<String, Notified>,
}

/// What the last evaluation of the cluster showed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ConditionState {
    Present,
    /// The data was missing or stale.
    Unknown,
    ClearSince(SystemTime),
    /// Its cluster or its rule is gone, so nothing will show again.
    Unwatched,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notified {
    pub level: SeverityLevel,
    /// It is to be told once more, after a silence or after messages were lost.
    pub again: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<DigestCounts>,
}

/// The number of subjects of each kind in a webhook's digest, when it was last sent or found to have nothing new.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DigestCounts {
    pub at: SystemTime,
    pub counts: BTreeMap<String, usize>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Silence {
    pub id: String,
    pub cluster: String,
    /// In this and the subject, `*` stands for any text.
    pub kind: String,
    pub subject: String,
    pub comment: String,
    pub author: Option<String>,
    pub created: SystemTime,
    pub expires: SystemTime,
}

/// The silences that are in force on one cluster.
pub struct ActiveSilences<'a>(Vec<(NamePatterns, NamePatterns, &'a Silence)>);

impl AlertKey {
    pub fn of(kind: FindingKind, subject: &FindingSubject) -> Self {
        let (topic, group) = match subject {
            FindingSubject::Topic(name) => (Some(name.to_string()), None),
            FindingSubject::Group(id) | FindingSubject::ZkGroup(id) => (None, Some(id.to_string())),
            _ => (None, None),
        };
        Self { kind: kind.key().to_owned(), subject: subject.key(), topic, group }
    }

    /// What a silence can name it by: its subject, its topic, its group, and for a group on a topic, the whole group's
    /// subject.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let topic = self.topic.as_deref().filter(|_| self.group.is_some());
        let whole_group = topic.and_then(|topic| self.subject.strip_suffix(topic)?.strip_suffix('/'));
        [&self.subject].into_iter().chain(&self.topic).chain(&self.group).map(String::as_str).chain(whole_group)
    }

    pub fn is_digest(&self) -> bool {
        self.kind == DIGEST_KIND
    }

    /// The broker, if this is the alert for one that is down.
    pub(super) fn down_broker(&self) -> Option<BrokerId> {
        match FindingSubject::parse(&self.subject)? {
            FindingSubject::Broker(id) if self.kind == FindingKind::BrokerDown.key() => Some(id),
            _ => None,
        }
    }

    /// The same for the same trouble, on every instance and at any time.
    pub fn id(&self, cluster: &str) -> String {
        hex::encode(&openssl::sha::sha256(format!("{cluster} {}", self.key()).as_bytes())[..8])
    }

    /// Where its group keeps its offsets.
    pub fn store(&self) -> OffsetStorage {
        match FindingSubject::parse(&self.subject) {
            Some(FindingSubject::ZkGroup(_)) => OffsetStorage::ZooKeeper,
            _ => OffsetStorage::Kafka,
        }
    }

    pub(super) fn key(&self) -> String {
        format!("{} {}", self.kind, self.subject)
    }
}

impl<'a> ActiveSilences<'a> {
    pub fn new(silences: &'a [Silence], cluster: &str, now: SystemTime) -> Self {
        let pattern = |text: &String| NamePatterns(vec![text.clone()]);
        let in_force = silences.iter().filter(|silence| silence.cluster == cluster && silence.expires > now);
        Self(in_force.map(|silence| (pattern(&silence.kind), pattern(&silence.subject), silence)).collect())
    }

    /// Of the silences that match, the one that lasts longest. A subject also matches by its topic or its group.
    pub fn find(&self, about: &AlertKey) -> Option<&'a Silence> {
        let matching = (self.0.iter())
            .filter(|(kind, subject, _)| kind.matches(&about.kind) && about.names().any(|name| subject.matches(name)));
        matching.map(|(.., silence)| *silence).max_by_key(|silence| silence.expires)
    }

    /// An alert's own silence, or else the first to end of those on its causes, if each of them has one.
    pub fn covering(&self, about: &AlertKey, causes: &BTreeSet<BrokerId>) -> Option<&'a Silence> {
        self.find(about).or_else(|| {
            let each = causes.iter().map(|&broker| self.on_broker(broker, &about.kind));
            each.collect::<Option<Vec<&Silence>>>()?.into_iter().min_by_key(|silence| silence.expires)
        })
    }

    /// A silence of this kind on the broker, or one of `broker-down` that names the broker in full.
    fn on_broker(&self, broker: BrokerId, kind: &str) -> Option<&'a Silence> {
        let down = AlertKey::of(FindingKind::BrokerDown, &FindingSubject::Broker(broker));
        let inner = AlertKey { kind: kind.to_owned(), ..down.clone() };
        self.find(&inner).or_else(|| self.find(&down).filter(|silence| silence.subject == down.subject))
    }
}

/// Zero if a clock has been set back.
pub(super) fn elapsed(since: SystemTime, now: SystemTime) -> Duration {
    now.duration_since(since).unwrap_or_default()
}
