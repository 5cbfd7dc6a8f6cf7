//! Restarting one broker, or several of one rack together.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use cmak_model::{BrokerId, RollStage};
use futures_util::future::join_all;
use reqwest::{Method, StatusCode};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::command;
use super::server::{Broker, NotYet, PAUSE, RollServer};
use crate::cli::client::ApiError;

pub async fn restart(
    server: &mut RollServer,
    brokers: &[Broker],
    template: &str,
    grace: Duration,
) -> Result<(), String> {
    let ids: Vec<_> = brokers.iter().map(|broker| broker.id).collect();
    // After a resume, the command may have succeeded already for some.
    let due: Vec<_> =
        brokers.iter().filter(|broker| server.roll.brokers[&broker.id] != RollStage::CatchingUp).collect();
    let due_ids: Vec<_> = due.iter().map(|broker| broker.id).collect();
    for &id in &due_ids {
        server.report(&[id], RollStage::Restarting).await?;
        server.say(&[id], "checking and demoting");
        // A demotion is refused while the stop check does not say yes.
        change_leaders(server, id, "demote").await?;
    }
    for &id in &ids {
        server.silence(id).await;
    }
    if !due.is_empty() {
        // A later demotion may have waited for long, so the earlier ones' checks no longer hold.
        server.until(&due_ids, async || can_stop(server, &due_ids).await).await?;
        run_commands(server, &due, template, grace).await?;
    }
    for &id in &ids {
        server.until(&[id], async || is_in_sync(server, id).await).await?;
    }
    for &id in &ids {
        server.say(&[id], "in sync, restoring");
        change_leaders(server, id, "restore").await?;
    }
    server.end_silences().await;
    Ok(())
}

async fn can_stop(server: &RollServer, ids: &[BrokerId]) -> Result<(), NotYet> {
    let check = server.stop_check(ids).await?;
    server.require_running().await?;
    if check.verdict == "yes" { Ok(()) } else { Err(NotYet::Wait(check.reasons.join(" "))) }
}

async fn change_leaders(server: &RollServer, id: BrokerId, action: &str) -> Result<(), String> {
    let attempt = async || {
        if action == "demote" {
            server.require_running().await?;
        }
        let report: Value = server.api.send(Method::POST, &format!("brokers/{id}/{action}"), None).await?;
        let is_unfinished = action == "restore" && report["complete"] != true;
        if is_unfinished { Err(NotYet::Wait("some leaderships are not back yet".to_owned())) } else { Ok(()) }
    };
    server.until(&[id], attempt).await
}

/// A command may end before its broker has even begun to stop. The broker would then pass for one that is back already.
/// So this also watches for each to go down.
async fn run_commands(
    server: &mut RollServer,
    brokers: &[&Broker],
    template: &str,
    grace: Duration,
) -> Result<(), String> {
    let ids: Vec<_> = brokers.iter().map(|broker| broker.id).collect();
    server.say(&ids, "running the command");
    let still_up = RefCell::new(BTreeSet::from_iter(ids.iter().copied()));
    let commands = join_all(brokers.iter().map(|broker| command::run(template, broker, server.timeout)));
    let watching = async {
        watch_for_stops(server, brokers, &still_up).await;
        std::future::pending().await
    };
    let outcomes = tokio::select! {
        outcomes = commands => outcomes,
        never = watching => never,
    };
    if outcomes.iter().all(Result::is_ok) && timeout(grace, watch_for_stops(server, brokers, &still_up)).await.is_err()
    {
        server.say(&Vec::from_iter(still_up.take()), "the command succeeded, but it was not seen to go down");
    }
    let restarted: Vec<_> =
        ids.iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_ok()).map(|(&id, _)| id).collect();
    if !restarted.is_empty() {
        server.report(&restarted, RollStage::CatchingUp).await?;
    }
    outcomes.into_iter().collect()
}

/// Returns once `still_up` is empty.
async fn watch_for_stops(server: &RollServer, brokers: &[&Broker], still_up: &RefCell<BTreeSet<BrokerId>>) {
    loop {
        for broker in brokers.iter().filter(|broker| still_up.borrow().contains(&broker.id)) {
            // One that is back already has most of its replicas out of sync, and one that only lags has a few.
            let has_stopped = match server.stop_check(&[broker.id]).await {
                Ok(check) => check.live == Some(false) || check.replicas_behind > Some(broker.replicas / 2),
                Err(error) => is_unlisted(&error),
            };
            if has_stopped {
                still_up.borrow_mut().remove(&broker.id);
            }
        }
        if still_up.borrow().is_empty() {
            return;
        }
        sleep(PAUSE / 2).await;
    }
}

async fn is_in_sync(server: &RollServer, id: BrokerId) -> Result<(), NotYet> {
    let check = match server.stop_check(&[id]).await {
        Err(error) if is_unlisted(&error) => return Err(NotYet::Wait("it is down".to_owned())),
        check => check?,
    };
    Err(NotYet::Wait(match (check.live, check.replicas_behind) {
        // A broker that has just died is live and in sync until its session ends. But it does not answer.
        (Some(true), Some(0)) if !check.doubts.is_empty() => check.doubts.join(" "),
        (Some(true), Some(0)) => return Ok(()),
        (Some(true), Some(behind)) => format!("{behind} of its replicas are not in sync"),
        _ => "it is down".to_owned(),
    }))
}

/// A broker that holds nothing is not listed while it is down.
fn is_unlisted(error: &ApiError) -> bool {
    error.status == Some(StatusCode::NOT_FOUND)
}
