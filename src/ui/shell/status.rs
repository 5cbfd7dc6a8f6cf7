//! A cluster's state and counts, for the header of its pages.

use cmak_model::ClusterStatus;

use crate::access::Access;
use crate::app::ClusterHandle;
use crate::ui::parts::{Cell, Span, format};
use crate::web::urls::ClusterUrls;

pub fn of(app: &Access, handle: &ClusterHandle, links: &ClusterUrls) -> Cell {
    let status = app.status(handle);
    let problems = status.problem_count().map(|count| {
        let headlines: Vec<_> = status.problems.iter().map(|problem| status.headline(problem)).collect();
        Span::text(count).title(headlines.join("; ")).link(links.overview())
    });
    let risks = (!status.standing_risks.is_empty()).then(|| {
        let titles: Vec<_> = status.standing_risks.iter().map(|kind| kind.title()).collect();
        Span::text(format::count(titles.len(), "risk")).muted().title(titles.join("; ")).link(links.path("/findings"))
    });
    badge(&status).and(problems.into_iter().chain(risks))
}

pub fn badge(status: &ClusterStatus) -> Span {
    let badge = Span::badge(status.state.label(), status.state.level());
    match status.unknown_sentence() {
        Some(unknown) => badge.title(unknown),
        None => badge,
    }
}
