//! A plan as it was made, with the starting point that it depends on. It is stored as JSON, so a field that is added
//! later needs a default.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use cmak_model::{BrokerId, DiskSpace, LoadKind, Metadata, PartitionId, Pins, Snapshot, TopicId};
use cmak_planner::formats::{Assignment, write_json_with_dirs};
use cmak_planner::{BrokerChange, PartitionChange, PlannedLoad, ReassignmentPlan};
use serde::{Deserialize, Serialize};

use super::options::RunOptions;
use crate::cluster::Error;

/// However small a partition is, its move lasts from one round of the runner to the next.
const SHORTEST_MOVE: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanDraft {
    pub cluster_id: Option<String>,
    /// The topics that have a step.
    pub topics: BTreeMap<String, TopicFingerprint>,
    pub plan: ReassignmentPlan,
    pub dir_moves: Vec<DirMove>,
    /// What the operator should know besides the planner's warnings, in a sentence each.
    pub notes: Vec<String>,
    /// The brokers that were down, and so send nothing.
    pub down: BTreeSet<BrokerId>,
    /// The space on the brokers that told theirs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub disks: BTreeMap<BrokerId, DiskSpace>,
    /// The kinds of traffic that the brokers' figures can be relied on for.
    #[serde(default)]
    pub known_traffic: Vec<LoadKind>,
}

/// Where some partitions and replicas are to be.
pub type TargetAssignment = Assignment;

/// What lists show of a plan.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanHeader {
    pub title: String,
    pub made_at: SystemTime,
    /// The replicas to copy, to another broker or another log dir.
    pub moves: usize,
    pub bytes: Option<u64>,
}

/// A topic as it stood when the plan was made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopicFingerprint {
    pub id: Option<TopicId>,
    pub version: i32,
}

/// Takes a replica to another log dir of its broker.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DirMove {
    pub topic: String,
    pub partition: i32,
    pub broker: BrokerId,
    /// `None` for a replica that the plan has yet to put on the broker.
    pub from: Option<String>,
    pub to: String,
    pub bytes: Option<u64>,
    /// The partition's replicas once the plan has run.
    pub replicas: Vec<BrokerId>,
    /// The step that changes those replicas, which must be done first.
    pub follows: Option<usize>,
}

#[derive(Debug, Clone, Copy)]
pub enum PlanStep<'a> {
    Brokers(&'a PartitionChange),
    Dir(&'a DirMove),
}

/// Each has a throttle of its own on a broker.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Traffic {
    Sent,
    Received,
    BetweenDirs,
}

impl PlanDraft {
    /// In the order in which a run counts them.
    pub fn steps(&self) -> impl Iterator<Item = PlanStep<'_>> {
        self.plan.changes.iter().map(PlanStep::Brokers).chain(self.dir_moves.iter().map(PlanStep::Dir))
    }

    pub fn step(&self, index: usize) -> PlanStep<'_> {
        let changes = &self.plan.changes;
        match changes.get(index) {
            Some(change) => PlanStep::Brokers(change),
            None => PlanStep::Dir(&self.dir_moves[index - changes.len()]),
        }
    }

    pub fn heading(&self, title: String, made_at: SystemTime) -> PlanHeader {
        let bytes = self.steps().try_fold(0_u64, |sum, step| Some(sum.saturating_add(step.bytes()?)));
        PlanHeader { title, made_at, moves: self.plan.moves + self.dir_moves.len(), bytes }
    }

    pub fn warnings(&self) -> Vec<String> {
        self.plan.warnings.iter().map(ToString::to_string).chain(self.notes.iter().cloned()).collect()
    }

    /// How full a broker's disks are before and after, rounded down.
    pub fn disk_percent(&self, broker: &BrokerChange) -> Option<[u64; 2]> {
        let space = self.disks.get(&broker.id)?;
        let added = i128::from(broker.after.bytes) - i128::from(broker.before.bytes);
        Some([0, added].map(|added| space.used_percent_with(added) as u64))
    }

    /// A broker's bytes in or out before and after, of all topics.
    pub fn traffic(&self, broker: &BrokerChange, kind: LoadKind) -> Option<[u64; 2]> {
        let whole = |planned: PlannedLoad| planned.of(kind).saturating_add(broker.outside.of(kind));
        self.known_traffic.contains(&kind).then(|| [broker.before, broker.after].map(whole))
    }

    pub fn refuse_pinned(&self, pins: &Pins) -> Result<(), Error> {
        let pinned = self.steps().map(PlanStep::id).filter(|id| pins.holds(&id.topic, id.partition));
        let pinned: Vec<_> = pinned.map(|id| id.to_string()).collect();
        if pinned.is_empty() {
            return Ok(());
        }
        Err(Error::rejected(format!("The plan changes what is pinned: {}. Remove the pin first.", name_some(&pinned))))
    }

    /// The plan as the JSON that `kafka-reassign-partitions` takes.
    pub fn reassignment_json(&self) -> String {
        self.json(|change| &change.after, |dir_move| Some(&dir_move.to))
    }

    /// The JSON that puts everything back as it was.
    pub fn rollback_json(&self) -> String {
        self.json(|change| &change.before, |dir_move| dir_move.from.as_ref())
    }

    /// A sentence for each way in which the cluster differs from the plan's starting point.
    pub fn what_changed(&self, metadata: &Metadata) -> Vec<String> {
        if self.cluster_id != metadata.cluster_id {
            let name = |id: &Option<String>| id.clone().unwrap_or_else(|| "unknown".to_owned());
            return vec![format!(
                "The cluster's id was {} and is now {}.",
                name(&self.cluster_id),
                name(&metadata.cluster_id)
            )];
        }
        let differs = |&(name, fingerprint): &(&String, &TopicFingerprint)| {
            metadata
                .topics
                .get(name.as_str())
                .is_none_or(|topic| topic.id != fingerprint.id || topic.read_version() != fingerprint.version)
        };
        let difference = |(name, fingerprint): (&String, &TopicFingerprint)| match metadata.topics.get(name.as_str()) {
            None => format!("The topic {name} has been deleted."),
            Some(topic) if topic.id != fingerprint.id => {
                format!("The topic {name} has been made anew, with another id.")
            }
            Some(topic) => {
                for change in self.plan.changes.iter().filter(|change| change.topic == *name) {
                    let Some(partition) = topic.partition(change.partition) else { continue };
                    let now = &partition.replicas;
                    if **now != *change.before {
                        return format!(
                            "{name}-{} was on {:?} and is now on {now:?}.",
                            change.partition, change.before
                        );
                    }
                }
                format!("The topic {name} has had partitions added or moved.")
            }
        };
        first_few(self.topics.iter().filter(differs).collect(), difference)
    }

    /// A sentence for each cordoned broker or log dir that the plan assigns replicas to.
    pub fn cordoned_targets(&self, snapshot: &Snapshot) -> Vec<String> {
        let brokers: BTreeSet<_> = self.plan.changes.iter().flat_map(|change| change.after.iter().copied()).collect();
        let brokers = brokers.into_iter().filter(|&broker| snapshot.is_cordoned(broker));
        let dirs: BTreeSet<_> = self.dir_moves.iter().map(|dir_move| (dir_move.broker, &dir_move.to)).collect();
        let dirs = dirs.into_iter().filter(|&(broker, dir)| snapshot.is_dir_cordoned(broker, dir));
        brokers
            .map(|broker| format!("The plan assigns replicas to broker {broker}, and it is cordoned."))
            .chain(
                dirs.map(|(broker, dir)| format!("{dir} on broker {broker} is to get replicas, and it is cordoned.")),
            )
            .collect()
    }

    /// A sentence for each demoted broker that the plan would put ahead of one that is not.
    pub fn demoted_ahead(&self, demoted: &BTreeSet<BrokerId>) -> Vec<String> {
        let is_ahead = |broker: &BrokerId, change: &PartitionChange| {
            let from_broker = change.after.iter().skip_while(|&id| id != broker);
            change.after.first() == Some(broker) || from_broker.skip(1).any(|id| !demoted.contains(id))
        };
        let sentence = |broker: &BrokerId| {
            let change = self.plan.changes.iter().find(|change| is_ahead(broker, change))?;
            let id = PartitionId::new(&change.topic, change.partition);
            Some(format!("Broker {broker} has been demoted, and the plan does not have it last for {id}."))
        };
        demoted.iter().filter_map(sentence).collect()
    }

    /// How long the plan takes if nothing but its orders hold it back.
    pub fn estimate(&self, orders: RunOptions) -> Option<Duration> {
        self.least_time(self.steps().map(|step| (step, step.replica_bytes())), orders)
    }

    /// Each broker has a throttle of its own for what it sends, receives and copies between dirs, and takes part in only
    /// so many moves at a time. The busiest broker decides. `steps` has the bytes that each copy lacks.
    pub(super) fn least_time<'a>(
        &self,
        steps: impl Iterator<Item = (PlanStep<'a>, Option<u64>)>,
        orders: RunOptions,
    ) -> Option<Duration> {
        let mut traffic = BTreeMap::<(BrokerId, Traffic), u64>::new();
        let mut add_traffic = |broker, kind, bytes: u64| {
            let sum = traffic.entry((broker, kind)).or_default();
            *sum = sum.saturating_add(bytes);
        };
        let mut moves = BTreeMap::<BrokerId, usize>::new();
        for (step, bytes) in steps {
            let receivers = step.receivers();
            let sender = match step {
                PlanStep::Brokers(change) if !receivers.is_empty() => {
                    change.before.iter().copied().find(|broker| !self.down.contains(broker))
                }
                _ => None,
            };
            for broker in receivers.iter().copied().chain(sender) {
                *moves.entry(broker).or_default() += 1;
            }
            if orders.bytes_per_second.is_none() {
                continue;
            }
            let inbound = if matches!(step, PlanStep::Dir(_)) { Traffic::BetweenDirs } else { Traffic::Received };
            for receiver in receivers {
                let bytes = bytes?;
                add_traffic(receiver, inbound, bytes);
                if let Some(sender) = sender {
                    add_traffic(sender, Traffic::Sent, bytes);
                }
            }
        }
        let most_bytes = traffic.into_values().max().unwrap_or(0);
        let seconds_for_bytes = orders.bytes_per_second.map_or(0, |rate| most_bytes.div_ceil(rate.max(1)));
        let batches = moves.into_values().max().unwrap_or(0).div_ceil(orders.moves_per_broker.max(1));
        let seconds_for_moves = SHORTEST_MOVE.mul_f64(batches as f64).as_secs_f64().ceil() as u64;
        Some(Duration::from_secs(seconds_for_bytes.max(seconds_for_moves)))
    }

    fn json<'a>(
        &'a self,
        replicas: impl Fn(&'a PartitionChange) -> &'a Vec<BrokerId>,
        dir: impl Fn(&'a DirMove) -> Option<&'a String>,
    ) -> String {
        let staying =
            self.dir_moves.iter().map(|dir_move| ((&*dir_move.topic, dir_move.partition), &dir_move.replicas));
        let changing = self.plan.changes.iter().map(|change| ((&*change.topic, change.partition), replicas(change)));
        let partitions: BTreeMap<_, _> = staying.chain(changing).collect();
        let dirs: BTreeMap<_, _> = self
            .dir_moves
            .iter()
            .filter_map(|dir_move| {
                Some(((&*dir_move.topic, dir_move.partition, dir_move.broker), dir(dir_move)?.as_str()))
            })
            .collect();
        write_json_with_dirs(
            partitions.into_iter().map(|((topic, partition), replicas)| (topic, partition, replicas.as_slice())),
            |topic, partition, broker| dirs.get(&(topic, partition, broker)).copied(),
        )
    }
}

impl<'a> PlanStep<'a> {
    pub fn topic(self) -> &'a str {
        match self {
            Self::Brokers(change) => &change.topic,
            Self::Dir(dir_move) => &dir_move.topic,
        }
    }

    pub fn partition(self) -> i32 {
        match self {
            Self::Brokers(change) => change.partition,
            Self::Dir(dir_move) => dir_move.partition,
        }
    }

    pub fn id(self) -> PartitionId {
        PartitionId::new(self.topic(), self.partition())
    }

    /// The index of the step that must be done first.
    pub(super) fn follows(self) -> Option<usize> {
        match self {
            Self::Brokers(_) => None,
            Self::Dir(dir_move) => dir_move.follows,
        }
    }

    /// The brokers that write a copy.
    pub fn receivers(self) -> Vec<BrokerId> {
        match self {
            Self::Brokers(change) => change.adding().collect(),
            Self::Dir(dir_move) => vec![dir_move.broker],
        }
    }

    /// The size of one copy.
    pub fn replica_bytes(self) -> Option<u64> {
        match self {
            Self::Brokers(change) => change.bytes,
            Self::Dir(dir_move) => dir_move.bytes,
        }
    }

    /// All that the step copies.
    pub fn bytes(self) -> Option<u64> {
        match self.receivers().len() as u64 {
            0 => Some(0),
            copies => Some(self.replica_bytes()?.saturating_mul(copies)),
        }
    }
}

/// Whether the partition stays on the same brokers.
pub(super) fn only_reorders(change: &PartitionChange) -> bool {
    change.adding().chain(change.removing()).next().is_none()
}

/// A sentence for each of the first items, and one that counts the rest.
pub(super) fn first_few<T>(items: Vec<T>, sentence: impl Fn(T) -> String) -> Vec<String> {
    const NAMED: usize = 10;
    let more = (items.len() > NAMED).then(|| format!("There are {} more like these.", items.len() - NAMED));
    items.into_iter().take(NAMED).map(sentence).chain(more).collect()
}

/// Such as `a, b, c and 4 more`.
pub(super) fn name_some(names: &[String]) -> String {
    const NAMED: usize = 10;
    match names.split_at_checked(NAMED) {
        Some((named, rest)) if !rest.is_empty() => format!("{} and {} more", named.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use cmak_model::{Metadata, Topic, metadata, topic};
    use cmak_planner::formats::read_wanted;

    use crate::plans::fixtures::{dir_move, draft};
    use crate::plans::options::RunOptions;

    #[test]
    fn an_outdated_plan_names_what_changed() {
        let start = "1:12:12 2:23:23";
        let plan = draft(start, "13 23");
        let with = |topic| metadata(&[1, 2, 3], vec![topic]);
        for (now, expected) in [
            (with(topic("t", "2:12:2 3:23:3")), ""),
            (with(topic("t", "1:21:12 2:23:23")), "t-0 was on [1, 2] and is now on [2, 1]."),
            (with(topic("t", "1:12:12 2:21:21")), "The topic t has had partitions added or moved."),
            (with(topic("u", start)), "The topic t has been deleted."),
            (
                with(Topic { id: Some([1; 16]), ..topic("t", start) }),
                "The topic t has been made anew, with another id.",
            ),
            (
                Metadata { cluster_id: Some("other".into()), ..with(topic("t", start)) },
                "The cluster's id was fixture and is now other.",
            ),
        ] {
            assert_eq!(plan.what_changed(&now).join(" "), expected);
        }
    }

    #[test]
    fn the_busiest_broker_decides_the_time() {
        // Every partition has 100 bytes.
        for (start, after, seconds) in
            [("1:1:1 2:2:2", "3 4", 10), ("1:1:1 2:2:2", "3 3", 20), ("1:1:1", "1234", 30), ("1:12:12", "21", 0)]
        {
            assert_eq!(
                draft(start, after).estimate(RunOptions::new(Some(10), None)).map(|time| time.as_secs()),
                Some(seconds),
                "{after}"
            );
        }
    }

    #[test]
    fn many_small_moves_take_their_turns() {
        let plan = draft(&"1:1:1 ".repeat(2501), &"2 ".repeat(2501));
        for (throttle, moves_per_broker, seconds) in [(Some(50_000_000), 5, 251), (None, 5, 251), (None, 1000, 2)] {
            let estimate = plan.estimate(RunOptions::new(throttle, Some(moves_per_broker)));
            assert_eq!(estimate.map(|time| time.as_secs()), Some(seconds));
        }
    }

    #[test]
    fn a_draft_names_a_demoted_broker_that_it_does_not_have_last() {
        for (after, is_named) in [("123", false), ("12", false), ("132", true), ("312", true), ("3", true)] {
            assert_eq!(draft("4:4:4", after).demoted_ahead(&[3].into()).len(), usize::from(is_named), "{after}");
        }
    }

    #[test]
    fn a_dead_broker_sends_nothing() {
        let drain = super::PlanDraft { down: [9].into(), ..draft("1:91:1 2:92:2", "13 24") };
        assert_eq!(drain.estimate(RunOptions::new(Some(10), None)).map(|time| time.as_secs()), Some(10));
    }

    #[test]
    fn log_dirs_are_exported_and_read_back() {
        let mut plan = draft("1:12:12 2:23:23", "12 21");
        plan.dir_moves.push(dir_move(0, 2, &[1, 2]));
        for (json, second, dir) in [(plan.reassignment_json(), [2, 1], "/new"), (plan.rollback_json(), [2, 3], "/old")]
        {
            let read = read_wanted(&json).unwrap();
            assert_eq!([&read.partitions[0].replicas[..], &read.partitions[1].replicas], [[1, 2], second]);
            let dirs: Vec<_> =
                read.log_dirs.iter().map(|log_dir| (log_dir.partition, log_dir.broker, &*log_dir.dir)).collect();
            assert_eq!(dirs, [(0, 2, dir)]);
        }
    }
}
