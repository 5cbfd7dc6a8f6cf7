//! Logkafka's routes on a real ZooKeeper. They need no broker, so there is none.

use std::sync::LazyLock;
use std::thread;

use sandbox::{Cmak, CmakBuilder, ZOOKEEPER_3_4, ZOOKEEPER_3_9, ZnodeClient, ZooKeeper};
use serde_json::{Value, json};

use crate::html::Page;
use crate::support::{self, Api, encode, pick, problem, table};

static SERVER: LazyLock<ZooKeeper> = LazyLock::new(|| ZooKeeper::start(ZOOKEEPER_3_9));

const LOG: &str = "/var/log/my app.%Y%m%d";
const ENTRY: &str = "/clusters/c/logkafkas/web-1/%2Fvar%2Flog%2Fmy%20app.%25Y%25m%25d";
const CREATE: &str = "/clusters/c/logkafkas/create";

/// A chroot of its own, and a `cmak` whose cluster `c` has Logkafka there.
fn prepare(server: &ZooKeeper, chroot: &str) -> (ZnodeClient, CmakBuilder) {
    server.client().create(chroot, "");
    let hosts = format!("{}{chroot}", server.address());
    let cmak = support::cmak().flag("cmak.clusters.c.zk-hosts", &hosts).flag("cmak.clusters.c.logkafka-enabled", true);
    (ZnodeClient::new(&hosts), cmak)
}

fn stored(znodes: &ZnodeClient, id: &str) -> Value {
    serde_json::from_str(&znodes.get(&format!("/logkafka/config/{id}")).unwrap()).unwrap()
}

/// Posts CMAK's fields, as a script would.
fn post(cmak: &Cmak, path: &str, log_path: &str, configs: &[(&str, &str)]) -> Page {
    let names: Vec<_> =
        (0..configs.len()).map(|index| ["name", "value"].map(|part| format!("configs[{index}].{part}"))).collect();
    let configs =
        names.iter().zip(configs).flat_map(|([name, value], config)| [(&**name, config.0), (&**value, config.1)]);
    Page::post(
        cmak,
        path,
        &Vec::from_iter([("logkafka_id", "web-1"), ("log_path", log_path)].into_iter().chain(configs)),
    )
}

#[test]
fn an_entrys_life_through_cmaks_forms() {
    life_through_the_forms(&SERVER);
}

#[test]
#[ignore = "slow"]
fn an_entrys_life_on_zookeeper_3_4() {
    life_through_the_forms(&ZooKeeper::start(ZOOKEEPER_3_4));
}

fn life_through_the_forms(server: &ZooKeeper) {
    let (znodes, cmak) = prepare(server, "/forms");
    let cmak = &cmak.start();
    assert_eq!(Page::get(cmak, "/clusters/c/logkafkas").text(".empty"), "There is no Logkafka entry.");
    Page::get(cmak, ENTRY).failed(200, "has no entry for");
    Page::post(cmak, &format!("{ENTRY}/enableConfig"), &[]).failed(200, "has no entry for");
    post(cmak, CREATE, "app.log", &[("topic", "t")]).failed(400, "Log path: log path is illegal, must be absolute");
    post(cmak, CREATE, LOG, &[("topic", "t"), ("batch", "1")]).failed(200, "Unknown configuration \"batch\"");

    let form = Page::get(cmak, "/clusters/c/createLogkafka");
    let refused = form.submit(cmak, CREATE, &[("logkafka_id", "web-1"), ("log_path", LOG)]);
    refused.failed(200, "requirement failed: Topic is null");
    assert_eq!(znodes.children("/"), [""; 0]);
    let topic = form.config_field("topic");
    assert_eq!(refused.submit(cmak, CREATE, &[(&topic, "logs")]).done(), ENTRY);
    let mut expected = json!({
        "topic": "logs", "valid": "true", "follow_last": "true", "read_from_head": "true", "remove_delimiter": "true",
        "batchsize": "200", "line_delimiter": "10", "partition": "-1", "compression_codec": "none", "required_acks": "1",
        "message_timeout_ms": "0", "lagging_max_bytes": "0", "rotate_lagging_max_sec": "0",
    });
    assert_eq!(stored(&znodes, "web-1"), json!({LOG: expected}));
    refused.submit(cmak, CREATE, &[(&topic, "other")]).failed(200, "already");

    // Another tool adds what we do not know. A blank field clears its key, and all else stays.
    let update = format!("{ENTRY}/updateConfig");
    let stale = Page::get(cmak, &update);
    (expected["owner"], expected["retries"], expected["key"]) = (json!("ops"), json!(3), json!("a\nb"));
    znodes.set("/logkafka/config/web-1", json!({LOG: expected, "schema": 2}).to_string());
    stale.submit(cmak, &update, &[(&topic, "other")]).failed(200, "changed after it was read");
    let form = Page::get(cmak, &update);
    assert_eq!(form.submit(cmak, &update, &[(&form.config_field("batchsize"), "")]).done(), ENTRY);
    expected.as_object_mut().unwrap().remove("batchsize");
    post(cmak, &update, LOG, &[("partition", "3")]).done();
    post(cmak, &update, "/var/log/other", &[("partition", "4")]).failed(400, "Must be exactly");
    assert_eq!(Page::post(cmak, &format!("{ENTRY}/disableConfig"), &[]).done(), ENTRY);
    (expected["partition"], expected["valid"]) = (json!("3"), json!("false"));
    assert_eq!(stored(&znodes, "web-1"), json!({LOG: expected, "schema": 2}));
    Page::post(cmak, &Page::get(cmak, ENTRY).attributes("#switch", "action")[0], &[]).done();
    assert_eq!(stored(&znodes, "web-1")[LOG]["valid"], "true");

    post(cmak, CREATE, LOG, &[("topic", "anew")]).done();
    assert_eq!(stored(&znodes, "web-1")[LOG], json!({"topic": "anew", "owner": "ops", "retries": 3}));

    let entry = Page::get(cmak, ENTRY);
    let delete = &entry.attributes("#form", "action")[0];
    Page::post(cmak, delete, &[]).failed(400, "Unknown error deleting logkafka!");
    assert_eq!(entry.submit(cmak, delete, &[]).done(), "/clusters/c/logkafkas");
    assert_eq!(stored(&znodes, "web-1"), json!({"schema": 2}));
}

#[test]
fn the_list_shows_what_collectors_report() {
    let (znodes, cmak) = prepare(&SERVER, "/list");
    let (on, off) = (json!({"topic": "logs", "valid": "true"}), json!({"topic": "<b>", "valid": "FALSE"}));
    let file = json!({"realpath": "/big.1", "last_rotate_time_sec": "1700000000", "inode": "42", "filepos": "4294967296", "filesize": "5000000000"});
    for (path, data) in [
        ("config/a", json!({"/big": on, "/gone": on, "/new": on}).to_string()),
        ("client/a", json!({"/big": file, "/gone": {"filesize": "-1", "filepos": "x"}, "/orphan": file}).to_string()),
        ("config/b", json!({"/off": off}).to_string()),
        ("config/c", "{\"/cut".to_owned()),
        ("config/d", json!({"/unsure": on}).to_string()),
        ("client/d", "[]".to_owned()),
    ] {
        znodes.create(&format!("/logkafka/{path}"), data);
    }
    let cmak = cmak.start();
    let api = Api::cluster(&cmak, "c");
    let list = api.get("/logkafkas");
    assert_eq!(
        table(&list["entries"], &["id", "logPath", "enabled", "state", "filePosition", "fileSize"]),
        json!([
            ["a", "/big", true, "collecting", 1_i64 << 32, 5_000_000_000_i64],
            ["a", "/gone", true, "no-file", null, -1],
            ["a", "/new", true, "scanning", null, null],
            ["a", "/orphan", false, "collecting", 1_i64 << 32, 5_000_000_000_i64],
            ["b", "/off", false, "inactive", null, null],
            ["d", "/unsure", true, "unknown", null, null],
        ])
    );
    let big = api.get("/logkafka?id=a&logPath=/big");
    assert_eq!(
        pick(&big, &["realPath", "rotatedAt", "inode", "settings"]),
        json!(["/big.1", "2023-11-14T22:13:20Z", 42, on])
    );

    let page = Page::get(&cmak, "/clusters/c/logkafkas?sort=fileSize&order=desc&size=3");
    assert_eq!(page.column("#log-list", "File Size"), ["5,000,000,000", "5,000,000,000", "-1"]);
    assert!(
        ["config/c cannot be read", "client/d cannot be read"]
            .iter()
            .all(|words| page.text("#notices").contains(words))
    );
    assert_eq!(Page::get(&cmak, "/clusters/c/logkafkas?show=inactive").column("#log-list", "Topic"), ["<b>"]);

    // A damaged znode is not written over, and an id reaches no znode but its own.
    let new = json!({"id": "c", "logPath": "/x", "settings": on});
    assert!(problem(&api.try_send("POST", "/logkafkas", new), 409, "conflict").contains("left as it is"));
    assert_eq!(znodes.get("/logkafka/config/c").unwrap(), "{\"/cut");
    for id in ["../client/a", "", ".", "a/", "\u{e000}"] {
        let entry = format!("/logkafka?id={}&logPath=/big", encode(id));
        problem(&api.try_get(&entry), 404, "not-found");
        problem(&api.try_send("DELETE", &entry, json!({})), 404, "not-found");
    }
}

#[test]
fn writers_to_one_znode_lose_nothing() {
    let (znodes, cmak) = prepare(&SERVER, "/race");
    let cmak = cmak.start();
    let api = Api::cluster(&cmak, "c");
    thread::scope(|scope| {
        for number in 0..12 {
            let (api, entry) = (&api, format!("?id=h&logPath=/{number}"));
            scope.spawn(move || {
                let new = json!({"id": "h", "logPath": format!("/{number}"), "settings": {"topic": "t", "key": "k"}});
                let version = api.send("POST", "/logkafkas", new)["readVersion"].clone();
                api.send(
                    "PATCH",
                    &format!("/logkafka{entry}"),
                    json!({"settings": {"key": null}, "readVersion": version}),
                );
                api.send("POST", &format!("/logkafka/disable{entry}"), json!({}));
                match number % 3 {
                    0 => api.send("DELETE", &format!("/logkafka{entry}"), json!({})),
                    1 => api.send("POST", &format!("/logkafka/enable{entry}"), json!({})),
                    _ => Value::Null,
                }
            });
        }
    });
    let kept = (0..12).filter(|number| number % 3 != 0);
    let expected =
        kept.map(|number| (format!("/{number}"), json!({"topic": "t", "valid": (number % 3 == 1).to_string()})));
    assert_eq!(stored(&znodes, "h"), Value::Object(expected.collect()));
}

#[test]
fn the_clusters_switch_the_features_and_read_only_gate_it() {
    let (znodes, _) = prepare(&SERVER, "/gates");
    let held = json!({LOG: {"topic": "t"}});
    znodes.create("/logkafka/config/web-1", held.to_string());
    let delete = format!("/clusters/c/logkafkas/delete?h=web-1&l={}", encode(LOG));
    let forms = ["updateConfig", "enableConfig", "disableConfig"].map(|form| format!("{ENTRY}/{form}"));
    let builder = || prepare(&SERVER, "/gates").1;
    let no_features = builder().file("none.conf", "application.features = []").flag("config.file", "none.conf");
    for (cmak, message, status, code) in [
        (
            builder().flag("cmak.clusters.c.logkafka-enabled", false),
            "Unsupported feature : KMLogKafkaFeature",
            501,
            "unsupported",
        ),
        (no_features, "Feature disabled KMTopicManagerFeature", 403, "feature-disabled"),
        (builder().flag("cmak.clusters.c.read-only", true), "The cluster c is read-only.", 403, "read-only"),
    ] {
        let cmak = cmak.start();
        let writes = forms
            .iter()
            .map(String::as_str)
            .chain([CREATE, &delete])
            .map(|path| post(&cmak, path, LOG, &[("topic", "u")]));
        let gated = ["/clusters/c/createLogkafka", &forms[0], "/clusters/c/logkafkas", ENTRY];
        let reads = gated[..if code == "unsupported" { 4 } else { 2 }].iter().map(|path| Page::get(&cmak, path));
        for page in writes.chain(reads) {
            assert_eq!((page.status, page.text(".alert-danger")), (200, format!("Yikes! {message}")));
        }
        let entry = format!("/logkafka?id=web-1&logPath={}", encode(LOG));
        problem(&Api::cluster(&cmak, "c").try_send("DELETE", &entry, json!({})), status, code);
    }
    assert_eq!(stored(&znodes, "web-1"), held);
}

#[test]
fn a_zookeeper_that_is_down_is_never_an_empty_list() {
    let server = ZooKeeper::start(ZOOKEEPER_3_9);
    let cmak = prepare(&server, "/down").1.start();
    let api = Api::cluster(&cmak, "c");
    let new = json!({"id": "h", "logPath": "/a", "settings": {"topic": "t"}});
    api.send("POST", "/logkafkas", new.clone());
    server.kill();
    problem(&api.try_get("/logkafkas"), 503, "unavailable");
    Page::get(&cmak, "/clusters/c/logkafkas").failed(200, "cannot be read");
    assert!(problem(&api.try_send("POST", "/logkafkas", new), 503, "unavailable").contains("nothing was written"));
    server.restart();
    api.wait_for("/logkafkas", |list| list["page"]["all"] == 1);
}
