//! How a finding's parts look.

use cmak_model::{Finding, FindingSubject, SeverityLevel};

use super::fixes::FindingLinks;
use crate::ui::Span;

pub fn level(level: SeverityLevel) -> Span {
    Span::badge(level.name(), level)
}

pub fn subject(links: &FindingLinks, subject: &FindingSubject) -> Span {
    let text = match subject {
        FindingSubject::Cluster
        | FindingSubject::Broker(_)
        | FindingSubject::LogDir { .. }
        | FindingSubject::ZkGroup(_) => Span::text(subject),
        FindingSubject::Group(id) if id.is_empty() => Span::text("(empty id)"),
        _ => Span::text(subject.name()),
    };
    text.name().link(links.page(subject))
}

pub fn detail(finding: &Finding) -> Span {
    Span::text(&finding.detail).class("wrap")
}
