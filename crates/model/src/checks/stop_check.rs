//! Whether a broker, or several at once, can be stopped now. What is not known never counts towards a yes.

use std::collections::BTreeSet;
use std::time::SystemTime;

use crate::{
    AvailabilityImpact, BrokerId, BrokerIds, Capability, ControllerMode, KafkaVersion, Metadata, PartitionId,
    PollSource, PolledTopicConfig, Quorum, QuorumMember, ResourceConfig, SafetyChecker, Snapshot, UnreliableReason,
    ZkAvailability,
};

/// A voter this many records short of the high watermark is not counted on. An idle quorum writes two records a second,
/// so one that has died passes this in about five seconds.
const MAX_VOTER_LAG: i64 = 10;
/// How many topics a doubt names.
const TOPICS_NAMED: usize = 3;

#[derive(Debug, Default)]
pub struct StopCheck {
    /// The partitions that the stop would harm, those that would go offline first.
    pub risks: Vec<StopRisk>,
    /// Set if the brokers include a voter without which the KRaft quorum has no majority.
    pub quorum: Option<QuorumRisk>,
    /// The other demoted brokers. They count as stopped, since they may be at any moment.
    pub leaving: BTreeSet<BrokerId>,
    /// A sentence for each reason why the answer cannot be yes although no harm is seen.
    pub doubts: Vec<String>,
    /// When the oldest of the readings behind the answer was begun.
    pub read_at: Option<SystemTime>,
    metadata_is_current: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StopVerdict {
    Yes,
    No,
    Unknown,
}

#[derive(Debug, PartialEq, Eq)]
pub struct StopRisk {
    pub id: PartitionId,
    pub harm: AvailabilityImpact,
    /// The in-sync replicas that would be left.
    pub left: BrokerIds,
    pub min_in_sync: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct QuorumRisk {
    pub voters: usize,
    /// The other voters that are up to date.
    pub left: usize,
    pub needed: usize,
}

/// Readings that were begun before these times are stale.
#[derive(Debug, Clone, Copy)]
pub struct StaleBefore {
    pub metadata: SystemTime,
    pub configs: SystemTime,
    pub log_dirs: SystemTime,
}

impl StaleBefore {
    pub fn all(at: SystemTime) -> Self {
        Self { metadata: at, configs: at, log_dirs: at }
    }
}

impl StopCheck {
    pub fn of(
        snapshot: &Snapshot,
        brokers: &[BrokerId],
        mut demoted: BTreeSet<BrokerId>,
        stale_before: StaleBefore,
    ) -> Self {
        demoted.retain(|id| !brokers.contains(id));
        let mut check = Self { leaving: demoted.clone(), ..Self::default() };
        check.metadata_is_current = check.require_fresh(snapshot, PollSource::Metadata, stale_before.metadata);
        if snapshot.limited {
            check.doubts.push("Your role does not show all of the cluster.".to_owned());
        }
        let Some(metadata) = snapshot.metadata.get() else { return check };
        if metadata.broker_versions.oldest < KafkaVersion::V0_9
            && metadata.broker_versions.zookeeper != ZkAvailability::Usable
        {
            check
                .doubts
                .push("Kafka 0.8 does not tell the present ISR. Add zk-hosts to the cluster's settings.".to_owned());
        }
        let mut silent = silent_brokers(snapshot);
        silent.retain(|id| !brokers.contains(id));
        let safety = SafetyChecker { demoted, silent, caps_min_isr: metadata.broker_versions.caps_min_isr() };
        check.check_partitions(snapshot, metadata, brokers, &safety, stale_before.configs);
        if check.metadata_is_current {
            check.require_fresh(snapshot, PollSource::Reassignments, stale_before.metadata);
            for &broker in brokers {
                check.check_unseen_replicas(snapshot, metadata, broker, stale_before.log_dirs);
            }
            check.doubts.dedup();
            check.check_quorum(snapshot, metadata, brokers, &safety, stale_before.metadata);
        }
        check
    }

    /// For a check that did not poll. A poll that is overdue may be waiting for a broker that has just frozen.
    pub fn flag_overdue_polls(&mut self, snapshot: &Snapshot) {
        let overdue = PollSource::VITAL.into_iter().filter(|&source| snapshot.freshness(source).is_overdue);
        self.doubts.extend(overdue.map(|source| format!("The poll of the {} is overdue.", source.label())));
    }

    /// A sentence for each reason why the answer is not yes.
    pub fn reasons(&self) -> Vec<String> {
        let mut reasons = Vec::new();
        let (offline, under_min_isr) = self.risks.split_at(self.risks.partition_point(StopRisk::goes_offline));
        reasons.extend(describe_risks(offline, "go offline"));
        reasons.extend(describe_risks(under_min_isr, "be under min ISR and refuse acks=all writes"));
        if let Some(QuorumRisk { voters, left, needed }) = self.quorum {
            reasons.push(format!(
                "The KRaft quorum would lose its majority: {left} of its {voters} voters would be up to date, and it needs {needed}."
            ));
        }
        if !reasons.is_empty() {
            let leaving = self.leaving.iter();
            reasons.extend(
                leaving.map(|id| format!("Broker {id} is demoted, and counts as stopped until it is restored.")),
            );
        }
        reasons.extend(self.doubts.iter().cloned());
        reasons
    }

    pub fn verdict(&self) -> StopVerdict {
        if self.metadata_is_current && (!self.risks.is_empty() || self.quorum.is_some()) {
            StopVerdict::No
        } else if self.metadata_is_current && self.doubts.is_empty() {
            StopVerdict::Yes
        } else {
            StopVerdict::Unknown
        }
    }

    /// Whether a source is current. If it is not, that becomes a doubt.
    fn require_fresh(&mut self, snapshot: &Snapshot, source: PollSource, stale_before: SystemTime) -> bool {
        let name = source.label();
        let freshness = snapshot.freshness(source);
        if let Some(at) = freshness.read_at {
            self.note_reading(at);
        }
        let doubt = match (&freshness.failure, freshness.read_at) {
            (Some(failure), _) => format!("The {name} cannot be read: {}.", failure.cause),
            (None, None) => format!("The {name} has not been read yet."),
            (None, Some(at)) if at < stale_before => format!("The last reading of the {name} is too old."),
            (None, Some(_)) => return true,
        };
        self.doubts.push(doubt);
        false
    }

    fn note_reading(&mut self, at: SystemTime) {
        self.read_at = Some(self.read_at.map_or(at, |oldest| oldest.min(at)));
    }

    /// The metadata leaves out the topics that an ACL hides from us, but a broker's log dirs list them.
    fn check_unseen_replicas(
        &mut self,
        snapshot: &Snapshot,
        metadata: &Metadata,
        broker: BrokerId,
        stale_before: SystemTime,
    ) {
        let is_down = metadata.live_address(broker).is_none();
        if is_down || snapshot.limited || snapshot.lacks(Capability::LogDirs).is_some() {
            return;
        }
        let has_failed = snapshot.log_dirs.freshness.problems.iter().any(|problem| problem.broker == Some(broker));
        if self.require_fresh(snapshot, PollSource::LogDirs, stale_before)
            && (has_failed || snapshot.unseen_replicas(broker).is_none())
        {
            self.doubts.push(format!("Broker {broker} has not said which replicas it holds."));
        }
        self.doubts.extend(snapshot.describe_unseen_replicas(broker));
    }

    fn check_quorum(
        &mut self,
        snapshot: &Snapshot,
        metadata: &Metadata,
        brokers: &[BrokerId],
        safety: &SafetyChecker,
        stale_before: SystemTime,
    ) {
        if !self.require_fresh(snapshot, PollSource::Control, stale_before) {
            return;
        }
        match snapshot.control.get().map(|control| &control.mode) {
            Some(ControllerMode::Kraft { quorum: Ok(quorum), .. }) => {
                let is_unreliable = |id| {
                    let is_down = metadata.brokers.get(&id).is_some_and(|broker| !broker.live);
                    is_down || safety.silent.contains(&id) || safety.demoted.contains(&id)
                };
                self.quorum = QuorumRisk::of(quorum, brokers, is_unreliable);
            }
            Some(ControllerMode::Kraft { quorum: Err(cause), .. }) => {
                self.doubts.push(format!("The KRaft quorum cannot be read: {cause}."));
            }
            Some(ControllerMode::ZooKeeper) | None => {}
        }
    }

    fn check_partitions(
        &mut self,
        snapshot: &Snapshot,
        metadata: &Metadata,
        brokers: &[BrokerId],
        safety: &SafetyChecker,
        stale_before: SystemTime,
    ) {
        let mut undescribed = BTreeSet::new();
        let mut unread = BTreeSet::new();
        let mut needed_silent = BTreeSet::new();
        // Most topics share their config with the one before.
        let mut last: Option<(&ResourceConfig, Option<usize>)> = None;
        for (topic, reading) in metadata.topics_with(snapshot.configs.get().map(|configs| &configs.topics)) {
            if topic.error.is_some() {
                undescribed.insert(&*topic.name);
            }
            let reading = reading.filter(|reading| reading.topic_id == topic.id && reading.read_at >= stale_before);
            let min_in_sync = reading.and_then(|PolledTopicConfig { config, .. }| {
                last.take_if(|(held, _)| !std::ptr::eq(held.entries(), config.entries()));
                last.get_or_insert_with(|| (config, config.min_in_sync())).1
            });
            // Kafka 0.8.1 has no min ISR.
            let min_in_sync = min_in_sync.or((metadata.broker_versions.newest < KafkaVersion::V0_8_2).then_some(1));
            let mut unnoted = reading;
            let moves = snapshot.topic_moves(&topic.name);
            for partition in &topic.partitions {
                let moving =
                    moves.binary_search_by_key(&partition.id, |moving| moving.partition).ok().map(|at| &moves[at]);
                let is_counted_on = |&broker: &BrokerId| {
                    let is_in_sync = partition.leader == Some(broker) || partition.in_sync().any(|id| id == broker);
                    let is_joining = moving.is_some_and(|moving| moving.adding.contains(&broker));
                    (is_in_sync || is_joining) && !partition.offline.contains(&broker)
                };
                if !brokers.iter().any(is_counted_on) {
                    continue;
                }
                if let Some(reading) = unnoted.take() {
                    self.note_reading(reading.read_at);
                }
                match safety.of_stop(partition, moving, min_in_sync.unwrap_or(1), brokers) {
                    Some((AvailabilityImpact { without: Some(UnreliableReason::Silent(silent)), .. }, _)) => {
                        needed_silent.insert(silent);
                    }
                    Some((harm, left)) => {
                        if self.risks.is_empty() {
                            // Without replication all of them are at risk, and a list that grows is copied many times.
                            let held = brokers.iter().filter_map(|id| Some(metadata.brokers.get(id)?.load.in_sync));
                            self.risks.reserve(held.max().unwrap_or(0));
                        }
                        let id = PartitionId { topic: topic.name.clone(), partition: partition.id };
                        self.risks.push(StopRisk { id, harm, left, min_in_sync });
                    }
                    None if min_in_sync.is_none() => {
                        unread.insert(&*topic.name);
                    }
                    None => {}
                }
            }
        }
        if !self.risks.is_sorted_by_key(|risk| !risk.goes_offline()) {
            self.risks.sort_by_key(|risk| !risk.goes_offline());
        }
        self.doubts.extend(name_some(&undescribed).map(|topics| format!("Kafka could not describe {topics}.")));
        let why = match snapshot.lacks(Capability::ReadInheritedValues) {
            Some(_) => "may be the brokers' default, which Kafka tells only from 0.11",
            None => "has not been read lately",
        };
        self.doubts.extend(name_some(&unread).map(|topics| format!("The min ISR of {topics} {why}.")));
        self.doubts.extend(
            needed_silent.iter().map(|id| format!("Broker {id} would be needed, and is listed but does not answer.")),
        );
    }
}

impl StopRisk {
    pub fn goes_offline(&self) -> bool {
        self.harm.goes_offline()
    }
}

impl QuorumRisk {
    fn of(quorum: &Quorum, brokers: &[BrokerId], is_unreliable: impl Fn(BrokerId) -> bool) -> Option<Self> {
        let voters = || quorum.members.iter().filter(|member| member.voter);
        voters().find(|voter| brokers.contains(&voter.id))?;
        let keeps_up = |voter: &QuorumMember| {
            voter.log_end.is_some_and(|end| quorum.high_watermark.saturating_sub(end) <= MAX_VOTER_LAG)
        };
        let left = voters()
            .filter(|voter| !brokers.contains(&voter.id) && keeps_up(voter) && !is_unreliable(voter.id))
            .count();
        let risk = Self { voters: voters().count(), left, needed: voters().count() / 2 + 1 };
        (risk.left < risk.needed).then_some(risk)
    }
}

/// A broker that has just died stays in the metadata, and in every ISR, until its session runs out.
fn silent_brokers(snapshot: &Snapshot) -> BTreeSet<BrokerId> {
    let sources = [PollSource::Offsets, PollSource::BrokerConfigs, PollSource::LogDirs];
    let problems = sources.into_iter().flat_map(|source| &snapshot.freshness(source).problems);
    problems.filter(|problem| problem.unanswered).filter_map(|problem| problem.broker).collect()
}

fn describe_risks(risks: &[StopRisk], harm: &str) -> Option<String> {
    match risks {
        [] => None,
        [only] => Some(format!("1 partition would {harm}: {}.", only.id)),
        [first, ..] => Some(format!("{} partitions would {harm}, such as {}.", risks.len(), first.id)),
    }
}

fn name_some(topics: &BTreeSet<&str>) -> Option<String> {
    let named = topics.iter().copied().take(TOPICS_NAMED).collect::<Vec<_>>().join(", ");
    match topics.len() {
        0 => None,
        1..=TOPICS_NAMED => Some(named),
        all => Some(format!("{named} and {} more", all - TOPICS_NAMED)),
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::*;
    use crate::StopVerdict::*;
    use crate::fixtures::{config, metadata, part, topic};
    use crate::{
        BrokerProblem, ControllerInfo, LogDirs, PartitionReassignment, Polled, PolledTopicConfig, PolledTopicConfigs,
        Reassignments,
    };

    const THEN: SystemTime = SystemTime::UNIX_EPOCH;
    const ANY_AGE: StaleBefore = StaleBefore { metadata: THEN, configs: THEN, log_dirs: THEN };

    fn snapshot(live: &[BrokerId], layout: &str, min_in_sync: Option<&str>) -> Snapshot {
        let mut configs = PolledTopicConfigs::default();
        configs.merge_from(min_in_sync.map(|min| {
            let config = config(&[("min.insync.replicas", min)]);
            ("t".into(), PolledTopicConfig { config, topic_id: None, read_at: THEN, asked: Instant::now() })
        }));
        Snapshot {
            metadata: part(metadata(live, vec![topic("t", layout)])),
            configs: part(configs),
            reassignments: part(Reassignments::default()),
            log_dirs: part(LogDirs { unseen: [(1, Vec::new())].into(), ..LogDirs::default() }),
            control: part(ControllerInfo {
                mode: ControllerMode::ZooKeeper,
                fenced: Vec::new(),
                quorum_forbidden: false,
            }),
            ..Snapshot::default()
        }
    }

    #[test]
    fn it_names_the_partitions_that_stopping_broker_1_would_harm() {
        for (live, layout, min, verdict, harmed) in [
            (&[1, 2, 3][..], "1:123:123 2:231:231", Some("2"), Yes, ""),
            (&[1, 2, 3], "2:12:12 1:1:1 1:123:123", Some("2"), No, "t-1 offline, t-0 under"),
            (&[1, 2, 3], "1:123:1", Some("1"), No, "t-0 offline"),
            (&[1, 2, 3], "2:123:2", Some("2"), Yes, ""),
            (&[1, 2], "1:123:123", Some("2"), No, "t-0 under"),
            (&[2, 3], ":1:1", Some("1"), Yes, ""),
            (&[1, 2, 3], "1:123:123", None, Unknown, ""),
            (&[1, 2, 3], "1:123:123", Some("many"), Unknown, ""),
            (&[1, 2, 3], "1:123:123 1:1:1", None, No, "t-1 offline"),
            (&[1, 2, 3], "2:23:23", None, Yes, ""),
        ] {
            let check = StopCheck::of(&snapshot(live, layout, min), &[1], [].into(), ANY_AGE);
            let name =
                |risk: &StopRisk| format!("{} {}", risk.id, if risk.goes_offline() { "offline" } else { "under" });
            let named = check.risks.iter().map(name).collect::<Vec<_>>().join(", ");
            assert_eq!((check.verdict(), &*named), (verdict, harmed), "{layout}");
        }
    }

    #[test]
    fn whatever_is_stale_or_unread_turns_a_yes_into_unknown() {
        let safe = snapshot(&[1, 2, 3], "1:123:123", Some("2"));
        let spoilers: [fn(&mut Snapshot); 11] = [
            |snapshot| {
                std::sync::Arc::make_mut(snapshot.metadata.data.as_mut().unwrap()).broker_versions.oldest =
                    KafkaVersion::V0_8_1
            },
            |snapshot| snapshot.log_dirs.freshness.problems.push(BrokerProblem::new(Some(1), "no answer")),
            |snapshot| snapshot.reassignments = Polled::default(),
            |snapshot| snapshot.log_dirs = Polled::default(),
            |snapshot| snapshot.log_dirs = part(LogDirs::default()),
            |snapshot| snapshot.metadata = Polled::default(),
            |snapshot| snapshot.metadata.freshness.fail("no answer".into(), THEN),
            |snapshot| snapshot.configs = Polled::default(),
            |snapshot| snapshot.control = Polled::default(),
            |snapshot| snapshot.control = kraft(Err("no answer".into())),
            |snapshot| {
                let problem = BrokerProblem { unanswered: true, ..BrokerProblem::new(Some(2), "no answer") };
                snapshot.broker_configs.freshness.problems.push(problem);
            },
        ];
        for (index, spoil) in spoilers.iter().enumerate() {
            let mut snapshot = safe.clone();
            spoil(&mut snapshot);
            let check = StopCheck::of(&snapshot, &[1], [].into(), ANY_AGE);
            assert_eq!((check.verdict(), check.doubts.len()), (Unknown, 1), "{index}");
        }
        let mut overdue = safe.clone();
        overdue.offsets.freshness.is_overdue = true;
        let mut check = StopCheck::of(&overdue, &[1], [].into(), ANY_AGE);
        check.flag_overdue_polls(&overdue);
        assert_eq!(check.reasons(), ["The poll of the offsets is overdue."]);
        let later = THEN + Duration::from_secs(1);
        for stale_before in [StaleBefore { metadata: later, ..ANY_AGE }, StaleBefore { configs: later, ..ANY_AGE }] {
            assert_eq!(StopCheck::of(&safe, &[1], [].into(), stale_before).verdict(), Unknown);
        }
    }

    #[test]
    fn a_demoted_broker_counts_as_stopped() {
        let snapshot = snapshot(&[1, 2, 3, 4], "1:123:123 1:134:134", Some("2"));
        for (demoted, verdict) in [(1, Yes), (2, No), (5, Yes)] {
            assert_eq!(StopCheck::of(&snapshot, &[1], [demoted].into(), ANY_AGE).verdict(), verdict, "{demoted}");
        }
        let check = StopCheck::of(&snapshot, &[1], [2].into(), ANY_AGE);
        assert_eq!(*check.risks[0].left, [3]);
        assert_eq!(
            check.reasons(),
            [
                "1 partition would be under min ISR and refuse acks=all writes: t-0.",
                "Broker 2 is demoted, and counts as stopped until it is restored."
            ]
        );
    }

    #[test]
    fn a_broker_that_is_about_to_hold_the_only_replica_cannot_be_stopped() {
        let replicas = vec![1, 2].into();
        let adding = vec![1].into();
        let removing = vec![2].into();
        let moves = vec![PartitionReassignment { partition: 0, replicas, adding, removing }];
        let reassignments = part(Reassignments { topics: [("t".into(), moves)].into() });
        let snapshot = Snapshot { reassignments, ..snapshot(&[1, 2], "2:12:2", Some("1")) };
        assert_eq!(
            StopCheck::of(&snapshot, &[1], [].into(), ANY_AGE).reasons(),
            ["1 partition would go offline: t-0."]
        );
    }

    #[test]
    fn replicas_that_the_metadata_leaves_out_are_a_doubt_and_are_named() {
        let unseen = [(1, vec![PartitionId::new("hidden", 0), PartitionId::new("t", 0)])].into();
        let log_dirs = part(LogDirs { unseen, ..LogDirs::default() });
        let snapshot = Snapshot { log_dirs, ..snapshot(&[1, 2, 3], "1:123:123", Some("2")) };
        let check = StopCheck::of(&snapshot, &[1], [].into(), ANY_AGE);
        assert_eq!(check.verdict(), Unknown);
        assert_eq!(check.doubts, ["Broker 1 holds replicas of topics that cmak may not describe: hidden-0."]);
        assert_eq!(snapshot.with_topics(&|_| true).describe_all_unseen_replicas(), [""; 0]);
    }

    fn kraft(quorum: Result<Quorum, crate::Cause>) -> Polled<ControllerInfo> {
        part(ControllerInfo {
            mode: ControllerMode::Kraft { metadata_version: None, quorum },
            fenced: Vec::new(),
            quorum_forbidden: false,
        })
    }

    #[test]
    fn a_voter_that_the_majority_needs_cannot_be_stopped() {
        // Broker 4 is down. The other ids above 3 are controllers that are not brokers.
        for (voters, left) in [
            (&[(1, Some(100))][..], Some(0)),
            (&[(1, Some(100)), (2, Some(100)), (3, Some(95))], None),
            (&[(1, Some(100)), (2, Some(100)), (3, Some(50))], Some(1)),
            (&[(1, Some(100)), (2, Some(100)), (9, None)], Some(1)),
            (&[(1, Some(100)), (2, Some(100)), (4, Some(100))], Some(1)),
            (&[(9, Some(100))], None),
        ] {
            let members = voters.iter().map(|&(id, log_end)| QuorumMember { id, voter: true, log_end, lag: None });
            let quorum = Quorum { high_watermark: 100, members: members.collect(), ..Quorum::default() };
            let snapshot = Snapshot { control: kraft(Ok(quorum)), ..snapshot(&[1, 2, 3], "2:24:2", None) };
            let check = StopCheck::of(&snapshot, &[1], [].into(), ANY_AGE);
            assert_eq!(check.quorum.map(|risk| risk.left), left, "{voters:?}");
            assert_eq!(check.verdict(), if left.is_some() { No } else { Yes });
            let with_2_demoted = StopCheck::of(&snapshot, &[1], [2].into(), ANY_AGE);
            assert_eq!(with_2_demoted.quorum.is_some(), voters[0].0 == 1, "{voters:?}");
        }
    }
}
