//! `/metrics`, judged by promtool and by Kafka's own tools.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};

use sandbox::{cache_dir, wait_until};

use crate::story::Scene;
use crate::support::problem;

/// The names are kafka_exporter's, and its dashboards need them.
const LINT: [&str; 2] = [
    "kafka_consumergroup_current_offset_sum non-histogram and non-summary metrics should not have \"_sum\" suffix",
    "kafka_consumergroup_lag_sum non-histogram and non-summary metrics should not have \"_sum\" suffix",
];

/// Values by series.
type Samples = BTreeMap<String, f64>;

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
    for (name, topic) in topics {
        expect("topic_partitions", &format!(",topic=\"{name}\""), topic.partitions.len() as i64);
        for it in topic.partitions {
            let labels = format!(",topic=\"{name}\",partition=\"{}\"", it.id);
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
    ] {
        assert_eq!(all.get(series), Some(&value), "{series} in {all:#?}");
    }
    assert!(all[r#"cmak_consumergroup_lag_seconds{cluster="c",consumergroup="gone",topic="sound",type="KF"}"#] >= 2.0);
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
}

pub fn stale_data_is_left_out(scene: &Scene) {
    let all = scrape(scene, "");
    let is_ours = |it: &str| {
        ["cmak_poll_", "cmak_findings", "cmak_cluster_up", "cmak_build"].iter().any(|name| it.starts_with(name))
    };
    assert_eq!(all.keys().find(|series| !is_ours(series)), None);
    assert_eq!(all[r#"cmak_cluster_up{cluster="c"}"#], 0.0);
    assert_eq!(all[r#"cmak_findings{cluster="c",kind="unreachable",level="critical"}"#], 1.0);
    assert_eq!(all[r#"cmak_findings_judged{cluster="c",kind="offline"}"#], 0.0);
    assert_eq!(all.get(r#"cmak_findings{cluster="c",kind="offline",level="critical"}"#), None);
    assert_eq!(lint(scene), [""; 0]);
}

fn scrape(scene: &Scene, query: &str) -> Samples {
    let (reply, mut samples) = (scene.cmak.get(&format!("/metrics{query}")), Samples::new());
    assert_eq!((reply.status, reply.header("content-type")), (200, Some("text/plain; version=0.0.4; charset=utf-8")));
    for (series, value) in
        reply.text().lines().filter(|line| !line.starts_with('#')).map(|it| it.rsplit_once(' ').unwrap())
    {
        assert_eq!(samples.insert(series.to_owned(), value.parse().unwrap()), None, "{series} comes twice");
    }
    samples
}

/// All that promtool has to say. Text that it cannot parse is one of the things.
fn lint(scene: &Scene) -> Vec<String> {
    let unpacked = cache_dir().join("promtool/usr/bin/promtool");
    let mut promtool = Command::new(if unpacked.exists() { unpacked } else { "promtool".into() })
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
