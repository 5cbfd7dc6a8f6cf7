//! One real cluster that is set up badly, mended through the links of its findings, and then broken.

use std::collections::BTreeSet;
use std::process::Command;

use sandbox::tools::Entity;
use sandbox::{Cluster, Cmak, KAFKA_4, NewTopic, wait_until};
use serde_json::{Value, json};

use crate::html::Page;
use crate::metrics;
use crate::support::{Api, cmak, column, items, problem};

const RATE: &str = "leader.replication.throttled.rate";
const LIST: &str = "leader.replication.throttled.replicas";
/// A group whose id needs escaping in a URL, a page and a label.
pub const ODD: &str = "odd \"<b>\\\né";

pub struct Scene {
    pub kafka: Cluster,
    pub cmak: Cmak,
}

#[test]
fn from_risks_through_fixes_to_an_outage() {
    let scene = Scene::start();
    scene.risks_are_found();
    scene.idleness_is_found();
    metrics::figures_are_kafkas(&scene);
    scene.fixes_work();
    scene.a_broker_dies();
    metrics::unknowns_are_left_out(&scene);
    scene.all_brokers_die();
    metrics::stale_data_is_left_out(&scene);
}

impl Scene {
    fn start() -> Self {
        let kafka = Cluster::kraft(KAFKA_4).brokers(3).racks(&["a", "a", "b"]).start();
        let min_isr = |topic: NewTopic, min| topic.config("min.insync.replicas", min);
        kafka.create_topics([
            min_isr(NewTopic::assigned("sound", &[&[1, 2, 3], &[2, 3, 1], &[3, 1, 2]]), "2"),
            NewTopic::assigned("single", &[&[1], &[2], &[3]]),
            NewTopic::assigned("single-too", &[&[2]]),
            NewTopic::assigned("left-alone", &[&[1], &[2], &[3]]).config("cleanup.policy", "compact"),
            min_isr(NewTopic::assigned("strict", &[&[1, 2, 3]]), "3"),
            min_isr(NewTopic::assigned("pair", &[&[2, 3]]), "2"),
            NewTopic::assigned("one-rack", &[&[1, 2]]),
            NewTopic::assigned("lopsided", &[&[1, 3], &[1, 3], &[1, 3], &[1, 3]]),
            NewTopic::assigned("throttled", &[&[1, 3]]).config(LIST, "0:1").config("retention.ms", "7200000"),
        ]);
        kafka.produce("sound", &[(0, 30), (1, 12)]);
        kafka.produce("single", &[(0, 5), (1, 6), (2, 7)]);
        kafka.commit(ODD, &[("sound", 0, 30)]);
        kafka.commit("gone", &[("sound", 0, 10), ("sound", 1, 12), ("single", 1, 2), ("single", 2, 3)]);
        kafka.tools().alter_configs(Entity::Broker(1), &[(RATE, "1000000"), ("log.cleaner.backoff.ms", "999")], &[]);
        let cmak = (cmak().flag("cmak.clusters.c.bootstrap-servers", kafka.bootstrap_servers()))
            .flags([("cmak.findings.disk-warning-percent", 1), ("cmak.findings.disk-critical-percent", 100)])
            .flags([("cmak.findings.unused-after", "2s"), ("cmak.findings.abandoned-after", "2s")])
            .flag("cmak.lag.window", "2s")
            .start();
        Api::cluster(&cmak, "c").wait_until_read();
        Self { kafka, cmak }
    }

    fn risks_are_found(&self) {
        let singles = ["topic:left-alone", "topic:single", "topic:single-too"];
        assert_eq!(self.wait_for("single-replica", &singles)[1]["detail"], "3 of 3 partitions");
        self.wait_for("min-isr-too-high", &["topic:pair", "topic:strict"]);
        self.wait_for("one-rack", &["topic:one-rack"]);
        self.wait_for("rack-loss-stops-writes", &["topic:sound"]);
        self.wait_for("leftover-throttle", &["broker:1", "topic:throttled"]);
        let drift = self.wait_for("config-drift", &["config-key:log.cleaner.backoff.ms"]);
        assert!(drift[0]["detail"].as_str().unwrap().starts_with("999 on broker 1; "), "{drift}");
        assert_eq!(self.finding("skewed", "topic:lopsided")["detail"], "1 of 2 brokers has too many leaders");

        let dir = &self.kafka.log_dirs(1)[0];
        let _filler = fill_past_one_percent(dir);
        let disk = self.finding("disk-filling", &format!("log-dir:1:{dir}"));
        let (size, used) = volume(dir);
        let told: i64 = disk["detail"].as_str().unwrap().split('%').next().unwrap().parse().unwrap();
        assert!((told - 100 * used / size).abs() <= 2, "{disk} against {used} of {size} kB");

        let all = self.api().get("/findings");
        for kind in ["unreachable", "no-controller", "offline", "under-min-isr", "broker-down", "connector-failed"] {
            assert!(items(&all["clear"]).contains(&json!(kind)), "{kind} in {all}");
        }
        let searched = self.api().get("/findings/single-replica?q=SINGLE&size=1&page=2");
        assert_eq!(column(&searched["findings"], "subject"), json!(["topic:single-too"]));
        assert!(problem(&self.api().try_get("/findings/nothing"), 404, "not-found").contains("one-rack"));
        assert_eq!(self.cmak.get("/clusters/c/findings/nothing").status, 404);

        let page = Page::get(&self.cmak, "/clusters/c/findings");
        assert_eq!(page.text("#single-replica h2"), "Replication factor 1 3 topics");
        let list = Page::get(&self.cmak, "/clusters/c/findings/min-isr-too-high");
        assert_eq!(list.column("#finding-list", "Fix"), ["Plan 3 replicas", "Set min ISR to 2"]);
        assert_eq!(
            Page::get(&self.cmak, "/findings?q=rack").column("#finding-list", "First few"),
            ["one-rack", "sound"]
        );
    }

    fn idleness_is_found(&self) {
        let unused =
            ["lopsided", "one-rack", "pair", "single-too", "strict", "throttled"].map(|it| format!("topic:{it}"));
        let found = self.wait_for("unused-topic", &unused.each_ref().map(String::as_str));
        assert!(found[0]["detail"].as_str().unwrap().starts_with("nothing was written for at least"), "{found}");
        self.wait_for("group-abandoned", &["group:gone", &format!("group:{ODD}")]);
        let stopped = self.wait_for("group-stopped", &["group:gone"]);
        assert!(stopped[0]["detail"].as_str().unwrap().starts_with("28 records behind"), "{stopped}");

        self.api().send("POST", "/topics/single/purge", json!({"offsets": {"1": 4}, "confirm": "single"}));
        let overtaken = self.wait_for("group-overtaken", &["group:gone"]);
        assert_eq!(overtaken[0]["detail"], "unread records of single were deleted");

        let writer = self.kafka.keep_writing("strict", "key");
        wait_until("a topic that is written to be in use", || {
            let subjects = self.subjects("unused-topic");
            (!subjects.contains("topic:strict")).then_some(()).ok_or(subjects)
        });
        writer.finish();
    }

    fn fixes_work(&self) {
        for (kind, subject) in [("leftover-throttle", "topic:throttled"), ("min-isr-too-high", "topic:strict")] {
            let (path, form) = self.fix(kind, subject);
            form.submit(&self.cmak, &path, &[]).submit(&self.cmak, &path, &[("step", "apply")]).done();
        }
        let (path, form) = self.fix("leftover-throttle", "broker:1");
        form.submit(&self.cmak, &path, &[]).done();
        let (path, form) = self.fix("config-drift", "config-key:log.cleaner.backoff.ms");
        form.submit(&self.cmak, &path, &[("step", "remove")]).done();
        let (path, form) = self.fix("group-abandoned", &format!("group:{ODD}"));
        assert!(form.text("main").contains("odd \"<b>"), "{path}");

        let kinds = self.api().get("/findings");
        let all = items(&kinds["kinds"]).iter().find(|it| it["kind"] == "single-replica").unwrap();
        let fields = Page::get(&self.cmak, all["fix"]["page"].as_str().unwrap()).fields();
        let field = |name| &fields.iter().find(|it| it.0 == name).unwrap().1;
        assert_eq!([field("topics"), field("replicationFactor")], ["left-alone single single-too", "3"]);
        Page::get(&self.cmak, "/clusters/c/assignment/confirm?finding=offline").failed(200, "No topic has");

        let (_, form) = self.fix("single-replica", "topic:single-too");
        form.submit(&self.cmak, "/clusters/c/plans", &[("goal", "rebalance")]);
        self.api().send("POST", "/plans/1/run", json!({"throttleBytesPerSecond": 1_000_000}));
        self.api().wait_for("/plans/1", |plan| plan["state"] == "done");
        self.wait_for("single-replica", &["topic:left-alone", "topic:single"]);
        self.wait_for("min-isr-too-high", &["topic:pair"]);
        self.wait_for("leftover-throttle", &[]);
        self.wait_for("config-drift", &[]);
        let kept = self.kafka.tools().configs(Entity::Topic("throttled"));
        assert_eq!(kept, [("retention.ms".to_owned(), "7200000".to_owned())].into());
    }

    /// It holds a replica of `pair`, and is not the controller.
    pub fn victim(&self) -> i32 {
        if self.kafka.kraft_controller() == 3 { 2 } else { 3 }
    }

    fn a_broker_dies(&self) {
        let victim = format!("broker:{}", self.victim());
        self.kafka.kill(self.victim());
        let down = self.wait_for("broker-down", &[&victim]);
        assert!(down[0]["fix"].is_null() && down[0]["advice"].to_string().contains("add a broker first"), "{down}");
        let offline = self.wait_for("offline", &["topic:left-alone", "topic:single"]);
        assert_eq!((&offline[1]["detail"], &offline[1]["fix"]), (&json!("1 of 3 partitions"), &Value::Null));
        assert_eq!(self.wait_for("under-min-isr", &["topic:pair"])[0]["fix"]["label"], "Move to live brokers");
        let short = self.kafka.tools().describe_topics().into_iter().filter(|(_, topic)| {
            topic.partitions.iter().any(|it| it.leader.is_none() || it.isr.len() < it.replicas.len())
        });
        let short: Vec<_> = short.map(|(name, _)| format!("topic:{name}")).collect();
        self.wait_for("under-replicated", &short.iter().map(String::as_str).collect::<Vec<_>>());
        self.api().wait_for("/findings/disk-filling", |it| it["unjudged"]["subjects"] == json!([victim]));
        self.api().wait_for("/findings/group-falling-behind", |it| it["unjudged"]["subjects"] == json!(["group:gone"]));
        let page = Page::get(&self.cmak, "/clusters/c/findings");
        assert_eq!(page.attributes("#found article", "id")[..2], ["offline", "under-min-isr"]);
    }

    fn all_brokers_die(&self) {
        let mut live = self.kafka.live_broker_ids();
        live.sort_by_key(|&id| id == self.kafka.kraft_controller());
        live.into_iter().for_each(|id| self.kafka.kill(id));
        self.wait_for("unreachable", &["cluster"]);
        let offline = self.api().get("/findings/offline");
        assert!(offline["stale"] == true && offline["page"]["all"].as_u64() >= Some(2), "{offline}");
        assert_eq!(self.api().get("/findings")["clear"].as_array().unwrap().iter().find(|it| *it == "skewed"), None);
        assert!(Page::get(&self.cmak, "/clusters/c/findings").text("#offline h2").ends_with("as last seen"));
        assert_eq!(self.cmak.get("/api/ready").status, 200);
    }

    pub fn api(&self) -> Api<'_> {
        Api::cluster(&self.cmak, "c")
    }

    fn subjects(&self, kind: &str) -> BTreeSet<String> {
        let list = self.api().get(&format!("/findings/{kind}"));
        items(&list["findings"]).iter().map(|it| it["subject"].as_str().unwrap().to_owned()).collect()
    }

    /// Waits until exactly these have a kind of finding, by fresh data.
    #[track_caller]
    fn wait_for(&self, kind: &str, subjects: &[&str]) -> Value {
        let is_so = |list: &Value| list["stale"] == false && column(&list["findings"], "subject") == json!(subjects);
        self.api().wait_for(&format!("/findings/{kind}"), is_so)["findings"].take()
    }

    #[track_caller]
    fn finding(&self, kind: &str, subject: &str) -> Value {
        let find = |list: &Value| items(&list["findings"]).iter().find(|it| it["subject"] == subject).cloned();
        find(&self.api().wait_for(&format!("/findings/{kind}"), |list| find(list).is_some())).unwrap()
    }

    #[track_caller]
    fn fix(&self, kind: &str, subject: &str) -> (String, Page) {
        let path = self.finding(kind, subject)["fix"]["page"].as_str().expect("a fix").to_owned();
        let form = Page::get(&self.cmak, &path);
        (path, form)
    }
}

/// The size of a folder's volume and what is not available of it, in kB.
pub fn volume(dir: &str) -> (i64, i64) {
    let df = String::from_utf8(Command::new("df").args(["-Pk", dir]).output().unwrap().stdout).unwrap();
    let sizes: Vec<i64> = df.lines().nth(1).unwrap().split_whitespace().filter_map(|it| it.parse().ok()).collect();
    (sizes[0], sizes[0] - sizes[2])
}

/// No limit can be set below 1%, and a new volume for temporary files is emptier than that.
fn fill_past_one_percent(dir: &str) -> tempfile::NamedTempFile {
    let (filler, (size, used)) = (tempfile::NamedTempFile::new().unwrap(), volume(dir));
    let lacking = size / 50 - used;
    if lacking > 0 {
        let reserved = Command::new("fallocate").arg(format!("--length={lacking}K")).arg(filler.path()).status();
        assert!(reserved.unwrap().success());
    }
    filler
}
