//! Pages stay small for a topic or a group that is very large.

use crate::fake_cluster::FakeCluster;
use crate::server::Server;

const MAX_PAGE_BYTES: usize = 100_000;

#[test]
fn a_topic_of_5000_partitions_and_a_group_on_1000_topics_have_small_pages() {
    let wide = FakeCluster::with_brokers(&[1, 2, 3]).topic("wide", &"1:123:123 ".repeat(5000));
    let with_topic = |kafka: FakeCluster, name: String| kafka.topic(&name, "2:231:231").group("billing", &name, &[40]);
    let kafka = (0..1000).map(|number| format!("topic-{number:04}")).fold(wide, with_topic);
    let server = Server::showing(kafka.group("billing", "wide", &[40; 5000]).snapshot());
    let topic = ["", "?view=partitions", "?view=groups", "?view=config"].map(|view| format!("topics/wide{view}"));
    let group = ["", "?view=topics", "?view=partitions", "?view=members"]
        .map(|view| format!("consumers/billing/type/KF{view}"));
    for path in topic.iter().chain(&group) {
        let reply = server.get(&format!("/clusters/local/{path}"));
        println!("{path}: {} bytes", reply.body.len());
        assert!(reply.status == 200 && reply.body.len() < MAX_PAGE_BYTES, "{path}: {} bytes", reply.body.len());
    }
}
