//! `cmak roll`: restarts every broker of a cluster with the operator's command, which runs on this machine.

mod batch;
mod command;
mod order;
mod server;

use std::time::Duration;

use cmak_hocon::units;
use cmak_model::{BrokerId, RollStage, RollState};
use serde_json::json;
use server::RollServer;
use tokio::signal::unix::{SignalKind, signal};

use super::client::{ClusterApi, ServerArgs};
use super::print_stderr;

/// Restarts every broker in turn: it checks that the broker can be stopped, demotes it, runs your command, waits until it
/// is in sync, and restores it. It takes a rack at a time where that is safe, and the active controller last. At the
/// first trouble it stops, and --resume goes on from there.
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct RollArgs {
    #[command(flatten)]
    server: ServerArgs,
    /// The shell command that restarts one broker. {id} and {host} are filled in
    #[arg(long, value_name = "COMMAND", required_unless_present_any = ["stop", "cancel"], value_parser = command::parse)]
    exec: Option<String>,
    /// Never restart the brokers of a rack together
    #[arg(long)]
    one_at_a_time: bool,
    /// How long each step may take: the check, the command, and catching up
    #[arg(long, value_name = "TIME", default_value = "15m", value_parser = parse_time)]
    timeout: Duration,
    /// How long to wait for a broker to go down, if the command has ended and it has not yet
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = parse_time)]
    grace: Duration,
    /// Go on with the roll that was stopped
    #[arg(long)]
    resume: bool,
    /// Mark the roll as stopped, as when its process was killed
    #[arg(long, conflicts_with_all = ["exec", "resume", "cancel"])]
    stop: bool,
    /// End the roll, and free the cluster's lock
    #[arg(long, conflicts_with_all = ["exec", "resume"])]
    cancel: bool,
}

fn parse_time(text: &str) -> Result<Duration, &'static str> {
    let has_unit = text.ends_with(char::is_alphabetic);
    units::duration(text)
        .filter(|&time| has_unit && time <= Duration::from_hours(24))
        .ok_or("expected a time of up to 24h, such as 90s or 15m")
}

pub async fn run(args: RollArgs) -> Result<(), String> {
    let api = ClusterApi::new(&args.server)?;
    let Some(template) = &args.exec else {
        let roll = server::change(&api, json!({"state": if args.stop { "stopped" } else { "cancelled" }})).await?;
        print_stderr(format!("The rolling restart is {}.", roll.state.label()));
        warn_of_demoted(&roll.unfinished());
        return Ok(());
    };
    // SIGHUP is left alone, so that nohup works.
    let listen = |kind| signal(kind).map_err(|error| error.to_string());
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let mut interrupted = async || {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        Err("It was interrupted.".to_owned())
    };
    let mut server = RollServer::take(api, args.resume, args.timeout).await?;
    if !args.resume {
        let checked = tokio::select! {
            outcome = order::check_every_broker(&server, template) => outcome,
            outcome = interrupted() => outcome,
        };
        if let Err(refusal) = checked {
            if let Err(error) = server::change(&server.api, json!({"state": "cancelled"})).await {
                print_stderr(format!("The lock was not freed: {error} Use --cancel."));
            }
            return Err(format!("{refusal} Nothing was restarted."));
        }
    }
    let outcome = tokio::select! {
        outcome = restart_all(&mut server, &args, template) => outcome,
        outcome = interrupted() => outcome,
    };
    // A broker that is in trouble must raise its alert.
    server.end_silences().await;
    if let Err(trouble) = &outcome {
        warn_of_demoted(&server.roll.unfinished());
        match server.stop(trouble).await {
            Ok(()) => print_stderr("The roll is stopped. Go on with --resume, or end it with --cancel."),
            Err(error) => print_stderr(format!("The stop was not recorded: {error}")),
        }
    }
    outcome
}

async fn restart_all(server: &mut RollServer, args: &RollArgs, template: &str) -> Result<(), String> {
    while server.roll.state != RollState::Done {
        let brokers = order::next_batch(server, args.one_at_a_time).await?;
        batch::restart(server, &brokers, template, args.grace).await?;
        let ids: Vec<_> = brokers.iter().map(|broker| broker.id).collect();
        server.report(&ids, RollStage::Done).await?;
        server.say(&ids, "done");
    }
    Ok(())
}

fn warn_of_demoted(brokers: &[BrokerId]) {
    for id in brokers {
        print_stderr(format!("Broker {id} may still be demoted. Unless you resume, restore it on its page."));
    }
}
