//! Where a read starts, how it goes on, what it finds, and what it downloads.

use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer};
use sandbox::{NewTopic, PATIENCE};
use serde_json::{Value, json};

use crate::html::Page;
use crate::rig::{RIG, assert_values, producer, read_all, texts, write};
use crate::support::{column, encode, items, pick, problem};

#[test]
fn pages_cover_every_record_once_in_the_order_of_time() {
    RIG.create("paged", NewTopic::new("paged", 4, 1).config("retention.ms", "-1"));
    let (api, producer, mut random) =
        (RIG.api(), producer(&RIG.kafka, &[("batch.num.messages", "7")]), fastrand::Rng::with_seed(5));
    let values: Vec<_> = (0..600).map(|number| number.to_string()).collect();
    for (time, value) in (1_700_000_000_000..).zip(&values) {
        let record = BaseRecord::<(), _>::to("paged").partition(random.i32(0..3)).payload(value).timestamp(time);
        producer.send(record).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
    for limit in [13, 1000] {
        assert_values(&api, "paged", &format!("limit={limit}"), &values);
    }

    let read = |query: &str| api.get(&format!("/topics/paged/messages?limit=3&{query}"));
    let from = |name: &str, reply: &Value, field: &str| read(&format!("{name}={}", reply[field].as_str().unwrap()));
    let middle = read("time=1700000000300");
    assert_eq!(column(&middle["messages"], "value"), json!(["300", "301", "302"]));
    assert_eq!(middle, read("time=2023-11-14T22:13:20.3Z"));
    let older = from("before", &middle, "older");
    assert_eq!(column(&older["messages"], "value"), json!(["299", "298", "297"]));
    assert_eq!(from("after", &older, "newer")["messages"], middle["messages"]);
    assert_eq!(column(&read("partition=1&offset=5")["messages"], "offset"), json!([5, 6, 7]));
    for beyond in ["partition=3", "offset=100000", "time=2030-01-01"] {
        assert_eq!(pick(&read(beyond), &["messages", "remaining"]), json!([[], 0]), "{beyond}");
    }

    let newest = read("");
    assert_eq!(from("tail", &newest, "newer")["messages"], json!([]));
    write(&producer, "paged", 3, ["a", "b", "c", "d", "e"].map(|value| ("", value)));
    let tailed = from("tail", &newest, "newer");
    assert_eq!(json!([column(&tailed["messages"], "value"), tailed["remaining"]]), json!([["e", "d", "c"], 2]));
    assert_eq!(from("tail", &tailed, "newer")["messages"], json!([]));

    for (query, cause) in [
        ("partition=9", "no partition 9"),
        ("partition=x", "partition must be"),
        ("limit=1001", "limit must be"),
        ("offset=1&time=1", "not both"),
        ("after=x", "after must be"),
        ("valueFormat=avro", "one of auto, text"),
        ("until=2026-01-31", "until: there is no such parameter"),
        ("field=a=1&field=b=2", "field: it is given twice"),
        ("field=amount%3E100", "field compares only with one ="),
        ("field=$.id=1", "field takes a path of names"),
    ] {
        let reply = api.try_get(&format!("/topics/paged/messages?{query}"));
        assert!(reply.status == 400 && reply.text().contains(cause), "{query}: {reply:?}");
        // The form names a wrong field by its label, or after the cause if it does not draw the field.
        let on_form = match query {
            "partition=x" => "Partitions: It must be",
            "after=x" => "It must be as an earlier reply gave it (field after)",
            "field=amount%3E100" => "JSON field: It compares only with one =",
            "field=$.id=1" => "JSON field: It takes a path of names",
            _ => cause,
        };
        let pages = [("messages", on_form), ("messages/export", cause)];
        for (page, words) in pages.into_iter().filter(|_| query != "limit=1001") {
            let shown = Page::get(&RIG.cmak, &format!("/clusters/main/topics/paged/{page}?{query}")).text("main");
            assert!(shown.contains(words), "{page}?{query}: {shown}");
        }
    }
    problem(&api.try_get("/topics/never-made/messages"), 404, "unknown-topic");
    let refused = Page::get(&RIG.cmak, "/clusters/main/topics/paged/messages?offset=x&value=kept");
    assert_eq!(refused.failed(400, "From the offset: It must be").attributes("#value", "value"), ["kept"]);
}

#[test]
fn filters_and_downloads_keep_what_was_written() {
    RIG.create("found", NewTopic::new("found", 1, 1));
    let (api, producer) = (RIG.api(), producer(&RIG.kafka, &[]));
    let json = r#"{"id":9223372036854775807,"note":"<b>\"a,b\"</b>"}"#;
    let header = |all: OwnedHeaders, value: Option<&str>| all.insert(Header { key: "trace", value });
    let headers = [Some("one"), None, Some("two")].into_iter().fold(OwnedHeaders::new(), header);
    producer.send(BaseRecord::to("found").key("=1+1").payload(json).headers(headers)).unwrap();
    producer.send(BaseRecord::<_, str>::to("found").key("gone")).unwrap();
    write(&producer, "found", 0, [(&b"\xff"[..], &b"\0\0\0\0\x07x"[..]), (b"", b"")]);
    write(
        &producer,
        "found",
        0,
        (0..25_000).map(|number| (format!("filler-{number}"), r#"{"id":9223372036854775806}"#)),
    );

    let first = api.get("/topics/found/messages?offset=0&limit=4");
    let fields = ["key", "keyEncoding", "value", "valueEncoding"];
    let expected = [
        json!(["=1+1", "text", json, "json"]),
        json!(["gone", "text", null, null]),
        json!(["ff", "hex", "000000000778", "hex"]),
        json!(["", "text", "", "text"]),
    ];
    assert_eq!(Vec::from_iter(items(&first["messages"]).iter().map(|message| pick(message, &fields))), expected);
    assert_eq!(column(&first["messages"][0]["headers"], "value"), json!(["one", null, "two"]));
    assert!(first["messages"][2]["valueError"].as_str().unwrap().contains("schema 7"));
    assert_eq!(api.get("/topics/found/messages?offset=2&limit=1&keyFormat=base64")["messages"][0]["key"], "/w==");
    for filter in ["field=id=9223372036854775807", "header=trace=TWO", &format!("value={}", encode("<b>")), "key=%3D1"]
    {
        assert_eq!(texts(&read_all(&api, "found", filter), "value"), [json], "{filter}");
    }
    assert_eq!(api.get("/topics/found/messages?offset=0&field=id&limit=2")["undecoded"], 1);
    let page = Page::get(&RIG.cmak, "/clusters/main/topics/found/messages?offset=0&limit=1");
    assert!(page.text("pre").contains("\"id\": 9223372036854775807") && page.texts("td b").is_empty());

    let download = |query: &str| RIG.cmak.get(&format!("/clusters/main/topics/found/messages/export?{query}"));
    let lines: Vec<Value> =
        download("from=oldest").text().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().map(|line| line["offset"].as_i64().unwrap()).eq(0..25_004));
    assert_eq!(lines[..4], *items(&first["messages"]));
    let csv = download("format=csv&offset=0&limit=2");
    let rows: Vec<_> = csv::Reader::from_reader(csv.text().as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), &rows[0][3], &rows[0][5]), (2, "'=1+1", json));
}

#[test]
fn records_larger_than_a_partitions_share_of_memory_come_whole() {
    RIG.create("large", NewTopic::new("large", 20, 1));
    let values = ["a", "b", "c"].map(|letter| letter.repeat(2_500_000));
    write(
        &producer(&RIG.kafka, &[("message.max.bytes", "10000000")]),
        "large",
        7,
        values.iter().map(|value| ("", value)),
    );
    assert_eq!(items(&RIG.api().get("/topics/large/messages")["messages"]).len(), 2, "a page ends beyond 4 MiB");
    let read = |query| texts(&read_all(&RIG.api(), "large", query), "value");
    assert!(read("from=oldest") == values && read("").iter().eq(values.iter().rev()));
    assert!(RIG.cmak.get("/clusters/main/topics/large/messages").text().len() < 100_000);
}
