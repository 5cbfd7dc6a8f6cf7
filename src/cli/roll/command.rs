//! The operator's command for one broker.

use std::process::Stdio;
use std::time::Duration;

use cmak_model::readable_duration;
use tokio::process::Command;
use tokio::time::timeout;

use super::server::Broker;

pub fn parse(template: &str) -> Result<String, &'static str> {
    let names_broker = template.contains("{id}") || template.contains("{host}");
    if names_broker {
        Ok(template.to_owned())
    } else {
        Err("it needs {id} or {host}, or it would do the same for every broker")
    }
}

/// A broker chooses the host that it advertises, so one that a shell or a command could take for more is refused.
pub fn fill_in(template: &str, broker: &Broker) -> Result<String, String> {
    let command = template.replace("{id}", &broker.id.to_string());
    if !command.contains("{host}") {
        return Ok(command);
    }
    let is_plain = |host: &&str| {
        !host.is_empty()
            && !host.starts_with('-')
            && host.chars().all(|c| c.is_ascii_alphanumeric() || "._:-".contains(c))
    };
    let host = broker.host.as_deref().filter(is_plain);
    let host = host.ok_or_else(|| format!("Broker {} has no plain host name to put in the command.", broker.id))?;
    Ok(command.replace("{host}", host))
}

pub async fn run(template: &str, broker: &Broker, limit: Duration) -> Result<(), String> {
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(fill_in(template, broker)?).env_remove("CMAK_TOKEN").stdin(Stdio::null()).kill_on_drop(true);
    let failure = match timeout(limit, shell.status()).await {
        Ok(Ok(status)) if status.success() => return Ok(()),
        Ok(Ok(status)) => format!("failed, with {status}"),
        Ok(Err(error)) => format!("could not be started: {error}"),
        Err(_) => format!("did not end within {}. What it has started may still run", readable_duration(limit)),
    };
    Err(format!("The command for broker {} {failure}.", broker.id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_host_reaches_the_shell() {
        let fill = |template, host: &str| {
            fill_in(template, &Broker { id: 7, host: Some(host.to_owned()), rack: None, controller: None, replicas: 0 })
        };
        assert_eq!(fill("ssh {host} restart {id}", "k-7.example.org").unwrap(), "ssh k-7.example.org restart 7");
        assert_eq!(fill("ssh {host}", "::1").unwrap(), "ssh ::1");
        for host in ["", "-oProxyCommand=x", "a;b", "a b", "$(a)", "a'b", "{id}"] {
            assert!(fill("ssh {host}", host).is_err(), "{host}");
            assert_eq!(fill("restart {id}", host).unwrap(), "restart 7");
        }
    }
}
