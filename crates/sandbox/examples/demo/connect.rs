//! One Kafka Connect worker on `shop`, with a source and a sink on `orders`, and a mirror of it to `warehouse`.

use std::fs::File;
use std::io::Write;
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use sandbox::{Cluster, Port, Worker, wait_until};
use serde_json::{Value, json};

use crate::groups::MIRRORED_GROUP;
use crate::outcome::{catch, row};

const SOURCE_FILE: &str = "phone-orders.jsonl";
const PAUSE_BETWEEN_LINES: Duration = Duration::from_secs(2);

const WORKER_SETTINGS: [(&str, &str); 6] = [
    ("config.storage.replication.factor", "3"),
    ("offset.storage.replication.factor", "3"),
    ("status.storage.replication.factor", "3"),
    ("offset.flush.interval.ms", "5000"),
    // After an outage the worker would otherwise wait five minutes for its former self to return.
    ("scheduled.rebalance.max.delay.ms", "0"),
    ("connector.client.config.override.policy", "All"),
];

pub struct Connect {
    pub url: String,
    /// Empty while the worker starts.
    worker: OnceLock<Result<Worker, String>>,
}

impl Connect {
    pub fn at(port: &Port) -> Self {
        Self { url: format!("http://{}", port.address()), worker: OnceLock::new() }
    }

    /// Starts the worker and its connectors, and then keeps adding lines to the source's file.
    pub fn run(&self, port: Port, shop: &Cluster, warehouse: &Cluster) {
        let Ok(worker) = self.worker.get_or_init(|| catch(|| Ok(start(port, shop, warehouse)))) else {
            println!("Kafka Connect did not start, so the demo goes on without connectors and the mirror.");
            return;
        };
        println!("Kafka Connect is running, with two connectors on orders and its mirror to warehouse.");
        let mut file = File::options().append(true).open(worker.path(SOURCE_FILE)).expect("open the source's file");
        for number in 1_u64.. {
            let line = json!({ "channel": "phone", "call": number, "items": 1 });
            file.write_all(format!("{line}\n").as_bytes()).expect("add a line to the source's file");
            thread::sleep(PAUSE_BETWEEN_LINES);
        }
    }

    pub fn status(&self) -> String {
        match self.worker.get() {
            None => row("Kafka Connect", "starting", &self.url),
            Some(Ok(worker)) => row("Kafka Connect", if worker.is_running() { "running" } else { "down" }, &self.url),
            Some(Err(cause)) => row("Kafka Connect", "failed", cause.lines().next().unwrap_or_default()),
        }
    }
}

fn start(port: Port, shop: &Cluster, warehouse: &Cluster) -> Worker {
    let worker = Worker::start_on(port, shop, "connect", &WORKER_SETTINGS);
    File::create(worker.path(SOURCE_FILE)).expect("create the source's file");
    for (name, config) in file_connectors(&worker).into_iter().chain(mirror_connectors(shop, warehouse)) {
        // The worker refuses while it rebalances.
        wait_until(&format!("the connector {name} to be created"), || {
            let reply = worker.request("PUT", &format!("/connectors/{name}/config")).json(&config).send();
            if reply.status < 300 { Ok(()) } else { Err(reply) }
        });
    }
    worker
}

fn file_connectors(worker: &Worker) -> [(String, Value); 2] {
    let strings = "org.apache.kafka.connect.storage.StringConverter";
    let source = json!({
        "connector.class": "org.apache.kafka.connect.file.FileStreamSourceConnector",
        "file": worker.path(SOURCE_FILE),
        "topic": "orders",
        "value.converter": strings,
    });
    let sink = json!({
        "connector.class": "org.apache.kafka.connect.file.FileStreamSinkConnector",
        "file": worker.path("orders-archive.jsonl"),
        "topics": "orders",
        "value.converter": strings,
        // One fetch a second, in place of one for each record.
        "consumer.override.fetch.min.bytes": "65536",
        "consumer.override.fetch.max.wait.ms": "1000",
    });
    [("phone-orders".to_owned(), source), ("orders-archive".to_owned(), sink)]
}

fn mirror_connectors(shop: &Cluster, warehouse: &Cluster) -> [(String, Value); 3] {
    let source = json!({
        "topics": "orders",
        "replication.factor": "1",
        "offset-syncs.topic.replication.factor": "3",
        "offset.lag.max": "10",
        "consumer.isolation.level": "read_committed",
        "refresh.topics.interval.seconds": "60",
        "sync.topic.acls.enabled": "false",
    });
    let checkpoint = json!({
        "topics": "orders",
        "groups": MIRRORED_GROUP,
        "checkpoints.topic.replication.factor": "1",
        "emit.checkpoints.interval.seconds": "10",
        "refresh.groups.interval.seconds": "60",
    });
    let heartbeat = json!({ "heartbeats.topic.replication.factor": "1", "emit.heartbeats.interval.seconds": "10" });
    [("Source", source), ("Checkpoint", checkpoint), ("Heartbeat", heartbeat)].map(|(role, mut config)| {
        config["connector.class"] = json!(format!("org.apache.kafka.connect.mirror.Mirror{role}Connector"));
        config["source.cluster.alias"] = json!("shop");
        config["source.cluster.bootstrap.servers"] = json!(shop.bootstrap_servers());
        config["target.cluster.alias"] = json!("warehouse");
        config["target.cluster.bootstrap.servers"] = json!(warehouse.bootstrap_servers());
        // A mirror's workers usually belong to its target. This saves a second worker.
        config["producer.override.bootstrap.servers"] = json!(warehouse.bootstrap_servers());
        config["header.converter"] = json!("org.apache.kafka.connect.converters.ByteArrayConverter");
        (format!("mirror-shop-to-warehouse-{}", role.to_lowercase()), config)
    })
}
