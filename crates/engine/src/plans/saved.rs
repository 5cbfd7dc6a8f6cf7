//! CMAK's way to reassign: each topic has one saved assignment, which is generated or typed, and run later.

use std::collections::{BTreeMap, BTreeSet};

use cmak_model::{BrokerId, Metadata, Topic};
use cmak_planner::PartitionAssignment;

use super::PlanError;
use super::draft::{PlanDraft, TargetAssignment};
use super::runner::PlanRunner;
use crate::cluster::{Cluster, Error};

/// The replicas of each of a topic's partitions.
pub type SavedAssignment = BTreeMap<i32, Vec<BrokerId>>;

impl PlanRunner {
    pub async fn saved_assignments(&self) -> Result<BTreeMap<String, SavedAssignment>, PlanError> {
        let rows = self.store.saved_assignments(&self.cluster).await?;
        // Anyone can write CMAK's znodes, and one that holds no assignment must not hide the others.
        Ok(rows.into_iter().filter_map(|(topic, json)| Some((topic, serde_json::from_str(&json).ok()?))).collect())
    }

    pub async fn save_assignments(&self, topics: &BTreeMap<String, SavedAssignment>) -> Result<(), PlanError> {
        let rows = topics.iter().map(|(topic, assignment)| Ok((topic.clone(), serde_json::to_string(assignment)?)));
        Ok(self.store.save_assignments(&self.cluster, rows.collect::<Result<_, PlanError>>()?).await?)
    }

    /// Saves where a plan leaves every partition of these topics.
    pub async fn save_outcome(
        &self,
        cluster: &Cluster,
        topics: &BTreeSet<String>,
        draft: &PlanDraft,
    ) -> Result<(), PlanError> {
        let metadata = cluster.metadata().map_err(Error::Unreachable)?;
        let current = |topic: &Topic| {
            topic.partitions.iter().map(|partition| (partition.id, partition.replicas.to_vec())).collect()
        };
        let topics =
            topics.iter().filter_map(|name| Some((name.clone(), current(metadata.topics.get(name.as_str())?))));
        let mut topics: BTreeMap<_, SavedAssignment> = topics.collect();
        for change in &draft.plan.changes {
            topics.entry(change.topic.clone()).or_default().insert(change.partition, change.after.clone());
        }
        self.save_assignments(&topics).await
    }

    /// What the saved assignments of these topics ask for, and a sentence for each topic that is left out. The first
    /// words of the refusals are CMAK's.
    pub async fn wanted_by_saved(
        &self,
        cluster: &Cluster,
        topics: &BTreeSet<String>,
        force: bool,
    ) -> Result<(TargetAssignment, Vec<String>), PlanError> {
        let saved = self.saved_assignments().await?;
        let metadata = cluster.begin_write().await?.metadata;
        let mut wanted = TargetAssignment::default();
        let mut refusals = Vec::new();
        for name in topics {
            let partitions = match usable(name, saved.get(name), &metadata) {
                Ok(partitions) => partitions,
                Err(refusal) => {
                    refusals.push(refusal);
                    continue;
                }
            };
            for (current, replicas) in partitions {
                if current.replicas.len() != replicas.len() && !force {
                    let reason = format!(
                        "Current replication factor and generated replication factor for replicas are out of sync \
                         current={}, generated={}. Generate the assignment of {name} again, or force it.",
                        current.replicas.len(),
                        replicas.len()
                    );
                    return Err(Error::rejected(reason).into());
                }
                wanted.partitions.push(PartitionAssignment {
                    topic: name.clone(),
                    partition: current.id,
                    replicas: replicas.clone(),
                    bytes: None,
                    traffic: None,
                });
            }
        }
        if wanted.partitions.is_empty() {
            refusals.push("Cannot reassign partitions with no valid assignments!".to_owned());
            return Err(Error::Rejected(refusals).into());
        }
        Ok((wanted, refusals))
    }
}

/// Each of the topic's partitions with its saved replicas.
fn usable<'a>(
    name: &str,
    saved: Option<&'a SavedAssignment>,
    metadata: &'a Metadata,
) -> Result<Vec<(&'a cmak_model::Partition, &'a Vec<BrokerId>)>, String> {
    let saved = saved.ok_or_else(|| format!("No generated assignment found for topic {name}"))?;
    let topic = metadata.topics.get(name).ok_or_else(|| format!("Topic not found {name}"))?;
    let down: BTreeSet<_> = saved.values().flatten().filter(|&&id| metadata.live_address(id).is_none()).collect();
    if !down.is_empty() {
        return Err(format!(
            "The assignments contain nonexistent broker(s): {:?}, for topic {name}",
            Vec::from_iter(down)
        ));
    }
    let lacking = |id| format!("The saved assignment of {name} lacks partition {id}. Generate it again.");
    topic
        .partitions
        .iter()
        .map(|partition| Ok((partition, saved.get(&partition.id).ok_or_else(|| lacking(partition.id))?)))
        .collect()
}
