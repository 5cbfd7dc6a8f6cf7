//! Listing, setting and removing pins.

use axum::Json;
use axum::http::StatusCode;
use cmak_model::Pin;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::commands::{AddPin, RemovePin};
use super::rows::read_pins;
use crate::access::{Access, Need};
use crate::api::{ApiResult, JsonBody, ListQuery, Page, PathParams, Problem, select};
use crate::web::extract::QueryParams;
use crate::web::routes::Routes;

pub fn routes() -> Routes {
    Routes::default().api(routes!(list_pins, add_pin)).api(routes!(remove_pin))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PinnedTopic {
    topic: String,
    /// Without it, all partitions are pinned, also those that are added later.
    partition: Option<i32>,
}

#[derive(Serialize, ToSchema)]
struct PinList {
    pins: Vec<PinnedTopic>,
    page: Page,
}

/// List the topics and partitions that no plan may change
#[utoipa::path(get, path = "/clusters/{cluster}/pins", tag = "plans", params(ListQuery<Pin>),
    responses((status = OK, body = PinList)))]
async fn list_pins(app: Access, PathParams(cluster): PathParams<String>, params: QueryParams) -> ApiResult<PinList> {
    let (pins, page) = select(&params, read_pins(&app, &cluster).await?.0)?;
    let pins = pins.into_iter().map(|Pin { topic, partition }| PinnedTopic { topic, partition }).collect();
    Ok(Json(PinList { pins, page }))
}

/// Pin a topic or a partition
#[utoipa::path(post, path = "/clusters/{cluster}/pins", tag = "plans", request_body = PinnedTopic,
    responses((status = NO_CONTENT)))]
async fn add_pin(
    app: Access,
    PathParams(cluster): PathParams<String>,
    JsonBody(PinnedTopic { topic, partition }): JsonBody<PinnedTopic>,
) -> Result<StatusCode, Problem> {
    app.execute(AddPin { cluster, pin: Pin { topic, partition } }).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Remove a pin
#[utoipa::path(delete, path = "/clusters/{cluster}/pins/{topic}", tag = "plans",
    params(("partition" = Option<i32>, Query, description = "For the pin of one partition")),
    responses((status = NO_CONTENT)))]
async fn remove_pin(
    app: Access,
    params: QueryParams,
    PathParams((cluster, topic)): PathParams<(String, String)>,
) -> Result<StatusCode, Problem> {
    app.require(Need::command::<RemovePin>(&cluster))?;
    let partition = params.get("partition").map(str::parse).transpose();
    let partition = partition.map_err(|_| Problem::in_field("partition", "expected a partition's number"))?;
    app.execute(RemovePin { cluster, pin: Pin { topic, partition } }).await?;
    Ok(StatusCode::NO_CONTENT)
}
