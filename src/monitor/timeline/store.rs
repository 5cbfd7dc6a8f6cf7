//! Writing events, and keeping their number bounded.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, OptionalExtension, params};

use super::Event;
use crate::model::BrokerId;
use crate::model::millis_of_time;

const KEPT: Duration = Duration::from_secs(30 * 24 * 3600);
/// Each cluster keeps this many events, and this many rows that lead from a topic to an event.
const MAX_EVENTS: i64 = 5000;
const MAX_PARTS: i64 = 250_000;
/// An event of no more topics than this never loses those rows.
const SMALL: i64 = 20;

/// A subject is a topic, or a broker as `#1`, which no topic can be called. `at` is in milliseconds, `words` is what a
/// search looks in, and `parts` counts the topics from which the event can still be found.
pub const SCHEMA: &str = "
    CREATE TABLE events (
        id INTEGER PRIMARY KEY AUTOINCREMENT, cluster TEXT NOT NULL, at INTEGER NOT NULL, kind TEXT NOT NULL,
        topics INTEGER NOT NULL, parts INTEGER NOT NULL, words TEXT NOT NULL, detail TEXT NOT NULL
    ) STRICT;
    CREATE INDEX events_by_cluster ON events (cluster, id, kind, topics, parts, at);
    CREATE TABLE subjects (id INTEGER PRIMARY KEY, cluster TEXT NOT NULL, name TEXT NOT NULL, UNIQUE (cluster, name)) STRICT;
    CREATE TABLE parts (
        event INTEGER NOT NULL REFERENCES events ON DELETE CASCADE, subject INTEGER NOT NULL, detail TEXT,
        PRIMARY KEY (event, subject)
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX parts_by_subject ON parts (subject, event)";

pub fn append<'a>(
    connection: &Connection,
    events: impl Iterator<Item = (&'a str, SystemTime, &'a Event)>,
) -> rusqlite::Result<()> {
    let mut clusters = BTreeSet::new();
    for (cluster, at, event) in events {
        clusters.insert(cluster);
        let (topics, detail) = (event.parts.len() as i64, serde_json::to_string(&event.detail).unwrap_or_default());
        let id = connection
            .prepare_cached("INSERT INTO events VALUES (NULL, ?1, ?2, ?3, ?4, ?4, ?5, ?6)")?
            .insert(params![cluster, millis_of_time(at), event.kind.key(), topics, words(event), detail])?;
        let mut link = connection.prepare_cached("INSERT OR IGNORE INTO parts VALUES (?1, ?2, ?3)")?;
        for (topic, part) in &event.parts {
            link.execute(params![id, make_subject(connection, cluster, topic)?, part])?;
        }
        for &broker in event.detail.brokers.union(&event.involved) {
            link.execute(params![id, make_subject(connection, cluster, &broker_subject(broker))?, None::<&str>])?;
        }
    }
    clusters.into_iter().try_for_each(|cluster| trim(connection, cluster))
}

pub fn forget(connection: &Connection, cluster: &str) -> rusqlite::Result<()> {
    connection.execute("DELETE FROM events WHERE cluster = ?1", [cluster])?;
    connection.execute("DELETE FROM subjects WHERE cluster = ?1", [cluster]).map(drop)
}

pub fn prune(connection: &Connection, now: SystemTime) -> rusqlite::Result<()> {
    connection.execute("DELETE FROM events WHERE at < ?1", [now.checked_sub(KEPT).map_or(0, millis_of_time)])?;
    connection
        .execute("DELETE FROM subjects WHERE NOT EXISTS (SELECT 1 FROM parts WHERE subject = subjects.id)", [])?;
    Ok(())
}

pub fn subject(connection: &Connection, cluster: &str, name: &str) -> rusqlite::Result<Option<i64>> {
    let mut statement = connection.prepare_cached("SELECT id FROM subjects WHERE cluster = ?1 AND name = ?2")?;
    statement.query_row([cluster, name], |row| row.get(0)).optional()
}

pub fn broker_subject(id: BrokerId) -> String {
    format!("#{id}")
}

fn make_subject(connection: &Connection, cluster: &str, name: &str) -> rusqlite::Result<i64> {
    let insert = || connection.prepare_cached("INSERT INTO subjects VALUES (NULL, ?1, ?2)")?.insert([cluster, name]);
    subject(connection, cluster, name)?.map_or_else(insert, Ok)
}

/// Large events lose their rows by topic before they go, so that a flapping broker pushes out little else.
fn trim(connection: &Connection, cluster: &str) -> rusqlite::Result<()> {
    connection.execute(
        "DELETE FROM events WHERE cluster = ?1
         AND id <= (SELECT id FROM events WHERE cluster = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)",
        params![cluster, MAX_EVENTS],
    )?;
    let sum = "SELECT coalesce(sum(parts), 0) FROM events WHERE cluster = ?1";
    let mut held: i64 = connection.query_row(sum, [cluster], |row| row.get(0))?;
    let oldest = "SELECT id, parts FROM events WHERE cluster = ?1 AND parts > ?2 ORDER BY id LIMIT 1";
    while held > MAX_PARTS
        && let Some((id, parts)) =
            connection.query_row(oldest, params![cluster, SMALL], |row| <(i64, i64)>::try_from(row)).optional()?
    {
        connection.execute("DELETE FROM parts WHERE event = ?1 AND detail IS NOT NULL", [id])?;
        connection.execute("UPDATE events SET parts = 0 WHERE id = ?1", [id])?;
        held -= parts;
    }
    Ok(())
}

/// Topics' names are left out, since a search finds them among the subjects.
fn words(event: &Event) -> String {
    let examples = event.detail.examples.iter();
    let texts =
        examples.flat_map(|it| [it.key.as_deref(), it.before.as_deref(), it.after.as_deref(), it.remark.as_deref()]);
    let brokers = event.detail.brokers.iter().map(|id| format!("broker {id}"));
    let words: BTreeSet<_> = texts.flatten().map(str::to_lowercase).chain(brokers).collect();
    Vec::from_iter(words).join(" ")
}
