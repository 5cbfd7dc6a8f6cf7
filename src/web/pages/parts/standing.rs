//! How a group, or its reading of a topic or a partition, stands.

use super::{Builder, Cell, Fact, Span, format, values};
use crate::model::{CatchUp, LagStanding, Level};

/// For each figure that a group without a commit cannot have.
fn missing(has_commit: bool, reason: &str) -> Span {
    if has_commit { Span::unknown(reason) } else { values::none() }
}

pub fn verdict(standing: LagStanding, has_commit: bool) -> Cell {
    let verdict = match standing.verdict {
        Some(verdict) if verdict.level() == Level::Fine => Span::text(verdict.label()).title(verdict.meaning()),
        Some(verdict) => Span::badge(verdict.label(), verdict.level()).title(verdict.meaning()),
        None => missing(has_commit, "it has not been watched for long enough, or cannot be read"),
    };
    verdict.and(standing.retention.map(|risk| Span::badge(risk.label(), risk.level()).title(risk.meaning())))
}

pub fn effective_lag(standing: LagStanding, has_commit: bool) -> Span {
    standing.effective_lag.map_or_else(|| missing(has_commit, "the end of the log has not been read"), Span::integer)
}

pub fn time_lag(standing: LagStanding, has_commit: bool) -> Span {
    match standing.time_lag {
        Some(lag) if lag.at_least => Span::duration(lag.age).at_least(),
        Some(lag) => Span::duration(lag.age),
        None => missing(has_commit, "the age of the oldest unread record is not known yet"),
    }
}

pub fn catch_up(standing: LagStanding, has_commit: bool) -> Span {
    match standing.catch_up {
        Some(CatchUp::Done) => Span::text("0 s"),
        Some(CatchUp::In(time)) => Span::duration(time),
        Some(CatchUp::Never) => Span::text("never"),
        None => missing(has_commit, "too few commits have been seen"),
    }
}

/// For the strip at the top of a group's page.
pub fn facts(standing: LagStanding, has_commit: bool, lag: Option<i64>) -> [Fact; 3] {
    let markers = lag.zip(standing.effective_lag).map(|(lag, effective)| lag - effective).filter(|&left| left > 0);
    let note = markers.map_or("records left to read".to_owned(), |count| {
        format!("without {} of markers or aborted records", format::count(count as usize, "offset"))
    });
    [
        Fact::new("Effective lag", effective_lag(standing, has_commit)).note(note),
        Fact::new("Time lag", time_lag(standing, has_commit)).note("age of the oldest unread record"),
        Fact::new("Catches up in", catch_up(standing, has_commit)).note("at the present rates"),
    ]
}

impl<R> Builder<'_, R> {
    /// Adds the columns for the time lag and the verdict. `of` also says whether the row has a commit.
    pub fn standing(self, of: impl Fn(&R) -> (LagStanding, bool)) -> Self {
        self.number("Time lag", "timeLag", |row| {
            let (standing, has_commit) = of(row);
            time_lag(standing, has_commit)
        })
        .help("How long the oldest unread record has waited.")
        .text("Status", "status", |row| {
            let (standing, has_commit) = of(row);
            verdict(standing, has_commit)
        })
    }
}
