//! Which conditions the brokers that are down, or catching up since, explain. It goes by a snapshot alone.

use std::collections::BTreeSet;

use cmak_model::{
    BrokerId, FindingKind, FindingSubject, GroupTopic, LagVerdict, OFFSETS_TOPIC, OffsetStorage, Partition, Snapshot,
    Topic, TopicFault, coordinator_partition,
};

use super::{AlertKey, LAG_KIND};

/// The brokers that together explain something. It is never empty.
type Causes = BTreeSet<BrokerId>;

pub struct Outage<'a> {
    snapshot: &'a Snapshot,
    down: BTreeSet<BrokerId>,
    /// They were down, and their alerts have not ended.
    returned: BTreeSet<BrokerId>,
}

impl<'a> Outage<'a> {
    /// `alerted` are the brokers that have an alert for being down.
    pub fn new(snapshot: &'a Snapshot, alerted: &BTreeSet<BrokerId>) -> Self {
        let (live, down): (Vec<_>, Vec<_>) = snapshot.brokers().into_iter().partition(|broker| broker.live);
        Self {
            snapshot,
            down: down.iter().map(|broker| broker.id).collect(),
            returned: live.iter().map(|broker| broker.id).filter(|id| alerted.contains(id)).collect(),
        }
    }

    /// Takes every live broker to be catching up, so that it explains the replicas that it has out of sync.
    pub(super) fn of_any_broker(snapshot: &'a Snapshot) -> Self {
        Self::new(snapshot, &snapshot.brokers().iter().map(|broker| broker.id).collect())
    }

    /// Whether [`Outage::causes`] can find any for a finding of this kind.
    pub(super) fn may_explain(&self, kind: FindingKind) -> bool {
        let is_over = self.down.is_empty() && self.returned.is_empty();
        let is_effect = topic_fault(kind).is_some() || verdict(kind).is_some() || kind == FindingKind::BrokerSilent;
        is_effect && !is_over
    }

    /// The brokers that explain all of a condition. `None` if any part of it has another cause, or none that is known.
    pub fn causes(&self, about: &AlertKey) -> Option<Causes> {
        if self.down.is_empty() && self.returned.is_empty() {
            return None;
        }
        if about.kind.starts_with(LAG_KIND) {
            return self.of_group(about, |topic| Some(&*topic.name) == about.topic.as_deref());
        }
        let kind = FindingKind::parse(&about.kind)?;
        match FindingSubject::parse(&about.subject)? {
            FindingSubject::Topic(name) => self.of_topic(self.topic(&name)?, topic_fault(kind)?),
            FindingSubject::Group(_) | FindingSubject::ZkGroup(_) => {
                let verdict = verdict(kind)?;
                self.of_group(about, |topic| topic.verdict == Some(verdict))
            }
            FindingSubject::Broker(id) if kind == FindingKind::BrokerSilent => {
                self.returned.contains(&id).then(|| Causes::from([id]))
            }
            _ => None,
        }
    }

    fn topic(&self, name: &str) -> Option<&'a Topic> {
        self.snapshot.metadata.get()?.topics.get(name)
    }

    fn of_topic(&self, topic: &Topic, fault: TopicFault) -> Option<Causes> {
        let affected = topic.partitions.iter().filter(|partition| fault.affects(topic, partition, self.snapshot));
        all_explained(affected.map(|partition| self.of_partition(topic, partition)))
    }

    /// Every replica that is not in sync must be on a broker of the outage.
    fn of_partition(&self, topic: &Topic, partition: &Partition) -> Option<Causes> {
        let moves = self.snapshot.topic_moves(&topic.name);
        let moving = moves.binary_search_by_key(&partition.id, |moved| moved.partition).ok().map(|index| &moves[index]);
        let mut causes = if partition.has_unlisted { self.down.clone() } else { Causes::new() };
        for id in partition.replicas.iter().filter(|&&id| partition.in_sync().all(|in_sync| in_sync != id)) {
            // A replica that is offline on a live broker is in a failed log dir.
            let is_catching_up = self.returned.contains(id) && !partition.offline.contains(id);
            if self.down.contains(id) || is_catching_up {
                causes.insert(*id);
            } else if !moving.is_some_and(|moved| moved.adding.contains(id)) {
                return None;
            }
        }
        (!causes.is_empty()).then_some(causes)
    }

    /// A group is held up if it cannot commit, or if each topic on which it has trouble has a partition offline.
    fn of_group(&self, about: &AlertKey, has_trouble: impl Fn(&GroupTopic) -> bool) -> Option<Causes> {
        let id = about.group.as_deref()?;
        let group = self.snapshot.offsets.get()?.group(about.store(), id)?;
        let commits = if about.store() == OffsetStorage::Kafka { self.of_commits(id) } else { None };
        let of_topic = |read: &GroupTopic| match read.verdict {
            Some(LagVerdict::Stopped) => None,
            _ => commits.clone().or_else(|| self.of_topic(self.topic(&read.name)?, TopicFault::Offline)),
        };
        all_explained(group.topics.iter().filter(|topic| has_trouble(topic)).map(of_topic))
    }

    /// Commits are written with acks=all, to the group's partition of the offsets topic.
    fn of_commits(&self, group: &str) -> Option<Causes> {
        let topic = self.topic(OFFSETS_TOPIC)?;
        let partition = topic.partitions.get(coordinator_partition(group, topic.partitions.len())?)?;
        let refuses_writes = partition.is_offline() || TopicFault::UnderMinIsr.affects(topic, partition, self.snapshot);
        if refuses_writes { self.of_partition(topic, partition) } else { None }
    }
}

fn all_explained(parts: impl Iterator<Item = Option<Causes>>) -> Option<Causes> {
    let mut all = Causes::new();
    for causes in parts {
        all.extend(causes?);
    }
    (!all.is_empty()).then_some(all)
}

fn topic_fault(kind: FindingKind) -> Option<TopicFault> {
    match kind {
        FindingKind::Offline => Some(TopicFault::Offline),
        FindingKind::UnderMinIsr => Some(TopicFault::UnderMinIsr),
        FindingKind::UnderReplicated => Some(TopicFault::UnderReplicated),
        _ => None,
    }
}

fn verdict(kind: FindingKind) -> Option<LagVerdict> {
    match kind {
        FindingKind::GroupStalled => Some(LagVerdict::Stalled),
        FindingKind::GroupFallingBehind => Some(LagVerdict::FallingBehind),
        _ => None,
    }
}
