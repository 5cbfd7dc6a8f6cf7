//! An operator follows a network probe's flow records in Chromium.

use rdkafka::producer::{BaseRecord, Producer};
use sandbox::{PATIENCE, wait_until};
use serde_json::{Value, json};

use crate::chromium::Browser;
use crate::rig::{RIG, producer, write};
use crate::support::items;

const TOPIC: &str = "topicFlows";

#[test]
fn flows_are_tailed_and_searched() {
    let browser = Browser::start();
    RIG.api().wait_until_read();
    browser.open(&format!("{}/clusters/main/createTopic", RIG.cmak.origin()));
    for (field, text) in [("#topic", TOPIC), ("#partitions", "3"), ("#replication", "2")] {
        browser.fill(field, text);
    }
    browser.click("Create topic");
    browser.click("Go to the topic");

    let ca = RIG.authority.pem().display().to_string();
    let probes = [("0", "gzip"), ("1", "snappy"), ("all", "lz4")].map(|(acks, codec)| {
        let tls = [
            ("security.protocol", "ssl"),
            ("ssl.ca.location", &*ca),
            ("bootstrap.servers", RIG.kafka.address_on(1, "TLS")),
        ];
        producer(&RIG.kafka, &[&tls[..], &[("acks", acks), ("compression.codec", codec)]].concat())
    });
    let flow =
        |source: &str| json!({"IPV4_SRC_ADDR": source, "IPV4_DST_ADDR": "192.0.2.7", "IN_BYTES": u64::MAX}).to_string();
    let export = |source: &str| {
        for probe in &probes {
            probe.send(BaseRecord::<(), _>::to(TOPIC).payload(&flow(source))).unwrap();
            probe.flush(PATIENCE).unwrap();
        }
    };
    export("192.0.2.1");
    wait_until("the rate to rise", || {
        export("192.0.2.2");
        let rate = "return [...document.querySelectorAll('.stats dt')].find(e => /messages|rate/i.test(e.textContent))?.nextElementSibling.textContent";
        let shown = browser.run(rate, Value::Null);
        shown.as_str().is_some_and(|text| text.contains(|c| ('1'..='9').contains(&c))).then_some(()).ok_or(shown)
    });

    let wait_for_sources = |expected: &[&str]| {
        wait_until("the rows", || {
            let script = "return [...document.querySelectorAll('#rows summary')].map(e => JSON.parse(e.textContent).IPV4_SRC_ADDR)";
            let shown = browser.run(script, Value::Null);
            (items(&shown) == expected).then_some(()).ok_or(shown)
        });
    };
    let press = |id: &str| browser.run("document.getElementById(arguments[0]).click()", json!(id));
    browser.click("Messages");
    browser.wait_for_text("18446744073709551615");
    browser.fill("#field", "IPV4_SRC_ADDR=192.0.2.7");
    browser.click("Show");
    browser.wait_for_text("No record matches.");
    press("tail");
    ["192.0.2.3", "192.0.2.7"].into_iter().for_each(export);
    wait_for_sources(&["192.0.2.7"; 3]);
    browser.wait_for_text("Live: 3 new");
    press("stop");
    browser.wait_for_text("(stopped)");

    let filler = flow("192.0.2.9");
    let path = format!("/topics/{TOPIC}/messages?field=IPV4_SRC_ADDR=192.0.2.1");
    wait_until("a search that takes several requests", || {
        write(&probes[2], TOPIC, 0, (0..100_000).map(|_| ("", &filler)));
        let reply = RIG.api().get(&path);
        (reply["remaining"].as_u64() > reply["scanned"].as_u64().map(|scanned| 3 * scanned))
            .then_some(())
            .ok_or(reply["scanned"].clone())
    });
    browser.fill("#field", "IPV4_SRC_ADDR=192.0.2.1");
    browser.click("Show");
    press("stop");
    browser.wait_for_text("offsets are left (stopped)");
    press("resume");
    wait_for_sources(&["192.0.2.1"; 3]);
    browser.wait_for_text("that is all");
    browser.finish();
}
