//! Runs `cmak` on two real Kafka clusters with topics, traffic and consumers, until Ctrl-C. With `--control` it sends a
//! command to such a demo instead.
//!
//! There is no signal handler, since the sandbox cleans up after its owner however the owner ends.

mod brokers;
mod clusters;
mod command;
mod connect;
mod console;
mod control;
mod disk;
mod groups;
mod old_cmak;
mod outcome;
mod records;
mod scene;
mod settings;
mod traffic;
mod transactions;
mod webhook;

use std::io::{self, Write};
use std::process::ExitCode;
use std::{env, path};

use sandbox::Port;

use crate::command::{Command, HELP};
use crate::console::Flags;
use crate::control::Socket;
use crate::outcome::Outcome;
use crate::scene::Scene;

const USAGE: &str = "usage: demo PATH-TO-CMAK [-Dkey=value]..., or demo --control COMMAND";

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let outcome = match arguments.split_first() {
        Some((first, words)) if first == "--control" => send(words),
        Some((binary, flags)) => run(binary, flags),
        None => Err(USAGE.to_owned()),
    };
    match outcome {
        Ok(text) => {
            // The reader of a pipe, such as `head`, may have left.
            let _ = writeln!(io::stdout(), "{text}");
            ExitCode::SUCCESS
        }
        Err(cause) => {
            eprintln!("demo: {cause}");
            ExitCode::FAILURE
        }
    }
}

fn send(words: &[String]) -> Outcome {
    if words.first().is_some_and(|word| ["help", "-h", "--help"].contains(&word.as_str())) {
        return Ok(HELP.to_owned());
    }
    Command::parse(words).map_err(|cause| format!("{cause}\n\n{HELP}"))?;
    Socket::from_environment()?.send(words)
}

fn run(binary: &str, flags: &[String]) -> Outcome {
    let flags = flags.iter().map(String::as_str).map(parse_flag).collect::<Result<Flags, _>>()?;
    let found = path::absolute(binary).ok().filter(|path| path.is_file());
    let binary = found.ok_or_else(|| format!("there is no cmak binary at {binary}"))?;
    let listener = Socket::from_environment()?.listen()?;

    println!("Starting two Kafka clusters");
    let connect_port = Port::reserve();
    let scene: &'static Scene = Box::leak(Box::new(Scene::start(binary, flags, &connect_port)));
    println!("\n{}\n", scene.status());
    println!("cmak is at {}/", scene.console.url());
    // Beyond loopback, the first start makes a password.
    scene.console.log().lines().filter(|line| line.contains(" password=")).for_each(|line| println!("{line}"));
    println!("In a second terminal, `./dev demo help` lists what you can break. Alerts are printed here.");
    println!("Ctrl-C stops everything and removes its data.");

    scene.run_in_background(connect_port);
    listener.serve(|words| scene.carry_out(Command::parse(words)?));
    Err("the control socket has closed".to_owned())
}

fn parse_flag(flag: &str) -> Result<(String, String), String> {
    let pair = flag.strip_prefix("-D").and_then(|pair| pair.split_once('='));
    let (key, value) = pair.ok_or_else(|| format!("`{flag}` is not of the form -Dkey=value"))?;
    Ok((key.to_owned(), value.to_owned()))
}
