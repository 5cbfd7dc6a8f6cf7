//! The task that writes history, and the reads of it, which leave out what the caller may not see.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use cmak_engine::cluster::SnapshotObserver;
use cmak_engine::history::{HistoryRange, HistoryRecorder, HistoryStore, SeriesMetric, SeriesSubject, TimeSeries};
use cmak_engine::timeline::{EventKind, EventScope, EventSearch, EventSearchResult, OwnWrite, StoredEvent};
use cmak_model::{BrokerId, Cause, ClusterConfig, Feature, OffsetStorage};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::timeout;

use super::App;
use super::cluster_handle::ClusterHandle;
use super::error::Error;
use crate::settings::Settings;

/// How long a shutdown waits for the current minute to be written.
const LAST_WRITE_TIMEOUT: Duration = Duration::from_secs(2);

/// The history of all clusters, and the one task that writes it.
pub struct HistoryWriter {
    pub history: Arc<HistoryStore>,
    /// The database has one reading connection. Readers wait for it here, without a thread each.
    readers: Arc<Semaphore>,
    _writer: JoinSet<()>,
}

/// A [`SeriesSubject`] that owns its names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum OwnedSeriesSubject {
    Cluster,
    Broker(BrokerId),
    Topic(String),
    Group { store: OffsetStorage, id: String, topic: Option<String> },
}

/// An [`EventSearch`] that owns its texts. The first of `event`, `topic` and `broker` that is set is its scope.
#[derive(Debug, Clone, Default)]
pub struct EventQuery {
    pub event: Option<i64>,
    pub topic: Option<String>,
    pub broker: Option<BrokerId>,
    pub kind: Option<EventKind>,
    pub text: String,
    pub shown_text: Option<fn(&StoredEvent) -> String>,
    pub between: Option<[SystemTime; 2]>,
    pub skip: usize,
    pub take: usize,
    pub counts: bool,
}

impl HistoryWriter {
    pub fn start(settings: &Settings) -> Self {
        let history = Arc::new(HistoryStore::open(&settings.data_dir));
        let mut writer = JoinSet::new();
        writer.spawn(write_loop(history.clone()));
        Self { history, readers: Arc::new(Semaphore::new(1)), _writer: writer }
    }

    pub async fn finish(&self) {
        let history = self.history.clone();
        let _ = timeout(LAST_WRITE_TIMEOUT, spawn_blocking(move || history.flush_all(SystemTime::now()))).await;
    }
}

impl App {
    /// What records a cluster's snapshots.
    pub(super) fn observer(&self, config: &ClusterConfig) -> SnapshotObserver {
        let recorder = Mutex::new(HistoryRecorder::new(
            self.history_writer.history.clone(),
            config,
            &self.settings.cluster_options(),
        ));
        let app = self.this.clone();
        let cluster = config.name.clone();
        Box::new(move |snapshot| {
            let now = SystemTime::now();
            let plan = app.upgrade().and_then(|app| app.runner(&cluster).ok()?.active());
            let mut recorder = recorder.lock();
            if let Some(plan) = plan {
                let moved = plan.draft.plan.changes.iter().map(|change| (change.topic.as_str(), change.partition));
                recorder.observe_plan(plan.id, moved, now);
            }
            recorder.see(snapshot, now);
        })
    }

    /// Why history is not being stored, if it is not.
    pub fn history_error(&self) -> Option<Cause> {
        self.history_writer.history.trouble()
    }

    /// The subject need not exist any more. One that the caller may not see is refused as unknown.
    pub async fn series(
        &self,
        handle: &ClusterHandle,
        subject: OwnedSeriesSubject,
        range: HistoryRange,
    ) -> Result<TimeSeries, Error> {
        let cluster = handle.name().to_owned();
        let limited = |why: &str| Err(Error::Unsupported(format!("Your role shows only some topics{why}.")));
        match &subject {
            OwnedSeriesSubject::Topic(topic) | OwnedSeriesSubject::Group { topic: Some(topic), .. }
                if !handle.sees_topic(topic) =>
            {
                return Err(Error::unknown_topic(&cluster, topic));
            }
            OwnedSeriesSubject::Group { id, .. } if !handle.sees_group(id) => {
                return Err(Error::UnknownGroup { cluster, group: id.clone() });
            }
            OwnedSeriesSubject::Group { topic: None, .. } if !handle.sees_all_topics() => {
                return limited(", so a group's lag is charted for each of those, and not in total");
            }
            OwnedSeriesSubject::Cluster if handle.is_limited() => {
                return limited(" or groups, and the cluster's charts add up all of them");
            }
            _ => {}
        }
        // A topic's lag is that of any group.
        let hides_lag = handle.is_limited() && matches!(subject, OwnedSeriesSubject::Topic(_));
        let read = move |history: &HistoryStore| history.series(&cluster, subject.subject(), range, SystemTime::now());
        let mut series = self.read_history(read).await?;
        if hides_lag {
            series.remove(SeriesMetric::Lag);
        }
        Ok(series)
    }

    /// The series of each of these brokers, in their order.
    pub async fn broker_series(
        &self,
        handle: &ClusterHandle,
        brokers: Vec<BrokerId>,
        range: HistoryRange,
    ) -> Result<Vec<TimeSeries>, Error> {
        let cluster = handle.name().to_owned();
        let now = SystemTime::now();
        let read = move |history: &HistoryStore| {
            brokers.into_iter().map(|id| history.series(&cluster, SeriesSubject::Broker(id), range, now)).collect()
        };
        self.read_history(read).await
    }

    /// Has the timeline say who made a change.
    pub fn attribute(&self, write: OwnWrite) {
        self.history_writer.history.attribute(write);
    }

    /// `names_users` is whether the caller may know which user or token made a change.
    pub async fn events(
        &self,
        handle: &Arc<ClusterHandle>,
        query: EventQuery,
        names_users: bool,
    ) -> Result<EventSearchResult, Error> {
        let handle = handle.clone();
        let hidden_kind = (!self.allows(Feature::ReadBrokerConfig)).then_some(EventKind::BrokerConfig);
        let read = move |history: &HistoryStore| {
            let EventQuery { event, ref topic, broker, kind, ref text, shown_text, between, skip, take, counts } =
                query;
            let about = event
                .map(EventScope::Event)
                .or(topic.as_deref().map(EventScope::Topic))
                .or(broker.map(EventScope::Broker));
            let sees: &(dyn Fn(&str) -> bool + Sync) = &|topic| handle.sees_topic(topic);
            let sees = Some(sees).filter(|_| !handle.sees_all_topics());
            let search = EventSearch {
                about: about.unwrap_or_default(),
                kind,
                hidden_kind,
                text,
                shown_text,
                between,
                names_users,
                sees,
                skip,
                take,
                counts,
            };
            history.events(handle.name(), &search)
        };
        self.read_history(read).await
    }

    async fn read_history<T: Send + 'static>(
        &self,
        read: impl FnOnce(&HistoryStore) -> Result<T, Cause> + Send + 'static,
    ) -> Result<T, Error> {
        let history = self.history_writer.history.clone();
        let permit = self.history_writer.readers.clone().acquire_owned().await;
        let read = move || {
            let _permit = permit;
            read(&history)
        };
        spawn_blocking(read).await.map_err(|_| Error::Bug)?.map_err(Error::History)
    }
}

impl OwnedSeriesSubject {
    pub fn subject(&self) -> SeriesSubject<'_> {
        match self {
            Self::Cluster => SeriesSubject::Cluster,
            Self::Broker(id) => SeriesSubject::Broker(*id),
            Self::Topic(name) => SeriesSubject::Topic(name),
            Self::Group { store, id, topic } => SeriesSubject::Group { store: *store, id, topic: topic.as_deref() },
        }
    }
}

/// Writes when something should not wait, and just after each minute has ended.
async fn write_loop(history: Arc<HistoryStore>) {
    loop {
        let second = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs() % 60;
        let _ = timeout(Duration::from_secs(60 - second), history.news()).await;
        let history = history.clone();
        // A panic has been logged, and the next round may go better.
        let _ = spawn_blocking(move || history.flush(SystemTime::now())).await;
    }
}
