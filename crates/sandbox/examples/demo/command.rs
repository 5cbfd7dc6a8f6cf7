//! The commands that control a running demo.

pub const HELP: &str = "\
usage: ./dev demo COMMAND

  status                    Show what runs, with its addresses and files
  env                       Print the same for a shell: eval \"$(./dev demo env)\"
  alerts                    List the messages that the demo's webhook has received

  stop broker ID...         Shut brokers of shop down cleanly
  kill broker ID...         End them with SIGKILL
  start broker ID...        Start them again on their data
  add broker                Start a new, empty broker
  log broker ID             Show the end of a broker's log

  fill disk                 Write to a new topic until broker 3's small disk is nearly full
  free disk                 Delete the topics that fill disk made

  stall group NAME          Make a group's consumers hang, while they keep their partitions
  resume group NAME         Let them go on
  stop group NAME           Make them leave the group
  start group NAME          Start them again

  stop cmak                 Shut cmak down cleanly; its data folder stays
  kill cmak                 End it with SIGKILL
  start cmak                Start the binary that is now at its path, on its config file
  log cmak                  Show the end of its log

A group is on shop, unless `on warehouse` follows its name.
Each command returns when it is done. To run a second demo, set CMAK_DEMO to a name in both of its terminals.";

#[derive(Debug, PartialEq, Eq)]
pub enum Command {
    Status,
    Env,
    Alerts,
    Brokers(ProcessAction, Vec<i32>),
    AddBroker,
    BrokerLog(i32),
    FillDisk,
    FreeDisk,
    Group { action: GroupAction, name: String, cluster: String },
    Cmak(ProcessAction),
    CmakLog,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessAction {
    Stop,
    Kill,
    Start,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupAction {
    Stall,
    Resume,
    Stop,
    Start,
}

impl Command {
    pub fn parse(words: &[String]) -> Result<Self, String> {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let command = match words.as_slice() {
            ["status"] => Some(Self::Status),
            ["env"] => Some(Self::Env),
            ["alerts"] => Some(Self::Alerts),
            ["add", "broker"] => Some(Self::AddBroker),
            ["log", "broker", id] => Some(Self::BrokerLog(broker_id(id)?)),
            [verb, "broker", ids @ ..] if !ids.is_empty() => {
                let ids = ids.iter().copied().map(broker_id).collect::<Result<Vec<_>, _>>()?;
                process_action(verb).map(|action| Self::Brokers(action, ids))
            }
            ["fill", "disk"] => Some(Self::FillDisk),
            ["free", "disk"] => Some(Self::FreeDisk),
            [verb, "group", name] => group_command(verb, name, "shop"),
            [verb, "group", name, "on", cluster] => group_command(verb, name, cluster),
            ["log", "cmak"] => Some(Self::CmakLog),
            [verb, "cmak"] => process_action(verb).map(Self::Cmak),
            _ => None,
        };
        command.ok_or_else(|| format!("`{}` is not a command", words.join(" ")))
    }
}

fn broker_id(word: &str) -> Result<i32, String> {
    word.parse().map_err(|_| format!("`{word}` is not a broker id, which is a number such as 2"))
}

fn process_action(verb: &str) -> Option<ProcessAction> {
    match verb {
        "stop" => Some(ProcessAction::Stop),
        "kill" => Some(ProcessAction::Kill),
        "start" => Some(ProcessAction::Start),
        _ => None,
    }
}

fn group_command(verb: &str, name: &str, cluster: &str) -> Option<Command> {
    let action = match verb {
        "stall" => GroupAction::Stall,
        "resume" => GroupAction::Resume,
        "stop" => GroupAction::Stop,
        "start" => GroupAction::Start,
        _ => return None,
    };
    Some(Command::Group { action, name: name.to_owned(), cluster: cluster.to_owned() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Command, String> {
        Command::parse(&line.split_whitespace().map(str::to_owned).collect::<Vec<_>>())
    }

    /// Each command of the help, with 2 for a broker's id or a group's name.
    fn listed() -> Vec<String> {
        let forms = HELP.lines().filter_map(|line| line.strip_prefix("  ")?.split("  ").next());
        forms.map(|form| form.replace("...", "").replace("ID", "2").replace("NAME", "2")).collect()
    }

    #[test]
    fn up_to_three_words_are_a_command_just_if_the_help_lists_them() {
        let listed = listed();
        let mut words: Vec<&str> = listed.iter().flat_map(|line| line.split(' ')).chain([""]).collect();
        words.sort_unstable();
        words.dedup();
        for first in &words {
            for second in &words {
                // Any word can be a group's name.
                for third in ["", "2"] {
                    let line = [*first, *second, third].join(" ").split_whitespace().collect::<Vec<_>>().join(" ");
                    assert_eq!(parse(&line).is_ok(), listed.contains(&line), "{line}");
                }
            }
        }
    }

    #[test]
    fn arguments_reach_the_command() {
        let group = |action, cluster: &str| Command::Group { action, name: "a".into(), cluster: cluster.into() };
        assert_eq!(parse("kill broker 1 3"), Ok(Command::Brokers(ProcessAction::Kill, vec![1, 3])));
        assert_eq!(parse("stall group a"), Ok(group(GroupAction::Stall, "shop")));
        assert_eq!(parse("start group a on warehouse"), Ok(group(GroupAction::Start, "warehouse")));
    }

    #[test]
    fn an_error_quotes_what_is_wrong() {
        for (line, quoted) in [
            ("stop broker two", "`two`"),
            ("stop broker 99999999999", "`99999999999`"),
            ("stop broker", "`stop broker`"),
            ("stop group a on", "`stop group a on`"),
        ] {
            assert!(parse(line).unwrap_err().starts_with(quoted), "{line}");
        }
    }
}
