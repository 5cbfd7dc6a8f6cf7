//! The reply of `GET /api/v1/clusters/{cluster}/partitions`, for the sizes and the traffic of partitions.

use std::borrow::Cow;
use std::collections::HashMap;

use cmak_model::{BrokerId, Traffic};
use serde::Deserialize;

use super::{ToolFileError, check_topic, json, text};
use crate::{MAX_PARTITIONS, PartitionAssignment, TargetBroker};

/// The file's partitions. One whose replicas it does not list has none here.
#[derive(Debug)]
pub struct PartitionLoads(Vec<PartitionAssignment>);

/// Reads one reply, or the replies for several pages, one after the other.
pub fn read_load(file: &[u8]) -> Result<PartitionLoads, ToolFileError> {
    let text = text::decode(file)?;
    let mut partitions = Vec::new();
    let mut expected = 0;
    let mut start = json::find(&text).ok_or(ToolFileError::NoLoad)?;
    while start < text.len() {
        let (document, end) = json::parse::<LoadJson>(&text, start)?;
        expected = expected.max(document.page.map_or(0, |page| page.matching));
        for partition in document.partitions {
            partitions.push(partition.checked().map_err(ToolFileError::BadLoad)?);
        }
        start = text.len() - text[end..].trim_start().len();
    }
    match partitions.len() {
        0 => Err(ToolFileError::NoLoad),
        found if found > MAX_PARTITIONS => Err(ToolFileError::TooManyPartitions),
        found if found < expected => Err(ToolFileError::MissingPages { found, expected }),
        _ => Ok(PartitionLoads(partitions)),
    }
}

impl PartitionLoads {
    /// For a file that also says where the partitions are.
    pub fn into_partitions(self) -> Result<Vec<PartitionAssignment>, ToolFileError> {
        match self.0.iter().find(|partition| partition.replicas.is_empty()) {
            Some(partition) => {
                Err(ToolFileError::BadLoad(format!("{} has no replicas, so --current is needed", partition.name())))
            }
            None => Ok(self.0),
        }
    }

    /// Gives each partition its figures. Those that only the file has count as load outside the plan.
    pub fn apply(
        self,
        partitions: &mut [PartitionAssignment],
        brokers: &mut [TargetBroker],
    ) -> Result<(), ToolFileError> {
        let mut loads = HashMap::with_capacity(self.0.len());
        for load in &self.0 {
            if loads.insert((&*load.topic, load.partition), (load, false)).is_some() {
                return Err(ToolFileError::BadLoad(format!("{} is listed twice", load.name())));
            }
        }
        let found: Vec<_> = partitions
            .iter()
            .map(|partition| {
                let (load, _) = *loads.get(&(&*partition.topic, partition.partition))?;
                loads.insert((&*load.topic, load.partition), (load, true));
                Some(load)
            })
            .collect();
        for (partition, load) in partitions.iter_mut().zip(found) {
            partition.bytes = load.and_then(|load| load.bytes).or(partition.bytes);
            partition.traffic = load.and_then(|load| load.traffic);
        }
        let mut outside: HashMap<_, _> = brokers.iter_mut().map(|broker| (broker.id, &mut broker.outside)).collect();
        for (load, _) in loads.into_values().filter(|&(_, is_planned)| !is_planned) {
            for (position, broker) in load.replicas.iter().enumerate() {
                if let Some(outside) = outside.get_mut(broker) {
                    outside.add(load.bytes, load.traffic, load.replicas.len(), position == 0);
                }
            }
        }
        Ok(())
    }
}

#[derive(Deserialize)]
struct LoadJson<'a> {
    #[serde(borrow)]
    partitions: Vec<PartitionJson<'a>>,
    page: Option<PageJson>,
}

#[derive(Deserialize)]
struct PageJson {
    matching: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PartitionJson<'a> {
    #[serde(borrow)]
    topic: Cow<'a, str>,
    partition: i32,
    replicas: Option<Vec<BrokerId>>,
    bytes: Option<f64>,
    bytes_in_per_second: Option<f64>,
    bytes_out_per_second: Option<f64>,
    /// These two win, since the server's plans go by them too.
    busy_bytes_in_per_second: Option<f64>,
    busy_bytes_out_per_second: Option<f64>,
}

impl PartitionJson<'_> {
    fn checked(self) -> Result<PartitionAssignment, String> {
        check_topic(&self.topic)?;
        let figures = [
            self.bytes,
            self.busy_bytes_in_per_second.or(self.bytes_in_per_second),
            self.busy_bytes_out_per_second.or(self.bytes_out_per_second),
        ];
        let replicas = self.replicas.unwrap_or_default();
        if self.partition < 0
            || replicas.iter().any(|&id| id < 0)
            || figures.iter().flatten().any(|&figure| figure < 0.0)
        {
            return Err(format!("{}-{} has a negative number", self.topic, self.partition));
        }
        let [bytes, bytes_in, bytes_out] = figures.map(|figure| figure.map(|figure| figure.round() as u64));
        let traffic = bytes_in.zip(bytes_out).map(|(bytes_in, bytes_out)| Traffic { bytes_in, bytes_out });
        Ok(PartitionAssignment { topic: self.topic.into_owned(), partition: self.partition, replicas, bytes, traffic })
    }
}
