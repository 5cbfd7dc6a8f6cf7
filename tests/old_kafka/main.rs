//! Every read and operation on each line of Kafka before 3, judged by that release's own tools or by what its running
//! brokers do.

mod configs;
mod faults;
#[allow(dead_code)]
#[path = "../kafka/html.rs"]
mod html;
mod moves;
mod reading;
mod scene;
#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../kafka/support.rs"]
mod support;
mod topics;
mod upgrade;

use sandbox::Release;
use scene::Scene;

macro_rules! steps {
    ($($step:path),+ $(,)?) => { [$((stringify!($step), $step as fn(&Scene))),+] };
}

fn walk(release: Release, detected: &str) {
    Scene::start(release, detected).play(&steps![
        reading::an_empty_cluster_is_healthy_and_left_alone,
        reading::topics_and_offsets_are_as_kafkas_tools_say,
        reading::every_page_shows_or_says_what_is_lacking,
        topics::a_topic_is_created_grown_and_deleted,
        topics::bad_topics_are_refused,
        topics::another_clusters_znodes_are_not_written,
        configs::running_brokers_apply_a_topic_edit,
        configs::broker_edits_keep_all_else,
        moves::leaders_are_elected_and_brokers_demoted,
        moves::a_plan_runs_in_batches,
        moves::a_throttle_holds_and_is_taken_back,
        moves::a_replica_moves_between_log_dirs,
        faults::a_dead_broker_shows,
        faults::zookeeper_stands_in_for_lost_brokers,
    ]);
}

macro_rules! lines {
    ($($(#[$mark:meta])* $name:ident: $release:ident => $detected:literal,)+) => {$(
        #[test]
        $(#[$mark])*
        fn $name() {
            walk(sandbox::$release, $detected);
        }
    )+};
}

lines! {
    #[ignore = "slow"] kafka_0_8_1: KAFKA_0_8_1 => "0.8.1",
    #[ignore = "slow"] kafka_0_8_2: KAFKA_0_8_2 => "0.8.2",
    kafka_0_9: KAFKA_0_9 => "0.9",
    #[ignore = "slow"] kafka_0_10_0: KAFKA_0_10_0 => "0.10.0",
    #[ignore = "slow"] kafka_0_10_2: KAFKA_0_10_2 => "0.10.2",
    #[ignore = "slow"] kafka_0_11: KAFKA_0_11 => "0.11",
    #[ignore = "slow"] kafka_1_1: KAFKA_1_1 => "1.1",
    #[ignore = "slow"] kafka_2_1: KAFKA_2_1 => "2.1",
    #[ignore = "slow"] kafka_2_4: KAFKA_2_4 => "2.4 or later",
    #[ignore = "slow"] kafka_2_8: KAFKA_2_8 => "2.4 or later",
}
