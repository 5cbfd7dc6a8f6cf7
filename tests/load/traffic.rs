//! A producer with `acks=all` that keeps a steady rate, and a cmak that watches it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use sandbox::{Cluster, Cmak, JmxPort};

use crate::support;

/// To each partition.
pub const RECORDS_PER_SECOND: u64 = 100;
const TICK: Duration = Duration::from_millis(100);

/// Writes compressed records to the partitions while `test` runs, and fails if Kafka refuses one. `test` can read how
/// many each partition has been sent.
pub fn while_writing(kafka: &Cluster, partitions: &[(&str, i32)], test: impl FnOnce(&AtomicU64)) {
    struct StopOnDrop<'a>(&'a AtomicBool);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::SeqCst);
        }
    }
    let (stop, sent) = (AtomicBool::new(false), AtomicU64::new(0));
    thread::scope(|scope| {
        scope.spawn(|| {
            let (producer, began, mut random) =
                (kafka.compressing_producer("lz4"), Instant::now(), fastrand::Rng::with_seed(1));
            while !stop.load(Ordering::SeqCst) {
                let due = began.elapsed().as_millis() as u64 * RECORDS_PER_SECOND / 1000;
                for number in sent.load(Ordering::SeqCst)..due {
                    // Half of it compresses to nearly nothing.
                    let mut value = [0; 2000];
                    random.fill(&mut value[..1000]);
                    for &(topic, partition) in partitions {
                        producer.send(topic, Some(partition), &[(number % 5) as u8], &value);
                    }
                }
                sent.store(due, Ordering::SeqCst);
                thread::sleep(TICK);
            }
            producer.flush();
        });
        let _stop = StopOnDrop(&stop);
        test(&sent);
    });
}

/// `jmx` has a port for each broker from 1 on, or none.
pub fn cmak(kafka: &Cluster, jmx: &[JmxPort]) -> Cmak {
    let cmak = support::cmak()
        .flag("cmak.clusters.c.bootstrap-servers", kafka.bootstrap_servers())
        .flag("cmak.clusters.c.jmx.enabled", !jmx.is_empty())
        .flag("cmak.poll.log-dirs", "4s")
        .flag("cmak.poll.metrics", "4s");
    let with_port = |cmak: sandbox::CmakBuilder, (id, port): (i32, &JmxPort)| {
        cmak.flag(&format!("cmak.clusters.c.jmx.ports.{id}"), port.number())
    };
    (1..).zip(jmx).fold(cmak, with_port).start()
}
