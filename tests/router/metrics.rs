//! `/metrics` on states that real brokers are slow to reach.

use std::time::{Duration, SystemTime};

use cmak_model::{BrokerMetrics, BrokerProblem, CpuLoad, Meter, MeterKind, Meters, Metrics, Snapshot};
use sandbox::{Samples, samples};

use crate::fake_cluster::{FakeCluster, failing, just_read};
use crate::server::Server;

const MIN_ISR: &str = "min.insync.replicas";

fn scrape(snapshot: Snapshot, query: &str) -> Samples {
    samples(Server::showing(snapshot).get(&format!("/metrics{query}")).text())
}

fn value(all: &Samples, name: &str, labels: &str) -> Option<f64> {
    all.get(&format!("{name}{{cluster=\"local\",{labels}}}")).copied()
}

#[test]
fn min_isr_is_judged_as_the_leader_judges_it() {
    let kafka = FakeCluster::with_brokers(&[1, 2, 3])
        .topic("orders", "1:123:123 1:123:12 1:123:1 :4:4")
        .topic_config("orders", MIN_ISR, "2")
        .topic("lone", "1:1:1")
        .topic_config("lone", MIN_ISR, "2")
        .topic("unknown", "1:12:1")
        .topic_config("unknown", MIN_ISR, "");
    let all = scrape(kafka.snapshot(), "");
    for (topic, partition, expected) in [
        ("orders", 0, [Some(0.0), Some(0.0)]),
        ("orders", 1, [Some(1.0), Some(0.0)]),
        ("orders", 2, [Some(0.0), Some(1.0)]),
        ("orders", 3, [None, None]),
        // Min ISR is capped at the number of replicas.
        ("lone", 0, [Some(1.0), Some(0.0)]),
        ("unknown", 0, [None, None]),
    ] {
        let labels = format!("topic=\"{topic}\",partition=\"{partition}\"");
        let found = ["at", "under"].map(|it| value(&all, &format!("kafka_cluster_partition_{it}minisr"), &labels));
        assert_eq!(found, expected, "{labels}");
    }

    let coarse = scrape(kafka.snapshot(), "?partitions=false");
    assert_eq!(coarse.keys().find(|series| series.contains("minisr")), None);
    let short = |topic| value(&coarse, "cmak_topic_under_min_isr_partitions", &format!("topic=\"{topic}\""));
    assert_eq!(["orders", "lone", "unknown"].map(short), [Some(1.0), Some(0.0), None]);
}

#[test]
fn what_is_unknown_of_a_broker_has_no_sample() {
    // Broker 1 is sound, 2 is silent and has a failed disk, and 3 went down after its log dirs and JMX were read.
    let before = FakeCluster::with_brokers(&[1, 2, 3]).topic("orders", "1:123:123").snapshot();
    let mut snapshot = FakeCluster::with_brokers(&[1, 2]).topic("orders", "1:123:12").snapshot();
    let mut dirs = before.log_dirs.get().unwrap().clone();
    dirs.brokers.get_mut(&2).unwrap()[0].error = Some("the disk failed".into());
    snapshot.log_dirs = just_read(dirs);
    let silence = BrokerProblem { unanswered: true, ..BrokerProblem::new(Some(2), "no answer") };
    snapshot.offsets.freshness.problems = vec![silence];
    let read = BrokerMetrics {
        read_at: SystemTime::now(),
        took: Duration::ZERO,
        meters: Meters(vec![(MeterKind::BytesIn, Meter { one_minute: 12.5, ..Meter::default() })]),
        cpu: CpuLoad { process: Some(0.25), system: None },
        topics: Err("not read".into()),
    };
    let brokers = [(1, Ok(read.clone())), (2, Err("no answer".into())), (3, Ok(read))].into();
    snapshot.metrics = just_read(Metrics { brokers, ..Metrics::default() });

    let all = scrape(snapshot.clone(), "");
    for (name, expected) in [
        ("cmak_broker_up", [Some(1.0), Some(0.0), Some(0.0)]),
        ("cmak_broker_replicas", [Some(1.0); 3]),
        ("cmak_broker_leaders", [Some(1.0), Some(0.0), Some(0.0)]),
        ("cmak_broker_disk_bytes", [Some(1e6), None, None]),
        ("cmak_broker_bytes_in_per_second", [Some(12.5), None, None]),
        ("cmak_broker_bytes_out_per_second", [None; 3]),
        ("cmak_broker_process_cpu_ratio", [Some(0.25), None, None]),
        ("cmak_broker_system_cpu_ratio", [None; 3]),
        ("cmak_log_dir_up", [Some(1.0), Some(0.0), None]),
        ("cmak_log_dir_replica_bytes", [Some(1e6), None, None]),
        ("cmak_log_dir_total_bytes", [Some(1e9), None, None]),
        ("cmak_log_dir_usable_bytes", [Some(9e8), None, None]),
    ] {
        let path = if name.starts_with("cmak_log_dir") { ",path=\"/var/lib/kafka\"" } else { "" };
        assert_eq!([1, 2, 3].map(|id| value(&all, name, &format!("broker=\"{id}\"{path}"))), expected, "{name}");
    }

    let stale = scrape(failing(snapshot, "no broker answers"), "");
    assert_eq!(stale.keys().find(|series| series.contains("broker=")), None);
}
