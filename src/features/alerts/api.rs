//! Alerts, silences, webhooks and lag rules.

use std::time::{Duration, SystemTime};

use axum::Json;
use axum::http::StatusCode;
use cmak_engine::alerts::{ConditionState, SenderRole, subject_path};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::commands::{CreateSilence, EndSilence, TestWebhook};
use super::report::{AlertRow, InnerRow, read_alert_report};
use crate::access::Access;
use crate::api::{ApiResult, JsonBody, ListQuery, Page, PathParams, Problem, paging, time};
use crate::web::extract::QueryParams;
use crate::web::routes::Routes;

pub fn routes() -> Routes {
    Routes::default()
        .api(routes!(list_alerts))
        .api(routes!(get_alert_setup))
        .api(routes!(test_webhook))
        .api(routes!(list_silences))
        .api(routes!(create_silence))
        .api(routes!(end_silence))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Alerts {
    /// Whether any webhook or lag rule is set.
    enabled: bool,
    /// `this` or `other`, for the instance that sends; null if that is not known.
    sender: Option<&'static str>,
    /// When the clusters were last looked at. An instance that does not send learns of it once a minute.
    #[schema(format = DateTime)]
    judged_at: Option<String>,
    /// Whether the list, or the silences in it, may be out of date.
    stale: bool,
    /// Why the state of the alerts cannot be read or stored.
    trouble: Option<String>,
    alerts: Vec<Alert>,
    page: Page,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Alert {
    id: String,
    /// `firing`, `pending` or `silenced`.
    state: &'static str,
    /// What the last look showed: `present`, `clear` or `unknown`.
    condition: &'static str,
    cluster: String,
    kind: String,
    subject: String,
    topic: Option<String>,
    group: Option<String>,
    level: &'static str,
    summary: String,
    /// The summary is left out, since it may be about a topic that the caller's role hides.
    limited: bool,
    #[schema(format = DateTime)]
    since: String,
    #[schema(format = DateTime)]
    fired_at: Option<String>,
    #[schema(format = DateTime)]
    silenced_until: Option<String>,
    /// The path of its subject's page in the console, without the context path.
    path: String,
    /// What a broker that is down explains, or the kinds in the digest of standing risks.
    inside: Vec<AlertInnerKind>,
}

#[derive(Serialize, ToSchema)]
struct AlertInnerKind {
    kind: String,
    level: &'static str,
    /// How many subjects have it. Null for a caller who sees only a part of the cluster.
    count: Option<usize>,
    /// Up to 50, the worst first.
    subjects: Vec<AlertInnerSubject>,
}

#[derive(Serialize, ToSchema)]
struct AlertInnerSubject {
    subject: String,
    topic: Option<String>,
    group: Option<String>,
    level: &'static str,
    summary: String,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct AlertSetup {
    webhooks: Vec<Webhook>,
    lag_rules: Vec<LagRule>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Webhook {
    name: String,
    format: &'static str,
    level: &'static str,
    clusters: Vec<String>,
    kinds: Vec<String>,
    /// This and the next two count messages.
    waiting: usize,
    delivered: u64,
    dropped: u64,
    #[schema(format = DateTime)]
    delivered_at: Option<String>,
    #[schema(format = DateTime)]
    failing_since: Option<String>,
    error: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct LagRule {
    kind: String,
    clusters: Vec<String>,
    groups: Vec<String>,
    topics: Vec<String>,
    max_lag: Option<i64>,
    max_time_lag_seconds: Option<f64>,
    verdicts: Vec<&'static str>,
    for_seconds: f64,
    level: &'static str,
}

#[derive(Serialize, ToSchema)]
struct Silences {
    silences: Vec<Silence>,
    /// Whether they are the ones last read, since the store does not answer.
    stale: bool,
    page: Page,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Silence {
    id: String,
    cluster: String,
    kind: String,
    subject: String,
    comment: String,
    /// Null without a login.
    author: Option<String>,
    #[schema(format = DateTime)]
    created_at: String,
    #[schema(format = DateTime)]
    expires_at: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NewSilence {
    /// `*` stands for any text, and is the default.
    kind: Option<String>,
    /// An alert's subject, such as `broker:3`, or the name of a topic or group. `*` stands for any text, and is the default.
    subject: Option<String>,
    comment: String,
    /// How long it lasts.
    minutes: Option<u32>,
    /// In place of `minutes`.
    #[schema(format = DateTime)]
    expires_at: Option<String>,
}

/// List the alerts that are firing, pending or silenced
#[utoipa::path(get, path = "/alerts", tag = "alerts", params(ListQuery<AlertRow>), responses((status = OK, body = Alerts)))]
async fn list_alerts(app: Access, params: QueryParams) -> ApiResult<Alerts> {
    let report = read_alert_report(&app).await;
    let settings = &app.settings().alerts;
    let view = &report.view;
    let (rows, page) = paging::select(&params, report.alerts())?;
    let is_unreadable = view.trouble.is_some() && view.sender_role != SenderRole::Sending;
    let trouble = view.trouble.as_deref().map(|cause| if report.shows_setup() { cause } else { "the store fails" });
    Ok(Json(Alerts {
        enabled: settings.is_on(),
        sender: match view.sender_role {
            SenderRole::Sending => Some("this"),
            SenderRole::Standby => Some("other"),
            SenderRole::Undecided => None,
        },
        judged_at: view.judged_at.map(time),
        stale: is_unreadable || view.is_stale(settings, SystemTime::now()) || report.silences_error.is_some(),
        trouble: trouble.map(str::to_owned),
        alerts: rows.into_iter().map(Alert::from).collect(),
        page,
    }))
}

/// See the webhooks, how delivery to them goes, and the lag rules
///
/// Both lists are empty for a user who does not see all of every cluster.
#[utoipa::path(get, path = "/alerts/setup", tag = "alerts", responses((status = OK, body = AlertSetup)))]
async fn get_alert_setup(app: Access) -> Json<AlertSetup> {
    let report = read_alert_report(&app).await;
    let settings = &app.settings().alerts;
    let webhooks = settings.webhooks.iter().filter(|_| report.shows_setup()).cloned().map(|webhook| {
        let (waiting, outbox) = report.view.deliveries.get(&webhook.name).cloned().unwrap_or_default();
        Webhook {
            name: webhook.name,
            format: webhook.format.name(),
            level: webhook.level.name(),
            clusters: webhook.clusters.0,
            kinds: webhook.kinds.0,
            waiting,
            delivered: outbox.delivered,
            dropped: outbox.dropped,
            delivered_at: outbox.delivered_at.map(time),
            failing_since: outbox.failing_since.map(time),
            error: outbox.error,
        }
    });
    let rules = settings.lag_rules.iter().filter(|_| report.shows_setup()).cloned().map(|rule| LagRule {
        kind: rule.kind,
        clusters: rule.clusters.0,
        groups: rule.groups.0,
        topics: rule.topics.0,
        max_lag: rule.max_lag,
        max_time_lag_seconds: rule.max_time_lag.map(|limit| limit.as_secs_f64()),
        verdicts: rule.verdicts.iter().map(|verdict| verdict.key()).collect(),
        for_seconds: rule.hold.as_secs_f64(),
        level: rule.level.name(),
    });
    Json(AlertSetup { webhooks: webhooks.collect(), lag_rules: rules.collect() })
}

/// Send a test message to a webhook, and wait for its answer
#[utoipa::path(post, path = "/alerts/webhooks/{webhook}/test", tag = "alerts", responses((status = NO_CONTENT)))]
async fn test_webhook(app: Access, PathParams(name): PathParams<String>) -> Result<StatusCode, Problem> {
    app.execute(TestWebhook(name)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List the silences that are in force
#[utoipa::path(get, path = "/alerts/silences", tag = "alerts", params(ListQuery<&cmak_engine::alerts::Silence>),
    responses((status = OK, body = Silences)))]
async fn list_silences(app: Access, params: QueryParams) -> ApiResult<Silences> {
    let report = read_alert_report(&app).await;
    let (rows, page) = paging::select(&params, report.silences())?;
    let silences = rows.into_iter().cloned().map(Silence::from).collect();
    Ok(Json(Silences { silences, stale: report.silences_error.is_some(), page }))
}

/// Hold a cluster's matching alerts back for a while
#[utoipa::path(post, path = "/clusters/{cluster}/silences", tag = "alerts", request_body = NewSilence,
    responses((status = CREATED, body = Silence)))]
async fn create_silence(
    app: Access,
    PathParams(cluster): PathParams<String>,
    JsonBody(new): JsonBody<NewSilence>,
) -> Result<(StatusCode, Json<Silence>), Problem> {
    let expires = match (new.minutes, new.expires_at) {
        (Some(minutes), None) => SystemTime::now() + Duration::from_mins(minutes.into()),
        (None, Some(at)) => {
            let at: jiff::Timestamp = at.parse().map_err(|error| Problem::in_field("expiresAt", error))?;
            SystemTime::UNIX_EPOCH + Duration::from_millis(at.as_millisecond().try_into().unwrap_or(0))
        }
        _ => return Err(Problem::invalid("A silence must end: give either minutes or expiresAt.")),
    };
    let [kind, subject] = [new.kind, new.subject].map(|pattern| pattern.unwrap_or_else(|| "*".to_owned()));
    let silence = app.execute(CreateSilence { cluster, kind, subject, comment: new.comment, expires }).await?;
    Ok((StatusCode::CREATED, Json(silence.into())))
}

/// End a silence early
#[utoipa::path(delete, path = "/clusters/{cluster}/silences/{silence}", tag = "alerts", responses((status = NO_CONTENT)))]
async fn end_silence(
    app: Access,
    PathParams((cluster, id)): PathParams<(String, String)>,
) -> Result<StatusCode, Problem> {
    app.execute(EndSilence { cluster, id }).await?;
    Ok(StatusCode::NO_CONTENT)
}

impl From<AlertRow<'_>> for Alert {
    fn from(row: AlertRow) -> Self {
        let alert = row.alert.clone();
        Self {
            id: alert.about.id(row.cluster),
            path: subject_path(row.cluster, &alert.about),
            inside: row.inside.iter().map(AlertInnerKind::from).collect(),
            state: row.state(),
            condition: match alert.seen {
                ConditionState::Present => "present",
                ConditionState::ClearSince(_) => "clear",
                ConditionState::Unknown | ConditionState::Unwatched => "unknown",
            },
            cluster: row.cluster.to_owned(),
            kind: alert.about.kind,
            subject: alert.about.subject,
            topic: alert.about.topic,
            group: alert.about.group,
            level: alert.level.name(),
            summary: row.summary().to_owned(),
            limited: row.is_limited,
            since: time(alert.since),
            fired_at: alert.fired_at.map(time),
            silenced_until: row.silence.map(|silence| time(silence.expires)),
        }
    }
}

impl From<&InnerRow<'_>> for AlertInnerKind {
    fn from(row: &InnerRow) -> Self {
        let subjects = row.subjects.iter().map(|inner| AlertInnerSubject {
            subject: inner.about.subject.clone(),
            topic: inner.about.topic.clone(),
            group: inner.about.group.clone(),
            level: inner.level.name(),
            summary: inner.summary.clone(),
        });
        let level = row.inner.level.name();
        Self { kind: row.inner.kind.clone(), level, count: row.count, subjects: subjects.collect() }
    }
}

impl From<cmak_engine::alerts::Silence> for Silence {
    fn from(silence: cmak_engine::alerts::Silence) -> Self {
        let cmak_engine::alerts::Silence { id, cluster, kind, subject, comment, author, created, expires } = silence;
        Self { id, cluster, kind, subject, comment, author, created_at: time(created), expires_at: time(expires) }
    }
}
