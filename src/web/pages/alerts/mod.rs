//! The Alerts page, and the forms for silences.

mod list;
mod silences;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};

use crate::app::App;

pub fn routes() -> Router<Arc<App>> {
    Router::new().route("/alerts", get(list::show)).route("/alerts/webhooks/{webhook}/test", post(list::test))
}

pub fn cluster_routes() -> Router<Arc<App>> {
    Router::new()
        .route("/silences/new", get(silences::form).post(silences::create))
        .route("/silences/{silence}/end", get(silences::confirm).post(silences::end))
}
