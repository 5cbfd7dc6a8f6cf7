//! ACLs, as `kafka-acls` sees them.

use std::collections::BTreeSet;

use serde_json::json;

use crate::html::Page;
use crate::rig::{KRAFT, Rig, binding, bindings, on_each_rig, page};
use crate::support::{encode, problem};
use crate::tools::{acl_tool, lines, listed_acls};

on_each_rig!(presets_make_what_kafka_acls_makes, a_deletion_takes_just_the_chosen_acls);

/// One principal's ACLs, without its name.
fn of(acls: &BTreeSet<String>, user: &str) -> BTreeSet<String> {
    let principal = format!(" User:{user} ");
    acls.iter().filter(|acl| acl.contains(&principal)).map(|acl| acl.replace(&principal, " ")).collect()
}

fn presets_make_what_kafka_acls_makes(rig: &Rig) {
    let (api, cmak) = (rig.api(), &rig.cmak);
    let producer = "--producer --topic preset-a --transactional-id preset-tx --idempotent --allow-host 10.1.2.3";
    acl_tool(&rig.kafka, &format!("--add --allow-principal User:tool-producer {producer}"));
    let consumer = "--consumer --topic preset- --group preset-g --resource-pattern-type prefixed";
    acl_tool(&rig.kafka, &format!("--add --allow-principal User:tool-consumer {consumer}"));

    let mut wanted = json!({
        "producer": {"principal": "User:api-producer", "host": "10.1.2.3", "topic": "preset-a", "transactionalId": "preset-tx", "idempotent": true},
        "consumer": {"principal": "User:api-consumer", "topic": "preset-", "group": "preset-g", "patternType": "PREFIXED"},
        "dryRun": true,
    });
    let preview = api.send("POST", "/acls", wanted.clone());
    assert_eq!(api.get("/acls?principal=User:api-producer")["acls"], json!([]));
    wanted["dryRun"] = false.into();
    let created = api.send("POST", "/acls", wanted.clone());
    assert_eq!((&created["changed"], &created["visible"]), (&preview["changed"], &json!(true)));
    let again = api.send("POST", "/acls", wanted);
    assert_eq!((&again["changed"], &again["unchanged"]), (&json!([]), &created["changed"]));

    let forms: [(_, &[_]); 2] = [
        (
            "producer",
            &[("host", " 10.1.2.3 "), ("topic", "preset-a"), ("transactionalId", "preset-tx"), ("idempotent", "true")],
        ),
        ("consumer", &[("topic", "preset-"), ("group", "preset-g"), ("patternType", "Prefixed")]),
    ];
    for (preset, typed) in forms {
        let path = page(&format!("/acls/create?preset={preset}&principal=User:form-{preset}"));
        let preview = Page::get(cmak, &path).submit(cmak, &path, &[typed, &[("step", "preview")]].concat());
        let shown = preview.texts("tbody tr").len();
        let list = Page::get(cmak, &preview.submit(cmak, &path, &[("step", "apply")]).done());
        assert_eq!(list.column("#ACL-list", "Principal"), vec![format!("User:form-{preset}"); shown]);
    }

    let judged = listed_acls(&rig.kafka);
    let listed = lines(&api.get("/acls?size=1000")["acls"]);
    for (preset, count) in [("producer", 6), ("consumer", 3)] {
        let expected = of(&judged, &format!("tool-{preset}"));
        assert_eq!(expected.len(), count);
        assert_eq!(of(&judged, &format!("api-{preset}")), expected);
        assert_eq!(of(&judged, &format!("form-{preset}")), expected);
        assert_eq!(of(&listed, &format!("tool-{preset}")), expected);
    }
    let found = lines(&api.get("/acls?q=TOOL-producer+write&show=transactional-id")["acls"]);
    assert_eq!(found, ["allow User:tool-producer write transactionalid literal preset-tx 10.1.2.3".to_owned()].into());
}

/// Each neighbour differs from a chosen ACL in one field, or would be matched by it if it were a filter.
fn a_deletion_takes_just_the_chosen_acls(rig: &Rig) {
    let (api, cmak) = (rig.api(), &rig.cmak);
    let chosen = [
        "Allow User:del All Group Literal * *",
        "Allow User:* Read Group Literal del *",
        "Allow User:del Read Group Prefixed del *",
    ];
    let neighbours = [
        "Deny User:del All Group Literal * *",
        "Allow User:del Read Group Literal * *",
        "Allow User:del All Group Literal del *",
        "Allow User:del All Group Literal * 10.0.0.1",
        "Allow User:del All TransactionalId Literal * *",
        "Allow User:del Read Group Literal del *",
        "Allow User:del Read Group Prefixed del-2 *",
    ];
    api.send("POST", "/acls", bindings(&[&chosen[..], &neighbours].concat()));
    let absent = "Allow User:del Describe Group Literal del *";
    let deleted = api.send("POST", "/acls/delete", bindings(&[&chosen[..], &[absent]].concat()));
    assert_eq!(lines(&deleted["changed"]), lines(&bindings(&chosen)["acls"]));
    assert_eq!(deleted["unchanged"], json!([binding(absent)]));

    // From the list's checkboxes, with names that mean something in HTML and in URLs.
    let principal = "User:CN=del <b>\"é\"&%2A*+,OU=x";
    let path = page("/acls/create");
    let typed = [("principal", principal), ("resourceType", "Group"), ("resourceName", "del a*b:c"), ("host", "::1")];
    let ticked = [("operation.Read", "true"), ("operation.Delete", "true"), ("step", "apply")];
    let theirs = Page::get(cmak, &path).submit(cmak, &path, &[&typed[..], &ticked].concat()).done();
    let list = Page::get(cmak, &format!("{theirs}&q=delete&tick=all"));
    assert_eq!(list.column("#ACL-list", "Principal"), [principal]);
    let path = page("/acls/delete");
    let confirmation = list.submit(cmak, &path, &[]);
    assert_eq!(api.get(&format!("/acls?principal={}", encode(principal)))["page"]["all"], 2);
    confirmation.submit(cmak, &path, &[]).done();
    Page::post(cmak, &path, &[]).failed(200, "Choose from 1 to 1000 ACLs");

    let mut expected = lines(&bindings(&neighbours)["acls"]);
    expected.insert(format!("allow {principal} read group literal del a*b:c 0:0:0:0:0:0:0:1"));
    let mut left = listed_acls(&rig.kafka);
    left.retain(|acl| acl.contains("del ") || acl.contains("del-2"));
    assert_eq!(left, expected);
}

#[test]
fn acls_that_could_never_match_are_refused() {
    let (api, cmak) = (KRAFT.api(), &KRAFT.cmak);
    for (acl, words) in [
        ("Allow bad Read Topic Literal bad *", "a type and a name"),
        ("Allow user:bad Read Topic Literal bad *", "must be written User"),
        ("Allow User:bad Read Topic Literal bad* *", "use a prefix"),
        ("Allow User:bad Read Group Prefixed bad* *", "without a *"),
        ("Allow User:bad Read Topic Literal bad host.example", "Kafka matches no names"),
        ("Allow User:bad Read Topic Literal bad 10.0.0.0/33", "Kafka matches no names"),
        ("Allow User:bad Write Group Literal bad *", "A Group has no operation Write"),
        ("Allow User:bad Alter Cluster Literal bad *", "kafka-cluster"),
        ("Allow User:bad Any Topic Literal bad *", "acls[1].operation: Must be one of All, Read"),
        ("Allow User:bad Read Topic Code2 bad *", "acls[1].patternType"),
    ] {
        let body = bindings(&["Allow User:bad Read Topic Literal bad *", acl]);
        let detail = problem(&api.try_send("POST", "/acls", body), 400, "invalid");
        assert!(detail.contains(words), "{acl}: {detail}");
    }
    let path = page("/acls/create?preset=consumer");
    let refused = Page::post(cmak, &path, &[("principal", "User:bad"), ("topic", "a b"), ("step", "apply")]);
    refused.failed(400, "Group: This field is required").failed(400, "cannot hold ' '");
    assert_eq!(refused.attributes("#topic", "value"), ["a b"]);
    assert_eq!(api.get("/acls?principal=User:bad")["acls"], json!([]));
}
