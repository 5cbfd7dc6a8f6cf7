//! Partitions across brokers.

use std::collections::BTreeMap;

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;

use super::Reply;
use super::freshness::Freshness;
use super::paging::{ListQuery, Page, select};
use super::request::Segments;
use crate::app::Access;
use crate::model::{BrokerId, Holding, Holdings, ReplicaState, Source, Topic};
use crate::web::extract::Params;
use crate::web::rows::TopicRow;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PartitionMap {
    /// Over all topics.
    brokers: Vec<BrokerHolding>,
    /// The mean over all brokers.
    even_replicas: f64,
    /// The mean over the live brokers.
    even_leaders: f64,
    /// Trouble first, unless a sort is asked for.
    topics: Vec<TopicHoldings>,
    page: Page,
    freshness: Freshness,
}

#[derive(Serialize, ToSchema)]
struct TopicHoldings {
    name: String,
    /// Those that have a replica.
    brokers: Vec<BrokerHolding>,
}

/// Each replica is counted once.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct BrokerHolding {
    id: i32,
    leaders: usize,
    /// In sync.
    followers: usize,
    out_of_sync: usize,
    offline: usize,
}

/// Count each broker's replicas by state, in all and by topic
#[utoipa::path(get, path = "/clusters/{cluster}/map", tag = "brokers", params(ListQuery<TopicRow>),
    responses((status = OK, body = PartitionMap)))]
pub async fn get_map(app: Access, Segments(cluster): Segments<String>, params: Params) -> Reply<PartitionMap> {
    let managed = app.enabled_cluster(&cluster)?;
    let snapshot = managed.snapshot();
    let Holdings { brokers, even_replicas, even_leaders } = Holdings::of(managed.require(&snapshot.metadata)?);
    let (rows, page) = select(&params, TopicRow::trouble_first(&snapshot))?;
    let topic = |topic: &Topic| TopicHoldings { name: topic.name.to_string(), brokers: listed(topic.holdings()) };
    Ok(Json(PartitionMap {
        brokers: listed(brokers),
        even_replicas,
        even_leaders,
        topics: rows.iter().filter_map(|row| row.topic).map(topic).collect(),
        page,
        freshness: Freshness::of(&managed, &snapshot, &[Source::Metadata]),
    }))
}

fn listed(holdings: BTreeMap<BrokerId, Holding>) -> Vec<BrokerHolding> {
    let entry = |(id, holding): (BrokerId, Holding)| {
        let [leaders, followers, out_of_sync, offline] = ReplicaState::ALL.map(|state| holding.of(state));
        BrokerHolding { id, leaders, followers, out_of_sync, offline }
    };
    holdings.into_iter().map(entry).collect()
}
