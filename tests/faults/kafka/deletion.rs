//! Deleting a topic when Kafka cannot or will not.

use sandbox::{NewTopic, wait_for_equal};
use serde_json::json;

use super::brokers::all_recovers_after_a_restart;
use super::scene::{Scene, TRIPLE};
use crate::view::{fault_count, items};

/// In ZooKeeper mode a deletion ends only once every replica is gone. `kill` must kill `broker`.
pub fn waits_for_a_dead_broker(scene: &Scene, broker: i32, kill: impl FnOnce()) {
    let view = scene.view("zk");
    scene.kafka.create_topic(NewTopic::assigned("doomed", &[&[1, 2, 3]]));
    kill();

    let delete = || scene.cmak.request("DELETE", &view.api_path("/topics/doomed")).send();
    let response = delete();
    assert_eq!(response.status, 200, "{response:?}");
    // The page that follows the deletion shows the mark, and so do later ones.
    for _ in 0..2 {
        assert!(items(&view.get("/topics/doomed")["marks"]).contains(&json!("deleting")));
        assert_eq!(fault_count(&view.get(""), "deleting"), 1);
        assert!(view.page_text("/topics/doomed").to_lowercase().contains("marked for deletion"));
        view.next_polls("ZooKeeper", 2);
    }
    view.assert_everything_answers("doomed", &scene.groups[0]);
    assert!(delete().text().contains("already marked for deletion"));

    all_recovers_after_a_restart(scene, broker);
    wait_for_equal("the status of the topic", 404, || scene.cmak.get(&view.api_path("/topics/doomed")).status);
    assert_eq!(fault_count(&view.get(""), "deleting"), 0);
}

pub fn is_explained_when_disabled(scene: &Scene) {
    const SETTING: &str = "delete.topic.enable=false";
    for view in scene.views() {
        let response = scene.cmak.request("DELETE", &view.api_path(&format!("/topics/{TRIPLE}"))).send();
        assert!(response.status == 409 && response.text().contains(SETTING), "{response:?}");
        let response =
            scene.cmak.post_form(&format!("/clusters/{}/topics/delete?t={TRIPLE}", view.name), &[("topic", TRIPLE)]);
        assert!(response.text().contains(SETTING), "{response:?}");

        view.next_polls("broker configs", 1);
        assert!(view.page_text(&format!("/topics/{TRIPLE}/confirm_delete")).contains(SETTING));
        assert_eq!(fault_count(&view.get(""), "deleting"), 0);
    }
    assert!(scene.kafka.tools().list_topics().iter().any(|name| name == TRIPLE));
}
