//! `cmak plan`: plans a reassignment offline, from the files of Kafka's own tools.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::ExitCode;

use cmak_model::readable_bytes;
use cmak_planner::formats::{Assignment, MAX_FILE_BYTES, read_current, read_load, read_sizes};
use cmak_planner::{MAX_BROKERS, PlanGoal, ReassignmentPlan, TargetBroker, plan};

use super::{fail, one_line, print, usage_error};

/// Plans a reassignment with the fewest moves. Prints Kafka's reassignment JSON for the partitions that change, and a
/// summary on standard error. It does not connect to Kafka.
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct PlanArgs {
    /// Reassignment JSON, or the output of kafka-topics --describe; - reads standard input
    #[arg(long, value_name = "FILE", required_unless_present = "load")]
    current: Option<String>,
    /// The brokers to use, each ID or ID:RACK, as in 1:a,2:b,3:c or 1-6. Brokers that are left out are drained
    #[arg(long, value_name = "LIST", value_parser = parse_brokers)]
    brokers: BrokerList,
    /// Give every partition N replicas
    #[arg(long, value_name = "N")]
    replication_factor: Option<usize>,
    /// What to plan for
    #[arg(long, value_enum, default_value_t = GoalName::Rebalance)]
    goal: GoalName,
    /// The output of kafka-log-dirs --describe, to move the fewest bytes
    #[arg(long, value_name = "FILE")]
    sizes: Option<String>,
    /// The JSON of cmak's list of partitions, with their sizes and traffic. With replicas, it can stand for --current
    #[arg(long, value_name = "FILE", conflicts_with = "sizes")]
    load: Option<String>,
    /// Write the JSON that undoes the plan to this new file
    #[arg(long, value_name = "FILE")]
    rollback: Option<String>,
}

/// Clap would take a field that is written as `Vec` for an option that repeats.
type BrokerList = Vec<TargetBroker>;

#[derive(Clone, Copy, clap::ValueEnum)]
enum GoalName {
    Rebalance,
    DrainOnly,
    LeadersOnly,
    BalanceDisk,
    BalanceLoad,
}

impl PlanArgs {
    fn goal(&self) -> Result<PlanGoal, &'static str> {
        match self.goal {
            GoalName::Rebalance => Ok(PlanGoal::Rebalance { replication_factor: self.replication_factor }),
            _ if self.replication_factor.is_some() => Err("--replication-factor works only with --goal rebalance"),
            GoalName::DrainOnly => Ok(PlanGoal::DrainOnly),
            GoalName::LeadersOnly => Ok(PlanGoal::LeadersOnly),
            GoalName::BalanceDisk if self.sizes.is_none() && self.load.is_none() => {
                Err("--goal balance-disk needs --sizes FILE or --load FILE")
            }
            GoalName::BalanceDisk => Ok(PlanGoal::BALANCE_DISK),
            GoalName::BalanceLoad if self.load.is_none() => Err("--goal balance-load needs --load FILE"),
            GoalName::BalanceLoad => Ok(PlanGoal::BALANCE_LOAD),
        }
    }
}

pub fn run(args: PlanArgs) -> ExitCode {
    let goal = match args.goal() {
        Ok(goal) => goal,
        Err(problem) => return usage_error(problem, "cmak plan"),
    };
    match execute(args, goal) {
        Ok((json, summary)) => {
            let status = print(&json);
            // There is nowhere left to report a failure of this write.
            let _ = io::stderr().write_all(summary.as_bytes());
            status
        }
        Err(problem) => fail(problem),
    }
}

fn parse_brokers(list: &str) -> Result<Vec<TargetBroker>, String> {
    let mut brokers = Vec::new();
    for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
        let (ids, rack) = item.split_once(':').map_or((item, None), |(ids, rack)| (ids, Some(rack.trim())));
        let (first, last) = ids.split_once('-').unwrap_or((ids, ids));
        match (first.trim().parse::<i32>(), last.trim().parse::<i32>()) {
            (Ok(first), Ok(last)) if first <= last && rack != Some("") => {
                brokers.extend((first..=last).take(MAX_BROKERS + 1).map(|id| TargetBroker::new(id, rack)));
            }
            _ => return Err(format!("{item:?} in --brokers is not ID or ID:RACK")),
        }
        if brokers.len() > MAX_BROKERS {
            return Err(format!("--brokers names more than {MAX_BROKERS} brokers"));
        }
    }
    Ok(brokers)
}

/// Returns the plan's JSON and its summary.
fn execute(mut args: PlanArgs, goal: PlanGoal) -> Result<(String, String), String> {
    let mut current = Assignment::default();
    if let Some(path) = &args.current {
        current = read_current(&read(path)?).map_err(|error| format!("{path}: {error}"))?;
    }
    if let Some(path) = &args.load {
        let applied = read_load(&read(path)?).and_then(|loads| match args.current {
            Some(_) => loads.apply(&mut current.partitions, &mut args.brokers),
            None => loads.into_partitions().map(|partitions| current.partitions = partitions),
        });
        applied.map_err(|error| format!("{path}: {error}"))?;
    }
    if let Some(path) = &args.sizes {
        let sizes = read_sizes(&read(path)?).map_err(|error| format!("{path}: {error}"))?;
        sizes.apply(&mut current.partitions, &mut args.brokers);
        if let Some(unknown) = current.partitions.iter().find(|partition| partition.bytes.is_none()) {
            current.notes.push(format!("Some partitions have no size in {path}, such as {}.", unknown.name()));
        }
    }
    let plan = plan(&current.partitions, &args.brokers, goal).map_err(|error| error.to_string())?;
    if let Some(path) = &args.rollback {
        // An existing file may be the only way back from an earlier plan.
        let written = File::create_new(path).and_then(|mut file| writeln!(file, "{}", plan.rollback_json()));
        written.map_err(|error| format!("cannot write the rollback to {path}: {error}"))?;
    }
    let mut lines = vec![headline(&plan, current.partitions.len()), String::new()];
    let columns = if args.load.is_some() { 7 } else { 4 + usize::from(args.sizes.is_some()) };
    lines.extend(table(&plan, columns));
    lines.extend(current.notes.iter().map(|note| format!("Note: {note}")));
    lines.extend(plan.warnings.iter().map(|warning| format!("Warning: {warning}")));
    Ok((plan.reassignment_json() + "\n", lines.iter().map(|line| one_line(line) + "\n").collect()))
}

/// Reads just past the limit, so that the reader can refuse a larger file.
fn read(path: &str) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let limit = MAX_FILE_BYTES as u64 + 1;
    let read = match path {
        "-" => io::stdin().take(limit).read_to_end(&mut bytes),
        _ => File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)),
    };
    read.map(|_| bytes).map_err(|error| format!("cannot read {path}: {error}"))
}

fn headline(plan: &ReassignmentPlan, partitions: usize) -> String {
    if plan.is_empty() {
        return format!("Nothing to change. Partitions read: {partitions}.");
    }
    let bytes = plan.bytes.map_or_else(|| "size unknown".to_owned(), readable_bytes);
    format!(
        "Partitions changed: {} of {partitions}. Replica moves: {} ({bytes}). New preferred leaders: {}.",
        plan.changes.len(),
        plan.moves,
        plan.leader_changes
    )
}

fn table(plan: &ReassignmentPlan, columns: usize) -> Vec<String> {
    let mut rows = vec![["Broker", "Rack", "Replicas", "Leaders", "Size", "In/s", "Out/s"].map(str::to_owned)];
    let bytes = |before: u64, after: u64| format!("{} -> {}", readable_bytes(before), readable_bytes(after));
    rows.extend(plan.brokers.iter().map(|broker| {
        let before = broker.before;
        let after = broker.after;
        [
            broker.id.to_string(),
            broker.rack.as_deref().unwrap_or(if broker.chosen { "-" } else { "(not chosen)" }).to_owned(),
            format!("{} -> {}", before.replicas, after.replicas),
            format!("{} -> {}", before.leaders, after.leaders),
            bytes(before.bytes, after.bytes),
            bytes(before.bytes_in, after.bytes_in),
            bytes(before.bytes_out, after.bytes_out),
        ]
    }));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..columns).map(width).collect();
    let padded = |(cell, &width): (&String, &usize)| format!("{cell}{}  ", " ".repeat(width - cell.chars().count()));
    rows.iter().map(|row| row.iter().zip(&widths).map(padded).collect::<String>().trim_end().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use cmak_fuzz::Fuzzer;

    use super::*;
    use crate::cli::{Command, CommandLine};

    #[test]
    fn fuzz_options() {
        let seeds =
            ["--current=a --brokers 1:a,2-6:b --replication-factor 3", "--brokers=1 --current - --goal drain-only"];
        Fuzzer::new(&seeds).tokens(&[",", ":", "-", "=", " --sizes "]).slow(4).text(|text| {
            let line = CommandLine::try_parse_from(["plan"].into_iter().chain(text.split(' ')));
            let Ok(CommandLine { command: Some(Command::Plan(args)) }) = line else { return false };
            assert!(args.brokers.len() <= MAX_BROKERS);
            args.goal().is_ok()
        });
    }
}
