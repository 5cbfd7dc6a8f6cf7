//! Errors, as RFC 9457 has them.

use axum::Json;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use cmak_engine::cluster::Error as ClusterError;
use cmak_engine::plans::PlanError;
use cmak_model::shorten;
use cmak_store::Error as StoreError;
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::Error;

pub const CONTENT_TYPE: &str = "application/problem+json";

/// An error, by RFC 9457.
#[derive(Debug, Serialize, ToSchema)]
pub struct Problem {
    /// The name of the HTTP status.
    title: &'static str,
    status: u16,
    /// A fixed word for programs, such as `unknown-topic`.
    code: &'static str,
    detail: String,
    /// The field or parameter at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        // What the server itself could not do is told in full, as it may list what was changed.
        let detail = if status.is_client_error() { shorten(&detail.into()) } else { detail.into() };
        Self { title, status: status.as_u16(), code, detail, field: None }
    }

    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid", detail)
    }

    pub fn in_field(field: &str, cause: impl ToString) -> Self {
        Self { field: Some(shorten(field)), ..Self::invalid(format!("{field}: {}", cause.to_string())) }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (status, code) = match &error {
            Error::Invalid(_) | Error::InvalidParameter { .. } => (StatusCode::BAD_REQUEST, "invalid"),
            Error::Cluster(ClusterError::Rejected(_)) => (StatusCode::BAD_REQUEST, "rejected"),
            Error::FeatureDisabled(_) => (StatusCode::FORBIDDEN, "feature-disabled"),
            Error::ReadOnly(_) => (StatusCode::FORBIDDEN, "read-only"),
            Error::Declared(_) => (StatusCode::FORBIDDEN, "declared"),
            Error::UnknownCluster(_) => (StatusCode::NOT_FOUND, "unknown-cluster"),
            Error::UnknownBroker { .. } => (StatusCode::NOT_FOUND, "unknown-broker"),
            Error::UnknownGroup { .. } | Error::Cluster(ClusterError::UnknownGroup { .. }) => {
                (StatusCode::NOT_FOUND, "unknown-group")
            }
            Error::UnknownOffsetChange(_) => (StatusCode::NOT_FOUND, "unknown-change"),
            Error::OffsetChangeSpent(_) => (StatusCode::CONFLICT, "applied"),
            Error::Cluster(ClusterError::GroupActive { .. }) => (StatusCode::CONFLICT, "group-active"),
            Error::Cluster(ClusterError::PartlyDone(_)) => (StatusCode::BAD_GATEWAY, "partly-done"),
            Error::Cluster(ClusterError::UnknownTopic { .. }) => (StatusCode::NOT_FOUND, "unknown-topic"),
            Error::Disabled(_) => (StatusCode::CONFLICT, "disabled"),
            Error::AlreadyEnabled(_) | Error::StillEnabled(_) => (StatusCode::CONFLICT, "enabled"),
            Error::ClusterExists(_) | Error::Cluster(ClusterError::TopicExists(_)) => (StatusCode::CONFLICT, "exists"),
            Error::Cluster(ClusterError::Changed { .. }) => (StatusCode::CONFLICT, "changed"),
            Error::Cluster(ClusterError::Unsafe(_)) => (StatusCode::CONFLICT, "unsafe"),
            Error::Cluster(ClusterError::DeletionDisabled) => (StatusCode::CONFLICT, "deletion-disabled"),
            Error::Plan(PlanError::Unknown(_)) => (StatusCode::NOT_FOUND, "unknown-plan"),
            Error::Plan(PlanError::Outdated(_)) => (StatusCode::CONFLICT, "outdated"),
            Error::Plan(_) => (StatusCode::CONFLICT, "plan-state"),
            Error::Store(StoreError::Shared(_) | StoreError::Busy(_)) => {
                (StatusCode::SERVICE_UNAVAILABLE, "state-unavailable")
            }
            Error::Store(StoreError::NeedsSecret { .. }) => (StatusCode::BAD_REQUEST, "invalid"),
            Error::Store(StoreError::Conflict) => (StatusCode::CONFLICT, "conflict"),
            Error::Store(StoreError::DiskFull(_)) => (StatusCode::INSUFFICIENT_STORAGE, "disk-full"),
            Error::Store(_) => (StatusCode::INTERNAL_SERVER_ERROR, "not-saved"),
            Error::Forbidden(_) => (StatusCode::FORBIDDEN, "forbidden"),
            Error::NotFound(_) => (StatusCode::NOT_FOUND, "not-found"),
            Error::Conflict(_) => (StatusCode::CONFLICT, "conflict"),
            Error::History(_) => (StatusCode::SERVICE_UNAVAILABLE, "history-unavailable"),
            Error::Bug => (StatusCode::INTERNAL_SERVER_ERROR, "bug"),
            Error::Unsupported(_) | Error::Cluster(ClusterError::Unsupported(_)) => {
                (StatusCode::NOT_IMPLEMENTED, "unsupported")
            }
            Error::Unavailable { .. } | Error::Service(_) | Error::Cluster(ClusterError::Unreachable(_)) => {
                (StatusCode::SERVICE_UNAVAILABLE, "unavailable")
            }
            Error::Cluster(ClusterError::Late { .. }) => (StatusCode::SERVICE_UNAVAILABLE, "late"),
            Error::Cluster(ClusterError::OverQuota { .. }) => (StatusCode::TOO_MANY_REQUESTS, "over-quota"),
            Error::Cluster(ClusterError::OutcomeUnknown(_)) => (StatusCode::GATEWAY_TIMEOUT, "outcome-unknown"),
        };
        Self::new(status, code, error.to_string())
    }
}

impl From<PlanError> for Problem {
    fn from(error: PlanError) -> Self {
        Error::from(error).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, [(header::CONTENT_TYPE, CONTENT_TYPE)], Json(self)).into_response()
    }
}

pub async fn unknown_route() -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "unknown-route", "There is no such route; openapi.json lists them all.")
}

pub async fn wrong_method(method: Method) -> Problem {
    let detail = format!("This route does not take {method}; the Allow header says what it takes.");
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, "wrong-method", detail)
}
