//! Export and import, which take the state from one backend to another.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster_settings::UnreadableClusters;
use crate::dump::{ClusterDump, StateDump};
use crate::error::Error;
use crate::registry::{ClusterImport, RegistryEntry};
use crate::repositories::jobs::JobCollection;
use crate::repositories::{acceptances, demotions, elections, pins};
use crate::store::Store;

/// The clusters that an import wrote, and those that were there already.
#[derive(Default)]
pub struct ImportSummary {
    pub written: Vec<String>,
    pub unchanged: Vec<String>,
    /// Whether ids were taken by other clusters, so that plans or offset changes got new ones.
    pub renumbered: bool,
}

impl Store {
    pub async fn export(&self) -> Result<(StateDump, UnreadableClusters), Error> {
        let (entries, unreadable) = self.registry.export().await?;
        let mut clusters = BTreeMap::new();
        for (name, entry) in entries {
            let cluster = self.export_cluster(&name, entry).await?;
            if cluster != ClusterDump::default() {
                clusters.insert(name, cluster);
            }
        }
        let tokens = self.tokens().await?.into_iter().collect();
        Ok((StateDump::new(clusters, tokens, self.silences().await?), unreadable))
    }

    async fn export_cluster(&self, name: &str, entry: RegistryEntry) -> Result<ClusterDump, Error> {
        Ok(ClusterDump {
            settings: entry.settings,
            cmak_fields: entry.cmak_fields,
            schedule: self.export_schedule(name, entry.election_minutes).await?,
            demotions: self.export_demotions(name).await?,
            plans: self.jobs(JobCollection::Plan, name).export().await?,
            throttles: self.throttle_ledgers(name).await?.into_iter().collect(),
            saved_assignments: entry.saved_assignments.into_iter().collect(),
            offset_changes: self.export_offset_changes(name).await?,
            acceptances: self.acceptances(name).await?,
            pins: self.pins(name).await?,
        })
    }

    /// Adds to what is there. Unless told to `replace`, it writes nothing if anything would be overwritten.
    pub async fn import(&self, mut dump: StateDump, replace: bool) -> Result<ImportSummary, Error> {
        self.registry.prepare_import().await?;
        let _lock = self.lock_clusters().await?;
        let (mut stored, unreadable) = self.export().await?;
        let mut summary = remove_unchanged(&mut dump, &stored);
        let overwritten = overwritten_items(&dump, &stored, &unreadable);
        if !replace && !overwritten.is_empty() {
            return Err(Error::WouldOverwrite(overwritten));
        }
        for (name, cluster) in &dump.clusters {
            self.check_importable(name, cluster, stored.clusters.get(name)).await?;
        }

        stored.clusters.retain(|name, _| !dump.clusters.contains_key(name));
        for ids in [ClusterDump::plan_ids, ClusterDump::offset_change_ids] {
            let taken = stored.clusters.values_mut().flat_map(ids).map(|id| *id).collect();
            summary.renumbered |= renumber(dump.clusters.values_mut().map(ids).collect(), taken);
        }
        let mut imports = Vec::new();
        for (name, cluster) in dump.clusters {
            imports.push(self.prepare_cluster_import(name, cluster).await?);
        }
        self.registry.import(imports).await?;
        for (id, token) in dump.tokens {
            self.put_token(&id, token).await?;
        }
        // A silence never changes, so one with the same id is the same.
        self.amend_silences(|silences| silences.extend(dump.silences.clone())).await?;
        Ok(summary)
    }

    async fn check_importable(&self, name: &str, new: &ClusterDump, stored: Option<&ClusterDump>) -> Result<(), Error> {
        if self.jobs(JobCollection::Plan, name).is_leased().await? {
            return Err(Error::Running(name.to_owned()));
        }
        if let Some(config) = new.config(name) {
            let stored_config = stored.and_then(|stored| stored.config(name));
            self.registry.check_secrets(&config, stored_config.as_ref())?;
        }
        if stored.is_some_and(|stored| stored.would_lose_work_to(new)) {
            return Err(Error::Unfinished(name.to_owned()));
        }
        Ok(())
    }

    async fn prepare_cluster_import(&self, name: String, dump: ClusterDump) -> Result<ClusterImport, Error> {
        let entry = RegistryEntry {
            settings: dump.settings,
            cmak_fields: dump.cmak_fields,
            election_minutes: dump.schedule.as_ref().map(|schedule| schedule.minutes),
            saved_assignments: dump.saved_assignments.into_iter().collect(),
        };
        let mut changes = self.prepare_offset_changes_import(&name, dump.offset_changes).await?;
        changes.extend(demotions::import_changes(&name, dump.demotions)?);
        changes.push(elections::import_change(&name, dump.schedule)?);
        changes.push(acceptances::import_change(&name, &dump.acceptances)?);
        changes.push(pins::import_change(&name, &dump.pins)?);
        // A plan becomes active last, when all that it needs is there.
        changes.extend(self.prepare_plans_import(&name, dump.plans, &dump.throttles).await?);
        Ok(ClusterImport { name, entry, changes })
    }
}

/// Takes the clusters and tokens that are stored as they are out of `dump`.
fn remove_unchanged(dump: &mut StateDump, stored: &StateDump) -> ImportSummary {
    let mut summary = ImportSummary::default();
    dump.tokens.retain(|id, token| stored.tokens.get(id) != Some(token));
    dump.clusters.retain(|name, cluster| {
        let stored = stored.clusters.get(name);
        // A file that has no settings for a cluster takes none away.
        if let Some(stored) = stored
            && cluster.settings.is_none()
        {
            cluster.settings = stored.settings.clone();
            cluster.cmak_fields = stored.cmak_fields.clone();
        }
        let is_changed = stored != Some(cluster);
        if is_changed {
            summary.written.push(name.clone());
        } else {
            summary.unchanged.push(name.clone());
        }
        is_changed
    });
    summary
}

fn overwritten_items(dump: &StateDump, stored: &StateDump, unreadable: &UnreadableClusters) -> Vec<String> {
    let is_stored = |name: &&String| stored.clusters.contains_key(*name) || unreadable.contains_key(*name);
    let clusters = dump.clusters.keys().filter(is_stored).map(|name| format!("the cluster {name}"));
    let tokens = dump.tokens.keys().filter(|id| stored.tokens.contains_key(*id)).map(|id| format!("the token {id}"));
    clusters.chain(tokens).collect()
}

/// Moves the ids of each cluster that has a taken one past all others, in their order. It says whether any moved.
fn renumber(clusters: Vec<Vec<&mut i64>>, mut taken: BTreeSet<i64>) -> bool {
    let highest = clusters.iter().flatten().map(|id| **id).chain(taken.last().copied()).max().unwrap_or(0);
    let mut last = highest;
    for ids in clusters {
        let has_taken_id = ids.iter().any(|id| taken.contains(id));
        for id in ids {
            if has_taken_id {
                last += 1;
                *id = last;
            }
            taken.insert(*id);
        }
    }
    last > highest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_cluster_with_a_taken_id_is_renumbered() {
        let mut clusters = [vec![1, 4], vec![2, 7], vec![7]];
        assert!(renumber(clusters.iter_mut().map(|ids| ids.iter_mut().collect()).collect(), [1, 3].into()));
        assert_eq!(clusters, [vec![8, 9], vec![2, 7], vec![10]]);
    }
}
