//! cmak on a file system that has no room left.

use sandbox::{Cmak, NewTopic, Port, Response, SmallDisk};
use serde_json::{Value, json};

use crate::receiver::Receiver;
use crate::support::{column, items, problem};
use crate::{KAFKA, prepare, set_lag, watching, webhook};

const LOGIN: [(&str, &str); 3] = [
    ("basicAuthentication.enabled", "true"),
    ("basicAuthentication.username", "ops"),
    ("basicAuthentication.password", "pw"),
];

fn ask(cmak: &Cmak, method: &str, path: &str, body: &Value) -> Response {
    let request = cmak.request(method, &format!("/api/v1{}", path.replace("/C", "/clusters/main"))).basic("ops", "pw");
    if method == "GET" { request } else { request.json(body) }.send()
}

#[track_caller]
fn get(cmak: &Cmak, path: &str) -> Value {
    sandbox::wait_until(path, || {
        let reply = ask(cmak, "GET", path, &Value::Null);
        if reply.status == 200 { Ok(reply.json()) } else { Err(reply) }
    })
}

/// One write of each kind.
fn writes(name: &str, nowhere: &Port) -> [(&'static str, Value); 6] {
    [
        ("/clusters", json!({"name": name, "bootstrapServers": nowhere.address()})),
        ("/C/plans", json!({"topics": ["disk"]})),
        ("/C/offset-changes", json!({"group": "disk", "to": "offset", "offset": 99})),
        ("/tokens", json!({"name": name})),
        ("/C/silences", json!({"subject": "topic:nothing", "comment": name, "minutes": 60})),
        ("/C/topics", json!({"name": format!("disk-{name}"), "partitions": 1, "replicationFactor": 1})),
    ]
}

fn stored(cmak: &Cmak) -> Vec<Value> {
    let lists = [
        ("/clusters", "clusters", "name"),
        ("/C/plans", "plans", "id"),
        ("/tokens", "tokens", "id"),
        ("/alerts/silences", "silences", "id"),
        ("/audit?show=done&q=main", "records", "id"),
    ];
    // Previews are in no list.
    let previews = (1..6).filter(|id| ask(cmak, "GET", &format!("/C/offset-changes/{id}"), &Value::Null).status == 200);
    lists
        .map(|(path, list, field)| column(&get(cmak, path)[list], field))
        .into_iter()
        .chain([previews.collect()])
        .collect()
}

#[test]
fn a_full_disk_refuses_each_write_clearly_and_loses_nothing() {
    prepare("disk");
    let (disk, nowhere, receiver) = (SmallDisk::mount(), Port::reserve(), Receiver::start(200));
    let builder = watching(disk.cmak(env!("CARGO_BIN_EXE_cmak")).flags(LOGIN), &KAFKA, "disk");
    let mut cmak = webhook(builder, "ops", "json", &receiver.url()).start();
    let words = format!("the disk that holds {} is full", disk.data_dir().display());
    let accepts = |cmak: &Cmak, name| {
        get(cmak, "/C/groups/disk");
        writes(name, &nowhere).map(|(path, body)| {
            let reply = ask(cmak, "POST", path, &body);
            assert!(reply.status < 300, "{path}: {reply:?}");
            reply.json()
        })
    };
    let apply = format!("/C/offset-changes/{}/apply", accepts(&cmak, "before")[2]["id"]);
    let refuses = |cmak: &Cmak| {
        get(cmak, "/C/groups/disk");
        for (path, body) in writes("refused", &nowhere).into_iter().chain([(&*apply, json!({}))]) {
            let detail = problem(&ask(cmak, "POST", path, &body), 507, "disk-full");
            assert!(detail.starts_with("Nothing was saved") && detail.contains(&words), "{path}: {detail}");
        }
    };

    // The last writes that fit go into room that the files have already. Each of them must be kept.
    disk.fill();
    let token = |number| ask(&cmak, "POST", "/tokens", &json!({"name": format!("last-{number}")})).status;
    let fitted = (0..40).take_while(|&number| token(number) == 201).count();
    let before = stored(&cmak);
    assert_eq!(items(&before[2]).len(), 1 + fitted);
    refuses(&cmak);
    let fields = [("topic", "disk-refused"), ("partitions", "1"), ("replication", "1")];
    let form = cmak.request("POST", "/clusters/main/topics/create").basic("ops", "pw").form(&fields).send();
    assert!(form.text().contains(&words) && form.text().contains("disk-refused"), "{form:?}");
    assert!(!KAFKA.tools().list_topics().iter().any(|topic| topic == "disk-refused"));
    assert_eq!(get(&cmak, "/C/groups/disk")["lag"], 0);

    KAFKA.create_topic(NewTopic::new("disk-polled", 1, 1));
    get(&cmak, "/C/topics/disk-polled");
    set_lag("disk", 50);
    receiver.wait_for(&["firing"]);
    assert!(get(&cmak, "/alerts")["trouble"].as_str().is_some_and(|trouble| trouble.contains(&words)));
    set_lag("disk", 0);
    receiver.wait_for(&["firing", "resolved"]);

    cmak.kill();
    disk.fill();
    cmak.restart();
    assert_eq!(stored(&cmak), before);
    refuses(&cmak);
    assert!(cmak.terminate().success());
    disk.fill();
    cmak.restart();
    assert_eq!(stored(&cmak), before);
    disk.free();
    accepts(&cmak, "between");

    // A clean stop removes SQLite's side files, for which there is then no room.
    let before = stored(&cmak);
    assert!(cmak.terminate().success());
    disk.fill();
    cmak.restart();
    assert_eq!(stored(&cmak), before);
    refuses(&cmak);
    disk.free();
    accepts(&cmak, "after");
    let after = stored(&cmak);
    cmak.restart();
    assert_eq!(stored(&cmak), after);
    assert!(after.iter().zip(&before).all(|(after, before)| items(after).len() > items(before).len()), "{after:?}");
}

#[test]
fn a_first_start_on_a_full_disk_says_why_it_fails() {
    let disk = SmallDisk::mount();
    disk.fill();
    let (status, output) = disk.cmak(env!("CARGO_BIN_EXE_cmak")).run();
    let words = format!("error: the disk that holds {} is full", disk.data_dir().display());
    assert!(!status.success() && output.contains(&words), "{output}");
    disk.free();
    assert_eq!(disk.cmak(env!("CARGO_BIN_EXE_cmak")).start().get("/alerts").status, 200);
}
