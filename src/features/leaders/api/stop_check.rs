//! Whether a broker can be stopped now, for rolling-restart scripts.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use cmak_model::{BrokerId, Snapshot, StopVerdict};
use serde::Serialize;
use utoipa::ToSchema;

use crate::access::Access;
use crate::api::{ApiResult, PathParams, Problem, millis, time};
use crate::app::{ClusterHandle, Error};
use crate::features::leaders::commands::{fresh_stop_check, polled_stop_check, read_demoted_brokers};
use crate::web::extract::QueryParams;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StopCheck {
    /// `yes`, `no` or `unknown`.
    verdict: &'static str,
    /// The age of the oldest reading behind the verdict.
    age_millis: Option<u64>,
    /// When that reading was begun.
    #[schema(format = DateTime)]
    read_at: Option<String>,
    /// Of several brokers, whether any is.
    live: Option<bool>,
    /// Of several brokers, whether all are.
    demoted: bool,
    /// The other demoted brokers, which count as stopped.
    leaving: Vec<i32>,
    /// The partitions that the broker leads.
    leaders: Option<usize>,
    /// Its replicas that are not in sync. After a restart, wait for 0.
    replicas_behind: Option<usize>,
    /// The partitions that would be left without a leader.
    offline: Vec<EndangeredPartition>,
    /// The partitions that would refuse writes with acks=all.
    under_min_isr: Vec<EndangeredPartition>,
    /// Set if the KRaft quorum would be left without a majority.
    quorum: Option<EndangeredQuorum>,
    /// What is stale or has not been read.
    doubts: Vec<String>,
    /// A sentence for each reason why the verdict is not yes, the doubts among them.
    reasons: Vec<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct EndangeredPartition {
    topic: String,
    partition: i32,
    /// The in-sync replicas that would be left.
    in_sync_left: Vec<i32>,
    min_isr: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct EndangeredQuorum {
    voters: usize,
    /// The other voters that are up to date.
    left: usize,
    needed: usize,
}

/// Can this broker be stopped now?
#[utoipa::path(get, path = "/clusters/{cluster}/brokers/{id}/stop-check", tag = "leaders",
    params(("fresh" = Option<bool>, Query, description = "By default it polls now. With false it goes by the last polls")),
    responses((status = OK, body = StopCheck)))]
pub async fn check_stop(
    app: Access,
    params: QueryParams,
    PathParams((cluster, id)): PathParams<(String, BrokerId)>,
) -> ApiResult<StopCheck> {
    let handle = app.enabled_cluster(&cluster)?;
    let (check, snapshot) = StopCheck::run(&app, &handle, &params, &[id]).await?;
    if snapshot.metadata.get().is_some() && snapshot.brokers().iter().all(|broker| broker.id != id) {
        return Err(Error::UnknownBroker { cluster, broker: id }.into());
    }
    Ok(Json(check))
}

impl StopCheck {
    /// It polls first, unless the parameter `fresh` is false. Also returns the snapshot that was checked.
    pub async fn run(
        app: &Access,
        handle: &ClusterHandle,
        params: &QueryParams,
        ids: &[BrokerId],
    ) -> Result<(Self, Arc<Snapshot>), Problem> {
        let demoted: BTreeSet<_> = read_demoted_brokers(app.unfiltered(), handle.name()).await?.into_keys().collect();
        let are_demoted = ids.iter().all(|id| demoted.contains(id));
        let (check, snapshot) = match params.get("fresh") {
            None | Some("true") => fresh_stop_check(app.unfiltered(), handle, ids).await?,
            Some("false") => {
                let snapshot = handle.snapshot();
                (polled_stop_check(app.unfiltered(), handle, &snapshot, ids, demoted), snapshot)
            }
            Some(_) => return Err(Problem::in_field("fresh", "expected true or false")),
        };
        let mut brokers = snapshot.brokers();
        brokers.retain(|broker| ids.contains(&broker.id));
        let brokers = Some(brokers.iter()).filter(|_| !brokers.is_empty());
        let partitions = |offline: bool| {
            let risks = check.risks.iter().filter(|risk| risk.goes_offline() == offline);
            let partitions = risks.map(|risk| EndangeredPartition {
                topic: risk.id.topic.to_string(),
                partition: risk.id.partition,
                in_sync_left: risk.left.to_vec(),
                min_isr: risk.min_in_sync,
            });
            partitions.collect()
        };
        let reply = Self {
            verdict: match check.verdict() {
                StopVerdict::Yes => "yes",
                StopVerdict::No => "no",
                StopVerdict::Unknown => "unknown",
            },
            demoted: are_demoted,
            leaving: check.leaving.iter().copied().collect(),
            age_millis: check.read_at.map(|at| millis(at.elapsed().unwrap_or_default())),
            read_at: check.read_at.map(time),
            live: brokers.clone().map(|mut brokers| brokers.any(|broker| broker.live)),
            leaders: brokers.clone().map(|brokers| brokers.map(|broker| broker.load.leaders).sum()),
            replicas_behind: brokers
                .map(|brokers| brokers.map(|broker| broker.load.replicas.saturating_sub(broker.load.in_sync)).sum()),
            offline: partitions(true),
            under_min_isr: partitions(false),
            quorum: check.quorum.map(|risk| EndangeredQuorum {
                voters: risk.voters,
                left: risk.left,
                needed: risk.needed,
            }),
            reasons: check.reasons(),
            doubts: check.doubts,
        };
        Ok((reply, snapshot))
    }
}
