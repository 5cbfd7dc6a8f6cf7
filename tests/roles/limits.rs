//! A role that is limited to some topics and groups.

use serde_json::json;

use crate::rig::{RIG, ask, get, send};
use crate::route_list::{fill, routes};
use crate::support::{self, column, pick, problem};

#[test]
fn what_a_role_leaves_out_is_on_no_route() {
    let done = |route, body| assert!(send("admin", route, body).status < 300, "{route}");
    done("POST /C/plans", json!({}));
    done("POST /C/leaders/elect", json!({"topic": "hidden-topic", "partitions": [0]}));
    let preview =
        send("admin", "POST /C/offset-changes", json!({"group": "hidden-group", "to": "offset", "offset": 3})).json();
    let change = format!("/C/offset-changes/{}", preview["id"]);
    done(&format!("POST {change}/apply"), json!({}));
    problem(&ask(&RIG.cmak, "team", &format!("GET {change}")).send(), 404, "unknown-change");

    let mut seen_by_admin = 0;
    for route in routes() {
        let read =
            |user, topic, group| ask(&RIG.cmak, user, &format!("GET {}", fill(&route, "main", topic, group))).send();
        let leaks =
            |text: &str| ["hidden-topic", "hidden-group", "hidden-cluster"].iter().any(|name| text.contains(name));
        assert!(!leaks(read("team", "own-open", "own-group").text()), "{route}");
        seen_by_admin += usize::from(leaks(read("admin", "own-open", "own-group").text()));
        // Asked for by name, it is as if it did not exist.
        let (hidden, absent) =
            (read("team", "hidden-topic", "hidden-group"), read("team", "absent-topic", "absent-group"));
        let digitless = |text: &str| text.replace("hidden-", "absent-").replace(|c: char| c.is_ascii_digit(), "").len();
        assert_eq!(hidden.status, absent.status, "{route}");
        if route.contains("{topic}") || route.contains("{group}") {
            assert_eq!(digitless(hidden.text()), digitless(absent.text()), "{route}: {}", hidden.text());
        }
    }
    assert!(seen_by_admin > 20, "only {seen_by_admin} routes had anything to hide");

    assert_eq!(column(&get("team", "/api/v1/clusters")["clusters"], "name"), json!(["main"]));
    assert_eq!(get("nobody", "/api/v1/clusters")["clusters"], json!([]));
    assert_eq!(get("team", "/C/topics?q=hidden")["topics"], json!([]));
    assert_eq!(
        [get("team", "/C/groups/own-group")["lag"].as_i64(), get("viewer", "/C/groups/own-group")["lag"].as_i64()],
        [Some(6), Some(15)]
    );
    assert!(get("team", "/C/brokers/1/stop-check").to_string().contains("Your role does not show all"));
    for route in ["GET /", "GET /search?q=main"] {
        let is_marked = |user| ask(&RIG.cmak, user, route).send().text().contains("partial view");
        assert!(is_marked("team") && !is_marked("viewer"), "{route}");
    }
}

#[test]
fn findings_and_metrics_hold_only_what_a_role_shows() {
    let metrics = |user| ask(&RIG.cmak, user, "GET /metrics").send().text().to_owned();
    let own = r#"kafka_consumergroup_lag_sum{cluster="main",consumergroup="own-group",topic="own-open"}"#;
    assert!(
        metrics("team").contains(own) && !metrics("team").contains("hidden") && metrics("admin").contains("hidden")
    );
    assert!(metrics("admin").contains("cmak_plan_active") && !metrics("team").contains("cmak_plan_"));
    assert!(!metrics("nobody").contains("cluster="));
    assert_eq!(ask(&RIG.cmak, "team", "GET /metrics?cluster=hidden-cluster").send().status, 403);
    let token = send("viewer", "POST /api/v1/tokens", json!({"name": "scraper"})).json();
    assert!(RIG.cmak.request("GET", "/metrics").bearer(token["token"].as_str().unwrap()).send().text().contains(own));

    let singles = |user| get(user, "/C/findings/single-replica?q=hidden-topic")["page"]["matching"].clone();
    assert_eq!([singles("team"), singles("viewer")], [0, 1]);
    assert!(get("team", "/C/findings/unused-topic")["unjudged"]["cause"].as_str().unwrap().contains("your role"));
}

#[test]
fn a_limited_operator_changes_and_reads_only_its_own() {
    let topic = |name| json!({"name": name, "partitions": 1, "replicationFactor": 1});
    let reset = |group, topic| json!({"group": group, "topic": topic, "to": "earliest"});
    for (route, body, allowed) in [
        ("POST /C/topics", topic("own-new"), true),
        ("POST /C/topics", topic("other-new"), false),
        ("POST /C/partitions", json!({"topics": ["own-new", "hidden-topic"], "partitions": 2}), false),
        ("DELETE /C/topics/hidden-topic", json!({}), false),
        ("POST /C/topics/hidden-topic/messages", json!({"value": ""}), false),
        ("POST /C/topics/hidden-topic/purge", json!({"offsets": {"0": 1}, "confirm": "hidden-topic"}), false),
        ("POST /C/leaders/elect", json!({"topic": "own-open"}), true),
        ("POST /C/leaders/elect", json!({}), false),
        ("POST /C/plans", json!({"topics": ["own-open"]}), false),
        ("POST /C/offset-changes", reset("own-group", "own-open"), true),
        ("POST /C/offset-changes", reset("own-group", "hidden-topic"), false),
        ("POST /C/offset-changes", reset("hidden-group", "own-open"), false),
        ("DELETE /C/group?id=own-group&confirm=own-group", json!({}), false),
        ("DELETE /C/topics/own-new", json!({}), true),
    ] {
        let reply = send("team", route, body);
        assert!(if allowed { reply.status < 300 } else { reply.status == 403 }, "{route}: {reply:?}");
    }
    let purge = send("team", "POST /C/topics/own-open/purge/preview", json!({}));
    assert!(purge.text().contains("own-group") && !purge.text().contains("hidden"), "{purge:?}");
    assert_eq!(pick(&get("admin", "/C/topics/hidden-topic"), &["partitionCount", "summedOffsets"]), json!([1, 10]));

    for (user, topic, status) in [("team", "own-open", 200), ("team", "own-closed", 403), ("operator", "own-open", 403)]
    {
        for path in ["/C/topics/T/messages", "/C/topics/T/messages/export", "/clusters/main/topics/T/messages"] {
            let reply = ask(&RIG.cmak, user, &format!("GET {}", path.replace('T', topic))).send();
            assert_eq!((reply.status, reply.text().contains("record 9 of")), (status, status == 200), "{user} {path}");
        }
    }
}

#[test]
fn a_mistake_in_the_roles_stops_the_start() {
    for (roles, words) in [
        ("a { role = viewer, users = [x], topic = [t] }", "cmak.roles.a.topic is not a key of a role"),
        ("a { role = boss, users = [x] }", "viewer, operator or admin"),
        ("a { users = [x] }", "must be a block with role"),
        ("a { role = viewer, users = [x] }", "there is no login"),
    ] {
        let (status, log) =
            support::cmak().file("c.conf", format!("cmak.roles {{ {roles} }}")).flag("config.file", "c.conf").run();
        assert!(!status.success() && log.contains(words), "{roles}: {log}");
    }
}
