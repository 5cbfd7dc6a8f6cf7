//! What every write has in common: it starts from fresh metadata, runs alone, and waits until its change shows.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::MutexGuard;
use tokio::time::{sleep, timeout};

use super::actor::Wake;
use super::{Cluster, Error};
use crate::model::{Address, Metadata, Source, Topic};

/// How long a write waits for its change to show.
const VISIBLE_WITHIN: Duration = Duration::from_secs(10);

/// A write that Kafka accepted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Applied {
    /// Whether the snapshot shows it yet.
    pub visible: bool,
}

/// The right to write to a cluster, with what it looked like when the right was taken.
pub(super) struct Turn<'a> {
    cluster: &'a Cluster,
    pub metadata: Arc<Metadata>,
    /// Where to send requests that are for the controller.
    pub admin: Address,
    _alone: MutexGuard<'a, ()>,
}

impl Cluster {
    pub(super) async fn take_turn(&self) -> Result<Turn<'_>, Error> {
        let alone = self.writing.lock().await;
        self.poll(Source::Metadata, Wake::Nudged).await;
        let metadata = self.metadata().map_err(Error::Unreachable)?;
        let admin = self.admin_address().map_err(Error::Unreachable)?;
        // Connecting now keeps a failure to connect from being taken for a write with an unknown outcome.
        self.kafka.reach(&admin).await.map_err(Error::from_check)?;
        Ok(Turn { cluster: self, metadata, admin, _alone: alone })
    }

    /// Polls the metadata now. Any poll begun before a write has published by the time this one starts.
    pub(super) async fn metadata_shows(&self, test: impl Fn(&Metadata) -> bool) -> bool {
        self.poll(Source::Metadata, Wake::Nudged).await;
        self.metadata().is_ok_and(|metadata| test(&metadata))
    }
}

impl Turn<'_> {
    pub fn topic(&self, name: &str) -> Result<&Topic, Error> {
        self.metadata.topics.get(name).ok_or_else(|| {
            if self.cluster.snapshot().is_being_deleted(name) {
                Error::rejected(format!("The topic {name} is already marked for deletion."))
            } else {
                Error::UnknownTopic { cluster: self.cluster.config.name.clone(), topic: name.to_owned() }
            }
        })
    }
}

/// Repeats a look at the cluster until it finds the change, or time is up.
pub(super) async fn until_visible<F: Future<Output = bool>>(look: impl Fn() -> F) -> Applied {
    let looking = async {
        let mut pause = Duration::from_millis(25);
        while !look().await {
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(1));
        }
    };
    Applied { visible: timeout(VISIBLE_WITHIN, looking).await.is_ok() }
}
