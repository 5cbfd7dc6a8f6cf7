//! The list of partitions, which `cmak plan --load` reads.

use axum::Json;
use cmak_model::{BrokerId, PollSource};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::rows::{PartitionRow, chosen_broker};
use crate::access::Access;
use crate::api::{ApiResult, Freshness, ListQuery, Page, PathParams, select};
use crate::web::extract::QueryParams;
use crate::web::routes::Routes;

pub fn routes() -> Routes {
    Routes::default().api(routes!(list_partitions))
}

#[derive(Serialize, ToSchema)]
struct PartitionList {
    partitions: Vec<LoadedPartition>,
    page: Page,
    freshness: Freshness,
}

/// A figure that is not known is null.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct LoadedPartition {
    topic: String,
    partition: i32,
    leader: Option<BrokerId>,
    replicas: Vec<BrokerId>,
    /// The size of one replica. Of a tiered topic, it is the local part.
    bytes: Option<i64>,
    /// What producers write, as compressed, over the last two polls.
    bytes_in_per_second: Option<f32>,
    /// What consumers read. Followers do not count.
    bytes_out_per_second: Option<f32>,
    /// What plans go by: the higher of the present rate and that of its busiest hour in the last three days.
    busy_bytes_in_per_second: Option<f32>,
    busy_bytes_out_per_second: Option<f32>,
    /// Whether the topic's rates were scaled to the brokers' own counts. If not, they lack consumers that commit nothing.
    from_jmx: bool,
}

/// List the partitions, with their sizes and traffic
#[utoipa::path(get, path = "/clusters/{cluster}/partitions", tag = "topics",
    params(ListQuery<PartitionRow>, ("broker" = Option<i32>, Query, description = "Only those with a replica on it")),
    responses((status = OK, body = PartitionList)))]
async fn list_partitions(
    app: Access,
    PathParams(cluster): PathParams<String>,
    params: QueryParams,
) -> ApiResult<PartitionList> {
    let handle = app.enabled_cluster(&cluster)?;
    let snapshot = handle.snapshot();
    let rows = PartitionRow::all(&snapshot, handle.require(&snapshot.metadata)?, chosen_broker(&params)?);
    let (rows, page) = select(&params, rows)?;
    let freshness = Freshness::of(&handle, &snapshot, &[PollSource::Metadata, PollSource::LogDirs, PollSource::Load]);
    Ok(Json(PartitionList { partitions: rows.iter().map(LoadedPartition::from).collect(), page, freshness }))
}

impl From<&PartitionRow<'_>> for LoadedPartition {
    fn from(row: &PartitionRow<'_>) -> Self {
        Self {
            topic: row.topic.name.to_string(),
            partition: row.partition.id,
            leader: row.partition.leader,
            replicas: row.partition.replicas.to_vec(),
            bytes: row.bytes(),
            bytes_in_per_second: row.rates().bytes_in,
            bytes_out_per_second: row.rates().bytes_out,
            busy_bytes_in_per_second: row.busy_rates().bytes_in,
            busy_bytes_out_per_second: row.busy_rates().bytes_out,
            from_jmx: row.is_from_jmx(),
        }
    }
}
