//! Finding events. Seen from one topic, or by someone who may see only some, an event is made up anew of those topics.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, SystemTime};

use cmak_model::{BrokerId, Name, millis_of_time};
use rusqlite::types::Value as Sql;
use rusqlite::{Connection, params, params_from_iter};

use super::{EventAuthor, EventDetail, EventKind, store};

/// A search takes no more words than this.
const MAX_WORDS: usize = 8;

#[derive(Clone, Default)]
pub struct EventSearch<'a> {
    pub about: EventScope<'a>,
    pub kind: Option<EventKind>,
    /// The kind of events that the caller may not see.
    pub hidden_kind: Option<EventKind>,
    /// Words that must all be in an event's kind, the names of its topics, its examples, or its `shown_text`.
    pub text: &'a str,
    /// What the caller shows of an event.
    pub shown_text: Option<fn(&StoredEvent) -> String>,
    /// Only the events from the first time to the second.
    pub between: Option<[SystemTime; 2]>,
    /// Whether the caller may know which user or token made a change.
    pub names_users: bool,
    /// Which topics the caller may see, unless that is all of them.
    pub sees: Option<&'a (dyn Fn(&str) -> bool + Sync)>,
    pub skip: usize,
    pub take: usize,
    /// Whether to count the events on all pages, which a list of the latest few can do without.
    pub counts: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum EventScope<'a> {
    #[default]
    Cluster,
    Broker(BrokerId),
    Topic(&'a str),
    /// The one event of this id.
    Event(i64),
}

#[derive(Debug, Default)]
pub struct EventSearchResult {
    /// Newest first.
    pub entries: Vec<StoredEvent>,
    /// The events before `kind` and `text` narrow them down, and after.
    pub all: usize,
    pub matching: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredEvent {
    pub id: i64,
    /// When cmak saw it, or the first of a plan's changes.
    pub at: SystemTime,
    pub kind: EventKind,
    pub detail: EventDetail,
    /// The plan of ours that made these changes.
    pub plan: Option<i64>,
    /// Who made them, if that was through this instance and not by a plan.
    pub author: Option<EventAuthor>,
}

/// The FROM and WHERE of a query. Its text holds only our own words and numbers.
#[derive(Clone)]
struct SqlFilter {
    sql: String,
    values: Vec<Sql>,
}

type TopicNamesByKey = BTreeMap<i64, Name>;

/// Reads events as the caller of one search sees them.
struct EventReader<'a> {
    connection: &'a Connection,
    cluster: &'a str,
    search: &'a EventSearch<'a>,
    /// The topics of which events are made up, unless that is all of them.
    shown: Option<TopicNamesByKey>,
    /// The column that has the event's id in the index that is used.
    order: &'static str,
}

pub fn find(connection: &Connection, cluster: &str, search: &EventSearch<'_>) -> rusqlite::Result<EventSearchResult> {
    let subject = match search.about {
        EventScope::Topic(name) if name.starts_with('#') || search.sees.is_some_and(|sees| !sees(name)) => Some(None),
        EventScope::Topic(name) => Some(store::subject(connection, cluster, name)?),
        EventScope::Broker(id) => Some(store::subject(connection, cluster, &store::broker_subject(id))?),
        EventScope::Cluster | EventScope::Event(_) => None,
    };
    let mut selection = match subject {
        Some(None) => return Ok(EventSearchResult::default()),
        Some(Some(id)) => SqlFilter::new("parts JOIN events ON id = event WHERE subject = ?", id.into()),
        None => SqlFilter::new("events WHERE cluster = ?", cluster.to_owned().into()),
    };
    if let EventScope::Event(id) = search.about {
        selection.and("id = ?", [id.into()]);
    }
    if let Some(kind) = search.hidden_kind {
        selection.and("kind != ?", [kind.key().to_owned().into()]);
    }
    if let Some(times) = search.between {
        selection.and("at BETWEEN ? AND ?", times.map(|time| Sql::from(millis_of_time(time))));
    }
    let shown: Option<TopicNamesByKey> = match (search.about, search.sees) {
        (EventScope::Topic(name), _) => Some(subject.flatten().map(|id| (id, name.into())).into_iter().collect()),
        (_, Some(sees)) => Some(topics(connection, cluster, "", sees)?),
        (_, None) => None,
    };
    if let Some(shown) = shown.as_ref().filter(|_| !matches!(search.about, EventScope::Topic(_))) {
        selection.and(&format!("(topics = 0 OR {HAS_PART})"), [ids(shown)]);
    }
    let all = if search.counts { selection.count(connection)? } else { 0 };

    let values_before_narrowing = selection.values.len();
    if let Some(kind) = search.kind {
        selection.and("kind = ?", [kind.key().to_owned().into()]);
    }
    let order = if subject.is_some() { "event" } else { "id" };
    let reader = EventReader { connection, cluster, search, shown, order };
    if !search.text.trim().is_empty() {
        let found = reader.with_all_words(&selection)?;
        selection.and("id IN (SELECT value FROM json_each(?))", [Sql::from(format!("{found:?}"))]);
    }
    let matching = if search.counts && selection.values.len() > values_before_narrowing {
        selection.count(connection)?
    } else {
        all
    };
    let mut entries = Vec::new();
    reader.read(&selection, search.skip, search.take, |entry| entries.push(entry))?;
    Ok(EventSearchResult { entries, all, matching })
}

impl EventReader<'_> {
    /// Newest first.
    fn read(
        &self,
        selection: &SqlFilter,
        skip: usize,
        take: usize,
        mut visit: impl FnMut(StoredEvent),
    ) -> rusqlite::Result<()> {
        let query = format!(
            "SELECT id, at, kind, events.detail, plan, author FROM {} ORDER BY {} DESC LIMIT ? OFFSET ?",
            selection.sql, self.order
        );
        let page = [take, skip].map(|number| Sql::from(i64::try_from(number).unwrap_or(i64::MAX)));
        let mut statement = self.connection.prepare_cached(&query)?;
        let mut rows = statement.query(params_from_iter(selection.values.iter().chain(&page)))?;
        while let Some(row) = rows.next()? {
            let (id, at, kind, detail, plan, author): (i64, i64, String, String, Option<i64>, Option<String>) =
                row.try_into()?;
            let Some(kind) = EventKind::parse(&kind) else { continue };
            let detail = match (EventDetail::parse(&detail), &self.shown) {
                (whole, Some(shown)) if whole.topics > 0 => of_topics(self.connection, id, shown)?,
                (whole, _) => whole,
            };
            let author = author.and_then(|json| serde_json::from_str::<EventAuthor>(&json).ok());
            let author = if self.search.names_users { author } else { author.map(EventAuthor::without_name) };
            let at = SystemTime::UNIX_EPOCH + Duration::from_millis(at.unsigned_abs());
            visit(StoredEvent { id, at, kind, detail, plan, author });
        }
        Ok(())
    }

    /// What is shown of an event depends on who reads it, so the database alone cannot search that.
    fn with_all_words(&self, selection: &SqlFilter) -> rusqlite::Result<Vec<i64>> {
        let text = self.search.text.to_lowercase();
        let mut words = Vec::new();
        for word in text.split_whitespace().take(MAX_WORDS) {
            words.push((word, self.with_stored_word(selection.clone(), word)?));
        }
        let mut found = Vec::new();
        self.read(selection, 0, usize::MAX, |entry| {
            let shown = self.search.shown_text.map(|text_of| text_of(&entry).to_lowercase()).unwrap_or_default();
            if words.iter().all(|(word, stored_in)| stored_in.contains(&entry.id) || shown.contains(*word)) {
                found.push(entry.id);
            }
        })?;
        Ok(found)
    }

    fn with_stored_word(&self, mut selection: SqlFilter, word: &str) -> rusqlite::Result<HashSet<i64>> {
        let search = self.search;
        let named = topics(self.connection, self.cluster, word, &|name| match search.about {
            EventScope::Topic(own) => name == own,
            _ => search.sees.is_none_or(|sees| sees(name)),
        })?;
        let kinds = EventKind::ALL.into_iter().filter(|kind| kind.label().to_lowercase().contains(word));
        let kinds = kinds.map(|kind| format!("'{}'", kind.key())).collect::<Vec<_>>().join(",");
        // The examples of an event of several topics may be of those that the caller does not see.
        let examples = if search.sees.is_some() { "topics <= 1 AND instr(words, ?)" } else { "instr(words, ?)" };
        selection
            .and(&format!("(kind IN ({kinds}) OR {examples} OR {HAS_PART})"), [word.to_owned().into(), ids(&named)]);
        selection.ids(self.connection)
    }
}

const HAS_PART: &str = "id IN (SELECT event FROM parts WHERE subject IN (SELECT value FROM json_each(?)))";

/// The cluster's topics that have events, hold `word` in their name and pass `test`.
fn topics(
    connection: &Connection,
    cluster: &str,
    word: &str,
    test: &dyn Fn(&str) -> bool,
) -> rusqlite::Result<TopicNamesByKey> {
    let mut statement = connection.prepare_cached("SELECT id, name FROM subjects WHERE cluster = ?1")?;
    let mut rows = statement.query([cluster])?;
    let mut found = TopicNamesByKey::new();
    let mut lower = String::new();
    while let Some(row) = rows.next()? {
        let name = row.get_ref(1)?.as_str()?;
        name.clone_into(&mut lower);
        lower.make_ascii_lowercase();
        if !name.starts_with('#') && lower.contains(word) && test(name) {
            found.insert(row.get(0)?, name.into());
        }
    }
    Ok(found)
}

fn of_topics(connection: &Connection, event: i64, topics: &TopicNamesByKey) -> rusqlite::Result<EventDetail> {
    let query = "SELECT subject, detail FROM parts WHERE event = ?1 AND subject BETWEEN ?2 AND ?3";
    let mut statement = connection.prepare_cached(query)?;
    let mut rows = statement.query(params![event, topics.keys().next(), topics.keys().next_back()])?;
    let mut detail = EventDetail::default();
    while let Some(row) = rows.next()? {
        if let Some(topic) = topics.get(&row.get(0)?) {
            detail.merge_from(topic, EventDetail::parse(row.get_ref(1)?.as_str()?));
        }
    }
    Ok(detail)
}

fn ids(topics: &TopicNamesByKey) -> Sql {
    format!("{:?}", Vec::from_iter(topics.keys())).into()
}

impl SqlFilter {
    fn new(sql: &str, value: Sql) -> Self {
        Self { sql: sql.to_owned(), values: vec![value] }
    }

    fn and(&mut self, condition: &str, values: impl IntoIterator<Item = Sql>) {
        self.sql += &format!(" AND {condition}");
        self.values.extend(values);
    }

    fn ids(&self, connection: &Connection) -> rusqlite::Result<HashSet<i64>> {
        let mut statement = connection.prepare_cached(&format!("SELECT id FROM {}", self.sql))?;
        statement.query_map(params_from_iter(&self.values), |row| row.get(0))?.collect()
    }

    fn count(&self, connection: &Connection) -> rusqlite::Result<usize> {
        let mut statement = connection.prepare_cached(&format!("SELECT count(*) FROM {}", self.sql))?;
        statement.query_row(params_from_iter(&self.values), |row| row.get(0)).map(|count: u32| count as usize)
    }
}
