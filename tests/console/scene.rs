//! Two clusters and a worker, with something to show on every page.

use std::thread;
use std::time::Duration;

use sandbox::{
    ALLOW_HANGING, Cluster, Cmak, JmxPort, KAFKA_3, KAFKA_4, Member, NewTopic, Port, Response, Worker, wait_until,
};
use serde_json::{Value, json};

use crate::chromium::Browser;
use crate::html::Page;
use crate::support;

const USER: &str = "ops";
const PASSWORD: &str = "a-password";
pub const LOST_BROKER: i32 = 3;
/// More than fit on a page.
pub const WIDE_PARTITIONS: i32 = 60;

/// `west` has three brokers on ZooKeeper, and the worker, which mirrors `east`.
pub struct Scene {
    pub east: Cluster,
    pub west: Cluster,
    pub cmak: Cmak,
    worker: Worker,
    _member: Member,
    /// Where the webhook fails to deliver.
    pub closed: Port,
}

impl Scene {
    pub fn start() -> Self {
        let (jmx, closed) = (JmxPort::plain(), Port::reserve());
        let (east, west, worker) = thread::scope(|scope| {
            let east = scope
                .spawn(|| Cluster::kraft(KAFKA_4).property(ALLOW_HANGING.0, ALLOW_HANGING.1).jmx(1, &[&jmx]).start());
            let west = (Cluster::zookeeper(KAFKA_3).brokers(3).racks(&["a", "b", "c"]).log_dirs(2))
                .property("authorizer.class.name", "kafka.security.authorizer.AclAuthorizer")
                .property("super.users", "User:ANONYMOUS")
                .start();
            let worker = Worker::start(&west, "workers");
            (east.join().unwrap(), west, worker)
        });
        east.create_topics([NewTopic::new("orders", 2, 1), NewTopic::new("payments", 1, 1)]);
        east.produce("orders", &[(0, 30), (1, 20)]);
        east.commit("shipping", &[("orders", 0, 30), ("orders", 1, 5)]);
        west.create_topics([
            NewTopic::new("orders", 6, 3),
            NewTopic::new("old-orders", WIDE_PARTITIONS, 2),
            NewTopic::assigned("piled", &[&[1, 2], &[1, 2], &[1, 3], &[1, 2]]),
            NewTopic::assigned("single", &[&[LOST_BROKER], &[1]]),
        ]);
        west.produce("orders", &[(0, 1500), (1, 20)]);
        west.produce("old-orders", &[(WIDE_PARTITIONS - 1, 1234)]);
        west.commit("billing", &[("orders", 0, 100), ("orders", 1, 20)]);
        west.commit("=1+1, \"odd\"", &[("piled", 0, 0)]);
        let member = west.member("orders-audit", &["orders"]).join();

        let on_west = |key| format!("cmak.clusters.west.{key}");
        let cmak = (support::cmak().flag("cmak.poll.metadata", "2s").flag("cmak.poll.lag", "2s"))
            .flag("cmak.poll.configs", "10s")
            .flag("cmak.poll.log-dirs", "10s")
            .flag("cmak.timeouts.request", "80s")
            .flag("basicAuthentication.enabled", true)
            .flag("basicAuthentication.username", USER)
            .flag("basicAuthentication.password", PASSWORD)
            .flag("cmak.alerts.for", "1s")
            .flag("cmak.alerts.interval", "1s")
            .flag("cmak.alerts.webhooks.pager.url", format!("http://{}", closed.address()))
            .flag(&on_west("zk-hosts"), west.zk_hosts())
            .flag(&on_west("logkafka-enabled"), true)
            .flag(&on_west("connect.main.url"), worker.url())
            .start();
        let scene = Self { east, west, cmak, worker, _member: member, closed };
        let east = scene.east.bootstrap_servers();
        scene.post("", json!({"name": "east", "bootstrapServers": east, "jmxEnabled": true, "jmxPort": jmx.number()}));
        scene.furnish();
        scene
    }

    fn furnish(&self) {
        self.wait_for("/clusters/west/connect/main/connectors", |_| true);
        self.wait_for("/clusters/east/groups/shipping", |_| true);
        let soon = json!({"emit.checkpoints.interval.seconds": "1", "refresh.groups.interval.seconds": "5"});
        let mirror = json!({"source": "east", "connect": "main", "topics": "orders", "settings": soon});
        self.post("/west/mirrors", mirror);
        self.post("/west/plans", json!({"topics": ["piled"]}));
        self.post("/west/offset-changes", json!({"group": "billing", "to": "earliest"}));
        let acl = json!({"permission": "Allow", "principal": "User:billing", "operation": "Read", "resourceType": "Topic",
            "patternType": "Literal", "resourceName": "orders", "host": "*"});
        self.post("/west/acls", json!({"acls": [acl]}));
        for (path, fields) in [
            (
                "/clusters/west/scramUsers/create",
                &[
                    ("name", "billing"),
                    ("password", "its-password"),
                    ("again", "its-password"),
                    ("SCRAM-SHA-256", "true"),
                ][..],
            ),
            ("/clusters/west/quotas/create", &[("user", "billing"), ("producer_byte_rate", "1000000")]),
            (
                "/clusters/west/logkafkas/create",
                &[
                    ("logkafka_id", "web-1"),
                    ("log_path", "/var/log/app"),
                    ("configs[0].name", "topic"),
                    ("configs[0].value", "orders"),
                ],
            ),
            (
                "/clusters/east/silences/new",
                &[("kind", "*"), ("subject", "*"), ("duration", "1h"), ("comment", "planned work")],
            ),
        ] {
            self.form(path, fields).done();
        }
        self.send("POST", "/api/v1/tokens", json!({"name": "script"}));
        self.east.raw_transaction("stuck").write_unannounced("payments", 0, Duration::from_secs(3600));
        self.wait_for("/clusters/west/mirrors/groups?source=east", |it| it["groups"][0].is_object());
        self.wait_for("/clusters/east/transactions/stranded", |it| it["transactions"][0]["verdict"] == "hanging");
        self.wait_for("/search?q=east.orders", |it| it["page"]["matching"] == 1 && it["gaps"] == json!([]));
    }

    pub fn lose_a_broker(&self) {
        self.west.kill(LOST_BROKER);
        self.west.wait_until_replicas_settled();
        self.wait_for("/clusters/west/map", |it| {
            it["brokers"][2]["followers"] == 0 && it["brokers"][2]["leaders"] == 0
        });
    }

    pub fn lose_the_east(&self) {
        self.east.kill(1);
        for path in ["/map", "/groups"] {
            self.wait_for(&format!("/clusters/east{path}"), |it| it["freshness"]["stale"] == true);
        }
    }

    pub fn lose_everything(&self) {
        self.worker.kill();
        self.west.live_broker_ids().into_iter().for_each(|id| self.west.kill(id));
        self.lose_the_east();
        for path in ["/map", "/groups", "/connect/main/connectors"] {
            self.wait_for(&format!("/clusters/west{path}"), |it| it["freshness"]["stale"] == true);
        }
    }

    pub fn get(&self, path: &str) -> Response {
        self.cmak.request("GET", path).basic(USER, PASSWORD).send()
    }

    pub fn page(&self, path: &str) -> Page {
        self.get(path).into()
    }

    pub fn form(&self, path: &str, fields: &[(&str, &str)]) -> Page {
        self.cmak.request("POST", path).basic(USER, PASSWORD).form(fields).send().into()
    }

    /// Asks a route of `/api/v1` until its reply passes `test`.
    #[track_caller]
    pub fn wait_for(&self, path: &str, test: impl Fn(&Value) -> bool) -> Value {
        wait_until(path, || {
            let reply = self.get(&format!("/api/v1{path}"));
            (reply.status == 200).then(|| reply.json()).filter(&test).ok_or(reply)
        })
    }

    /// A browser that is logged in.
    pub fn browser(&self) -> Browser {
        let browser = Browser::start();
        browser.open(&self.cmak.origin().replace("://", &format!("://{USER}:{PASSWORD}@")));
        browser
    }

    pub fn visit(&self, browser: &Browser, path: &str) {
        browser.open(&format!("{}{path}", self.cmak.origin()));
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) {
        self.send("POST", &format!("/api/v1/clusters{path}"), body);
    }

    #[track_caller]
    fn send(&self, method: &str, path: &str, body: Value) {
        let reply = self.cmak.request(method, path).basic(USER, PASSWORD).json(&body).send();
        assert!((200..300).contains(&reply.status), "{path}: {reply:?}");
    }
}
