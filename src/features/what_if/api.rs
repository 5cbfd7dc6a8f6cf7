//! The stop check for several brokers at once.

use axum::Json;
use cmak_model::{BrokerId, LoadAfterStop};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::choice::chosen_brokers;
use crate::access::Access;
use crate::api::{ApiResult, PathParams, Problem};
use crate::features::leaders::api::stop_check::StopCheck;
use crate::web::extract::QueryParams;
use crate::web::routes::Routes;

pub fn routes() -> Routes {
    Routes::default().api(routes!(check_stop_of_several))
}

#[derive(Serialize, ToSchema)]
struct StopCheckOfSeveral {
    /// Those that would stop.
    brokers: Vec<BrokerId>,
    #[serde(flatten)]
    check: StopCheck,
    /// The live brokers that would stay. It is empty for a role that sees only some topics.
    remaining: Vec<RemainingBroker>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct RemainingBroker {
    id: BrokerId,
    leaders: usize,
    leaders_after: usize,
    /// To consumers and followers, in the partitions' busy hours. Null while the traffic is not known.
    bytes_out_per_second: Option<u64>,
    bytes_out_per_second_after: Option<u64>,
}

/// Can a rack, or these brokers, be stopped at once?
#[utoipa::path(get, path = "/clusters/{cluster}/stop-check", tag = "leaders",
    params(
        ("brokers" = Option<String>, Query, description = "Their ids, such as `1,4`"),
        ("rack" = Option<String>, Query, description = "In place of `brokers`"),
        ("fresh" = Option<bool>, Query, description = "By default it polls now. With false it goes by the last polls")),
    responses((status = OK, body = StopCheckOfSeveral)))]
async fn check_stop_of_several(
    app: Access,
    params: QueryParams,
    PathParams(cluster): PathParams<String>,
) -> ApiResult<StopCheckOfSeveral> {
    let handle = app.enabled_cluster(&cluster)?;
    let before = handle.snapshot();
    handle.require(&before.metadata)?;
    let brokers = chosen_brokers(&params, &before.brokers())?;
    if brokers.is_empty() {
        return Err(Problem::in_field("brokers", "name some brokers, or give a rack"));
    }
    let (check, snapshot) = StopCheck::run(&app, &handle, &params, &brokers).await?;
    let remaining = LoadAfterStop::of(&snapshot, &brokers).into_iter().map(|(id, load)| RemainingBroker {
        id,
        leaders: load.leaders[0],
        leaders_after: load.leaders[1],
        bytes_out_per_second: load.bytes_out.map(|[now, _]| now),
        bytes_out_per_second_after: load.bytes_out.map(|[_, after]| after),
    });
    Ok(Json(StopCheckOfSeveral { remaining: remaining.collect(), brokers, check }))
}
