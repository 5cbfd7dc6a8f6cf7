//! The API of quotas. A name may hold any character, so it goes in the query or the body, not in the path.

use std::collections::BTreeMap;

use axum::Json;
use cmak_model::{Feature, QuotaEdit, QuotaEntity, QuotaEntityName, QuotaValues};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::commands::{DeleteQuota, EditQuota};
use super::reads::read_quotas;
use super::units::parse_quota;
use crate::access::Access;
use crate::api::{ApiResult, Applied, JsonBody, ListQuery, Page, PathParams, Problem, select};
use crate::web::extract::QueryParams;
use crate::web::routes::Routes;

pub fn routes() -> Routes {
    Routes::default()
        .api(routes!(list_quotas, edit_quota, delete_quota))
        .needs_to_read_and_write(Feature::ReadKafkaAccess, Feature::KafkaAccessManager)
}

type QuotaQuery = ListQuery<(&'static QuotaEntity, &'static QuotaValues)>;

#[derive(Serialize, ToSchema)]
pub struct QuotaList {
    quotas: Vec<Quota>,
    page: Page,
}

/// Null is a part that the entity does not have, and `<default>` is each one without a quota of its own.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Quota {
    user: Option<String>,
    client_id: Option<String>,
    ip: Option<String>,
    /// By Kafka's keys, such as `producer_byte_rate`.
    #[schema(value_type = BTreeMap<String, f64>)]
    values: BTreeMap<String, Value>,
    read_version: i32,
}

/// It names a user, a client id, both, or an IP address. Each may be `<default>`.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct QuotaPatch {
    user: Option<String>,
    client_id: Option<String>,
    ip: Option<String>,
    /// The keys to touch; null removes one.
    values: BTreeMap<String, QuotaValue>,
    /// Refuses the request if the quota no longer has this version.
    read_version: Option<i32>,
}

/// A number, or for a byte rate also a text with a unit, such as `10MB/s`.
#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
enum QuotaValue {
    Number(f64),
    Text(String),
    Null,
}

#[derive(Serialize, ToSchema)]
pub struct EditedQuota {
    quota: Quota,
    /// Whether reads show it yet.
    visible: bool,
}

/// Ask the cluster for its client quotas
#[utoipa::path(get, path = "/clusters/{cluster}/quotas", tag = "access", params(QuotaQuery),
    responses((status = OK, body = QuotaList)))]
pub async fn list_quotas(
    app: Access,
    PathParams(cluster): PathParams<String>,
    params: QueryParams,
) -> ApiResult<QuotaList> {
    let quotas = read_quotas(&app, &cluster).await?;
    let (rows, page) = select(&params, &quotas)?;
    Ok(Json(QuotaList { quotas: rows.into_iter().map(|(entity, values)| Quota::new(entity, values)).collect(), page }))
}

/// Set or remove some of an entity's quotas
#[utoipa::path(patch, path = "/clusters/{cluster}/quotas", tag = "access", request_body = QuotaPatch,
    responses((status = OK, body = EditedQuota)))]
pub async fn edit_quota(
    app: Access,
    PathParams(cluster): PathParams<String>,
    JsonBody(patch): JsonBody<QuotaPatch>,
) -> ApiResult<EditedQuota> {
    let entity = entity(patch.user.as_deref(), patch.client_id.as_deref(), patch.ip.as_deref())?;
    let mut wanted = BTreeMap::new();
    for (key, value) in patch.values {
        let number = value.number(&key)?;
        wanted.insert(key, number);
    }
    let edit = QuotaEdit { entity: entity.clone(), wanted, read_version: patch.read_version };
    let (values, write) = app.execute(EditQuota { cluster, edit }).await?;
    Ok(Json(EditedQuota { quota: Quota::new(&entity, &values), visible: write.visible }))
}

/// Remove all quotas of one entity
#[utoipa::path(delete, path = "/clusters/{cluster}/quotas", tag = "access",
    params(("user" = Option<String>, Query), ("clientId" = Option<String>, Query), ("ip" = Option<String>, Query)),
    responses((status = OK, body = Applied)))]
pub async fn delete_quota(
    app: Access,
    PathParams(cluster): PathParams<String>,
    params: QueryParams,
) -> ApiResult<Applied> {
    let entity = entity(params.get("user"), params.get("clientId"), params.get("ip"))?;
    Ok(Json(app.execute(DeleteQuota { cluster, entity, read_version: None }).await?.into()))
}

fn entity(user: Option<&str>, client_id: Option<&str>, ip: Option<&str>) -> Result<QuotaEntity, Problem> {
    QuotaEntity::new(user, client_id, ip).map_err(|cause| Problem::invalid(cause + "."))
}

impl QuotaValue {
    fn number(self, key: &str) -> Result<Option<f64>, Problem> {
        match self {
            Self::Number(number) => Ok(Some(number)),
            Self::Text(text) => {
                parse_quota(key, &text).map(Some).map_err(|cause| Problem::in_field(&format!("values.{key}"), cause))
            }
            Self::Null => Ok(None),
        }
    }
}

impl Quota {
    fn new(entity: &QuotaEntity, values: &QuotaValues) -> Self {
        // A whole number is written as one, so that it reads as an integer.
        let number = |value: f64| if value as i64 as f64 == value { Value::from(value as i64) } else { value.into() };
        Self {
            user: entity.user.as_ref().map(QuotaEntityName::to_string),
            client_id: entity.client_id.as_ref().map(QuotaEntityName::to_string),
            ip: entity.ip.as_ref().map(QuotaEntityName::to_string),
            values: values.0.iter().map(|(key, &value)| (key.clone(), number(value))).collect(),
            read_version: values.read_version(),
        }
    }
}
