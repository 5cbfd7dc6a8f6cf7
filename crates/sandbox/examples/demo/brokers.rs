//! Stopping, starting and adding the brokers of `shop`.

use sandbox::Cluster;

use crate::clusters::{JmxPorts, MOST_BROKERS};
use crate::command::ProcessAction;
use crate::outcome::{Outcome, row, tail};

/// Changes no broker unless it can change them all.
pub fn change(shop: &Cluster, action: ProcessAction, ids: &[i32]) -> Outcome {
    let live = shop.live_broker_ids();
    for (index, &id) in ids.iter().enumerate() {
        check_exists(shop, id)?;
        let is_live = live.contains(&id);
        match action {
            _ if ids[..index].contains(&id) => return Err(format!("broker {id} is named twice")),
            ProcessAction::Start if is_live => return Err(format!("broker {id} is running already")),
            ProcessAction::Stop | ProcessAction::Kill if !is_live => return Err(format!("broker {id} is not running")),
            _ => {}
        }
    }
    let lines: Vec<_> = ids.iter().map(|&id| change_one(shop, action, id)).collect();
    shop.wait_until_settled();
    Ok(lines.join("\n"))
}

fn change_one(shop: &Cluster, action: ProcessAction, id: i32) -> String {
    match action {
        ProcessAction::Stop => {
            shop.shut_down(id);
            format!("Broker {id} has shut down.")
        }
        ProcessAction::Kill => {
            shop.kill(id);
            format!("Broker {id} was killed.")
        }
        ProcessAction::Start => {
            shop.restart(id);
            format!("Broker {id} is running at {}. Its replicas may still be catching up.", shop.address(id))
        }
    }
}

pub fn add(shop: &Cluster) -> Outcome {
    let id = shop.add_broker().ok_or_else(|| format!("the demo has room for only {MOST_BROKERS} brokers"))?;
    shop.wait_until_settled();
    let rack = shop.rack(id).unwrap_or_default();
    Ok(format!("Broker {id} is running at {}, in rack {rack}. It holds no replicas yet.", shop.address(id)))
}

pub fn log(shop: &Cluster, id: i32) -> Outcome {
    check_exists(shop, id)?;
    Ok(tail(&shop.log(id)))
}

pub fn status(shop: &Cluster, jmx: &JmxPorts) -> Vec<String> {
    let live = shop.live_broker_ids();
    let line = |id: i32| {
        let rack = shop.rack(id).unwrap_or_default();
        let detail = format!("{}, rack {rack}, JMX port {}", shop.address(id), jmx[&id].number());
        row(&format!("broker {id}"), if live.contains(&id) { "running" } else { "down" }, &detail)
    };
    shop.broker_ids().into_iter().map(line).collect()
}

fn check_exists(shop: &Cluster, id: i32) -> Result<(), String> {
    let ids = shop.broker_ids();
    if ids.contains(&id) { Ok(()) } else { Err(format!("shop has no broker {id}; its ids are 1 to {}", ids.len())) }
}
