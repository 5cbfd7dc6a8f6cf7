//! `cmak plan`, run as an operator runs it.

use std::fs;
use std::path::Path;
use std::process::Command;

const CURRENT: &str = "Topic: orders PartitionCount: 2 ReplicationFactor: 1 Configs:
 Topic: orders Partition: 0 Leader: 1 Replicas: 1 Isr: 1
 Topic: orders Partition: 1 Leader: 9 Replicas: 9 Isr: 9
";

/// The exit status, standard output and standard error.
fn plan(folder: &Path, args: &str) -> (i32, String, String) {
    fs::write(folder.join("now.txt"), CURRENT).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_cmak"));
    let output = command.current_dir(folder).arg("plan").args(args.split_whitespace()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn prints_the_plan_and_a_summary_and_writes_the_rollback_once() {
    let folder = tempfile::tempdir().unwrap();
    let args = "--current now.txt --brokers=1:a,2:b --rollback undo.json";
    let (status, json, summary) = plan(folder.path(), args);
    assert_eq!(status, 0, "{summary}");
    let expected =
        serde_json::json!({"version": 1, "partitions": [{"topic": "orders", "partition": 1, "replicas": [2]}]});
    assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap(), expected);
    assert!(summary.starts_with("Partitions changed: 1 of 2. Replica moves: 1 (size unknown)."), "{summary}");
    assert!(summary.contains("9       (not chosen)  1 -> 0    1 -> 0\n"), "{summary}");
    assert_eq!(fs::read_to_string(folder.path().join("undo.json")).unwrap(), json.replace("[2]", "[9]"));

    let (status, json, message) = plan(folder.path(), args);
    assert_eq!((status, &*json), (1, ""));
    assert!(message.contains("cannot write the rollback to undo.json"), "{message}");
}

#[test]
fn a_refusal_names_its_cause_and_prints_no_plan() {
    let folder = tempfile::tempdir().unwrap();
    for (args, expected, cause) in [
        ("--brokers 1", 2, "not provided: --current"),
        ("--current now.txt --brokers", 2, "a value is required for '--brokers"),
        ("--current now.txt --brokers 1,x", 2, "\"x\" in --brokers"),
        ("--current now.txt --brokers 0-2000000000", 2, "more than 2048"),
        ("--current now.txt --brokers 1 --force", 2, "unexpected argument '--force'"),
        ("--current now.txt --brokers 1 --goal balance-disk", 2, "needs --sizes"),
        ("--current now.txt --brokers 1-2 --replication-factor 3", 1, "needs 3 brokers"),
        ("--current now.txt --brokers 1 --goal balance-load", 2, "needs --load"),
        ("--current now.txt --brokers 1 --load now.txt", 1, "now.txt: found no load"),
        ("--current gone.txt --brokers 1", 1, "cannot read gone.txt"),
        ("--current now.txt --brokers 1 --sizes now.txt", 1, "now.txt: found no sizes"),
    ] {
        let (status, json, message) = plan(folder.path(), args);
        assert_eq!((status, &*json), (expected, ""), "{args}: {message}");
        assert!(message.contains(cause), "{args}: {message}");
    }
}

#[test]
fn balances_the_load_of_a_list_of_partitions() {
    let folder = tempfile::tempdir().unwrap();
    let entry = |partition, more: &str| {
        format!(
            r#"{{"topic":"orders","partition":{partition},{more}"bytes":100,"bytesInPerSecond":1500.5,"bytesOutPerSecond":0}}"#
        )
    };
    let page = |entry: String| format!("{{\"partitions\":[{entry}],\"page\":{{\"matching\":2}}}}\r\n");
    let run = |load: String, args: &str| {
        fs::write(folder.path().join("load.json"), format!("\u{feff}{load}")).unwrap();
        plan(folder.path(), &format!("--goal balance-load --load load.json {args}"))
    };
    let with_replicas = [0, 1].map(|partition| page(entry(partition, r#""replicas":[1,2],"#)));
    let (status, json, summary) = run(with_replicas.concat(), "--brokers 1-2");
    assert!(summary.starts_with("Partitions changed: 1 of 2. Replica moves: 0 (0 B)."), "{summary}");
    assert!(status == 0 && json.contains("[2,1]") && summary.contains("3.0 kB -> 1.5 kB"), "{json} {summary}");

    let without = [0, 1].map(|partition| page(entry(partition, "")));
    assert!(run(without.concat(), "--current now.txt --brokers 1-2").1.contains("[2]"));
    for (load, cause) in [
        (without.concat(), "orders-0 has no replicas, so --current is needed"),
        (with_replicas[0].clone(), "it has 1 of 2 partitions"),
        (with_replicas.concat().replace("1500.5", "null"), "those of orders-0 are not known"),
        (with_replicas.concat().replace("1500.5", "-1"), "orders-0 has a negative number"),
    ] {
        let (status, _, message) = run(load, "--brokers 1-2");
        assert!(status == 1 && message.contains(cause), "{message}");
    }
}
