//! The HTTP server: the router, and the layers in front of every route.

mod body_budget;
mod connections;
mod guard;
mod hosts;
mod listeners;
mod refusals;
mod slow;
mod tls;
mod trailing_slash;

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::{from_fn, from_fn_with_state, map_request_with_state, map_response};
use axum::routing::{MethodRouter, get};
pub use listeners::{HttpListeners, serve, serve_on};
pub use tls::{ServerTls, TlsError};
use tower_http::CompressionLevel;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;

use crate::app::App;
use crate::web::routes::{API_PREFIX, Routes};
use crate::{api, login, ui};

/// Every route, under the context path.
pub fn router(app: Arc<App>) -> Router {
    let http = &app.settings().http;
    let authenticator = Arc::new(login::Authenticator::new(app.clone()));
    let Routes { pages, endpoints, api, .. } = Routes::of_all_features();
    // CMAK answers a wrong method as it answers an unknown path.
    let routes = router_of(pages)
        .layer(from_fn(ui::serve_csv))
        .layer(from_fn_with_state(ui::IdempotencyState::new(app.clone()), ui::act_once))
        .merge(login::routes(authenticator.clone()))
        .merge(router_of(endpoints))
        .method_not_allowed_fallback(ui::not_found);
    let routes = routes.nest(API_PREFIX, api::router(&http.context, api));
    let routes = if http.context.is_empty() { routes } else { Router::new().nest(&http.context, routes) };
    let routes = if http.context_had_slash {
        routes.route(
            &format!("{}/", http.context),
            get(crate::features::clusters::pages::list::list).layer(from_fn(ui::serve_csv)),
        )
    } else {
        routes
    };
    routes
        .fallback(trailing_slash::redirect_or_refuse)
        .layer(from_fn_with_state(app.clone(), refusals::record))
        .layer(from_fn_with_state(app.clone(), crate::web::zone::apply_to_pages))
        .layer(DefaultBodyLimit::max(http.max_body_bytes))
        .layer(from_fn_with_state(body_budget::BodyBudget::new(http.max_body_bytes), body_budget::charge))
        .layer(from_fn_with_state(http.body_timeout, slow::limit_body_time))
        .layer(from_fn_with_state(app.clone(), guard::refuse_cross_site_writes))
        .layer(from_fn_with_state(authenticator, login::require))
        .layer(from_fn_with_state(app.clone(), hosts::refuse_unknown_hosts))
        .layer(map_request_with_state(app.clone(), crate::web::client::resolve_client_address))
        .layer(CatchPanicLayer::new())
        .layer(map_response(guard::add_headers))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .with_state(app)
}

/// The pattern of every route, without the context path, for tests that visit them all.
pub fn route_patterns() -> BTreeSet<String> {
    let of_login = ["/login", "/login/callback", "/logout"];
    let of_api = ["", "/openapi.json", "/{*rest}"].map(|path| format!("{API_PREFIX}{path}"));
    Routes::patterns().chain(of_login).map(str::to_owned).chain(of_api).collect()
}

fn router_of(routes: Vec<(String, MethodRouter<Arc<App>>)>) -> Router<Arc<App>> {
    routes.into_iter().fold(Router::new(), |router, (path, handlers)| router.route(&path, handlers))
}
