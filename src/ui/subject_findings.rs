//! The findings about one topic or group, for its own page.

use std::cmp::Reverse;

use cmak_model::{Finding, FindingSubject};

use super::page::ClusterPage;
use super::parts::Span;
use super::table::Table;
use crate::web::urls::encode;

/// The worst first. `None` if there is none. Each leads to the list of its kind, which has the fix.
pub fn findings_about(page: &ClusterPage, subject: &FindingSubject) -> Option<Table> {
    let findings = page.app.findings(&page.handle);
    let all = findings.kinds().flat_map(|(_, result)| result.found());
    let mut rows: Vec<&Finding> = all.filter(|finding| finding.subject == *subject).collect();
    if rows.is_empty() {
        return None;
    }
    rows.sort_by_key(|finding| Reverse(finding.level));
    let query = format!("?q={}", encode(&subject.name()));
    let table = Table::plain(page, "Findings", rows)
        .text("Level", |finding| Span::badge(finding.level.name(), finding.level))
        .text("Finding", |finding| {
            let href = page.links.path(&format!("/findings/{}{query}", finding.kind.key()));
            Span::text(finding.kind.title()).link(href)
        })
        .text("Evidence", |finding| Span::text(&finding.detail).class("wrap"))
        .stacked();
    Some(table.build())
}
