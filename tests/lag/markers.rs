//! Effective lag on transactional topics.

use rdkafka::producer::{BaseProducer, Producer};
use sandbox::{NewTopic, PATIENCE};
use serde_json::json;

use crate::rig::{CMAK, KAFKA, api, cmak, create, producer, wait_for_group, write};
use crate::support::{Api, MAIN, items};

fn transactional(id: &str) -> BaseProducer {
    let producer = producer(&[("transactional.id", id)]);
    producer.init_transactions(PATIENCE).unwrap();
    producer
}

fn begin(producer: &BaseProducer, topic: &str, partitions: i32, count: usize, bytes: usize) {
    producer.begin_transaction().unwrap();
    (0..partitions).for_each(|partition| write(producer, (topic, partition), count, bytes, None));
}

#[test]
fn markers_and_aborted_records_count_in_kafkas_lag_but_not_in_the_effective_one() {
    KAFKA.create_topic(NewTopic::new("paid", 3, 1));
    let producer = transactional("payer");
    begin(&producer, "paid", 3, 5, 10);
    producer.commit_transaction(PATIENCE).unwrap();
    // As Java's consumer does, it commits the offset after the last record that it was given.
    KAFKA.commit("ledger", &[("paid", 0, 5), ("paid", 1, 5), ("paid", 2, 5)]);
    let caught_up = |lag| json!({"lag": lag, "effectiveLag": 0, "timeLagSeconds": 0.0, "status": "ok"});
    wait_for_group(&api(), "ledger", caught_up(3));

    // Their batches are larger than any but the last kind of probe asks for.
    begin(&producer, "paid", 3, 4, 20_000);
    producer.abort_transaction(PATIENCE).unwrap();
    let group = wait_for_group(&api(), "ledger", caught_up(18));
    let judged: Vec<_> = KAFKA.tools().offsets_of_group("ledger").iter().map(|row| json!(row.lag)).collect();
    assert_eq!(Vec::from_iter(items(&group["partitions"]).iter().map(|row| row["lag"].clone())), judged);
    assert!(CMAK.get("/clusters/main/consumers/ledger/type/KF").text().contains("without 18 offsets of markers"));

    KAFKA.commit("ledger", &[("paid", 0, 11), ("paid", 1, 11), ("paid", 2, 11)]);
    begin(&producer, "paid", 1, 2, 10);
    producer.commit_transaction(PATIENCE).unwrap();
    wait_for_group(&api(), "ledger", json!({"lag": 3, "effectiveLag": 2}));
}

#[test]
fn a_group_that_keeps_up_with_transactions_has_no_effective_lag_in_the_first_poll_after_one() {
    create("busy");
    let producer = transactional("busy");
    for round in 0..5 {
        begin(&producer, "busy", 1, 1, 10);
        producer.commit_transaction(PATIENCE).unwrap();
        KAFKA.commit("prompt", &[("busy", 0, 2 * round + 1)]);
        let is_short = |row: &serde_json::Value| row["committed"] == 2 * round + 1 && row["end"] == 2 * round + 2;
        let group = api().wait_for("/groups/prompt", |group| is_short(&group["partitions"][0]));
        // The first marker is what shows that the topic has transactions.
        assert!(round == 0 || group["effectiveLag"] == 0, "{group}");
        wait_for_group(&api(), "prompt", json!({"lag": 1, "effectiveLag": 0}));
    }
}

#[test]
fn a_consumer_behind_an_open_transaction_is_held() {
    create("held");
    KAFKA.produce("held", &[(0, 3)]);
    let producer = transactional("holder");
    begin(&producer, "held", 1, 10, 10);
    let member = KAFKA.member("waiting", &["held"]).property("isolation.level", "read_committed").join();
    let group = api().wait_for("/groups/waiting", |group| group["partitions"][0]["heldByTransaction"] == true);
    assert_eq!((&group["lag"], member.consumed()), (&json!(10), 3));

    producer.commit_transaction(PATIENCE).unwrap();
    let group = wait_for_group(&api(), "waiting", json!({"effectiveLag": 0, "status": "ok"}));
    assert_eq!((&group["partitions"][0]["heldByTransaction"], member.consumed()), (&json!(false), 13));
}

#[test]
fn where_records_may_not_be_read_the_effective_lag_is_unknown() {
    for topic in ["guarded", "open"] {
        create(topic);
        KAFKA.produce(topic, &[(0, 30)]);
        KAFKA.commit(topic, &[(topic, 0, 10)]);
    }
    for (principal, operation) in [("--allow-principal", "All"), ("--deny-principal", "Read")] {
        let acl = ["--add", principal, "User:ANONYMOUS", "--operation", operation, "--topic", "guarded"];
        KAFKA.tools().run("org.apache.kafka.tools.AclCommand", &acl);
    }
    let (reading, not_reading) = (cmak().start(), cmak().flag("cmak.lag.read-records", false).start());
    let unknown = json!({"lag": 20, "effectiveLag": null, "status": "stopped", "timeLagAtLeast": true});
    wait_for_group(&Api::cluster(&reading, MAIN), "open", json!({"effectiveLag": 20}));
    wait_for_group(&Api::cluster(&reading, MAIN), "guarded", unknown.clone());
    wait_for_group(&Api::cluster(&not_reading, MAIN), "open", unknown);
    Api::cluster(&reading, MAIN).wait_until_read();
}
