//! What is wrong or risky in each cluster.

use axum::Json;
use cmak_model as model;
use cmak_model::{CheckGapScope, CheckResult, FindingKind};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::fixes::FindingLinks;
use super::rows::{ClusterFindings, FINDING_SOURCES, FindingKindRow, parse_kind};
use crate::access::Access;
use crate::api::{ApiResult, Freshness, ListQuery, Page, PathParams, select};
use crate::ui::Link;
use crate::web::extract::QueryParams;
use crate::web::routes::Routes;

/// How many subjects that could not be checked are named.
const DOUBTS_NAMED: usize = 20;

#[derive(Serialize, ToSchema)]
pub struct AllFindings {
    kinds: Vec<FoundKind>,
    page: Page,
    /// The clusters in which some kinds could not be checked.
    unjudged: Vec<UnjudgedCluster>,
}

#[derive(Serialize, ToSchema)]
pub struct FindingsOfCluster {
    /// The kinds that have findings, the worst first.
    kinds: Vec<FoundKind>,
    /// The kinds that could not be checked in full. One may be in `kinds` as well.
    unjudged: Vec<UnjudgedKind>,
    /// The kinds that were checked in full and have no findings.
    clear: Vec<&'static str>,
    /// How many findings are accepted. They are not in `kinds`.
    accepted: usize,
    freshness: Freshness,
}

#[derive(Serialize, ToSchema)]
pub struct FindingsOfKind {
    findings: Vec<SubjectFinding>,
    page: Page,
    /// A source is stale, so the findings are as they were last seen.
    stale: bool,
    unjudged: Option<UnjudgedKind>,
}

#[derive(Serialize, ToSchema)]
struct FoundKind {
    cluster: String,
    kind: &'static str,
    title: &'static str,
    meaning: &'static str,
    /// That of its worst finding: `notice`, `warning` or `critical`.
    level: &'static str,
    count: usize,
    /// A source is stale, so the findings are as they were last seen.
    stale: bool,
    first: Vec<SubjectFinding>,
    /// For all of them at once.
    fix: Option<FindingFix>,
}

#[derive(Serialize, ToSchema)]
struct SubjectFinding {
    /// Such as `topic:orders` or `broker:2`.
    subject: String,
    level: &'static str,
    /// The evidence, in words.
    detail: String,
    /// The path of the subject's page.
    page: String,
    /// What to do about it, in words. Null while the finding is stale.
    advice: Option<String>,
    fix: Option<FindingFix>,
}

/// A form that is filled in. It is offered only to a caller who may use it.
#[derive(Serialize, ToSchema)]
struct FindingFix {
    label: String,
    page: String,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct UnjudgedKind {
    kind: &'static str,
    cause: String,
    /// How many subjects are unknown; null if any may be.
    subject_count: Option<usize>,
    /// The first 20 of them.
    subjects: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct UnjudgedCluster {
    cluster: String,
    kinds: Vec<&'static str>,
}

pub fn routes() -> Routes {
    Routes::default().api(routes!(list_all_findings)).api(routes!(get_findings)).api(routes!(list_findings_of_kind))
}

/// List the kinds of finding that each cluster has, the worst first
#[utoipa::path(get, path = "/findings", tag = "findings", params(ListQuery<FindingKindRow>),
    responses((status = OK, body = AllFindings)))]
async fn list_all_findings(app: Access, params: QueryParams) -> ApiResult<AllFindings> {
    let clusters = ClusterFindings::all(&app);
    let (rows, page) = select(&params, FindingKindRow::ranked(&clusters))?;
    let unjudged = clusters.iter().map(|cluster| UnjudgedCluster {
        cluster: cluster.handle.name().to_owned(),
        kinds: cluster.findings.unjudged().map(|(kind, _)| kind.key()).collect(),
    });
    Ok(Json(AllFindings {
        kinds: rows.iter().map(|row| FoundKind::new(&app, row)).collect(),
        page,
        unjudged: unjudged.filter(|cluster| !cluster.kinds.is_empty()).collect(),
    }))
}

/// Get a cluster's findings by kind, and what could not be checked
#[utoipa::path(get, path = "/clusters/{cluster}/findings", tag = "findings",
    responses((status = OK, body = FindingsOfCluster)))]
async fn get_findings(app: Access, PathParams(cluster): PathParams<String>) -> ApiResult<FindingsOfCluster> {
    let cluster = [ClusterFindings::of(&app, app.enabled_cluster(&cluster)?)];
    let ClusterFindings { handle, snapshot, findings } = &cluster[0];
    Ok(Json(FindingsOfCluster {
        kinds: FindingKindRow::ranked(&cluster).iter().map(|row| FoundKind::new(&app, row)).collect(),
        unjudged: findings.unjudged().map(|(kind, doubt)| UnjudgedKind::new(kind, doubt)).collect(),
        clear: findings.clear().map(FindingKind::key).collect(),
        accepted: findings.accepted_count(),
        freshness: Freshness::of(handle, snapshot, &FINDING_SOURCES),
    }))
}

/// List everything in a cluster that has one kind of finding
#[utoipa::path(get, path = "/clusters/{cluster}/findings/{kind}", tag = "findings", params(ListQuery<&model::Finding>),
    responses((status = OK, body = FindingsOfKind)))]
async fn list_findings_of_kind(
    app: Access,
    params: QueryParams,
    PathParams((cluster, key)): PathParams<(String, String)>,
) -> ApiResult<FindingsOfKind> {
    let cluster = ClusterFindings::of(&app, app.enabled_cluster(&cluster)?);
    let kind = parse_kind(&key)?;
    let judgement = cluster.findings.kind(kind);
    let fix_links = FindingLinks::new(&app, &cluster.handle, &cluster.snapshot);
    let (rows, page) = select(&params, judgement.found())?;
    Ok(Json(FindingsOfKind {
        findings: rows.into_iter().map(|finding| SubjectFinding::new(&fix_links, judgement, finding)).collect(),
        page,
        stale: judgement.is_stale(),
        unjudged: judgement.gap().map(|doubt| UnjudgedKind::new(kind, doubt)),
    }))
}

impl FoundKind {
    fn new(app: &Access, row: &FindingKindRow) -> Self {
        let FindingKindRow { cluster, kind, judgement } = *row;
        let fix_links = FindingLinks::new(app, &cluster.handle, &cluster.snapshot);
        Self {
            cluster: cluster.handle.name().to_owned(),
            kind: kind.key(),
            title: kind.title(),
            meaning: kind.meaning(),
            level: judgement.level().name(),
            count: judgement.found().len(),
            stale: judgement.is_stale(),
            first: row.first_few().iter().map(|finding| SubjectFinding::new(&fix_links, judgement, finding)).collect(),
            fix: fix_links.fix_all(kind, judgement).map(Into::into),
        }
    }
}

impl SubjectFinding {
    fn new(fix_links: &FindingLinks, judgement: &CheckResult, finding: &model::Finding) -> Self {
        let guidance = fix_links.guidance(judgement, finding);
        Self {
            subject: finding.subject.key(),
            level: finding.level.name(),
            detail: finding.detail.to_string(),
            page: fix_links.page(&finding.subject),
            advice: guidance.advice,
            fix: guidance.fix.map(Into::into),
        }
    }
}

impl UnjudgedKind {
    fn new(kind: FindingKind, doubt: &model::CheckGap) -> Self {
        let subjects = if let CheckGapScope::Some(subjects) = &doubt.extent { Some(subjects) } else { None };
        Self {
            kind: kind.key(),
            cause: doubt.cause.to_string(),
            subject_count: subjects.map(Vec::len),
            subjects: subjects.into_iter().flatten().take(DOUBTS_NAMED).map(model::FindingSubject::key).collect(),
        }
    }
}

impl From<Link> for FindingFix {
    fn from(fix: Link) -> Self {
        Self { label: fix.text, page: fix.href }
    }
}
