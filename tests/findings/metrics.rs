//! `/metrics`, judged by promtool and by Kafka's own tools.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::Stdio;

use sandbox::{Samples, promtool, samples, wait_for_equal, wait_until};

use crate::story::{Scene, volume};
use crate::support::problem;

/// The names are kafka_exporter's, and its dashboards need them.
const LINT: [&str; 2] = [
    "kafka_consumergroup_current_offset_sum non-histogram and non-summary metrics should not have \"_sum\" suffix",
    "kafka_consumergroup_lag_sum non-histogram and non-summary metrics should not have \"_sum\" suffix",
];

pub fn figures_are_kafkas(scene: &Scene) {
    let (tools, mut expected) = (scene.kafka.tools(), Samples::new());
    let mut expect = |name: &str, labels: &str, value: i64| {
        expected.insert(format!("kafka_{name}{{cluster=\"c\"{labels}}}"), value as f64);
    };
    expect("brokers", "", 3);
    for id in 1..=3 {
        expect("broker_info", &format!(",id=\"{id}\",address=\"{}\"", scene.kafka.address(id)), 1);
    }
    let (topics, ends, starts, groups) = std::thread::scope(|scope| {
        let (ends, starts) = (scope.spawn(|| tools.end_offsets()), scope.spawn(|| tools.start_offsets()));
        (tools.describe_topics(), ends.join().unwrap(), starts.join().unwrap(), tools.offsets_of_group("gone"))
    });
    let at_min_isr = listed_by_kafka(scene, "at");
    assert!(at_min_isr.contains(",topic=\"pair\",partition=\"0\""), "{at_min_isr:?}");
    for (name, topic) in topics {
        expect("topic_partitions", &format!(",topic=\"{name}\""), topic.partitions.len() as i64);
        for it in topic.partitions {
            let labels = format!(",topic=\"{name}\",partition=\"{}\"", it.id);
            expect("cluster_partition_atminisr", &labels, at_min_isr.contains(&labels).into());
            expect("cluster_partition_underminisr", &labels, 0);
            let mut expect = |figure: &str, value| expect(&format!("topic_partition_{figure}"), &labels, value);
            expect("leader", it.leader.unwrap().into());
            expect("replicas", it.replicas.len() as i64);
            expect("in_sync_replica", it.isr.len() as i64);
            expect("leader_is_preferred", (it.leader == Some(it.replicas[0])).into());
            expect("under_replicated_partition", (it.isr.len() < it.replicas.len()).into());
            expect("current_offset", ends[&(name.clone(), it.id)]);
            expect("oldest_offset", starts[&(name.clone(), it.id)]);
        }
    }
    for row in &groups {
        let labels = format!(",consumergroup=\"gone\",topic=\"{}\"", row.topic);
        let of_topic = || groups.iter().filter(|it| it.topic == row.topic);
        expect("consumergroup_current_offset_sum", &labels, of_topic().filter_map(|it| it.committed).sum());
        expect("consumergroup_lag_sum", &labels, of_topic().filter_map(|it| it.lag).sum());
        let labels = format!("{labels},partition=\"{}\"", row.partition);
        expect("consumergroup_current_offset", &labels, row.committed.unwrap());
        expect("consumergroup_lag", &labels, row.lag.unwrap());
    }
    expect("consumergroup_members", ",consumergroup=\"gone\"", 0);
    assert_eq!(groups.len(), 4);
    wait_until("the exporter's families to be Kafka's figures, and no more", || {
        let mut ours = scrape(scene, "");
        ours.retain(|series, _| series.starts_with("kafka_") && !series.contains("odd"));
        let missing: Vec<_> = expected.iter().filter(|(series, value)| ours.get(*series) != Some(value)).collect();
        let extra: Vec<_> = ours.keys().filter(|series| !expected.contains_key(*series)).collect();
        (ours == expected).then_some(()).ok_or(format!("missing {missing:?}, extra {extra:?}"))
    });

    disks_are_kafkas(scene);

    let all = scrape(scene, "?cluster=c&cluster=c");
    for (series, value) in [
        (r#"kafka_consumergroup_lag_sum{cluster="c",consumergroup="odd \"<b>\\\né",topic="sound"}"#, 0.0),
        (r#"cmak_consumergroup_effective_lag{cluster="c",consumergroup="gone",topic="sound",type="KF"}"#, 20.0),
        (r#"cmak_consumergroup_verdict{cluster="c",consumergroup="gone",type="KF",verdict="stopped"}"#, 1.0),
        (r#"cmak_topic_end_offsets{cluster="c",topic="sound"}"#, 42.0),
        (r#"cmak_findings{cluster="c",kind="single-replica",level="warning"}"#, 3.0),
        (r#"cmak_findings{cluster="c",kind="offline",level="critical"}"#, 0.0),
        (r#"cmak_poll_up{cluster="c",source="topic-configs"}"#, 1.0),
        (r#"cmak_cluster_up{cluster="c"}"#, 1.0),
        (r#"cmak_broker_up{cluster="c",broker="2"}"#, 1.0),
        (r#"cmak_plan_active{cluster="c"}"#, 0.0),
    ] {
        assert_eq!(all.get(series), Some(&value), "{series} in {all:#?}");
    }
    assert!(all[r#"cmak_consumergroup_lag_seconds{cluster="c",consumergroup="gone",topic="sound",type="KF"}"#] >= 2.0);
    assert_eq!(
        all.keys().find(|series| series.contains("_per_second") || series.contains("_cpu_")),
        None,
        "JMX is off"
    );
    let coarse = scrape(scene, "?partitions=false");
    assert!(coarse.keys().all(|series| !series.contains("partition=")));
    assert!(
        all.keys()
            .filter(|it| it.starts_with("kafka_") && !it.contains("partition="))
            .all(|it| coarse.contains_key(it))
    );
    assert_eq!(lint(scene), LINT);
    problem(&scene.cmak.get("/metrics?cluster=other"), 404, "unknown-cluster");
    assert!(problem(&scene.cmak.get("/metrics?partitions=no"), 400, "invalid").contains("true or false"));
    assert!(problem(&scene.cmak.get("/metrics?topic=t"), 400, "invalid").contains("no such parameter"));
}

fn disks_are_kafkas(scene: &Scene) {
    let dirs = scene.kafka.tools().log_dirs();
    assert_eq!(dirs.len(), 3);
    for dir in dirs {
        let of_broker = format!("cluster=\"c\",broker=\"{}\"", dir.broker);
        let of_dir = |figure| format!("cmak_log_dir_{figure}_bytes{{{of_broker},path=\"{}\"}}", dir.path);
        let bytes = dir.replicas.iter().map(|replica| replica.bytes).sum::<u64>() as f64;
        for series in [format!("cmak_broker_disk_bytes{{{of_broker}}}"), of_dir("replica")] {
            wait_for_equal(&series, Some(bytes), || scrape(scene, "").get(&series).copied());
        }
        wait_until("the volume's figures to be those of df", || {
            let (all, (size, used)) = (scrape(scene, ""), volume(&dir.path));
            let [total, usable] = ["total", "usable"].map(|figure| all[&of_dir(figure)] as i64 / 1024);
            // Other tests write to the volume meanwhile.
            let is_close = (total - size).abs() <= 1 && (total - usable - used).abs() <= size / 50;
            is_close.then_some(()).ok_or((total, usable, size, used))
        });
    }
}

/// The labels of the partitions with a leader that `kafka-topics` lists as `at` or `under` min ISR.
fn listed_by_kafka(scene: &Scene, relation: &str) -> BTreeSet<String> {
    let option = format!("--{relation}-min-isr-partitions");
    let output = scene.kafka.tools().run("org.apache.kafka.tools.TopicCommand", &["--describe", &option]);
    let labels = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["Topic:", topic, "Partition:", id, "Leader:", leader, ..] if leader != "none" => {
            Some(format!(",topic=\"{topic}\",partition=\"{id}\""))
        }
        _ => None,
    };
    output.lines().filter_map(labels).collect()
}

pub fn unknowns_are_left_out(scene: &Scene) {
    let lost = format!("topic=\"single\",partition=\"{}\"", scene.victim() - 1);
    let expected = ["in_sync_replica", "leader_is_preferred", "replicas", "under_replicated_partition"];
    wait_until("a partition with no leader to have neither a leader, nor offsets, nor a lag", || {
        let all = scrape(scene, "");
        let left = all.keys().filter(|it| it.contains(&lost) && !it.starts_with("kafka_consumergroup_current_offset"));
        let left: Vec<_> =
            left.filter_map(|it| it.trim_start_matches("kafka_topic_partition_").split('{').next()).collect();
        let has_sum = all.keys().any(|it| it.starts_with("kafka_consumergroup_lag_sum") && it.contains("\"single\""));
        (left == expected && !has_sum && all.values().all(|&value| value >= 0.0))
            .then_some(())
            .ok_or(format!("{left:?}"))
    });

    for relation in ["at", "under"] {
        let listed = listed_by_kafka(scene, relation);
        assert!(!listed.is_empty(), "no partition is {relation} min ISR");
        let start = format!("kafka_cluster_partition_{relation}minisr{{cluster=\"c\"");
        wait_for_equal(&start, listed, || {
            let ones = scrape(scene, "").into_iter().filter(|&(_, value)| value == 1.0);
            let labels = ones.filter_map(|(it, _)| Some(it.strip_prefix(&start)?.strip_suffix('}')?.to_owned()));
            labels.collect::<BTreeSet<_>>()
        });
    }
    let (all, of_victim) = (scrape(scene, ""), format!("{{cluster=\"c\",broker=\"{}\"", scene.victim()));
    let left: Vec<_> = all.keys().filter_map(|series| Some(series.split_once(&of_victim)?.0)).collect();
    assert_eq!(left, ["cmak_broker_leaders", "cmak_broker_replicas", "cmak_broker_up"]);
    assert_eq!(all[&format!("cmak_broker_up{of_victim}}}")], 0.0);
}

pub fn stale_data_is_left_out(scene: &Scene) {
    let all = scrape(scene, "");
    let is_ours = |it: &str| {
        let ours = ["cmak_poll_", "cmak_findings", "cmak_cluster_up", "cmak_build", "cmak_plan_active"];
        ours.iter().any(|name| it.starts_with(name))
    };
    assert_eq!(all.keys().find(|series| !is_ours(series)), None);
    assert_eq!(all[r#"cmak_cluster_up{cluster="c"}"#], 0.0);
    assert_eq!(all[r#"cmak_findings{cluster="c",kind="unreachable",level="critical"}"#], 1.0);
    assert_eq!(all[r#"cmak_findings_judged{cluster="c",kind="offline"}"#], 0.0);
    assert_eq!(all.get(r#"cmak_findings{cluster="c",kind="offline",level="critical"}"#), None);
    assert_eq!(lint(scene), [""; 0]);
}

fn scrape(scene: &Scene, query: &str) -> Samples {
    let reply = scene.cmak.get(&format!("/metrics{query}"));
    assert_eq!((reply.status, reply.header("content-type")), (200, Some("text/plain; version=0.0.4; charset=utf-8")));
    samples(reply.text())
}

/// All that promtool has to say. Text that it cannot parse is one of the things.
fn lint(scene: &Scene) -> Vec<String> {
    let mut promtool = promtool()
        .args(["check", "metrics"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("promtool is missing; ./dev test fetches it");
    promtool.stdin.take().unwrap().write_all(scene.cmak.get("/metrics").text().as_bytes()).unwrap();
    let output = promtool.wait_with_output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.success(), said.trim().is_empty(), "{said}");
    said.lines().filter(|line| !line.is_empty()).map(str::to_owned).collect()
}
