//! What is wrong or risky, the worst first: in one cluster, in all of them, and everyone who has one kind.

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::get;
use cmak_model::{CheckGap, CheckGapScope, CheckResult, Finding, FindingKind, FindingSubject, Findings, SeverityLevel};

use super::TAB;
use super::acceptances::forms::{accept_link, withdraw_link};
use super::acceptances::list::table as accepted_table;
use super::cells::{detail, level, subject};
use super::fixes::FindingLinks;
use super::rows::{ClusterFindings, FINDING_SOURCES, FindingColumn, FindingKindColumn, FindingKindRow, UnjudgedColumn};
use crate::features::clusters::pages::list::trouble_with_state;
use crate::ui::parts::format;
use crate::ui::{Cell, ClusterPage, Link, Notice, Page, Shell, Span, Table, TablesPage, render};
use crate::web::routes::Routes;

/// How many subjects that could not be checked are named.
const DOUBTS_NAMED: usize = 3;

#[derive(Template)]
#[template(path = "findings/cluster.html")]
struct ClusterFindingsPage {
    shell: Shell,
    kinds: Vec<FindingKindSection>,
    /// The kinds that were checked in full and have no findings.
    clear: Vec<&'static str>,
    /// Each reason with the kinds that it keeps from being checked.
    doubts: Vec<(String, Cell)>,
    accepted: Option<Table>,
}

struct FindingKindSection {
    key: &'static str,
    level: Cell,
    title: Cell,
    meaning: &'static str,
    runbook: Option<String>,
    /// For all of its subjects at once.
    actions: Vec<Link>,
    /// Each with its subject, its evidence and advice, and its links.
    first_few: Vec<[Cell; 3]>,
    rest: Option<Link>,
}

pub fn routes() -> Routes {
    Routes::default()
        .cluster_page("/findings", get(of_cluster))
        .cluster_page("/findings/{kind}", get(of_kind))
        .page("/findings", get(of_all_clusters))
}

async fn of_cluster(page: ClusterPage) -> Response {
    let cluster = [ClusterFindings::of(&page.app, page.handle.clone())];
    let findings = &cluster[0].findings;
    let fix_links = FindingLinks::new(&page.app, &page.handle, &page.snapshot);
    let ranked = FindingKindRow::ranked(&cluster);
    if page.download.is_some() {
        fill_download(&page, &ranked, &fix_links);
        warn_of_unjudged(&page, &cluster);
    }
    let view = ClusterFindingsPage {
        shell: shell(&page, "Findings")
            .action(!ranked.is_empty(), Link::new("CSV", page.links.path("/findings?csv=findings")))
            .action(true, Link::new("All clusters", page.urls.path("/findings"))),
        kinds: ranked.iter().map(|row| section(&page, &fix_links, row)).collect(),
        clear: findings.clear().map(FindingKind::title).collect(),
        doubts: doubts(findings),
        accepted: accepted_table(&page, findings, None),
    };
    render(StatusCode::OK, &view)
}

fn section(page: &ClusterPage, fix_links: &FindingLinks, row: &FindingKindRow) -> FindingKindSection {
    let found = row.judgement.found();
    let mut first_few = Vec::new();
    let mut last_advice = None;
    for finding in row.first_few() {
        let guidance = fix_links.guidance(row.judgement, finding);
        let new_advice = guidance.advice.as_ref().filter(|_| guidance.advice != last_advice);
        first_few.push([
            subject(fix_links, &finding.subject).into(),
            detail(finding).and(new_advice.map(|advice| Span::text(advice).class("advice"))),
            fix(guidance.fix).0.into_iter().chain(accept(page, finding)).collect(),
        ]);
        last_advice = guidance.advice;
    }
    let more = found.len() - first_few.len();
    FindingKindSection {
        key: row.kind.key(),
        level: level(row.judgement.level()).into(),
        title: title(fix_links, row)
            .and(counted(row.judgement).map(Span::muted).into_iter().chain(stale(row.judgement))),
        meaning: row.kind.meaning(),
        runbook: fix_links.runbook(row.kind),
        actions: fix_links
            .fix_all(row.kind, row.judgement)
            .into_iter()
            .chain(accept_all(page, row.kind, found))
            .collect(),
        first_few,
        rest: (more > 0).then(|| Link::new(format!("and {} more", format::integer(more)), fix_links.list(row.kind))),
    }
}

/// The page names the first few of each kind, and its download all of them.
fn fill_download(page: &Page, ranked: &[FindingKindRow], fix_links: &FindingLinks) {
    let all = ranked.iter().flat_map(|row| row.judgement.found().iter().map(move |finding| (row, finding)));
    Table::plain(page, "Findings", all)
        .text("Level", |(_, finding)| level(finding.level))
        .text("Finding", |(row, _)| Span::text(row.kind.title()).and(stale(row.judgement)))
        .text("Subject", |(_, finding)| subject(fix_links, &finding.subject))
        .text("Evidence", |(_, finding)| detail(finding))
        .empty("Nothing was found.")
        .build();
}

fn warn_of_unjudged(page: &Page, clusters: &[ClusterFindings]) {
    let incomplete: Vec<_> = clusters.iter().filter(is_partly_unjudged).map(|cluster| cluster.handle.name()).collect();
    if !incomplete.is_empty() {
        page.warn_download(&format!("Not every kind of finding could be checked in {}.", incomplete.join(", ")));
    }
}

fn is_partly_unjudged(cluster: &&ClusterFindings) -> bool {
    cluster.findings.unjudged().next().is_some()
}

async fn of_kind(page: ClusterPage) -> Response {
    let Some(kind) = page.path("kind").and_then(FindingKind::parse) else {
        return page.refuse(StatusCode::NOT_FOUND, "There is no such kind of finding.");
    };
    let findings = page.app.findings(&page.handle);
    let judgement = findings.kind(kind);
    let fix_links = FindingLinks::new(&page.app, &page.handle, &page.snapshot);
    let mut shell = shell(&page, kind.title());
    shell.marks.0.extend(stale(judgement));
    shell.actions.extend(fix_links.fix_all(kind, judgement).map(Link::primary));
    shell.actions.extend(accept_all(&page, kind, judgement.found()));
    shell.actions.extend(withdraw_link(&page, kind, None).filter(|_| judgement.accepted().len() > 1));
    shell.actions.extend(fix_links.runbook(kind).map(|href| Link::new("Runbook", href)));
    shell.doubts(judgement.gap().map(|doubt| {
        let subjects = gap_subjects(doubt).map(|names| format!(" for {names}")).unwrap_or_default();
        Notice::new(SeverityLevel::Notice, format!("Not checked{subjects}:"), format!("{}.", doubt.cause))
    }));
    let table = Table::main(&page, "finding", judgement.found())
        .note(kind.meaning())
        .text("Subject", |finding| subject(&fix_links, &finding.subject))
        .drawn(FindingColumn::LEVEL, |finding| level(finding.level))
        .text("Evidence", |finding| detail(finding))
        .text("What to do", |finding| {
            Cell::from_iter(fix_links.guidance(judgement, finding).advice.map(|text| Span::text(text).class("wrap")))
        })
        .text("Fix", |finding| fix(fix_links.guidance(judgement, finding).fix))
        .text("", |finding| Cell::from_iter(accept(&page, finding)))
        .stacked()
        .empty(if judgement.gap().is_some() { "None is known." } else { "There is none." });
    let tables = [table.build()].into_iter().chain(accepted_table(&page, &findings, Some(kind))).collect();
    render(StatusCode::OK, &TablesPage { shell, tables })
}

pub async fn of_all_clusters(page: Page) -> Response {
    let clusters = ClusterFindings::all(&page.app);
    fn fix_links<'a>(page: &'a Page, cluster: &'a ClusterFindings) -> FindingLinks<'a> {
        FindingLinks::new(&page.app, &cluster.handle, &cluster.snapshot)
    }
    let name = |cluster: &ClusterFindings| {
        let name = cluster.handle.name();
        Span::text(name).name().class("short").link(TAB.url(&page.urls.cluster(name)))
    };
    let incomplete: Vec<_> = clusters.iter().filter(is_partly_unjudged).collect();
    warn_of_unjudged(&page, &clusters);
    let found = Table::main(&page, "finding", FindingKindRow::ranked(&clusters))
        .drawn(FindingKindColumn::LEVEL, |row| level(row.judgement.level()))
        .drawn(FindingKindColumn::CLUSTER, |row| name(row.cluster))
        .drawn(FindingKindColumn::KIND, |row| title(&fix_links(&page, row.cluster), row).and(stale(row.judgement)))
        .column(FindingKindColumn::COUNT)
        .text("Fix", |row| {
            let fix_links = fix_links(&page, row.cluster);
            match row.judgement.found() {
                [only] => fix(fix_links.guidance(row.judgement, only).fix),
                _ => fix(fix_links.fix_all(row.kind, row.judgement)),
            }
        })
        .text("First few", |row| {
            let fix_links = fix_links(&page, row.cluster);
            let named = |finding: &Finding| {
                subject(&fix_links, &finding.subject).class("short").class("item").title(&finding.detail)
            };
            row.first_few().iter().map(named).collect::<Cell>()
        })
        .empty(if clusters.is_empty() {
            "No cluster is enabled."
        } else if incomplete.is_empty() {
            "Nothing was found."
        } else {
            "Nothing was found in what could be checked."
        });
    let unjudged = (!incomplete.is_empty()).then(|| {
        Table::section(&page, "Not checked", "cluster", incomplete)
            .drawn(UnjudgedColumn::NAME, |cluster| name(cluster))
            .number("Kinds", |cluster| Span::integer(cluster.findings.unjudged().count()))
            .text("First reason", |cluster| {
                let first = cluster.findings.unjudged().take(1);
                first
                    .map(|(kind, gap)| Span::text(format!("{}: {}", kind.title(), gap.cause)).class("wrap"))
                    .collect::<Cell>()
            })
            .build()
    });
    let mut shell = Shell { live: true, ..page.shell("Findings").under("Clusters", page.urls.home()) };
    shell.doubts(trouble_with_state(&page));
    render(StatusCode::OK, &TablesPage { shell, tables: [found.build()].into_iter().chain(unjudged).collect() })
}

fn shell(page: &ClusterPage, title: &str) -> Shell {
    page.shell(TAB, title).showing(&page.snapshot, &FINDING_SOURCES, &[])
}

/// Kinds that have the same reason share a line.
fn doubts(findings: &Findings) -> Vec<(String, Cell)> {
    let mut lines: Vec<(Vec<&str>, &CheckGap)> = Vec::new();
    for (kind, doubt) in findings.unjudged() {
        match lines.iter_mut().find(|(_, known)| *known == doubt) {
            Some((titles, _)) => titles.push(kind.title()),
            None => lines.push((vec![kind.title()], doubt)),
        }
    }
    let line = |(titles, doubt): (Vec<&str>, &CheckGap)| {
        let subjects = gap_subjects(doubt).map(|names| Span::text(format!("({names})")).muted());
        (titles.join(" · "), Span::text(&doubt.cause).and(subjects))
    };
    lines.into_iter().map(line).collect()
}

fn gap_subjects(doubt: &CheckGap) -> Option<String> {
    let CheckGapScope::Some(subjects) = &doubt.extent else { return None };
    let named: Vec<_> = subjects.iter().take(DOUBTS_NAMED).map(FindingSubject::to_string).collect();
    let rest = subjects.len() - named.len();
    Some(named.join(", ") + &if rest > 0 { format!(" and {} more", format::integer(rest)) } else { String::new() })
}

fn title(fix_links: &FindingLinks, row: &FindingKindRow) -> Span {
    Span::text(row.kind.title()).class("strong").link(fix_links.list(row.kind))
}

/// Such as "12 topics".
fn counted(judgement: &CheckResult) -> Option<Span> {
    let found = judgement.found();
    let first = &found.first()?.subject;
    let last = &found.last()?.subject;
    let noun = if first.noun() == last.noun() { first.noun() } else { "place" };
    (*first != FindingSubject::Cluster).then(|| Span::text(format::count(found.len(), noun)))
}

fn stale(judgement: &CheckResult) -> Option<Span> {
    let doubt = judgement.gap().filter(|_| judgement.is_stale() && !judgement.found().is_empty())?;
    Some(Span::badge("as last seen", SeverityLevel::Notice).title(&doubt.cause))
}

fn fix(fix: Option<Link>) -> Cell {
    fix.map(|fix| Span::text(fix.text).class("fix").link(fix.href)).into_iter().collect()
}

fn accept(page: &ClusterPage, finding: &Finding) -> Option<Span> {
    let link = accept_link(page, finding.kind, Some(&finding.subject.key())).filter(|_| finding.can_be_accepted())?;
    Some(Span::text(link.text).link(link.href))
}

fn accept_all(page: &ClusterPage, kind: FindingKind, found: &[Finding]) -> Option<Link> {
    accept_link(page, kind, None).filter(|_| found.len() > 1 && found.iter().all(Finding::can_be_accepted))
}
