//! CMAK's API.

use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::routing::get;

use crate::app::App;

pub fn routes() -> Router<Arc<App>> {
    Router::new().route("/api/health", get(([(header::CONTENT_TYPE, "text/plain; charset=UTF-8")], "healthy")))
}
