//! `history.db`. It is apart from the state's database, so that it can neither hold that up nor take it down.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use cmak_model::Cause;
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode};

use super::{cluster_ids, lag_state, load_state, runs};
use crate::timeline;

const FILE: &str = "history.db";

/// As in the state's database, steps are only ever added.
const MIGRATIONS: &[&str] = &[
    runs::SCHEMA,
    timeline::store::SCHEMA,
    timeline::store::PLANS_SCHEMA,
    cluster_ids::SCHEMA,
    lag_state::SCHEMA,
    timeline::authors::SCHEMA,
    load_state::SCHEMA,
];

/// A commit is not synced: a power cut may lose the last minutes, and damages nothing.
const PRAGMAS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;
    PRAGMA cache_size = -256; PRAGMA journal_size_limit = 8000000";

/// One connection writes and one reads, for all clusters. Each is opened when needed, and again after an error.
pub struct HistoryDatabase {
    dir: PathBuf,
    writer: Mutex<Option<CachedConnection>>,
    reader: Mutex<Option<CachedConnection>>,
    /// Counts the times that the file was made. Its lock also keeps the two from migrating at once.
    generation: Mutex<u64>,
}

struct CachedConnection {
    connection: Connection,
    generation: u64,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    File(#[from] io::Error),
    #[error(transparent)]
    Query(#[from] rusqlite::Error),
    #[error("it is from a newer cmak")]
    TooNew,
}

impl HistoryDatabase {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), writer: Mutex::default(), reader: Mutex::default(), generation: Mutex::default() }
    }

    pub fn write<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T, Cause> {
        self.run(&self.writer, work)
    }

    pub fn read<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Cause> {
        self.run(&self.reader, |connection| work(&*connection.transaction()?))
    }

    fn run<T>(
        &self,
        slot: &Mutex<Option<CachedConnection>>,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Cause> {
        let mut slot = slot.lock();
        let outcome = self.prepare().and_then(|generation| {
            let cached = slot.take().filter(|cached| cached.generation == generation);
            let mut connection = cached.map_or_else(|| self.open(), |cached| Ok(cached.connection))?;
            let output = work(&mut connection)?;
            *slot = Some(CachedConnection { connection, generation });
            Ok(output)
        });
        outcome.map_err(|error| {
            let is_damaged = matches!(&error, Error::Query(error)
                if matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)));
            let advice = if is_damaged { "; delete it, and cmak starts a new one" } else { "" };
            format!("{FILE} in the data folder: {error}{advice}").into()
        })
    }

    /// Makes the file if it is missing, as when a damaged one was deleted under us, and gives its generation.
    fn prepare(&self) -> Result<u64, Error> {
        let mut generation = self.generation.lock();
        let path = self.dir.join(FILE);
        if !path.exists() {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.dir)?;
            for side in ["wal", "shm"] {
                // Most often there is none.
                let _ = fs::remove_file(self.dir.join(format!("{FILE}-{side}")));
            }
            OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path)?;
            *generation += 1;
        }
        Ok(*generation)
    }

    fn open(&self) -> Result<Connection, Error> {
        let _migration_guard = self.generation.lock();
        let mut connection = Connection::open(self.dir.join(FILE))?;
        let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if found as usize > MIGRATIONS.len() {
            return Err(Error::TooNew);
        }
        connection.execute_batch(PRAGMAS)?;
        cmak_store::apply_steps(&mut connection, MIGRATIONS, found)?;
        Ok(connection)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::HistoryStore;
    use crate::timeline::{EventKind, EventSearch};

    #[test]
    fn events_from_before_authors_were_stored_are_kept() {
        let dir = tempfile::tempdir().unwrap();
        let steps = MIGRATIONS.iter().position(|step| *step == timeline::authors::SCHEMA).unwrap();
        let mut old = Connection::open(dir.path().join(FILE)).unwrap();
        cmak_store::apply_steps(&mut old, &MIGRATIONS[..steps], 0).unwrap();
        let insert = r#"INSERT INTO events VALUES (7, 'c', 1000, 'broker-left', 0, 0, '', '{"c":1,"n":[3]}', NULL)"#;
        old.execute(insert, []).unwrap();
        drop(old);

        let history = HistoryStore::open(dir.path());
        let search = EventSearch { take: 10, names_users: true, ..EventSearch::default() };
        let event = history.events("c", &search).unwrap().entries.remove(0);
        assert_eq!((event.id, event.kind, event.author), (7, EventKind::BrokerLeft, None));
        assert_eq!(Vec::from_iter(event.detail.brokers), [3]);
    }
}
