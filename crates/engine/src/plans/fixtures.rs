//! Terse ways to build plans in unit tests.

use cmak_model::{BrokerId, PartitionReassignment, Reassignments, SafetyChecker, Snapshot, metadata, part, topic};
use cmak_planner::{PartitionAssignment, TargetBroker, plan_by_hand};

use super::draft::{DirMove, PlanDraft, TopicFingerprint};
use super::step_status::{ReplicaLogDirsByBroker, RoundInput};

pub fn ids(digits: &str) -> Vec<BrokerId> {
    digits.chars().filter_map(|digit| digit.to_digit(10)).map(u32::cast_signed).collect()
}

/// Takes the topic `t` from a layout to the replicas in `after`, a word for each partition. Each has 100 bytes.
pub fn draft(layout: &str, after: &str) -> PlanDraft {
    let start = topic("t", layout);
    let partition = |(replicas, partition)| PartitionAssignment {
        topic: "t".into(),
        partition,
        replicas,
        bytes: Some(100),
        traffic: None,
    };
    let current: Vec<_> =
        start.partitions.iter().map(|partition| (partition.replicas.to_vec(), partition.id)).map(partition).collect();
    let wanted: Vec<_> = after.split_whitespace().map(ids).zip(0..).map(partition).collect();
    let brokers: Vec<_> = (1..=9).map(|id| TargetBroker::new(id, None)).collect();
    PlanDraft {
        cluster_id: Some("fixture".into()),
        topics: [("t".to_owned(), TopicFingerprint { id: None, version: start.read_version() })].into(),
        plan: plan_by_hand(&current, &brokers, &wanted).unwrap(),
        dir_moves: Vec::new(),
        notes: Vec::new(),
        down: Default::default(),
        disks: Default::default(),
        known_traffic: Vec::new(),
    }
}

pub fn dir_move(partition: i32, broker: BrokerId, replicas: &[BrokerId]) -> DirMove {
    let (from, to) = (Some("/old".to_owned()), "/new".to_owned());
    DirMove {
        topic: "t".into(),
        partition,
        broker,
        from,
        to,
        bytes: Some(100),
        replicas: replicas.into(),
        follows: None,
    }
}

/// `moving` has a partition with its replicas, those being added and those being removed.
pub fn snapshot(live: &str, layout: &str, moving: &[(i32, &str, &str, &str)]) -> Snapshot {
    let moves = moving.iter().map(|&(partition, replicas, adding, removing)| PartitionReassignment {
        partition,
        replicas: ids(replicas).into(),
        adding: ids(adding).into(),
        removing: ids(removing).into(),
    });
    Snapshot {
        metadata: part(metadata(&ids(live), vec![topic("t", layout)])),
        reassignments: part(Reassignments { topics: [("t".into(), moves.collect())].into() }),
        ..Snapshot::default()
    }
}

pub fn round_input<'a>(draft: &'a PlanDraft, snapshot: &'a Snapshot) -> RoundInput<'a> {
    RoundInput {
        draft,
        snapshot,
        metadata: snapshot.metadata.get().unwrap(),
        log_dirs: ReplicaLogDirsByBroker::new(),
        safety: SafetyChecker { caps_min_isr: true, ..SafetyChecker::default() },
        min_isr: Default::default(),
    }
}
