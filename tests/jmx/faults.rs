//! JMX ports that are dead, or are something else.

use std::io::{self, Read, Write};

use sandbox::{Port, Server};
use serde_json::json;

use crate::html::Page;
use crate::scene::{self, SCENE, fails, with_jmx};
use crate::support::{Api, items, pick};

/// Accepts connections and never says anything.
pub fn silent() -> Server {
    Server::start(|mut stream| io::copy(&mut stream, &mut io::sink()).map(drop))
}

pub fn port_in(address: &str) -> u16 {
    address.rsplit_once(':').and_then(|(_, port)| port.parse().ok()).expect("an address ends in a port")
}

#[test]
fn a_failure_is_unknown_with_its_cause() {
    let (closed, silent) = (Port::reserve(), silent());
    // It greets as a registry does, and then claims to send a text of many exabytes.
    let boasting = Server::start(|mut stream| {
        stream.read_exact(&mut [0; 7])?;
        stream.write_all(&[&b"N\0\0\0\0\0\0Q\xac\xed\0\x05w\x0f\x01"[..], &[0; 14], b"|", &[0x7f; 8]].concat())?;
        io::copy(&mut stream, &mut io::sink()).map(drop)
    });
    let cases = [
        ("closed", closed.number(), "cannot connect to 127.0.0.1"),
        ("silent", port_in(&silent.address()), "did not answer within"),
        ("kafka", port_in(SCENE.kafka.address(1)), "is no JMX port"),
        ("boasting", port_in(&boasting.address()), "cannot be read: it is too long"),
    ];
    let builder = scene::cmak().flag("cmak.clusters.unset.bootstrap-servers", SCENE.kafka.bootstrap_servers());
    let builder = with_jmx(builder, "unset", &[]).flag("cmak.timeouts.connect", "3s");
    let cmak = cases.iter().fold(builder, |builder, (name, port, _)| SCENE.declare(builder, name, *port, &[])).start();
    for (name, _, cause) in cases {
        fails(&cmak, name, 1, cause);
    }
    fails(&cmak, "unset", 1, "its JMX port is not in the cluster's settings");

    let api = Api::cluster(&cmak, "closed");
    let report = api.wait_for("/metrics", |report| report["freshness"]["stale"] == true);
    assert!(report["metrics"].is_null() && items(&report["history"]).iter().all(|it| it["messageCount"].is_null()));
    // What is a failure here must not pass for a topic without traffic.
    let idle = api.get("/topics/idle");
    assert_eq!(pick(&idle, &["metrics", "bytesInPerSecond"]), json!([null, null]));
    assert!(idle["metricsError"].as_str().unwrap().starts_with("broker 1: cannot connect"), "{idle}");
    for path in ["", "/brokers?view=metrics", "/brokers/1?view=metrics", "/topics/idle?view=metrics"] {
        let shown = Page::get(&cmak, &format!("/clusters/closed{path}")).text("#metrics");
        assert!(shown.contains("cannot connect") && !shown.contains("/s") && !shown.contains('%'), "{path}: {shown}");
    }
}
