//! Reads what a topic's flow needs besides the snapshot, as far as the caller may see it.

use cmak_model::{Feature, Snapshot};
use futures_util::future::{join, join_all};

use super::flow::{Sources, mirrored};
use super::producers::{ProducerReading, read_producers};
use crate::access::Access;
use crate::app::{ClusterHandle, Error};
use crate::features::{connect, mirrors};

/// It waits for the producers and for the mirrors' lag no longer than for any live read.
pub async fn read_sources(
    access: &Access,
    handle: &ClusterHandle,
    snapshot: &Snapshot,
    name: &str,
) -> Result<Sources, Error> {
    let metadata = handle.require(&snapshot.metadata)?;
    let topic = metadata.topics.get(name).ok_or_else(|| Error::unknown_topic(handle.name(), name))?;
    let kafka = handle.running()?.kafka();
    let time_limit = access.settings().timeouts.live_read;
    let shows_connectors = (connect::TAB.is_visible)(access, handle);
    let shows_mirrors = (mirrors::TAB.is_visible)(access, handle);
    let shows_producers = access.allows(Feature::ReadTransactions);

    let clusters = access.clusters();
    let mut lag_readings = Vec::new();
    if shows_mirrors {
        for view in mirrors::reads::find_flows(access, handle.name())? {
            if mirrored(&view.flow, handle.name(), name).is_some() {
                lag_readings.push(view.measured(&clusters, time_limit));
            }
        }
    }
    let producer_reading = async {
        if shows_producers {
            read_producers(kafka, snapshot, metadata, topic, time_limit).await
        } else {
            ProducerReading::default()
        }
    };
    let (mirrors, ProducerReading { producers, mut gaps }) = join(join_all(lag_readings), producer_reading).await;
    let lacks_partitions = !gaps.is_empty();

    let kinds = [("connectors", shows_connectors), ("mirrors", shows_mirrors), ("producers", shows_producers)];
    let hidden: Vec<_> = kinds.into_iter().filter(|&(_, is_shown)| !is_shown).map(|(kind, _)| kind).collect();
    if !hidden.is_empty() {
        gaps.insert(0, format!("Your role or the console's settings leave out: {}.", hidden.join(", ")));
    }
    if let Some(failure) = snapshot.mirrors.freshness.failure.as_ref().filter(|_| shows_mirrors) {
        gaps.push(format!("Mirrors may be missing: {}.", failure.cause));
    }
    Ok(Sources { shows_connectors, mirrors, producers, lacks_partitions, gaps })
}
