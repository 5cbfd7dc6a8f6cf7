//! The load that polls 30 s apart make of one partition's readings.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use crate::*;

const PERIOD: u64 = 30;

/// The topic `t` on broker 1, with one partition and one group.
struct Polls {
    policy: &'static str,
    has_member: bool,
    sample: Option<f32>,
    seconds: u64,
    load: ClusterLoad,
    metadata: Metadata,
}

impl Polls {
    fn new(policy: &'static str) -> Self {
        let metadata = metadata(&[1], vec![topic("t", "1:1:1")]);
        Self { policy, has_member: true, sample: None, seconds: 0, load: ClusterLoad::default(), metadata }
    }

    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(self.seconds)
    }

    /// Returns bytes in and out, and whether a sample was asked for.
    fn poll(&mut self, end: i64, bytes: i64, commit: i64) -> (Option<f32>, Option<f32>, bool) {
        self.seconds += PERIOD;
        let snapshot = self.snapshot(end, bytes, commit);
        let record_sizes = &self.sample.iter().map(|&size| (PartitionId::new("t", 0), Some(size))).collect();
        let offsets = snapshot.offsets.get().unwrap();
        let capacities = &BTreeMap::new();
        let input = LoadInput {
            snapshot: &snapshot,
            metadata: &self.metadata,
            offsets,
            polls_groups: true,
            capacities,
            record_sizes,
        };
        let (load, requests) = self.load.next(&input);
        self.load = load;
        let rates = self.partition().rates;
        (rates.bytes_in, rates.bytes_out, !requests.is_empty())
    }

    fn partition(&self) -> &PartitionLoad {
        self.load.of(&self.metadata.topics["t"]).unwrap().partition(0).unwrap()
    }

    fn snapshot(&self, end: i64, bytes: i64, commit: i64) -> Snapshot {
        let poll = LagPoll {
            at: Instant::now(),
            clock: self.now(),
            period: Duration::from_secs(5),
            rules: LagSettings::default(),
        };
        let mut offsets = OffsetsSnapshot::default();
        let ends =
            TopicEndOffsets::new(&self.metadata.topics["t"], [Ok(EndOffsetSample { offset: end, at: poll.at })], None);
        offsets.ends.topics.insert("t".into(), ends);
        offsets.ends.follow(None, None, &poll);
        let member = Member {
            id: "m".to_owned(),
            instance_id: None,
            client_id: "c".to_owned(),
            host: String::new(),
            assignment: Some([("t".into(), [0].into_iter().collect())].into_iter().collect()),
        };
        let report = GroupReport {
            id: "g".into(),
            kind: GroupKind::Classic,
            state: Some(if self.has_member { "Stable" } else { "Empty" }.into()),
            assignor: None,
            coordinator: Some(1),
            members: Ok(self.has_member.then_some(member).into_iter().collect()),
            details: None,
        };
        let commits = vec![("t".into(), vec![(0, commit)])];
        offsets.add(Group::polled(report, Ok(commits), &offsets.ends, None, None, Some(&poll)));

        let replica = ReplicaSize { partition: 0, broker: 1, dir: 0, bytes, future: false };
        let sizes = LogDirs::new([(1, Vec::new())].into(), [("t".into(), vec![replica])].into(), &self.metadata);
        let config = config(&[("cleanup.policy", self.policy)]);
        let mut configs = PolledTopicConfigs::default();
        configs
            .topics
            .insert("t".into(), PolledTopicConfig { config, topic_id: None, read_at: self.now(), asked: poll.at });
        Snapshot {
            offsets: Polled::read(PartialResult::complete(offsets), self.now(), Duration::ZERO),
            log_dirs: Polled::read(PartialResult::complete(sizes), self.now(), Duration::ZERO),
            configs: part(configs),
            ..Snapshot::default()
        }
    }
}

#[test]
fn a_log_that_only_grows_gives_its_growth_and_needs_no_sample_once_it_is_steady() {
    let mut polls = Polls::new("delete");
    assert_eq!(polls.poll(0, 0, 0), (None, None, false));
    assert_eq!(polls.poll(300, 30_000, 150), (Some(1000.0), None, true));
    assert_eq!(polls.poll(600, 60_000, 750), (Some(1000.0), Some(2000.0), false));
    assert_eq!(polls.poll(600, 60_000, 750), (Some(500.0), Some(1000.0), false));
    assert_eq!(polls.poll(600, 60_000, 750), (Some(0.0), Some(0.0), false));
}

#[test]
fn a_compacted_log_goes_by_its_samples_and_is_unknown_without() {
    let mut polls = Polls::new("compact");
    polls.poll(1000, 500, 1000);
    assert_eq!(polls.poll(1300, 600, 1300), (None, None, true));
    polls.sample = Some(200.0);
    assert_eq!(polls.poll(1600, 700, 1600), (Some(2000.0), Some(2000.0), false));
}

#[test]
fn once_retention_has_shrunk_a_log_its_growth_is_not_trusted() {
    let mut polls = Polls::new("delete");
    for index in 0..3 {
        polls.poll(index * 300, index * 30_000, 0);
    }
    assert_eq!(polls.poll(900, 10_000, 0).0, Some(1000.0));
    // More was written than deleted, so it has grown by a third of what was written.
    assert_eq!(polls.poll(1200, 20_000, 0).0, Some(1000.0));
}

#[test]
fn a_jump_of_the_commit_is_not_traffic_and_catching_up_is() {
    let mut polls = Polls { sample: Some(100.0), ..Polls::new("compact") };
    let commits = [0, 9000, 9000, 0, 300, 600, 900];
    let read = commits.map(|commit| polls.poll(9000, 500, commit).1);
    assert_eq!(read, [None, Some(0.0), Some(0.0), Some(0.0), Some(0.0), Some(500.0), Some(1000.0)]);
}

#[test]
fn a_group_without_members_that_commits_every_five_minutes_is_counted() {
    let mut polls = Polls { has_member: false, sample: Some(100.0), ..Polls::new("compact") };
    let read: f32 = (0..=21).filter_map(|index| polls.poll(index * 300, 500, index / 10 * 3000).1).sum();
    assert_eq!(read * PERIOD as f32, 6000.0 * 100.0);
}

#[test]
fn a_burst_between_the_reading_of_offsets_and_that_of_sizes_does_not_make_records_large() {
    let mut polls = Polls::new("delete");
    for index in 0..3 {
        polls.poll(index * 30, index * 3000, index * 30);
    }
    polls.poll(90, 90_000_000, 90);
    polls.poll(900_000, 90_000_000, 900_000);
    assert_eq!(polls.partition().last.bytes_out, Some(2_999_700.0));
}

#[test]
fn a_busy_hour_counts_for_three_more_days_also_after_a_restart() {
    let mut polls = Polls::new("delete");
    let polls_in_an_hour = (3600 / PERIOD).cast_signed();
    for index in 0..=polls_in_an_hour {
        polls.poll(index * 300, index * 30_000, 0);
    }
    let (end, bytes) = (polls_in_an_hour * 300, polls_in_an_hour * 30_000);
    let saved = serde_json::to_string(&SavedLoad::of(&polls.load, polls.metadata.cluster_id.clone())).unwrap();
    let restart = |polls: &mut Polls| {
        polls.load = serde_json::from_str::<SavedLoad>(&saved).unwrap().restore(&polls.metadata, polls.now());
        polls.poll(end, bytes, 0).0
    };
    assert_eq!(restart(&mut polls), Some(1000.0), "the saved rate stands in");

    polls.seconds = 3 * 86_400;
    assert_eq!(restart(&mut polls), None, "the saved rate is too old");
    assert_eq!(polls.poll(end, bytes, 0).0, Some(0.0));
    assert_eq!(polls.partition().busy_rates().bytes_in, Some(1000.0));
    polls.seconds += 86_400;
    polls.poll(end, bytes, 0);
    assert_eq!(polls.partition().busy_rates().bytes_in, Some(0.0));
}
