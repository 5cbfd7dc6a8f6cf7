//! What an alert's row says of what is inside it.

use cmak_engine::alerts::{AlertKey, subject_path};
use cmak_model::FindingKind;

use crate::features::alerts::report::{AlertRow, InnerRow};
use crate::ui::parts::format;
use crate::ui::{Cell, Page, Span};

/// A row stays short, since a whole rack's brokers can be down at once.
const SUBJECTS_NAMED: usize = 3;

pub fn subject(page: &Page, cluster: &str, about: &AlertKey) -> Span {
    Span::text(&about.subject).name().link(page.urls.path(&subject_path(cluster, about)))
}

/// The summary, and under it each kind that is inside, with its first subjects.
pub fn what_is_wrong(page: &Page, row: &AlertRow) -> Cell {
    line(row.summary()).and(row.inside.iter().flat_map(|inner| inner_kind(page, row.cluster, inner)))
}

fn inner_kind(page: &Page, cluster: &str, row: &InnerRow) -> Vec<Span> {
    let inner = row.inner;
    let headline = if row.count.is_some() { inner.headline() } else { inner.title() };
    let remark = match inner.unsilenced_level {
        None => "silenced",
        Some(_) if inner.is_pending => "pending",
        Some(_) => inner.level.name(),
    };
    let named = &row.subjects[..row.subjects.len().min(page.at_most(SUBJECTS_NAMED))];
    let mut spans = vec![line(&format!("{headline} ({remark})"))];
    spans.extend(named.iter().map(|named| subject(page, cluster, &named.about).title(&named.summary)));
    let more = row.count.unwrap_or(row.subjects.len()).saturating_sub(named.len());
    if more > 0 {
        let list = match FindingKind::parse(&inner.kind) {
            Some(kind) => format!("/findings/{}", kind.key()),
            None => "/consumers".to_owned(),
        };
        spans.push(
            Span::text(format!("and {} more", format::integer(more))).link(page.urls.cluster(cluster).path(&list)),
        );
    }
    spans
}

fn line(text: &str) -> Span {
    Span::text(text).class("wrap").class("line")
}
