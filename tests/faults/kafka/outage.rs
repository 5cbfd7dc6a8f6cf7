//! The controller goes away, or every broker does.

use std::thread;

use super::brokers::{assert_recovery_shows, while_no_group_vanishes};
use super::scene::{Scene, TRIPLE};
use crate::view::{View, failure, fault_count, items, source};

pub fn a_dead_kraft_controller_is_a_fault(scene: &Scene) {
    let (view, controller) = (scene.view("direct"), scene.kafka.kraft_controller());
    assert_eq!(view.get("")["controller"], controller);
    scene.kafka.kill(controller);
    let cluster = view.wait_for("the fault", "", |cluster| fault_count(cluster, "no-controller") == 1);
    assert_eq!(cluster["status"], "critical");
    assert!(cluster["controller"].is_null() && cluster["quorumError"].is_string(), "{cluster}");
    assert_eq!(fault_count(&cluster, "broker-silent"), 0, "the brokers are not to blame: {cluster}");
    assert!(view.page_text("").contains("No controller answers"));

    let id = &scene.groups[0];
    scene.kafka.commit(id, &[(TRIPLE, 0, 2)]);
    view.wait_for("a new commit", &format!("/groups/{id}?topic={TRIPLE}"), |group| {
        group["partitions"][0]["committed"] == 2
    });

    scene.kafka.restart(controller);
    view.wait_for("the controller", "", |cluster| cluster["controller"] == controller);
    view.wait_until_healthy();
}

pub fn a_lost_cluster_keeps_its_data(scene: &Scene) {
    while_no_group_vanishes(scene, || {
        scene.kafka.broker_ids().into_iter().for_each(|broker| scene.kafka.kill(broker));
        scene.views().into_iter().for_each(|view| assert_stale(scene, view));
    });
}

pub fn a_lost_cluster_recovers(scene: &Scene) {
    thread::scope(|scope| {
        for broker in scene.kafka.broker_ids() {
            scope.spawn(move || scene.kafka.restart(broker));
        }
    });
    assert_recovery_shows(scene);
}

fn assert_stale(scene: &Scene, view: View<'_>) {
    // The proxy before a dead broker accepts the connection, and then closes it.
    let is_refused =
        |cause: &str| cause.contains(if view.name == "zk" { "connection refused" } else { "closed the connection" });
    let cluster = view.wait_for("the outage", "", |cluster| {
        ["metadata", "offsets"].iter().all(|name| failure(cluster, name).is_some_and(is_refused))
    });
    assert_eq!(cluster["status"], "unreachable");

    let topic = view.get(&format!("/topics/{TRIPLE}"));
    assert_eq!((items(&topic["partitions"]).len(), &topic["freshness"]["stale"]), (3, &true.into()));
    if view.name == "zk" {
        view.wait_for("ZooKeeper's view", "", |cluster| source(cluster, "metadata")["fromZooKeeper"] == true);
    } else {
        assert_eq!(source(&topic, "metadata")["readAt"], source(&cluster, "metadata")["readAt"]);
    }
    assert_eq!(view.get(&format!("/groups/{}", scene.groups[0]))["freshness"]["stale"], true);
    let page = view.page_text("/topics");
    assert!(page.contains(TRIPLE) && is_refused(&page), "{page}");
    view.assert_everything_answers(TRIPLE, &scene.groups[0]);

    let write = scene.cmak.request("DELETE", &view.api_path(&format!("/topics/{TRIPLE}"))).send();
    assert!(write.status == 503 && write.text().contains("nothing was written"), "{write:?}");
}
