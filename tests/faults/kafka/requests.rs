//! What a poll costs the brokers.

use std::collections::BTreeMap;

use sandbox::{Cmak, Member, NewTopic, PROXIED_LISTENER};

use super::scene::{SINGLE, Scene};
use crate::view::View;

const MORE: usize = 40;

/// This ends the scene's own cmak, whose requests would be counted too.
pub fn do_not_grow_with_topics_or_groups(scene: &Scene) {
    let kafka = &scene.kafka;
    scene.cmak.kill();
    // Every broker gets work of every kind from the start, since one that has none is not asked.
    kafka.create_topics((1..=3).map(|broker| NewTopic::assigned(&format!("on-{broker}"), &[&[broker]])));
    let mut members = live_groups(scene, "few");
    for id in scene.group_for_each_broker("few-idle") {
        kafka.commit(&id, &[(SINGLE, 0, 1)]);
    }
    let (few, counts_before) = poll_once(scene);

    kafka.create_topics((0..MORE).map(|number| NewTopic::new(&format!("more-{number}"), 2, 1)));
    for name in (0..MORE).map(|number| format!("more-{number}")) {
        kafka.commit(&name, &[(&name, 0, 0), (&name, 1, 0)]);
    }
    members.extend(live_groups(scene, "many"));
    let (many, counts_after) = poll_once(scene);

    assert!(counts_after.iter().zip(counts_before).all(|(&after, before)| after >= before + MORE as u64));
    assert_eq!(many, few);
    for request in ["ListGroups", "DescribeLogDirs"] {
        assert_eq!(many[request], 3, "{many:?}");
    }
    assert_eq!(many["ListOffsets"], 6, "one for the ends and one for the starts: {many:?}");
    assert!(many["OffsetFetch"] <= 3 && many["DescribeGroups"] <= 3, "{many:?}");
    assert_eq!(many.contains_key("ConsumerGroupDescribe"), !scene.has_zookeeper);
    assert!(!many.contains_key("FindCoordinator"));
}

fn live_groups(scene: &Scene, prefix: &str) -> Vec<Member> {
    let member = |id: &String| scene.kafka.member(id, &[SINGLE]);
    let mut members: Vec<_> = scene.group_for_each_broker(prefix).iter().map(|id| member(id).join()).collect();
    if !scene.has_zookeeper {
        members
            .extend(scene.group_for_each_broker(&format!("{prefix}-848")).iter().map(|id| member(id).kip_848().join()));
    }
    members
}

/// The requests with which a new cmak reads every source once, and the numbers of topics and groups that it finds.
fn poll_once(scene: &Scene) -> (BTreeMap<String, usize>, [u64; 2]) {
    scene.kafka.take_request_counts();
    let mut setup = Cmak::builder(env!("CARGO_BIN_EXE_cmak"))
        .flag("cmak.clusters.once.bootstrap-servers", scene.kafka.address_on(1, PROXIED_LISTENER));
    for source in ["metadata", "lag", "configs", "log-dirs", "transactions"] {
        setup = setup.flag(&format!("cmak.poll.{source}"), "24h");
    }
    let cmak = setup.start();
    let view = View { cmak: &cmak, name: "once" };
    view.wait_until_healthy();
    let cluster = view.get("");

    let mut requests = scene.kafka.take_request_counts();
    // Each connection starts with one, and how many are opened depends on which polls run side by side.
    assert!(requests.remove("ApiVersions").is_some_and(|count| count < MORE));
    // A look at the logs takes a few steps, each one request to a broker.
    assert!(requests.remove("Fetch").is_some_and(|count| count <= 3 * 8));
    (requests, ["topicCount", "groupCount"].map(|count| cluster[count].as_u64().expect("the count is known")))
}
