//! Listing, making and withdrawing acceptances.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::commands::{AcceptFindings, WithdrawAcceptance};
use super::rows::AcceptedRow;
use crate::access::{Access, Need};
use crate::api::{ApiResult, JsonBody, ListQuery, Page, PathParams, Problem, select, time};
use crate::features::findings::rows::parse_kind;
use crate::web::extract::QueryParams;
use crate::web::routes::Routes;

#[derive(Serialize, ToSchema)]
struct AcceptedFindings {
    acceptances: Vec<AcceptedFinding>,
    page: Page,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct AcceptedFinding {
    kind: &'static str,
    subject: String,
    /// `accepted`; `worse` if the finding has a higher level than was accepted, and counts again; `absent` if the
    /// subject does not have it now; or `unknown`.
    state: &'static str,
    /// The evidence, while the subject has the finding.
    detail: Option<String>,
    reason: String,
    /// Null without a login.
    author: Option<String>,
    #[schema(format = DateTime)]
    accepted_at: String,
    #[schema(format = DateTime)]
    expires_at: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewAcceptance {
    /// Such as `single-replica`.
    kind: String,
    /// Such as `topic:orders`. By default, all that have the finding now.
    subjects: Option<Vec<String>>,
    reason: String,
    /// How long it lasts. By default, until it is withdrawn.
    days: Option<u32>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct MadeAcceptance {
    subjects: Vec<String>,
    #[schema(format = DateTime)]
    expires_at: Option<String>,
}

pub fn routes() -> Routes {
    Routes::default().api(routes!(list_acceptances, accept_findings)).api(routes!(withdraw_acceptance))
}

/// List the accepted findings, the newest first
#[utoipa::path(get, path = "/clusters/{cluster}/acceptances", tag = "findings", params(ListQuery<AcceptedRow>),
    responses((status = OK, body = AcceptedFindings)))]
async fn list_acceptances(
    app: Access,
    params: QueryParams,
    PathParams(cluster): PathParams<String>,
) -> ApiResult<AcceptedFindings> {
    let handle = app.enabled_cluster(&cluster)?;
    let acceptances = app.acceptances(&handle);
    let findings = app.findings(&handle);
    let (rows, page) = select(&params, AcceptedRow::all(&handle, &acceptances, &findings))?;
    Ok(Json(AcceptedFindings { acceptances: rows.into_iter().map(Into::into).collect(), page }))
}

/// Accept findings, so that they are not counted and raise no alert
#[utoipa::path(post, path = "/clusters/{cluster}/acceptances", tag = "findings", request_body = NewAcceptance,
    responses((status = CREATED, body = MadeAcceptance)))]
async fn accept_findings(
    app: Access,
    PathParams(cluster): PathParams<String>,
    JsonBody(new): JsonBody<NewAcceptance>,
) -> Result<(StatusCode, Json<MadeAcceptance>), Problem> {
    let NewAcceptance { kind, subjects, reason, days } = new;
    let kind = parse_kind(&kind).map_err(|error| Problem::in_field("kind", error))?;
    let accepted = app.execute(AcceptFindings { cluster, kind, subjects, reason, days }).await?;
    let made =
        MadeAcceptance { subjects: accepted.subjects.into_keys().collect(), expires_at: accepted.expires.map(time) };
    Ok((StatusCode::CREATED, Json(made)))
}

/// Withdraw an acceptance, so that its findings count again
#[utoipa::path(delete, path = "/clusters/{cluster}/acceptances/{kind}", tag = "findings",
    params(("subject" = Option<String>, Query, description = "Such as `topic:orders`. By default, all of the kind.")),
    responses((status = NO_CONTENT)))]
async fn withdraw_acceptance(
    app: Access,
    params: QueryParams,
    PathParams((cluster, kind)): PathParams<(String, String)>,
) -> Result<StatusCode, Problem> {
    app.require(Need::command::<WithdrawAcceptance>(&cluster))?;
    let subject = params.get("subject").map(str::to_owned);
    let kind = parse_kind(&kind)?;
    app.execute(WithdrawAcceptance { cluster, kind, subject }).await?;
    Ok(StatusCode::NO_CONTENT)
}

impl From<AcceptedRow<'_>> for AcceptedFinding {
    fn from(row: AcceptedRow<'_>) -> Self {
        Self {
            kind: row.kind.key(),
            subject: row.key.to_owned(),
            state: row.state.key(),
            detail: row.state.finding().map(|finding| finding.detail.to_string()),
            reason: row.acceptance.reason.clone(),
            author: row.acceptance.author.clone(),
            accepted_at: time(row.acceptance.created),
            expires_at: row.acceptance.expires.map(time),
        }
    }
}
