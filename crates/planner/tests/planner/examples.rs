//! Small clusters whose right plan can be seen at a glance, and requests that must be refused.

use cmak_planner::{PartitionAssignment, PlanGoal, PlanWarning, ReassignmentPlan, TargetBroker, plan, plan_by_hand};

fn topic(lists: &[&[i32]]) -> Vec<PartitionAssignment> {
    let partition = |(partition, list): (i32, &&[i32])| PartitionAssignment {
        topic: "orders".to_owned(),
        partition,
        replicas: list.to_vec(),
        bytes: None,
        traffic: None,
    };
    (0..).zip(lists).map(partition).collect()
}

fn sized(lists: &[&[i32]], sizes: &[u64]) -> Vec<PartitionAssignment> {
    topic(lists)
        .into_iter()
        .zip(sizes)
        .map(|(partition, &bytes)| PartitionAssignment { bytes: Some(bytes), ..partition })
        .collect()
}

/// Brokers from 1 up, each in the rack with its letter. A dash is no rack.
fn brokers(racks: &str) -> Vec<TargetBroker> {
    (1..)
        .zip(racks.split_terminator("").skip(1))
        .map(|(id, rack)| TargetBroker::new(id, (rack != "-").then_some(rack)))
        .collect()
}

#[test]
fn a_balanced_cluster_gets_an_empty_plan() {
    let partitions = topic(&[&[1, 2, 3], &[2, 3, 4], &[3, 4, 5], &[4, 5, 6], &[5, 6, 1], &[6, 1, 2]]);
    let plan = plan(&partitions, &brokers("abcabc"), PlanGoal::REBALANCE).unwrap();
    assert_eq!(plan.reassignment_json(), r#"{"version":1,"partitions":[]}"#);
    assert_eq!(plan.warnings, []);
}

#[test]
fn a_new_broker_gets_the_smallest_partition_and_the_plan_can_be_stored() {
    let plan = plan(&sized(&[&[1], &[1], &[2], &[2]], &[50, 40, 7, 30]), &brokers("---"), PlanGoal::REBALANCE).unwrap();
    assert_eq!((plan.moves, plan.bytes), (1, Some(7)));
    let json = |id| {
        format!("{{\"version\":1,\"partitions\":[\n{{\"topic\":\"orders\",\"partition\":2,\"replicas\":[{id}]}}\n]}}")
    };
    assert_eq!((plan.reassignment_json(), plan.rollback_json()), (json(3), json(2)));
    assert_eq!(serde_json::from_str::<ReassignmentPlan>(&serde_json::to_string(&plan).unwrap()).unwrap(), plan);
}

#[test]
fn large_plans_also_move_the_smallest_partitions() {
    let sizes: Vec<u64> = (0..30_000).map(|number| 1 + number * 7919 % 30_000).collect();
    let plan = plan(&sized(&vec![&[1][..]; 30_000], &sizes), &brokers("--"), PlanGoal::REBALANCE).unwrap();
    assert_eq!((plan.moves, plan.bytes), (15_000, Some((1..=15_000).sum())));
}

#[test]
fn drain_only_warns_of_racks_that_it_leaves_crowded() {
    let plan = plan(&topic(&[&[1, 2], &[9, 1]]), &brokers("aab"), PlanGoal::DrainOnly).unwrap();
    assert_eq!((plan.moves, &plan.changes[0].after), (1, &vec![3, 1]));
    assert_eq!(plan.warnings, [PlanWarning::CrowdedRacks { count: 1, example: "orders-0".to_owned() }]);
}

#[test]
fn leaders_only_demotes_brokers_that_are_not_chosen() {
    let plan = plan(&topic(&[&[9, 8, 1], &[9]]), &brokers("-"), PlanGoal::LeadersOnly).unwrap();
    assert_eq!(plan.changes[0].after, [1, 9, 8]);
    assert_eq!(plan.warnings, [PlanWarning::NoChosenReplica { count: 1, example: "orders-1".to_owned() }]);
}

#[test]
fn balance_disk_swaps_when_no_single_move_helps() {
    let plan =
        plan(&sized(&[&[1], &[1], &[2], &[2]], &[60, 50, 50, 40]), &brokers("--"), PlanGoal::BALANCE_DISK).unwrap();
    assert_eq!(plan.brokers.iter().map(|broker| broker.after.bytes).collect::<Vec<_>>(), [100, 100]);
}

#[test]
fn balance_disk_counts_the_bytes_outside_the_plan() {
    let mut brokers = brokers("--");
    brokers[0].outside.bytes = 100;
    let plan = plan(&sized(&[&[1], &[2]], &[50, 50]), &brokers, PlanGoal::BALANCE_DISK).unwrap();
    assert_eq!((plan.brokers[0].after.bytes, plan.brokers[1].after.bytes), (0, 100));
}

#[test]
fn an_impossible_request_says_why() {
    let (pair, factor) = (topic(&[&[1, 2]]), |factor| PlanGoal::Rebalance { replication_factor: Some(factor) });
    for (partitions, brokers, goal, cause) in [
        (pair.clone(), brokers(""), PlanGoal::REBALANCE, "no brokers"),
        (pair.clone(), [brokers("--"), brokers("-")].concat(), PlanGoal::REBALANCE, "broker 1 is listed twice"),
        (pair.clone(), brokers("-"), PlanGoal::DrainOnly, "orders-0 has 2 replicas"),
        (pair.clone(), brokers("--"), factor(3), "needs 3 brokers, but the plan has only 2"),
        (pair.clone(), brokers("--"), factor(0), "from 1 to 128, not 0"),
        (pair.clone(), brokers("--"), PlanGoal::BALANCE_DISK, "that of orders-0 is not known"),
        ([pair.clone(), pair].concat(), brokers("--"), PlanGoal::REBALANCE, "orders-0 is listed twice"),
        (topic(&[&[1, 1]]), brokers("--"), PlanGoal::REBALANCE, "lists broker 1 twice"),
        (topic(&[&[]]), brokers("--"), PlanGoal::REBALANCE, "has no replicas"),
    ] {
        let message = plan(&partitions, &brokers, goal).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_plan_by_hand_is_measured_and_checked() {
    let (current, brokers) = (topic(&[&[1, 3], &[3, 2]]), brokers("aab"));
    let plan = plan_by_hand(&current, &brokers, &topic(&[&[2, 1], &[3, 2]])).unwrap();
    assert_eq!((plan.changes.len(), plan.moves, plan.leader_changes), (1, 1, 1));
    assert_eq!(plan.warnings, [PlanWarning::CrowdedRacks { count: 1, example: "orders-0".to_owned() }]);
    let refusal = |wanted: &[&[i32]]| plan_by_hand(&current, &brokers, &topic(wanted)).unwrap_err().to_string();
    assert!(refusal(&[&[1, 7]]).contains("broker 7"));
    assert_eq!(refusal(&[&[1], &[1], &[1]]), "partition orders-2 does not exist");
}
