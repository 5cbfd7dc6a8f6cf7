//! HTTP: the pages, `/api/v1`, and CMAK's API and forms. Handlers read snapshots and build commands, and no more.

mod api;
mod assets;
mod audit;
mod extract;
mod guard;
mod list;
mod offsets;
mod pages;
mod plans;
mod refusals;
mod rows;
mod server;
mod status;
mod uploads;
mod urls;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::routing::get;
use tower_http::CompressionLevel;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;

pub use server::serve;

use crate::app::App;

/// Every route, under the context path.
pub fn router(app: Arc<App>) -> Router {
    let http = &app.settings().http;
    // CMAK answers a wrong method as it answers an unknown path.
    let cmak =
        pages::routes().merge(status::routes()).merge(assets::routes()).method_not_allowed_fallback(pages::not_found);
    let routes = cmak.nest("/api/v1", api::routes(&http.context));
    let routes = if http.context.is_empty() { routes } else { Router::new().nest(&http.context, routes) };
    let routes =
        if http.context_had_slash { routes.route(&format!("{}/", http.context), get(pages::home)) } else { routes };
    routes
        .fallback(pages::not_found)
        .layer(from_fn_with_state(app.clone(), refusals::record))
        .layer(DefaultBodyLimit::max(http.max_body_bytes))
        .layer(from_fn(guard::refuse_cross_site_writes))
        .layer(CatchPanicLayer::new())
        .layer(map_response(guard::add_headers))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .with_state(app)
}
