//! A partition with its load.

use cmak_model::{BrokerId, ByteRates, Metadata, Partition, PartitionLoad, Snapshot, Topic, TopicLoad, TopicSizes};

use crate::app::Error;
use crate::web::column::{Value, columns};
use crate::web::extract::QueryParams;
use crate::web::list::Row;

pub struct PartitionRow<'a> {
    pub topic: &'a Topic,
    pub partition: &'a Partition,
    sizes: Option<&'a TopicSizes>,
    load: Option<&'a TopicLoad>,
}

/// The broker that the parameter `broker` names.
pub fn chosen_broker(params: &QueryParams) -> Result<Option<BrokerId>, Error> {
    let parse =
        |id: &str| id.parse().map_err(|_| Error::Invalid("broker must be a broker's id, such as 1.".to_owned()));
    params.get("broker").map(parse).transpose()
}

impl<'a> PartitionRow<'a> {
    /// With a broker, only those that have a replica on it.
    pub fn all(snapshot: &'a Snapshot, metadata: &'a Metadata, broker: Option<BrokerId>) -> impl Iterator<Item = Self> {
        let rows = metadata.topics.values().flat_map(|topic| {
            let (sizes, load) = (snapshot.topic_sizes(topic), snapshot.topic_load(topic));
            topic.partitions.iter().map(move |partition| Self { topic, partition, sizes, load })
        });
        rows.filter(move |row| broker.is_none_or(|id| row.partition.replicas.contains(&id)))
    }

    pub fn bytes(&self) -> Option<i64> {
        self.sizes?.whole_replica_bytes(self.partition)
    }

    pub fn rates(&self) -> ByteRates {
        self.measured().map(|load| load.rates).unwrap_or_default()
    }

    pub fn busy_rates(&self) -> ByteRates {
        self.measured().map(PartitionLoad::busy_rates).unwrap_or_default()
    }

    pub fn is_from_jmx(&self) -> bool {
        self.load.is_some_and(|load| load.is_from_jmx)
    }

    fn measured(&self) -> Option<&'a PartitionLoad> {
        self.load?.partition(self.partition.id)
    }
}

columns!(
    PartitionColumn,
    PartitionRow<'a>,
    TOPIC = text("topic", "Topic", |row| (*row.topic.name).into()),
    PARTITION = number("partition", "Partition", |row| Value::Id(row.partition.id.into())),
    LEADER = text("leader", "Leader", |row| Value::from(row.partition.leader).or_unknown("it is offline")),
    BYTES =
        number("bytes", "Size", |row| Value::size(row.bytes())).help("One replica. Of a tiered topic, the local part."),
    BYTES_IN = number("bytesInPerSecond", "Bytes in", |row| Value::traffic(row.rates().bytes_in))
        .help("What producers write, as compressed."),
    BYTES_OUT = number("bytesOutPerSecond", "Bytes out", |row| Value::traffic(row.rates().bytes_out))
        .help("What consumers read. Without JMX, only those that commit are seen."),
    BUSY_IN = number("busyBytesInPerSecond", "Busy in", |row| Value::traffic(row.busy_rates().bytes_in))
        .help("What plans go by: the higher of now and its busiest hour in three days."),
    BUSY_OUT = number("busyBytesOutPerSecond", "Busy out", |row| Value::traffic(row.busy_rates().bytes_out))
        .help("What plans go by: the higher of now and its busiest hour in three days."),
);

impl Row for PartitionRow<'_> {
    fn identity(&self) -> String {
        format!("{}-{}", self.topic.name, self.partition.id)
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.topic.name)
    }
}
