//! SCRAM users, which must be able to log in.

use std::fs;

use sandbox::wait_for_equal;
use serde_json::json;

use crate::html::Page;
use crate::rig::{Attempt, Rig, SHA_256, SHA_512, bindings, on_each_rig, page};
use crate::support::problem;
use crate::tools::config_tool;

on_each_rig!(a_user_logs_in_with_its_latest_password_only);

/// Every password here starts so.
const PLANTED: &str = "planted-secret";

fn a_user_logs_in_with_its_latest_password_only(rig: &Rig) {
    let (api, cmak, user) = (rig.api(), &rig.cmak, "scram-ops@a/b");
    let [first, second, third] = ["é,=\"<1> ", "2", "3"].map(|end| format!("{PLANTED}-{end}"));
    rig.topic_with_a_record("scram");
    api.send("POST", "/acls", bindings(&[&format!("Allow User:{user} Read Topic Literal scram *")]));
    let logs_in = |password: &str, mechanism, expected| {
        wait_for_equal(&format!("a login by {mechanism}"), expected, || {
            rig.try_to_read("scram", user, password, mechanism)
        });
    };
    let mut seen = Vec::new();

    let path = page("/scramUsers/create");
    let mut typed =
        vec![("name", user), ("password", &first), (SHA_256, "true"), (SHA_512, "true"), ("iterations", "8192")];
    let refused = cmak.post_form(&path, &[&typed[..], &[("again", &*second)]].concat());
    seen.push(refused.text().to_owned());
    assert_eq!(Page::from(refused).failed(400, "The two passwords differ").attributes("#name", "value"), [user]);
    typed.push(("again", &first));
    let created = cmak.post_form(&path, &typed);
    seen.push(created.text().to_owned());
    Page::from(created).done();
    logs_in(&first, SHA_256, Attempt::Read);
    logs_in(&first, SHA_512, Attempt::Read);

    // Neither request may stand in for the other.
    for (method, name, status, code) in [("POST", user, 409, "conflict"), ("PATCH", "scram-nobody", 404, "not-found")] {
        seen.push(problem(
            &api.try_send(method, "/scram-users", json!({"name": name, "password": second})),
            status,
            code,
        ));
    }
    let foreign = json!({"name": "scram-é", "password": second});
    assert!(problem(&api.try_send("POST", "/scram-users", foreign), 400, "invalid").contains("ASCII"));
    let few = json!({"name": user, "password": second, "iterations": 10});
    assert!(problem(&api.try_send("PATCH", "/scram-users", few), 400, "invalid").contains("4096"));

    let changed = api.send("PATCH", "/scram-users", json!({"name": user, "password": second}));
    assert_eq!(changed, json!({"visible": true, "unchangedMechanisms": []}));
    logs_in(&second, SHA_256, Attempt::Read);
    logs_in(&first, SHA_512, Attempt::BadLogin);

    config_tool(
        &rig.kafka,
        "--alter --entity-type users --entity-name scram-tool --add-config SCRAM-SHA-256=[iterations=5000,password=x]",
    );
    let judged = config_tool(&rig.kafka, "--describe --entity-type users");
    let line = judged.lines().find(|line| line.contains("'scram-ops")).unwrap_or_else(|| panic!("{judged}"));
    assert!(line.contains("SCRAM-SHA-256=iterations=8192") && line.contains("SCRAM-SHA-512=iterations=8192"), "{line}");
    let listed = api.wait_for("/scram-users?q=scram-tool", |list| list["page"]["matching"] == 1);
    assert_eq!(
        listed["users"],
        json!([{"name": "scram-tool", "credentials": [{"mechanism": SHA_256, "iterations": 5000}]}])
    );

    let list = Page::get(cmak, &page("/scramUsers?q=scram-ops"));
    let [_, change, delete] = &list.attributes("tbody a", "href")[..] else { panic!("{}", list.text("main")) };
    let changed =
        Page::get(cmak, change).submit(cmak, change, &[("password", &third), ("again", &third), (SHA_256, "false")]);
    assert!(changed.text(".alert-success").contains("SCRAM-SHA-256 still takes the old one"));
    logs_in(&third, SHA_512, Attempt::Read);
    logs_in(&second, SHA_256, Attempt::Read);

    problem(&api.try_send("DELETE", "/scram-users?name=scram-tool&mechanisms=x", json!({})), 400, "invalid");
    problem(
        &api.try_send("DELETE", &format!("/scram-users?name=scram-tool&mechanism={SHA_512}"), json!({})),
        404,
        "not-found",
    );
    api.send("DELETE", &format!("/scram-users?name=scram-tool&mechanism={SHA_256}"), json!({}));
    Page::get(cmak, delete).submit(cmak, delete, &[("confirm", "scram")]).failed(400, "Must be exactly");
    Page::get(cmak, delete).submit(cmak, delete, &[("confirm", user)]).done();
    logs_in(&third, SHA_512, Attempt::BadLogin);
    logs_in(&second, SHA_256, Attempt::BadLogin);
    assert_eq!(api.get("/scram-users?q=scram-tool")["users"], json!([]));

    let audit = cmak.get("/api/v1/audit?q=scram-ops").text().to_owned();
    assert!(audit.contains("scram-user.password") && audit.contains("8192 iterations"), "{audit}");
    seen.extend([audit, cmak.log()]);
    let files = fs::read_dir(cmak.dir().join("data")).unwrap().filter_map(|file| fs::read(file.unwrap().path()).ok());
    seen.extend(files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
    assert_eq!(seen.iter().position(|text| text.contains(PLANTED)), None);
}
