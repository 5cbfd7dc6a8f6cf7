//! The table of accepted findings.

use cmak_model::{FindingKind, Findings, SeverityLevel};

use super::forms::withdraw_link;
use super::rows::{AcceptedColumn, AcceptedRow, AcceptedState};
use crate::features::findings::cells;
use crate::features::findings::fixes::FindingLinks;
use crate::ui::parts::format;
use crate::ui::{Cell, ClusterPage, Span, Table};

/// Of one kind, or of all. `None` if nothing is accepted.
pub fn table(page: &ClusterPage, findings: &Findings, kind: Option<FindingKind>) -> Option<Table> {
    let acceptances = page.app.acceptances(&page.handle);
    let mut rows = AcceptedRow::all(&page.handle, &acceptances, findings);
    rows.retain(|row| kind.is_none_or(|kind| row.kind == kind));
    if rows.is_empty() {
        return None;
    }
    let links = FindingLinks::new(&page.app, &page.handle, &page.snapshot);
    let table = Table::section(page, "Accepted", "acceptance", rows)
        .note("They are not counted, and raise no alert.")
        .stacked()
        .styled(AcceptedColumn::KIND, |span| span.class("wrap"))
        .drawn(AcceptedColumn::SUBJECT, |row| cells::subject(&links, &row.subject).class("short").and([state(row)]))
        .text("Reason", |row| Span::text(&row.acceptance.reason).class("wrap"))
        .text("By", |row| match &row.acceptance.author {
            Some(author) => Span::text(author).name().class("short"),
            None => Span::text("no login").muted(),
        })
        .drawn(AcceptedColumn::CREATED, |row| {
            let until = row.acceptance.expires.map(|at| format!("until {}", format::time(at)));
            Span::time(row.acceptance.created).and(until.map(|until| Span::text(until).muted().class("line")))
        })
        .text("", |row| {
            let link = withdraw_link(page, row.kind, Some(row.key));
            Cell::from_iter(link.map(|link| Span::text(link.text).link(link.href)))
        });
    Some(table.build())
}

fn state(row: &AcceptedRow) -> Span {
    let remark = match row.state {
        AcceptedState::Accepted(finding) => cells::detail(finding).muted(),
        AcceptedState::Worse(_) => Span::text("worse than accepted, so it counts again").flag(SeverityLevel::Warning),
        AcceptedState::Absent => Span::text("not found now").muted(),
        AcceptedState::Unknown => Span::text("not checked").muted(),
    };
    remark.class("line")
}
