//! A day of figures and the timeline of every cluster, in a database of this instance's own.
//!
//! Recording touches only memory. [`HistoryStore::flush`] does the writing, and the reads see what it has yet to write.

mod blocks;
mod cluster_ids;
mod database;
mod lag_state;
mod load_state;
mod minute_aggregator;
mod poll_readings;
mod recorder;
mod runs;
mod sampling;
mod series;

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use arc_swap::ArcSwapOption;
use cluster_ids::KafkaClusterIds;
use cmak_model::Cause;
use database::HistoryDatabase;
use minute_aggregator::ClosedMinute;
pub use minute_aggregator::MinuteAggregator;
use parking_lot::Mutex;
pub use poll_readings::POLL_STEP;
use poll_readings::{MINUTES_KEPT, PollReadings};
pub use recorder::HistoryRecorder;
use runs::EncodedSeries;
use rusqlite::Connection;
pub use series::{HistoryRange, MINUTE, PollReading, SeriesMetric, SeriesSubject, SeriesValue, TimeSeries};
use series::{Minute, minute_of, start_of};
use tokio::sync::Notify;

use crate::timeline;
use crate::timeline::{ClusterEvent, EventSearch, EventSearchResult, OngoingOutages, OwnWrite};

/// While writes fail, this many minutes of each cluster wait in memory, and events of this weight in all.
const MAX_WAITING_MINUTES: usize = 3;
const MAX_WAITING_WEIGHT: usize = 20_000;

pub struct HistoryStore {
    database: HistoryDatabase,
    unwritten: Mutex<HistoryWriteBuffer>,
    lag_polls: lag_state::UnwrittenPolls,
    loads: load_state::UnwrittenLoads,
    /// Those whose events have yet to get their author.
    own_writes: Mutex<Vec<OwnWrite>>,
    /// The hour in which the database was last pruned and merged. Its lock is held through a flush.
    pruned_hour: Mutex<Option<Minute>>,
    trouble: ArcSwapOption<Cause>,
    /// Wakes the writer for what should not wait for the minute to end.
    flush_wanted: Notify,
}

#[derive(Default)]
struct HistoryWriteBuffer {
    open: HashMap<String, MinuteAggregator>,
    closed: Vec<Arc<WaitingMinute>>,
    /// Those of the last minutes that have ended, each with its cluster's key. They are never written.
    polls: Vec<(String, PollReadings)>,
    events: VecDeque<Arc<WaitingEvent>>,
    /// Deleted clusters whose rows are still there.
    forgotten: Vec<String>,
    /// Those of all clusters. `open` and `closed` go by their keys.
    kafka_ids: HashMap<String, KafkaClusterIds>,
    changed_kafka_ids: Vec<(String, KafkaClusterIds)>,
    /// Those of all clusters, by the stored events and the waiting ones.
    outages: HashMap<String, OngoingOutages>,
}

struct WaitingMinute {
    cluster: String,
    values: ClosedMinute,
}

struct WaitingEvent {
    cluster: String,
    at: SystemTime,
    event: ClusterEvent,
}

impl HistoryStore {
    /// It cannot fail: a database that cannot be used shows in [`HistoryStore::trouble`], and each flush tries it again.
    pub fn open(data_dir: &Path) -> Self {
        let history = Self {
            database: HistoryDatabase::new(data_dir),
            unwritten: Mutex::default(),
            lag_polls: lag_state::UnwrittenPolls::default(),
            loads: load_state::UnwrittenLoads::default(),
            own_writes: Mutex::default(),
            pruned_hour: Mutex::default(),
            trouble: ArcSwapOption::empty(),
            flush_wanted: Notify::new(),
        };
        history.record_write_outcome(history.database.write(|connection| {
            history.unwritten.lock().kafka_ids = cluster_ids::read(connection)?;
            history.unwritten.lock().outages = OngoingOutages::read(connection)?;
            Ok(())
        }));
        history
    }

    /// Why nothing is being stored, if the last write failed.
    pub fn trouble(&self) -> Option<Cause> {
        self.trouble.load().as_deref().cloned()
    }

    /// The id of the Kafka cluster that this name last led to.
    pub fn cluster_id(&self, cluster: &str) -> Option<String> {
        self.unwritten.lock().kafka_ids.get(cluster).map(|ids| ids.current_id.clone())
    }

    /// The outages whose end the cluster's timeline has yet to record.
    pub fn outages(&self, cluster: &str) -> OngoingOutages {
        self.unwritten.lock().outages.get(cluster).cloned().unwrap_or_default()
    }

    /// From here on the name's charts are those of the Kafka cluster with this id. It returns the key to record them under.
    pub fn identify(&self, cluster: &str, cluster_id: &str) -> String {
        let mut unwritten = self.unwritten.lock();
        let first_id = unwritten.kafka_ids.get(cluster).map_or(cluster_id, |ids| &ids.first_id).to_owned();
        let ids = KafkaClusterIds { first_id, current_id: cluster_id.to_owned() };
        if unwritten.kafka_ids.insert(cluster.to_owned(), ids.clone()).as_ref() != Some(&ids) {
            unwritten.changed_kafka_ids.push((cluster.to_owned(), ids.clone()));
            self.flush_wanted.notify_one();
        }
        ids.key(cluster)
    }

    /// What the values of the cluster that this name last led to are recorded under.
    pub fn key(&self, cluster: &str) -> String {
        self.unwritten.lock().kafka_ids.get(cluster).map_or_else(|| cluster.to_owned(), |ids| ids.key(cluster))
    }

    /// Has `sample` add readings to the minute in which `at` lies. `cluster` is a [`HistoryStore::key`].
    pub fn record(&self, cluster: &str, at: SystemTime, sample: impl FnOnce(&mut MinuteAggregator)) {
        let minute = minute_of(at);
        let mut unwritten = self.unwritten.lock();
        if unwritten.open.get(cluster).is_some_and(|open| open.minute != minute) {
            unwritten.close(cluster);
        }
        let aggregator = unwritten.open.entry(cluster.to_owned()).or_insert_with(|| MinuteAggregator::new(minute));
        aggregator.polls.set_time(at);
        sample(aggregator);
    }

    /// Adds events to a cluster's timeline. They can be found after the next flush.
    pub fn announce(&self, cluster: &str, at: SystemTime, events: Vec<ClusterEvent>) {
        if events.is_empty() {
            return;
        }
        let mut unwritten = self.unwritten.lock();
        let outages = unwritten.outages.entry(cluster.to_owned()).or_default();
        for event in &events {
            outages.follow(event.kind, &event.detail.brokers);
        }
        let waiting = &mut unwritten.events;
        let mut weight: usize = waiting.iter().map(|waiting| waiting.event.weight()).sum();
        while let Some(oldest) = waiting.pop_front_if(|_| weight > MAX_WAITING_WEIGHT && self.trouble().is_some()) {
            weight -= oldest.event.weight();
        }
        waiting
            .extend(events.into_iter().map(|event| Arc::new(WaitingEvent { cluster: cluster.to_owned(), at, event })));
        self.flush_wanted.notify_one();
    }

    /// Has the events that a write of ours caused name its author, from the next flush on.
    pub fn attribute(&self, write: OwnWrite) {
        self.own_writes.lock().push(write);
        self.flush_wanted.notify_one();
    }

    /// Drops all that is known of a cluster. Its rows go with the next flush.
    pub fn forget(&self, cluster: &str) {
        self.lag_polls.forget(cluster);
        self.loads.forget(cluster);
        let mut unwritten = self.unwritten.lock();
        unwritten.open.retain(|key, _| cluster_ids::name_in(key) != cluster);
        unwritten.closed.retain(|closed| cluster_ids::name_in(&closed.cluster) != cluster);
        unwritten.polls.retain(|(key, _)| cluster_ids::name_in(key) != cluster);
        unwritten.kafka_ids.remove(cluster);
        unwritten.outages.remove(cluster);
        unwritten.changed_kafka_ids.retain(|(name, _)| name != cluster);
        unwritten.events.retain(|event| event.cluster != cluster);
        unwritten.forgotten.push(cluster.to_owned());
        self.flush_wanted.notify_one();
    }

    /// Returns once there is something to flush that should not wait.
    pub async fn news(&self) {
        self.flush_wanted.notified().await;
    }

    /// Writes the events and each minute but that of `now`, and once an hour drops what is old. It blocks.
    pub fn flush(&self, now: SystemTime) {
        self.flush_except(minute_of(now), Some(minute_of(now)));
    }

    /// As [`HistoryStore::flush`], with the open minute too.
    pub fn flush_all(&self, now: SystemTime) {
        self.flush_except(minute_of(now), None);
    }

    /// One subject's values over a range that ends in the minute of `now`. It blocks.
    pub fn series(
        &self,
        cluster: &str,
        subject: SeriesSubject<'_>,
        range: HistoryRange,
        now: SystemTime,
    ) -> Result<TimeSeries, Cause> {
        let cluster = &self.key(cluster);
        let key = subject.key();
        let minutes = range.minutes();
        let mut window = EncodedSeries::new(minute_of(now) + 1 - minutes as Minute, minutes);
        // Memory comes first, since a minute leaves it only once it is written.
        if self.unwritten.lock().read(cluster, key, &mut window) {
            self.database.read(|connection| runs::read(connection, cluster, key, &mut window))?;
        }
        let measures = subject.measures().iter().zip(window.codes.chunks(minutes));
        let values =
            |(&metric, codes): (&SeriesMetric, &[_])| (metric, codes.iter().map(|&code| metric.decode(code)).collect());
        let polls = self.unwritten.lock().polls_of(cluster, subject);
        Ok(TimeSeries { start: start_of(window.start), measures: measures.map(values).collect(), polls })
    }

    /// It blocks.
    pub fn events(&self, cluster: &str, search: &EventSearch<'_>) -> Result<EventSearchResult, Cause> {
        if self.unwritten.lock().is_forgotten(cluster) {
            return Ok(EventSearchResult::default());
        }
        self.database.read(|connection| timeline::search::find(connection, cluster, search))
    }

    fn flush_except(&self, now: Minute, kept_open: Option<Minute>) {
        let mut pruned_hour = self.pruned_hour.lock();
        // These are taken first, so that the batch has every event that was seen during them.
        let mut own_writes = std::mem::take(&mut *self.own_writes.lock());
        let batch = self.unwritten.lock().batch(kept_open);
        let hour = Some(now / runs::HOUR);
        self.record_write_outcome(self.database.write(|connection| {
            // This comes first, as on a full disk it makes the room for what follows.
            let pruning = if *pruned_hour == hour { Ok(()) } else { prune(connection, now) };
            batch.write(connection)?;
            self.unwritten.lock().release(&batch);
            timeline::authors::attribute(connection, &mut own_writes)?;
            if *pruned_hour != hour {
                pruning.and_then(|()| runs::merge_ended(connection, now))?;
                *pruned_hour = hour;
            }
            self.loads.write(connection, kept_open.is_none())?;
            self.lag_polls.write(connection, kept_open.is_none())
        }));
        own_writes.retain(|write| write.may_show_after(start_of(now)));
        self.own_writes.lock().extend(own_writes);
    }

    fn record_write_outcome(&self, outcome: Result<(), Cause>) {
        match (self.trouble.swap(outcome.clone().err().map(Arc::new)).as_deref(), &outcome) {
            (earlier, Err(cause)) if earlier != Some(cause) => {
                tracing::error!(cause = &**cause, "history is not being stored");
            }
            (Some(_), Ok(())) => tracing::info!("history is being stored again"),
            _ => {}
        }
    }
}

fn prune(connection: &Connection, now: Minute) -> rusqlite::Result<()> {
    match runs::prune(connection, now)? {
        // A day has been recorded since, so this time cannot come from a clock that was briefly wrong.
        Some(yesterday) => timeline::store::prune(connection, start_of(yesterday)),
        None => Ok(()),
    }
}

impl HistoryWriteBuffer {
    fn close(&mut self, cluster: &str) {
        let Some((cluster, aggregator)) = self.open.remove_entry(cluster) else { return };
        let waiting: Vec<_> = (0..self.closed.len()).filter(|&index| self.closed[index].cluster == cluster).collect();
        if waiting.len() >= MAX_WAITING_MINUTES {
            self.closed.remove(waiting[0]);
        }
        let (values, polls) = aggregator.close();
        self.polls.retain(|(_, kept)| (polls.minute - kept.minute).abs() < MINUTES_KEPT);
        self.polls.push((cluster.clone(), polls));
        self.closed.push(Arc::new(WaitingMinute { cluster, values }));
    }

    /// Closes the minutes that have ended, and gives a copy of all that waits.
    fn batch(&mut self, kept_open: Option<Minute>) -> Self {
        let ended = self.open.iter().filter(|(_, aggregator)| Some(aggregator.minute) != kept_open);
        let ended: Vec<_> = ended.map(|(cluster, _)| cluster.clone()).collect();
        for cluster in &ended {
            self.close(cluster);
        }
        Self {
            closed: self.closed.clone(),
            events: self.events.clone(),
            forgotten: self.forgotten.clone(),
            changed_kafka_ids: self.changed_kafka_ids.clone(),
            ..Self::default()
        }
    }

    fn write(&self, connection: &mut Connection) -> rusqlite::Result<()> {
        let transaction = connection.transaction()?;
        for cluster in &self.forgotten {
            lag_state::forget(&transaction, cluster)?;
            load_state::forget(&transaction, cluster)?;
            runs::forget(&transaction, cluster)?;
            timeline::store::forget(&transaction, cluster)?;
            cluster_ids::forget(&transaction, cluster)?;
        }
        for (cluster, ids) in &self.changed_kafka_ids {
            cluster_ids::save(&transaction, cluster, ids)?;
        }
        self.closed.iter().try_for_each(|closed| runs::append(&transaction, &closed.cluster, &closed.values))?;
        timeline::store::append(
            &transaction,
            self.events.iter().map(|entry| (&*entry.cluster, entry.at, &entry.event)),
        )?;
        transaction.commit()
    }

    /// Drops what has been written.
    fn release(&mut self, batch: &Self) {
        self.closed.retain(|own| !batch.closed.iter().any(|written| Arc::ptr_eq(own, written)));
        self.events.retain(|own| !batch.events.iter().any(|written| Arc::ptr_eq(own, written)));
        self.forgotten.drain(..batch.forgotten.len());
        if self.changed_kafka_ids == batch.changed_kafka_ids {
            self.changed_kafka_ids.clear();
        }
    }

    /// Adds the values in memory to `window`. Returns whether the database has more to add.
    fn read(&self, cluster: &str, key: i64, window: &mut EncodedSeries) -> bool {
        if let Some(aggregator) = self.open.get(cluster) {
            window.add(aggregator.minute, 1, aggregator.codes(key).into_iter().flatten());
        }
        for waiting in self.closed.iter().filter(|waiting| waiting.cluster == cluster) {
            let closed = &waiting.values;
            let block = closed.blocks.iter().find(|block| block.last_key >= key);
            let entry = block.and_then(|block| blocks::find(&block.data, key));
            window.add(closed.minute, 1, blocks::codes(entry.unwrap_or_default()));
        }
        !self.is_forgotten(cluster_ids::name_in(cluster))
    }

    fn polls_of(&self, cluster: &str, subject: SeriesSubject<'_>) -> Vec<PollReading> {
        let ended = self.polls.iter().filter(|(key, _)| key == cluster).map(|(_, polls)| polls);
        let open = self.open.get(cluster).map(|aggregator| &aggregator.polls);
        let mut readings: Vec<_> = ended.chain(open).flat_map(|polls| polls.of(subject)).collect();
        // The clock may have been set back.
        readings.sort_by_key(|reading| reading.at);
        readings
    }

    fn is_forgotten(&self, cluster: &str) -> bool {
        self.forgotten.iter().any(|name| name == cluster)
    }
}
