//! What all routes of `/api/v1` share: errors, paging, request bodies and the OpenAPI document.

mod applied;
mod freshness;
mod openapi;
pub mod paging;
mod parameters;
mod problem;
mod request;

use std::sync::Arc;

pub use applied::Applied;
use axum::middleware::from_fn_with_state;
use axum::response::IntoResponse;
use axum::routing::{any, get};
use axum::{Json, Router};
pub use freshness::{Freshness, millis, time};
pub use paging::{ListQuery, Page, select, selection};
pub use problem::Problem;
pub use request::{JsonBody, PathParams, TextBody, bounded_list, given, required};
use tower_http::catch_panic::CatchPanicLayer;
use utoipa::openapi::OpenApi;
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

use crate::app::{App, Error};
use crate::web::routes::Routes;

pub type ApiResult<T> = Result<Json<T>, Problem>;

/// The OpenAPI document, as it is without a context path.
pub fn document() -> OpenApi {
    openapi::finish(combine("", Routes::of_all_features().api).into_openapi())
}

fn combine(context: &str, routes: Vec<UtoipaMethodRouter<Arc<App>>>) -> OpenApiRouter<Arc<App>> {
    routes.into_iter().fold(OpenApiRouter::with_openapi(openapi::start(context)), OpenApiRouter::routes)
}

/// Each route is registered once, for both the router and the OpenAPI document.
pub fn router(context: &str, routes: Vec<UtoipaMethodRouter<Arc<App>>>) -> Router<Arc<App>> {
    let (router, document) = combine(context, routes).split_for_parts();
    let declared = Arc::new(parameters::DeclaredParameters::new(&document, &format!("{context}/api/v1")));
    router
        .route_layer(from_fn_with_state(declared, parameters::check))
        .route("/openapi.json", get(Json(Arc::new(openapi::finish(document)))))
        .method_not_allowed_fallback(problem::wrong_method)
        // Under a context path, the outer router's fallback would replace one set here.
        .route("/", any(problem::unknown_route))
        .route("/{*rest}", any(problem::unknown_route))
        .layer(CatchPanicLayer::custom(|_| Problem::from(Error::Bug).into_response()))
}
