//! Every URL, form and API route of CMAK, walked once on a real cluster in ZooKeeper mode.

#[allow(dead_code)]
#[path = "../kafka/html.rs"]
mod html;
mod routes;
#[allow(dead_code, unused_macros, unused_imports)]
#[path = "../kafka/support.rs"]
mod support;

use html::Page;
use routes::{API, FORMS, Gate, PAGES, REFUSED};
use sandbox::{Cluster, Cmak, KAFKA_3, NewTopic, Response, ZnodeClient, wait_until};
use serde_json::{Value, json};
use support::Api;

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";

/// Goes on after a miss, so that one run shows them all.
struct Walk<'a> {
    cmak: &'a Cmak,
    zk_hosts: String,
    misses: Vec<String>,
}

#[test]
fn every_route_answers_as_cmak_does() {
    // The controller's first rebalance comes 5 s after its start, and could elect the leader that a form is to elect.
    let builder = Cluster::zookeeper(KAFKA_3).property("auto.leader.rebalance.enable", false);
    let kafka = builder.brokers(2).chroot("/kafka").start();
    kafka.create_topics([NewTopic::assigned("events", &[&[1, 2], &[2, 1]]), NewTopic::assigned("quiet", &[&[1]])]);
    kafka.produce("events", &[(0, 10), (1, 20)]);
    kafka.commit("reader", &[("events", 0, 4)]);
    let znodes = ZnodeClient::new(&kafka.zk_hosts());
    znodes.create("/consumers/elder/offsets/events/1", "5");
    znodes.create("/logkafka/config/host-a", r#"{"/logs/a.log":{"topic":"events","valid":"true"}}"#);

    let cmak = support::cmak().flag("cmak.api-timeout-millis", 60_000).start();
    let mut walk = Walk { cmak: &cmak, zk_hosts: kafka.zk_hosts(), misses: Vec::new() };
    Page::from(walk.post("/clusters", "CLUSTER&name=c&pollConsumers=true&logkafkaEnabled=true")).done();
    Api::cluster(&cmak, "c").wait_until_read();
    walk.read();
    walk.refuse();
    walk.write();

    let closed = support::cmak()
        .flag("application.features.0", "KMBootstrapClusterConfigFeature")
        .flag("cmak.clusters.c.zk-hosts", kafka.zk_hosts())
        .start();
    Api::cluster(&closed, "c").wait_until_read();
    walk.cmak = &closed;
    walk.meet_gates();
    assert!(walk.misses.is_empty(), "{}", walk.misses.join("\n"));

    let described = kafka.tools().describe_topics();
    let replicas = |topic: &str| described[topic].partitions.iter().map(|one| one.replicas.clone()).collect::<Vec<_>>();
    assert_eq!(described.keys().collect::<Vec<_>>(), ["__consumer_offsets", "events", "in-json", "in-parts", "quiet"]);
    assert_eq!((replicas("events"), replicas("quiet").len()), (vec![vec![1, 2], vec![1, 2]], 3));
    assert!(znodes.get("/config/topics/quiet").unwrap().contains(r#""retention.ms":"7200000""#));
    assert!(znodes.get("/config/brokers/1").unwrap().contains(r#""leader.replication.throttled.rate":"5000000""#));
    assert_eq!(znodes.get("/logkafka/config/host-b").as_deref(), Some("{}"));
}

impl Walk<'_> {
    fn read(&mut self) {
        for (path, _, words) in PAGES {
            let response = self.send("GET", path);
            let framed = response.header("x-frame-options") == Some("SAMEORIGIN");
            let page = Page::from(response.clone());
            let is_right =
                page.status == 200 && page.text(".alert-danger").is_empty() && page.text("main").contains(words);
            self.expect(is_right && framed, path, &response);
        }
        for (path, expected) in API {
            let response = self.send("GET", path);
            let is_indented =
                ["/clusters", "/topicIdentities", "/consumersSummary"].iter().any(|end| path.ends_with(end));
            let kind = if is_indented || *path == "/api/health" { "text/plain; charset=UTF-8" } else { JSON };
            let body: String = response.text().split_whitespace().collect();
            self.expect(
                response.status == 200 && response.header("content-type") == Some(kind) && fits(&body, expected),
                path,
                &response,
            );
        }
        let assets = ["/assets/console.css", "/vassets/console.css"];
        for path in PAGES.iter().map(|page| page.0).chain(API.iter().map(|route| route.0)).chain(assets) {
            let head = self.send("HEAD", path);
            self.expect(head.status == 200 && head.body.is_empty(), &format!("HEAD {path}"), &head);
            let put = self.send("PUT", path);
            self.expect(put.status == 404, &format!("PUT {path}"), &put);
            if path == "/" {
                continue;
            }
            // Unlike in CMAK, a page's URL with a trailing slash leads to the page.
            let bare = path.split('?').next().unwrap();
            let slashed = self.send("GET", &format!("{bare}/"));
            let is_right = if PAGES.iter().any(|page| page.0 == path) {
                slashed.status == 308 && slashed.header("location") == Some(within(bare).as_str())
            } else {
                slashed.status == 404
            };
            self.expect(is_right, &format!("GET {bare}/"), &slashed);
        }
    }

    fn refuse(&mut self) {
        for (request, body, status, words) in REFUSED {
            let (method, path) = request.split_once(' ').unwrap();
            let response = if method == "GET" { self.send(method, path) } else { self.post(path, body) };
            let text = if path.starts_with("/api/s") {
                response.text().to_owned()
            } else {
                Page::from(response.clone()).text("body")
            };
            self.expect(
                response.status == *status && text.contains(words) && !text.contains("Done!"),
                request,
                &response,
            );
        }
        let response = self.post("C/topics/create", &format!("topic={}", "x".repeat(110_000)));
        self.expect(response.status == 413, "a body over 100 KiB", &response);
    }

    fn write(&mut self) {
        for (path, _, body, link) in FORMS {
            if *path == "C/leader" {
                self.unsettle_a_leader();
            }
            let response = self.post(path, body);
            let page = Page::from(response.clone());
            let is_right = match link.starts_with(['C', '/']) {
                true => {
                    page.text(".alert-success").starts_with("Done!")
                        && page.attributes(".alert-info a", "href").first() == Some(&within(link))
                }
                false => page.text("main").contains(link),
            };
            self.expect(page.status == 200 && is_right && page.text(".alert-danger").is_empty(), path, &response);
            if path.contains("assignment") {
                let is_open = |plan: &Value| plan["state"] == "running";
                Api::cluster(self.cmak, "c")
                    .wait_for("/plans", |list| !support::items(&list["plans"]).iter().any(is_open));
            }
        }
        let create = || self.cmak.request("POST", &within("C/topics/create"));
        let fields = [("topic", "in-parts"), ("partitions", "1"), ("replication", "1")];
        let parts = fields
            .map(|(name, value)| format!("--b\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n"));
        Page::from(create().body("multipart/form-data; boundary=b", parts.concat() + "--b--\r\n").send()).done();
        let configs = json!([{"name": "retention.ms", "value": "60000"}]);
        Page::from(
            create().json(&json!({"topic": "in-json", "partitions": 1, "replication": 1, "configs": configs})).send(),
        )
        .done();

        for (path, expected) in [
            ("schedule", r#"{"scheduledInterval":20,"message":"Scheduler started"}"#),
            ("schedule", r#"{"scheduledInterval":20,"message":"Scheduler already scheduled"}"#),
            ("schedule/cancel", r#"{"scheduledInterval":0,"message":"Scheduler stopped"}"#),
            ("schedule/cancel", r#"{"scheduledInterval":0,"message":"Scheduler already not running"}"#),
        ] {
            let response = self.cmak.send_json("POST", &format!("/api/clusters/c/leader/{path}"), &json!({"any": 20}));
            self.expect(response.status == 200 && response.text() == expected, path, &response);
        }
        wait_until("the deleted topic to go", || {
            Some(self.send("GET", "/api/status/c/topics"))
                .filter(|list| list.text().contains("brief"))
                .map_or(Ok(()), Err)
        });
    }

    /// Broker 2 leads `events-0` by now, and goes on doing so when another tool puts it second.
    fn unsettle_a_leader(&self) {
        let order = json!({"version": 1, "partitions": [{"topic": "events", "partition": 0, "replicas": [1, 2]}]});
        ZnodeClient::new(&self.zk_hosts).create("/admin/reassign_partitions", order.to_string());
        let is_reordered = |topic: &Value| topic["partitions"][0]["replicas"] == json!([1, 2]);
        Api::cluster(self.cmak, "c").wait_for("/topics/events", is_reordered);
    }

    fn meet_gates(&mut self) {
        let pages = PAGES.iter().map(|&(path, gate, _)| (path, gate, self.send("GET", path)));
        let forms = FORMS.iter().map(|&(path, gate, body, _)| (path, gate, self.post(path, body)));
        let schedule = [("GET", "scheduledInterval"), ("POST", "schedule"), ("POST", "schedule/cancel")]
            .map(|(method, path)| (path, Gate::Schedule, self.send(method, &format!("/api/clusters/c/leader/{path}"))));
        for (path, gate, response) in pages.chain(forms).chain(schedule).collect::<Vec<_>>() {
            let failure = Page::from(response.clone()).text(".alert-danger");
            let is_right = gate
                .refusal()
                .map_or(!failure.contains("Feature"), |words| failure.starts_with(&format!("Yikes! {words}")));
            self.expect(response.status == 200 && is_right, &format!("without features, {path}"), &response);
        }
    }

    fn send(&self, method: &str, path: &str) -> Response {
        self.cmak.request(method, &within(path)).send()
    }

    fn post(&self, path: &str, body: &str) -> Response {
        let cluster = format!("zkHosts={}&kafkaVersion=2.8.1&securityProtocol=plaintext", self.zk_hosts);
        let brokers =
            [0, 1].map(|i| format!("brokers[{i}].id={}&brokers[{i}].host=h&brokers[{i}].selected=true", i + 1));
        let mut body = body.replace("CLUSTER", &cluster).replace("BROKERS", &brokers.join("&"));
        // A script takes the version from the form, as a browser does.
        if body.contains("VERSION") {
            let form =
                Page::from(self.send("GET", &path.replace("topics/addPartitions", "topics/quiet/addPartitions")));
            let version = form.attributes("input[name=readVersion]", "value").pop().unwrap_or("0".to_owned());
            body = body.replace("VERSION", &version);
        }
        self.cmak.request("POST", &within(path)).body(FORM, body).send()
    }

    fn expect(&mut self, holds: bool, what: &str, response: &Response) {
        if !holds {
            let text = Some(Page::from(response.clone()).text("main")).filter(|text| !text.is_empty());
            let text: String = text.as_deref().unwrap_or(response.text()).chars().take(600).collect();
            self.misses.push(format!("{what}: {} {text}", response.status));
        }
    }
}

fn within(path: &str) -> String {
    path.strip_prefix('C').map_or(path.to_owned(), |rest| format!("/clusters/c{rest}"))
}

/// Whether `text` is `pattern`, in which `…` stands for anything.
fn fits(text: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('…') else { return text == pattern };
    text.strip_prefix(start)
        .is_some_and(|text| (0..=text.len()).any(|skip| text.get(skip..).is_some_and(|text| fits(text, rest))))
}
