//! Open and hanging transactions against `kafka-transactions`.

use std::time::Duration;

use sandbox::{Cluster, Cmak, KAFKA_2_8, KAFKA_3, KAFKA_4, NewTopic, Response};
use serde_json::{Value, json};

use crate::view::items;
use crate::{RIG, broker, cmak, printed, view};

const LONG_AGO: Duration = Duration::from_secs(3600);

/// It needs a cluster that nothing has used yet, behind a proxy that counts requests.
pub fn an_unused_cluster_is_barely_asked(kafka: &Cluster, proxied: &str) {
    kafka.create_topic(NewTopic::new("plain", 2, 1));
    let cmak = cmak(proxied).flag("cmak.poll.lag", "24h").start();
    view(&cmak).wait_until_healthy();
    kafka.take_request_counts();
    view(&cmak).next_polls("transactions", 2);
    let requests = kafka.take_request_counts();
    assert!(requests.contains_key("ListTransactions"), "{requests:?}");
    for request in ["ListOffsets", "DescribeProducers", "DescribeTransactions", "FindCoordinator"] {
        assert!(!requests.contains_key(request), "{requests:?}");
    }
    assert!(view(&cmak).page_text("/transactions").contains("No transaction is hanging."));
    assert_eq!(view(&cmak).get("/topics")["page"]["all"], 1, "no internal topic was made");
}

#[test]
fn on_kafka_4() {
    a_hanging_one_is_found_and_aborted(&RIG.kafka, &RIG.cmak);
}

#[test]
fn on_kafka_3_with_a_coordinator_that_goes() {
    let kafka = broker(Cluster::zookeeper(KAFKA_3)).brokers(2).property("transaction.state.log.replication.factor", 1);
    let kafka = kafka.start();
    let cmak = cmak(&kafka.bootstrap_servers()).start();
    a_hanging_one_is_found_and_aborted(&kafka, &cmak);

    let coordinator =
        view(&cmak).get("/topics/__transaction_state")["partitions"][0]["leader"].as_i64().unwrap() as i32;
    kafka.create_topic(NewTopic::assigned("elsewhere", &[&[3 - coordinator]]));
    let sound = kafka.raw_transaction("sound");
    sound.write("elsewhere", 0, LONG_AGO);
    kafka.kill(coordinator);
    kafka.wait_until_settled();
    let path = "/transactions/stranded?q=elsewhere";
    let seen = view(&cmak).wait_for("a doubt", path, |reply| !items(&reply["transactions"]).is_empty());
    assert_eq!(seen["transactions"][0]["verdict"], "unknown", "{seen}");
    let refused = abort(&cmak, "elsewhere", 0, sound.producer_id, 0);
    assert!(refused.status == 503 && refused.text().contains("nothing was written"), "{refused:?}");
}

#[test]
#[ignore = "starts a cluster of its own"]
fn kafka_2_8_does_not_offer_them() {
    let kafka = Cluster::zookeeper(KAFKA_2_8).start();
    let cmak = cmak(kafka.address(1)).start();
    view(&cmak).wait_until_healthy();
    assert_eq!(cmak.get(&view(&cmak).api_path("/transactions")).status, 501);
    assert!(view(&cmak).page_text("/transactions").contains("needs Kafka 3.0"));
    assert_eq!(abort(&cmak, "any", 0, 1, 0).status, 501);
}

#[test]
fn a_transaction_that_acls_hide_is_not_taken_for_hanging() {
    let kafka = Cluster::kraft(KAFKA_4)
        .property("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer")
        .property("allow.everyone.if.no.acl.found", true)
        .start();
    kafka.create_topic(NewTopic::new("guarded", 1, 1));
    let sound = kafka.raw_transaction("sound");
    sound.write("guarded", 0, LONG_AGO);
    for id in ["sound", "*"] {
        let only_for_another = ["--force", "--allow-principal", "User:another", "--transactional-id", id];
        let change_acl = |action| {
            kafka.tools().run("org.apache.kafka.tools.AclCommand", &[&[action], &only_for_another[..]].concat())
        };
        change_acl("--add");
        let cmak = cmak(kafka.address(1)).start();
        let seen = view(&cmak)
            .wait_for("a doubt", "/transactions/stranded", |reply| !items(&reply["transactions"]).is_empty());
        assert_eq!(seen["transactions"][0]["verdict"], "unknown", "{id}: {seen}");
        let refused = abort(&cmak, "guarded", 0, sound.producer_id, 0);
        assert!(refused.status == 503 && refused.text().contains("may not describe all"), "{id}: {refused:?}");
        change_acl("--remove");
    }
}

fn abort(cmak: &Cmak, topic: &str, partition: i32, producer: i64, offset: i64) -> Response {
    let confirm = format!("{topic}-{partition}");
    let body = json!({
        "topic": topic, "partition": partition, "producerId": producer, "startOffset": offset, "confirm": confirm
    });
    cmak.send_json("POST", &view(cmak).api_path("/transactions/abort"), &body)
}

fn millis(time: &Value) -> String {
    time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond().to_string()
}

fn a_hanging_one_is_found_and_aborted(kafka: &Cluster, cmak: &Cmak) {
    let (view, tools) = (view(cmak), kafka.tools());
    kafka.create_topic(NewTopic::new("ledger", 4, 1));
    kafka.produce("ledger", &[(0, 3)]);
    // Old timestamps alone, as a job that works through old events gives, do not make a transaction hang.
    let sound = kafka.raw_transaction("<b>sound");
    sound.write("ledger", 1, LONG_AGO);
    sound.write("ledger", 2, Duration::ZERO);
    let broken = kafka.raw_transaction("broken");
    assert_eq!(broken.write_unannounced("ledger", 0, LONG_AGO), 3);
    broken.write_unannounced("ledger", 3, Duration::ZERO);
    kafka.produce("ledger", &[(0, 6)]);

    let stranded = view.wait_for("both strays", "/transactions/stranded", |reply| {
        items(&reply["transactions"]).len() == 2 && reply["transactions"][0]["heldBack"] == 7
    });
    view.wait_for("the producer of two partitions", "/topics/ledger/flow", |flow| {
        items(&flow["writers"]).iter().any(|it| {
            it["name"] == "<b>sound" && it["producer"]["id"] == sound.producer_id && it["producer"]["partitions"] == 2
        })
    });
    let [hanging, suspect] = items(&stranded["transactions"]) else { unreachable!() };
    assert_eq!(json!([hanging["verdict"], hanging["transactionalId"]]), json!(["hanging", "broken"]));
    assert_eq!(json!([suspect["verdict"], suspect["partition"]]), json!(["suspect", 3]));
    let [judged] = &tools.transactions(&["find-hanging", "--topic", "ledger"])[..] else { panic!("not one hangs") };
    for (ours, theirs) in [
        ("topic", "Topic"),
        ("partition", "Partition"),
        ("producerId", "ProducerId"),
        ("producerEpoch", "ProducerEpoch"),
        ("coordinatorEpoch", "CoordinatorEpoch"),
        ("startOffset", "StartOffset"),
    ] {
        assert_eq!(printed(&hanging[ours]), judged[theirs], "{ours}");
    }
    assert_eq!(millis(&hanging["lastWriteAt"]), judged["LastTimestamp"]);

    let [open] = &items(&view.get("/transactions")["transactions"]).to_vec()[..] else { panic!("not one is open") };
    let judged = &tools.transactions(&["describe", "--transactional-id", "<b>sound"])[0];
    for (ours, theirs) in [
        ("coordinator", "CoordinatorId"),
        ("transactionalId", "TransactionalId"),
        ("producerId", "ProducerId"),
        ("producerEpoch", "ProducerEpoch"),
        ("state", "TransactionState"),
        ("timeoutMillis", "TransactionTimeoutMs"),
    ] {
        assert_eq!(printed(&open[ours]), judged[theirs], "{ours}");
    }
    assert_eq!(millis(&open["startedAt"]), judged["CurrentTransactionStartTimeMs"]);
    assert_eq!(open["partitions"], json!({"ledger": [1, 2]}));
    let page = view.page_text("/transactions");
    assert!(page.contains("<b>sound") && page.contains("Abort…") && page.contains("60 min ago"), "{page}");

    for (partition, producer, offset, cause) in [
        (1, sound.producer_id, 0, "is not hanging"),
        (3, broken.producer_id, 0, "counts as hanging only after 900 s"),
        (0, broken.producer_id, 4, "has no open transaction at offset 4"),
        (9, broken.producer_id, 0, "There is no partition ledger-9"),
    ] {
        let refused = abort(cmak, "ledger", partition, producer, offset);
        assert!(refused.status == 400 && refused.text().contains(cause), "{refused:?}");
    }

    let form = format!("/transactions/abort?topic=ledger&partition=0&producerId={}&startOffset=3", broken.producer_id);
    assert!(view.page_text(&form).contains("Type ledger-0 to confirm"));
    let post = |typed| cmak.post_form(&format!("/clusters/main{form}"), &[("confirm", typed)]);
    assert!(post("ledger").text().contains("Must be exactly ledger-0"));
    assert!(kafka.read_keys("ledger", 1).len() == 3, "a read_committed consumer is stuck");
    assert!(post("ledger-0").text().contains("The transaction in ledger-0 is aborted.<"));
    assert_eq!(view.get("/transactions/stranded?show=hanging")["transactions"], json!([]));
    assert_eq!(tools.transactions(&["find-hanging", "--topic", "ledger"]).len(), 0);
    let keys = kafka.read_keys("ledger", 1);
    assert!(keys.len() == 6 && !keys.contains("broken"), "{keys:?}");
    let audit = cmak.get("/api/v1/audit?q=transaction.abort").json();
    assert_eq!(audit["records"][0]["before"]["transactionalId"], "broken", "{audit}");

    sound.commit();
    view.wait_for("the commit", "/transactions", |reply| reply["transactions"] == json!([]));
}
