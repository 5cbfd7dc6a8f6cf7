//! The routes through which `cmak roll` takes the lock and reports its progress.

use std::collections::BTreeMap;

use axum::Json;
use cmak_model::{BrokerId, Roll, RollChange};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::commands::{ChangeRoll, NO_ROLL, StartRoll};
use super::known::read_roll;
use crate::access::{Access, Need};
use crate::api::{ApiResult, JsonBody, PathParams, Problem, time};
use crate::app::Error;
use crate::web::routes::Routes;

pub const STOPPED_BY_HAND: &str = "An operator stopped it.";

pub fn routes() -> Routes {
    Routes::default().api(routes!(get_roll, start_roll, change_roll))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct RollingRestart {
    /// It rises with each start and each resume.
    attempt: u64,
    /// `running`, `stopped`, `done` or `cancelled`. The first two hold the lock.
    state: &'static str,
    #[schema(format = DateTime)]
    started_at: String,
    #[schema(format = DateTime)]
    reported_at: String,
    /// Each broker's stage by its id: `waiting`, `restarting`, `catching-up` or `done`.
    brokers: BTreeMap<BrokerId, &'static str>,
    /// Why it was stopped, for those who may change it.
    trouble: Option<String>,
}

/// Give `state`, or else `attempt` with `brokers`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RollUpdate {
    /// `stopped`, `running` to resume, or `cancelled`.
    state: Option<String>,
    /// The process that runs the roll gives its own. It is refused once another has taken over.
    attempt: Option<u64>,
    /// New stages, by broker id.
    brokers: Option<BTreeMap<BrokerId, String>>,
    /// With `stopped`, the reason.
    trouble: Option<String>,
}

/// The present or last rolling restart
#[utoipa::path(get, path = "/clusters/{cluster}/roll", tag = "leaders", responses((status = OK, body = RollingRestart)))]
async fn get_roll(app: Access, PathParams(cluster): PathParams<String>) -> ApiResult<RollingRestart> {
    app.enabled_cluster(&cluster)?;
    let mut roll = read_roll(app.unfiltered(), &cluster).await?.ok_or_else(|| Error::NotFound(NO_ROLL.to_owned()))?;
    // It can name topics.
    roll.trouble.take_if(|_| !app.allows(Need::command::<ChangeRoll>(&cluster)));
    Ok(Json(roll.into()))
}

/// Take the lock for a rolling restart, as `cmak roll` does. The server restarts nothing
#[utoipa::path(post, path = "/clusters/{cluster}/roll", tag = "leaders", responses((status = OK, body = RollingRestart)))]
async fn start_roll(app: Access, PathParams(cluster): PathParams<String>) -> ApiResult<RollingRestart> {
    Ok(Json(app.execute(StartRoll { cluster }).await?.into()))
}

/// Stop, resume or cancel the rolling restart, or report its progress
#[utoipa::path(patch, path = "/clusters/{cluster}/roll", tag = "leaders", request_body = RollUpdate,
    responses((status = OK, body = RollingRestart)))]
async fn change_roll(
    app: Access,
    PathParams(cluster): PathParams<String>,
    JsonBody(update): JsonBody<RollUpdate>,
) -> ApiResult<RollingRestart> {
    app.require(Need::command::<ChangeRoll>(&cluster))?;
    let change = match (update.state.as_deref(), update.attempt, update.brokers, update.trouble) {
        (Some("stopped"), attempt, None, trouble) => {
            RollChange::Stop { attempt, trouble: trouble.unwrap_or_else(|| STOPPED_BY_HAND.to_owned()) }
        }
        (Some("running"), None, None, None) => RollChange::Resume,
        (Some("cancelled"), None, None, None) => RollChange::Cancel,
        (None, Some(attempt), Some(brokers), None) => {
            let stages: Option<_> = brokers.into_iter().map(|(id, stage)| Some((id, stage.parse().ok()?))).collect();
            let unknown = || Problem::in_field("brokers", "expected waiting, restarting, catching-up or done");
            RollChange::Progress { attempt, brokers: stages.ok_or_else(unknown)? }
        }
        _ => {
            return Err(Problem::in_field(
                "state",
                "expected stopped, running or cancelled, or else attempt with brokers",
            ));
        }
    };
    Ok(Json(app.execute(ChangeRoll { cluster, change }).await?.into()))
}

impl From<Roll> for RollingRestart {
    fn from(roll: Roll) -> Self {
        Self {
            attempt: roll.attempt,
            state: roll.state.label(),
            started_at: time(roll.started_at),
            reported_at: time(roll.reported_at),
            brokers: roll.brokers.into_iter().map(|(id, stage)| (id, stage.label())).collect(),
            trouble: roll.trouble,
        }
    }
}
