//! The stop check and demotions, as scripts use them for a rolling restart.

use std::thread;

use sandbox::{Cluster, ClusterBuilder, KAFKA_4, NewTopic, wait_for_equal};
use serde_json::{Value, json};

use super::rig::Rig;
use crate::support::{pick, problem};

const ACL_TOOL: &str = "org.apache.kafka.tools.AclCommand";

fn stop_check(rig: &Rig, broker: i32) -> Value {
    rig.api().get(&format!("/brokers/{broker}/stop-check"))
}

pub fn of_two_scripts_only_one_gets_to_stop_its_broker(builder: ClusterBuilder) {
    let rig = Rig::start(builder, 3);
    rig.kafka.create_topic(NewTopic::assigned("orders", &[&[2, 3, 1]]).config("min.insync.replicas", "2"));
    let writer = rig.kafka.keep_writing_strictly("orders", 0);
    let demote = |broker: i32, body: Value| rig.api().try_send("POST", &format!("/brokers/{broker}/demote"), body);
    let restore = |broker: i32| rig.api().send("POST", &format!("/brokers/{broker}/restore"), json!({}));

    assert_eq!(demote(2, json!({})).status, 200);
    assert_eq!(pick(&stop_check(&rig, 2), &["verdict", "demoted", "leaving"]), json!(["yes", true, []]));
    assert_eq!(pick(&stop_check(&rig, 3), &["verdict", "demoted", "leaving"]), json!(["no", false, [2]]));
    let refusal = problem(&demote(3, json!({})), 409, "unsafe");
    assert!(refusal.contains("orders-0") && refusal.contains("Broker 2 is demoted"), "{refusal}");
    rig.post("/brokers/3/demote", &[]).failed(200, "Broker 3 was not demoted");
    assert_eq!(rig.leaders("orders"), [(Some(3), vec![3, 1, 2])]);
    rig.post("/brokers/3/demote", &[("force", "true")]).done();
    assert_eq!(rig.leaders("orders")[0].0, Some(1));
    restore(2);
    restore(3);

    let statuses = thread::scope(|scope| {
        [2, 3].map(|broker| scope.spawn(move || demote(broker, json!({})).status)).map(|it| it.join().unwrap())
    });
    let (first, second) = match statuses {
        [200, 409] => (2, 3),
        [409, 200] => (3, 2),
        other => panic!("the two demotions got {other:?}"),
    };
    rig.kafka.shut_down(first);
    writer.wait_for_more(10);
    assert_eq!(demote(second, json!({})).status, 409);
    rig.kafka.restart(first);
    rig.api().wait_for(&format!("/brokers/{first}/stop-check"), |it| it["live"] == true && it["replicasBehind"] == 0);
    assert_eq!(demote(second, json!({})).status, 409, "a broker counts as stopped until it is restored");
    restore(first);
    wait_for_equal("the second demotion", 200, || demote(second, json!({})).status);
    restore(second);

    // A frozen broker stays in every ISR for some seconds.
    assert_eq!(rig.page("/brokers/3?view=maintenance").text("#maintenance .badge"), "Not checked");
    assert_eq!(rig.page("/brokers/3?check=now").text("#maintenance .badge"), "Yes");
    rig.kafka.freeze(1);
    assert_ne!(stop_check(&rig, 3)["verdict"], "yes");
    rig.kafka.thaw(1);
    rig.assert_nothing_lost_or_refused("orders", writer);
}

#[test]
fn replicas_that_an_acl_hides_are_named_and_never_give_a_yes() {
    let builder = Cluster::kraft(KAFKA_4)
        .property("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer")
        .property("allow.everyone.if.no.acl.found", true);
    let rig = Rig::start(builder, 2);
    rig.kafka.create_topic(NewTopic::assigned("hidden", &[&[1]]));
    let writer = rig.kafka.keep_writing_strictly("hidden", 0);
    assert_eq!(stop_check(&rig, 1)["verdict"], "no");
    let acl = |action: &str, principal: &str, operation: &str| {
        let arguments = [action, principal, "User:ANONYMOUS", "--operation", operation, "--topic", "hidden", "--force"];
        rig.kafka.tools().run(ACL_TOOL, &arguments);
    };
    acl("--add", "--allow-principal", "All");
    acl("--add", "--deny-principal", "Describe");
    rig.api().wait_for("/topics", |list| list["topics"] == json!([]));

    let unseen = "Broker 1 holds replicas of topics that cmak may not describe: hidden-0.";
    assert_eq!(pick(&stop_check(&rig, 1), &["verdict", "doubts"]), json!(["unknown", [unseen]]));
    assert_eq!(stop_check(&rig, 2)["verdict"], "yes");
    assert!(problem(&rig.api().try_send("POST", "/brokers/1/demote", json!({})), 409, "unsafe").contains(unseen));
    rig.kafka.create_topic(NewTopic::assigned("shown", &[&[1]]));
    let drain = rig.api().send("POST", "/plans", json!({"goal": "drain-only", "brokers": [2]}));
    assert!(drain["warnings"].to_string().contains(unseen), "{drain}");
    let plan = format!("/plans/{}", drain["id"]);
    rig.api().send("POST", &format!("{plan}/run"), json!({}));
    rig.api().wait_for(&plan, |plan| plan["state"] == "done");

    rig.kill_broker(1);
    let reply = rig.api().try_send("POST", "/brokers/1/unregister", json!({"confirm": "1"}));
    assert!(problem(&reply, 409, "unsafe").contains(unseen));
    rig.kafka.restart(1);
    acl("--remove", "--deny-principal", "Describe");
    rig.api().wait_for("/brokers/1/stop-check", |check| check["verdict"] == "no" && check["doubts"] == json!([]));
    rig.assert_nothing_lost_or_refused("hidden", writer);
}

#[test]
fn a_quorum_of_three_loses_its_leader_and_then_its_majority() {
    let rig = Rig::start(Cluster::kraft(KAFKA_4).every_broker_votes(), 3);
    let quorum = rig.kafka.tools().quorum();
    assert_eq!(quorum.voters.len(), 3);
    rig.api().wait_for("", |cluster| cluster["controller"] == quorum.leader && cluster["status"] == "healthy");
    let first = quorum.leader;
    let (second, last) = (first % 3 + 1, (first + 1) % 3 + 1);
    rig.api().wait_for(&format!("/brokers/{first}/stop-check"), |check| check["verdict"] == "yes");
    rig.api().send("POST", &format!("/brokers/{first}/demote"), json!({}));
    let without_a_majority = json!(["no", {"voters": 3, "left": 1, "needed": 2}]);
    assert_eq!(pick(&stop_check(&rig, second), &["verdict", "quorum"]), without_a_majority);
    rig.api().send("POST", &format!("/brokers/{first}/restore"), json!({}));

    rig.kafka.kill(first);
    assert_ne!(stop_check(&rig, second)["verdict"], "yes");
    rig.kafka.wait_until_settled();
    let leader = rig.kafka.tools().quorum().leader;
    assert_ne!(leader, first);
    rig.api().wait_for("", |cluster| cluster["controller"] == leader && cluster["status"] != "healthy");
    assert_eq!(pick(&stop_check(&rig, second), &["verdict", "quorum"]), without_a_majority);
    let create =
        |name| rig.api().try_send("POST", "/topics", json!({"name": name, "partitions": 1, "replicationFactor": 1}));
    assert_eq!(create("with-a-majority").status, 201);

    rig.kafka.kill(second);
    assert_ne!(stop_check(&rig, last)["verdict"], "yes");
    rig.api().wait_for("", |cluster| cluster["status"] == "critical" && cluster["controller"].is_null());
    let refused = create("without-a-majority");
    assert!([503, 504].contains(&refused.status), "{refused:?}");

    rig.kafka.restart(second);
    rig.kafka.restart(first);
    let leader = rig.kafka.tools().quorum().leader;
    rig.api().wait_for("", |cluster| cluster["controller"] == leader && cluster["status"] == "healthy");
    let was_created = rig.kafka.tools().list_topics().contains(&"without-a-majority".to_owned());
    assert!(refused.status == 504 || !was_created, "a write that was said not to be made was made");
}
