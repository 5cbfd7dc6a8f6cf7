//! `/metrics`, the Grafana dashboard and the alerting rules, on a real Prometheus.

use sandbox::{Cluster, Cmak, Monitoring, NewTopic, samples, wait_for_equal, wait_until};
use serde_json::{Value, json};

use crate::judge::number;
use crate::scene::{self, metrics, with_jmx};
use crate::support::Api;

/// At this rate the plan outlasts the test.
const THROTTLE: u32 = 200_000;
const NO_FAULT: [&str; 0] = [];

/// It needs two brokers that register their JMX ports, and the topic `t` with a partition on each. It kills broker 2.
pub fn every_query_works(kafka: &Cluster) {
    kafka.create_topic(NewTopic::assigned("moved", &[&[1]]));
    let (producer, record) = (kafka.producer(), vec![b'x'; 100_000]);
    (0..300).for_each(|_| producer.send("moved", Some(0), b"key", &record));
    producer.flush();
    kafka.commit("behind", &[("t", 0, 100), ("t", 1, 10)]);
    let builder = with_jmx(scene::cmak(), "c", &[]).flag("cmak.clusters.c.zk-hosts", kafka.zk_hosts());
    let cmak = builder.flag("cmak.lag.window", "2s").start();
    let (api, monitoring) = (Api::cluster(&cmak, "c"), Monitoring::start(cmak.url()));
    api.wait_until_read();
    api.send("POST", "/topics/t/purge", json!({"offsets": {"0": 50}, "confirm": "t"}));
    kafka.commit("overtaken", &[("t", 0, 1)]);
    let writer = kafka.keep_writing("t", "steady");
    // The plan's time left may be known only in its first seconds, so scraping must have begun.
    wait_for_equal("the brokers that are up", Some(2.0), || monitoring.stat("Brokers up", "c"));
    assert_eq!(sample(&cmak, "cmak_plan_active", ""), Some(0.0));
    let plan = start_plan(&api);

    wait_for_equal("the panels' faults", NO_FAULT, || monitoring.panel_faults());
    plan_figures_are_the_apis(&cmak, &plan);
    (1..=2).for_each(|broker| rates_are_the_apis(&cmak, broker));
    let partitions: usize = kafka.tools().describe_topics().values().map(|topic| topic.partitions.len()).sum();
    wait_for_equal("the partitions", Some(partitions as f64), || monitoring.stat("Partitions", "c"));
    wait_for_equal("the offline partitions", Some(0.0), || monitoring.stat("Offline", "c"));
    wait_for_equal("the alerts about brokers", json!([]), || brokers_down(&monitoring));
    writer.finish();

    kafka.kill(2);
    let alert = json!({"alertname": "KafkaBrokerDown", "severity": "warning", "cluster": "c", "broker": "2"});
    wait_for_equal("the alerts about brokers", json!([alert]), || brokers_down(&monitoring));
    wait_for_equal("the brokers down and the partitions offline", [Some(1.0); 2], || {
        ["Brokers down", "Offline"].map(|panel| monitoring.stat(panel, "c"))
    });
    assert_eq!(sample(&cmak, "cmak_broker_bytes_in_per_second", ",broker=\"2\""), None);
    wait_for_equal("the rules' faults", NO_FAULT, || monitoring.rule_faults());
    wait_for_equal("the unknown metrics and labels", NO_FAULT, || monitoring.name_faults());
}

fn start_plan(api: &Api) -> Value {
    let assignment = json!({"version": 1, "partitions": [{"topic": "moved", "partition": 0, "replicas": [2]}]});
    let plan = api.send("POST", "/plans", json!({"assignment": assignment}));
    api.send("POST", &format!("/plans/{}/run", plan["id"]), json!({"throttleBytesPerSecond": THROTTLE}));
    plan
}

fn plan_figures_are_the_apis(cmak: &Cmak, plan: &Value) {
    let ours = |name, labels: &str| sample(cmak, name, &format!(",plan=\"{}\"{labels}", plan["id"]));
    assert_eq!(sample(cmak, "cmak_plan_active", ""), Some(1.0));
    assert_eq!(ours("cmak_plan_state", ",state=\"running\""), Some(1.0));
    assert_eq!(ours("cmak_plan_steps", ",stage=\"moving\""), Some(1.0));
    assert_eq!(ours("cmak_plan_steps", ",stage=\"done\""), Some(0.0));
    assert_eq!(ours("cmak_plan_bytes", ""), Some(number(&plan["bytes"])));
    assert_eq!(ours("cmak_plan_throttle_bytes_per_second", ""), Some(f64::from(THROTTLE)));
    wait_until("the plan's progress to be the API's", || {
        let run = Api::cluster(cmak, "c").get(&format!("/plans/{}", plan["id"]))["run"].take();
        let expected = [number(&run["copiedBytes"]), number(&run["percent"]) / 100.0];
        let found = [ours("cmak_plan_copied_bytes", ""), ours("cmak_plan_progress_ratio", "")];
        (expected[0] > 0.0 && found == expected.map(Some)).then_some(()).ok_or((found, expected))
    });
}

/// Other tests judge the API's figures by Kafka's `JmxTool`.
fn rates_are_the_apis(cmak: &Cmak, broker: i32) {
    wait_until("a scrape and the API to give the same reading", || {
        let (api, all) = (metrics(cmak, "c", broker), samples(cmak.get("/metrics").text()));
        let figures = [
            ("messages_in_per_second", &api["messagesIn"]["oneMinuteRate"]),
            ("bytes_in_per_second", &api["bytesIn"]["oneMinuteRate"]),
            ("bytes_out_per_second", &api["bytesOut"]["oneMinuteRate"]),
            ("process_cpu_ratio", &api["processCpuLoad"]),
            ("system_cpu_ratio", &api["systemCpuLoad"]),
        ];
        figures.into_iter().try_for_each(|(name, expected)| {
            let found = all.get(&format!("cmak_broker_{name}{{cluster=\"c\",broker=\"{broker}\"}}")).copied();
            // Reading JSON can change a number's last bit.
            let is_same = found.zip(expected.as_f64()).is_some_and(|(ours, its)| (ours - its).abs() <= its * 1e-12);
            is_same.then_some(()).ok_or(format!("{name} is {found:?}, not {expected}"))
        })
    });
}

fn sample(cmak: &Cmak, name: &str, labels: &str) -> Option<f64> {
    samples(cmak.get("/metrics").text()).get(&format!("{name}{{cluster=\"c\"{labels}}}")).copied()
}

fn brokers_down(monitoring: &Monitoring) -> Value {
    monitoring.alerts().into_iter().filter(|labels| labels["alertname"] == "KafkaBrokerDown").collect()
}
