//! Reading changes nothing in the cluster.

use std::collections::BTreeSet;

use sandbox::Cluster;
use serde_json::json;

use super::Scene;

/// The brokers create topics on demand, as they do by default.
pub fn creates_no_topic_and_no_group(scene: &Scene) {
    let unpolled =
        json!({"name": "unpolled", "bootstrapServers": scene.kafka.bootstrap_servers(), "pollConsumers": false});
    assert_eq!(scene.cmak.send_json("POST", "/api/v1/clusters", &unpolled).status, 201);

    for view in scene.views().into_iter().chain([scene.view("unpolled")]) {
        view.wait_until_healthy();
        for (path, status) in view.load_everything("unknown-topic", "unknown-group") {
            let is_absent = ["unknown-", "/plans/", "-changes/", "/connect/", "/mirrors/", "/roll"]
                .iter()
                .any(|it| path.contains(it));
            let is_off = ["/logkafka", "/account", "/tokens"].iter().any(|it| path.contains(it));
            assert!(
                status == 200 || (is_absent || is_off) && status < 500 || is_off && status == 501,
                "{path} gave {status}"
            );
        }
        assert_eq!(scene.cmak.send_json("POST", &view.api_path("/connection-test"), &json!({})).json()["passed"], true);
        view.next_polls("offsets", 2);
    }
    assert_eq!(scene.kafka.tools().list_topics(), [""; 0]);
    assert_eq!(scene.kafka.tools().list_groups(), [""; 0]);
    assert_eq!(scene.cmak.request("POST", "/api/v1/clusters/unpolled/disable").send().status, 200);
}

/// Every path in the cluster's ZooKeeper, also outside its chroot.
pub fn znodes(kafka: &Cluster) -> BTreeSet<String> {
    let hosts = kafka.zk_hosts();
    let server = hosts.split('/').next().expect("an address");
    let output = kafka.tools().run_class("org.apache.zookeeper.ZooKeeperMain", &["-server", server, "ls", "-R", "/"]);
    assert!(output.success, "{output:?}");
    output.stdout.lines().filter(|line| line.starts_with('/')).map(str::to_owned).collect()
}
