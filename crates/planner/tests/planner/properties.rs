//! What must hold for every cluster.

use cmak_planner::{PlanGoal, PlanWarning, PlannedLoad, ReassignmentPlan};

use crate::brute_force;
use crate::cases::{Case, Lists, MANY_TOPICS, MEDIUM, SMALL, TINY, VERY_WIDE, WIDE, cases};
use crate::min_cost_flow::{Use, optimum};
use crate::rules::{Score, leaders, obeys_racks, within_one};

fn varied() -> impl Iterator<Item = Case> {
    cases(&SMALL, 200).chain(cases(&MANY_TOPICS, 30)).chain(cases(&MEDIUM, 10))
}

fn sized(mut case: Case) -> Case {
    let mut rng = fastrand::Rng::with_seed(case.seed);
    for partition in &mut case.partitions {
        partition.bytes.get_or_insert_with(|| (1 << rng.u32(..30)) - 1);
    }
    case
}

/// Each case with each goal.
fn all_goals() -> impl Iterator<Item = (Case, PlanGoal)> {
    varied().flat_map(|case| {
        let goals = [case.rebalance(), PlanGoal::DrainOnly, PlanGoal::LeadersOnly].map(|goal| (case.clone(), goal));
        goals.into_iter().chain([(sized(case), PlanGoal::BALANCE_DISK)])
    })
}

fn moves_for_leaders(plan: &ReassignmentPlan) -> i128 {
    let count =
        |warning: &PlanWarning| if let PlanWarning::MovesForLeaders { count } = warning { *count as i128 } else { 0 };
    plan.warnings.iter().map(count).sum()
}

/// The choice of leaders as a case of its own: one replica a partition, which starts on the old leader.
fn leader_case(case: &Case) -> Case {
    let mut case = case.with(&leaders(&case.lists()));
    case.factor = None;
    case.partitions.iter_mut().for_each(|partition| partition.bytes = None);
    case.brokers.iter_mut().for_each(|broker| broker.outside.replicas = broker.outside.leaders);
    case
}

fn assert_best_leaders(case: &Case, after: &Lists, keep_survivors: bool) {
    let case = leader_case(case);
    let best = optimum(&case, |index, id| match after[index].contains(&id) {
        true if keep_survivors && case.partitions[index].replicas[0] == id => Use::Must,
        true => Use::May,
        false => Use::Never,
    });
    assert_eq!(Score::of(&case, &leaders(after)), Score::of(&case, &best), "leaders of {case:?}");
}

#[test]
fn rebalance_equals_the_minimum_cost_flow() {
    let (mut total, mut dearer) = (0, 0);
    for case in varied() {
        let (plan, after) = case.run(case.rebalance());
        for (partition, list) in case.partitions.iter().zip(&after) {
            assert_eq!(list.len(), case.factor.unwrap_or(partition.replicas.len()), "{case:?}");
            assert!(obeys_racks(&case, list), "{list:?} in {case:?}");
        }
        let (ours, best) = (Score::of(&case, &after), Score::of(&case, &optimum(&case, |_, _| Use::May)));
        assert_eq!(ours.evenness(), best.evenness(), "{case:?}");
        assert_eq!(ours.moves - moves_for_leaders(&plan), best.moves, "{case:?}");
        assert_best_leaders(&case, &after, false);
        // Bytes and outside load give way only to even leaders, which one replication factor without racks always has.
        let one_factor = after.iter().all(|list| list.len() == after[0].len());
        if one_factor && case.brokers.iter().all(|broker| broker.rack.is_none()) {
            assert_eq!(ours, best, "{case:?}");
            assert!(within_one(&case, &after) && within_one(&case, &leaders(&after)), "{case:?}");
        } else if ours != best {
            assert!(within_one(&case, &leaders(&after)), "{case:?}");
        }
        let warned = |kind: fn(&PlanWarning) -> bool| plan.warnings.iter().any(kind);
        assert_eq!(warned(|w| matches!(w, PlanWarning::UnevenReplicas { .. })), !within_one(&case, &after));
        assert_eq!(warned(|w| matches!(w, PlanWarning::UnevenLeaders { .. })), !within_one(&case, &leaders(&after)));
        total += best.moves;
        dearer += ours.moves - best.moves;
    }
    println!("{dearer} moves for leaders on top of {total}");
    assert!(dearer * 50 <= total, "{dearer} moves for leaders on top of {total}");
}

#[test]
fn rebalance_equals_brute_force_with_leaders_included() {
    for case in cases(&TINY, 300) {
        let (_, after) = case.run(case.rebalance());
        let (ours, best) = (Score::of(&case, &after), brute_force::optimum(&case));
        assert_eq!(best.replicas, Score::of(&case, &optimum(&case, |_, _| Use::May)), "the solvers differ: {case:?}");
        assert_eq!(ours.evenness(), best.replicas.evenness(), "{case:?}");
        assert_eq!(within_one(&case, &leaders(&after)), best.moves_with_even_leaders.is_some(), "{case:?}");
        assert_eq!(ours.moves, best.moves_with_even_leaders.unwrap_or(best.replicas.moves), "{case:?}");
    }
}

#[test]
fn without_racks_replicas_and_leaders_end_within_one() {
    varied().chain(cases(&WIDE, 2)).for_each(assert_even_without_racks);
}

#[test]
fn over_a_hundred_brokers_obey_the_racks() {
    cases(&WIDE, 2).for_each(|case| assert_racks_are_obeyed_for_good(&case));
}

#[test]
#[ignore = "slow"]
fn hundreds_of_brokers_obey_the_racks_and_end_even_without_them() {
    for case in cases(&VERY_WIDE, 4) {
        assert_racks_are_obeyed_for_good(&case);
        assert_even_without_racks(case);
    }
}

fn assert_even_without_racks(mut case: Case) {
    case.brokers.iter_mut().for_each(|broker| broker.rack = None);
    let (_, after) = case.run(case.rebalance());
    assert!(within_one(&case, &after), "{case:?}");
    assert!(within_one(&case, &leaders(&after)), "{case:?}");
}

fn assert_racks_are_obeyed_for_good(case: &Case) {
    let (_, after) = case.run(case.rebalance());
    assert!(after.iter().all(|list| obeys_racks(case, list)), "seed {}", case.seed);
    assert!(case.with(&after).run(case.rebalance()).0.is_empty(), "seed {}", case.seed);
}

#[test]
fn drain_only_moves_what_must_move_to_the_best_places() {
    for case in varied().map(|case| Case { factor: None, ..case }) {
        let (plan, after) = case.run(PlanGoal::DrainOnly);
        let leaving = case.lists().concat().into_iter().filter(|&id| !case.is_chosen(id)).count();
        assert_eq!(plan.moves, leaving, "{case:?}");
        assert!(plan.changes.iter().all(|change| change.removing().count() > 0), "{case:?}");
        let stays = |index: usize, id| case.partitions[index].replicas.contains(&id);
        let best = optimum(&case, |index, id| if stays(index, id) { Use::Must } else { Use::May });
        assert_eq!(Score::of(&case, &after), Score::of(&case, &best), "{case:?}");
        for (ours, best) in after.iter().zip(&best) {
            assert_eq!(obeys_racks(&case, ours), obeys_racks(&case, best), "{case:?}");
        }
        assert_best_leaders(&case, &after, true);
    }
}

#[test]
fn leaders_only_moves_no_data_and_is_optimal() {
    for case in varied() {
        let (plan, after) = case.run(PlanGoal::LeadersOnly);
        assert_eq!((plan.moves, plan.bytes), (0, Some(0)));
        assert!(plan.changes.iter().all(|change| change.removing().count() == 0), "{case:?}");
        assert_best_leaders(&case, &after, false);
    }
}

#[test]
fn balance_disk_leaves_no_move_that_narrows_a_wide_gap() {
    for case in varied().map(sized) {
        let (plan, after) = case.run(PlanGoal::BALANCE_DISK);
        let used = |id: i32| plan.brokers.iter().find(|broker| broker.id == id).unwrap().after.bytes;
        let tolerance = case.brokers.iter().map(|broker| used(broker.id)).sum::<u64>() / case.brokers.len() as u64 / 20;
        for (partition, list) in case.partitions.iter().zip(&after) {
            assert!(list.len() == partition.replicas.len() && obeys_racks(&case, list), "{case:?}");
            for (position, to) in (0..list.len()).flat_map(|at| case.brokers.iter().map(move |to| (at, to.id))) {
                let gap = used(list[position]).saturating_sub(used(to));
                let mut moved = list.clone();
                moved[position] = to;
                let narrows = gap > tolerance && (1..gap).contains(&partition.bytes.unwrap());
                assert!(!(narrows && obeys_racks(&case, &moved)), "{} to {to} in {case:?}", partition.name());
            }
        }
    }
}

#[test]
fn planning_again_gives_an_empty_plan() {
    for (case, goal) in all_goals() {
        let (_, after) = case.run(goal);
        let (again, _) = case.with(&after).run(goal);
        assert_eq!(again.changes, [], "{goal:?} on {case:?}");
    }
}

#[test]
fn the_order_of_the_input_makes_no_difference() {
    for (case, goal) in all_goals() {
        let (mut shuffled, mut rng) = (case.clone(), fastrand::Rng::with_seed(case.seed));
        rng.shuffle(&mut shuffled.partitions);
        rng.shuffle(&mut shuffled.brokers);
        assert_eq!(case.run(goal).0, shuffled.run(goal).0, "{goal:?} on {case:?}");
    }
}

#[test]
fn the_figures_of_a_plan_add_up() {
    for (case, goal) in all_goals() {
        let (plan, after) = case.run(goal);
        let (score, before) = (Score::of(&case, &after), case.lists());
        assert_eq!(plan.moves as i128, score.moves);
        let known = case.partitions[0].bytes.is_some() || plan.moves == 0;
        assert_eq!(plan.bytes, known.then_some(score.bytes as u64));
        assert_eq!(plan.leader_changes, before.iter().zip(&after).filter(|(old, new)| old[0] != new[0]).count());
        let load = |lists: &Lists, id: i32| {
            let held = || case.partitions.iter().zip(lists).filter(|(_, list)| list.contains(&id));
            let leaders = held().filter(|(_, list)| list[0] == id).count() as u64;
            let bytes = held().filter_map(|(p, _)| p.bytes).sum();
            PlannedLoad { replicas: held().count() as u64, leaders, bytes, ..PlannedLoad::default() }
        };
        for broker in &plan.brokers {
            let expected = (load(&before, broker.id), load(&after, broker.id), case.is_chosen(broker.id));
            assert_eq!((broker.before, broker.after, broker.chosen), expected);
        }
        assert_eq!(plan.brokers.iter().map(|broker| broker.before.replicas).sum::<u64>(), before.concat().len() as u64);
        assert_eq!(plan.brokers.iter().map(|broker| broker.arriving.replicas).sum::<u64>(), plan.moves as u64);
    }
}
