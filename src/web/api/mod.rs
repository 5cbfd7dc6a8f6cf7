//! `/api/v1`. Its types are its own, so that the model can change shape without changing a reply.

mod brokers;
mod cluster_settings;
mod cluster_writes;
mod clusters;
mod freshness;
mod groups;
mod openapi;
mod paging;
mod problem;
mod request;
mod topic_config;
mod topic_writes;
mod topics;

use std::sync::Arc;

use axum::response::IntoResponse;
use axum::routing::{any, get};
use axum::{Json, Router};
use tower_http::catch_panic::CatchPanicLayer;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::{App, Error};
use problem::Problem;

type Reply<T> = Result<Json<T>, Problem>;

/// Each route is registered once, for both the router and the OpenAPI document.
pub fn routes(context: &str) -> Router<Arc<App>> {
    let (router, document) = OpenApiRouter::with_openapi(openapi::start(context))
        .routes(routes!(clusters::list_clusters, cluster_writes::add_cluster))
        .routes(routes!(clusters::get_cluster, cluster_writes::update_cluster, cluster_writes::delete_cluster))
        .routes(routes!(cluster_writes::enable_cluster))
        .routes(routes!(cluster_writes::disable_cluster))
        .routes(routes!(cluster_writes::test_new_connection))
        .routes(routes!(cluster_writes::test_connection))
        .routes(routes!(brokers::list_brokers))
        .routes(routes!(brokers::get_broker))
        .routes(routes!(topics::list_topics, topic_writes::create_topic))
        .routes(routes!(topics::get_topic, topic_writes::delete_topic))
        .routes(routes!(topic_writes::add_partitions))
        .routes(routes!(topic_writes::add_partitions_to_many))
        .routes(routes!(topic_config::get_topic_config, topic_config::edit_topic_config))
        .routes(routes!(topic_config::preview_topic_config))
        .routes(routes!(groups::list_groups))
        .routes(routes!(groups::get_group))
        .routes(routes!(groups::find_group))
        .split_for_parts();
    router
        .route("/openapi.json", get(Json(Arc::new(openapi::finish(document)))))
        .method_not_allowed_fallback(problem::wrong_method)
        // Under a context path, the outer router's fallback would replace one set here.
        .route("/", any(problem::unknown_route))
        .route("/{*rest}", any(problem::unknown_route))
        .layer(CatchPanicLayer::custom(|_| Problem::from(Error::Bug).into_response()))
}
