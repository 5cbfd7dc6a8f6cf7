//! Charts and the timeline.

use sandbox::wait_until;

use crate::fake_cluster::FakeCluster;
use crate::server::Server;

const HISTORY: &str = "/clusters/local/history";
const MOVED: &str = "1 leader of topic orders moved from broker 3";

fn healthy() -> Server {
    Server::showing(FakeCluster::with_brokers(&[1, 2, 3]).topic("orders", "1:123:123 3:312:312").snapshot())
}

fn after_a_brokers_death() -> Server {
    let server = healthy();
    server.show(FakeCluster::with_brokers(&[1, 2]).topic("orders", "1:123:12 1:312:12").snapshot());
    wait_until("the events", || {
        let said = server.page(HISTORY).column("#events", "What");
        if said.iter().any(|text| text == MOVED) { Ok(()) } else { Err(said) }
    });
    server
}

#[test]
fn the_first_poll_gives_charts_with_ticks_and_a_line_for_each_broker() {
    let page = healthy().page(HISTORY);
    let leaders = "#broker-charts [data-key=Leaders]";
    assert_eq!(page.texts(&format!("{leaders} .legend li")), ["broker 1: 1", "broker 2: 0", "broker 3: 1"]);
    let size = "#history > .charts [data-key='On disk']";
    assert_eq!(page.texts(&format!("{size} .axes span")), ["6 MB", "4 MB", "2 MB", "0 B"]);
    assert_eq!(page.attributes(&format!("{size} g"), "data-values"), ["6.0 MB"]);
    assert!(!page.texts(&format!("{size} text")).is_empty());
    assert!(page.attributes(".chart .gap", "d").is_empty());
}

#[test]
fn events_are_marked_and_found_by_the_words_that_show() {
    let server = after_a_brokers_death();
    let page = server.page(&format!("{HISTORY}?q=moved+from+broker+3&range=6h&page=1"));
    assert_eq!(page.column("#events", "What"), [MOVED]);
    assert_eq!(page.attributes("#broker-charts [data-key=Leaders] .event.fault", "d").len(), 1);
    assert!(page.text("#broker-charts .chart-events").contains("Broker 3 left"));

    let kept = format!("{HISTORY}?q=moved+from+broker+3");
    assert_eq!(page.attributes(".ranges nav a", "href"), ["1h", "6h", "24h"].map(|it| format!("{kept}&range={it}")));
    assert_eq!(page.attributes("#history > .charts", "data-zoom"), [kept]);
    assert_eq!(page.attributes("#custom-range [name=q]", "value"), ["moved from broker 3"]);

    let found = server.json("/api/v1/clusters/local/timeline?q=moved+from");
    assert_eq!(found["events"][0]["summary"], MOVED);
    assert_eq!(found["events"][0].get("author"), Some(&serde_json::Value::Null));
}

#[test]
fn a_range_narrows_the_charts_and_the_timeline() {
    let server = after_a_brokers_death();
    let long_ago = server.page(&format!("{HISTORY}?from=2020-01-01T09:00&to=2020-01-01T10:00&zone=Asia/Tokyo"));
    assert_eq!(long_ago.text("#custom-range summary"), "2020-01-01 00:00:00 UTC to 2020-01-01 01:00:00 UTC");
    assert_eq!((long_ago.texts(".chart .plot").len(), long_ago.column("#events", "What").len()), (0, 0));

    let until_now = server.page(&format!("{HISTORY}?from=2020-01-01T00:00:00Z&to="));
    assert!(!until_now.texts(".chart .plot").is_empty() && until_now.text("#events").contains(MOVED));

    for query in ["from=soon", "to=2020-01-01T00:00", "from=2999-01-01T00:00", "from=2020-01-01T00:00&zone=Nowhere"] {
        assert_eq!(server.get(&format!("{HISTORY}?{query}")).status, 400, "{query}");
    }
}

#[test]
fn the_history_of_200_brokers_with_a_full_page_of_events_is_small() {
    let topic = "com.example.warehouse.inventory.stock-level-changes.v1";
    let cluster = |live: &[i32], layout: &str| FakeCluster::with_brokers(live).topic(topic, &layout.repeat(500));
    let brokers = Vec::from_iter(1..=200);
    let (whole, without_first) = (cluster(&brokers, "1:123:123 "), cluster(&brokers[1..], "2:123:23 "));
    let server = Server::showing(whole.snapshot());
    wait_until("a full page of events", || {
        server.show(without_first.snapshot());
        server.show(whole.snapshot());
        let events = server.page(HISTORY).column("#events", "What").len();
        if events == 25 { Ok(()) } else { Err(events) }
    });
    for page in [HISTORY, "/clusters/local/history?range=24h", "/clusters/local/brokers"] {
        let reply = server.get(page);
        assert!(reply.text().contains("the 6 highest and 2 lowest"), "{page}: {}", reply.text());
        assert!(reply.body.len() < 100_000, "{page}: {} bytes", reply.body.len());
    }
}
