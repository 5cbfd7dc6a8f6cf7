//! Asking leaders where their logs start and end, for the writes that must know.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;

use super::{Cluster, Error};
use crate::kafka::Seek;
use crate::model::{Address, BrokerId, LogRange, Metadata, PartitionId};

impl Cluster {
    /// The range of every one of `ids`, which must ascend.
    pub(super) async fn log_ranges(
        &self,
        metadata: &Metadata,
        ids: &[PartitionId],
    ) -> Result<BTreeMap<PartitionId, LogRange>, Error> {
        let starts = self.seek(metadata, ids, Seek::Start).await?;
        let ends = self.seek(metadata, ids, Seek::End).await?;
        let range = |id: &PartitionId| match (starts.get(id), ends.get(id)) {
            (Some(&start), Some(&end)) => Ok((id.clone(), LogRange { start, end })),
            _ => Err(Error::Unreachable(format!("the leader of {id} gave no offset").into())),
        };
        ids.iter().map(range).collect()
    }

    /// Fails unless every leader answers. A partition with no record at or after a time is left out.
    pub(super) async fn seek(
        &self,
        metadata: &Metadata,
        ids: &[PartitionId],
        seek: Seek,
    ) -> Result<BTreeMap<PartitionId, i64>, Error> {
        let ask = |(address, ids): Led| async move {
            let wanted: Vec<_> = ids
                .chunk_by(|a, b| a.topic == b.topic)
                .map(|ids| (&*ids[0].topic, ids.iter().map(|id| id.partition).collect()))
                .collect();
            let answers = self.kafka.seek_offsets(&address, &wanted, seek).await.map_err(Error::from_check)?;
            let found = ids.iter().zip(answers.into_iter().flatten()).map(|(id, answer)| match answer {
                Ok(offset) => Ok(offset.map(|offset| (id.clone(), offset))),
                Err(cause) => Err(Error::Unreachable(format!("{id}: {cause}").into())),
            });
            found.collect::<Result<Vec<_>, _>>()
        };
        let asked: Vec<_> = by_leader(metadata, ids)?.into_iter().map(ask).collect();
        Ok(try_join_all(asked).await?.into_iter().flatten().flatten().collect())
    }
}

/// A broker's address, and partitions that it leads.
type Led = (Address, Vec<PartitionId>);

pub(super) fn by_leader(metadata: &Metadata, ids: &[PartitionId]) -> Result<Vec<Led>, Error> {
    let mut led = BTreeMap::<BrokerId, Led>::new();
    for id in ids {
        let partition = metadata
            .partition(id)
            .ok_or_else(|| Error::rejected(format!("{} has no partition {}.", id.topic, id.partition)))?;
        let (leader, address) = (partition.leader.and_then(|leader| Some((leader, metadata.live_address(leader)?))))
            .ok_or_else(|| Error::Unreachable(format!("{id} has no leader").into()))?;
        led.entry(leader).or_insert_with(|| (address.clone(), Vec::new())).1.push(id.clone());
    }
    Ok(led.into_values().collect())
}
