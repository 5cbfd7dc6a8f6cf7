//! Work that is drafted, stored, leased and then run in rounds. The JSON of headings, drafts and runs is the caller's.
//!
//! For each kind, a cluster has an index of its jobs and the id of the active one. Each job has a draft, which never
//! changes, and once it is started a run. The run is written often, so it is a document of its own.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ids::prune;
use crate::backend::{Batch, Change};
use crate::error::Error;
use crate::keys::in_cluster;
use crate::lease::Lease;
use crate::store::Store;

pub const RUNNING: &str = "running";
pub const PAUSED: &str = "paused";
/// How many jobs of a kind a cluster keeps in each state. Drafts therefore never push out a job that ran.
const KEPT_PER_STATE: usize = 100;

/// Each kind has its own ids and lease, and at most one active job in a cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobCollection {
    Plan,
}

/// Where the jobs of one kind are stored. The first three lie in the cluster's folder.
struct JobLayout {
    index: &'static str,
    active_id: &'static str,
    activity: &'static str,
    last_id: &'static str,
    /// Comes before the cluster's name. Any but the plans' must have a character that no such name has.
    lease_prefix: &'static str,
}

/// The jobs of one kind in one cluster.
#[derive(Clone, Copy)]
pub struct Jobs<'a> {
    store: &'a Store,
    kind: JobCollection,
    cluster: &'a str,
}

pub struct JobRecord {
    pub id: i64,
    pub heading: String,
    pub draft: String,
    pub run: Option<String>,
}

/// A job's run as it is to be.
pub struct JobRunUpdate {
    pub id: i64,
    pub state: &'static str,
    pub changes_state: bool,
    pub run: String,
    /// The run that a shared state must still hold, or the save fails with [`Error::Conflict`].
    pub earlier: Option<String>,
    /// Whether it is the runner's own work, which in a shared state needs the lease. An operator's order does not.
    pub needs_lease: bool,
}

/// The index has the oldest first. A draft has no state.
#[derive(Serialize, Deserialize)]
pub struct JobIndexEntry {
    pub id: i64,
    heading: String,
    pub state: Option<String>,
}

/// A job in an export.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct JobDump {
    pub id: i64,
    pub heading: String,
    pub draft: String,
    pub state: Option<String>,
    pub run: Option<String>,
}

impl JobCollection {
    fn layout(self) -> JobLayout {
        match self {
            Self::Plan => JobLayout {
                index: "plans",
                active_id: "active-plan",
                activity: "activity",
                last_id: "last-plan",
                lease_prefix: "",
            },
        }
    }

    pub(crate) fn index_key(self, cluster: &str) -> String {
        in_cluster(cluster, self.layout().index)
    }

    fn draft_key(self, cluster: &str, id: i64) -> String {
        format!("{}/{id}", self.index_key(cluster))
    }

    pub(crate) fn run_key(self, cluster: &str, id: i64) -> String {
        format!("{}/run", self.draft_key(cluster, id))
    }
}

impl JobDump {
    pub fn is_active(&self) -> bool {
        self.state.as_deref().is_some_and(is_active)
    }
}

impl Store {
    pub fn jobs<'a>(&'a self, kind: JobCollection, cluster: &'a str) -> Jobs<'a> {
        Jobs { store: self, kind, cluster }
    }
}

impl Jobs<'_> {
    /// Stores a draft, and gives its id.
    pub async fn add(self, heading: &str, draft: &str) -> Result<i64, Error> {
        let id = self.store.next_id(self.kind.layout().last_id).await?;
        let add_entry = |index: &mut Vec<JobIndexEntry>, obsolete: &mut Vec<String>| {
            index.push(JobIndexEntry { id, heading: heading.to_owned(), state: None });
            index.sort_by_key(|entry| entry.id);
            for pruned in prune(index, KEPT_PER_STATE, |entry| entry.state.clone()) {
                obsolete.push(self.draft_key(pruned.id));
            }
        };
        self.store.backend.amend_index(&self.index_key(), Some((&self.draft_key(id), draft)), add_entry).await?;
        Ok(id)
    }

    /// Deletes a job that is still a draft, and says whether it was one. A start writes the index too, so of a start and
    /// a deletion only one succeeds.
    pub async fn delete_draft(self, id: i64) -> Result<bool, Error> {
        let remove_entry = |index: &mut Vec<JobIndexEntry>, obsolete: &mut Vec<String>| {
            let position = index.iter().position(|entry| entry.id == id && entry.state.is_none());
            if let Some(position) = position {
                index.remove(position);
                obsolete.push(self.draft_key(id));
            }
            position.is_some()
        };
        self.store.backend.amend_index(&self.index_key(), None, remove_entry).await
    }

    pub async fn get(self, id: i64) -> Result<Option<JobRecord>, Error> {
        let Some(entry) = self.index().await?.into_iter().find(|entry| entry.id == id) else { return Ok(None) };
        let backend = &self.store.backend;
        let key = self.draft_key(id);
        let draft = backend.text(&key).await?.ok_or_else(|| backend.bad_document(&key, "is missing"))?;
        Ok(Some(JobRecord { id, heading: entry.heading, draft, run: self.run(id).await? }))
    }

    pub async fn run(self, id: i64) -> Result<Option<String>, Error> {
        self.store.backend.text(&self.run_key(id)).await
    }

    /// The job that is running or paused.
    pub async fn active_id(self) -> Result<Option<i64>, Error> {
        self.store.backend.load(&self.active_id_key()).await
    }

    /// Each job's id, heading and state, newest first. A draft has no state.
    pub async fn headings(self) -> Result<Vec<(i64, String, Option<String>)>, Error> {
        Ok(self.index().await?.into_iter().rev().map(|entry| (entry.id, entry.heading, entry.state)).collect())
    }

    /// Fails if the job is gone, so that nothing runs which a restart would not find.
    ///
    /// One transaction keeps the run, the index and the active id in step, so two instances cannot each start a job.
    pub async fn save_run(self, update: JobRunUpdate) -> Result<(), Error> {
        let backend = &self.store.backend;
        let lease = if update.needs_lease { self.store.required_lease()? } else { None };
        let _writing = backend.lock_writers().await;
        let run = backend.get(&self.run_key(update.id)).await?;
        if backend.is_shared() && run.text != update.earlier {
            return Err(Error::Conflict);
        }
        if !update.changes_state {
            if run.text.is_none() {
                return Err(backend.bad_document(&run.key, "is missing"));
            }
            return backend.replace(&run, &update.run, lease.as_deref()).await;
        }

        let index = backend.get(&self.index_key()).await?;
        let active = backend.get(&self.active_id_key()).await?;
        let mut entries: Vec<JobIndexEntry> = backend.parse(&index)?;
        let entry = entries.iter_mut().find(|entry| entry.id == update.id).ok_or(Error::Conflict)?;
        entry.state = Some(update.state.to_owned());
        let other_active_id = backend.parse::<Option<i64>>(&active)?.filter(|&id| id != update.id);
        if is_active(update.state) && other_active_id.is_some() {
            return Err(Error::Conflict);
        }
        let active_id = if is_active(update.state) { Some(update.id) } else { other_active_id };
        let index_json = serde_json::to_string(&entries)?;
        let active_json = serde_json::to_string(&active_id)?;
        let writes = vec![(&run, update.run.as_str()), (&index, index_json.as_str()), (&active, active_json.as_str())];
        backend.compare_and_set(Batch { writes, lease: lease.as_deref(), ..Batch::default() }).await
    }

    /// Takes the right to run these jobs for the store's handle, unless another instance has it.
    pub async fn take_lease(self) -> Result<Option<Arc<Lease>>, Error> {
        self.store.take_named_lease(&self.lease_name()).await
    }

    pub(crate) async fn is_leased(self) -> Result<bool, Error> {
        self.store.backend.is_leased(&self.lease_name()).await
    }

    /// What the holder of the lease last published. `None` if there is no holder.
    pub async fn activity(self) -> Result<Option<String>, Error> {
        if self.is_leased().await? { self.store.backend.text(&self.activity_key()).await } else { Ok(None) }
    }

    pub async fn publish_activity(self, json: &str) -> Result<(), Error> {
        self.store.put_fenced(&self.activity_key(), json).await
    }

    pub(crate) async fn export(self) -> Result<Vec<JobDump>, Error> {
        let mut jobs = Vec::new();
        for JobIndexEntry { id, heading, state } in self.index().await? {
            if let Some(draft) = self.store.backend.text(&self.draft_key(id)).await? {
                jobs.push(JobDump { id, heading, draft, state, run: self.run(id).await? });
            }
        }
        Ok(jobs)
    }

    /// Reserves the ids of `jobs`, and gives the changes that put them in place of the stored ones.
    ///
    /// The active job becomes so last, together with `companion`: the key and text of a document that no runner may see
    /// without that job. Both are deleted first.
    pub(crate) async fn prepare_import(
        self,
        jobs: Vec<JobDump>,
        companion: (String, String),
    ) -> Result<Vec<Change>, Error> {
        let highest_id = jobs.iter().map(|job| job.id).max().unwrap_or(0);
        self.store.reserve_ids(self.kind.layout().last_id, highest_id).await?;
        let active_id = jobs.iter().find(|job| job.is_active()).map(|job| job.id);
        let replaced = [self.active_id_key(), self.index_key(), self.activity_key(), companion.0.clone()];
        let mut changes = Vec::from(replaced.map(Change::Delete));
        let mut index = Vec::new();
        for JobDump { id, heading, draft, state, run } in jobs {
            changes.push(Change::Put(self.draft_key(id), draft));
            changes.extend(run.map(|run| Change::Put(self.run_key(id), run)));
            index.push(JobIndexEntry { id, heading, state });
        }
        changes.push(Change::Put(self.index_key(), serde_json::to_string(&index)?));
        changes.push(Change::PutTogether(vec![companion, (self.active_id_key(), serde_json::to_string(&active_id)?)]));
        Ok(changes)
    }

    async fn index(self) -> Result<Vec<JobIndexEntry>, Error> {
        self.store.backend.load(&self.index_key()).await
    }

    fn index_key(self) -> String {
        self.kind.index_key(self.cluster)
    }

    fn draft_key(self, id: i64) -> String {
        self.kind.draft_key(self.cluster, id)
    }

    fn run_key(self, id: i64) -> String {
        self.kind.run_key(self.cluster, id)
    }

    fn active_id_key(self) -> String {
        in_cluster(self.cluster, self.kind.layout().active_id)
    }

    fn activity_key(self) -> String {
        in_cluster(self.cluster, self.kind.layout().activity)
    }

    fn lease_name(self) -> String {
        format!("{}{}", self.kind.layout().lease_prefix, self.cluster)
    }
}

fn is_active(state: &str) -> bool {
    matches!(state, RUNNING | PAUSED)
}
