//! One cluster's life, with every change made behind cmak's back.

use sandbox::tools::Entity;
use sandbox::{Cluster, Cmak, KAFKA_4, NewTopic, wait_until};
use serde_json::{Value, json};

use crate::html::Page;
use crate::support::{self, Api, column, items, pick, problem, table};

const TOPIC_TOOL: &str = "org.apache.kafka.tools.TopicCommand";
const LIMITED: &str = r#"
basicAuthentication { enabled = true, username = team, password = secret }
cmak.roles.team { role = viewer, users = [team], topics = ["own*"], consumer-groups = ["own*"] }"#;

#[test]
fn changes_made_with_kafkas_tools_and_a_killed_broker_show_and_last() {
    let kafka = Cluster::kraft(KAFKA_4).brokers(2).start();
    kafka.create_topics([
        NewTopic::assigned("own", &[&[2, 1], &[1, 2]]),
        NewTopic::assigned("hidden", &[&[2, 1]]),
        NewTopic::assigned("hidden-lone", &[&[2]]),
    ]);
    kafka.produce("own", &[(0, 30)]);
    kafka.produce("hidden", &[(0, 100)]);
    kafka.commit("own-group", &[("own", 0, 10), ("hidden", 0, 0)]);
    kafka.wait_until_replicas_settled();
    let mut cmak = support::cmak().all_features().file("limited.conf", LIMITED).file("open.conf", "").start();
    let add = json!({"name": "c", "bootstrapServers": kafka.bootstrap_servers()});
    Api::root(&cmak).send("POST", "/clusters", add.clone());
    let api = Api::cluster(&cmak, "c");
    api.wait_until_read();
    assert_eq!(api.get("/timeline")["events"], json!([]));

    figures_equal_those_of_the_tools(&kafka, &api);
    topics_and_configs_change(&kafka, &api);
    a_broker_dies_and_returns(&kafka, &cmak);
    only_our_own_change_has_an_author(&api);

    let before = api.get("/timeline?size=1000")["events"].take();
    assert!(cmak.terminate().success());
    cmak.restart();
    let api = Api::cluster(&cmak, "c");
    assert!(items(&api.get("/timeline?size=1000")["events"]).ends_with(items(&before)));
    assert_eq!(peak(&api.get("/topics/own/history"), "underReplicated"), Some(2.0));

    cmak.restart_with("config.file", "limited.conf");
    a_limited_role_sees_only_its_own(&cmak);

    cmak.restart_with("config.file", "open.conf");
    drop(kafka);
    deleting_the_cluster_deletes_its_history(&cmak, add);
}

fn figures_equal_those_of_the_tools(kafka: &Cluster, api: &Api<'_>) {
    let offsets = kafka.tools().offsets_of_group("own-group");
    let lag = offsets.iter().filter_map(|row| row.lag).sum::<i64>() as f64;
    for (path, expected) in [
        ("/history", lag),
        ("/group/history?id=own-group", lag),
        ("/group/history?id=own-group&topic=own", 20.0),
        ("/topics/hidden/history", 100.0),
    ] {
        assert_eq!(peak(&api.get(path), "lag"), Some(expected), "{path}");
    }
    let size = api.get("/topics/own")["sizeBytes"].as_f64();
    assert!(size > Some(0.0));
    assert_eq!(peak(&api.get("/topics/own/history"), "sizeBytes"), size);

    kafka.produce("own", &[(0, 50)]);
    api.wait_for("/brokers/2/history", |history| peak(history, "messagesPerSecond") > Some(0.0));
    assert!(peak(&api.get("/topics/own/history"), "messagesPerSecond") > Some(0.0));
    assert_eq!(peak(&api.get("/topics/hidden/history"), "messagesPerSecond"), Some(0.0));
}

fn topics_and_configs_change(kafka: &Cluster, api: &Api<'_>) {
    let tools = kafka.tools();
    let change = |query| table(&event(api, query)["examples"], &["key", "before", "after"]);
    tools.create_topic("made", &[&[1]]);
    assert_eq!(event(api, "show=topic-created")["summary"], "Topic made created");
    tools.alter_configs(Entity::Topic("hidden"), &[("retention.ms", "3600000")], &[]);
    assert_eq!(change("q=retention.ms"), json!([["retention.ms", "604800000", "3600000"]]));
    tools.alter_configs(Entity::Broker(1), &[("log.cleaner.backoff.ms", "12345")], &[]);
    assert_eq!(change("show=broker-config&broker=1"), json!([["log.cleaner.backoff.ms", "15000", "12345"]]));
    tools.run(TOPIC_TOOL, &["--alter", "--topic", "made", "--partitions", "2"]);
    assert_eq!(change("show=partitions-added"), json!([[null, "1", "2"]]));
    let plan = json!({"version": 1, "partitions": [{"topic": "made", "partition": 0, "replicas": [1, 2]}]});
    tools.reassign(&plan.to_string(), &["--execute"]);
    assert_eq!(change("show=replicas-reassigned"), json!([[null, "1", "1,2"]]));
    kafka.delete_topic("made");
    event(api, "show=topic-deleted&topic=made");
}

fn a_broker_dies_and_returns(kafka: &Cluster, cmak: &Cmak) {
    let api = &Api::cluster(cmak, "c");
    kafka.kill(2);
    assert_eq!(pick(&event(api, "show=broker-left"), &["summary", "brokers"]), json!(["Broker 2 left", [2]]));
    let fields = ["topic", "partition", "before", "after"];
    assert_eq!(table(&event(api, "show=leader-moved&topic=own")["examples"], &fields), json!([["own", 0, "2", "1"]]));
    assert_eq!(
        table(&event(api, "show=partitions-offline&topic=hidden-lone")["examples"], &fields),
        json!([["hidden-lone", 0, "2", null]])
    );
    assert_eq!(event(api, "show=isr-shrank&topic=own")["count"], 2);
    for (path, expected) in [
        ("", "Broker 2 left"),
        ("/brokers/2", "Broker 2 left"),
        ("/topics/own", "1 leader of topic own moved from broker 2"),
    ] {
        let said = Page::get(cmak, &format!("/clusters/c{path}")).column("#events", "What");
        assert!(said.iter().any(|text| text == expected), "{path}: {said:?}");
    }

    kafka.restart(2);
    event(api, "show=broker-returned&broker=2");
    event(api, "show=partitions-online&topic=hidden-lone");
    event(api, "show=isr-grew&topic=own");
    kafka.wait_until_replicas_settled();
    let kinds = column(&api.get("/timeline?size=1000")["events"], "kind");
    let count = |kind| items(&kinds).iter().filter(|&own| own == kind).count();
    assert_eq!(
        ["topic-created", "topic-deleted", "topic-config", "broker-config", "broker-left"].map(count),
        [1; 5],
        "{kinds}"
    );
}

fn only_our_own_change_has_an_author(api: &Api<'_>) {
    api.send("POST", "/topics", json!({"name": "ours", "partitions": 1, "replicationFactor": 1}));
    assert_eq!(event(api, "topic=ours&q=a+cmak+user")["author"], "a cmak user");
    assert_eq!(event(api, "show=topic-deleted&topic=made")["author"], Value::Null);
}

fn a_limited_role_sees_only_its_own(cmak: &Cmak) {
    let get =
        |path: &str| cmak.request("GET", &path.replace("/C/", "/api/v1/clusters/c/")).basic("team", "secret").send();
    let moved = get("/C/timeline?show=leader-moved").json();
    assert_eq!(pick(items(&moved["events"]).last().unwrap(), &["count", "topicCount"]), json!([1, 1]));
    let events = (1..20).map(|id| format!("/clusters/c/history/event?event={id}"));
    let paths = ["/C/timeline", "/C/timeline?broker=2", "/clusters/c/history", "/clusters/c/brokers/2/history"];
    for path in events.chain(paths.map(str::to_owned)) {
        let text = get(&path).text().replace(" hidden>", "").replace("aria-hidden", "").replace("\"hidden\" name", "");
        // The filter offers a kind of event that has the word in its name.
        let text = text.replace("topic-deleted-or-hidden", "").replace("topic deleted or hidden", "");
        assert!(!text.contains("hidden") && !text.contains("made"), "{path}: {text}");
    }
    for query in ["q=hidden", "q=retention", "topic=hidden"] {
        assert_eq!(get(&format!("/C/timeline?{query}")).json()["events"], json!([]), "{query}");
    }
    problem(&get("/C/topics/hidden/history"), 404, "unknown-topic");
    problem(&get("/C/group/history?id=own-group&topic=hidden"), 404, "unknown-topic");
    problem(&get("/C/history"), 501, "unsupported");
    problem(&get("/C/group/history?id=own-group"), 501, "unsupported");
    assert_eq!(peak(&get("/C/group/history?id=own-group&topic=own").json(), "lag"), Some(70.0));
    assert!(!get("/C/topics/own/history").text().contains("lag"));
}

fn deleting_the_cluster_deletes_its_history(cmak: &Cmak, add: Value) {
    let root = Api::root(cmak);
    root.send("POST", "/clusters/c/disable", json!({}));
    assert_eq!(peak(&root.get("/clusters/c/topics/own/history"), "lag"), Some(70.0));
    root.send("DELETE", "/clusters/c", json!({}));
    root.send("POST", "/clusters", add);
    wait_until("the new cluster to count as unreachable", || {
        let kinds = column(&root.get("/clusters/c/timeline")["events"], "kind");
        (kinds == json!(["cluster-unreachable"])).then_some(()).ok_or(kinds)
    });
    assert_eq!(peak(&root.get("/clusters/c/topics/own/history"), "lag"), None);
}

/// Waits for an event, and gives the oldest that matches.
#[track_caller]
fn event(api: &Api<'_>, query: &str) -> Value {
    let found = api.wait_for(&format!("/timeline?{query}"), |timeline| timeline["page"]["matching"] != 0);
    items(&found["events"]).last().unwrap().clone()
}

fn peak(history: &Value, name: &str) -> Option<f64> {
    let series = items(&history["series"]).iter().find(|series| series["name"] == name).unwrap();
    items(&series["values"]).iter().filter_map(Value::as_f64).reduce(f64::max)
}
