//! Values from recording to reading.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use cmak_engine::cluster::ClusterOptions;
use cmak_engine::history::{HistoryRange, HistoryRecorder, HistoryStore, SeriesMetric, SeriesSubject, SeriesValue};
use cmak_engine::timeline::{EventKind, EventSearch};
use cmak_model::{ClusterConfig, Metadata, Snapshot, metadata, seeded, topic};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{at, day, read_at, record_hours};

const T: SeriesSubject<'_> = SeriesSubject::Topic("t");

fn default_options() -> ClusterOptions {
    let tuning =
        cmak_model::TUNING_KEYS.iter().map(|key| (key.name.to_owned(), key.default.unwrap_or(key.min))).collect();
    ClusterOptions {
        client: Default::default(),
        polling: Default::default(),
        lag: Default::default(),
        tuning,
        capacities: Default::default(),
    }
}

/// The last minutes up to `now`, with `-` for a gap and `>` before a lower bound.
fn last(history: &HistoryStore, subject: SeriesSubject<'_>, metric: SeriesMetric, now: u64, minutes: usize) -> String {
    let series = history.series("c", subject, HistoryRange::Hour, at(now)).unwrap();
    let said = |value: &Option<SeriesValue>| match value {
        Some(value) => format!("{}{}", if value.exact { "" } else { ">" }, value.amount),
        None => "-".to_owned(),
    };
    series.of(metric)[60 - minutes..].iter().map(said).collect::<Vec<_>>().join(" ")
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..seeded() })]

    /// Steps may go back, as a clock can, and the history is closed and opened again now and then.
    #[test]
    fn each_minute_reads_as_its_highest_reading_through_restarts_merges_and_pruning(
        steps in vec((prop_oneof![0..90_i64, -200..0_i64, 0..9000_i64], 0..3_usize, 0..1_u64 << 40, 0..10), 1..120),
    ) {
        let (dir, names) = (tempfile::tempdir().unwrap(), ["a", "b", "c"]);
        let (mut history, mut now, mut latest, mut expected) = (HistoryStore::open(dir.path()), 100_000_u64, 0, BTreeMap::new());
        for (step, name, lag, restart) in steps {
            now = now.saturating_add_signed(step);
            latest = now.max(latest);
            history.record("c", at(now), |aggregator| aggregator.peak(SeriesSubject::Topic(names[name]), SeriesMetric::Lag, SeriesValue::exact(lag as f64)));
            expected.entry((name, now / 60)).and_modify(|held: &mut u64| *held = lag.max(*held)).or_insert(lag);
            history.flush(at(now));
            if restart == 0 {
                history.flush_all(at(now));
                history = HistoryStore::open(dir.path());
            }
        }
        for (index, name) in names.into_iter().enumerate() {
            let series = history.series("c", SeriesSubject::Topic(name), HistoryRange::Day, at(latest)).unwrap();
            let minutes = latest / 60 - 1439..=latest / 60;
            let values: Vec<_> = minutes.map(|minute| Some(SeriesValue::exact(*expected.get(&(index, minute))? as f64))).collect();
            prop_assert_eq!(series.of(SeriesMetric::Lag), values);
            prop_assert_eq!(series.of(SeriesMetric::Size), [None; 1440]);
        }
    }
}

#[test]
fn a_rate_is_the_mean_over_time_and_a_partial_sum_is_never_zero() {
    let dir = tempfile::tempdir().unwrap();
    let history = HistoryStore::open(dir.path());
    for (second, amount, exact, over) in [
        (1, 1000.0, true, 1),
        (10, 0.0, true, 9),
        (20, 7.0, false, 10),
        (60, 7.0, false, 10),
        (120, 0.0, false, 10),
        (180, 0.0, true, 10),
    ] {
        history.record("c", at(second), |aggregator| {
            aggregator.rate(T, SeriesValue { amount, exact }, Duration::from_secs(over))
        });
        history.flush(at(second));
    }
    assert_eq!(last(&history, T, SeriesMetric::Rate, 240, 5), "100 >7 - 0 -");
}

#[test]
fn a_spike_stays_and_stale_data_leaves_a_gap_unless_its_poll_is_not_due() {
    for (period, expected) in [(5, "2 - - 0"), (150, "2 0 - 0")] {
        let dir = tempfile::tempdir().unwrap();
        let mut options = default_options();
        options.polling.metadata = Duration::from_secs(period);
        let history = Arc::new(HistoryStore::open(dir.path()));
        let mut recorder = HistoryRecorder::new(history.clone(), &ClusterConfig::named("c"), &options);
        let polled = |layout, second| Snapshot {
            metadata: read_at(metadata(&[1, 2], vec![topic("t", layout)]), second),
            ..Snapshot::default()
        };
        let (well, mut held) = ("1:12:12 2:21:21", polled("1:12:12 2:21:21", 15));
        recorder.see(&polled(well, 5), at(5));
        recorder.see(&polled("1:12:1 1:21:1", 10), at(10));
        recorder.see(&held, at(15));
        recorder.see(&held, at(70));
        held.metadata.freshness.fail("down".into(), at(125));
        recorder.see(&held, at(125));
        recorder.see(&polled(well, 185), at(185));
        for subject in [SeriesSubject::Cluster, SeriesSubject::Broker(2), T] {
            assert_eq!(last(&history, subject, SeriesMetric::UnderReplicated, 190, 4), expected, "{subject:?}");
        }
        assert_eq!(last(&history, T, SeriesMetric::Size, 190, 4), "- - - -");
    }
}

#[test]
fn a_day_in_which_everything_changes_is_whole_and_small_and_then_goes() {
    let dir = tempfile::tempdir().unwrap();
    let names = |prefix, count| (0..count).map(|number| format!("{prefix}-{number}")).collect::<Vec<_>>();
    let (topics, groups) = (names("topic", 200), names("group", 100));
    let before = SystemTime::now();
    day::fill_a_day(dir.path(), "c", &topics, &groups);
    let size = || dir.path().join("history.db").metadata().unwrap().len();
    assert!(size() < 4 * 1440 * (200 * 4 + 300), "{} bytes is over 4 a value", size());

    let history = HistoryStore::open(dir.path());
    let known = |cluster, name: &str| {
        let series = history.series(cluster, SeriesSubject::Topic(name), HistoryRange::Day, before).unwrap();
        series.measures.iter().map(|(_, values)| values[1..1439].iter().flatten().count()).collect::<Vec<_>>()
    };
    topics.iter().for_each(|name| assert_eq!(known("c", name), [1438; 4], "{name}"));
    assert_eq!([known("other", "topic-1"), known("c", "absent")], [[0; 4]; 2]);

    // A clock that is 40 days ahead for a minute makes nothing old, and a day of recording does.
    record_hours(&history, before + Duration::from_hours(40 * 24), 1);
    history.flush(before);
    assert_eq!(known("c", "topic-1"), [1438; 4]);
    record_hours(&history, before + Duration::from_hours(1), 27);
    assert_eq!(known("c", "topic-1"), [0; 4]);
}

#[test]
fn each_cluster_that_a_name_leads_to_has_charts_of_its_own_also_through_restarts() {
    let dir = tempfile::tempdir().unwrap();
    let run = |cluster_id: &str, layout, second| {
        let history = Arc::new(HistoryStore::open(dir.path()));
        let mut recorder = HistoryRecorder::new(history.clone(), &ClusterConfig::named("c"), &default_options());
        let metadata = Metadata { cluster_id: Some(cluster_id.into()), ..metadata(&[1, 2], vec![topic("t", layout)]) };
        recorder.see(&Snapshot { metadata: read_at(metadata, second), ..Snapshot::default() }, at(second));
        history.flush_all(at(second));
        last(&HistoryStore::open(dir.path()), T, SeriesMetric::UnderReplicated, second, 3)
    };
    assert_eq!(run("staging", "1:12:1", 0), "- - 1");
    assert_eq!(run("production", "1:12:12", 60), "- - 0");
    assert_eq!(run("staging", "1:12:1", 120), "1 - 1");
    assert_eq!(run("production", "1:12:12", 180), "0 - 0");

    let history = HistoryStore::open(dir.path());
    let search = EventSearch { kind: Some(EventKind::ClusterReplaced), counts: true, ..EventSearch::default() };
    assert_eq!(history.events("c", &search).unwrap().matching, 3);
    history.forget("c");
    history.flush(at(180));
    assert_eq!(run("another", "1:12:12", 180), "- - 0");
    assert_eq!(run("production", "1:12:12", 180), "- - 0");
}

#[test]
fn what_could_not_be_written_waits_within_a_bound() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("history.db");
    std::fs::create_dir(&file).unwrap();
    let history = HistoryStore::open(dir.path());
    for minute in 0..10 {
        history.record("c", at(60 * minute), |aggregator| {
            aggregator.peak(SeriesSubject::Cluster, SeriesMetric::Lag, SeriesValue::exact(1.0))
        });
        history.flush(at(60 * minute + 60));
        assert!(history.trouble().is_some());
    }
    std::fs::remove_dir(&file).unwrap();
    history.flush(at(600));
    assert_eq!(history.trouble(), None);
    let series =
        HistoryStore::open(dir.path()).series("c", SeriesSubject::Cluster, HistoryRange::Hour, at(599)).unwrap();
    assert_eq!(series.of(SeriesMetric::Lag).iter().position(Option::is_some), Some(57));
}
