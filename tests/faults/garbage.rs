//! Addresses that lead to something other than a working Kafka or ZooKeeper.

use sandbox::{Cluster, Cmak, CmakBuilder, KAFKA_4, NewTopic, Port, Server, wait_until};
use serde_json::{Value, json};

use crate::fakes::{self, kafka, zookeeper};
use crate::view::{View, failure, fault_count, source};

const BOOTSTRAP: &str = "bootstrap-servers";
const ZOOKEEPER: &str = "zk-hosts";

/// A cluster's name, the server at its address, and words that the cause of its failure must hold.
type Case = (&'static str, Server, &'static str);

fn real_cluster() -> Cluster {
    let real = Cluster::kraft(KAFKA_4).start();
    real.create_topic(NewTopic::new("orders", 1, 1));
    real.commit("billing", &[("orders", 0, 0)]);
    real
}

fn bad_brokers() -> Vec<Case> {
    use kafka::Fault::*;
    vec![
        ("hanging", fakes::hanging(), "did not answer within 3s"),
        ("closing", fakes::closing(), "closed the connection at once"),
        ("http", fakes::http(), "it answers in HTTP"),
        ("tls", fakes::tls(), "it answers in TLS"),
        ("noise", fakes::noise(), "does not speak Kafka's protocol"),
        ("later-silence", kafka::after_greeting(Silence), "did not answer within 4s"),
        ("later-noise", kafka::after_greeting(Noise), "its reply cannot be read"),
        ("huge-frame", kafka::after_greeting(HugeFrame), "a reply of 2147483647 bytes, over the limit"),
        ("huge-array", kafka::after_greeting(HugeArray), "its reply cannot be read"),
        ("huge-string", kafka::after_greeting(HugeString), "its reply cannot be read"),
        ("truncated", kafka::after_greeting(Truncated), "closed the connection"),
        ("wrong-id", kafka::after_greeting(WrongCorrelationId), "its reply is not to our request"),
    ]
}

fn bad_ensembles() -> Vec<Case> {
    use zookeeper::Fault::*;
    vec![
        ("zk-hanging", fakes::hanging(), "no ZooKeeper server answers"),
        ("zk-closing", fakes::closing(), "no ZooKeeper server answers"),
        ("zk-http", fakes::http(), "no ZooKeeper server answers"),
        ("zk-noise", fakes::noise(), "no ZooKeeper server answers"),
        ("zk-later-silence", zookeeper::after_greeting(Silence), "did not answer within 4s"),
        ("zk-huge-frame", zookeeper::after_greeting(HugeFrame), "no response from connection"),
        ("zk-huge-array", zookeeper::after_greeting(HugeArray), "its reply cannot be read"),
        ("zk-huge-string", zookeeper::after_greeting(HugeString), "its reply cannot be read"),
        // The words for these two depend on whether a request is under way when the connection ends.
        ("zk-truncated", zookeeper::after_greeting(Truncated), "ZooKeeper at"),
        ("zk-wrong-id", zookeeper::after_greeting(WrongCorrelationId), "ZooKeeper at"),
    ]
}

#[test]
fn bad_clusters_show_their_cause_and_disturb_no_other() {
    let real = &real_cluster();
    let (brokers, ensembles, unused) = (bad_brokers(), bad_ensembles(), Port::reserve());
    let mut cases = vec![
        ("refusing", BOOTSTRAP, unused.address(), "connection refused"),
        ("zk-refusing", ZOOKEEPER, unused.address(), "no ZooKeeper server answers"),
        ("zk-is-kafka", ZOOKEEPER, real.bootstrap_servers(), "no ZooKeeper server answers"),
    ];
    for (key, servers) in [(BOOTSTRAP, &brokers), (ZOOKEEPER, &ensembles)] {
        cases.extend(servers.iter().map(|(name, server, words)| (*name, key, server.address(), *words)));
    }
    let setup = beside(real).flag("cmak.timeouts.connect", "3s").flag("cmak.timeouts.request", "4s");
    let cmak = cases.iter().fold(setup, |setup, (name, key, address, _)| declare(setup, name, key, address)).start();

    for (name, _, address, words) in &cases {
        let view = View { cmak: &cmak, name };
        let explains = |cause: &str| cause.contains(words) && cause.contains(address);
        let cluster = view.wait_for(words, "", |cluster| failure(cluster, "metadata").is_some_and(explains));
        assert_eq!((&cluster["status"], &cluster["topicCount"]), (&json!("unreachable"), &Value::Null), "{name}");
        wait_until("the overview to give the cause", || {
            let text = view.page_text("");
            if explains(&text) { Ok(()) } else { Err(text) }
        });
    }
    for name in ["noise", "zk-noise"] {
        View { cmak: &cmak, name }.assert_everything_answers("orders", "billing");
    }
    for (name, server, _) in brokers.iter().chain(&ensembles) {
        wait_until("another try", || if server.connections() > 1 { Ok(()) } else { Err(name) });
    }
    assert_real_cluster_is_followed(&cmak, real);
    assert!(!cmak.log().contains("panicked"), "{}", cmak.log());
    assert!(cmak.terminate().success());
}

#[test]
fn a_broker_that_gives_only_metadata_leaves_the_rest_unknown() {
    use kafka::Fault::*;
    let faults = [HugeFrame, HugeArray, HugeString, Truncated, WrongCorrelationId, Noise];
    let servers = faults.map(kafka::after_metadata);
    let names = ["a", "b", "c", "d", "e", "f"];
    let add = |setup, (name, server): (&&str, &Server)| declare(setup, name, BOOTSTRAP, &server.address());
    let cmak = names.iter().zip(&servers).fold(crate::cmak(), add).start();

    for name in names {
        let view = View { cmak: &cmak, name };
        let failed =
            |cluster: &Value| ["offsets", "log dirs", "topic configs"].map(|name| failure(cluster, name).is_some());
        let cluster = view.wait_for("the other polls to fail", "", |cluster| failed(cluster) == [true; 3]);
        assert_eq!((fault_count(&cluster, "broker-silent"), &cluster["status"]), (1, &json!("degraded")), "{cluster}");
        let topic = view.get("/topics/orders");
        assert_eq!(topic["partitionCount"], 1);
        for figure in ["summedOffsets", "messagesPerSecond", "sizeBytes", "groups"] {
            assert_eq!(topic[figure], Value::Null, "{figure}");
        }
    }
    View { cmak: &cmak, name: names[0] }.assert_everything_answers("orders", "billing");
    assert!(!cmak.log().contains("panicked"), "{}", cmak.log());
}

/// A page that waited for one of these would wait an hour, and the sandbox's client gives up long before.
#[test]
#[ignore = "slow"]
fn no_page_waits_for_a_cluster_that_hangs() {
    let real = &real_cluster();
    let cases = [
        ("hanging", BOOTSTRAP, fakes::hanging()),
        ("after-greeting", BOOTSTRAP, kafka::after_greeting(kafka::Fault::Silence)),
        ("after-metadata", BOOTSTRAP, kafka::after_metadata(kafka::Fault::Silence)),
        ("zk-hanging", ZOOKEEPER, fakes::hanging()),
        ("zk-after-greeting", ZOOKEEPER, zookeeper::after_greeting(zookeeper::Fault::Silence)),
    ];
    let setup = beside(real).flag("cmak.timeouts.connect", "1h").flag("cmak.timeouts.request", "1h");
    let cmak =
        cases.iter().fold(setup, |setup, (name, key, server)| declare(setup, name, key, &server.address())).start();

    // Where groups are not polled, their pages ask the brokers.
    let unpolled = json!({"name": "unpolled", "bootstrapServers": cases[2].2.address(), "pollConsumers": false});
    let added = json!({"name": "added", "bootstrapServers": cases[0].2.address()});
    for cluster in [unpolled, added] {
        assert_eq!(cmak.send_json("POST", "/api/v1/clusters", &cluster).status, 201);
    }
    std::thread::scope(|scope| {
        for name in cases.iter().map(|&(name, ..)| name).chain(["unpolled", "added"]) {
            let view = View { cmak: &cmak, name };
            scope.spawn(move || {
                view.assert_everything_answers("orders", "billing");
                let cluster = view.get("");
                assert_eq!(source(&cluster, "offsets")["readAt"], Value::Null, "{name}");
                assert_eq!(failure(&cluster, "metadata"), None, "the polls of {name} should still be waiting");
            });
        }
    });
    assert_real_cluster_is_followed(&cmak, real);
    assert!(cmak.terminate().success());
}

fn beside(real: &Cluster) -> CmakBuilder {
    declare(crate::cmak(), "real", BOOTSTRAP, &real.bootstrap_servers())
}

fn declare(setup: CmakBuilder, name: &str, key: &str, address: &str) -> CmakBuilder {
    setup.flag(&format!("cmak.clusters.{name}.{key}"), address)
}

fn assert_real_cluster_is_followed(cmak: &Cmak, real: &Cluster) {
    let view = View { cmak, name: "real" };
    view.wait_until_healthy();
    let lag = view.get("/groups/billing")["lag"].as_i64().expect("the lag is known");
    real.produce("orders", &[(0, 7)]);
    view.wait_for("the lag to grow", "/groups/billing", |group| group["lag"] == lag + 7);
}
