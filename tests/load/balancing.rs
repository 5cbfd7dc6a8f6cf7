//! `balance-load` on a cluster that is being written, judged by where Kafka then has the replicas.

use sandbox::{Cluster, JmxPort, KAFKA_4, NewTopic};
use serde_json::{Value, json};

use crate::support::{Api, column, items, problem};
use crate::traffic::{cmak, while_writing};

const PARTITIONS: i32 = 12;

#[test]
fn a_hot_broker_is_mended_and_a_new_one_is_filled() {
    mend_and_fill(&[]);
}

#[test]
#[ignore = "the same story as without JMX"]
fn so_it_is_with_jmx() {
    mend_and_fill(&[(); 4].map(|()| JmxPort::plain()));
}

fn mend_and_fill(jmx: &[JmxPort]) {
    let builder = Cluster::kraft(KAFKA_4).brokers(3).spare_brokers(1);
    let kafka = (1..).zip(jmx).fold(builder, |builder, (id, port)| builder.jmx(id, &[port])).start();
    kafka.create_topic(
        NewTopic::assigned("busy", &[&[1, 2, 3][..]; PARTITIONS as usize]).config("min.insync.replicas", "2"),
    );
    let partitions: Vec<_> = (0..PARTITIONS).map(|partition| ("busy", partition)).collect();
    let states = || (0..PARTITIONS).map(|partition| kafka.partition_state("busy", partition)).collect::<Vec<_>>();
    let led_by = |id| states().iter().filter(|state| state.leader == Some(id)).count();
    let held_by = |id| states().iter().filter(|state| state.replicas.contains(&id)).count();

    while_writing(&kafka, &partitions, |_| {
        let cmak = cmak(&kafka, jmx);
        let api = Api::cluster(&cmak, "c");
        let draft = || api.send("POST", "/plans", json!({"goal": "balance-load"}));
        let run = |plan: &Value| {
            api.send("POST", &format!("/plans/{}/run", plan["id"]), json!({}));
            api.wait_for(&format!("/plans/{}", plan["id"]), |plan| plan["state"] == "done");
        };
        let wait_for_steady_rates = || {
            api.wait_for("/partitions?q=busy", |list| {
                let rates: Vec<_> =
                    items(&list["partitions"]).iter().filter_map(|row| row["bytesInPerSecond"].as_f64()).collect();
                let is_as_asked = items(&list["partitions"]).iter().all(|row| row["fromJmx"] == !jmx.is_empty());
                is_as_asked
                    && rates.len() == PARTITIONS as usize
                    && rates.iter().all(|&rate| rate > 50_000.0 && (rate / rates[0] - 1.0).abs() < 0.02)
            })
        };

        let hot = api.wait_for("/findings/hot-broker", |reply| !items(&reply["findings"]).is_empty());
        assert!(hot["findings"][0]["detail"].as_str().unwrap().starts_with("300% of its share of bytes out"), "{hot}");
        wait_for_steady_rates();
        api.send("POST", "/pins", json!({"topic": "busy", "partition": 0}));
        let plan = draft();
        assert_eq!(
            (&plan["moves"], &plan["bytes"], &plan["leaderChanges"]),
            (&json!(0), &json!(0), &json!(8)),
            "{plan}"
        );
        let sent = &plan["brokers"][0]["bytesOutPerSecond"];
        assert!(sent["before"].as_f64().unwrap() > 2.8 * sent["after"].as_f64().unwrap(), "{plan}");
        run(&plan);
        assert_eq!([1, 2, 3].map(led_by), [4, 4, 4]);
        api.wait_for("/findings/hot-broker", |reply| items(&reply["findings"]).is_empty());
        wait_for_steady_rates();
        assert_eq!(draft()["leaderChanges"], 0);

        let back = api.send("POST", &format!("/plans/{}/rollback", plan["id"]), json!({}));
        assert!(back["warnings"].to_string().contains("makes bytes out less even"), "{back}");
        let by_hand = json!({"assignment": {"version": 1, "partitions": [{"topic": "busy", "partition": 0, "replicas": [2, 1, 3]}]}});
        let refusal = api.try_send("POST", "/plans", by_hand);
        assert!(problem(&refusal, 400, "rejected").contains("pinned: busy-0"));

        assert_eq!(kafka.add_broker(), Some(4));
        api.wait_for("/brokers", |list| column(&list["brokers"], "live") == json!([true, true, true, true]));
        wait_for_steady_rates();
        let plan = draft();
        assert_eq!(plan["moves"], 9, "{plan}");
        run(&plan);
        assert_eq!(([1, 2, 3, 4].map(held_by), [1, 2, 3, 4].map(led_by)), ([9; 4], [3; 4]));
        assert_eq!(states()[0].replicas, [1, 2, 3], "it is pinned");
    });
}
