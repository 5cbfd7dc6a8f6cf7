//! `balance-load`, against the lower bound that a linear program gives.

use std::num::NonZeroU64;

use cmak_model::{LoadKind, Traffic};
use cmak_planner::{PartitionAssignment, PlanGoal, PlanWarning, TargetBroker, plan_by_hand};
use fastrand::Rng;
use microlp::{ComparisonOp, OptimizationDirection, Problem};

use crate::cases::{Case, Lists, SMALL, cases};
use crate::rules::obeys_racks;

const LIMIT: f64 = 1.05;

/// Six brokers, of which some have more than others or nothing. Topics differ widely in rate, retention and readers.
fn uneven_cluster(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    let racks = [&["a"][..], &["a", "b", "c"]][rng.usize(..2)];
    let brokers: Vec<_> = (0..6).map(|id| TargetBroker::new(id, Some(racks[id as usize % racks.len()]))).collect();
    let hosts = [&[0, 1, 2, 3, 4][..], &[0, 0, 0, 1, 1, 2, 3, 4, 5], &[0, 1, 2, 3, 4, 5, 9]][rng.usize(..3)];
    let factor = rng.usize(2..=3);
    let mut partitions = Vec::new();
    for topic in 0..30 {
        let (rate, retention, readers) = (1000 << rng.u32(..5), 100 << rng.u32(..4), rng.u64(..4));
        for partition in 0..rng.i32(1..=5) {
            let mut replicas: Vec<i32> = Vec::new();
            while replicas.len() < factor {
                let id = hosts[rng.usize(..hosts.len())];
                let same_place = |other: &i32| *other == id || racks.len() > 1 && other % 3 == id % 3;
                if !replicas.iter().any(same_place) {
                    replicas.push(id);
                }
            }
            let bytes_in = rng.u64(rate..2 * rate);
            let traffic = Some(Traffic { bytes_in, bytes_out: bytes_in * readers });
            let bytes = Some(bytes_in * retention);
            partitions.push(PartitionAssignment { topic: format!("t{topic}"), partition, replicas, bytes, traffic });
        }
    }
    Case { seed, partitions, brokers, factor: None }
}

/// The disk and the bytes in of one replica, and the bytes out of the leader.
fn loads(partition: &PartitionAssignment) -> [f64; 3] {
    let Traffic { bytes_in, bytes_out } = partition.traffic.unwrap();
    let followers = partition.replicas.len() as u64 - 1;
    [partition.bytes.unwrap(), bytes_in, bytes_out + bytes_in * followers].map(|load| load as f64)
}

/// For each kind of load, what each broker carries over what the mean broker does.
fn over_mean(case: &Case, lists: &Lists) -> [Vec<f64>; 3] {
    [0, 1, 2].map(|kind| {
        let carries = |list: &Vec<i32>, id: i32| if kind == 2 { list[0] == id } else { list.contains(&id) };
        let on = |id: i32| -> f64 {
            case.partitions.iter().zip(lists).filter(|(_, list)| carries(list, id)).map(|(p, _)| loads(p)[kind]).sum()
        };
        let all: Vec<f64> = case.brokers.iter().map(|broker| on(broker.id)).collect();
        all.iter().map(|load| load * all.len() as f64 / all.iter().sum::<f64>()).collect()
    })
}

fn worst(case: &Case, lists: &Lists) -> f64 {
    over_mean(case, lists).concat().into_iter().fold(0.0, f64::max)
}

/// The fewest bytes that make the cluster even, if replicas and leaders could be split.
fn lower_bound(case: &Case) -> f64 {
    let mut problem = Problem::new(OptimizationDirection::Minimize);
    let mut carried = vec![[Vec::new(), Vec::new(), Vec::new()]; case.brokers.len()];
    let factor = case.partitions[0].replicas.len() as f64;
    let total = |kind: usize| case.partitions.iter().map(|p| loads(p)[kind]).sum::<f64>() * [factor, factor, 1.0][kind];
    let means = [0, 1, 2].map(|kind| total(kind) / case.brokers.len() as f64);
    for partition in &case.partitions {
        let load = loads(partition);
        let (mut holders, mut leaders) = (Vec::new(), Vec::new());
        for (broker, carried) in case.brokers.iter().zip(&mut carried) {
            let cost = if partition.replicas.contains(&broker.id) { 0.0 } else { load[0] / means[0] };
            let (holds, leads) = (problem.add_var(cost, (0.0, 1.0)), problem.add_var(0.0, (0.0, 1.0)));
            problem.add_constraint([(leads, 1.0), (holds, -1.0)], ComparisonOp::Le, 0.0);
            for (kind, variable) in [holds, holds, leads].into_iter().enumerate() {
                carried[kind].push((variable, load[kind] / means[kind]));
            }
            holders.push((holds, 1.0));
            leaders.push((leads, 1.0));
        }
        if case.brokers[0].rack != case.brokers[1].rack {
            for rack in 0..3 {
                problem.add_constraint([holders[rack], holders[rack + 3]], ComparisonOp::Le, 1.0);
            }
        }
        problem.add_constraint(holders, ComparisonOp::Eq, factor);
        problem.add_constraint(leaders, ComparisonOp::Eq, 1.0);
    }
    for terms in carried.into_iter().flatten() {
        problem.add_constraint(terms, ComparisonOp::Le, LIMIT);
    }
    problem.solve().unwrap().solution().unwrap().objective() * means[0]
}

#[test]
fn it_evens_out_all_three_and_copies_little_more_than_the_lower_bound() {
    let scale: u64 = std::env::var("CMAK_PLANNER_CASES").map_or(1, |scale| scale.parse().unwrap());
    for case in (0..12 * scale).map(uneven_cluster) {
        let (plan, after) = case.run(PlanGoal::BALANCE_LOAD);
        let (copied, bound, seed) = (plan.bytes.unwrap() as f64, lower_bound(&case), case.seed);
        assert!(worst(&case, &after) <= LIMIT + 1e-6, "seed {seed}: {:?}", over_mean(&case, &after));
        assert!(copied <= 1.15 * bound + 1.0, "seed {seed}: {copied} bytes against {bound}");
        assert!(after.iter().all(|list| obeys_racks(&case, list)), "seed {seed}");
        assert_eq!(plan.warnings, []);
        assert_eq!(case.with(&after).run(PlanGoal::BALANCE_LOAD).0.changes, [], "seed {seed}");
    }
}

#[test]
fn where_load_cannot_be_even_it_says_so_and_the_next_plan_is_empty() {
    let mut uneven = 0;
    for mut case in cases(&SMALL, 40) {
        let mut rng = Rng::with_seed(case.seed);
        for partition in &mut case.partitions {
            partition.bytes.get_or_insert_with(|| 1 << rng.u32(..12));
            partition.traffic = Some(Traffic { bytes_in: 1 << rng.u32(..12), bytes_out: rng.u64(..1000) });
        }
        let (plan, after) = case.run(PlanGoal::BALANCE_LOAD);
        let has_warned = plan.warnings.iter().any(|warning| matches!(warning, PlanWarning::UnevenLoad { .. }));
        assert_eq!(has_warned, worst(&case, &after) > LIMIT + 1e-6, "{case:?}");
        assert!(after.iter().all(|list| obeys_racks(&case, list)), "{case:?}");
        assert_eq!(case.with(&after).run(PlanGoal::BALANCE_LOAD).0.changes, [], "{case:?}");
        rng.shuffle(&mut case.partitions);
        rng.shuffle(&mut case.brokers);
        assert_eq!(case.run(PlanGoal::BALANCE_LOAD).0, plan, "{case:?}");
        uneven += usize::from(has_warned);
    }
    assert!(uneven > 10);
}

/// Partitions of 100 bytes on brokers 1 to 3, each with its replicas and its bytes in.
fn three_brokers(partitions: impl IntoIterator<Item = (Vec<i32>, u64)>) -> Case {
    let partition = |((replicas, bytes_in), partition)| {
        let traffic = Some(Traffic { bytes_in, bytes_out: bytes_in });
        PartitionAssignment { topic: "t".to_owned(), partition, replicas, bytes: Some(100), traffic }
    };
    let brokers = (1..=3).map(|id| TargetBroker::new(id, None)).collect();
    Case { seed: 0, partitions: partitions.into_iter().zip(0..).map(partition).collect(), brokers, factor: None }
}

#[test]
fn a_hot_leader_is_mended_with_no_copy_and_a_plan_that_undoes_that_warns() {
    let case = three_brokers((0..12).map(|index| (vec![1, 2, 3], if index < 6 { 100_000 } else { 10 })));
    let (plan, after) = case.run(PlanGoal::BALANCE_LOAD);
    assert_eq!((plan.moves, plan.leader_changes), (0, 4));
    assert!(worst(&case, &after) <= LIMIT);

    let back = plan_by_hand(&case.with(&after).partitions, &case.brokers, &case.partitions).unwrap();
    assert_eq!(
        back.warnings,
        [PlanWarning::WorseLoad { load: LoadKind::BytesOut, broker: 1, before: 100, after: 300 }]
    );
}

#[test]
fn a_partition_that_is_more_than_a_share_is_named() {
    let case = three_brokers((0..6).map(|index| (vec![1, 2, 3], if index == 4 { 5000 } else { 1000 })));
    let (plan, _) = case.run(PlanGoal::BALANCE_LOAD);
    let partition = Some("t-4".to_owned());
    assert_eq!(plan.moves, 0);
    assert!(
        matches!(&plan.warnings[..], [PlanWarning::UnevenLoad { load: LoadKind::BytesOut, percent: 150, partition: named, .. }] if *named == partition),
        "{:?}",
        plan.warnings
    );
}

#[test]
fn brokers_take_load_by_their_capacity() {
    let mut case = three_brokers((0..40).map(|_| (vec![1], 1000)));
    for (broker, capacity) in case.brokers.iter_mut().zip([1, 1, 2].map(NonZeroU64::new)) {
        broker.capacity = cmak_model::Capacity { disk: capacity, bytes_in: capacity, bytes_out: capacity };
    }
    let (plan, _) = case.run(PlanGoal::BALANCE_LOAD);
    let held: Vec<_> = plan.brokers.iter().map(|broker| broker.after.replicas).collect();
    assert!(held == [10, 10, 20] || held == [10, 9, 21], "{held:?}");
}
