//! Connectors on a real worker.

use std::fs;

use sandbox::{WORKER_PASSWORD, WORKER_USER, wait_until};
use serde_json::{Value, json};

use crate::html::Page;
use crate::rig::{CONNECTORS, RIG};
use crate::support::{Api, cmak, encode, items, problem};

const FILE_SOURCE: &str = "org.apache.kafka.connect.file.FileStreamSourceConnector";
const STRINGS: &str = "org.apache.kafka.connect.storage.StringConverter";

/// The worker refuses while it rebalances.
fn stored(name: &str) -> Value {
    wait_until("the worker to answer", || {
        let reply = RIG.worker.request("GET", &format!("/connectors/{}/config", encode(name))).send();
        if matches!(reply.status, 200 | 404) { Ok(reply.json()) } else { Err(reply) }
    })
}

#[test]
fn a_connector_is_created_steered_and_deleted() {
    let (api, name, file) = (RIG.api(), "lines <é> & more", RIG.worker.path("lines.txt"));
    let (own, confirm) = (format!("{CONNECTORS}/{}", encode(name)), format!("?confirm={}", encode(name)));
    fs::write(&file, "one\ntwo\n").unwrap();
    let config = json!({"connector.class": FILE_SOURCE, "file": file, "topic": "lines", "batch.size": 5, "value.converter": STRINGS});
    api.send("POST", CONNECTORS, json!({"name": name, "config": config}));
    problem(&api.try_send("POST", CONNECTORS, json!({"name": name, "config": config})), 409, "conflict");
    api.wait_for(&own, |it| it["tasks"][0]["state"] == "RUNNING" && it["topics"] == json!(["lines"]));
    api.wait_for(&format!("{own}/offsets"), |it| it["offsets"][0]["offset"]["position"] == 8);
    Page::wait_for(&RIG.cmak, "/clusters/west/topics/lines/flow", |page| page.text("#writers h3").contains("& more"));
    let listed = api.get(&format!("{CONNECTORS}?q=lines"));
    assert_eq!(
        (&listed["connectors"][0]["name"], &listed["connectors"][0]["state"]),
        (&json!(name), &json!("RUNNING"))
    );

    let reset = || api.try_send("DELETE", &format!("{own}/offsets{confirm}"), json!({}));
    assert!(problem(&reset(), 400, "rejected").contains("STOPPED"));
    for (action, state) in [("pause", "PAUSED"), ("resume", "RUNNING"), ("restart", "RUNNING"), ("stop", "STOPPED")] {
        api.send("POST", &format!("{own}/{action}"), json!({}));
        api.wait_for(&own, |it| it["state"] == state);
    }
    let page = format!("/clusters/west{own}/offsets");
    Page::wait_for(&RIG.cmak, &page, |page| page.column("#offset-list", "Offset") == [r#"{"position":8}"#]);
    Page::post(&RIG.cmak, &page, &[("confirm", "other")]).failed(200, "confirmation");
    wait_until("the reset", || Some(reset()).filter(|reply| reply.status != 200).map_or(Ok(()), Err));
    api.wait_for(&format!("{own}/offsets"), |it| it["offsets"] == json!([]));

    problem(&api.try_send("DELETE", &own, json!({})), 400, "invalid");
    Page::post(&RIG.cmak, &format!("/clusters/west{own}/delete"), &[("confirm", name)]).done();
    assert_eq!(stored(name)["error_code"], 404);
}

#[test]
fn a_name_that_no_url_can_carry_is_refused_and_any_other_can_be_deleted() {
    let (api, path) = (RIG.api(), format!("/clusters/west/connect/main/new?class={FILE_SOURCE}"));
    let config = json!({"connector.class": FILE_SOURCE, "file": RIG.worker.path("none"), "topic": "named"});
    for name in ["a/b", "50%", r"a\b", "{a}"] {
        let refusal = api.try_send("POST", CONNECTORS, json!({"name": name, "config": config}));
        assert!(problem(&refusal, 400, "invalid").starts_with("name: "));
        let typed = [("config.name", name), ("config.topic", "named"), ("step", "save")];
        let refused = Page::get(&RIG.cmak, &path).submit(&RIG.cmak, &path, &typed);
        assert_eq!(refused.attributes("[aria-invalid]", "name"), ["config.name"]);
    }
    let name = r#"..;a?b#c+d:e=f@g[h]|"j'^`*$,!~"#;
    let own = format!("{CONNECTORS}/{}", encode(name));
    api.send("POST", CONNECTORS, json!({"name": name, "config": config}));
    assert_eq!(api.send("PATCH", &own, json!({"config": {"topic": "named"}}))["changed"], false);
    let edit = format!("/clusters/west{own}/edit");
    let unchanged = Page::get(&RIG.cmak, &edit).submit(&RIG.cmak, &edit, &[("step", "save")]);
    assert!(unchanged.text(".alert-success").contains("nothing was saved"));
    api.send("DELETE", &format!("{own}?confirm={}", encode(name)), json!({}));
    assert_eq!(stored(name)["error_code"], 404);
}

#[test]
fn a_failed_task_is_a_finding_until_it_is_restarted() {
    let (api, dir) = (RIG.api(), RIG.worker.path("not-yet"));
    let class = "org.apache.kafka.connect.file.FileStreamSinkConnector";
    let config = json!({"connector.class": class, "file": dir.join("out"), "topics": "sunk"});
    api.send("POST", CONNECTORS, json!({"name": "sinking", "config": config}));
    let found = |count: u8| api.wait_for("/findings/connector-failed?q=sinking", |it| it["page"]["matching"] == count);
    let finding = &found(1)["findings"][0];
    assert!(finding["detail"].as_str().unwrap().starts_with("1 of 1 task failed: "), "{finding}");
    let (path, button) = finding["fix"]["page"].as_str().unwrap().split_once('#').unwrap();
    let action = Page::get(&RIG.cmak, path).attributes(&format!("#{button}"), "value").remove(0);
    fs::create_dir(dir).unwrap();
    RIG.cmak.post_form(path, &[("action", &action)]);
    found(0);
    api.send("DELETE", &format!("{CONNECTORS}/sinking?confirm=sinking"), json!({}));
}

#[test]
fn the_editor_loses_nothing_and_shows_no_secret() {
    let (cmak, path) = (&RIG.cmak, format!("/clusters/west/connect/main/new?class={FILE_SOURCE}"));
    let other = json!({"db.password": "planted-one", "empty": "", "lines": "a\nb", "db.url": "x://u:planted-two@h/d"});
    let (other, file) = (other.to_string(), RIG.worker.path("absent").display().to_string());
    let typed = [
        ("config.name", "edited"),
        ("config.file", &file),
        ("config.batch.size", "many"),
        ("json", &other),
        ("step", "save"),
    ];
    let refused = Page::get(cmak, &path).submit(cmak, &path, &typed);
    refused.failed(200, "batch.size");
    assert_eq!(refused.attributes("[aria-invalid]", "name"), ["config.topic", "config.batch.size"]);
    let as_json =
        refused.submit(cmak, &path, &[("config.topic", "edited"), ("config.batch.size", "7"), ("step", "json")]);
    let as_form = as_json.submit(cmak, &path, &[("step", "form")]);
    RIG.assert_no_secret(&format!("{:?}", [refused.fields(), as_json.fields(), as_form.fields()]));
    as_form.submit(cmak, &path, &[("step", "save")]).done();
    let mut expected = json!({
        "name": "edited", "connector.class": FILE_SOURCE, "file": file, "topic": "edited", "batch.size": "7",
        "db.password": "planted-one", "empty": "", "lines": "a\nb", "db.url": "x://u:planted-two@h/d",
    });
    assert_eq!(stored("edited"), expected);

    let path = format!("/clusters/west{CONNECTORS}/edited/edit");
    let form = Page::get(cmak, &path);
    form.submit(cmak, &path, &[("json", "{"), ("step", "save")]).failed(400, "not valid JSON");
    form.submit(cmak, &path, &[("config.batch.size", "8"), ("step", "save")]).done();
    form.submit(cmak, &path, &[("config.batch.size", "9"), ("step", "save")]).failed(200, "changed after it was read");
    RIG.api().send("PATCH", &format!("{CONNECTORS}/edited"), json!({"config": {"empty": null}}));
    expected["batch.size"] = json!("8");
    expected.as_object_mut().unwrap().remove("empty");
    assert_eq!(stored("edited"), expected);
    RIG.assert_no_secret(&format!("{:?} {}", form.fields(), RIG.api().get(&format!("{CONNECTORS}/edited"))));

    let unknown = RIG.api().try_send("POST", "/connect/main/validate", json!({"config": {"connector.class": "Nope"}}));
    assert_eq!(problem(&unknown, 400, "rejected"), "The worker has no plug-in Nope.");
    assert_eq!(items(&RIG.api().get("/connect/main/plugins")["plugins"]).len(), 5);
}

#[test]
fn a_stored_cluster_keeps_its_workers_and_says_why_they_refuse() {
    let mut cmak = cmak().flag("cmak.timeouts.request", "80s").start();
    Api::root(&cmak).send("POST", "/clusters", json!({"name": "c", "bootstrapServers": RIG.west.bootstrap_servers()}));
    let api = Api::cluster(&cmak, "c");
    let set = |edit: Value| api.try_send("POST", "/services/connect/main", edit);
    let fails_with = |words: &str| {
        api.wait_for("/connect", |it| {
            it["clusters"][0]["freshness"]["failure"].as_str().is_some_and(|it| it.contains(words))
        })
    };
    let (url, read) = (RIG.worker.tls_url(), |path| fs::read_to_string(path).unwrap());
    assert!(!problem(&set(json!({"url": "http://ops:planted@127.0.0.1:1"})), 400, "invalid").contains("planted"));
    set(json!({"url": url, "user": WORKER_USER, "password": "planted-wrong"}));
    fails_with("is not trusted");
    let (trust, key) = (read(RIG.authority.pem()), read(RIG.authority.issue("stored", &[]).pem()));
    set(json!({"url": url, "user": WORKER_USER, "trustPem": trust, "keyPem": key}));
    fails_with("refused the user and password");
    let path = "/clusters/c/services/connect?name=main";
    Page::get(&cmak, path).submit(&cmak, path, &[("password", WORKER_PASSWORD)]).done();
    let moved = set(json!({"url": format!("{url}/other"), "user": WORKER_USER}));
    assert!(problem(&moved, 400, "invalid").contains("URL has changed"));
    api.send("PATCH", "", json!({"readOnly": true}));
    problem(&api.try_send("POST", &format!("{CONNECTORS}/any/pause"), json!({})), 403, "read-only");

    cmak.restart();
    Api::cluster(&cmak, "c").wait_for(CONNECTORS, |it| it["freshness"]["stale"] == false);
    let (api, closed) = (Api::cluster(&cmak, "c"), sandbox::Port::reserve());
    api.send("POST", "/services/connect/second", json!({"url": format!("http://{}", closed.address())}));
    let both = api.wait_for("/connect", |it| {
        it["clusters"][0]["connectors"].is_u64() && it["clusters"][1]["freshness"]["failure"].is_string()
    });
    assert_eq!(
        crate::support::table(&both["clusters"], &["name", "kafkaClusterId"]),
        json!([["main", RIG.west.id()], ["second", null]])
    );
    for path in ["/api/v1/clusters/c/services", "/clusters/c/services", path, "/api/v1/audit"] {
        assert!(!cmak.get(path).text().contains("planted") && !cmak.get(path).text().contains("PRIVATE"), "{path}");
    }
}
