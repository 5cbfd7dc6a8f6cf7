//! Storing each cluster's [`SavedLoad`], so that plans know the busy hours after a restart.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cmak_model::{ClusterLoad, SavedLoad, Snapshot};
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension};

use super::HistoryStore;

pub const SCHEMA: &str = "CREATE TABLE loads (cluster TEXT PRIMARY KEY, json TEXT NOT NULL) STRICT;";

const LEAST_PAUSE: Duration = Duration::from_secs(50);
/// A large cluster's load is written less often, so that this is not exceeded on average.
const BYTES_PER_SECOND: u64 = 20_000;

/// The latest load of each cluster. It shares its data with the snapshot.
#[derive(Default)]
pub(super) struct UnwrittenLoads(Mutex<HashMap<String, ClusterEntry>>);

#[derive(Default)]
struct ClusterEntry {
    /// With the cluster's id. `None` once it is written.
    latest: Option<(Arc<ClusterLoad>, Option<String>)>,
    next_write: Option<Instant>,
}

impl HistoryStore {
    /// Has a snapshot's load stored by a later flush.
    pub fn save_load(&self, cluster: &str, snapshot: &Snapshot) {
        let cluster_id = snapshot.metadata.get().and_then(|metadata| metadata.cluster_id.clone());
        let latest = snapshot.load.data.clone().map(|load| (load, cluster_id));
        self.loads.0.lock().entry(cluster.to_owned()).or_default().latest = latest;
    }

    /// Without it, the load is only measured anew. It blocks.
    pub fn saved_load(&self, cluster: &str) -> Option<SavedLoad> {
        if let Some((load, cluster_id)) = self.loads.0.lock().get(cluster).and_then(|entry| entry.latest.clone()) {
            return Some(SavedLoad::of(&load, cluster_id));
        }
        if self.unwritten.lock().is_forgotten(cluster) {
            return None;
        }
        let query = "SELECT json FROM loads WHERE cluster = ?1";
        let read = |connection: &Connection| connection.query_row(query, [cluster], |row| row.get(0)).optional();
        let json: String = self.database.read(read).ok()??;
        serde_json::from_str(&json)
            .inspect_err(
                |error| tracing::warn!(cluster, %error, "the stored load cannot be read, and is measured anew"),
            )
            .ok()
    }
}

impl UnwrittenLoads {
    pub fn write(&self, connection: &Connection, is_last: bool) -> rusqlite::Result<()> {
        let due = |(cluster, entry): (&String, &ClusterEntry)| {
            let is_due = is_last || entry.next_write.is_none_or(|at| at <= Instant::now());
            Some((cluster.clone(), entry.latest.clone().filter(|_| is_due)?))
        };
        let due: Vec<_> = self.0.lock().iter().filter_map(due).collect();
        for (cluster, (load, cluster_id)) in due {
            let json = serde_json::to_string(&SavedLoad::of(&load, cluster_id))
                .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
            connection.execute("INSERT OR REPLACE INTO loads VALUES (?1, ?2)", [&cluster, &json])?;
            if let Some(entry) = self.0.lock().get_mut(&cluster) {
                entry.latest.take_if(|(latest, _)| Arc::ptr_eq(latest, &load));
                let pause = LEAST_PAUSE.max(Duration::from_secs(json.len() as u64 / BYTES_PER_SECOND));
                entry.next_write = Some(Instant::now() + pause);
            }
        }
        Ok(())
    }

    pub fn forget(&self, cluster: &str) {
        self.0.lock().remove(cluster);
    }
}

pub fn forget(connection: &Connection, cluster: &str) -> rusqlite::Result<()> {
    connection.execute("DELETE FROM loads WHERE cluster = ?1", [cluster]).map(drop)
}
