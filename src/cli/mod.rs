//! The `cmak` command: what each subcommand does, and the life of the server's process.

mod backup;
mod check_config;
mod client;
mod first_password;
mod logging;
mod pid_file;
mod plan;
mod roll;
mod serve;
mod transfer;

use std::error::Error;
use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use clap::{Parser, Subcommand};
use plan::PlanArgs;
use roll::RollArgs;
use tokio::runtime::Runtime;
use transfer::TransferArgs;

use crate::settings::{self, DiagnosticLevel, Flags, LoadedSettings, ProcessEnvironment, Settings};

const HELP: &str = include_str!("help.txt");
const VERSION: &str = env!("CARGO_PKG_VERSION");
/// These commands have a help of their own. They read no settings, so they also work for a user who may not read those.
const WITHOUT_SETTINGS: [&str; 2] = ["plan", "roll"];
/// The exit status for a command line that makes no sense.
const USAGE_ERROR: u8 = 2;

/// What is left of the command line once [`Flags`] has taken the JVM-style flags.
#[derive(Parser)]
#[command(name = "cmak", bin_name = "cmak", no_binary_name = true, disable_help_subcommand = true)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    CheckConfig,
    Plan(PlanArgs),
    Roll(RollArgs),
    Backup { folder: String },
    Export(TransferArgs),
    Import(TransferArgs),
    Help,
}

/// Runs the command that `arguments` name. They do not include the program's own name.
pub fn run(arguments: impl Iterator<Item = OsString>) -> ExitCode {
    let Ok(arguments) = arguments.map(OsString::into_string).collect::<Result<Vec<_>, _>>() else {
        return usage_error("an argument is not UTF-8", "cmak");
    };
    let reads_settings = arguments.first().is_none_or(|argument| !WITHOUT_SETTINGS.contains(&argument.as_str()));
    let environment = if reads_settings { ProcessEnvironment::of_process() } else { ProcessEnvironment::default() };
    let mut flags = match Flags::gather(&arguments, &environment) {
        Ok(flags) => flags,
        Err(error) => return usage_error(error, "cmak"),
    };
    let own_help =
        flags.words.first().filter(|word| WITHOUT_SETTINGS.contains(&word.as_str())).map(|word| format!("cmak {word}"));
    if flags.help && own_help.is_some() {
        flags.words.insert(1, "--help".to_owned());
    } else if flags.help {
        return print(HELP);
    } else if flags.version {
        return print(&format!("cmak {VERSION}\n"));
    }
    let command = match CommandLine::try_parse_from(&flags.words) {
        Ok(line) => line.command,
        Err(help) if help.kind() == ErrorKind::DisplayHelp => return print(&help.to_string()),
        Err(error) => return usage_error(describe(&error, &arguments), own_help.as_deref().unwrap_or("cmak")),
    };
    let load = || settings::load(&flags, &environment);
    match command {
        None => serve::run(load()),
        Some(Command::CheckConfig) => check_config::run(&load()),
        Some(Command::Plan(args)) => plan::run(args),
        Some(Command::Roll(args)) => block_on(async { Ok(roll::run(args).await?) }),
        Some(Command::Backup { folder }) => with_settings(&load(), |settings| backup::run(settings, &folder)),
        Some(Command::Export(args)) => with_settings(&load(), |settings| block_on(transfer::export(settings, &args))),
        Some(Command::Import(args)) => with_settings(&load(), |settings| block_on(transfer::import(settings, &args))),
        Some(Command::Help) => print(HELP),
    }
}

/// Clap's message, in one line.
fn describe(error: &clap::Error, arguments: &[String]) -> String {
    if matches!(error.kind(), ErrorKind::InvalidSubcommand | ErrorKind::UnknownArgument) {
        let word = error.get(ContextKind::InvalidArg).or(error.get(ContextKind::InvalidSubcommand));
        let word = word.map(ToString::to_string).unwrap_or_default();
        // After a flag, a stray word may be the rest of a password that lacked quotes, so it is not repeated.
        let mut before_flags = arguments.iter().take_while(|argument| !argument.starts_with('-'));
        if !word.starts_with('-') && !before_flags.any(|argument| *argument == word) {
            return "an argument is neither a flag nor a command; a value with spaces needs quotes".to_owned();
        }
    }
    let message = error.to_string();
    let first_paragraph: Vec<_> = message.lines().map(str::trim).take_while(|line| !line.is_empty()).collect();
    first_paragraph.join(" ").trim_start_matches("error: ").to_owned()
}

/// Runs `command` unless the settings have errors, and reports those.
fn with_settings(loaded: &LoadedSettings, command: impl FnOnce(&Settings) -> ExitCode) -> ExitCode {
    for error in loaded.diagnostics.iter().filter(|diagnostic| diagnostic.severity == DiagnosticLevel::Error) {
        print_stderr(format!("error: {error}"));
    }
    if loaded.can_serve() { command(&loaded.settings) } else { ExitCode::FAILURE }
}

fn block_on(command: impl Future<Output = Result<(), Box<dyn Error>>>) -> ExitCode {
    let runtime = match Runtime::new() {
        Ok(runtime) => runtime,
        Err(error) => return fail(error),
    };
    let outcome = runtime.block_on(command);
    runtime.shutdown_background();
    outcome.map_or_else(fail, |()| ExitCode::SUCCESS)
}

fn print(text: &str) -> ExitCode {
    match io::stdout().write_all(text.as_bytes()) {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => fail(format!("cannot write the output: {error}")),
        _ => ExitCode::SUCCESS,
    }
}

fn fail(problem: impl Display) -> ExitCode {
    print_stderr(format!("error: {problem}"));
    ExitCode::FAILURE
}

fn usage_error(problem: impl Display, command: &str) -> ExitCode {
    print_stderr(format!("error: {problem} (see {command} --help)"));
    ExitCode::from(USAGE_ERROR)
}

/// Writes one line to standard error.
fn print_stderr(message: impl Display) {
    // There is nowhere left to report a failure of this write.
    let _ = writeln!(io::stderr(), "cmak: {}", one_line(message));
}

/// Escapes what could end a line or steer a terminal.
fn one_line(text: impl Display) -> String {
    let mut line = String::new();
    for c in text.to_string().chars() {
        if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}
