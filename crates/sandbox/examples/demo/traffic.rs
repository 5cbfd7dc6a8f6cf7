//! A steady flow of records.

use std::time::Instant;

use rdkafka::error::RDKafkaErrorCode;
use sandbox::{Cluster, Producer};
use serde_json::Value;

/// The clusters start with this much history, so that no page is empty at first sight.
const HEAD_START_SECONDS: f64 = 120.0;
/// Each rate swells and ebbs by a third, over about two minutes.
const SWELL: f64 = 1.0 / 3.0;
const SECONDS_PER_RADIAN: f64 = 20.0;

/// The records of one topic.
pub struct Stream {
    pub topic: &'static str,
    pub per_second: f64,
    /// Makes the key and value of the record with this number.
    pub record: fn(u64) -> (String, Value),
}

pub struct Traffic {
    producer: Producer,
    /// Each stream with the number of records that it has sent.
    streams: Vec<(Stream, u64)>,
    start: Instant,
}

impl Traffic {
    /// Writes the history, and returns once Kafka has it.
    pub fn start(cluster: &Cluster, streams: impl IntoIterator<Item = Stream>) -> Self {
        let streams = streams.into_iter().map(|stream| (stream, 0)).collect();
        let mut traffic = Self { producer: cluster.producer(), streams, start: Instant::now() };
        traffic.catch_up(cluster);
        traffic.producer.flush();
        traffic
    }

    /// Sends the records that have fallen due.
    pub fn catch_up(&mut self, cluster: &Cluster) {
        let seconds = HEAD_START_SECONDS + self.start.elapsed().as_secs_f64();
        let swollen = seconds + SWELL * SECONDS_PER_RADIAN * (seconds / SECONDS_PER_RADIAN).sin();
        for (stream, sent) in &mut self.streams {
            while (*sent as f64) < swollen * stream.per_second {
                let (key, value) = (stream.record)(*sent);
                // The visitor is welcome to delete a topic, and the demo goes on without it.
                let outcome = self.producer.try_send(stream.topic, None, key.as_bytes(), value.to_string().as_bytes());
                // An idempotent producer gives up for good if a broker loses its records, as in an unclean election.
                let is_fatal = outcome.is_err_and(|error| error.rdkafka_error_code() == Some(RDKafkaErrorCode::Fatal));
                if is_fatal && !cluster.live_broker_ids().is_empty() {
                    self.producer = cluster.producer();
                }
                *sent += 1;
            }
        }
    }
}
