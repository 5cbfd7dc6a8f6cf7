//! Which brokers are restarted next.

use std::collections::BTreeMap;

use cmak_model::{BrokerId, RollStage};

use super::command;
use super::server::{Broker, NotYet, RollServer};

/// Finds at the start what would stop the roll halfway, such as a topic with one replica.
pub async fn check_every_broker(server: &RollServer, template: &str) -> Result<(), String> {
    for broker in server.brokers().await? {
        command::fill_in(template, &broker)?;
        let check = server.stop_check(&[broker.id]).await?;
        if check.verdict == "no" {
            return Err(format!("Broker {} cannot be stopped. {}", broker.id, check.reasons.join(" ")));
        }
    }
    Ok(())
}

pub async fn next_batch(server: &RollServer, one_at_a_time: bool) -> Result<Vec<Broker>, String> {
    let stages = &server.roll.brokers;
    let left: Vec<_> = stages.iter().filter(|(_, stage)| **stage != RollStage::Done).map(|(&id, _)| id).collect();
    let choose = async || {
        let brokers = server.brokers().await?;
        if let Some(missing) = left.iter().find(|&&id| brokers.iter().all(|broker| broker.id != id)) {
            return Err(NotYet::Wait(format!("broker {missing} is not in the cluster")));
        }
        let mut batch = candidates(&brokers, stages);
        let ids: Vec<_> = batch.iter().map(|broker| broker.id).collect();
        if ids.len() > 1 && (one_at_a_time || server.stop_check(&ids).await?.verdict != "yes") {
            batch.truncate(1);
        }
        Ok(batch)
    };
    server.until(&left, choose).await
}

/// What an earlier attempt began, or else the waiting brokers of one rack. The active controller comes last, and alone.
fn candidates(brokers: &[Broker], stages: &BTreeMap<BrokerId, RollStage>) -> Vec<Broker> {
    let at = |wanted: RollStage| -> Vec<Broker> {
        brokers.iter().filter(|broker| stages[&broker.id] == wanted).cloned().collect()
    };
    let begun = [at(RollStage::CatchingUp), at(RollStage::Restarting)].concat();
    if !begun.is_empty() {
        return begun;
    }
    let (controller, mut others): (Vec<_>, Vec<_>) =
        at(RollStage::Waiting).into_iter().partition(|broker| broker.controller == Some(true));
    let Some(Broker { id: first, rack, .. }) = others.first().cloned() else { return controller };
    others.retain(|broker| broker.id == first || rack.is_some() && broker.rack == rack);
    others
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn racks_go_together_and_the_controller_last() {
        let racks = [Some("a"), Some("b"), Some("a"), None, None, Some("a")];
        let broker = |(id, rack): (BrokerId, Option<&str>)| Broker {
            id,
            host: None,
            rack: rack.map(Into::into),
            controller: Some(id == 1),
            replicas: 0,
        };
        let brokers: Vec<_> = (1..).zip(racks).map(broker).collect();
        let mut stages: BTreeMap<_, _> = (1..=6).map(|id| (id, RollStage::Waiting)).collect();
        stages.insert(5, RollStage::CatchingUp);
        for expected in [&[5][..], &[2], &[3, 6], &[4], &[1], &[]] {
            let ids: Vec<_> = candidates(&brokers, &stages).iter().map(|broker| broker.id).collect();
            assert_eq!(ids, expected);
            stages.extend(ids.into_iter().map(|id| (id, RollStage::Done)));
        }
    }
}
