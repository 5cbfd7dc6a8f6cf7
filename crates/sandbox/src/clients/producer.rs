//! Writing records.

use std::sync::Mutex;
use std::time::Duration;

use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer as _, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message};

use crate::enclosure::locked;
use crate::{Cluster, wait_for_equal};

/// Writes each record exactly once, to all in-sync replicas, and creates no topic. Before Kafka 0.11 a retry can
/// repeat a record, and a missing topic is created.
pub struct Producer(BaseProducer<FirstFailure>);

impl Cluster {
    /// Writes `count` small records to each `(partition, count)`, and returns once Kafka has acknowledged them all.
    pub fn produce(&self, topic: &str, counts: &[(i32, usize)]) {
        let producer = self.producer();
        for &(partition, count) in counts {
            for number in 0..count {
                let (key, value) = (format!("key-{number}"), format!("record {number} of {topic}-{partition}"));
                producer.send(topic, Some(partition), key.as_bytes(), value.as_bytes());
            }
        }
        producer.flush();
    }

    pub fn producer(&self) -> Producer {
        self.compressing_producer("none")
    }

    pub fn compressing_producer(&self, codec: &str) -> Producer {
        let (release, mut config) = (self.release(), ClientConfig::new());
        if !release.at_least("0.10") {
            config.set("api.version.request", "false").set("broker.version.fallback", release.version);
        }
        let producer = config
            .set("bootstrap.servers", self.live_servers())
            .set("client.id", "sandbox")
            .set("enable.idempotence", release.at_least("0.11").to_string())
            .set("acks", "all")
            .set("compression.type", codec)
            // A fetch returns at least one whole batch, so large ones would slip past a throttle.
            .set("batch.size", "65536")
            .set("allow.auto.create.topics", "false")
            .set("message.timeout.ms", "80000")
            .create_with_context(FirstFailure::default());
        Producer(producer.expect("create a producer"))
    }
}

impl Producer {
    /// Queues a record. Without a partition, its key chooses one.
    pub fn send(&self, topic: &str, partition: Option<i32>, key: &[u8], value: &[u8]) {
        self.try_send(topic, partition, key, value)
            .unwrap_or_else(|error| panic!("cannot produce to {topic}: {error}"));
    }

    /// [`Producer::send`] for a topic that may have been deleted.
    pub fn try_send(&self, topic: &str, partition: Option<i32>, key: &[u8], value: &[u8]) -> Result<(), KafkaError> {
        let mut record = BaseRecord::to(topic).key(key).payload(value);
        record.partition = partition;
        loop {
            self.0.poll(Duration::ZERO);
            match self.0.send(record) {
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), returned)) => record = returned,
                outcome => return outcome.map_err(|(error, _)| error),
            }
            self.0.poll(Duration::from_millis(10));
        }
    }

    /// Waits until Kafka has acknowledged every queued record, and panics if it refused one.
    pub fn flush(&self) {
        self.try_flush().unwrap_or_else(|failure| panic!("cannot produce to {failure}"));
    }

    /// [`Producer::flush`] for records that Kafka may refuse. The error names the first.
    pub fn try_flush(&self) -> Result<(), String> {
        wait_for_equal("the number of unacknowledged records", 0, || {
            let _ = self.0.flush(Duration::from_secs(1));
            self.0.in_flight_count()
        });
        locked(&self.0.context().0).take().map_or(Ok(()), Err)
    }
}

#[derive(Default)]
struct FirstFailure(Mutex<Option<String>>);

impl ClientContext for FirstFailure {}

impl ProducerContext for FirstFailure {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, record)) = result {
            locked(&self.0).get_or_insert_with(|| format!("{}-{}: {error}", record.topic(), record.partition()));
        }
    }
}
