//! How old a reply's data is, and what is missing from it.

use std::time::{Duration, SystemTime};

use serde::Serialize;
use utoipa::ToSchema;

use crate::app::Managed;
use crate::model::{self, Snapshot};

/// How far a reply can be trusted.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Freshness {
    /// The age of the oldest source.
    age_millis: Option<u64>,
    /// A source's polls are failing, so this is its last good data.
    stale: bool,
    /// A source has not been read yet, or could be read only in part.
    partial: bool,
    sources: Vec<Source>,
}

/// One of the polls that the reply is built from.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Source {
    name: &'static str,
    /// When the poll that brought the data began.
    #[schema(format = DateTime)]
    read_at: Option<String>,
    age_millis: Option<u64>,
    took_millis: Option<u64>,
    /// What that poll could not read.
    problems: Vec<SourceProblem>,
    /// Why the polls since have failed.
    failure: Option<SourceFailure>,
}

#[derive(Serialize, ToSchema)]
struct SourceProblem {
    broker: Option<i32>,
    cause: String,
}

#[derive(Serialize, ToSchema)]
struct SourceFailure {
    #[schema(format = DateTime)]
    since: String,
    cause: String,
}

impl Freshness {
    /// Of every source that the cluster polls.
    pub fn of_all(managed: &Managed, snapshot: &Snapshot) -> Self {
        Self::of(managed, snapshot, &snapshot.sources().map(|(_, source)| source))
    }

    /// Of those among the snapshot's sources that a reply has `used`.
    pub fn of(managed: &Managed, snapshot: &Snapshot, used: &[&model::Freshness]) -> Self {
        let is_polled = |source: &model::Freshness| {
            managed.config.enabled
                && (managed.config.zk_hosts.is_some() || !std::ptr::eq(source, &snapshot.znodes.freshness))
        };
        let is_used = |source: &model::Freshness| used.iter().any(|&used| std::ptr::eq(used, source));
        Self::new(snapshot.sources().into_iter().filter(|(_, source)| is_polled(source) && is_used(source)))
    }

    pub fn new<'a>(sources: impl IntoIterator<Item = (&'static str, &'a model::Freshness)>) -> Self {
        let now = SystemTime::now();
        let sources: Vec<_> = sources.into_iter().map(|(name, source)| Source::new(name, source, now)).collect();
        Self {
            age_millis: sources.iter().filter_map(|source| source.age_millis).max(),
            stale: sources.iter().any(|source| source.failure.is_some()),
            partial: sources.iter().any(|source| source.read_at.is_none() || !source.problems.is_empty()),
            sources,
        }
    }
}

impl Source {
    fn new(name: &'static str, source: &model::Freshness, now: SystemTime) -> Self {
        let problem =
            |problem: &model::Problem| SourceProblem { broker: problem.broker, cause: problem.cause.to_string() };
        let failure =
            |failure: &model::Failure| SourceFailure { since: time(failure.since), cause: failure.cause.to_string() };
        Self {
            name,
            read_at: source.read_at.map(time),
            age_millis: source.read_at.map(|at| millis(now.duration_since(at).unwrap_or_default())),
            took_millis: source.read_at.map(|_| millis(source.took)),
            problems: source.problems.iter().map(problem).collect(),
            failure: source.failure.as_ref().map(failure),
        }
    }
}

fn time(at: SystemTime) -> String {
    format!("{:.3}", jiff::Timestamp::try_from(at).unwrap_or_default())
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
