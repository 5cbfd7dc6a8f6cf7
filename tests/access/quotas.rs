//! Client quotas, as `kafka-configs` sees them.

use serde_json::json;

use crate::html::Page;
use crate::rig::{Rig, on_each_rig, page};
use crate::support::{problem, table};
use crate::tools::config_tool;

on_each_rig!(every_kind_of_entity_gets_its_quotas);

/// It is the only test that sets quotas, and they are too high to slow the others.
fn every_kind_of_entity_gets_its_quotas(rig: &Rig) {
    let (api, cmak) = (rig.api(), &rig.cmak);
    config_tool(&rig.kafka, "--alter --entity-type clients --entity-default --add-config consumer_byte_rate=900000000");
    for patch in [
        json!({"user": "q/a b", "values": {"producer_byte_rate": 5_000_000_000_i64, "request_percentage": 12.5}}),
        json!({"user": "<default>", "values": {"controller_mutation_rate": 70000}}),
        json!({"user": "q", "clientId": "app", "values": {"consumer_byte_rate": "2KiB/s"}}),
        json!({"user": "q", "clientId": "<default>", "values": {"consumer_byte_rate": 4096}}),
        json!({"clientId": "app", "values": {"producer_byte_rate": 1024}}),
        json!({"ip": "<default>", "values": {"connection_creation_rate": 100_000}}),
    ] {
        assert_eq!(api.send("PATCH", "/quotas", patch)["visible"], true);
    }
    let (path, typed) = (page("/quotas/create"), [("ip", " 10.0.0.7 "), ("connection_creation_rate", "20")]);
    Page::get(cmak, &path).submit(cmak, &path, &typed).done();
    Page::get(cmak, &path).submit(cmak, &path, &typed).failed(200, "There is a quota for ip 10.0.0.7 already");

    let listed = api.wait_for("/quotas", |list| list["page"]["all"] == 8);
    assert_eq!(
        table(&listed["quotas"], &["user", "clientId", "ip", "values"]),
        json!([
            [null, "<default>", null, {"consumer_byte_rate": 900_000_000}],
            [null, "app", null, {"producer_byte_rate": 1024}],
            ["<default>", null, null, {"controller_mutation_rate": 70000}],
            ["q", "<default>", null, {"consumer_byte_rate": 4096}],
            ["q", "app", null, {"consumer_byte_rate": 2048}],
            ["q/a b", null, null, {"producer_byte_rate": 5_000_000_000_i64, "request_percentage": 12.5}],
            [null, null, "<default>", {"connection_creation_rate": 100_000}],
            [null, null, "10.0.0.7", {"connection_creation_rate": 20}],
        ])
    );
    let kinds = ["users", "users --entity-type clients", "ips"];
    let judged = kinds.map(|kind| config_tool(&rig.kafka, &format!("--describe --entity-type {kind}"))).concat();
    for (entity, value) in [
        ("user-principal 'q/a b' are", "producer_byte_rate=5.0E9"),
        ("user-principal 'q/a b' are", "request_percentage=12.5"),
        ("the default user-principal are", "controller_mutation_rate=70000.0"),
        ("user-principal 'q', client-id 'app' are", "consumer_byte_rate=2048.0"),
        ("user-principal 'q', the default client-id are", "consumer_byte_rate=4096.0"),
        ("ip '10.0.0.7' are", "connection_creation_rate=20.0"),
        ("the default ip are", "connection_creation_rate=100000.0"),
    ] {
        assert!(
            judged.lines().any(|line| line.contains(entity) && line.contains(value)),
            "{entity} {value}:\n{judged}"
        );
    }

    for (patch, code, words) in [
        (json!({"values": {}}), "invalid", "Name a user"),
        (json!({"user": "q", "ip": "10.0.0.1", "values": {}}), "invalid", "cannot also name"),
        (json!({"ip": "10.0.0", "values": {"connection_creation_rate": 1}}), "rejected", "one IP address"),
        (json!({"ip": "10.0.0.1", "values": {"producer_byte_rate": 1}}), "rejected", "is not a quota of ip"),
        (
            json!({"user": "q", "values": {"consumer_byte_rate": 9, "producer_byte_rate": 1.5}}),
            "rejected",
            "whole number",
        ),
        (json!({"user": "q", "values": {"request_percentage": 0}}), "rejected", "above 0"),
    ] {
        let detail = problem(&api.try_send("PATCH", "/quotas", patch), 400, code);
        assert!(detail.contains(words), "{detail}");
    }
    assert_eq!(api.get("/quotas"), listed);

    // A form that was drawn before someone else's edit is refused. A fresh one removes what is blank.
    let edit = Page::get(cmak, &page("/quotas?q=q%2Fa")).attributes("tbody a", "href").remove(0);
    let stale = Page::get(cmak, &edit);
    api.send("PATCH", "/quotas", json!({"user": "q/a b", "values": {"consumer_byte_rate": 7}}));
    stale.submit(cmak, &edit, &[("request_percentage", "")]).failed(200, "changed after it was read");
    Page::get(cmak, &edit).submit(cmak, &edit, &[("request_percentage", "")]).done();
    let values = json!({"producer_byte_rate": 5_000_000_000_i64, "consumer_byte_rate": 7});
    assert_eq!(api.get("/quotas?q=q%2Fa")["quotas"][0]["values"], values);

    Page::get(cmak, &edit).submit(cmak, &edit, &[("step", "delete")]).done();
    problem(&api.try_send("DELETE", "/quotas?user=q", json!({})), 404, "not-found");
    problem(&api.try_send("DELETE", "/quotas?clientId=app&users=q", json!({})), 400, "invalid");
    api.send("DELETE", "/quotas?user=q&clientId=%3Cdefault%3E", json!({}));
    let left = table(&api.get("/quotas?show=user")["quotas"], &["user", "clientId"]);
    assert_eq!(left, json!([["<default>", null], ["q", "app"]]));
}
