//! The broker that the tests share, and short ways to write to it and read from it.

use std::sync::LazyLock;

use rdkafka::ClientConfig;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use sandbox::{Authority, Cluster, Cmak, KAFKA_4, NewTopic, PATIENCE};
use serde_json::Value;

use crate::support::{self, Api, MAIN, items};

pub static RIG: LazyLock<Rig> = LazyLock::new(|| {
    let authority = Authority::new("sandbox-ca");
    let kafka = (Cluster::kraft(KAFKA_4).brokers(2).secured_listener("TLS", "SSL"))
        .presenting("TLS", &authority.issue("broker", &["127.0.0.1"]))
        .property("log.cleaner.backoff.ms", 200)
        .property("message.max.bytes", 20_000_000)
        .start();
    let cmak = support::cmak().flag("cmak.clusters.main.bootstrap-servers", kafka.bootstrap_servers()).start();
    Rig { kafka, cmak, authority }
});

pub struct Rig {
    pub kafka: Cluster,
    pub cmak: Cmak,
    pub authority: Authority,
}

impl Rig {
    pub fn api(&self) -> Api<'_> {
        Api::cluster(&self.cmak, MAIN)
    }

    pub fn create(&self, name: &str, topic: NewTopic) {
        self.kafka.create_topic(topic);
        wait_for_topic(&self.api(), name);
    }
}

pub fn wait_for_topic(api: &Api, name: &str) {
    api.wait_for(&format!("/topics/{name}/messages"), |reply| items(&reply["problems"]).is_empty());
}

pub fn producer(kafka: &Cluster, properties: &[(&str, &str)]) -> BaseProducer {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", kafka.bootstrap_servers()).set("queue.buffering.max.messages", "10000000");
    if !kafka.release().at_least("0.10") {
        config.set("api.version.request", "false").set("broker.version.fallback", kafka.release().version);
    }
    properties.iter().fold(&mut config, |config, (key, value)| config.set(*key, *value)).create().unwrap()
}

/// Writes keys and values to one partition.
pub fn write<K: AsRef<[u8]>, V: AsRef<[u8]>>(
    producer: &BaseProducer,
    topic: &str,
    partition: i32,
    records: impl IntoIterator<Item = (K, V)>,
) {
    for (key, value) in records {
        producer.send(BaseRecord::to(topic).partition(partition).key(key.as_ref()).payload(value.as_ref())).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
}

/// Follows the cursors to the end.
pub fn read_all(api: &Api, topic: &str, query: &str) -> Vec<Value> {
    let (mut all, mut cursor) = (Vec::new(), String::new());
    loop {
        let reply = api.get(&format!("/topics/{topic}/messages?{query}{cursor}"));
        assert_eq!(items(&reply["problems"]), [""; 0], "{query}");
        all.extend_from_slice(items(&reply["messages"]));
        let (name, field) = if reply["direction"] == "forward" { ("after", "newer") } else { ("before", "older") };
        cursor = format!("&{name}={}", reply[field].as_str().unwrap());
        if reply["remaining"] == 0 {
            return all;
        }
    }
}

pub fn texts(messages: &[Value], field: &str) -> Vec<String> {
    messages.iter().map(|message| message[field].as_str().unwrap_or("null").to_owned()).collect()
}

/// Reads a topic forward and backward, and checks that both give these values.
#[track_caller]
pub fn assert_values(api: &Api, topic: &str, query: &str, expected: &[impl AsRef<str>]) {
    let mut expected: Vec<_> = expected.iter().map(AsRef::as_ref).collect();
    assert_eq!(texts(&read_all(api, topic, &format!("from=oldest&{query}")), "value"), expected, "{topic} {query}");
    expected.reverse();
    assert_eq!(texts(&read_all(api, topic, query), "value"), expected, "{topic} backward {query}");
}
