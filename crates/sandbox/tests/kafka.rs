//! The sandbox's clients and Kafka's own tools, checked against each other on real clusters.

use std::collections::BTreeMap;
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use sandbox::tools::Entity;
use sandbox::{Cluster, IPV6_LISTENER, KAFKA_3, KAFKA_4, LargeCluster, NewTopic, SmallDisk, wait_for_equal};

const ODD_GROUPS: [&str; 4] = ["", "a b/#%?", "plain", "заказы 🚚"];

#[test]
fn kafka_4_with_kraft() {
    let builder = Cluster::kraft(KAFKA_4).brokers(2).racks(&["a", "b"]).log_dirs(2);
    let cluster = builder.named_listener("OUTSIDE").start();
    TcpStream::connect(cluster.address_on(2, "OUTSIDE")).unwrap();
    check_quorum(&cluster, "4.4-");
    check_topics(&cluster);
    check_groups(&cluster);

    let member = cluster.member("modern", &["orders"]).kip_848().join();
    wait_for_equal("the records read", 12, || member.consumed());
    assert_eq!(cluster.tools().group_states()["modern"].assignor.as_deref(), Some("uniform"));
    drop(member);
    check_faults(&cluster);
}

#[test]
#[ignore = "slow, and only the demo adds brokers"]
fn an_added_broker_writes_to_its_small_disk() {
    let disk = Arc::new(SmallDisk::try_mount(16).unwrap());
    let cluster = Cluster::kraft(KAFKA_4).spare_brokers(1).small_disk(2, disk.clone()).start();
    assert_eq!(cluster.broker_ids(), [1]);
    assert_eq!([cluster.add_broker(), cluster.add_broker()], [Some(2), None]);
    cluster.wait_until_settled();

    // Each of the two log dirs gets one partition.
    cluster.create_topic(NewTopic::assigned("large", &[&[2], &[2]]));
    assert_eq!(cluster.topic_names(), ["large"]);
    let producer = cluster.producer();
    (0..160).for_each(|number| producer.send("large", Some(number % 2), b"key", &[0; 100 << 10]));
    producer.flush();
    assert!((48..55).contains(&disk.used_percent()), "{}", disk.used_percent());
}

#[test]
#[ignore = "slow, and the product's tests run this mode too"]
fn kafka_3_with_zookeeper() {
    let builder = Cluster::zookeeper(KAFKA_3).brokers(2).racks(&["a", "b"]).log_dirs(2);
    let cluster = builder.chroot("/kafka/test").ipv6_listener().start();
    assert!(cluster.zk_hosts().ends_with("/kafka/test"));
    TcpStream::connect(cluster.address_on(2, IPV6_LISTENER)).unwrap();
    check_topics(&cluster);
    check_groups(&cluster);
    check_faults(&cluster);
}

#[test]
#[ignore = "slow"]
fn a_lone_kafka_3_broker_with_kraft() {
    let cluster = Cluster::kraft(KAFKA_3).start();
    check_quorum(&cluster, "3.9-");
    cluster.create_topic(NewTopic::new("orders", 1, 1));
    cluster.produce("orders", &[(0, 3)]);
    cluster.restart(1);
    assert_eq!(cluster.tools().end_offsets()[&("orders".to_owned(), 0)], 3);
}

#[test]
#[ignore = "slow"]
fn the_large_cluster_at_a_twentieth_of_its_size() {
    let large = LargeCluster::start(0.05);
    assert_eq!((large.topics.len(), large.groups.len(), large.partition_count()), (200, 100, 2000));
    let offsets = large.cluster.tools().group_offsets();
    assert_eq!(offsets.len(), 2000);
    assert!(offsets.iter().all(|row| (row.committed, row.end) == (Some(0), Some(1))), "{offsets:?}");

    // A partition takes 26 bytes of metadata, 20 of commits and 27 of end offsets.
    let floor = large.floor();
    println!("{floor:?}");
    assert!(floor.bytes > 2000 * (26 + 20 + 27), "{floor:?}");
}

#[test]
#[should_panic(expected = "Invalid value many for configuration num.io.threads")]
fn a_failed_start_shows_the_cause() {
    Cluster::zookeeper(KAFKA_3).property("num.io.threads", "many").start();
}

fn check_quorum(cluster: &Cluster, metadata_version: &str) {
    let quorum = cluster.tools().quorum();
    assert_eq!(quorum.cluster_id, cluster.id());
    assert_eq!((quorum.leader, quorum.voters), (cluster.kraft_controller(), vec![cluster.kraft_controller()]));
    let features = cluster.tools().features();
    assert!(features["metadata.version"].starts_with(metadata_version), "{features:?}");
}

fn check_topics(cluster: &Cluster) {
    let tools = cluster.tools();
    cluster.create_topic(NewTopic::assigned("orders", &[&[1, 2], &[2, 1]]).config("retention.ms", "3600000"));
    cluster.create_topic(NewTopic::new("gone", 1, 1));
    cluster.delete_topic("gone");
    tools.create_topic("lone", &[&[2]]);
    cluster.produce("orders", &[(0, 5), (1, 7)]);

    assert_eq!(tools.list_topics(), ["lone", "orders"]);
    let second = &tools.describe_topics()["orders"].partitions[1];
    assert_eq!((second.leader, &second.replicas, &second.isr), (Some(2), &vec![2, 1], &vec![2, 1]));
    assert_eq!(tools.end_offsets().into_values().collect::<Vec<_>>(), [0, 5, 7]);

    let dirs = tools.log_dirs();
    let paths: Vec<&str> = dirs.iter().map(|dir| dir.path.as_str()).collect();
    assert_eq!(paths, [cluster.log_dirs(1), cluster.log_dirs(2)].concat());
    assert_eq!(dirs.iter().flat_map(|dir| &dir.replicas).filter(|replica| replica.bytes > 0).count(), 4);

    let orders = Entity::Topic("orders");
    tools.alter_configs(orders, &[("cleanup.policy", "compact,delete")], &["retention.ms"]);
    let expected = BTreeMap::from([("cleanup.policy".to_owned(), "compact,delete".to_owned())]);
    wait_for_equal("the topic's configs", expected, || tools.configs(orders));
    let rack = &tools.all_configs(Entity::Broker(2))["broker.rack"];
    assert_eq!((rack.value.as_deref(), rack.source.as_deref()), (Some("b"), Some("STATIC_BROKER_CONFIG")));
}

fn check_groups(cluster: &Cluster) {
    let tools = cluster.tools();
    for group in ODD_GROUPS {
        cluster.commit(group, &[("orders", 1, 3)]);
    }
    assert_eq!(tools.list_groups(), ODD_GROUPS);
    cluster.delete_group("");
    let offsets = tools.group_offsets();
    let rows: Vec<_> = offsets.iter().map(|row| (row.group.as_str(), row.committed, row.end, row.lag)).collect();
    assert_eq!(rows, Vec::from_iter(ODD_GROUPS[1..].iter().map(|&group| (group, Some(3), Some(7), Some(4)))));

    tools.delete_group("заказы 🚚");
    let member = cluster.member("live", &["orders"]).client_id("reader").slow(Duration::from_secs(200)).join();
    assert_eq!(member.partitions().len(), 2);
    wait_for_equal("the records read", 1, || member.consumed());
    let owners: Vec<_> = tools.offsets_of_group("live").into_iter().map(|row| row.client_id.unwrap()).collect();
    assert_eq!(owners, ["reader", "reader"]);

    let states = tools.group_states();
    let rows: Vec<_> = states.iter().map(|(id, group)| (id.as_str(), group.state.as_str(), group.members)).collect();
    assert_eq!(rows, [("a b/#%?", "Empty", 0), ("live", "Stable", 1), ("plain", "Empty", 0)]);
    assert_eq!(states["live"].coordinator, cluster.coordinator("live"));
}

fn check_faults(cluster: &Cluster) {
    let tools = cluster.tools();
    cluster.kill(2);
    cluster.wait_until_settled();
    let topics = tools.describe_topics();
    assert_eq!(topics["lone"].partitions[0].leader, None);
    assert_eq!(topics["orders"].partitions[1].isr, [1]);

    cluster.restart(2);
    wait_for_equal("the replicas in sync", 2, || tools.describe_topic("orders").partitions[1].isr.len());

    cluster.freeze(2);
    assert_eq!(cluster.live_broker_ids(), [1]);
    cluster.wait_until_settled();
    cluster.thaw(2);
    cluster.wait_until_settled();

    let producer = cluster.producer();
    (0..50).for_each(|_| producer.send("lone", Some(0), b"key", &[0; 100_000]));
    producer.flush();
    tools.start_reassignment(&[("lone", 0, &[1])], 1000);
    let moving = &tools.describe_topic("lone").partitions[0];
    assert_eq!((&moving.adding, &moving.removing), (&vec![1], &vec![2]));
}
