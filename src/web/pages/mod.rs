//! The console.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;

use crate::app::App;

pub fn routes() -> Router<Arc<App>> {
    Router::new()
}

pub async fn not_found() -> StatusCode {
    StatusCode::NOT_FOUND
}
