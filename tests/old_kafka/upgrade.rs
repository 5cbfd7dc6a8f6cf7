//! A rolling upgrade under a running `cmak`.

use sandbox::{KAFKA_0_8_2, KAFKA_0_9, KAFKA_0_10_2, NewTopic, wait_until};
use serde_json::json;

use crate::scene::Scene;

#[test]
#[ignore = "slow"]
fn each_step_of_a_rolling_upgrade_is_noticed() {
    let mut scene = Scene::start(KAFKA_0_8_2, "0.8.2");
    scene.kafka.create_topic(NewTopic::assigned("kept", &[&[1, 2], &[2, 1]]));
    scene.kafka.produce("kept", &[(0, 2), (1, 3)]);
    scene.kafka.set_property("inter.broker.protocol.version", "0.8.2");
    scene.kafka.set_property("log.message.format.version", "0.8.2");
    for (broker, release, detected, notice) in
        [(1, KAFKA_0_9, "0.8.2 to 0.9", 1), (2, KAFKA_0_10_2, "0.9 to 0.10.2", 1), (1, KAFKA_0_10_2, "0.10.2", 2)]
    {
        scene.kafka.set_release(release);
        scene.kafka.restart(broker);
        for api in [scene.api(), scene.bare()] {
            api.wait_for("", |cluster| cluster["detectedVersion"] == detected && cluster["liveBrokers"] == 2);
            api.wait_for("/topics/kept", |topic| topic["summedOffsets"] == 5 && topic["freshness"]["partial"] == false);
        }
        wait_until("both replicas to be in sync", || {
            let isr = |id| scene.znode(&format!("/brokers/topics/kept/partitions/{id}/state"))["isr"].clone();
            [isr(0), isr(1)].into_iter().find(|isr| isr[1].is_null()).map_or(Ok(()), Err)
        });
        let edit = json!({"configs": {"retention.ms": format!("{broker}{notice}000000")}});
        scene.api().send("PATCH", "/topics/kept/config", edit);
        let latest = scene.kafka.znodes().children("/config/changes").pop().expect("a notice");
        assert_eq!(scene.znode(&format!("/config/changes/{latest}"))["version"], notice);
    }
}
