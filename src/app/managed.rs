//! One entry of the cluster list, and the reads that it offers.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::time::timeout;

use super::Error;
use crate::cluster::{Actor, Cluster};
use crate::model::{Cause, ClusterConfig, Config, Freshness, GroupReport, Health, Metadata, Offsets, Part, Snapshot};
use crate::settings::Settings;

/// The longest that a page or an API read waits for brokers, in the few places where it must ask them.
const LIVE_READ_LIMIT: Duration = Duration::from_secs(2);

pub struct Managed {
    pub config: Arc<ClusterConfig>,
    /// Whether it comes from the config file, which makes its settings read-only here.
    pub declared: bool,
    actor: Option<Actor>,
}

/// Offsets in which one group can be looked up, and how old they are.
pub struct GroupView {
    pub offsets: Arc<Offsets>,
    pub freshness: Freshness,
}

impl Managed {
    pub(super) fn start(config: ClusterConfig, declared: bool, settings: &Settings) -> Self {
        let config = Arc::new(config);
        let actor = config.enabled.then(|| Actor::start(config.clone(), settings.polling, settings.timeouts));
        Self { config, declared, actor }
    }

    pub fn name(&self) -> &str {
        &self.config.name
    }

    /// Empty for a disabled cluster.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.running().map(|cluster| cluster.snapshot()).unwrap_or_default()
    }

    pub fn health(&self, snapshot: &Snapshot) -> Health {
        if self.config.enabled { Health::of(snapshot) } else { Health::disabled() }
    }

    /// A part's data, however old, or the reason why there is none.
    pub fn require<'a, T>(&self, part: &'a Part<T>) -> Result<&'a Arc<T>, Error> {
        part.data.as_ref().ok_or_else(|| {
            self.unavailable(
                part.freshness
                    .failure
                    .as_ref()
                    .map_or("it has not answered yet".into(), |failure| failure.cause.clone()),
            )
        })
    }

    /// As [`Managed::require`], for replies that have no way to say that their data is stale.
    pub fn require_current(&self, freshness: &Freshness) -> Result<(), Error> {
        freshness.failure.as_ref().map_or(Ok(()), |failure| Err(self.unavailable(failure.cause.clone())))
    }

    /// The metadata, unless it is missing or stale.
    pub fn current_metadata<'a>(&self, snapshot: &'a Snapshot) -> Result<&'a Metadata, Error> {
        self.require_current(&snapshot.metadata.freshness)?;
        Ok(self.require(&snapshot.metadata)?)
    }

    /// The snapshot's offsets. Where groups are not polled, it asks the brokers for this one, and for `also_topic`'s ends.
    pub async fn group(&self, id: &str, also_topic: Option<&str>) -> Result<GroupView, Error> {
        if self.config.poll_consumers {
            let snapshot = self.snapshot();
            return Ok(GroupView {
                offsets: self.require(&snapshot.offsets)?.clone(),
                freshness: snapshot.offsets.freshness.clone(),
            });
        }
        let freshness = Freshness { read_at: Some(SystemTime::now()), ..Freshness::default() };
        Ok(GroupView { offsets: Arc::new(self.live(self.running()?.read_group(id, also_topic)).await?), freshness })
    }

    /// Asks the brokers for their groups, without commits or members.
    pub async fn list_groups(&self) -> Result<Vec<GroupReport>, Error> {
        self.live(self.running()?.list_groups()).await
    }

    /// A topic's config to edit from. It is read now if the cluster answers, and else comes from the snapshot.
    pub async fn config_to_edit(&self, topic: &str) -> Result<Config, Error> {
        let read = self.live(self.running()?.refresh_topic_config(topic)).await;
        read.or_else(|error| self.snapshot().topic_config(topic).cloned().ok_or(error))
    }

    /// Gives a cluster that was just started a moment to answer, so that the next page has something to show.
    pub(super) async fn settle(&self) {
        if let Ok(cluster) = self.running() {
            let _ = timeout(LIVE_READ_LIMIT, cluster.first_poll()).await;
        }
    }

    pub(super) fn running(&self) -> Result<&Arc<Cluster>, Error> {
        self.actor.as_ref().map(Actor::cluster).ok_or_else(|| Error::Disabled(self.config.name.clone()))
    }

    async fn live<T>(&self, read: impl Future<Output = Result<T, Cause>>) -> Result<T, Error> {
        let late = || format!("its brokers did not answer within {LIVE_READ_LIMIT:?}").into();
        timeout(LIVE_READ_LIMIT, read).await.unwrap_or_else(|_| Err(late())).map_err(|cause| self.unavailable(cause))
    }

    fn unavailable(&self, cause: Cause) -> Error {
        Error::Unavailable { cluster: self.config.name.clone(), cause }
    }
}
