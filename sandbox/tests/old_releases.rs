//! The sandbox on the releases before Kafka 3.

use sandbox::tools::ConsumerKind;
use sandbox::{Cluster, NewTopic, OLD_RELEASES, wait_until};

#[test]
#[ignore = "slow"]
fn every_old_release_takes_records_and_gives_them_back() {
    for release in OLD_RELEASES {
        let cluster = Cluster::zookeeper(release).chroot("/kafka").start();
        cluster.create_topic(NewTopic::new("t", 2, 1).config("retention.ms", "5000000"));
        cluster.produce("t", &[(0, 3), (1, 1)]);
        let kind = if release.at_least("0.9") { ConsumerKind::Coordinator } else { ConsumerKind::ZooKeeper };
        let consumer = cluster.tools().console_consumer(kind, "g", "t");
        wait_until(&format!("Kafka {} to give the records back", release.version), || {
            let output = consumer.output();
            if output.contains("record 2 of t-0") { Ok(()) } else { Err(output) }
        });
    }
}
