//! The Kafka releases that the sandbox runs.

use crate::jvm::Jvm;

/// Kafka 4, which has only KRaft mode.
pub const KAFKA_4: Release = Release { version: "4.4.0", config_tool: "org.apache.kafka.tools.ConfigCommand" };
/// The last Kafka that has ZooKeeper mode. It has KRaft too, but no KIP-848 groups.
pub const KAFKA_3: Release = Release { version: "3.9.2", config_tool: "kafka.admin.ConfigCommand" };

/// A release of Apache Kafka, with what sets it apart from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Release {
    pub version: &'static str,
    pub(crate) config_tool: &'static str,
}

impl Release {
    pub(crate) fn jvm(self) -> Jvm {
        Jvm::new(&[
            &format!("org.apache.kafka:kafka_2.13:{}", self.version),
            &format!("org.apache.kafka:kafka-tools:{}", self.version),
            "org.slf4j:slf4j-simple:1.7.36",
        ])
    }
}
