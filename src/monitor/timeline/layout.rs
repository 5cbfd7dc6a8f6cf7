//! The differences between two readings of topics and partitions.

use std::collections::{BTreeMap, BTreeSet};

use super::{Change, Detail, Event, Kind};
use crate::model::{BrokerId, BrokerIds, Metadata, Partition, Topic};

#[derive(Default)]
struct Differences(BTreeMap<Kind, Event>);

/// One topic's changes by kind, each with the brokers that have a part in them.
#[derive(Default)]
struct OfTopic(BTreeMap<Kind, (Detail, BTreeSet<BrokerId>)>);

pub fn compare(before: &Metadata, after: &Metadata) -> Vec<Event> {
    let mut found = Differences::default();
    // Brokers before Kafka 0.11 list replicas in no particular order.
    let ordered = after.vintage.oldest.has_sound_metadata();
    let mut earlier = before.topics.values().peekable();
    for topic in after.topics.values() {
        while let Some(gone) = earlier.next_if(|was| was.name < topic.name) {
            found.deleted(gone);
        }
        match earlier.next_if(|was| was.name == topic.name) {
            None => found.created(topic),
            Some(was) if is_made_anew(was, topic) => {
                found.deleted(was);
                found.created(topic);
            }
            Some(was) if was.partitions == topic.partitions || was.error.is_some() || topic.error.is_some() => {}
            Some(was) => found.changed(was, topic, ordered),
        }
    }
    earlier.for_each(|gone| found.deleted(gone));

    let events = found.0.into_values().flat_map(|event| match event.kind {
        Kind::TopicCreated | Kind::TopicDeleted | Kind::PartitionsAdded => event.split_if_few(),
        _ => vec![event],
    });
    events.collect()
}

/// Without ids, only having lost partitions gives it away.
fn is_made_anew(was: &Topic, now: &Topic) -> bool {
    match was.id.zip(now.id) {
        Some((before, after)) => before != after,
        None => now.error.is_none() && now.partitions.len() < was.partitions.len(),
    }
}

impl Differences {
    fn created(&mut self, topic: &Topic) {
        self.single(Kind::TopicCreated, topic, Change::between(None::<&str>, shape(topic)));
    }

    fn deleted(&mut self, topic: &Topic) {
        self.single(Kind::TopicDeleted, topic, Change::between(shape(topic), None::<&str>));
    }

    fn changed(&mut self, was: &Topic, now: &Topic, ordered: bool) {
        let counts = [was, now].map(|topic| topic.partitions.len());
        if counts[1] > counts[0] {
            self.single(Kind::PartitionsAdded, now, Change::between(Some(counts[0]), Some(counts[1])));
        }
        let mut changes = OfTopic::default();
        for partition in &now.partitions {
            if let Some(before) = was.partition(partition.id).filter(|before| *before != partition) {
                changes.compare(before, partition, ordered);
            }
        }
        for (kind, (part, involved)) in changes.0 {
            self.event(kind).add_topic(&now.name, part);
            self.event(kind).involved.extend(involved);
        }
    }

    fn single(&mut self, kind: Kind, topic: &Topic, change: Change) {
        let mut part = Detail::default();
        part.add([], || change);
        self.event(kind).add_topic(&topic.name, part);
    }

    fn event(&mut self, kind: Kind) -> &mut Event {
        self.0.entry(kind).or_insert_with(|| Event::new(kind))
    }
}

impl OfTopic {
    fn compare(&mut self, was: &Partition, now: &Partition, ordered: bool) {
        let mut note = |kind, about: &[BrokerId], involved: &[BrokerId], [before, after]: [&[BrokerId]; 2]| {
            let (part, others) = self.0.entry(kind).or_default();
            others.extend(involved);
            let change = || Change { partition: Some(now.id), ..Change::between(list(before), list(after)) };
            part.add(about.iter().copied(), change);
        };
        let leaders = [was.leader.as_slice(), now.leader.as_slice()];
        match leaders {
            [before, after] if before == after => {}
            [before, []] => note(Kind::PartitionsOffline, before, &[], leaders),
            [[], after] => note(Kind::PartitionsOnline, after, &[], leaders),
            [before, after] => note(Kind::LeaderMoved, before, after, leaders),
        }

        let (added, removed) = (without(&now.replicas, &was.replicas), without(&was.replicas, &now.replicas));
        let is_reordered = ordered && was.replicas != now.replicas;
        if (is_reordered || !added.is_empty() || !removed.is_empty()) && !was.has_unlisted && !now.has_unlisted {
            note(Kind::ReplicasReassigned, &[], &[&*added, &*removed].concat(), [&was.replicas, &now.replicas]);
        }

        // A replica that a reassignment adds or removes has not fallen behind or caught up.
        let [before, after] = [was, now].map(|partition| partition.in_sync().collect::<BrokerIds>());
        let (left, joined) = (without(&without(&before, &after), &removed), without(&without(&after, &before), &added));
        for (kind, brokers) in [(Kind::IsrShrank, left), (Kind::IsrGrew, joined)] {
            if !brokers.is_empty() {
                note(kind, &brokers, &[], [&before, &after]);
            }
        }
    }
}

fn without(ids: &[BrokerId], others: &[BrokerId]) -> BrokerIds {
    ids.iter().copied().filter(|id| !others.contains(id)).collect()
}

fn list(ids: &[BrokerId]) -> Option<String> {
    (!ids.is_empty()).then(|| ids.iter().map(BrokerId::to_string).collect::<Vec<_>>().join(","))
}

/// Unknown while the broker cannot describe the topic.
fn shape(topic: &Topic) -> Option<String> {
    let (partitions, replication) = (topic.partitions.len(), topic.figures.replication_factor);
    let plural = if partitions == 1 { "" } else { "s" };
    topic.error.is_none().then(|| format!("{partitions} partition{plural}, replication {replication}"))
}
