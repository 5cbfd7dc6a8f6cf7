//! Partitions' rates, against what a producer and consumers really send and read.

use std::fs;
use std::sync::atomic::Ordering;

use sandbox::{Cluster, JmxPort, KAFKA_4, NewTopic, wait_until};
use serde_json::Value;

use crate::support::{Api, items};
use crate::traffic::{RECORDS_PER_SECOND, cmak, while_writing};

/// The bytes of a topic's first partition in the broker's log dir.
fn on_disk(kafka: &Cluster, topic: &str) -> f64 {
    let files = fs::read_dir(format!("{}/{topic}-0", kafka.log_dirs(1)[0])).unwrap().flatten();
    let segments = files.filter(|file| file.path().extension().is_some_and(|extension| extension == "log"));
    segments.filter_map(|file| file.metadata().ok()).map(|file| file.len() as f64).sum()
}

#[test]
fn rates_are_within_15_percent_with_compression_compaction_and_retention() {
    let jmx = [JmxPort::plain()];
    let kafka = Cluster::kraft(KAFKA_4)
        .jmx(1, &[&jmx[0]])
        .property("log.cleaner.enable", true)
        .property("log.cleaner.backoff.ms", 500)
        .property("log.retention.check.interval.ms", 500)
        .property("log.initial.task.delay.ms", 500)
        .start();
    let short = |name| NewTopic::new(name, 1, 1).config("segment.ms", "2000");
    kafka.create_topics([
        NewTopic::new("plain", 2, 1),
        short("compacted").config("cleanup.policy", "compact").config("min.cleanable.dirty.ratio", "0.01"),
        short("trimmed").config("retention.ms", "3000"),
    ]);
    let member = |group, topic, commits: bool| {
        let member = kafka.member(group, &[topic]).property("auto.commit.interval.ms", "200");
        member.property("enable.auto.commit", &commits.to_string()).join()
    };
    let _members = [
        member("a", "plain", true),
        member("b", "plain", true),
        member("c", "compacted", true),
        member("d", "trimmed", false),
    ];

    while_writing(&kafka, &[("plain", 0), ("compacted", 0), ("trimmed", 0)], |sent| {
        let mut instances = [cmak(&kafka, &[]), cmak(&kafka, &jmx)];
        wait_until("compaction and retention to have shrunk the logs", || {
            let sizes = ["plain", "compacted", "trimmed"].map(|topic| on_disk(&kafka, topic));
            if sizes[0] > 3.0 * sizes[1].max(sizes[2]) { Ok(()) } else { Err(format!("{sizes:?}")) }
        });
        let rate = on_disk(&kafka, "plain") / sent.load(Ordering::SeqCst) as f64 * RECORDS_PER_SECOND as f64;
        assert!((90_000.0..130_000.0).contains(&rate), "records of 2,000 bytes were not halved: {rate}");

        // Bytes in and out as multiples of the rate. Only JMX sees the consumer that commits nothing.
        let expected = |sees_all: bool| [[1.0, 1.0], [1.0, 2.0], [0.0, 0.0], [1.0, f64::from(u8::from(sees_all))]];
        let matches = |list: &Value, has_jmx: bool| {
            let ours = items(&list["partitions"]).iter().filter(|row| row["topic"] != "__consumer_offsets");
            let is_near = |found: &Value, times: f64| {
                found.as_f64().is_some_and(|it| (it - times * rate).abs() <= 0.15 * times * rate)
            };
            let is_right = |&(row, [written, read]): &(&Value, [f64; 2])| {
                row["fromJmx"] == has_jmx
                    && is_near(&row["bytesInPerSecond"], written)
                    && is_near(&row["bytesOutPerSecond"], read)
            };
            ours.zip(expected(has_jmx)).filter(is_right).count() == 4
        };
        for (cmak, has_jmx) in instances.iter().zip([false, true]) {
            let list = Api::cluster(cmak, "c").wait_for("/partitions?size=200", |list| matches(list, has_jmx));
            let ours = items(&list["partitions"]).iter().filter(|row| row["topic"] != "__consumer_offsets");
            ours.for_each(|row| println!("against {rate:.0}: {row}"));
        }

        // No second poll comes after this restart, so any rate is one that was stored.
        instances[0].terminate();
        instances[0].restart_with("cmak.poll.log-dirs", "1h");
        Api::cluster(&instances[0], "c").wait_for("/partitions?q=plain", |list| {
            list["partitions"][0]["bytesInPerSecond"].as_f64() > Some(rate / 2.0)
        });
    });
}
