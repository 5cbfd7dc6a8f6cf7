//! A broker, live or dead.

use cmak_model::{Broker, BrokerId, BrokerMetrics, HealthFaultKind, LogDir, MeterKind, Partition, Snapshot};

use crate::web::column::{Value, columns};
use crate::web::list::Row;

pub struct BrokerRow<'a> {
    pub broker: Broker,
    pub snapshot: &'a Snapshot,
}

/// How many of the partitions that have a replica on a broker are in trouble. None is counted twice.
#[derive(Default)]
pub struct PartitionFaults {
    pub offline: usize,
    pub under_replicated: usize,
}

impl PartitionFaults {
    pub fn on<'a>(broker: BrokerId, partitions: impl Iterator<Item = &'a Partition>) -> Self {
        let mut faults = Self::default();
        for partition in partitions.filter(|partition| partition.replicas.contains(&broker)) {
            if partition.is_offline() {
                faults.offline += 1;
            } else if partition.is_under_replicated() {
                faults.under_replicated += 1;
            }
        }
        faults
    }
}

impl<'a> BrokerRow<'a> {
    pub fn all(snapshot: &'a Snapshot) -> impl Iterator<Item = Self> {
        snapshot.brokers().into_iter().map(move |broker| Self { broker, snapshot })
    }

    pub fn find(snapshot: &'a Snapshot, id: BrokerId) -> Option<Self> {
        Self::all(snapshot).find(|row| row.broker.id == id)
    }

    pub fn is_controller(&self) -> bool {
        self.snapshot.controller() == Some(self.broker.id)
    }

    pub fn is_silent(&self) -> bool {
        self.snapshot.is_silent(&self.broker)
    }

    pub fn is_cordoned(&self) -> bool {
        self.snapshot.is_cordoned(self.broker.id)
    }

    pub fn partition_faults(&self) -> PartitionFaults {
        let topics = self.snapshot.metadata.get().into_iter().flat_map(|metadata| metadata.topics.values());
        PartitionFaults::on(self.broker.id, topics.flat_map(|topic| topic.partitions.iter()))
    }

    /// `None` if the broker did not describe them.
    pub fn log_dirs(&self) -> Option<&'a [LogDir]> {
        self.snapshot.log_dirs.get()?.brokers.get(&self.broker.id).map(Vec::as_slice)
    }

    pub fn has_offline_dir(&self) -> bool {
        self.log_dirs().is_some_and(|dirs| dirs.iter().any(|dir| dir.error.is_some()))
    }

    pub fn bytes(&self) -> Option<i64> {
        self.snapshot.sizes()?.broker_bytes(self.broker.id)
    }

    /// How full its fullest volume is.
    pub fn used_percent(&self) -> Option<i64> {
        self.log_dirs()?.iter().filter_map(LogDir::used_percent).max()
    }

    pub fn metrics(&self) -> Option<&'a BrokerMetrics> {
        self.snapshot.metrics.get()?.broker(self.broker.id).ok()
    }

    fn rate(&self, kind: MeterKind) -> Option<f64> {
        Some(self.metrics()?.meters.get(kind)?.one_minute)
    }
}

columns!(
    BrokerColumn,
    BrokerRow<'a>,
    ID = text("id", "Broker", |row| row.broker.id.into()),
    STATE = text("state", "State", |row| usize::from(row.broker.live).into()),
    HOST = text("host", "Address", |row| row.broker.address.as_ref().map(|address| address.host.as_str()).into()),
    RACK = text("rack", "Rack", |row| row.broker.rack.as_deref().into()),
    TOPICS = number("topics", "Topics", |row| row.broker.load.topics.into()),
    REPLICAS = number("replicas", "Replicas", |row| row.broker.load.replicas.into()),
    IN_SYNC = number("inSync", "In sync", |row| row.broker.load.in_sync.into())
        .help("Its replicas that are in their partition's ISR."),
    LEADERS = number("leaders", "Leaders", |row| row.broker.load.leaders.into()),
    SIZE = number("size", "Size", |row| Value::size(row.bytes())).help("All replicas in its log dirs."),
    DISK = number("disk", "Disk used", |row| row.used_percent().into())
        .help("How full its fullest volume is, counting files that are not Kafka's."),
    MESSAGES_IN = number("messagesIn", "Messages in", |row| Value::rate(row.rate(MeterKind::MessagesIn))),
    BYTES_IN = number("bytesIn", "Bytes in", |row| Value::rate(row.rate(MeterKind::BytesIn))),
    BYTES_OUT = number("bytesOut", "Bytes out", |row| Value::rate(row.rate(MeterKind::BytesOut))),
    PROCESS_CPU =
        number("processCpu", "Process CPU", |row| Value::ratio(row.metrics().and_then(|metrics| metrics.cpu.process)))
            .help("The broker's use of all cores together."),
    SYSTEM_CPU =
        number("systemCpu", "System CPU", |row| Value::ratio(row.metrics().and_then(|metrics| metrics.cpu.system))),
);

impl Row for BrokerRow<'_> {
    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        let broker = &self.broker;
        test(&broker.id.to_string())
            || broker.address.as_ref().is_some_and(|address| test(&address.to_string()))
            || broker.rack.as_deref().is_some_and(test)
    }

    fn filters() -> Vec<(&'static str, &'static str)> {
        vec![
            (HealthFaultKind::BrokersDown.key(), "down"),
            (HealthFaultKind::BrokersSilent.key(), "not answering"),
            (HealthFaultKind::LogDirsOffline.key(), "log dir offline"),
        ]
    }

    fn shows(&self, filter: &str) -> bool {
        let faults = [
            (HealthFaultKind::BrokersDown, !self.broker.live),
            (HealthFaultKind::BrokersSilent, self.is_silent()),
            (HealthFaultKind::LogDirsOffline, self.has_offline_dir()),
        ];
        faults.iter().any(|&(kind, present)| present && kind.key() == filter)
    }
}
