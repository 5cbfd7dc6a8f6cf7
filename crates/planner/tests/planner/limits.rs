//! Plans with brokers that are fixed or demoted.

use cmak_planner::{PlanGoal, PlannerError, plan};

use crate::cases::{Case, Lists, MANY_TOPICS, SMALL, TINY, cases};
use crate::min_cost_flow::{Use, optimum};
use crate::rules::Score;

const GOALS: [PlanGoal; 3] = [PlanGoal::DrainOnly, PlanGoal::LeadersOnly, PlanGoal::BALANCE_DISK];

/// Cases in which about every fourth broker is fixed, and every fourth demoted if that is asked for.
fn limited(with_demoted: bool) -> impl Iterator<Item = Case> {
    cases(&TINY, 200).chain(cases(&SMALL, 200)).chain(cases(&MANY_TOPICS, 20)).map(move |mut case| {
        let mut rng = fastrand::Rng::with_seed(case.seed);
        for broker in &mut case.brokers {
            broker.fixed = rng.u8(..4) == 0;
            broker.demoted = with_demoted && rng.u8(..4) == 0;
        }
        for partition in &mut case.partitions {
            partition.bytes.get_or_insert(10);
            partition.traffic = Some(cmak_model::Traffic { bytes_in: rng.u64(..100), bytes_out: rng.u64(..100) });
        }
        case
    })
}

/// `None` if too few brokers take replicas.
fn outcome(case: &Case, goal: PlanGoal) -> Option<Lists> {
    match plan(&case.partitions, &case.brokers, goal) {
        Err(PlannerError::TooFewBrokers { .. } | PlannerError::ReplicationFactorTooHigh { .. }) => None,
        _ => Some(case.run(goal).1),
    }
}

fn outcomes() -> impl Iterator<Item = (Case, PlanGoal, Lists)> {
    limited(true).flat_map(|case| {
        // It searches far longer than the other goals.
        let load = (case.seed % 4 == 0).then_some(PlanGoal::BALANCE_LOAD);
        let goals = GOALS.into_iter().chain([case.rebalance()]).chain(load);
        goals.filter_map(move |goal| Some((case.clone(), goal, outcome(&case, goal)?)))
    })
}

#[test]
fn a_fixed_broker_keeps_its_replicas_and_gets_no_others() {
    let mut kept = 0;
    for (case, goal, after) in outcomes() {
        for (before, after) in case.lists().iter().zip(&after) {
            for id in case.brokers.iter().filter(|broker| broker.fixed).map(|broker| broker.id) {
                let may_lose = after.len() < before.len();
                assert!(before.contains(&id) || !after.contains(&id), "{goal:?} on {case:?}");
                assert!(!before.contains(&id) || after.contains(&id) || may_lose, "{goal:?} on {case:?}");
                kept += usize::from(after.contains(&id));
            }
        }
    }
    assert!(kept > 1000);
}

#[test]
fn a_demoted_broker_is_last_in_every_list_that_changes() {
    for (case, goal, after) in outcomes() {
        let is_demoted = |id: &i32| case.brokers.iter().any(|broker| broker.id == *id && broker.demoted);
        let others = case.brokers.iter().filter(|broker| !broker.demoted && !broker.fixed).count();
        for (before, after) in case.lists().iter().zip(&after).filter(|(before, after)| before != after) {
            assert!(after.is_sorted_by_key(is_demoted), "{after:?} by {goal:?} on {case:?}");
            let could_do_without = others >= after.len() && !before.iter().any(is_demoted);
            assert!(!(could_do_without && is_demoted(&after[0])), "{after:?} by {goal:?} on {case:?}");
        }
    }
}

#[test]
fn a_rebalance_around_fixed_brokers_equals_the_minimum_cost_flow() {
    for case in limited(false).map(|case| Case { factor: None, ..case }) {
        let Some(after) = outcome(&case, PlanGoal::REBALANCE).filter(|_| case.brokers.iter().any(|it| it.fixed)) else {
            continue;
        };
        let best = optimum(&case, |index, id| {
            let is_fixed = case.brokers.iter().any(|broker| broker.id == id && broker.fixed);
            match (is_fixed, case.partitions[index].replicas.contains(&id)) {
                (false, _) => Use::May,
                (true, true) => Use::Must,
                (true, false) => Use::Never,
            }
        });
        assert_eq!(Score::of(&case, &after), Score::of(&case, &best), "{case:?}");
    }
}

#[test]
fn planning_again_within_limits_gives_an_empty_plan() {
    for (case, goal, after) in outcomes() {
        assert_eq!(case.with(&after).run(goal).0.changes, [], "{goal:?} on {case:?}");
    }
}
