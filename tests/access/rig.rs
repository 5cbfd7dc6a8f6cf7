//! Brokers with an authorizer and a SCRAM listener, and a client that tries them as some user.

use std::sync::LazyLock;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use sandbox::{Cluster, ClusterBuilder, Cmak, KAFKA_3, KAFKA_4, NewTopic, wait_until};
use serde_json::{Value, json};

use crate::support::{self, Api, MAIN};

pub const STANDARD_AUTHORIZER: &str = "org.apache.kafka.metadata.authorizer.StandardAuthorizer";
pub const SHA_256: &str = "SCRAM-SHA-256";
pub const SHA_512: &str = "SCRAM-SHA-512";

const SCRAM_LISTENER: &str = "SCRAM";

pub static KRAFT: LazyLock<Rig> = LazyLock::new(|| Rig::start(Cluster::kraft(KAFKA_4), STANDARD_AUTHORIZER));
pub static ZOOKEEPER: LazyLock<Rig> =
    LazyLock::new(|| Rig::start(Cluster::zookeeper(KAFKA_3), "kafka.security.authorizer.AclAuthorizer"));

/// One broker, on whose plaintext listener `cmak` and Kafka's tools are a super user. Tests share it, so each uses
/// principals and resources of its own.
pub struct Rig {
    pub kafka: Cluster,
    pub cmak: Cmak,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Attempt {
    Read,
    Denied,
    BadLogin,
}

/// Makes two tests of each `fn name(rig: &Rig)`, one for each broker.
macro_rules! on_each_rig {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn kraft() {
                super::$name(&crate::rig::KRAFT);
            }

            #[test]
            #[ignore = "slow"]
            fn zookeeper() {
                super::$name(&crate::rig::ZOOKEEPER);
            }
        }
    )+};
}
pub(crate) use on_each_rig;

impl Rig {
    fn start(builder: ClusterBuilder, authorizer: &str) -> Self {
        let module = "org.apache.kafka.common.security.scram.ScramLoginModule required;";
        let kafka = builder
            .named_listener(SCRAM_LISTENER)
            .property("authorizer.class.name", authorizer)
            .property("super.users", "User:ANONYMOUS")
            .property("sasl.enabled.mechanisms", format!("{SHA_256},{SHA_512}"))
            .property("listener.name.scram.scram-sha-256.sasl.jaas.config", module)
            .property("listener.name.scram.scram-sha-512.sasl.jaas.config", module)
            .adjust(|launch| {
                let protocols = launch.properties.entry("listener.security.protocol.map".to_owned()).or_default();
                *protocols = protocols.replace("SCRAM:PLAINTEXT", "SCRAM:SASL_PLAINTEXT");
            })
            .start();
        let cmak = manager(&kafka);
        Self { kafka, cmak }
    }

    pub fn api(&self) -> Api<'_> {
        Api::cluster(&self.cmak, MAIN)
    }

    pub fn topic_with_a_record(&self, name: &str) {
        self.kafka.create_topic(NewTopic::new(name, 1, 1));
        self.kafka.produce(name, &[(0, 1)]);
    }

    /// Logs in from 127.0.0.1 and fetches the topic's first record.
    pub fn try_to_read(&self, topic: &str, user: &str, password: &str, mechanism: &str) -> Attempt {
        let consumer: BaseConsumer = ClientConfig::new()
            .set("bootstrap.servers", self.kafka.bootstrap_servers_on(SCRAM_LISTENER))
            .set("security.protocol", "SASL_PLAINTEXT")
            .set("sasl.mechanism", mechanism)
            .set("sasl.username", user)
            .set("sasl.password", password)
            .set("group.id", "never-joined")
            .set("enable.auto.commit", "false")
            .create()
            .unwrap();
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_offset(topic, 0, Offset::Offset(0)).unwrap();
        consumer.assign(&partitions).unwrap();
        let is_hidden = || {
            let metadata = consumer.fetch_metadata(Some(topic), Duration::from_millis(300)).ok();
            let error = metadata.and_then(|metadata| metadata.topics().first()?.error());
            error.map(RDKafkaErrorCode::from) == Some(RDKafkaErrorCode::TopicAuthorizationFailed)
        };
        wait_until(&format!("the broker's verdict on {user}"), || {
            match consumer
                .poll(Duration::from_millis(100))
                .map(|read| read.map(drop).map_err(|it| it.rdkafka_error_code()))
            {
                Some(Ok(())) => Ok(Attempt::Read),
                Some(Err(Some(RDKafkaErrorCode::TopicAuthorizationFailed))) => Ok(Attempt::Denied),
                Some(Err(Some(RDKafkaErrorCode::Authentication))) => Ok(Attempt::BadLogin),
                // A client that may not even describe the topic never gets as far as a fetch.
                None if is_hidden() => Ok(Attempt::Denied),
                other => Err(other),
            }
        })
    }
}

/// A `cmak` that has read this cluster once.
pub fn manager(kafka: &Cluster) -> Cmak {
    let cmak =
        support::cmak().flag(&format!("cmak.clusters.{MAIN}.bootstrap-servers"), kafka.bootstrap_servers()).start();
    Api::cluster(&cmak, MAIN).wait_until_read();
    cmak
}

/// An ACL for the API, from such as `Allow User:a Read Topic Literal orders *`.
pub fn binding(words: &str) -> Value {
    let [permission, principal, operation, kind, pattern, name, host] = words.split(' ').collect::<Vec<_>>()[..] else {
        panic!("{words} is not an ACL");
    };
    json!({
        "permission": permission, "principal": principal, "operation": operation, "resourceType": kind,
        "patternType": pattern, "resourceName": name, "host": host,
    })
}

pub fn bindings(lines: &[&str]) -> Value {
    json!({"acls": Vec::from_iter(lines.iter().map(|line| binding(line)))})
}

/// The path of one of the cluster's pages.
pub fn page(path: &str) -> String {
    format!("/clusters/{MAIN}{path}")
}
