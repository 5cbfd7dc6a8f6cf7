//! Reading the audit log.

use std::sync::Arc;

use axum::Json;
use axum::response::Response;
use serde::Serialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::paging::{ListQuery, Page, selection};
use super::request::Segments;
use super::{Problem, Reply};
use crate::app::{Access, App};
use crate::model::AuditRecord;
use crate::web::audit::{self, Record};
use crate::web::extract::Params;

type Query = ListQuery<AuditRecord>;

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it only describes the query")]
struct Narrowing {
    user: Option<String>,
    cluster: Option<String>,
    /// A date or a time, in UTC unless it has an offset.
    since: Option<String>,
    /// As `since`, and not included.
    until: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct AuditList {
    records: Vec<Record>,
    page: Page,
}

pub fn routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new().routes(routes!(list_audit)).routes(routes!(export_audit)).routes(routes!(get_audit_record))
}

/// Search this instance's audit log, newest first
#[utoipa::path(get, path = "/audit", tag = "audit", params(Query, Narrowing), responses((status = OK, body = AuditList)))]
async fn list_audit(app: Access, params: Params) -> Reply<AuditList> {
    let selection = selection::<AuditRecord>(&params)?;
    let slice = audit::search(&app, &params, &selection).await?;
    let page = Page::new(&selection, &slice);
    Ok(Json(AuditList { records: slice.rows.into_iter().map(Record::from).collect(), page }))
}

/// Download all the records that match
#[utoipa::path(get, path = "/audit/export", tag = "audit",
    params(("format" = Option<String>, Query, description = "`jsonl`, the default, or `csv`"),
        ("q" = Option<String>, Query, description = "Words that a record must all hold"),
        ("show" = Option<String>, Query, description = "An outcome"), Narrowing),
    responses((status = OK, body = String, content_type = "application/jsonl")))]
async fn export_audit(app: Access, params: Params) -> Result<Response, Problem> {
    Ok(audit::export(&app, &params)?)
}

/// Read one audit record
#[utoipa::path(get, path = "/audit/{record}", tag = "audit", responses((status = OK, body = Record)))]
async fn get_audit_record(app: Access, Segments(record): Segments<i64>) -> Reply<Record> {
    Ok(Json(app.audit_record(record).await?.into()))
}
