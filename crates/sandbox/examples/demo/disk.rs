//! The small disk under one log dir of `shop`. Records fill it, so whatever frees a real disk frees it too.

use std::sync::Arc;

use sandbox::{Cluster, ClusterBuilder, NewTopic, SmallDisk};

use crate::outcome::{Outcome, row};

const BROKER: i32 = 3;
const MEGABYTES: u64 = 256;
/// The finding is critical from 90%. The rest is room for the traffic while the visitor mends it.
const FULL_PERCENT: u64 = 92;

const TOPIC: &str = "debug-logs";
const PARTITIONS: i32 = 8;
const RECORD_BYTES: usize = 60_000;
const RECORDS_PER_PERCENT: u64 = (MEGABYTES << 20) / 100 / RECORD_BYTES as u64;
const PERCENT_PER_ROUND: u64 = 10;
const LINE: &str = "DEBUG basket recalculated, nothing changed\n";

/// The error says why this machine allows no small disk.
pub struct Disk(Result<Arc<SmallDisk>, String>);

impl Disk {
    pub fn mount() -> Self {
        Self(SmallDisk::try_mount(MEGABYTES).map(Arc::new))
    }

    pub fn attach(&self, builder: ClusterBuilder) -> ClusterBuilder {
        match &self.0 {
            Ok(disk) => builder.small_disk(BROKER, Arc::clone(disk)),
            Err(_) => builder,
        }
    }

    pub fn fill(&self, shop: &Cluster) -> Outcome {
        let disk = self.usable(shop)?;
        if disk.used_percent() >= FULL_PERCENT {
            return Err(format!("the disk is {}% full already", disk.used_percent()));
        }
        let topic = create_topic(shop);
        let is_on_disk = |partition: &i32| disk.data_dir_from_outside().join(format!("{topic}-{partition}")).exists();
        let partitions: Vec<i32> = (0..PARTITIONS).filter(is_on_disk).collect();
        if partitions.is_empty() {
            shop.delete_topic(&topic);
            return Err("Kafka puts no new partition on the small disk; lift its cordon, or move some off it".into());
        }
        write_until_full(shop, disk, &topic, &partitions)?;
        let (dir, used) = (disk.data_dir(), disk.used_percent());
        Ok(format!("The log dir {} of broker {BROKER} is {used}% full, mostly with the topic {topic}.", dir.display()))
    }

    pub fn free(&self, shop: &Cluster) -> Outcome {
        self.usable(shop)?;
        let topics: Vec<_> = shop.topic_names().into_iter().filter(|name| is_made_by_fill(name)).collect();
        if topics.is_empty() {
            return Err(format!("there is no topic {TOPIC} to delete"));
        }
        topics.iter().for_each(|topic| shop.delete_topic(topic));
        Ok(format!("Deleted {}. Kafka frees the room within about a minute.", topics.join(", ")))
    }

    pub fn status(&self) -> String {
        match &self.0 {
            Ok(disk) => {
                let detail = format!("{}, {MEGABYTES} MiB, on broker {BROKER}", disk.data_dir().display());
                row("small disk", &format!("{}% full", disk.used_percent()), &detail)
            }
            Err(_) => row("small disk", "none", "./dev demo fill disk says why"),
        }
    }

    fn usable(&self, shop: &Cluster) -> Result<&SmallDisk, String> {
        let disk = self.0.as_deref().map_err(|cause| format!("the demo has no small disk here: {cause}"))?;
        if !shop.live_broker_ids().contains(&BROKER) {
            return Err(format!("broker {BROKER} has the small disk, and is not running"));
        }
        Ok(disk)
    }
}

/// A new topic each time, since the visitor may have moved an earlier one off the disk or lowered its retention.
fn create_topic(shop: &Cluster) -> String {
    let taken = shop.topic_names();
    let mut names = (1..).map(|number| if number == 1 { TOPIC.to_owned() } else { format!("{TOPIC}-{number}") });
    let name = names.find(|name| !taken.contains(name)).expect("the names do not end");

    let others: Vec<i32> = shop.live_broker_ids().into_iter().filter(|&id| id != BROKER).collect();
    // Kafka deals partitions out to the log dirs in turn, so each follower gets two in a row.
    let mut followers = others.iter().flat_map(|&id| [id, id]).cycle();
    let replicas: Vec<Vec<i32>> =
        (0..PARTITIONS).map(|_| [BROKER].into_iter().chain(followers.next()).collect()).collect();
    let replicas: Vec<&[i32]> = replicas.iter().map(Vec::as_slice).collect();
    let topic = NewTopic::assigned(&name, &replicas)
        .config("retention.ms", "-1")
        // Kafka frees room by whole segments, and by default a minute after it has dropped them.
        .config("segment.bytes", "4194304")
        .config("file.delete.delay.ms", "1000");
    shop.create_topic(topic);
    // Once a partition has taken a record, its folder exists.
    shop.produce(&name, &(0..PARTITIONS).map(|partition| (partition, 1)).collect::<Vec<_>>());
    name
}

fn is_made_by_fill(topic: &str) -> bool {
    let number = topic.strip_prefix(TOPIC).and_then(|rest| rest.strip_prefix('-'));
    topic == TOPIC || number.is_some_and(|number| number.parse::<u32>().is_ok())
}

/// It measures after each round, since a disk that fills up takes its log dir offline.
fn write_until_full(shop: &Cluster, disk: &SmallDisk, topic: &str, partitions: &[i32]) -> Result<(), String> {
    let producer = shop.producer();
    let value = LINE.repeat(RECORD_BYTES / LINE.len());
    for _ in 0..FULL_PERCENT {
        let missing = FULL_PERCENT.saturating_sub(disk.used_percent());
        if missing == 0 {
            return Ok(());
        }
        let records = missing.min(PERCENT_PER_ROUND) * RECORDS_PER_PERCENT;
        for (_, &partition) in (0..records).zip(partitions.iter().cycle()) {
            producer.send(topic, Some(partition), b"checkout-service", value.as_bytes());
        }
        producer.try_flush().map_err(|failure| format!("cannot write to {failure}"))?;
    }
    Err(format!("the disk does not fill up, since something moves or deletes the records of {topic}"))
}
