//! What the pages show of a real cluster.

use sandbox::NewTopic;

use crate::html::Page;
use crate::support::{KRAFT, Shared, ZOOKEEPER, cmak, on_both};

on_both!(a_topic_its_broker_and_its_group_show_the_same_numbers);

fn a_topic_its_broker_and_its_group_show_the_same_numbers(shared: &Shared) {
    let Shared { kafka, cmak, .. } = shared;
    kafka.create_topic(NewTopic::assigned("page-skewed", &[&[2, 3], &[2, 3], &[2, 3], &[2, 3], &[2, 1]]));
    kafka.produce("page-skewed", &[(0, 1500), (1, 7)]);
    kafka.commit("page-reader", &[("page-skewed", 0, 100), ("page-skewed", 1, i64::MAX)]);

    let topic = Page::wait_for(cmak, "/clusters/main/topics/page-skewed", |page| {
        page.column("#most-lag", "Lag") == ["commit beyond the end 1,400"]
    });
    let figures = ["Sum of end offsets", "Spread", "Skew", "Leader skew", "Under-replicated", "Preferred leaders"]
        .map(|label| topic.fact(label));
    assert_eq!(figures, ["1,507", "100%", "33%", "33%", "0%", "100%"]);
    assert_eq!(topic.texts("#figures .note")[1], "Brokers that hold more replicas than an even split: 1 of 3.");
    let partitions = Page::get(cmak, "/clusters/main/topics/page-skewed?view=partitions");
    assert_eq!(partitions.column("#partition-list", "Replicas"), ["2 3", "2 3", "2 3", "2 3", "2 1"]);
    assert_eq!(partitions.column("#partition-list", "End offset"), ["1,500", "7", "0", "0", "0"]);
    assert_eq!(topic.column("#broker-list", "Broker"), ["1", "2 skewed leader-skewed", "3"]);
    assert!(topic.text("#age").starts_with("Updated "));

    let broker_tab = |query: &str| Page::get(cmak, &format!("/clusters/main/brokers/2?view={query}"));
    assert_eq!(broker_tab("topics&q=page-skewed").column("#topic-list", "Leaders"), ["5"]);
    let broker = broker_tab("overview");
    assert_eq!(broker.fact("Rack"), "b");
    assert!(broker.fact("Listeners").contains(&format!("OUTSIDE://{} (PLAINTEXT)", kafka.address_on(2, "OUTSIDE"))));
    assert_eq!(broker_tab("log-dirs").column("#content", "Path"), kafka.log_dirs(2));

    let group = Page::get(cmak, &format!("{}?view=partitions", topic.attributes("#most-lag td a", "href")[0]));
    assert_eq!(group.text("h1"), "page-reader on page-skewed");
    assert_eq!(group.column("#partition-list", "Committed")[..3], ["100", "9,223,372,036,854,775,807", "none"]);
    assert_eq!(
        group.column("#partition-list", "Lag")[..3],
        ["1,400", "9,223,372,036,854,775,800 beyond the end", "no commit"]
    );

    let overview = Page::get(cmak, "/clusters/main");
    assert_eq!(overview.fact("Mode"), if shared.is_kraft { "KRaft" } else { "ZooKeeper" });
    let beyond_end = overview.attributes("#problems a[href$=beyond-end]", "href");
    assert!(Page::get(cmak, &beyond_end[0]).column("main", "Group").contains(&"page-reader".to_owned()));
    kafka.delete_group("page-reader");
}

#[test]
fn search_sort_and_page_travel_in_the_url() {
    let Shared { kafka, cmak, .. } = &*KRAFT;
    kafka.create_topics(
        [("page-list-a", 2), ("page-list-b", 3), ("page-list-c", 1)]
            .map(|(name, partitions)| NewTopic::new(name, partitions, 1)),
    );
    let follow = |page: &Page, selector| {
        Page::get(cmak, &format!("/clusters/main/topics{}", page.attributes(selector, "href")[0]))
    };
    let first = Page::wait_for(cmak, "/clusters/main/topics?q=PAGE-list&size=2", |page| {
        page.text(".summary").starts_with("3 of")
    });
    assert_eq!(first.column("main", "Topic"), ["page-list-a", "page-list-b"]);
    let sorted = follow(&first, "th:nth-child(2) a");
    assert_eq!(sorted.column("main", "Topic"), ["page-list-b", "page-list-a"]);
    assert_eq!(follow(&sorted, "a[rel=next]").column("main", "Topic"), ["page-list-c"]);
    assert_eq!(
        Page::get(cmak, "/clusters/main/topics?q=page-list&size=2&page=99&sort=gone").column("main", "Topic"),
        ["page-list-c"]
    );
    assert_eq!(Page::get(cmak, "/clusters/main/topics?q=%3Cb%3E").text(".empty"), "No topic matches.");
}

#[test]
fn topics_named_like_forms_have_pages() {
    let Shared { kafka, cmak, .. } = &*ZOOKEEPER;
    for name in ["create", "delete", "addPartitions"] {
        kafka.create_topic(NewTopic::new(name, 1, 1));
        let link = format!("tr[data-key={name}] a");
        let list =
            Page::wait_for(cmak, &format!("/clusters/main/topics?q={name}"), |page| !page.texts(&link).is_empty());
        assert_eq!(Page::get(cmak, &list.attributes(&link, "href")[0]).text("h1"), name);
    }
}

#[test]
fn what_is_missing_is_answered_as_cmak_answers_it() {
    let get = |path| Page::get(&KRAFT.cmak, path);
    get("/clusters/nope/topics").failed(200, "Unknown cluster : nope");
    get("/clusters/main/brokers/77").failed(200, "Broker not found 77");
    get("/clusters/main/brokers/x").failed(400, "whole number");
    get("/clusters/main/consumers/nobody/type/kf").failed(200, "Group not found");
    get("/clusters/main/consumers/nobody/type/XX").failed(200, "Unknown consumer type : XX");
    get("/clusters/main/topics/%3Cscript%3E").failed(200, "Topic not found <script>");
    get("/updateCluster").failed(400, "Missing parameter: c");
    for path in ["/nope", "/clusters", "/clusters/main/nope/"] {
        get(path).failed(404, "no such page");
    }
    let slashed = KRAFT.cmak.get("/clusters/main/topics/");
    assert_eq!((slashed.status, slashed.header("location")), (308, Some("/clusters/main/topics")));
    assert_eq!(KRAFT.cmak.get("/").header("x-frame-options"), Some("SAMEORIGIN"));
}

#[test]
fn without_consumer_polling_one_group_is_read_on_request() {
    let kafka = &KRAFT.kafka;
    kafka.create_topic(NewTopic::new("page-unpolled", 1, 1));
    kafka.produce("page-unpolled", &[(0, 5)]);
    kafka.commit("page-unpolled", &[("page-unpolled", 0, 2)]);
    let cmak = cmak()
        .flag("cmak.clusters.c.bootstrap-servers", kafka.bootstrap_servers())
        .flag("cmak.clusters.c.poll-consumers", false)
        .start();
    let group = Page::wait_for(&cmak, "/clusters/c/consumer?id=page-unpolled", |page| page.fact("Lag") == "3");
    assert!(group.attributes("body", "data-live").is_empty());
    assert!(Page::get(&cmak, "/clusters/c/consumers").text("main").contains("Consumer polling is off"));
}
