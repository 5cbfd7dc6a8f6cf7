//! Writing events, and keeping their number bounded.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use cmak_model::{BrokerId, millis_of_time};
use rusqlite::{Connection, OptionalExtension, params};

use super::event::{FEW_EXAMPLES, FEW_TOPICS};
use super::{ClusterEvent, EventDetail, MAX_EXAMPLES};

/// Counted back from yesterday, which makes 30 days.
const KEPT: Duration = Duration::from_secs(29 * 24 * 3600);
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

pub const PLANS_SCHEMA: &str = "
    ALTER TABLE events ADD COLUMN plan INTEGER;
    CREATE INDEX events_of_plans ON events (cluster, plan, kind) WHERE plan IS NOT NULL";

pub fn append<'a>(
    connection: &Connection,
    events: impl Iterator<Item = (&'a str, SystemTime, &'a ClusterEvent)>,
) -> rusqlite::Result<()> {
    let mut clusters = BTreeSet::new();
    for (cluster, at, event) in events {
        clusters.insert(cluster);
        let id = match earlier_event_of_plan(connection, cluster, event)? {
            Some((id, detail)) => extend(connection, cluster, id, detail, event).map(|()| id)?,
            None => insert(connection, cluster, at, event)?,
        };
        let mut link = connection.prepare_cached("INSERT OR IGNORE INTO parts VALUES (?1, ?2, NULL)")?;
        for &broker in event.detail.brokers.union(&event.involved) {
            link.execute([id, find_or_add_subject(connection, cluster, &broker_subject(broker))?])?;
        }
    }
    clusters.into_iter().try_for_each(|cluster| trim(connection, cluster))
}

fn insert(connection: &Connection, cluster: &str, at: SystemTime, event: &ClusterEvent) -> rusqlite::Result<i64> {
    let ClusterEvent { kind, detail, plan, parts, .. } = event;
    let statement = "INSERT INTO events (cluster, at, kind, topics, parts, words, detail, plan)
        VALUES (?1, ?2, ?3, ?4, ?4, ?5, ?6, ?7)";
    let id = connection.prepare_cached(statement)?.insert(params![
        cluster,
        millis_of_time(at),
        kind.key(),
        parts.len() as i64,
        words(detail, *plan),
        detail.to_json(),
        plan
    ])?;
    let mut link = connection.prepare_cached("INSERT OR IGNORE INTO parts VALUES (?1, ?2, ?3)")?;
    for (topic, part) in parts {
        link.execute(params![id, find_or_add_subject(connection, cluster, topic)?, part])?;
    }
    Ok(id)
}

/// The stored event of the same plan and kind, unless it has lost its rows by topic.
fn earlier_event_of_plan(
    connection: &Connection,
    cluster: &str,
    event: &ClusterEvent,
) -> rusqlite::Result<Option<(i64, EventDetail)>> {
    let Some(plan) = event.plan else { return Ok(None) };
    let query = "SELECT id, detail FROM events WHERE cluster = ?1 AND plan = ?2 AND kind = ?3 AND parts = topics";
    let read = |row: &rusqlite::Row<'_>| Ok((row.get(0)?, EventDetail::parse(row.get_ref(1)?.as_str()?)));
    connection.prepare_cached(query)?.query_row(params![cluster, plan, event.kind.key()], read).optional()
}

/// Adds `later` to the stored event `id`, which holds `detail`.
fn extend(
    connection: &Connection,
    cluster: &str,
    id: i64,
    mut detail: EventDetail,
    later: &ClusterEvent,
) -> rusqlite::Result<()> {
    let mut read = connection.prepare_cached("SELECT detail FROM parts WHERE event = ?1 AND subject = ?2")?;
    let mut write = connection.prepare_cached("INSERT OR REPLACE INTO parts VALUES (?1, ?2, ?3)")?;
    for (topic, later_part) in &later.parts {
        let subject = find_or_add_subject(connection, cluster, topic)?;
        let stored: Option<String> = read.query_row([id, subject], |row| row.get(0)).optional()?;
        if stored.is_none() {
            detail.topics += 1;
        }
        let mut part = EventDetail { topics: 1, ..stored.as_deref().map(EventDetail::parse).unwrap_or_default() };
        part.extend(
            EventDetail::parse(later_part),
            if detail.topics <= FEW_TOPICS { MAX_EXAMPLES } else { FEW_EXAMPLES },
        );
        write.execute(params![id, subject, part.to_json()])?;
    }
    detail.extend(later.detail.clone(), MAX_EXAMPLES);
    let statement = "UPDATE events SET topics = ?2, parts = ?2, words = ?3, detail = ?4 WHERE id = ?1";
    connection
        .execute(statement, params![id, detail.topics as i64, words(&detail, later.plan), detail.to_json()])
        .map(drop)
}

pub fn forget(connection: &Connection, cluster: &str) -> rusqlite::Result<()> {
    connection.execute("DELETE FROM events WHERE cluster = ?1", [cluster])?;
    connection.execute("DELETE FROM subjects WHERE cluster = ?1", [cluster]).map(drop)
}

pub fn prune(connection: &Connection, yesterday: SystemTime) -> rusqlite::Result<()> {
    connection.execute("DELETE FROM events WHERE at < ?1", [yesterday.checked_sub(KEPT).map_or(0, millis_of_time)])?;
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

fn find_or_add_subject(connection: &Connection, cluster: &str, name: &str) -> rusqlite::Result<i64> {
    let insert = || connection.prepare_cached("INSERT INTO subjects VALUES (NULL, ?1, ?2)")?.insert([cluster, name]);
    subject(connection, cluster, name)?.map_or_else(insert, Ok)
}

/// Large events lose their rows by topic before they go, so that a flapping broker pushes out little else.
fn trim(connection: &Connection, cluster: &str) -> rusqlite::Result<()> {
    limit_events(connection, cluster)?;
    let sum = "SELECT coalesce(sum(parts), 0) FROM events WHERE cluster = ?1";
    let mut part_count: i64 = connection.query_row(sum, [cluster], |row| row.get(0))?;
    let oldest = "SELECT id, parts FROM events WHERE cluster = ?1 AND parts > ?2 ORDER BY id LIMIT 1";
    while part_count > MAX_PARTS
        && let Some((id, parts)) =
            connection.query_row(oldest, params![cluster, SMALL], |row| <(i64, i64)>::try_from(row)).optional()?
    {
        connection.execute("DELETE FROM parts WHERE event = ?1 AND detail IS NOT NULL", [id])?;
        connection.execute("UPDATE events SET parts = 0 WHERE id = ?1", [id])?;
        part_count -= parts;
    }
    Ok(())
}

/// The most frequent kinds lose their oldest events, so that a flood of one kind pushes out no rare one.
fn limit_events(connection: &Connection, cluster: &str) -> rusqlite::Result<()> {
    let kinds: Vec<(String, i64)> = connection
        .prepare_cached("SELECT kind, count(*) AS count FROM events WHERE cluster = ?1 GROUP BY kind ORDER BY count")?
        .query_map([cluster], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    let mut room = MAX_EVENTS;
    for (kinds_left, (kind, count)) in (1..=kinds.len() as i64).rev().zip(&kinds) {
        let kept = (room / kinds_left).min(*count);
        room -= kept;
        if kept < *count {
            let oldest = "SELECT id FROM events WHERE cluster = ?1 AND kind = ?2 ORDER BY id LIMIT ?3";
            connection
                .execute(&format!("DELETE FROM events WHERE id IN ({oldest})"), params![cluster, kind, count - kept])?;
        }
    }
    Ok(())
}

/// Topics' names are left out, since a search finds them among the subjects.
fn words(detail: &EventDetail, plan: Option<i64>) -> String {
    let examples = detail.examples.iter();
    let texts = examples.flat_map(|change| {
        [change.key.as_deref(), change.before.as_deref(), change.after.as_deref(), change.remark.as_deref()]
    });
    let brokers = detail.brokers.iter().map(|id| format!("broker {id}"));
    let plan = plan.map(|id| format!("plan {id}"));
    let words: BTreeSet<_> = texts.flatten().map(str::to_lowercase).chain(brokers).chain(plan).collect();
    Vec::from_iter(words).join(" ")
}
