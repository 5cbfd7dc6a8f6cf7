//! The clusters of a small online shop.

use std::collections::BTreeMap;
use std::time::Duration;

use sandbox::{Cluster, JmxPort, KAFKA_3, KAFKA_4, NewTopic};

use crate::disk::Disk;
use crate::records;
use crate::traffic::{Stream, Traffic};

const FIRST_BROKERS: i32 = 3;
pub const MOST_BROKERS: i32 = 6;
pub const WAREHOUSE_CHROOT: &str = "/warehouse";

const HOUR_MS: &str = "3600000";
const DAY_MS: &str = "86400000";
const MONTH_MS: &str = "2592000000";

/// By broker id.
pub type JmxPorts = BTreeMap<i32, JmxPort>;

/// Also for the brokers that may be added, since cmak reads its config only at its start.
pub fn jmx_ports() -> JmxPorts {
    (1..=MOST_BROKERS).map(|id| (id, JmxPort::plain())).collect()
}

/// Three KRaft brokers, with a skewed topic, a group that has stopped and one that lags only by a transaction's marker.
/// The controller is a process of its own, so the quorum outlives any broker.
pub fn shop(jmx: &JmxPorts, disk: &Disk) -> (Cluster, Traffic) {
    let builder = Cluster::kraft(KAFKA_4)
        .brokers(FIRST_BROKERS)
        .spare_brokers(MOST_BROKERS - FIRST_BROKERS)
        .racks(&["eu-west-1a", "eu-west-1b", "eu-west-1c"])
        // Every client of the demo is the super user, so ACLs can be tried without locking one out.
        .property("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer")
        .property("super.users", "User:ANONYMOUS")
        // A lower retention would otherwise take five minutes to free any room.
        .property("log.retention.check.interval.ms", 10_000)
        // Only closed segments are compacted, and open ones of 100 MB would fill the small disk.
        .property("offsets.topic.segment.bytes", 2 << 20)
        .property("transaction.state.log.segment.bytes", 2 << 20);
    let builder = jmx.iter().fold(builder, |builder, (&broker, port)| builder.jmx(broker, &[port]));
    let cluster = disk.attach(builder).start();
    cluster.create_topics([
        NewTopic::new("orders", 6, 3).config("min.insync.replicas", "2").config("retention.ms", MONTH_MS),
        NewTopic::new("orders.dead-letter", 1, 3).config("retention.ms", "-1"),
        NewTopic::new("payments", 6, 3).config("min.insync.replicas", "2").config("max.message.bytes", "262144"),
        NewTopic::new("invoices", 3, 3).config("min.insync.replicas", "2"),
        NewTopic::new("refunds", 1, 3),
        NewTopic::new("customers", 3, 3).config("cleanup.policy", "compact").config("delete.retention.ms", DAY_MS),
        NewTopic::new("page-views", 12, 2).config("retention.ms", HOUR_MS).config("segment.ms", HOUR_MS),
        NewTopic::new("notifications.email", 3, 2).config("retention.ms", DAY_MS),
        // Broker 1 holds and leads every partition, as if the others had been added later. That makes it hot.
        NewTopic::assigned("search-queries", &[&[1, 2], &[1, 2], &[1, 3], &[1, 2], &[1, 3], &[1, 2]]),
    ]);
    let streams = [
        Stream { topic: "orders", per_second: 8.0, record: records::order },
        Stream { topic: "payments", per_second: 7.0, record: records::payment },
        Stream { topic: "customers", per_second: 1.0, record: records::customer },
        Stream { topic: "page-views", per_second: 60.0, record: records::page_view },
        Stream { topic: "notifications.email", per_second: 3.0, record: records::email },
        Stream { topic: "search-queries", per_second: 400.0, record: records::search },
    ];
    let traffic = Traffic::start(&cluster, streams);

    let refund = cluster.raw_transaction("refund-desk");
    let refunded = refund.write("refunds", 0, Duration::ZERO);
    refund.commit();
    cluster.commit("refund-ledger", &[("refunds", 0, refunded + 1)]);
    commit_everywhere(&cluster, "nightly-report", "orders", 6, 100);
    (cluster, traffic)
}

/// One broker in ZooKeeper mode.
pub fn warehouse() -> (Cluster, Traffic) {
    let cluster = Cluster::zookeeper(KAFKA_3).chroot(WAREHOUSE_CHROOT).start();
    cluster.create_topics([
        NewTopic::new("stock-levels", 4, 1).config("cleanup.policy", "compact"),
        NewTopic::new("shipments", 2, 1).config("retention.ms", MONTH_MS),
    ]);
    let streams = [
        Stream { topic: "stock-levels", per_second: 5.0, record: records::stock_level },
        Stream { topic: "shipments", per_second: 2.0, record: records::shipment },
    ];
    let traffic = Traffic::start(&cluster, streams);
    (cluster, traffic)
}

fn commit_everywhere(cluster: &Cluster, group: &str, topic: &str, partitions: i32, offset: i64) {
    cluster.commit(group, &(0..partitions).map(|partition| (topic, partition, offset)).collect::<Vec<_>>());
}
