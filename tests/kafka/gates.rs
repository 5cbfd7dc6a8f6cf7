//! What keeps a write from being made: a missing feature, a read-only cluster, and a request from another site.

use std::collections::BTreeSet;

use sandbox::{Cmak, NewTopic, shipped_features};
use serde_json::json;

use crate::html::Page;
use crate::requests::operations;
use crate::support::{self, Api, KRAFT, MAIN, column, problem};
use crate::writes::*;

const FORMS: [(&str, &str); 27] = [
    ("/topics/gated/produce", PRODUCE),
    ("/acls/create", ACCESS),
    ("/scramUsers/create", ACCESS),
    ("/quotas/create", ACCESS),
    ("/assignment?t=gated", MOVES),
    ("/assignment/generate?t=gated", MOVES),
    ("/assignments/generate", MOVES),
    ("/assignments/run", MOVES),
    ("/assignment/cancel", CANCEL),
    ("/topics/gated/assignments/manual", MOVES),
    ("/topics/gated/assignments/plan", MOVES),
    ("/plans", MOVES),
    ("/plans/import", MOVES),
    ("/brokers/1/logDirs", BROKERS),
    ("/brokers/1/demote", BROKERS),
    ("/leader", ELECTIONS),
    ("/leader/unclean", UNCLEAN),
    ("/leader/schedule", SCHEDULE),
    ("/brokers/1/updateConfig", CLUSTERS),
    ("/brokerConfig/edit", BROKERS),
    ("/consumer/reset?id=g", GROUPS),
    ("/consumer/delete?id=g", GROUPS),
    ("/topics/gated/purge", PURGE),
    ("/silences/new", ALERTS),
    ("/acceptances/new", FINDINGS),
    ("/acceptances/withdraw", FINDINGS),
    ("/throttles/delete", CLUSTERS),
];

fn start(features: impl Iterator<Item = &'static str>, read_only: bool) -> Cmak {
    let features = format!("application.features = [{}]", features.collect::<Vec<_>>().join(","));
    let builder = support::cmak().file("cmak.conf", features).flag("config.file", "cmak.conf");
    let builder = builder.flag("cmak.clusters.main.read-only", read_only);
    builder.flag("cmak.clusters.main.bootstrap-servers", KRAFT.kafka.bootstrap_servers()).start()
}

#[test]
fn features_read_only_and_the_origin_gate_every_write() {
    KRAFT.kafka.create_topic(NewTopic::new("gated", 1, 1));
    let (writes, before) = (
        api_writes(&KRAFT.kafka.bootstrap_servers()),
        KRAFT.api().wait_for("/topics/gated/config", |_| true)["readVersion"].clone(),
    );
    // A write that is added later must be added here too.
    let document = Api::root(&KRAFT.cmak).get("/openapi.json");
    let is_write = |(method, path, _): &(String, String, _)| {
        method != "GET" && !path.starts_with("/tokens") && !path.starts_with("/sessions")
    };
    assert_eq!(operations(&document).into_iter().filter(is_write).count(), writes.len());

    for missing in writes.iter().map(|write| write.2).collect::<BTreeSet<_>>() {
        let cmak = start(shipped_features().filter(|&feature| feature != missing), false);
        for write in writes.iter().filter(|write| write.2 == missing) {
            assert!(problem(&request(&cmak, write).send(), 403, "feature-disabled").contains(missing), "{}", write.0);
        }
        for (path, _) in FORMS.iter().filter(|form| form.1 == missing) {
            // CMAK answers 200 for its own features.
            let status = if missing.starts_with("KM") { 200 } else { 403 };
            Page::post(&cmak, &format!("/clusters/main{path}"), &[])
                .failed(status, &format!("Feature disabled {missing}"));
        }
    }
    let read_only = start(shipped_features(), true);
    for write in writes.iter().filter(|write| write.3) {
        problem(&request(&read_only, write).send(), 403, "read-only");
    }
    for (name, value) in [("sec-fetch-site", "cross-site"), ("origin", "http://other.example")] {
        for write in &writes {
            problem(&request(&KRAFT.cmak, write).header(name, value).send(), 403, "cross-site");
        }
    }

    assert_eq!(KRAFT.api().get("/topics/gated")["partitionCount"], 1);
    problem(&KRAFT.api().try_get("/topics/gated-new"), 404, "unknown-topic");
    assert_eq!(KRAFT.api().get("/topics/gated/config")["readVersion"], before);
    assert_eq!(column(&Api::root(&KRAFT.cmak).get("/clusters")["clusters"], "name"), json!([MAIN]));
}
