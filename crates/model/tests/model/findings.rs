//! Findings on snapshots that are built by hand, for the states that a real cluster is slow or unwilling to reach.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use cmak_model::{FindingKind as Kind, config, metadata, part, seeded, topic, *};
use proptest::prelude::*;
use strum::VariantArray;

const START: SystemTime = SystemTime::UNIX_EPOCH;

struct Case {
    config: ClusterConfig,
    snapshot: Snapshot,
    thresholds: FindingThresholds,
    plan_is_active: Option<bool>,
}

impl Case {
    /// One topic, `t`.
    fn new(live: &[i32], layout: &str, entries: &[(&str, &str)]) -> Self {
        let reading =
            PolledTopicConfig { config: config(entries), topic_id: None, read_at: START, asked: Instant::now() };
        let snapshot = Snapshot {
            metadata: part(metadata(live, vec![topic("t", layout)])),
            configs: part(PolledTopicConfigs {
                topics: [("t".into(), reading)].into(),
                ..PolledTopicConfigs::default()
            }),
            broker_configs: part(live.iter().map(|&id| (id, config(&[]))).collect()),
            reassignments: part(Reassignments::default()),
            ..Snapshot::default()
        };
        let config = ClusterConfig { poll_consumers: true, ..ClusterConfig::named("c") };
        Self { config, snapshot, thresholds: FindingThresholds::default(), plan_is_active: Some(false) }
    }

    fn evidence(&self) -> CheckInput<'_> {
        let Self { config, snapshot, thresholds, plan_is_active } = self;
        CheckInput {
            config,
            snapshot,
            thresholds,
            plan_is_active: *plan_is_active,
            has_demoted_broker: false,
            mirrors: None,
            shows_broker_config: true,
        }
    }

    fn says(&self, kind: Kind, subject: &str) -> String {
        says(Findings::of(&self.evidence()).kind(kind), subject)
    }
}

/// `clear`, `unknown`, or the evidence.
fn says(judgement: &CheckResult, subject: &str) -> String {
    match judgement.status(&FindingSubject::parse(subject).unwrap()) {
        FindingStatus::Found(finding) => finding.detail.to_string(),
        FindingStatus::Clear => "clear".to_owned(),
        FindingStatus::Unknown(_) => "unknown".to_owned(),
    }
}

#[test]
fn replicas() {
    for (kind, live, layout, min_isr, expected) in [
        (Kind::Offline, &[1][..], "1:12:1 -:23:3", "1", "1 of 2 partitions"),
        (Kind::Offline, &[1], "", "1", "unknown"),
        (Kind::UnderMinIsr, &[1], "1:12:1", "2", "1 of 1 partition"),
        (Kind::UnderMinIsr, &[1], "1:12:1", "1", "clear"),
        (Kind::UnderMinIsr, &[1], "1:12:1", "", "unknown"),
        (Kind::UnderMinIsr, &[1], "-:23:2", "2", "unknown"),
        (Kind::UnderMinIsr, &[1, 2], "1:12:12", "", "clear"),
        (Kind::SingleReplica, &[1, 2], "1:1:1 2:21:21", "1", "1 of 2 partitions"),
        (Kind::SingleReplica, &[1, 2], "1:12:1", "1", "clear"),
        (Kind::MinIsrTooHigh, &[1, 2], "1:1:1", "1", "clear"),
        (Kind::MinIsrTooHigh, &[1, 2], "1:1:1", "2", "min.insync.replicas is 2, with 1 replica"),
        (Kind::MinIsrTooHigh, &[1, 2], "1:12:12", "2", "min.insync.replicas is 2, with 2 replicas"),
        (Kind::MinIsrTooHigh, &[1, 2], "1:123:12", "2", "clear"),
        (Kind::MinIsrTooHigh, &[1, 2], "1:12:12", "", "unknown"),
        (
            Kind::Skew,
            &[1, 2],
            "1:1:1 1:1:1 1:1:1 2:2:2",
            "1",
            "1 of 2 brokers has too many replicas, and 1 has too many leaders",
        ),
        (Kind::Skew, &[1, 2], "1:12:12 1:21:1 1:12:12 1:21:1", "1", "unknown"),
    ] {
        let case = Case::new(live, layout, &[("min.insync.replicas", min_isr)]);
        assert_eq!(case.says(kind, "topic:t"), expected, "{kind:?} {layout} {min_isr}");
    }
}

#[test]
fn racks() {
    // A letter for each broker's rack, or a dash for none.
    for (racks, layout, expected) in [
        ("aab", "1:12:12 1:13:13", "1 of 2 partitions"),
        ("aab", "1:123:123 1:1:1", "clear"),
        ("aaa", "1:12:12", "clear"),
        ("---", "1:12:12", "clear"),
        ("a-b", "1:12:12", "unknown"),
        ("a-b", "1:123:123", "clear"),
    ] {
        let mut case = Case::new(&[1, 2, 3], layout, &[]);
        let brokers = &mut Arc::make_mut(case.snapshot.metadata.data.as_mut().unwrap()).brokers;
        brokers.values_mut().zip(racks.chars()).for_each(|(it, rack)| it.rack = (rack != '-').then(|| rack.into()));
        assert_eq!(case.says(Kind::OneRack, "topic:t"), expected, "{racks} {layout}");
    }
}

#[test]
fn disks_and_log_dirs() {
    let dir = |path: &str, usable: Option<i64>| LogDir {
        path: path.to_owned(),
        total_bytes: usable.map(|_| 1000),
        usable_bytes: usable,
        error: usable.is_none().then(|| "it is offline".into()),
        ..LogDir::default()
    };
    let dirs = vec![dir("/a", Some(201)), dir("/b", Some(200)), dir("/c", Some(100)), dir("/d", None)];
    let mut case = Case::new(&[1, 2], "1:12:12", &[]);
    case.snapshot.log_dirs = part(LogDirs { brokers: [(1, dirs)].into(), ..LogDirs::default() });
    let said = |kind| ["1:/a", "1:/b", "1:/d", "2:/a"].map(|dir| case.says(kind, &format!("log-dir:{dir}")));
    assert_eq!(said(Kind::DiskFilling), ["clear", "80% full, 200 B left", "unknown", "unknown"]);
    assert_eq!(said(Kind::LogDirOffline), ["clear", "clear", "it is offline", "unknown"]);
    let findings = Findings::of(&case.evidence());
    let levels: Vec<_> =
        findings.kind(Kind::DiskFilling).found().iter().map(|it| (it.subject.key(), it.level)).collect();
    assert_eq!(
        levels,
        [("log-dir:1:/c".into(), SeverityLevel::Critical), ("log-dir:1:/b".into(), SeverityLevel::Warning)]
    );
}

#[test]
fn a_quorum_that_we_may_not_ask_about_is_not_a_missing_controller() {
    for (quorum_forbidden, expected) in [(false, "no answer"), (true, "unknown")] {
        let mut case = Case::new(&[1], "1:1:1", &[]);
        let mode = ControllerMode::Kraft { metadata_version: None, quorum: Err("no answer".into()) };
        case.snapshot.control = part(ControllerInfo { mode, fenced: Vec::new(), quorum_forbidden });
        assert_eq!(case.says(Kind::NoController, "cluster"), expected);
    }
}

#[test]
fn a_throttle_is_left_over_only_while_nothing_moves() {
    const LIST: &str = "leader.replication.throttled.replicas";
    let case = |value| Case::new(&[1], "1:1:1", &[(&format!("={LIST}"), value)]);
    let says = |case: Case| case.says(Kind::LeftoverThrottle, "topic:t");
    assert_eq!([says(case("0:1")), says(case(""))], [LIST, "clear"]);
    for plan_is_active in [Some(true), None] {
        assert_eq!(says(Case { plan_is_active, ..case("0:1") }), "unknown");
    }
    let mut moving = case("0:1");
    moving.snapshot.reassignments = part(Reassignments { topics: [("other".into(), Vec::new())].into() });
    assert_eq!(says(moving), "unknown");
}

#[test]
fn idleness_is_claimed_only_for_what_was_watched() {
    let said = |hours: u64, policy, spoil: fn(&mut Case, &mut OffsetsSnapshot)| {
        let mut case = Case::new(&[1], "1:1:1", &[("cleanup.policy", policy)]);
        let end = Ok(EndOffsetSample { offset: 5, at: Instant::now() });
        let mut ends = TopicEndOffsets::new(&topic("t", "1:1:1"), [end], None);
        ends.unchanged_since = Some(START);
        let mut offsets = OffsetsSnapshot {
            ends: LogEndOffsets { topics: [("t".into(), ends)].into() },
            watched_since: Some(START),
            ..OffsetsSnapshot::default()
        };
        let report = GroupReport {
            id: "g".into(),
            kind: GroupKind::Classic,
            state: None,
            assignor: None,
            coordinator: None,
            members: Ok(Vec::new()),
            details: None,
        };
        let mut group = Group::new(report, Ok(Vec::new()), &offsets.ends, None);
        group.idle_since = Some(START);
        offsets.add(group);
        spoil(&mut case, &mut offsets);
        case.snapshot.offsets =
            Polled::read(PartialResult::complete(offsets), START + Duration::from_secs(3600 * hours), Duration::ZERO);
        [case.says(Kind::UnusedTopic, "topic:t"), case.says(Kind::GroupAbandoned, "group:g")]
    };
    let unused = "nothing was written for at least 30 h, and no group reads it";
    let abandoned = "no member and no new commit for at least 30 h";
    assert_eq!(said(30, "delete", |_, _| {}), [unused, abandoned]);
    assert_eq!(said(23, "delete", |_, _| {}), ["unknown"; 2]);
    assert_eq!(said(30, "compact,delete", |_, _| {}), ["clear", abandoned]);
    assert_eq!(said(30, "delete", |case, _| case.config.poll_consumers = false), ["unknown"; 2]);
    assert_eq!(said(30, "delete", |case, _| case.snapshot.limited = true), ["unknown", abandoned]);
    assert_eq!(said(30, "delete", |_, it| it.missing_groups = Some("down".into())), ["unknown", abandoned]);
    let unread =
        |_: &mut Case, it: &mut OffsetsSnapshot| it.groups.get_mut("g").unwrap().commits_error = Some("down".into());
    assert_eq!(said(30, "delete", unread), ["unknown"; 2]);
}

#[test]
fn nothing_is_clear_without_fresh_data() {
    let mut case = Case::new(&[1], "-:2:2", &[]);
    case.snapshot.metadata.freshness.fail("refused".into(), START);
    let findings = Findings::of(&case.evidence());
    assert_eq!(findings.current().map(|it| it.kind).collect::<Vec<_>>(), [Kind::Unreachable]);
    assert_eq!(findings.kind(Kind::Offline).found().len(), 1, "what was last seen is still shown");
    assert_eq!(findings.clear().collect::<Vec<_>>(), [Kind::ConnectorFailed]);
    case.snapshot = Snapshot::default();
    let findings = Findings::of(&case.evidence());
    assert_eq!((findings.current().count(), findings.clear().count()), (0, 1));
}

#[test]
fn a_mirror_stalls_when_the_same_record_stays_next() {
    let end = |alias: &str| FlowEnd { alias: alias.to_owned(), cluster: Some(alias.to_owned()) };
    let topics = vec![FlowTopic { name: "t".into(), replica: None, is_copied: true }];
    let mut flow = MirrorFlow { source: end("a"), target: end("b"), topics, ..MirrorFlow::default() };
    let (mut progress, limit) = (MirrorProgress::default(), Duration::from_secs(300));
    let at = |minute: u64| START + Duration::from_secs(86_400 + 60 * minute);
    for (minute, next, oldest, expected) in [
        (0, Ok(10), OldestUncopied::At(0), "unknown"),
        (6, Ok(20), OldestUncopied::At(0), "clear"),
        (8, Ok(20), OldestUncopied::At(0), "unknown"),
        (11, Ok(20), OldestUncopied::At(0), "1 partition with 80 records waiting, and no progress in 5 min"),
        (12, Err("no leader"), OldestUncopied::Unknown, "unknown"),
        (13, Ok(100), OldestUncopied::NoneWaits, "clear"),
    ] {
        let lag = next.map(|next| MirrorPartitionLag {
            is_upper_bound: false,
            next,
            end: 100,
            records: 100 - next,
            at_most: 100,
            missed: 0,
            oldest,
        });
        let rows = vec![RemotePartition { partition: 0, lag: lag.map_err(Cause::from) }];
        let lag = FlowLag { at: at(minute), topics: [("t".into(), Ok(rows))].into() };
        let judgement = progress.judge([(&flow, Ok(&lag))], None, limit, at(minute));
        assert_eq!(says(&judgement, "mirror:a->b"), expected, "{minute}");
    }
    (flow.source.cluster, flow.heartbeat_copied) = (None, Some(86_400_000));
    for (minute, expected) in [(4, "clear"), (9, "the last heartbeat that was copied is 9 min old")] {
        let judgement = progress.judge([(&flow, Err(&"no source".into()))], None, limit, at(minute));
        assert_eq!(says(&judgement, "mirror:a->b"), expected);
    }
}

#[test]
fn nothing_on_a_silent_broker_is_called_clear() {
    let mut case = Case::new(&[1, 2], "2:21:21", &[("min.insync.replicas", "2")]);
    let mut cache = FindingsCache::default();
    let mut said = |case: &Case| {
        let findings = cache.findings(&case.evidence());
        [Kind::Offline, Kind::UnderMinIsr, Kind::UnderReplicated].map(|kind| says(findings.kind(kind), "topic:t"))
    };
    assert_eq!(said(&case), ["clear"; 3]);
    case.snapshot
        .offsets
        .freshness
        .problems
        .push(BrokerProblem { unanswered: true, ..BrokerProblem::new(Some(2), "no answer") });
    assert_eq!(said(&case), ["unknown"; 3]);
}

#[test]
fn the_cache_works_out_only_what_changed_and_keeps_no_data_alive() {
    let (mut case, mut cache) = (Case::new(&[1, 2], "1:1:1", &[]), FindingsCache::default());
    let first = cache.findings(&case.evidence());
    assert!(Arc::ptr_eq(&first, &cache.findings(&case.evidence())));
    assert_eq!(Arc::strong_count(case.snapshot.metadata.data.as_ref().unwrap()), 1);
    case.snapshot.log_dirs = part(LogDirs::default());
    let second = cache.findings(&case.evidence());
    let is_kept = |kind| std::ptr::eq(first.kind(kind), second.kind(kind));
    assert_eq!([Kind::SingleReplica, Kind::DiskFilling].map(is_kept), [true, false]);
}

#[test]
fn kinds_are_listed_in_their_order_with_keys_of_their_own() {
    for (index, kind) in Kind::VARIANTS.iter().copied().enumerate() {
        assert_eq!((kind as usize, Kind::parse(kind.key())), (index, Some(kind)));
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_subject_is_read_back_from_its_key(name in "[a:/>\\- é]{0,8}", broker in any::<i32>()) {
        let name = || Name::from(name.as_str());
        for subject in [
            FindingSubject::Cluster,
            FindingSubject::ZkGroups,
            FindingSubject::Broker(broker),
            FindingSubject::LogDir { broker, path: name() },
            FindingSubject::ConfigKey(name()),
            FindingSubject::Topic(name()),
            FindingSubject::Group(name()),
            FindingSubject::ZkGroup(name()),
            FindingSubject::Connector { connect: "main".into(), name: name() },
            FindingSubject::Mirror { source: "east".into(), target: name() },
        ] {
            prop_assert_eq!(FindingSubject::parse(&subject.key()), Some(subject));
        }
    }

    /// Each step replaces one part, or fails its poll.
    #[test]
    fn the_cache_agrees_with_working_all_out(steps in proptest::collection::vec((0..9, 0..3_usize), 1..12)) {
        let variant = |index: usize| {
            let entries = [("min.insync.replicas", ["1", "2", "3"][index]), ("=leader.replication.throttled.replicas", "*")];
            let mut case = Case::new(&[1, 2, 3][..=index], ["1:12:1", "1:1:1", "2:12:12"][index], &entries[..=index.min(1)]);
            case.snapshot.broker_configs = part((1..=3).map(|id| (id, config(&[("a", ["x", "y"][id as usize & index & 1])]))).collect());
            case.snapshot
        };
        let (mut case, mut cache) = (Case::new(&[1], "1:1:1", &[]), FindingsCache::default());
        for (step, index) in steps {
            let snapshot = &mut case.snapshot;
            match step {
                0 => snapshot.metadata = variant(index).metadata,
                1 => snapshot.configs = variant(index).configs,
                2 => snapshot.broker_configs = variant(index).broker_configs,
                3 => snapshot.offsets = part(OffsetsSnapshot::default()),
                4 => snapshot.metadata.freshness.fail(index.to_string().into(), START),
                5 => snapshot.configs.freshness.fail(index.to_string().into(), START),
                6 => snapshot.reassignments.freshness.fail(index.to_string().into(), START),
                7 => snapshot.control = part(ControllerInfo { mode: ControllerMode::ZooKeeper, fenced: Vec::new(), quorum_forbidden: false }),
                _ => case.plan_is_active = [None, Some(true), Some(false)][index],
            }
            let cached = cache.findings(&case.evidence());
            prop_assert_eq!(format!("{cached:?}"), format!("{:?}", Findings::of(&case.evidence())));
        }
    }
}
