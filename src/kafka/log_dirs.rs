//! The DescribeLogDirs request.

use kafka_protocol::messages::DescribeLogDirsRequest;

use super::{Client, Error, Refusal, shared_name};
use crate::model::{Address, BrokerId, LogDir, Metadata, Name, ReplicaSize};

impl Client {
    /// One broker's log dirs by path, and the size of every replica in them.
    pub async fn log_dirs(
        &self,
        broker: BrokerId,
        address: &Address,
        metadata: &Metadata,
    ) -> Result<(Vec<LogDir>, Vec<(Name, ReplicaSize)>), Error> {
        let mut reply = self.call(address, &DescribeLogDirsRequest::default().with_topics(None)).await?;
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
}
