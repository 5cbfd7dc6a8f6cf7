//! What holds for every route of `/api/v1`: its errors, its gates, its secrets and its OpenAPI document.

use std::collections::BTreeSet;

use sandbox::{NewTopic, Port};
use serde_json::{Value, json};

use crate::support::{self, Api, KRAFT, items, pick, problem};

#[test]
fn bad_requests_get_a_problem_that_names_the_cause() {
    let closed = Port::reserve();
    let builder = support::cmak().flag("play.http.context", "/kafka/");
    let cmak = builder.flag("cmak.clusters.c.bootstrap-servers", closed.address()).start();
    assert_eq!([cmak.get("").status, cmak.get("/").status], [200, 200]);
    let huge = format!(r#"{{"name": "{}"}}"#, "x".repeat(110 * 1024));
    let topic =
        |name: &str, partitions| json!({"name": name, "partitions": partitions, "replicationFactor": 1}).to_string();
    for (route, body, status, code, cause) in [
        ("GET /nothing", "", 404, "unknown-route", "openapi.json"),
        ("GET ", "", 404, "unknown-route", "openapi.json"),
        ("GET /clusters/c/topics/", "", 404, "unknown-route", "openapi.json"),
        ("PUT /clusters", "", 405, "wrong-method", "PUT"),
        ("GET /clusters/other", "", 404, "unknown-cluster", "other"),
        ("GET /clusters/%ff", "", 400, "invalid", "cluster"),
        ("GET /clusters/c/brokers/one", "", 400, "invalid", "id: "),
        ("GET /clusters/c/group", "", 400, "invalid", "id: "),
        ("GET /clusters/c/group?id=g&type=XX", "", 400, "invalid", "type: "),
        ("GET /clusters?sort=colour", "", 400, "invalid", "sort cannot be"),
        ("GET /clusters?size=0", "", 400, "invalid", "size must be"),
        ("POST /clusters", "{", 400, "invalid", "not valid JSON"),
        ("POST /clusters", "name=c", 400, "invalid", "JSON object"),
        ("POST /clusters", &huge, 413, "too-large", "102400 bytes"),
        ("POST /clusters", "{}", 400, "invalid", "name: it is required"),
        ("POST /clusters", r#"{"name": "d"}"#, 400, "invalid", "bootstrap servers"),
        ("POST /clusters", r#"{"name": "d", "zkhosts": ""}"#, 400, "invalid", "zkhosts: there is no such field"),
        ("POST /clusters", r#"{"name": "d", "zkHosts": "127.0.0.1:x"}"#, 400, "invalid", "zkHosts: "),
        ("POST /clusters", r#"{"name": "d", "properties": {"security.protocol": "SSL"}}"#, 400, "invalid", "securityP"),
        ("PATCH /clusters/c", "{}", 403, "declared", "config file"),
        ("POST /clusters/c/topics", r#"{"name": "t"}"#, 400, "invalid", "partitions: it is required"),
        ("POST /clusters/c/topics", &topic("a b", 1), 400, "invalid", "name"),
        ("POST /clusters/c/topics", &topic("t", -1), 400, "invalid", "partitions"),
        ("POST /clusters/c/topics", &topic("t", 1), 503, "unavailable", "nothing was written"),
    ] {
        let (method, path) = route.split_once(' ').unwrap();
        let response = cmak.request(method, &format!("/api/v1{path}")).body("application/json", body).send();
        assert_eq!(response.header("content-type"), Some("application/problem+json"), "{route}");
        let detail = problem(&response, status, code);
        assert!(detail.contains(cause), "{route}: {detail}");
    }
    assert_eq!(cmak.request("PUT", "/api/v1/clusters").send().header("allow"), Some("GET,HEAD,POST"));
}

#[test]
fn secrets_go_in_and_never_come_out() {
    let cmak = support::cmak().flag("cmak.log.level", "debug").start();
    let (root, api, kafka) = (Api::root(&cmak), Api::cluster(&cmak, "c"), &KRAFT.kafka);
    let settings = json!({
        "name": "c", "bootstrapServers": kafka.address(1), "jmxEnabled": true, "jmxUser": "monitor",
        "jaasConfig": "planted-1", "jmxPass": "planted-2", "properties": {"ssl.key.password": "planted-3"},
    });
    let mut said =
        vec![root.send("POST", "/connection-test", settings.clone()), root.send("POST", "/clusters", settings)];
    said.extend([
        // JMX has no port here, so it alone is never read.
        api.wait_for("", |cluster| {
            let is_read = |source: &Value| source["readAt"].is_string() || source["name"] == "JMX";
            items(&cluster["freshness"]["sources"]).iter().all(is_read)
        }),
        root.get("/clusters"),
        api.get("/brokers/1"),
    ]);
    for route in ["clusters", "c/topicIdentities", "c/brokers/extended"] {
        let response = cmak.get(&format!("/api/status/{route}"));
        assert_eq!(response.status, 200, "{response:?}");
        said.push(response.json());
    }
    for mistake in [
        json!({"properties": "password=planted-4"}),
        json!({"jaasConfig": ["planted-5"]}),
        json!({"jmxPassword": "planted-6"}),
        json!({"jmxSsl": "planted-7"}),
        json!({"bootstrapServers": "user:planted-8@127.0.0.1:1"}),
        json!({"zkHosts": "user:planted-9/x,y@127.0.0.1:1"}),
    ] {
        said.push(problem(&api.try_send("PATCH", "", mistake), 400, "invalid").into());
    }

    let outcome =
        |reply: &Value| json!([pick(reply, &["secretsKept", "secretsDropped"]), reply["settings"]["secrets"]]);
    let all = ["jaasConfig", "jmxPass", "properties.ssl.key.password"];
    let kept = api.send("PATCH", "", json!({"readOnly": true}));
    assert_eq!(outcome(&kept), json!([[all, []], all]));
    let moved = api.send("PATCH", "", json!({"bootstrapServers": kafka.address(2), "jaasConfig": "planted-10"}));
    assert_eq!(outcome(&moved), json!([[[], all[1..]], all[..1]]));
    assert_eq!(pick(&moved["settings"], &["readOnly", "jmxUser"]), json!([true, "monitor"]));

    said.extend([kept, moved, cmak.log().into()]);
    assert!(cmak.log().contains("cluster.update"));
    for text in said.iter().map(Value::to_string) {
        assert!(!text.contains("planted"), "{text}");
    }
}

#[test]
fn the_openapi_document_describes_what_every_route_answers() {
    let kafka = &KRAFT.kafka;
    kafka.create_topic(NewTopic::new("described", 1, 2));
    kafka.commit("described", &[("described", 0, 0)]);
    let _member = kafka.member("described", &["described"]).join();
    let cmak = support::cmak().flag("play.http.context", "/kafka").start();
    let (root, settings) = (Api::root(&cmak), json!({"name": "c", "bootstrapServers": kafka.bootstrap_servers()}));
    let document = root.get("/openapi.json");
    assert_eq!(pick(&document, &["openapi", "servers"]), json!(["3.1.0", [{"url": "/kafka/api/v1"}]]));
    check_references(&document, &document);

    let mut unanswered = operations(&document);
    let mut call = |id: &str, body: Value| {
        let index = unanswered.iter().position(|(.., operation)| operation["operationId"] == id).expect(id);
        let (method, template, operation) = unanswered.remove(index);
        let mut path = if ["find_group", "get_group_history"].contains(&id) {
            format!("{template}?id=described")
        } else if id == "check_stop_of_several" {
            format!("{template}?brokers=1,2")
        } else {
            template
        };
        for parameter in operation["parameters"].as_array().into_iter().flatten().filter(|item| item["in"] == "path") {
            let name = parameter["name"].as_str().unwrap();
            let value =
                [("cluster", "c"), ("id", "1"), ("plan", "1"), ("change", "1"), ("record", "1"), ("kind", "skewed")]
                    .iter()
                    .find(|pair| pair.0 == name)
                    .map_or("described", |pair| pair.1);
            path = path.replace(&format!("{{{name}}}"), value);
        }
        let response = if method == "GET" { root.try_get(&path) } else { root.try_send(&method, &path, body) };
        let described = &operation["responses"][response.status.to_string()];
        assert!(described.is_object() && operation["responses"]["default"].is_object(), "{id}: {response:?}");
        if response.status != 204 {
            check_shape(&document, &described["content"]["application/json"]["schema"], &response.json(), id);
        }
    };
    call("test_new_connection", settings.clone());
    call("add_cluster", settings);
    Api::cluster(&cmak, "c").wait_until_read();
    let reads = "list_clusters get_cluster list_brokers get_broker list_topics get_topic get_topic_config list_groups \
                 get_group find_group test_connection get_map search get_topic_flow";
    reads.split(' ').for_each(|id| call(id, json!({})));
    let reads = "get_broker_config get_default_config list_differences get_loggers check_stop get_leaders \
                 get_election_schedule cancel_election_schedule restore_broker list_reassignments list_offset_changes";
    reads.split(' ').for_each(|id| call(id, json!({})));
    for id in
        ["preview_broker_config", "edit_broker_config", "preview_default_config", "edit_default_config", "edit_loggers"]
    {
        call(id, json!({"configs": {}}));
    }
    call("create_silence", json!({"comment": "described", "minutes": 1}));
    ["list_alerts", "get_alert_setup", "list_silences"].into_iter().for_each(|id| call(id, json!({})));
    call("list_acceptances", json!({}));
    call("add_pin", json!({"topic": "described"}));
    ["list_pins", "remove_pin", "list_partitions", "check_stop_of_several"]
        .into_iter()
        .for_each(|id| call(id, json!({})));
    ["list_all_findings", "get_findings", "list_findings_of_kind"].into_iter().for_each(|id| call(id, json!({})));
    ["list_open_transactions", "list_stranded_transactions"].into_iter().for_each(|id| call(id, json!({})));
    call("elect_leaders", json!({"topic": "described", "partitions": [0]}));
    call("elect_unclean", json!({"topic": "described", "confirm": "described"}));
    call("preview_purge", json!({}));
    call("purge_topic", json!({"offsets": {"0": 0}, "confirm": "described"}));
    call("make_plan", json!({"topics": ["described"], "replicationFactor": 3}));
    ["plan_rollback", "list_plans", "list_steps", "run_plan", "get_plan", "cancel_plan"]
        .into_iter()
        .for_each(|id| call(id, json!({})));
    call("preview_reset", json!({"group": "described-idle", "to": "latest", "topic": "described"}));
    ["get_offset_change", "apply_offset_change", "preview_undo"].into_iter().for_each(|id| call(id, json!({})));
    call("produce_message", json!({"key": "k", "value": "v", "headers": [{"key": "h"}]}));
    let reads = "list_messages list_acls get_topic_rights list_scram_users list_quotas list_audit get_audit_record \
                 get_cluster_metrics get_broker_metrics get_topic_metrics";
    reads.split(' ').for_each(|id| call(id, json!({})));
    call("create_topic", json!({"name": "described-too", "partitions": 1, "replicationFactor": 1}));
    call("add_partitions", json!({"partitions": 2}));
    let reads = "get_cluster_history get_broker_history get_topic_history get_group_history list_events";
    reads.split(' ').for_each(|id| call(id, json!({})));
    call("add_partitions_to_many", json!({"topics": ["described-too"], "partitions": 2}));
    call("preview_topic_config", json!({"configs": {"retention.ms": "60000"}}));
    call("edit_topic_config", json!({"configs": {"retention.ms": "60000"}}));
    ["delete_topic", "update_cluster", "disable_cluster", "enable_cluster"]
        .into_iter()
        .for_each(|id| call(id, json!({})));
    root.send("POST", "/clusters/c/disable", json!({}));
    call("delete_cluster", json!({}));

    // The shared cluster lacks what these need, and each has tests of its own.
    let elsewhere = ["access", "account", "connect", "logkafka", "mirrors"];
    unanswered.retain(|(.., operation)| !elsewhere.iter().any(|tag| operation["tags"][0] == *tag));
    // These answer with a file, or with a type that was checked above, or would disturb the shared cluster.
    let left: BTreeSet<_> = unanswered.iter().filter_map(|(.., operation)| operation["operationId"].as_str()).collect();
    let excused = "accept_findings withdraw_acceptance get_roll start_roll change_roll \
                   export_plan export_rollback export_offsets preview_import delete_offsets delete_group pace_plan \
                   discard_plan pause_plan resume_plan demote_broker unregister_broker set_election_schedule cancel_reassignments \
                   export_audit export_messages list_schemas end_silence test_webhook abort_transaction";
    assert_eq!(left, excused.split(' ').collect());
}

/// Each operation with its method and path.
pub fn operations(document: &Value) -> Vec<(String, String, Value)> {
    let paths = document["paths"].as_object().unwrap().iter();
    let of_path = |(path, item): (&String, &Value)| -> Vec<_> {
        let methods = item.as_object().unwrap().iter();
        methods.map(|(method, operation)| (method.to_uppercase(), path.clone(), operation.clone())).collect()
    };
    paths.flat_map(of_path).collect()
}

fn resolve<'a>(document: &'a Value, schema: &'a Value) -> &'a Value {
    match schema["$ref"].as_str() {
        Some(reference) => document.pointer(&reference[1..]).unwrap_or_else(|| panic!("{reference} leads nowhere")),
        None => schema,
    }
}

fn check_references(document: &Value, part: &Value) {
    resolve(document, part);
    let children = part.as_object().into_iter().flat_map(|fields| fields.values());
    children.chain(part.as_array().into_iter().flatten()).for_each(|child| check_references(document, child));
}

/// Checks that a value has the schema's type, and an object exactly its fields.
fn check_shape(document: &Value, schema: &Value, value: &Value, at: &str) {
    let schema = resolve(document, schema);
    if let Some(choices) = schema["oneOf"].as_array() {
        let choice = choices.iter().find(|choice| (choice["type"] == "null") == value.is_null());
        return check_shape(document, choice.expect(at), value, at);
    }
    // It allows any JSON.
    if *schema == json!({}) {
        return;
    }
    let kinds: &[&str] = match value {
        Value::Null => &["null"],
        Value::Bool(_) => &["boolean"],
        Value::Number(number) if number.is_f64() => &["number"],
        Value::Number(_) => &["integer", "number"],
        Value::String(_) => &["string"],
        Value::Array(_) => &["array"],
        Value::Object(_) => &["object"],
    };
    let allowed = schema.get("type").map_or("object".to_owned(), Value::to_string);
    assert!(kinds.iter().any(|kind| allowed.contains(kind)), "{at}: {value} is not {allowed}");
    if let Some(list) = value.as_array() {
        list.iter().for_each(|item| check_shape(document, &schema["items"], item, at));
    } else if let Some(fields) =
        value.as_object().filter(|_| schema.get("additionalProperties").is_none() && !at.ends_with(".assignment"))
    {
        let properties = properties(document, schema);
        assert_eq!(properties.iter().map(|(name, _)| *name).collect::<BTreeSet<_>>(), fields.keys().collect(), "{at}");
        properties
            .iter()
            .for_each(|(name, schema)| check_shape(document, schema, &fields[*name], &format!("{at}.{name}")));
    }
}

fn properties<'a>(document: &'a Value, schema: &'a Value) -> Vec<(&'a String, &'a Value)> {
    let schema = resolve(document, schema);
    match schema.get("allOf") {
        Some(parts) => items(parts).iter().flat_map(|part| properties(document, part)).collect(),
        None => schema["properties"].as_object().into_iter().flatten().collect(),
    }
}
