//! The DescribeLogDirs request.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::messages::DescribeLogDirsRequest;
use kafka_protocol::messages::describe_log_dirs_request::DescribableLogDirTopic;

use super::placement::by_topic;
use super::{Client, Error, Refusal, shared_name, topic_name};
use crate::model::{Address, BrokerId, LogDir, Metadata, Name, PartitionId, ReplicaSize};

/// Where one broker keeps its replica of a partition.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Whereabouts {
    pub dir: String,
    pub bytes: u64,
    /// The dir that it is being copied to, and the size of the copy.
    pub future: Option<(String, u64)>,
}

impl Client {
    /// One broker's log dirs by path, and the size of every replica in them.
    pub async fn log_dirs(
        &self,
        broker: BrokerId,
        address: &Address,
        metadata: &Metadata,
    ) -> Result<(Vec<LogDir>, Vec<(Name, ReplicaSize)>), Error> {
        let mut reply = self.call_any(address, &DescribeLogDirsRequest::default().with_topics(None)).await?;
        Refusal::check(reply.error_code, None)?;
        if reply.results.is_empty() {
            // Before version 3 this is all that a broker says when the ACL is missing, and none runs without a dir.
            return Err(Refusal::missing_acl().into());
        }
        reply.results.sort_by(|a, b| a.log_dir.cmp(&b.log_dir));

        let (mut dirs, mut replicas) = (Vec::new(), Vec::new());
        for (index, result) in reply.results.iter().enumerate() {
            let mut dir = LogDir {
                path: result.log_dir.to_string(),
                error: Refusal::check(result.error_code, None).err().map(|refusal| refusal.cause()),
                total_bytes: Some(result.total_bytes).filter(|&bytes| bytes >= 0),
                usable_bytes: Some(result.usable_bytes).filter(|&bytes| bytes >= 0),
                ..LogDir::default()
            };
            for topic in &result.topics {
                let name = shared_name(metadata, &topic.name);
                for replica in &topic.partitions {
                    let (partition, bytes, future) =
                        (replica.partition_index, replica.partition_size, replica.is_future_key);
                    dir.replicas += 1;
                    dir.bytes = dir.bytes.saturating_add(bytes);
                    replicas.push((name.clone(), ReplicaSize { partition, broker, dir: index, bytes, future }));
                }
            }
            dirs.push(dir);
        }
        Ok((dirs, replicas))
    }

    /// Asks one broker about just these partitions. Those of which it has no replica are left out.
    pub async fn whereabouts(
        &self,
        address: &Address,
        ids: &BTreeSet<PartitionId>,
    ) -> Result<BTreeMap<PartitionId, Whereabouts>, Error> {
        let topics = by_topic(ids.iter().map(|id| (id, id.partition))).map(|(topic, partitions)| {
            DescribableLogDirTopic::default().with_topic(topic_name(topic)).with_partitions(partitions)
        });
        let reply =
            self.call_any(address, &DescribeLogDirsRequest::default().with_topics(Some(topics.collect()))).await?;
        Refusal::check(reply.error_code, None)?;
        let mut found = BTreeMap::<_, Whereabouts>::new();
        for result in &reply.results {
            for (topic, replica) in
                result.topics.iter().flat_map(|topic| topic.partitions.iter().map(move |it| (topic, it)))
            {
                let place = found.entry(PartitionId::new(&topic.name, replica.partition_index)).or_default();
                let (dir, bytes) = (result.log_dir.to_string(), replica.partition_size.try_into().unwrap_or(0));
                if replica.is_future_key {
                    place.future = Some((dir, bytes));
                } else {
                    (place.dir, place.bytes) = (dir, bytes);
                }
            }
        }
        Ok(found)
    }
}
