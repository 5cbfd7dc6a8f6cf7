//! Live members of consumer groups.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};

use crate::enclosure::locked;
use crate::{Cluster, wait_until};

const POLL_TIMEOUT: Duration = Duration::from_millis(100);

/// Made by [`Cluster::member`].
#[must_use]
pub struct MemberBuilder {
    config: ClientConfig,
    topics: Vec<String>,
    pause: Duration,
}

/// A consumer on a thread of its own. It reads from the earliest offset and commits five times a second.
/// Dropping it commits once more and leaves the group.
pub struct Member {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    consumer: BaseConsumer,
    consumed: AtomicU64,
    last_error: Mutex<Option<String>>,
    stalled: AtomicBool,
    leaving: AtomicBool,
}

impl Cluster {
    /// Prepares a member of a classic group.
    pub fn member(&self, group: &str, topics: &[&str]) -> MemberBuilder {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", self.live_servers())
            .set("group.id", group)
            .set("client.id", "sandbox")
            .set("group.protocol", "classic")
            .set("heartbeat.interval.ms", "500")
            .set("auto.offset.reset", "earliest")
            .set("auto.commit.interval.ms", "200");
        MemberBuilder { config, topics: topics.iter().map(|&topic| topic.to_owned()).collect(), pause: Duration::ZERO }
    }
}

impl MemberBuilder {
    /// Uses the consumer protocol of KIP-848, which needs Kafka 4.
    pub fn kip_848(mut self) -> Self {
        // Under this protocol the broker sets the heartbeat, and librdkafka refuses a value of our own.
        self.config.set("group.protocol", "consumer").remove("heartbeat.interval.ms");
        self
    }

    pub fn client_id(self, id: &str) -> Self {
        self.property("client.id", id)
    }

    /// Rests this long after each record. Dropping the member cuts the rest short.
    pub fn slow(mut self, pause: Duration) -> Self {
        self.pause = pause;
        self
    }

    /// Sets one of librdkafka's properties.
    pub fn property(mut self, key: &str, value: &str) -> Self {
        self.config.set(key, value);
        self
    }

    /// Starts the member, and returns once it owns a partition.
    pub fn join(self) -> Member {
        let member = self.start();
        wait_until("the member to be given a partition", || match member.partitions().len() {
            0 => Err(locked(&member.shared.last_error).clone().unwrap_or_else(|| "no error".to_owned())),
            _ => Ok(()),
        });
        member
    }

    /// Starts the member without waiting for it to join.
    pub fn start(self) -> Member {
        let consumer: BaseConsumer = self.config.create().expect("create a consumer");
        consumer.subscribe(&self.topics.iter().map(String::as_str).collect::<Vec<_>>()).expect("subscribe");
        let shared = Arc::new(Shared {
            consumer,
            consumed: 0.into(),
            last_error: Mutex::default(),
            stalled: false.into(),
            leaving: false.into(),
        });
        let reader = Arc::clone(&shared);
        Member { shared, thread: Some(thread::spawn(move || reader.consume(self.pause))) }
    }
}

impl Member {
    /// How many records it has read.
    pub fn consumed(&self) -> u64 {
        self.shared.consumed.load(Ordering::SeqCst)
    }

    /// Makes it stop polling, or go on. It keeps its partitions for `max.poll.interval.ms`.
    pub fn set_stalled(&self, stalled: bool) {
        self.shared.stalled.store(stalled, Ordering::SeqCst);
    }

    pub fn is_stalled(&self) -> bool {
        self.shared.stalled.load(Ordering::SeqCst)
    }

    /// The topics and partitions that it owns now, in order.
    pub fn partitions(&self) -> Vec<(String, i32)> {
        let assignment = self.shared.consumer.assignment().expect("read the assignment");
        let mut partitions: Vec<_> =
            assignment.elements().iter().map(|element| (element.topic().to_owned(), element.partition())).collect();
        partitions.sort();
        partitions
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.shared.leaving.store(true, Ordering::SeqCst);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}

impl Shared {
    fn consume(&self, pause: Duration) {
        while !self.leaving.load(Ordering::SeqCst) {
            if self.stalled.load(Ordering::SeqCst) {
                thread::park_timeout(POLL_TIMEOUT);
                continue;
            }
            match self.consumer.poll(POLL_TIMEOUT) {
                Some(Ok(_)) => {
                    self.consumed.fetch_add(1, Ordering::SeqCst);
                    thread::park_timeout(pause);
                }
                // The client recovers by itself from the faults that tests cause.
                Some(Err(error)) => *locked(&self.last_error) = Some(error.to_string()),
                None => {}
            }
        }
        // A consumer polls as it closes, and would read and commit what it has fetched.
        if self.stalled.load(Ordering::SeqCst) {
            let _ = self.consumer.assignment().and_then(|partitions| self.consumer.pause(&partitions));
        }
    }
}
