//! The table of the topics that have a replica on a broker.

use cmak_model::{BrokerId, BrokerPartitionCounts, ByteRates, SeverityLevel, Snapshot, Topic, TopicSizes};

use super::cells;
use crate::app::Error;
use crate::features::brokers::rows::PartitionFaults;
use crate::ui::parts::values;
use crate::ui::{ClusterPage, Span, Table};
use crate::web::column::{Value, columns};
use crate::web::list::Row;

pub const OFFLINE: &str = "offline";
pub const UNDER_REPLICATED: &str = "under-replicated";
const BEHIND: &str = "behind";

pub fn table(page: &ClusterPage, id: BrokerId) -> Result<Table, Error> {
    let hosted = page
        .metadata()?
        .topics_with(page.snapshot.sizes().map(|sizes| &sizes.topics))
        .map(|(topic, sizes)| BrokerTopicRow { topic, broker: id, sizes, snapshot: &page.snapshot })
        .filter(|row| row.replicas().next().is_some());
    let table = Table::main(page, "topic", hosted)
        .title("Topics on this broker")
        .drawn(BrokerTopicColumn::NAME, |row| {
            values::topic(&page.links, &row.topic.name).and(values::skew_marks(&row.topic.share_of(id)))
        })
        .optional(|table| {
            table
                .number("Replication", |row| Span::integer(row.topic.figures.replication_factor))
                .help("The replication factor.")
                .column(BrokerTopicColumn::PARTITIONS)
        })
        .column(BrokerTopicColumn::REPLICAS)
        .drawn(BrokerTopicColumn::IN_SYNC, |row| values::in_sync(row.counts().in_sync, row.counts().replicas))
        .column(BrokerTopicColumn::LEADERS)
        .column(BrokerTopicColumn::SIZE)
        .column(BrokerTopicColumn::BYTES_IN)
        .column(BrokerTopicColumn::BYTES_OUT)
        .text("Partitions", |row| values::partition_list(&Vec::from_iter(row.replicas())).name().class("short"))
        .drawn(BrokerTopicColumn::OFFLINE, |row| cells::fault_count(row.faults().offline, SeverityLevel::Critical))
        .empty("It holds no replica.");
    Ok(table.build())
}

/// Its figures are worked out only if it is sorted by them or shown.
struct BrokerTopicRow<'a> {
    topic: &'a Topic,
    broker: BrokerId,
    sizes: Option<&'a TopicSizes>,
    snapshot: &'a Snapshot,
}

impl BrokerTopicRow<'_> {
    fn replicas(&self) -> impl Iterator<Item = i32> {
        let partitions = self.topic.partitions.iter();
        partitions.filter(|partition| partition.replicas.contains(&self.broker)).map(|partition| partition.id)
    }

    fn counts(&self) -> BrokerPartitionCounts {
        self.topic.counts_on(self.broker)
    }

    fn faults(&self) -> PartitionFaults {
        PartitionFaults::on(self.broker, self.topic.partitions.iter())
    }

    /// The sum over the partitions that the broker leads.
    fn rate(&self, pick: fn(ByteRates) -> Option<f32>) -> Option<f32> {
        let load = self.snapshot.topic_load(self.topic)?;
        let mut led = self.topic.partitions.iter().filter(|partition| partition.leader == Some(self.broker));
        led.try_fold(0.0, |sum, partition| Some(sum + pick(load.partition(partition.id)?.rates)?))
    }

    fn bytes(&self) -> Option<i64> {
        let sizes = self.sizes.filter(|sizes| sizes.topic_id == self.topic.id)?;
        // Both lists are in order of partition.
        let mut here = sizes.replicas.iter().filter(|replica| replica.broker == self.broker && !replica.future);
        self.replicas().try_fold(0_i64, |sum, id| sum.checked_add(here.find(|replica| replica.partition == id)?.bytes))
    }
}

columns!(
    BrokerTopicColumn,
    BrokerTopicRow<'a>,
    NAME = text("name", "Topic", |row| (*row.topic.name).into()),
    PARTITIONS = number("partitions", "All partitions", |row| row.topic.partitions.len().into()),
    REPLICAS = number("replicas", "Replicas here", |row| row.counts().replicas.into()),
    IN_SYNC = number("inSync", "In sync", |row| row.counts().in_sync.into()),
    LEADERS = number("leaders", "Leaders", |row| row.counts().leaders.into()),
    SIZE = number("size", "Size", |row| Value::size(row.bytes())),
    BYTES_IN = number("bytesIn", "Bytes in", |row| Value::traffic(row.rate(|rates| rates.bytes_in)))
        .help("What producers write to the partitions that it leads."),
    BYTES_OUT = number("bytesOut", "Bytes out", |row| Value::traffic(row.rate(|rates| rates.bytes_out)))
        .help("What consumers read from the partitions that it leads."),
    OFFLINE = number("offline", "Offline", |row| row.faults().offline.into())
        .help("Its partitions that have a replica here, and no leader."),
);

impl Row for BrokerTopicRow<'_> {
    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.topic.name)
    }

    fn filters() -> Vec<(&'static str, &'static str)> {
        vec![(OFFLINE, OFFLINE), (UNDER_REPLICATED, UNDER_REPLICATED), (BEHIND, "not in sync"), ("skewed", "skewed")]
    }

    fn shows(&self, filter: &str) -> bool {
        let counts = self.counts();
        match filter {
            OFFLINE => self.faults().offline > 0,
            UNDER_REPLICATED => self.faults().under_replicated > 0,
            BEHIND => counts.in_sync < counts.replicas,
            _ => self.topic.is_skewed_by(counts),
        }
    }
}
