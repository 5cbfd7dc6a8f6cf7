//! `/api/v1`.

use std::sync::Arc;

use axum::Router;

use crate::app::App;

pub fn routes(_context: &str) -> Router<Arc<App>> {
    Router::new()
}
