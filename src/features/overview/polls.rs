//! How our own polls of a cluster are going.

use std::fmt::Display;

use cmak_model::{Freshness, PollSource, SeverityLevel};

use crate::ui::parts::{format, values};
use crate::ui::{Cell, ClusterPage, Exact, Shell, Span, Table};

pub fn table(page: &ClusterPage, shell: &Shell) -> Table {
    let sources = PollSource::ALL
        .into_iter()
        .map(|source| (source.title(), page.snapshot.freshness(source)))
        .filter(|(_, source)| source.read_at.is_some() || source.failure.is_some() || source.unsupported.is_some());
    Table::plain(page, "Data", sources)
        .note("What cmak polls. Each source has its own timer.")
        .text("Source", |(name, _)| Span::text(name))
        .number("Age", |(_, source)| once_read(source, shell.age_of(source).map(Span::duration)))
        .number("Took", |(_, source)| {
            let took = Span::text(format!("{} ms", format::integer(source.took.as_millis())));
            once_read(source, source.read_at.map(|_| took.exact(Exact::Time(source.took))))
        })
        .text("State", |(_, source)| match (&source.failure, source.problems.first()) {
            _ if let Some(why) = &source.unsupported => Span::text("not offered").muted().title(why).into(),
            (failure, _) if source.from_znodes => Span::badge("from ZooKeeper", SeverityLevel::Warning)
                .and(failure.as_ref().map(|failure| cause(&failure.cause))),
            (Some(failure), _) => Span::badge("failing", SeverityLevel::Critical).and([cause(&failure.cause)]),
            (None, _) if source.is_overdue => Span::badge("overdue", SeverityLevel::Warning).into(),
            (None, Some(problem)) => Span::badge("incomplete", SeverityLevel::Warning).and([cause(problem)]),
            (None, None) => Span::badge("current", SeverityLevel::Fine).into(),
        })
        .empty("Waiting for the first answer.")
        .build()
}

fn cause(text: impl Display) -> Span {
    Span::text(text).muted().class("line").class("wrap")
}

fn once_read(source: &Freshness, value: Option<Span>) -> Cell {
    if source.unsupported.is_some() {
        Cell::default()
    } else {
        value.unwrap_or_else(|| Span::unknown(values::NOT_READ)).into()
    }
}
