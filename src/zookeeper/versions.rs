//! How often znodes have been written.

use futures_util::future::try_join_all;

use super::documents::child;
use super::mirror::BATCH;
use super::{Ensemble, Error, Session};
use crate::model::BrokerId;

#[derive(Debug, Clone, Copy)]
pub enum Versioned<'a> {
    Assignment(&'a str),
    TopicConfig(&'a str),
    BrokerConfig(BrokerId),
}

impl Ensemble {
    /// -1 for a znode that is missing.
    pub async fn versions(&self, znodes: &[Versioned<'_>]) -> Result<Vec<i32>, Error> {
        let paths = znodes.iter().map(Versioned::path).collect::<Result<Vec<_>, _>>()?;
        let mut versions = Vec::with_capacity(paths.len());
        for batch in paths.chunks(BATCH) {
            let read = |session: Session| async move {
                let mut reads = Vec::with_capacity(batch.len());
                for path in batch {
                    reads.push(session.check_stat(path));
                }
                try_join_all(reads).await
            };
            versions.extend(self.run(read).await?.into_iter().map(|stat| stat.map_or(-1, |stat| stat.version)));
        }
        Ok(versions)
    }
}

impl Versioned<'_> {
    fn path(&self) -> Result<String, Error> {
        match self {
            Self::Assignment(topic) => child("/brokers/topics", topic),
            Self::TopicConfig(topic) => child("/config/topics", topic),
            Self::BrokerConfig(id) => child("/config/brokers", &id.to_string()),
        }
    }
}
