//! Whether a broker can be stopped now. What is not known never counts towards a yes.

use std::collections::BTreeSet;
use std::time::SystemTime;

use super::{
    Ability, BrokerId, BrokerIds, Config, Line, Metadata, Mode, PartitionId, Quorum, QuorumMember, Reading, Snapshot,
    Source,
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
    /// Set if the broker is a voter without which the KRaft quorum has no majority.
    pub quorum: Option<QuorumRisk>,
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
    /// The in-sync replicas that would be left. With none the partition goes offline; else it is under its min ISR.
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
pub struct Horizon {
    pub metadata: SystemTime,
    pub configs: SystemTime,
}

impl StopCheck {
    pub fn of(snapshot: &Snapshot, broker: BrokerId, horizon: Horizon) -> Self {
        let mut check = Self::default();
        check.metadata_is_current = check.rely_on(snapshot, Source::Metadata, horizon.metadata);
        check.doubts.extend(snapshot.limited.then(|| "Your role does not show all of the cluster.".to_owned()));
        let Some(metadata) = snapshot.metadata.get() else { return check };
        let silent = silent_brokers(snapshot);
        check.weigh_partitions(snapshot, metadata, broker, &silent, horizon.configs);
        if check.metadata_is_current && check.rely_on(snapshot, Source::Control, horizon.metadata) {
            match snapshot.control.get().map(|control| &control.mode) {
                Some(Mode::Kraft { quorum: Ok(quorum), .. }) => {
                    let is_down = |id| silent.contains(&id) || metadata.brokers.get(&id).is_some_and(|it| !it.live);
                    check.quorum = QuorumRisk::of(quorum, broker, is_down);
                }
                Some(Mode::Kraft { quorum: Err(cause), .. }) => {
                    check.doubts.push(format!("The KRaft quorum cannot be read: {cause}."));
                }
                Some(Mode::ZooKeeper) | None => {}
            }
        }
        check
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
    fn rely_on(&mut self, snapshot: &Snapshot, source: Source, horizon: SystemTime) -> bool {
        let (name, freshness) = (source.label(), snapshot.freshness(source));
        freshness.read_at.into_iter().for_each(|at| self.note_reading(at));
        let doubt = match (&freshness.failure, freshness.read_at) {
            (Some(failure), _) => format!("The {name} cannot be read: {}.", failure.cause),
            (None, None) => format!("The {name} has not been read yet."),
            (None, Some(at)) if at < horizon => format!("The last reading of the {name} is too old."),
            (None, Some(_)) => return true,
        };
        self.doubts.push(doubt);
        false
    }

    fn note_reading(&mut self, at: SystemTime) {
        self.read_at = Some(self.read_at.map_or(at, |oldest| oldest.min(at)));
    }

    fn weigh_partitions(
        &mut self,
        snapshot: &Snapshot,
        metadata: &Metadata,
        broker: BrokerId,
        silent: &BTreeSet<BrokerId>,
        horizon: SystemTime,
    ) {
        let (mut undescribed, mut unread, mut needed_silent) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        // Most topics share their config with the one before.
        let mut last: Option<(&Config, Option<usize>)> = None;
        for (topic, reading) in metadata.topics_with(snapshot.configs.get().map(|configs| &configs.topics)) {
            undescribed.extend(topic.error.as_ref().map(|_| &*topic.name));
            let reading = reading.filter(|reading| reading.topic_id == topic.id && reading.read_at >= horizon);
            let min_in_sync = reading.and_then(|Reading { config, .. }| {
                last.take_if(|(held, _)| !std::ptr::eq(held.entries(), config.entries()));
                last.get_or_insert_with(|| (config, config.min_in_sync())).1
            });
            // Kafka 0.8.1 has no min ISR.
            let min_in_sync = min_in_sync.or((metadata.vintage.newest < Line::V0_8_2).then_some(1));
            let mut unnoted = reading;
            for partition in &topic.partitions {
                if partition.leader != Some(broker)
                    && (!partition.isr.contains(&broker) || partition.offline.contains(&broker))
                {
                    continue;
                }
                unnoted.take().into_iter().for_each(|reading| self.note_reading(reading.read_at));
                let left = || partition.in_sync().filter(|&id| id != broker);
                let needed = min_in_sync.unwrap_or(1).max(1);
                if left().count() < needed {
                    if self.risks.is_empty() {
                        // Without replication all of them are at risk, and a list that grows is copied many times.
                        self.risks.reserve(metadata.brokers.get(&broker).map_or(0, |it| it.load.in_sync));
                    }
                    let id = PartitionId { topic: topic.name.clone(), partition: partition.id };
                    self.risks.push(StopRisk { id, left: left().collect(), min_in_sync });
                } else if min_in_sync.is_none() {
                    unread.insert(&*topic.name);
                } else if !silent.is_empty() && left().filter(|id| !silent.contains(id)).count() < needed {
                    needed_silent.extend(left().filter(|id| silent.contains(id)));
                }
            }
        }
        if !self.risks.is_sorted_by_key(|risk| !risk.goes_offline()) {
            self.risks.sort_by_key(|risk| !risk.goes_offline());
        }
        self.doubts.extend(name_some(&undescribed).map(|topics| format!("Kafka could not describe {topics}.")));
        let why = match snapshot.lacks(Ability::ReadInheritedValues) {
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
        self.left.is_empty()
    }
}

impl QuorumRisk {
    fn of(quorum: &Quorum, broker: BrokerId, is_down: impl Fn(BrokerId) -> bool) -> Option<Self> {
        let voters = || quorum.members.iter().filter(|member| member.voter);
        voters().find(|voter| voter.id == broker)?;
        let keeps_up = |voter: &QuorumMember| {
            voter.log_end.is_some_and(|end| quorum.high_watermark.saturating_sub(end) <= MAX_VOTER_LAG)
        };
        let left = voters().filter(|voter| voter.id != broker && keeps_up(voter) && !is_down(voter.id)).count();
        let risk = Self { voters: voters().count(), left, needed: voters().count() / 2 + 1 };
        (risk.left < risk.needed).then_some(risk)
    }
}

/// A broker that has just died stays in the metadata, and in every ISR, until its session runs out.
fn silent_brokers(snapshot: &Snapshot) -> BTreeSet<BrokerId> {
    let problems = snapshot.offsets.freshness.problems.iter().chain(&snapshot.broker_configs.freshness.problems);
    problems.filter(|problem| problem.unanswered).filter_map(|problem| problem.broker).collect()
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

    use super::StopVerdict::*;
    use super::*;
    use crate::model::fixtures::{config, metadata, part, topic};
    use crate::model::{Configs, Control, Part, Problem, Reading};

    const THEN: SystemTime = SystemTime::UNIX_EPOCH;
    const ANY_AGE: Horizon = Horizon { metadata: THEN, configs: THEN };

    fn snapshot(live: &[BrokerId], layout: &str, min_in_sync: Option<&str>) -> Snapshot {
        let mut configs = Configs::default();
        configs.absorb(min_in_sync.map(|min| {
            let config = config(&[("min.insync.replicas", min)]);
            ("t".into(), Reading { config, topic_id: None, read_at: THEN, asked: Instant::now() })
        }));
        Snapshot {
            metadata: part(metadata(live, vec![topic("t", layout)])),
            configs: part(configs),
            control: part(Control { mode: Mode::ZooKeeper, fenced: Vec::new(), quorum_forbidden: false }),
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
            let check = StopCheck::of(&snapshot(live, layout, min), 1, ANY_AGE);
            let name =
                |risk: &StopRisk| format!("{} {}", risk.id, if risk.goes_offline() { "offline" } else { "under" });
            let named = check.risks.iter().map(name).collect::<Vec<_>>().join(", ");
            assert_eq!((check.verdict(), &*named), (verdict, harmed), "{layout}");
        }
    }

    #[test]
    fn whatever_is_stale_or_unread_turns_a_yes_into_unknown() {
        let safe = snapshot(&[1, 2, 3], "1:123:123", Some("2"));
        let spoilers: [fn(&mut Snapshot); 6] = [
            |snapshot| snapshot.metadata = Part::default(),
            |snapshot| snapshot.metadata.freshness.fail("no answer".into(), THEN),
            |snapshot| snapshot.configs = Part::default(),
            |snapshot| snapshot.control = Part::default(),
            |snapshot| snapshot.control = kraft(Err("no answer".into())),
            |snapshot| {
                let problem = Problem { unanswered: true, ..Problem::new(Some(2), "no answer") };
                snapshot.broker_configs.freshness.problems.push(problem);
            },
        ];
        for (index, spoil) in spoilers.iter().enumerate() {
            let mut snapshot = safe.clone();
            spoil(&mut snapshot);
            let check = StopCheck::of(&snapshot, 1, ANY_AGE);
            assert_eq!((check.verdict(), check.doubts.len()), (Unknown, 1), "{index}");
        }
        let later = THEN + Duration::from_secs(1);
        for horizon in [Horizon { metadata: later, ..ANY_AGE }, Horizon { configs: later, ..ANY_AGE }] {
            assert_eq!(StopCheck::of(&safe, 1, horizon).verdict(), Unknown);
        }
    }

    fn kraft(quorum: Result<Quorum, crate::model::Cause>) -> Part<Control> {
        part(Control {
            mode: Mode::Kraft { metadata_version: None, quorum },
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
            let check = StopCheck::of(&snapshot, 1, ANY_AGE);
            assert_eq!(check.quorum.map(|risk| risk.left), left, "{voters:?}");
            assert_eq!(check.verdict(), if left.is_some() { No } else { Yes });
        }
    }
}
