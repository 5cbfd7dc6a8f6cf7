//! Several brokers in ZooKeeper mode: sums, and what becomes of them when a broker cannot be read, dies or returns.

use sandbox::{Cluster, JmxPort, KAFKA_3, NewTopic};
use serde_json::{Value, json};

use crate::faults::{port_in, silent};
use crate::html::Page;
use crate::judge::number;
use crate::scene::{self, fails, metrics, with_jmx};
use crate::support::{Api, column, items, pick};

fn messages(report: &Value) -> Value {
    json!([report["metrics"]["messagesIn"]["count"], report["metrics"]["messagesIn"]["missingBrokers"]])
}

/// Two brokers that have counted 300 and 100 messages of the topic `t`.
fn start(first: &JmxPort, second: &JmxPort) -> Cluster {
    let kafka = Cluster::zookeeper(KAFKA_3).brokers(2).jmx(1, &[first]).jmx(2, &[second]);
    // The second broker's stub names an address on which it does not listen.
    let astray = "-Djava.rmi.server.hostname=127.0.0.2";
    let kafka =
        kafka.adjust(move |launch| launch.jvm_flags.extend((launch.node == 2).then(|| astray.to_owned()))).start();
    kafka.create_topic(NewTopic::assigned("t", &[&[1], &[2]]));
    kafka.produce("t", &[(0, 300), (1, 100)]);
    kafka
}

#[test]
fn sums_and_shares_say_when_they_lack_a_broker() {
    let (first, second, silent) = (JmxPort::plain(), JmxPort::plain(), silent());
    let kafka = start(&first, &second);
    let mut builder = scene::cmak().flag("cmak.timeouts.connect", "1h");
    for (name, port) in [("c", None), ("twice", Some(first.number())), ("hung", Some(port_in(&silent.address())))] {
        let port = port.map(|port| port.to_string());
        let keys = Vec::from_iter(port.as_deref().map(|port| ("ports.2", port)));
        builder = with_jmx(builder, name, &keys).flag(&format!("cmak.clusters.{name}.zk-hosts"), kafka.zk_hosts());
    }
    let cmak = builder.start();
    let api = Api::cluster(&cmak, "c");
    for path in ["/metrics", "/topics/t"] {
        api.wait_for(path, |report| messages(report) == json!([400, []]));
    }
    assert_eq!(api.get("/brokers/2")["jmxPort"], second.number());
    let java = first.read_with_java("kafka.server:type=BrokerTopicMetrics,name=BytesInPerSec");
    let judged = java["kafka.server:type=BrokerTopicMetrics,name=BytesInPerSec:Count"];
    assert_eq!(number(&metrics(&cmak, "c", 1)["bytesIn"]["count"]), judged);

    let rate = |broker: &Value| broker["metrics"]["messagesIn"]["oneMinuteRate"].as_f64().unwrap_or(0.0);
    let list = api.wait_for("/brokers", |list| items(&list["brokers"]).iter().all(|broker| rate(broker) > 0.0));
    let (one, two) = (&list["brokers"][0], &list["brokers"][1]);
    let share = number(&one["metrics"]["messagesInPercent"]);
    assert!((share - 100.0 * rate(one) / (rate(one) + rate(two))).abs() < 0.001, "{list}");

    // A port that is another broker's is not counted twice, and one that never answers holds up no other.
    fails(&cmak, "twice", 2, "is the JMX port of node 1");
    kafka.produce("t", &[(0, 5)]);
    for name in ["twice", "hung"] {
        for path in ["/metrics", "/topics/t"] {
            Api::cluster(&cmak, name).wait_for(path, |report| messages(report) == json!([305, [2]]));
        }
        assert_eq!(metrics(&cmak, name, 1)["messagesInPercent"], Value::Null);
        let page = Page::get(&cmak, &format!("/clusters/{name}/brokers?view=metrics"));
        assert_eq!(page.column("#metrics", "Count")[0], "≥ 305");
        assert!(page.text("#metrics").contains("lack broker 2") && page.text("#notices").contains("Incomplete JMX"));
    }

    // These brokers also serve the test of the dashboard, which would otherwise start its own.
    drop(cmak);
    crate::monitoring::every_query_works(&kafka);
}

#[test]
#[ignore = "slow"]
fn a_dead_broker_leaves_the_sums_and_returns_after_a_gap() {
    let (first, second) = (JmxPort::plain(), JmxPort::plain());
    let kafka = start(&first, &second);
    let cmak = with_jmx(scene::cmak(), "c", &[]).flag("cmak.clusters.c.zk-hosts", kafka.zk_hosts()).start();
    let api = Api::cluster(&cmak, "c");
    api.wait_for("/brokers/2/metrics", |report| {
        items(&report["history"]).iter().filter(|it| it["complete"] == true).count() > 1
    });

    kafka.kill(2);
    fails(&cmak, "c", 2, "the broker is down");
    let report = api.wait_for("/metrics", |report| messages(report) == json!([300, []]));
    assert_eq!(column(&report["brokers"], "id"), json!([1]));

    kafka.restart(2);
    kafka.wait_until_replicas_settled();
    kafka.produce("t", &[(1, 7)]);
    api.wait_for("/topics/t", |report| messages(report) == json!([307, []]));
    let report = api.wait_for("/brokers/2/metrics", |report| messages(report) == json!([7, []]));
    let mut counts = items(&column(&report["history"], "messageCount")).to_vec();
    counts.dedup();
    assert!(counts.windows(2).any(|pair| pair == [json!(100), Value::Null]), "{counts:?}");
    assert_eq!(pick(items(&report["history"]).last().unwrap(), &["messageCount", "complete"]), json!([7, true]));
    let line =
        Page::get(&cmak, "/clusters/c/brokers/2?view=metrics").attributes("#metrics .chart path.exact", "d").remove(0);
    assert!(line.matches('M').count() >= 2, "{line}");
}
