//! The broker that the tests share, and a cmak that judges lag over a short window.

use std::sync::LazyLock;

use rdkafka::ClientConfig;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use sandbox::{Cluster, Cmak, CmakBuilder, KAFKA_4, NewTopic, PATIENCE};
use serde_json::Value;

use crate::support::{self, Api, MAIN};

pub static KAFKA: LazyLock<Cluster> = LazyLock::new(|| {
    Cluster::kraft(KAFKA_4)
        .property("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer")
        .property("allow.everyone.if.no.acl.found", true)
        .start()
});
pub static CMAK: LazyLock<Cmak> = LazyLock::new(|| cmak().start());

pub fn cmak() -> CmakBuilder {
    let cmak = support::cmak().flag("cmak.clusters.main.bootstrap-servers", KAFKA.bootstrap_servers());
    cmak.flag("cmak.lag.window", "6s").flag("cmak.lag.small", 10)
}

pub fn api() -> Api<'static> {
    Api::cluster(&CMAK, MAIN)
}

/// Waits until each of these fields of a group has its value.
#[track_caller]
pub fn wait_for_group(api: &Api, id: &str, expected: Value) -> Value {
    let fields = expected.as_object().expect("an object");
    api.wait_for(&format!("/groups/{id}"), |group| fields.iter().all(|(name, value)| group[name] == *value))
}

/// A topic of one partition.
pub fn create(name: &str) {
    KAFKA.create_topic(NewTopic::new(name, 1, 1));
}

pub fn producer(properties: &[(&str, &str)]) -> BaseProducer {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", KAFKA.bootstrap_servers());
    properties.iter().fold(&mut config, |config, (key, value)| config.set(*key, *value)).create().unwrap()
}

/// Writes records of this size to a partition, stamped with these milliseconds since 1970 or else with the present.
pub fn write(producer: &BaseProducer, (topic, partition): (&str, i32), count: usize, bytes: usize, time: Option<i64>) {
    let value = vec![b'v'; bytes];
    for _ in 0..count {
        let mut record = BaseRecord::<(), _>::to(topic).partition(partition).payload(&value);
        record.timestamp = time;
        producer.send(record).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
}
