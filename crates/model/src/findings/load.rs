//! Brokers that carry far more than their share of the traffic.

use super::check::{CheckBuilder, CheckCompletion};
use crate::{CheckInput, FindingDetail, FindingSubject, LoadKind, LoadShare, Snapshot, readable_bytes};

/// A broker is hot with more than this many times its share.
const HOT: f64 = 1.5;
/// Traffic is even enough while no broker has more than this many times its share. It leaves a plan's 5% room to drift.
const EVEN: f64 = 1.15;

pub fn hot_brokers(input: &CheckInput, check: &mut CheckBuilder) -> CheckCompletion {
    let metadata = input.metadata(check)?;
    if metadata.brokers.len() < 2 {
        return Ok(());
    }
    if let Some(down) = metadata.brokers.values().find(|broker| !broker.live && broker.load.replicas > 0) {
        return Err(format!("broker {} is down", down.id).into());
    }
    if input.has_demoted_broker {
        return Err("a broker is demoted".into());
    }
    let load = check.read(&input.snapshot.load, "the load")?;
    if !load.knows(LoadKind::BytesIn, metadata) {
        return Err("the traffic of many partitions has not been measured yet".into());
    }
    if !load.knows(LoadKind::BytesOut, metadata) {
        return Err("what consumers read is not known".into());
    }
    let shares = LoadKind::TRAFFIC.map(|kind| load.traffic_shares(kind).into_iter().map(move |share| (kind, share)));
    let mut hot: Vec<(LoadKind, LoadShare)> =
        shares.into_iter().flatten().filter(|(_, share)| share.of_share > HOT).collect();
    hot.sort_by(|(_, a), (_, b)| a.broker.cmp(&b.broker).then(b.of_share.total_cmp(&a.of_share)));
    hot.dedup_by_key(|(_, share)| share.broker);
    for (kind, share) in hot {
        let busiest: Vec<_> = load.brokers[&share.broker].busiest_partitions(kind).map(ToString::to_string).collect();
        let detail = format!(
            "{}% of its share of {kind}, at {}/s, with the most from {}",
            share.percent(),
            readable_bytes(share.load),
            busiest.join(", ")
        );
        check.report(FindingSubject::Broker(share.broker), FindingDetail::Text(detail.into()));
    }
    Ok(())
}

/// Whether there is traffic, and it is even. Evening out the numbers of replicas and leaders would then undo that.
pub fn has_even_traffic(snapshot: &Snapshot) -> bool {
    let Some(load) = snapshot.load.get() else { return false };
    let shares = LoadKind::TRAFFIC.map(|kind| load.traffic_shares(kind)).concat();
    !shares.is_empty() && shares.iter().all(|share| share.of_share <= EVEN)
}
