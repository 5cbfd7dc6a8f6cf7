//! Creating, growing and deleting topics.

use std::collections::BTreeSet;

use super::actor::Wake;
use super::writing::{Turn, until_visible};
use super::{Applied, Cluster, Error};
use crate::kafka::{self, Growth, Mode, NewTopic};
use crate::model::{Ability, BrokerId, Line, Metadata, Source};
use crate::planner::place_new_partitions;
use crate::zookeeper::Versioned;

/// For the brokers that do not tell their config.
const UNLESS_ENABLED: &str =
    "while a replica's broker is down, or delete.topic.enable is false, which is the default before Kafka 1.0";

/// Takes topics to a higher number of partitions.
#[derive(Debug, Clone)]
pub struct PartitionIncrease {
    /// Each topic, with the version at which the operator saw it if that is to be checked.
    pub topics: Vec<(String, Option<i32>)>,
    pub total: i32,
    /// The brokers that may take the new partitions; `None` is all of them.
    pub brokers: Option<BTreeSet<BrokerId>>,
}

impl Cluster {
    pub async fn create_topic(&self, topic: &NewTopic) -> Result<Applied, Error> {
        let _turn = self.take_turn().await?;
        self.admin()?.create_topic(topic).await?;
        let shows = || async {
            self.metadata_shows(|metadata| is_served(metadata, &topic.name, 0, topic.partitions)).await
                && (self.snapshot().lacks(Ability::ReadTopicConfigs).is_some()
                    || self.refresh_topic_config(&topic.name).await.is_ok())
        };
        Ok(until_visible(shows).await)
    }

    pub async fn delete_topic(&self, name: &str) -> Result<Applied, Error> {
        let turn = self.take_turn().await?;
        let topic = turn.topic(name)?;
        if topic.internal {
            return Err(Error::rejected(format!(
                "{name} is one of Kafka's internal topics, and the cluster needs it."
            )));
        }
        // A client may make the topic anew at once, which its id tells.
        let is_gone = |metadata: &Metadata| metadata.topics.get(name).is_none_or(|now| now.id != topic.id);
        let may_be_disabled = turn.metadata.vintage.oldest < Line::V0_11;
        let applied = match self.admin()?.delete_topic(name).await {
            Ok(()) => until_visible(|| self.metadata_shows(is_gone)).await,
            // With a replica's broker down, a ZooKeeper-mode controller starts the deletion and then times out.
            Err(Error::OutcomeUnknown(_)) if self.metadata_shows(is_gone).await => Applied { visible: true },
            Err(Error::OutcomeUnknown(cause)) if may_be_disabled => {
                return Err(Error::OutcomeUnknown(format!("{cause}, as it does {UNLESS_ENABLED}").into()));
            }
            Err(error) => return Err(error),
        };
        if !applied.visible && may_be_disabled {
            self.poll(Source::Znodes, Wake::Nudged).await;
            return Err(Error::PartlyDone(format!(
                "{name} is marked for deletion, but the controller has not begun. It waits {UNLESS_ENABLED}."
            )));
        }
        if self.zookeeper.is_some() {
            // The next page should tell a deletion that is stuck from one that is done.
            let is_stuck = topic.partitions.iter().any(|partition| !partition.offline.is_empty());
            until_visible(|| async {
                self.poll(Source::Znodes, Wake::Nudged).await;
                is_stuck || !self.snapshot().is_being_deleted(name)
            })
            .await;
        }
        Ok(applied)
    }

    /// Grows no topic unless Kafka finds nothing wrong with any of them.
    pub async fn add_partitions(&self, increase: &PartitionIncrease) -> Result<Applied, Error> {
        let turn = self.take_turn().await?;
        for (name, seen) in &increase.topics {
            if !self.is_unchanged(*seen, turn.topic(name)?.read_version(), Some(Versioned::Assignment(name))).await {
                return Err(Error::Changed { what: format!("The topic {name}") });
            }
        }
        let growths = plan_growth(&turn, increase, self.snapshot().brokers().len())?;
        let reasons = |refused: Vec<(String, kafka::Refusal)>| {
            refused.into_iter().map(|(topic, refusal)| format!("{topic}: {refusal}."))
        };

        let refused = self.admin()?.create_partitions(&growths, Mode::Check).await?;
        if !refused.is_empty() {
            return Err(Error::Rejected(reasons(refused).collect()));
        }
        let refused = self.admin()?.create_partitions(&growths, Mode::Apply).await?;
        if let Some(open) = refused
            .iter()
            .map(|(_, refusal)| kafka::Error::from(refusal.clone()))
            .find(kafka::Error::leaves_outcome_open)
        {
            return Err(Error::from_write(open));
        }
        if !refused.is_empty() {
            self.poll(Source::Metadata, Wake::Nudged).await;
            let grown =
                format!("Topics that did grow: {} of {}.", growths.len().saturating_sub(refused.len()), growths.len());
            let none_grew = refused.len() >= growths.len();
            let all: Vec<_> = reasons(refused).chain([grown]).collect();
            return Err(if none_grew { Error::Rejected(all) } else { Error::PartlyDone(all.join(" ")) });
        }
        let all_grown = |metadata: &Metadata| {
            let before = |name: &str| turn.metadata.topics.get(name).map_or(0, |topic| topic.partitions.len());
            growths.iter().all(|growth| is_served(metadata, &growth.topic, before(&growth.topic), growth.total))
        };
        Ok(until_visible(|| self.metadata_shows(all_grown)).await)
    }
}

/// Whether a topic has `total` partitions, and all after the first `old` have a leader.
fn is_served(metadata: &Metadata, name: &str, old: usize, total: i32) -> bool {
    metadata.topics.get(name).is_some_and(|topic| {
        topic.partition(total - 1).is_some()
            && topic.partitions.iter().skip(old).all(|partition| !partition.is_offline())
    })
}

fn plan_growth(turn: &Turn<'_>, increase: &PartitionIncrease, known_brokers: usize) -> Result<Vec<Growth>, Error> {
    let live: BTreeSet<_> = turn.metadata.live_brokers().map(|(id, _)| id).collect();
    let chosen = increase.brokers.as_ref().unwrap_or(&live);
    let mut reasons: Vec<_> = chosen.difference(&live).map(|id| format!("Broker {id} is not live.")).collect();
    let brokers: Vec<_> = chosen.intersection(&live).filter_map(|id| turn.metadata.brokers.get(id)).collect();

    let mut growths = Vec::new();
    for (name, _) in &increase.topics {
        let topic = turn.topic(name)?;
        let (current, replication_factor) = (topic.partitions.len(), topic.figures.replication_factor);
        let added = usize::try_from(increase.total).unwrap_or(0).saturating_sub(current);
        if topic.internal {
            reasons.push(format!(
                "{name} is internal: Kafka finds groups and transactions by its partition count, which must not change."
            ));
        } else if added == 0 {
            reasons.push(format!("{name} has {current} partitions already; the new total must be higher."));
        } else if brokers.len() < replication_factor {
            reasons.push(format!(
                "{name} has replication factor {replication_factor}, so it needs that many brokers, not {}.",
                brokers.len()
            ));
        } else {
            // Given every broker, Kafka's own placement is what operators expect. But KRaft also uses those that are down.
            let replicas = (brokers.len() != known_brokers).then(|| place_new_partitions(topic, added, &brokers));
            growths.push(Growth { topic: name.clone(), total: increase.total, replicas });
        }
    }
    if reasons.is_empty() { Ok(growths) } else { Err(Error::Rejected(reasons)) }
}
