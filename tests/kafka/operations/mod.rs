//! Work that changes a whole cluster. Starting one is dear, so each mode has one, which goes through every step.

mod broker_config;
mod leaders;
mod order;
mod rig;
mod runner;

use sandbox::{Cluster, ClusterBuilder, KAFKA_3, KAFKA_4};

use rig::Rig;

#[test]
#[ignore = "slow"]
fn plans_run_in_kraft_mode() {
    plans(Cluster::kraft(KAFKA_4));
}

#[test]
#[ignore = "slow"]
fn plans_run_in_zookeeper_mode() {
    plans(Cluster::zookeeper(KAFKA_3));
}

#[test]
#[ignore = "slow"]
fn brokers_are_maintained_in_kraft_mode() {
    maintenance(Cluster::kraft(KAFKA_4));
}

#[test]
#[ignore = "slow"]
fn brokers_are_maintained_in_zookeeper_mode() {
    maintenance(Cluster::zookeeper(KAFKA_3));
}

fn plans(builder: ClusterBuilder) {
    let mut rig = Rig::start(builder, 4);
    let scene = runner::Scene::set(&rig);
    scene.a_new_broker_gets_its_share_across_a_crash(&mut rig);
    scene.a_cancel_puts_everything_back(&mut rig);
    scene.a_drain_outlasts_a_crash_and_a_killed_broker(&mut rig);
    scene.a_broker_that_was_down_loses_its_throttle_later(&mut rig);
    scene.a_cancel_by_another_tool_pauses_the_plan(&rig);
    scene.replicas_move_between_log_dirs(&rig);
    scene.a_dead_broker_is_replaced(&mut rig);
    runner::another_tools_move_is_shown_and_cancelled(&rig);
    runner::a_cluster_is_not_deleted_in_the_middle_of_a_plan(&rig);
    order::lost_replicas_come_first_and_min_isr_holds_a_move(&rig);
}

fn maintenance(builder: ClusterBuilder) {
    let mut rig = Rig::start(builder.property("auto.leader.rebalance.enable", false), 3);
    broker_config::keys_equal_those_of_kafkas_tool(&rig);
    broker_config::edits_are_checked_and_keep_secrets(&rig);
    broker_config::forms_edit_one_key(&rig);
    broker_config::log_levels_change(&rig);
    leaders::a_rolling_restart_is_checked_demoted_and_restored(&mut rig);
    leaders::elections_report_each_partition(&rig);
    leaders::the_schedule_outlasts_a_restart(&mut rig);
    leaders::an_unclean_election_needs_the_topics_name(&rig);
}
