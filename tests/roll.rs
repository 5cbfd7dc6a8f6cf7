//! `cmak roll` on three nodes that are all brokers and voters, while a producer writes with `acks=all`.
//!
//! The operator's command leaves a file for the test, which restarts that broker and answers with an exit status.

#[allow(dead_code, unused_imports, unused_macros)]
#[path = "kafka/support.rs"]
mod support;

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use sandbox::{Cluster, Cmak, KAFKA_4, NewTopic, wait_for_equal, wait_until};
use serde_json::json;
use support::{Api, column, items, problem};

const COMMAND: &str =
    "echo {id} > new; mv new asked; until [ -f answer ]; do sleep 0.1; done; s=$(cat answer); rm answer; exit $s";

fn roll(cmak: &Cmak, folder: &Path, more: &[&str]) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cmak"));
    command.current_dir(folder).args(["roll", "--url", cmak.url(), "--cluster", "c"]).args(more);
    command.env("NO_PROXY", "*").stderr(Stdio::piped()).spawn().unwrap()
}

/// The exit status and standard error.
fn outcome(mut child: Child) -> (i32, String) {
    wait_until("the command to end", || child.try_wait().unwrap().ok_or("it runs"));
    let output = child.wait_with_output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

/// The broker that the command was run for.
fn asked(folder: &Path) -> i32 {
    let id = wait_until("the command to run", || {
        fs::read_to_string(folder.join("asked")).map_err(|error| error.to_string())
    });
    fs::remove_file(folder.join("asked")).unwrap();
    id.trim().parse().unwrap()
}

fn answer(folder: &Path, status: &str) {
    fs::write(folder.join("status"), status).unwrap();
    fs::rename(folder.join("status"), folder.join("answer")).unwrap();
}

#[test]
fn every_node_is_restarted_once_with_no_failed_write_and_no_alert() {
    let kafka = Cluster::kraft(KAFKA_4).brokers(3).every_broker_votes().start();
    kafka.create_topics([
        NewTopic::new("t", 6, 3).config("min.insync.replicas", "2"),
        NewTopic::assigned("single", &[&[2]]),
    ]);
    let cmak = support::cmak().flag("cmak.clusters.c.bootstrap-servers", kafka.bootstrap_servers()).all_features();
    let cmak = cmak
        .flag("cmak.alerts.webhooks.none.url", format!("http://127.0.0.1:{}/", sandbox::Port::reserve().number()))
        .start();
    let api = Api::cluster(&cmak, "c");
    api.wait_until_read();
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path();
    let leaders = || (0..6).map(|partition| kafka.partition_state("t", partition).leader).collect::<Vec<_>>();
    let leaders_before = leaders();

    let (status, log) = outcome(roll(&cmak, folder, &["--exec", COMMAND]));
    assert!(status == 1 && log.contains("single-0") && log.contains("Nothing was restarted"), "{log}");
    kafka.delete_topic("single");
    api.wait_for("/topics", |list| items(&list["topics"]).len() == 1);

    let writer = kafka.keep_writing("t", "during");
    let controller = api.get("/brokers");
    let controller =
        items(&controller["brokers"]).iter().find(|broker| broker["controller"] == true).unwrap()["id"].clone();
    let mut restarted = Vec::new();
    let mut restart = |ends_early: bool| {
        let id = asked(folder);
        assert!(!leaders().contains(&Some(id)), "broker {id} was not demoted");
        assert!((0..6).all(|partition| kafka.partition_state("t", partition).isr.len() == 3));
        let silences = Api::root(&cmak).get("/alerts/silences");
        assert_eq!(column(&silences["silences"], "subject"), json!([format!("broker:{id}")]));
        if ends_early {
            answer(folder, "0");
        }
        kafka.shut_down(id);
        kafka.restart(id);
        if !ends_early {
            answer(folder, "0");
        }
        restarted.push(id);
    };

    let first = roll(&cmak, folder, &["--exec", COMMAND]);
    restart(true);
    let failing = asked(folder);
    let (status, log) = outcome(roll(&cmak, folder, &["--exec", COMMAND]));
    assert!(status == 1 && log.contains("A rolling restart is running, with 1 of 3"), "{log}");
    assert!(cmak.get("/clusters/c").text().contains("1 of 3 brokers done"));
    answer(folder, "3");
    let (status, log) = outcome(first);
    assert!(
        status == 1 && log.contains(&format!("The command for broker {failing} failed, with exit status: 3")),
        "{log}"
    );
    assert!(!log.contains("not seen to go down"), "{log}");
    assert_eq!(Api::root(&cmak).get("/alerts/silences")["silences"], json!([]));
    let plan = api.send("POST", "/plans", json!({"replicationFactor": 2}));
    assert!(
        problem(&api.try_send("POST", &format!("/plans/{}/run", plan["id"]), json!({})), 409, "conflict")
            .contains("is stopped")
    );

    let resumed = roll(&cmak, folder, &["--exec", COMMAND, "--resume"]);
    restart(false);
    restart(false);
    let (status, log) = outcome(resumed);
    assert_eq!(status, 0, "{log}");
    println!("{log}");
    assert_eq!((restarted[1], &json!(restarted[2])), (failing, &controller));
    restarted.sort_unstable();
    assert_eq!(restarted, [1, 2, 3]);
    assert_eq!(api.get("/roll")["state"], "done");
    wait_for_equal("the leaders", leaders_before, leaders);

    let written = writer.finish();
    assert!(!written.is_empty() && written.is_subset(&kafka.read_keys("t", 6)));
    let setup = Api::root(&cmak).get("/alerts/setup");
    assert_eq!(support::pick(&setup["webhooks"][0], &["waiting", "delivered"]), json!([0, 0]), "{setup}");
}
