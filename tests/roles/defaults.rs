//! What a caller may do on CMAK's own settings, route by route. A new route fails here until `stock_routes.txt` has it.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use sandbox::{Cmak, CmakBuilder, Port, Request, Response};
use serde_json::{Value, json};

use crate::chromium::Browser;
use crate::html::Page;
use crate::rig::RIG;
use crate::route_list::{fill, routes};
use crate::support::{self, Api, items, problem};
use crate::writes::{Write, api_writes, request};

/// What CMAK's stock `application.conf` says about features and the login.
const STOCK: &str = r#"
application.features = [KMClusterManagerFeature, KMTopicManagerFeature, KMPreferredReplicaElectionFeature,
  KMReassignPartitionsFeature, KMScheduleLeaderElectionFeature]
basicAuthentication { enabled = false, username = admin, password = password, excluded = ["/api/health"] }
"#;
const METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];

fn on_stock_settings() -> CmakBuilder {
    let builder = support::cmak().file("stock.conf", STOCK).flag("config.file", "stock.conf");
    builder.flag("cmak.clusters.main.bootstrap-servers", RIG.kafka.bootstrap_servers())
}

fn start(builder: CmakBuilder) -> Cmak {
    let cmak = builder.start();
    Api::cluster(&cmak, "main").wait_until_read();
    cmak
}

/// The heading under which each method and route stands.
fn table() -> BTreeMap<String, &'static str> {
    let mut table = BTreeMap::new();
    let mut heading = "";
    for line in include_str!("stock_routes.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some((methods, route)) = line.split_once(' ') {
            table.extend(methods.split(',').map(|method| (format!("{method} {route}"), heading)));
        } else {
            heading = line.trim_matches(['[', ']']);
        }
    }
    table
}

/// A write of the API gets a body that is well formed, since a malformed one is refused before anything else.
fn call(cmak: &Cmak, method: &str, route: &str, writes: &[Write]) -> Request {
    let fits = |write: &&Write| {
        let line = write.0.split('?').next().unwrap().replacen(" C", " /clusters/main", 1).replacen(' ', " /api/v1", 1);
        let wanted = format!("{method} {route}");
        line.split('/').count() == wanted.split('/').count()
            && line.split('/').zip(wanted.split('/')).all(|(given, wanted)| given == wanted || wanted.starts_with('{'))
    };
    if let Some(write) = writes.iter().find(fits) {
        return request(cmak, write);
    }
    let request = cmak.request(method, &fill(route, "main", "own-open", "own-group"));
    if method == "GET" { request } else { request.json(&json!({})) }
}

fn missing_feature(reply: &Response) -> Option<String> {
    let (_, rest) = reply.text().split_once("Feature disabled ")?;
    Some(rest.chars().take_while(char::is_ascii_alphabetic).collect())
}

fn is_unrouted(reply: &Response) -> bool {
    reply.status == 405 || reply.text().contains("unknown-route") || reply.text().contains("There is no such page")
}

#[test]
fn on_cmaks_settings_every_route_allows_what_the_table_says() {
    // Features are checked before the read-only switch, which keeps the writes that they allow from Kafka.
    let stock = start(on_stock_settings().flag("cmak.clusters.main.read-only", true));
    let excluded = (on_stock_settings().all_features().flag("cmak.clusters.main.read-only", true))
        .flag("basicAuthentication.enabled", true)
        .flag("basicAuthentication.excluded", ".*")
        .start();
    let writes = api_writes(&RIG.kafka.bootstrap_servers());
    let mut table = table();
    let mut wrong = Vec::new();
    for route in routes().into_iter().filter(|route| route != "/api/v1/{*rest}") {
        for method in METHODS {
            // A missing feature is named before a wrong method is.
            if is_unrouted(&call(&excluded, method, &route, &writes).basic("admin", "password").send()) {
                continue;
            }
            let reply = call(&stock, method, &route, &writes).send();
            let is_excluded = call(&excluded, method, &route, &writes).send().status != 401;
            let found = match missing_feature(&reply) {
                Some(feature) if reply.status == 403 && !is_excluded => feature,
                Some(feature) => format!("{feature} with {}, open by exclusion: {is_excluded}", reply.status),
                None if is_excluded => "cmak".to_owned(),
                None => "equivalent".to_owned(),
            };
            let listed = table.remove(&format!("{method} {route}"));
            if listed != Some(&found) {
                wrong.push(format!("{method} {route} is {found}, but is listed as {listed:?}"));
            }
        }
    }
    wrong.extend(table.keys().map(|line| format!("{line} is listed, but is no route")));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn cmaks_routes_do_no_more_with_other_values() {
    let stock = start(on_stock_settings());
    let api = Api::cluster(&stock, "main");
    let preview = |key: &str| api.try_send("POST", "/brokers/1/config/preview", json!({"configs": {key: "1000000"}}));
    assert_eq!(preview("leader.replication.throttled.rate").status, 200);
    assert!(problem(&preview("log.retention.ms"), 403, "feature-disabled").contains("BrokerManagerFeature"));

    let path = "/clusters/main/brokers/1/updateConfig";
    let fields = [("broker", "1"), ("configs[0].name", "log.retention.ms"), ("configs[0].value", "999999999999")];
    Page::post(&stock, path, &fields).failed(403, "BrokerManagerFeature. To allow this, add that name");
    let form = Page::get(&stock, &format!("{path}?key=log.dirs"));
    let rates = ["follower.replication.throttled.rate", "leader.replication.throttled.rate"];
    assert_eq!(form.attributes("#keys option", "value"), rates);
    assert!(!form.text("main").contains("Value now"));

    let moved = json!({"topic": "own-open", "partition": 0, "replicas": [1], "log_dirs": ["/elsewhere"]});
    let plan = api.try_send("POST", "/plans", json!({"assignment": {"version": 1, "partitions": [moved]}}));
    assert!(problem(&plan, 403, "feature-disabled").contains("BrokerManagerFeature"));

    let excluded = (on_stock_settings().all_features().flag("basicAuthentication.enabled", true))
        .flag("basicAuthentication.excluded", "/clusters/.*|/api/.*")
        .start();
    let account = || excluded.request("GET", "/api/v1/account");
    assert_eq!(account().send().status, 401);
    assert_eq!(account().basic("admin", "password").send().json()["name"], "admin");
    Page::post(&excluded, path, &fields).failed(403, "This needs a login");
}

#[test]
fn on_cmaks_settings_no_link_leads_to_a_refusal() {
    let stock = start(on_stock_settings());
    let mut queue = vec!["/".to_owned(), "/clusters/main/topics/own-open".to_owned()];
    let mut seen = BTreeSet::new();
    let numbers = Regex::new(r"/\d+").unwrap();
    while let Some(url) = queue.pop() {
        let path = url.split(['?', '#']).next().unwrap();
        if !seen.insert(numbers.replace_all(path, "/N").into_owned()) {
            continue;
        }
        let reply = stock.get(url.split('#').next().unwrap());
        // The manual may quote a refusal, and has pictures.
        if path.starts_with("/help/") {
            assert_eq!(reply.status, 200, "{url}");
        } else {
            assert_eq!(missing_feature(&reply), None, "{url}");
        }
        if reply.header("content-type").is_some_and(|kind| kind.starts_with("text/html")) {
            queue.extend(Page::from(reply).attributes("a", "href").into_iter().filter(|href| href.starts_with('/')));
        }
    }
    assert!(seen.contains("/clusters/main/brokers/N/updateConfig"), "{seen:?}");
}

#[test]
fn a_token_is_made_only_with_its_feature() {
    let cmak = on_stock_settings().flag("basicAuthentication.enabled", true).start();
    let reply = cmak.request("POST", "/api/v1/tokens").basic("admin", "password").json(&json!({"name": "a"})).send();
    assert!(problem(&reply, 403, "feature-disabled").contains("ApiTokensFeature"));
}

#[test]
fn a_refused_page_is_refused_once() {
    let port = Port::reserve();
    let features =
        [("application.features.0", "ReadAuditLogFeature"), ("application.features.1", "ReadMirrorsFeature")];
    let mut cmak = start(on_stock_settings().flag("http.port", &port).flags(features));
    let purge = Page::get(&cmak, "/clusters/main/topics/own-open/purge");
    assert!(purge.failed(403, "PurgeRecordsFeature").attributes("body[data-live]", "data-live").is_empty());

    let browser = Browser::start();
    browser.open(&format!("{}/clusters/main/mirrors", cmak.url()));
    let is_live = "return document.body.hasAttribute('data-live')";
    assert_eq!(browser.run(is_live, Value::Null), true);
    cmak.restart_with("application.features.1", "");
    browser.wait_for_text("Feature disabled ReadMirrorsFeature");
    assert_eq!(browser.run(is_live, Value::Null), false);
    assert_eq!(browser.run("return document.getElementById('lost').hidden", Value::Null), true);
    let refusals = Api::root(&cmak).get("/audit?q=mirrors");
    assert_eq!(items(&refusals["records"]).len(), 1, "{refusals}");
}
