//! Mutations of what Kafka's tools print.

use cmak_fuzz::{Fuzzer, JSON};

use super::*;
use crate::TargetBroker;

const REASSIGNMENT: &str = r#"{"version":1,"partitions":[{"topic":"a","partition":0,"replicas":[1,2]},
{"topic":"b","partition":1,"replicas":[3],"log_dirs":["/d"]}]}"#;

/// Whatever is read can be written as JSON that reads back the same.
fn reads_back(file: &[u8]) -> bool {
    // It may refuse the file, but must not panic.
    let _ = read_current(file);
    let Ok(text) = cmak_model::decode_text(file) else { return false };
    let Ok(Assignment { partitions, .. }) = read_wanted(&text) else { return false };
    let json = write_json(partitions.iter().map(|entry| (&*entry.topic, entry.partition, &*entry.replicas)));
    assert_eq!(read_wanted(&json).map(|again| again.partitions), Ok(partitions));
    true
}

#[test]
fn reassignment_json() {
    let both = format!("Current partition replica assignment\n{REASSIGNMENT}\n\nProposed\n  {REASSIGNMENT}");
    Fuzzer::new(&[REASSIGNMENT, &both]).tokens(JSON).text(|text| reads_back(text.as_bytes()));
}

#[test]
fn described_topics() {
    let seeds = [
        "Topic:a\tPartitionCount:2\tReplicationFactor:2\tConfigs:x=1:2\n\
        \tTopic: a\tPartition: 0\tLeader: 1\tReplicas: 1,2\tIsr: 1,2\n\
        \tTopic: a\tPartition: 1\tLeader: none\tReplicas: 2,1\tIsr: \n",
        "\tTopic: b\tPartition: 0\tLeader: 1\tReplicas: 2,1\tIsr: 1\tAdding Replicas: 2\tRemoving Replicas: 1\r\n",
    ];
    let tokens =
        [":", ",", ",2", "\tTopic: a", "\tPartition: ", "\tMarkedForDeletion: true", "\x1b[1m", "\x1b[", "\n{"];
    Fuzzer::new(&seeds).tokens(&tokens).text(|text| reads_back(text.as_bytes()));
}

#[test]
fn files_in_utf_16() {
    let marked = format!("\u{feff}{REASSIGNMENT}");
    let encoded = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect::<Vec<_>>();
    Fuzzer::new(&[encoded(u16::to_le_bytes), encoded(u16::to_be_bytes)]).slow(4).bytes(reads_back);
}

#[test]
fn log_dir_sizes() {
    let seeds = [r#"Querying brokers
{"brokers":[{"broker":1,"logDirs":[{"partitions":[{"partition":"a-0","size":5,"isFuture":false},
{"partition":"c-0","size":18446744073709551615},{"partition":"c-1","size":7}]}]}]}"#];
    let partitions = read_current(REASSIGNMENT.as_bytes()).unwrap().partitions;
    Fuzzer::new(&seeds).tokens(JSON).text(|text| {
        let sizes = read_sizes(text.as_bytes());
        sizes.map(|sizes| sizes.apply(&mut partitions.clone(), &mut [TargetBroker::new(1, None)])).is_ok()
    });
}

#[test]
fn partition_loads() {
    let seeds = [
        r#"{"partitions":[{"topic":"a","partition":0,"bytes":5,"bytesInPerSecond":1.5,"bytesOutPerSecond":null}],
"page":{"matching":2}}
{"partitions":[{"topic":"c","partition":0,"replicas":[1],"bytes":1e30,"bytesInPerSecond":1e19,"bytesOutPerSecond":1}]}"#,
    ];
    let partitions = read_current(REASSIGNMENT.as_bytes()).unwrap().partitions;
    Fuzzer::new(&seeds).tokens(JSON).text(|text| {
        let loads = read_load(text.as_bytes());
        loads.and_then(|loads| loads.apply(&mut partitions.clone(), &mut [TargetBroker::new(1, None)])).is_ok()
    });
}
