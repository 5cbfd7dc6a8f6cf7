//! Findings about topics' replicas: where they are, and whether they are in sync.

use std::collections::BTreeMap;

use super::check::{CheckBuilder, CheckCompletion};
use super::skew::{SkewCause, rack_sizes};
use crate::{
    Cause, CheckInput, FindingDetail, FindingSubject, Partition, ResourceConfig, SeverityLevel, Topic, TopicFault,
};

pub fn offline(input: &CheckInput, check: &mut CheckBuilder) -> CheckCompletion {
    each_topic(input, check, |check, topic| count(input, check, topic, TopicFault::Offline))
}

pub fn under_replicated(input: &CheckInput, check: &mut CheckBuilder) -> CheckCompletion {
    each_topic(input, check, |check, topic| count(input, check, topic, TopicFault::UnderReplicated))
}

/// Min ISR seldom changes, so an old reading of it will do: a failing config poll must not hide an outage.
pub fn under_min_isr(input: &CheckInput, check: &mut CheckBuilder) -> CheckCompletion {
    each_topic(input, check, |check, topic| {
        if topic.figures.out_of_sync == 0 {
            return unknown_if_on_silent_broker(input, check, topic);
        }
        if min_isr(input, check, topic).is_none() {
            return;
        }
        count(input, check, topic, TopicFault::UnderMinIsr);
        if topic.figures.offline > 0 {
            check.mark_unknown(subject(topic), || "partitions are offline");
        }
    })
}

pub fn single_replica(input: &CheckInput, check: &mut CheckBuilder) -> CheckCompletion {
    // With one broker there is nowhere to put a second copy.
    let level = if input.metadata(check)?.brokers.len() > 1 { check.kind.level() } else { SeverityLevel::Notice };
    each_topic(input, check, |check, topic| {
        if topic.figures.replication_factor > 1 {
            return;
        }
        match topic
            .partitions
            .iter()
            .filter(|partition| partition.replicas.len() == 1 && !partition.has_unlisted)
            .count()
        {
            0 => check.mark_unknown(subject(topic), || UNLISTED),
            affected => check.report_at(level, subject(topic), partitions(affected, topic)),
        }
    })
}

pub fn min_isr_too_high(input: &CheckInput, check: &mut CheckBuilder) -> CheckCompletion {
    input.metadata(check)?;
    check.read(&input.snapshot.configs, "topic configs")?;
    each_topic(input, check, |check, topic| {
        let replication_factor = topic.figures.replication_factor;
        // A min ISR of 1 on a single replica is the other finding.
        let Some(min) = min_isr(input, check, topic).filter(|&min| min >= replication_factor.max(2)) else {
            return;
        };
        if topic.partitions.iter().any(|partition| partition.has_unlisted) {
            check.mark_unknown(subject(topic), || UNLISTED);
        } else {
            check.report(subject(topic), FindingDetail::MinIsr { min, replication_factor });
        }
    })
}

pub fn one_rack(input: &CheckInput, check: &mut CheckBuilder) -> CheckCompletion {
    input.metadata(check)?;
    let brokers = input.snapshot.brokers();
    let mut names: Vec<_> = brokers.iter().filter_map(|broker| broker.rack.as_deref()).collect();
    names.sort_unstable();
    names.dedup();
    let racks: BTreeMap<_, _> = brokers
        .iter()
        .filter_map(|broker| Some((broker.id, names.binary_search(&broker.rack.as_deref()?).ok()?)))
        .collect();
    if names.len() < 2 {
        return match brokers.iter().find(|broker| !broker.live && broker.address.is_none() && !names.is_empty()) {
            Some(broker) => Err(format!("the rack of broker {} is not known", broker.id).into()),
            None => Ok(()),
        };
    }
    // `None` when all the replicas whose rack is known share one, and there are others.
    let is_confined = |partition: &Partition| {
        let mut known = partition.replicas.iter().filter_map(|id| racks.get(id));
        let first = known.next();
        if partition.replicas.len() < 2 || known.any(|rack| Some(rack) != first) {
            return Some(false);
        }
        partition.replicas.iter().all(|id| racks.contains_key(id)).then_some(true)
    };
    each_topic(input, check, |check, topic| {
        let mut affected = 0;
        let mut unknown = false;
        for confined in topic.partitions.iter().map(is_confined) {
            match confined {
                Some(true) => affected += 1,
                Some(false) => {}
                None => unknown = true,
            }
        }
        if affected > 0 {
            check.report(subject(topic), partitions(affected, topic));
        } else if unknown {
            check.mark_unknown(subject(topic), || "some replicas are on a broker with no known rack");
        }
    })
}

/// Skew counts the replicas that are in sync, so in an outage it tells of the outage and not of the placement.
/// A partition that is all in one rack, or cannot spare any replica, has a finding of its own.
pub fn rack_loss_stops_writes(input: &CheckInput, check: &mut CheckBuilder) -> CheckCompletion {
    input.metadata(check)?;
    let brokers = input.snapshot.brokers();
    let racks: BTreeMap<_, _> =
        brokers.iter().filter_map(|broker| Some((broker.id, broker.rack.as_deref()?))).collect();
    if racks.values().min() == racks.values().max() {
        return Ok(());
    }
    check.read(&input.snapshot.configs, "topic configs")?;
    each_topic(input, check, |check, topic| {
        let Some(min) = min_isr(input, check, topic).filter(|&min| min > 1) else { return };
        let needed_rack = |partition: &Partition| {
            let replicas = &partition.replicas;
            let left_without = |rack| replicas.iter().filter(|id| racks.get(id) != Some(rack)).count();
            let mut held_in = replicas.iter().filter_map(|id| racks.get(id));
            held_in.find(|&rack| replicas.len() > min && (1..min).contains(&left_without(rack)))
        };
        // A move has its old and its new replicas at once.
        let mut needed = topic.partitions.iter().filter(|partition| partition.adding == 0).filter_map(needed_rack);
        if let Some(rack) = needed.next() {
            let affected = partitions(1 + needed.count(), topic);
            let detail = format!("{affected} would be under the min ISR of {min}, such as without rack {rack}");
            check.report(subject(topic), FindingDetail::Text(detail.into()));
        }
    })
}

pub fn skew(input: &CheckInput, check: &mut CheckBuilder) -> CheckCompletion {
    let rack_sizes = rack_sizes(input.metadata(check)?);
    let has_even_traffic = super::load::has_even_traffic(input.snapshot);
    each_topic(input, check, |check, topic| {
        let figures = &topic.figures;
        if figures.out_of_sync > 0 {
            check.mark_unknown(subject(topic), || "some replicas are not in sync");
        } else if TopicFault::Skewed.count(topic, input.snapshot) > 0 {
            let replicas = figures.skewed_brokers;
            let leaders = figures.leader_skewed_brokers;
            let cause = SkewCause::of(topic, &rack_sizes);
            let is_placed_so = matches!(cause, SkewCause::ReplicasUneven | SkewCause::PreferredLeadersUneven);
            if !(has_even_traffic && is_placed_so) {
                check.report(subject(topic), FindingDetail::Skew { replicas, leaders, of: figures.brokers, cause });
            }
        }
    })
}

const UNLISTED: &str = "these brokers do not list replicas that are down";

/// Visits the topics that the brokers could describe. The others are marked unknown.
pub fn each_topic(
    input: &CheckInput,
    check: &mut CheckBuilder,
    mut visit: impl FnMut(&mut CheckBuilder, &Topic),
) -> CheckCompletion {
    for topic in input.metadata(check)?.topics.values() {
        if topic.partitions.is_empty() {
            check.mark_unknown(subject(topic), || topic.error.clone().unwrap_or("it has no partitions yet".into()));
        } else {
            visit(check, topic);
        }
    }
    Ok(())
}

/// The topic is marked unknown if there is none.
pub fn config<'a>(input: &CheckInput<'a>, check: &mut CheckBuilder, topic: &Topic) -> Option<&'a ResourceConfig> {
    let configs = &input.snapshot.configs;
    let reading =
        configs.get().and_then(|all| all.topics.get(&topic.name)).filter(|reading| reading.topic_id == topic.id);
    if reading.is_none() {
        let problem = || configs.freshness.problems.first().map(|problem| Cause::from(problem.to_string()));
        check.mark_unknown(subject(topic), || problem().unwrap_or("some topics' configs have not been read".into()));
    }
    reading.map(|reading| &reading.config)
}

pub fn subject(topic: &Topic) -> FindingSubject {
    FindingSubject::Topic(topic.name.clone())
}

fn min_isr(input: &CheckInput, check: &mut CheckBuilder, topic: &Topic) -> Option<usize> {
    let min = config(input, check, topic)?.min_in_sync();
    if min.is_none() {
        check.mark_unknown(subject(topic), || "these brokers do not report the default min.insync.replicas");
    }
    min
}

fn count(input: &CheckInput, check: &mut CheckBuilder, topic: &Topic, fault: TopicFault) {
    match fault.count(topic, input.snapshot) {
        0 => unknown_if_on_silent_broker(input, check, topic),
        affected => check.report(subject(topic), partitions(affected, topic)),
    }
}

fn unknown_if_on_silent_broker(input: &CheckInput, check: &mut CheckBuilder, topic: &Topic) {
    if TopicFault::OnSilentBroker.count(topic, input.snapshot) > 0 {
        check.mark_unknown(subject(topic), || "some in-sync replicas are on a broker that does not answer");
    }
}

fn partitions(affected: usize, topic: &Topic) -> FindingDetail {
    FindingDetail::Partitions { affected, of: topic.partitions.len() }
}
