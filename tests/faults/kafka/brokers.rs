//! One broker of three dies, freezes or falls silent.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use sandbox::wait_until;
use serde_json::{Value, json};

use super::scene::{CONNECT_TIMEOUT, SINGLE, Scene, TRIPLE};
use crate::view::{View, fault_count, items};

pub fn a_killed_broker_shows(scene: &Scene, broker: i32) {
    while_no_group_vanishes(scene, || {
        scene.kafka.kill(broker);
        assert_loss_shows(scene, broker);
    });

    // A cmak that never saw the broker alive finds it among the replicas.
    let cmak = crate::cmak().flag("cmak.clusters.late.bootstrap-servers", scene.kafka.bootstrap_servers()).start();
    let late = View { cmak: &cmak, name: "late" };
    late.wait_for("the dead broker", &format!("/brokers/{broker}"), |broker| broker["live"] == false);
}

pub fn all_recovers_after_a_restart(scene: &Scene, broker: i32) {
    while_no_group_vanishes(scene, || {
        scene.kafka.restart(broker);
        assert_recovery_shows(scene);
    });
}

pub fn a_frozen_broker_shows_until_it_thaws(scene: &Scene, broker: i32) {
    while_no_group_vanishes(scene, || {
        scene.kafka.freeze(broker);
        assert_loss_shows(scene, broker);
        scene.kafka.thaw(broker);
        assert_recovery_shows(scene);
    });
}

/// Kafka soon drops a frozen broker. One that only cmak cannot reach stays listed, and could hold up every poll.
pub fn a_silent_broker_holds_up_the_others_once(scene: &Scene, broker: i32) {
    let view = scene.view("direct");
    let lost = (broker - 1) as usize;
    while_no_group_vanishes(scene, || {
        scene.kafka.set_cut_off(broker, true);
        view.wait_for("the silence to show", "", |cluster| fault_count(cluster, "broker-silent") == 1);
        // These outlast a probe of the broker, whose end must not start the waiting anew.
        for poll in view.next_polls("offsets", 12) {
            assert!(poll["tookMillis"].as_u64() < Some(CONNECT_TIMEOUT.as_millis() as u64), "{poll}");
            assert!(items(&poll["problems"]).iter().any(|problem| problem["broker"] == broker), "{poll}");
        }
        let shown = view.get(&format!("/brokers/{broker}"));
        assert_eq!([&shown["live"], &shown["silent"]], [true, true]);
        let topic = view.get(&format!("/topics/{SINGLE}"));
        for (index, partition) in items(&topic["partitions"]).iter().enumerate() {
            assert_eq!(partition["end"].is_null(), index == lost, "{partition}");
        }
        assert!(topic["partitions"][lost]["endError"].as_str().is_some_and(|cause| cause.contains("did not answer")));

        scene.kafka.set_cut_off(broker, false);
        view.wait_until_healthy();
    });
}

fn assert_loss_shows(scene: &Scene, broker: i32) {
    scene.kafka.wait_until_replicas_settled();
    scene.assert_partitions_show_within_two_polls();
    scene.assert_lag_is_live(Some(broker));

    let lost = (broker - 1) as usize;
    for view in scene.views() {
        assert_rates_are_live(scene, view);
        assert_eq!(view.get("")["status"], "critical");
        let topic = view.get(&format!("/topics/{SINGLE}"));
        let partition = &topic["partitions"][lost];
        for unknown in [
            &topic["summedOffsets"],
            &topic["messagesPerSecond"],
            &partition["end"],
            &partition["messagesPerSecond"],
            &partition["sizeBytes"],
        ] {
            assert_eq!(*unknown, Value::Null, "{topic}");
        }
        assert!(topic["partitions"][(lost + 1) % 3]["messagesPerSecond"].is_number(), "{topic}");
        view.wait_for("the broker's size to be unknown", &format!("/brokers/{broker}"), |shown| {
            shown["sizeBytes"].is_null()
        });

        let status = |path: &str| scene.cmak.get(&format!("/api/status/{}/{path}", view.name)).json();
        assert_eq!(status(&format!("{SINGLE}/unavailablePartitions"))["unavailablePartitions"], json!([lost]));
        assert_eq!(
            status(&format!("{TRIPLE}/underReplicatedPartitions"))["underReplicatedPartitions"],
            json!([0, 1, 2])
        );
        assert!(view.page_text("").contains("1 broker is down"));
    }
    scene.views()[0].assert_everything_answers(SINGLE, &scene.groups[0]);
}

pub fn assert_recovery_shows(scene: &Scene) {
    scene.kafka.wait_until_replicas_settled();
    scene.assert_partitions_show_within_two_polls();
    scene.assert_lag_is_live(None);
    scene.views().iter().for_each(View::wait_until_healthy);
}

fn assert_rates_are_live(scene: &Scene, view: View<'_>) {
    let producer = scene.kafka.producer();
    wait_until("a message rate", || {
        producer.send(TRIPLE, Some(1), b"key", b"value");
        producer.flush();
        let topic = view.get(&format!("/topics/{TRIPLE}"));
        if topic["messagesPerSecond"].as_f64() > Some(0.0) { Ok(()) } else { Err(topic) }
    });
}

/// Watches the list of groups all through `work`. Each group lags, so a lag of 0 could only stand in for unknown.
pub fn while_no_group_vanishes(scene: &Scene, work: impl FnOnce()) {
    struct Raise<'a>(&'a AtomicBool);
    impl Drop for Raise<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::SeqCst);
        }
    }

    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::SeqCst) {
                for view in scene.views() {
                    let list = view.get("/groups");
                    assert_eq!(items(&list["groups"]).len(), scene.groups.len(), "{list}");
                    assert!(items(&list["groups"]).iter().all(|group| group["lag"] != 0), "{list}");
                }
                thread::park_timeout(std::time::Duration::from_millis(400));
            }
        });
        let _even_on_a_panic = Raise(&done);
        work();
    });
}
