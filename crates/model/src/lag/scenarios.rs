//! A group on one partition, polled every 5 s under the default rules.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use proptest::prelude::*;

use crate::fixtures::{seeded, topic};
use crate::{
    CatchUpEstimate, EndOffsetSample, Group, GroupKind, GroupReport, KnownLog, LagPoll, LagSettings, LagVerdict,
    LogDetails, LogEndOffsets, Member, OffsetStorage, OffsetsSnapshot, RetentionRisk, SavedLagState, TopicEndOffsets,
    TopicLog,
};

const PERIOD: i64 = 5;
const FORTY_DAYS: Duration = Duration::from_hours(40 * 24);

/// The commit, the end, and whether the group has a member.
type ScenarioState = (i64, i64, bool);

struct LagScenario {
    start: Instant,
    /// How far the system's clock is ahead.
    ahead: Duration,
    log: TopicLog,
    /// The topic has a second partition, on which the group commits at every poll and is caught up.
    has_busy_partition: bool,
    last: Option<(LogEndOffsets, Group)>,
    memory: Option<SavedLagState>,
}

impl LagScenario {
    fn new() -> Self {
        let mut log = TopicLog::default();
        log.has_no_markers = true;
        Self { start: Instant::now(), ahead: Duration::ZERO, log, has_busy_partition: false, last: None, memory: None }
    }

    fn poll_at(&self, second: i64) -> LagPoll {
        let elapsed = Duration::from_secs(second.unsigned_abs());
        LagPoll {
            at: self.start + elapsed,
            clock: SystemTime::UNIX_EPOCH + elapsed + self.ahead,
            period: Duration::from_secs(PERIOD.unsigned_abs()),
            rules: LagSettings::default(),
        }
    }

    /// Sets the system's clock right after the poll at `second`, in a watch that began at the second `since`.
    fn set_clock(&mut self, second: i64, since: i64, ahead: Duration) {
        let (ends, group) = self.last.take().unwrap();
        let watched_since = Some(self.poll_at(since).clock);
        let mut offsets =
            OffsetsSnapshot { ends, watched_since, poll: Some(self.poll_at(second)), ..OffsetsSnapshot::default() };
        offsets.add(group);
        self.ahead = ahead;
        let now = self.poll_at(second);
        let mut moved = offsets.after_clock_jump(now.at, now.clock).unwrap();
        assert_eq!(moved.watched_since, Some(self.poll_at(since).clock));
        let group = moved.groups.remove("g").unwrap();
        self.last = Some((moved.ends, group));
    }

    /// Polls a group without members on a topic without writes, and gives the seconds for which each seems quiet.
    fn quiet_at(&mut self, second: i64) -> [u64; 2] {
        self.poll(second, (50, 50, false));
        let (ends, group) = self.last.as_ref().unwrap();
        let now = self.poll_at(second).clock;
        [group.idle_since, ends.topics["t"].unchanged_since]
            .map(|it| now.duration_since(it.unwrap()).unwrap().as_secs())
    }

    fn poll(&mut self, second: i64, (commit, end, has_member): ScenarioState) -> &Group {
        let poll = self.poll_at(second);
        let at = poll.at;
        let (ends_before, before) = self.last.take().unzip();
        let topic_before = ends_before.as_ref().and_then(|ends| ends.topics.get("t"));
        let mut partitions = vec![(commit, end)];
        partitions.extend(self.has_busy_partition.then_some((second, second)));
        let log_ends = partitions.iter().map(|&(_, offset)| Ok(EndOffsetSample { offset, at }));
        let read = TopicEndOffsets::new(&topic("t", &"1:1:1 ".repeat(partitions.len())), log_ends, topic_before);
        let first_seen = topic_before.and_then(TopicEndOffsets::first_seen).unwrap_or(at);
        let known = KnownLog { first_seen, log: Arc::new(self.log.clone()) };
        let logs = LogDetails { topics: [("t".into(), known)].into(), ..LogDetails::default() };
        let mut ends = LogEndOffsets { topics: [("t".into(), read)].into() };
        ends.follow(ends_before.as_ref(), Some(&logs), &poll);
        let assignment = Some(vec![("t".into(), vec![0])]);
        let member = Member { id: "m".into(), instance_id: None, client_id: "c".into(), host: "/h".into(), assignment };
        let report = GroupReport {
            id: "g".into(),
            kind: GroupKind::Classic,
            state: None,
            assignor: None,
            details: None,
            coordinator: Some(1),
            members: Ok(has_member.then_some(member).into_iter().collect()),
        };
        let commits = (0..).zip(partitions.iter().map(|&(commit, _)| commit));
        let commits = Ok(vec![("t".into(), commits.collect())]);
        let memory = self.memory.take();
        memory.iter().for_each(|memory| memory.restore_ends(&mut ends));
        let recalled = memory.as_ref().and_then(|memory| memory.group(OffsetStorage::Kafka, "g"));
        let group = Group::polled(report, commits, &ends, before.as_ref(), recalled, Some(&poll));
        &self.last.insert((ends, group)).1
    }

    /// Keeps only what is stored of the last poll, which was at this second.
    fn restart(&mut self, second: u64) {
        let (ends, group) = self.last.take().unwrap();
        let mut offsets = OffsetsSnapshot { ends, ..OffsetsSnapshot::default() };
        offsets.add(group);
        let memory = SavedLagState::of(&offsets, None, SystemTime::UNIX_EPOCH + Duration::from_secs(second));
        self.memory = Some(serde_json::from_str(&serde_json::to_string(&memory).unwrap()).unwrap());
    }

    /// Each change of verdict, from the first one that is known.
    fn verdicts(&mut self, seconds: i64, state: impl Fn(i64) -> ScenarioState) -> Vec<LagVerdict> {
        let polls = (0..=seconds / PERIOD).map(|poll| poll * PERIOD);
        let mut verdicts: Vec<_> = polls.filter_map(|second| self.poll(second, state(second)).verdict).collect();
        verdicts.dedup();
        verdicts
    }
}

#[test]
fn half_an_hour_of_each_kind_of_consumer() {
    use crate::LagVerdict::{FallingBehind, Ok, Rewound, Stalled, Stopped};
    type Case = (&'static str, fn(i64) -> ScenarioState, &'static [LagVerdict]);
    let cases: [Case; 14] = [
        ("caught up", |t| (100 * t, 100 * t, true), &[Ok]),
        ("a standing lag", |t| (100 * t, 100 * t + 50_000, true), &[Ok]),
        ("a commit a minute", |t| (6000 * (t / 60), 100 * t, true), &[Ok]),
        ("commits without members", |t| (6000 * (t / 60), 100 * t, false), &[Ok]),
        ("commits its last record", |_| (9, 10, true), &[Ok]),
        ("a small lag that creeps up", |t| (100 * t, 100 * t + t / 9, true), &[Ok]),
        ("a rebalance's late commit", |t| (100 * t - if t == 600 { 900 } else { 0 }, 100 * t + 50, true), &[Ok]),
        ("a topic made anew", |t| if t < 600 { (5000, 5000, false) } else { (t - 600, t - 590, false) }, &[Ok]),
        ("too slow", |t| (50 * t, 100 * t, true), &[Ok, FallingBehind]),
        (
            "too slow, then fast",
            |t| ((50 * t).max(300 * t - 225_000).min(100 * t), 100 * t, true),
            &[Ok, FallingBehind, Ok],
        ),
        ("stuck", |t| (100 * t.min(600), 100 * t, true), &[Ok, Stalled]),
        ("gone", |t| (100 * t.min(600), 100 * t, t < 645), &[Ok, Stopped]),
        ("back after a stop", |t| (100 * (t - 660).max(0), 200_000, t >= 600), &[Stopped, Ok]),
        (
            "reset, and caught up",
            |t| (if t < 600 { 9000 } else { (30 * (t - 600)).min(9000) }, 9000, t != 600),
            &[Ok, Rewound, Ok],
        ),
    ];
    let judged = cases.map(|(what, state, _)| (what, LagScenario::new().verdicts(1800, state)));
    assert_eq!(judged, cases.map(|(what, _, expected)| (what, expected.to_vec())));
}

#[test]
fn a_lag_that_may_be_a_marker_is_not_judged() {
    let mut watch = LagScenario { log: TopicLog::default(), ..LagScenario::new() };
    assert_eq!(watch.verdicts(900, |_| (2, 3, false)), []);
    let group = watch.poll(905, (2, 3, false));
    assert_eq!((group.total.exact(), group.effective_lag, group.time_lag), (Some(1), None, None));
    assert!(group.may_be_markers);
}

#[test]
fn commits_on_another_partition_do_not_make_a_lag_that_may_be_markers_ok() {
    let mut watch = LagScenario { log: TopicLog::default(), has_busy_partition: true, ..LagScenario::new() };
    for second in (0..900).step_by(5) {
        // The commit stands still from 100 s on, and moves again at 800 s.
        let state = match second {
            ..100 => (50, 50, true),
            100..800 => (50, 53, true),
            _ => (53, 55, true),
        };
        let group = watch.poll(second, state);
        let expected = if (395..800).contains(&second) { (None, true) } else { (Some(LagVerdict::Ok), false) };
        assert_eq!((group.verdict, group.may_be_markers), expected, "at {second}");
    }
}

#[test]
fn a_consumer_that_keeps_crashing_at_one_record_is_given_time_only_once() {
    let (mut watch, state) = (LagScenario::new(), |t| (50, 900, t % 240 >= 200));
    watch.verdicts(1200, state);
    for second in (1205..1800).step_by(5) {
        let verdict = watch.poll(second, state(second)).verdict;
        assert!(matches!(verdict, Some(LagVerdict::Stalled | LagVerdict::Stopped)), "{verdict:?} at {second}");
    }
}

#[test]
fn a_backlog_from_a_burst_is_not_caught_up() {
    let (mut watch, state) = (LagScenario::new(), |t| (100 * t, 100 * t + if t < 100 { 0 } else { 1_000_000 }, true));
    watch.verdicts(95, state);
    assert!(
        (100..400).step_by(5).all(|second| watch.poll(second, state(second)).catch_up != Some(CatchUpEstimate::Done))
    );
}

#[test]
fn an_outage_is_no_stall() {
    let mut watch = LagScenario::new();
    assert_eq!(watch.verdicts(60, |t| (100 * t, 100 * t + 50, true)), [LagVerdict::Ok]);
    assert_eq!(watch.poll(3600, (6000, 9000, true)).verdict, Some(LagVerdict::Ok));
}

#[test]
fn catch_up_follows_from_both_rates() {
    let (mut watch, state) = (LagScenario::new(), |t| (300 * t, 100_000 + 100 * t, true));
    watch.verdicts(95, state);
    let catch_up = watch.poll(100, state(100)).catch_up;
    assert!(
        matches!(catch_up, Some(CatchUpEstimate::In(time)) if (399..=400).contains(&time.as_secs())),
        "{catch_up:?}"
    );
}

#[test]
fn a_record_from_before_the_first_poll_has_only_a_least_age() {
    let mut watch = LagScenario::new();
    watch.verdicts(95, |t| (0, 50 + t, false));
    let lag = watch.poll(100, (0, 150, false)).time_lag.unwrap();
    assert_eq!((lag.age.as_secs(), lag.at_least), (100, true));
}

#[test]
fn retention_overtakes_a_commit_before_the_start() {
    for (start, expected) in [(0, None), (10, None), (20, Some(RetentionRisk::Overtaken))] {
        let mut watch = LagScenario::new();
        watch.log.set_start(0, start);
        watch.poll(0, (10, 30, false));
        assert_eq!(watch.poll(5, (10, 30, false)).retention, expected, "{start}");
    }
}

#[test]
fn deleted_records_are_not_left_to_read() {
    for (start, expected, verdicts) in [(1000, 0, &[LagVerdict::Ok][..]), (900, 100, &[LagVerdict::Stalled])] {
        let mut watch = LagScenario::new();
        watch.log.set_start(0, start);
        assert_eq!(watch.verdicts(900, |_| (10, 1000, true)), verdicts);
        let group = watch.poll(905, (10, 1000, true));
        assert_eq!((group.total.exact(), group.effective_lag), (Some(990), Some(expected)));
        assert_eq!(group.retention, Some(RetentionRisk::Overtaken));
    }
}

#[test]
fn a_backlog_is_not_ok_before_its_trend_is_known() {
    let too_slow = |t| (50 * t, 19_000 + 100 * t, true);
    assert_eq!(LagScenario::new().verdicts(900, too_slow), [LagVerdict::FallingBehind]);
    let standing = |t| (100 * t, 19_000 + 100 * t, true);
    assert_eq!(LagScenario::new().verdicts(250, standing), []);
    assert_eq!(LagScenario::new().verdicts(350, standing), [LagVerdict::Ok]);
}

#[test]
fn a_verdict_outlives_a_restart_while_its_cause_does() {
    use crate::LagVerdict::{FallingBehind, Ok, Rewound, Stalled, Stopped};
    type Case = (&'static str, fn(i64) -> ScenarioState, Option<LagVerdict>);
    let cases: [Case; 9] = [
        ("too slow", |t| (50 * t, 19_000 + 100 * t, true), Some(FallingBehind)),
        ("a standing lag", |t| (100 * t, 19_000 + 100 * t, true), Some(Ok)),
        ("stuck", |t| (5, 100 * t + 50, true), Some(Stalled)),
        ("gone", |_| (5, 50, false), Some(Stopped)),
        ("replaying", |t| (if t < 800 { 9000 } else { t }, 9000, t != 800), Some(Rewound)),
        ("stuck, and freed meanwhile", |t| (if t <= 900 { 5 } else { 6 }, 5000, true), None),
        ("gone, and back meanwhile", |t| (5, 50, t > 900), None),
        ("gone, and reset meanwhile", |t| (if t <= 900 { 5 } else { 0 }, 50, false), None),
        ("too slow, and caught up meanwhile", |t| (if t <= 900 { 50 * t } else { 100 * t }, 100 * t, true), Some(Ok)),
    ];
    for (what, state, expected) in cases {
        let mut watch = LagScenario::new();
        watch.verdicts(900, state);
        watch.restart(900);
        assert_eq!(watch.poll(960, state(960)).verdict, expected, "{what}");
        for second in (965..1200).step_by(5).filter(|_| expected.is_some()) {
            assert_eq!(watch.poll(second, state(second)).verdict, expected, "{what} at {second}");
        }
    }
}

#[test]
fn clocks_outlive_a_restart_unless_something_moved_meanwhile() {
    let at = |second| Some(SystemTime::UNIX_EPOCH + Duration::from_secs(second));
    for (state, idle_since, unchanged_since) in [
        ((50, 50, false), at(0), at(0)),
        ((50, 51, false), at(0), at(90_000)),
        ((49, 50, false), at(90_000), at(0)),
        ((50, 50, true), None, at(0)),
    ] {
        let mut watch = LagScenario::new();
        watch.verdicts(60, |_| (50, 50, false));
        watch.restart(60);
        watch.poll(90_000, state);
        watch.poll(90_005, state);
        let (ends, group) = watch.last.unwrap();
        assert_eq!((group.idle_since, ends.topics["t"].unchanged_since), (idle_since, unchanged_since), "{state:?}");
    }
}

#[test]
fn setting_the_clock_makes_nothing_seem_quiet_for_longer_or_shorter() {
    let mut watch = LagScenario::new();
    watch.quiet_at(0);
    watch.set_clock(0, 0, FORTY_DAYS);
    assert_eq!(watch.quiet_at(60), [60, 60]);
    watch.set_clock(60, 0, Duration::ZERO);
    assert_eq!(watch.quiet_at(65), [65, 65]);
}

#[test]
fn a_clock_that_is_ahead_at_a_start_or_a_stop_leaves_no_wrong_time() {
    let mut watch = LagScenario::new();
    watch.quiet_at(100);
    watch.restart(100);
    watch.ahead = FORTY_DAYS;
    watch.quiet_at(200);
    watch.set_clock(200, 200, Duration::ZERO);
    assert_eq!(watch.quiet_at(205), [105, 105]);

    watch.set_clock(205, 200, FORTY_DAYS);
    watch.restart(205 + FORTY_DAYS.as_secs());
    watch.ahead = Duration::ZERO;
    assert_eq!(watch.quiet_at(300), [0, 0]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_consumer_that_keeps_up_is_never_blamed(rate in 1..100_000_i64, every in 1..240_i64, delay in 0..120_i64) {
        let state = |t: i64| (rate * (t / every * every), rate * (t + delay), true);
        prop_assert_eq!(LagScenario::new().verdicts(1800, state), [LagVerdict::Ok]);
    }

    #[test]
    fn time_lag_is_close_to_the_truth_or_a_bound_below_it(
        bursts in prop::collection::vec(prop_oneof![Just(0), 1..1000_i64], 2..400),
        share in 0..100_i64,
    ) {
        let (mut watch, mut ends) = (LagScenario::new(), vec![1]);
        bursts.iter().for_each(|burst| ends.push(ends[ends.len() - 1] + burst));
        let (now, end) = (bursts.len() as i64 * PERIOD, ends[bursts.len()]);
        watch.verdicts(now - PERIOD, |t| (0, ends[(t / PERIOD) as usize], false));
        let commit = end * share / 100;
        // The record was written at most one poll before the first that saw it.
        let seen_ago = (now - PERIOD * ends.partition_point(|&end| end <= commit) as i64) as f64;
        match watch.poll(now, (commit, end, false)).time_lag.map(|lag| (lag.age.as_secs_f64(), lag.at_least)) {
            Some((age, true)) => prop_assert!(age <= seen_ago, "{age} {seen_ago}"),
            Some((age, false)) => prop_assert!((age - seen_ago).abs() <= seen_ago / 2.0 + 15.0, "{age} {seen_ago}"),
            None => prop_assert!(seen_ago < 15.0, "{seen_ago}"),
        }
    }
}

#[test]
fn the_commit_rate_is_a_recent_average_or_unknown() {
    let rate_at = |seconds: i64, commit: fn(i64) -> i64| {
        let mut scenario = LagScenario::new();
        let mut rate = None;
        for second in (0..=seconds / PERIOD).map(|poll| poll * PERIOD) {
            rate = scenario.poll(second, (commit(second), 1_000_000, true)).topics[0].commit_rate();
        }
        rate.map(|rate| rate.per_second)
    };
    assert_eq!(rate_at(25, |second| 100 * second), None, "too little was seen");
    assert_eq!(rate_at(30, |second| 100 * second), Some(100.0));
    assert_eq!(rate_at(300, |second| 3000 * (second / 30)), Some(100.0), "it commits every 30 s");
    assert_eq!(rate_at(420, |second| 100 * second.min(300)), Some(0.0), "it has stopped");
    assert_eq!(rate_at(310, |second| 100 * (second % 300)), None, "it was rewound just now");
}
