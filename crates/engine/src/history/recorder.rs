//! Follows one cluster's snapshots, and takes from each poll what it brought for the charts and the timeline.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use cmak_model::{ClusterConfig, Freshness, PollSource, Snapshot};

use super::series::{Minute, minute_of};
use super::{HistoryStore, MinuteAggregator, sampling};
use crate::cluster::ClusterOptions;
use crate::timeline::ChangeDetector;

/// A source that is polled less often than this may have no poll in some minute.
const SLOW: Duration = Duration::from_secs(45);

pub struct HistoryRecorder {
    history: Arc<HistoryStore>,
    cluster: String,
    /// The id that the brokers last gave, and what that cluster's values are recorded under.
    cluster_id: Option<String>,
    key: String,
    polls_groups: bool,
    detector: ChangeDetector,
    metadata: SourceSamplingState,
    offsets: SourceSamplingState,
    sizes: SourceSamplingState,
    load_read_at: Option<SystemTime>,
}

/// What has been taken from one source.
struct SourceSamplingState {
    period: Duration,
    read_at: Option<SystemTime>,
    /// The time between its last two polls.
    interval: Duration,
    minute: Minute,
}

impl HistoryRecorder {
    pub fn new(history: Arc<HistoryStore>, config: &ClusterConfig, options: &ClusterOptions) -> Self {
        let period = |source: PollSource| options.poll_period(source, config);
        let sampling_state = |period| SourceSamplingState { period, read_at: None, interval: period, minute: 0 };
        let sizes =
            period(PollSource::LogDirs).max(if config.jmx.enabled { period(PollSource::Metrics) } else { SLOW });
        Self {
            cluster: config.name.clone(),
            cluster_id: None,
            key: history.key(&config.name),
            polls_groups: config.poll_consumers,
            // One poll may fail because the broker that it asked has just died.
            detector: ChangeDetector::new(period(PollSource::Metadata) * 3 / 2)
                .last_saw(history.cluster_id(&config.name))
                .resume(&history.outages(&config.name)),
            metadata: sampling_state(period(PollSource::Metadata)),
            offsets: sampling_state(period(PollSource::Offsets)),
            sizes: sampling_state(sizes),
            load_read_at: None,
            history,
        }
    }

    /// As [`ChangeDetector::observe_plan`].
    pub fn observe_plan<'a>(&mut self, id: i64, moved: impl Iterator<Item = (&'a str, i32)>, now: SystemTime) {
        self.detector.observe_plan(id, moved, now);
    }

    /// To be called with every snapshot as it is published. It does nothing for the parts that it has seen.
    pub fn see(&mut self, snapshot: &Snapshot, now: SystemTime) {
        self.history.announce(&self.cluster, now, self.detector.see(snapshot, now));

        let polled = &snapshot.metadata;
        let Some(metadata) = polled.get().filter(|_| polled.freshness.failure.is_none()) else { return };
        if let Some(id) = metadata.cluster_id.as_ref().filter(|&id| Some(id) != self.cluster_id.as_ref()) {
            self.key = self.history.identify(&self.cluster, id);
            self.cluster_id = Some(id.clone());
        }
        let record = |sample: &dyn Fn(&mut MinuteAggregator)| self.history.record(&self.key, now, sample);
        if self.metadata.is_due(&polled.freshness, now) && metadata.live_brokers().next().is_some() {
            let silent = snapshot.silent_brokers();
            record(&|aggregator| {
                sampling::replication(aggregator, metadata, polled.freshness.problems.is_empty(), &silent)
            });
        }
        if let Some(offsets) = snapshot.offsets.get().filter(|_| self.offsets.is_due(&snapshot.offsets.freshness, now))
        {
            record(&|aggregator| sampling::rates(aggregator, offsets, metadata, self.offsets.interval));
            if self.polls_groups {
                record(&|aggregator| sampling::lag(aggregator, offsets));
                self.history.save_lag_state(&self.cluster, snapshot);
            }
        }
        if snapshot.load.freshness.read_at != self.load_read_at {
            self.load_read_at = snapshot.load.freshness.read_at;
            self.history.save_load(&self.cluster, snapshot);
        }
        let sizes_freshness =
            if snapshot.log_dirs.data.is_some() { &snapshot.log_dirs.freshness } else { &snapshot.metrics.freshness };
        if let Some(sizes) = snapshot.sizes().filter(|_| self.sizes.is_due(sizes_freshness, now)) {
            record(&|aggregator| sampling::sizes(aggregator, sizes, metadata, |topic| snapshot.is_tiered(topic)));
        }
    }
}

impl SourceSamplingState {
    /// Whether the source's data should be sampled now: when it is new, and for a slow source once in each minute until
    /// its next poll is due.
    fn is_due(&mut self, freshness: &Freshness, now: SystemTime) -> bool {
        let Some(read_at) = freshness.read_at.filter(|_| freshness.failure.is_none()) else { return false };
        let is_new = self.read_at != Some(read_at);
        let still_holds = self.period > SLOW && now.duration_since(read_at).is_ok_and(|age| age < self.period);
        if is_new && let Some(before) = self.read_at.replace(read_at) {
            self.interval = read_at.duration_since(before).unwrap_or(self.period);
        }
        let is_due = is_new || still_holds && self.minute != minute_of(now);
        if is_due {
            self.minute = minute_of(now);
        }
        is_due
    }
}
