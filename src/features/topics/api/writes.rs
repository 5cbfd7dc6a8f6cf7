//! Creating, growing and deleting topics.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::access::Access;
use crate::api::{ApiResult, Applied, JsonBody, PathParams, Problem};
use crate::features::topics::commands::{AddPartitions, CreateTopic, DeleteTopic};
use crate::features::topics::operations::PartitionIncrease;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewTopic {
    name: String,
    partitions: i32,
    replication_factor: i16,
    /// A duration or a size may have a unit, as in `3d`, `10GB` or `512MiB`, and retention may be `unlimited`.
    #[serde(default)]
    configs: BTreeMap<String, String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Growth {
    /// The new total.
    partitions: i32,
    /// The brokers that may take the new partitions; all by default.
    brokers: Option<Vec<i32>>,
    /// Refuses the request if the topic no longer has this version.
    read_version: Option<i32>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GrowthOfMany {
    topics: Vec<String>,
    /// The new total of each topic.
    partitions: i32,
    /// The brokers that may take the new partitions; all by default.
    brokers: Option<Vec<i32>>,
    /// By topic. Refuses the request if one of them no longer has its version.
    #[serde(default)]
    read_versions: BTreeMap<String, i32>,
}

/// Create a topic
#[utoipa::path(post, path = "/clusters/{cluster}/topics", tag = "topics", request_body = NewTopic,
    responses((status = CREATED, body = Applied)))]
pub async fn create_topic(
    app: Access,
    PathParams(cluster): PathParams<String>,
    JsonBody(NewTopic { name, partitions, replication_factor, configs }): JsonBody<NewTopic>,
) -> Result<(StatusCode, Json<Applied>), Problem> {
    let topic = cmak_kafka::NewTopic { name, partitions, replication_factor, configs };
    Ok((StatusCode::CREATED, Json(app.execute(CreateTopic { cluster, topic }).await?.into())))
}

/// Delete a topic and its records
#[utoipa::path(delete, path = "/clusters/{cluster}/topics/{topic}", tag = "topics",
    responses((status = OK, body = Applied)))]
pub async fn delete_topic(
    app: Access,
    PathParams((cluster, topic)): PathParams<(String, String)>,
) -> ApiResult<Applied> {
    Ok(Json(app.execute(DeleteTopic { cluster, topic, id: None }).await?.into()))
}

/// Add partitions to a topic
#[utoipa::path(post, path = "/clusters/{cluster}/topics/{topic}/partitions", tag = "topics", request_body = Growth,
    responses((status = OK, body = Applied)))]
pub async fn add_partitions(
    app: Access,
    PathParams((cluster, topic)): PathParams<(String, String)>,
    JsonBody(Growth { partitions, brokers, read_version }): JsonBody<Growth>,
) -> ApiResult<Applied> {
    let brokers = brokers.map(FromIterator::from_iter);
    let increase = PartitionIncrease { topics: vec![(topic, read_version)], total: partitions, brokers };
    Ok(Json(app.execute(AddPartitions { cluster, increase }).await?.into()))
}

/// Add partitions to many topics
///
/// None grows unless Kafka finds nothing wrong with any of them.
#[utoipa::path(post, path = "/clusters/{cluster}/partitions", tag = "topics", request_body = GrowthOfMany,
    responses((status = OK, body = Applied)))]
pub async fn add_partitions_to_many(
    app: Access,
    PathParams(cluster): PathParams<String>,
    JsonBody(GrowthOfMany { topics, partitions, brokers, read_versions }): JsonBody<GrowthOfMany>,
) -> ApiResult<Applied> {
    if let Some(stray) = read_versions.keys().find(|name| !topics.contains(name)) {
        return Err(Problem::in_field("readVersions", format!("{stray:?} is not one of the topics")));
    }
    let topics = topics.iter().map(|name| (name.clone(), read_versions.get(name).copied())).collect();
    let increase = PartitionIncrease { topics, total: partitions, brokers: brokers.map(FromIterator::from_iter) };
    Ok(Json(app.execute(AddPartitions { cluster, increase }).await?.into()))
}
