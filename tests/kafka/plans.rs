//! Making and reviewing plans, and CMAK's routes for them. A cluster runs one plan at a time, so each test has its own cmak.

use sandbox::{Cmak, NewTopic};
use serde_json::{Value, json};

use crate::html::Page;
use crate::support;
use crate::support::{Api, MAIN, Shared, on_both, pick, problem, table};

on_both!(
    a_plan_is_reviewed_and_refused_once_outdated,
    a_script_for_cmak_reassigns,
    forms_make_plans_and_keep_what_was_typed,
    an_ended_plan_tells_how_things_stand,
);

fn own_cmak(shared: &Shared) -> Cmak {
    let cmak = support::cmak().flag("cmak.clusters.main.bootstrap-servers", shared.kafka.bootstrap_servers()).start();
    Api::cluster(&cmak, MAIN).wait_until_read();
    cmak
}

fn replicas(shared: &Shared, topic: &str) -> Vec<Vec<i32>> {
    shared.kafka.tools().describe_topic(topic).partitions.into_iter().map(|partition| partition.replicas).collect()
}

fn a_plan_is_reviewed_and_refused_once_outdated(shared: &Shared) {
    let (kafka, topic) = (&shared.kafka, || NewTopic::assigned("reviewed", &[&[1], &[1], &[1]]));
    kafka.create_topic(topic());
    kafka.produce("reviewed", &[(0, 2000), (1, 100), (2, 10)]);
    let cmak = own_cmak(shared);
    let api = Api::cluster(&cmak, MAIN);
    for (request, code, words) in [
        (json!({"topics": ["reviewed"], "replicationFactor": 4}), "rejected", "needs 4 brokers"),
        (json!({"topics": ["reviewed"], "brokers": [1, 9]}), "rejected", "[9]"),
        (json!({"topics": []}), "invalid", "at least one topic"),
        (json!({"goal": "drain-only", "replicationFactor": 2}), "invalid", "Only rebalance"),
        (
            json!({"assignment": {"partitions": [{"topic": "reviewed", "partition": 0, "replicas": [2, 2]}]}}),
            "invalid",
            "twice",
        ),
    ] {
        assert!(problem(&api.try_send("POST", "/plans", request), 400, code).contains(words), "{words}");
    }

    let make = || api.send("POST", "/plans", json!({"topics": ["reviewed"]}));
    let (plan, sizes) = (make(), kafka.tools().log_dirs().into_iter().flat_map(|dir| dir.replicas));
    let smaller: u64 = sizes.filter(|it| it.topic == "reviewed" && it.partition > 0).map(|it| it.bytes).sum();
    assert_eq!(pick(&plan, &["state", "moves", "bytes"]), json!(["draft", 2, smaller]), "the largest partition stays");
    let path = format!("/plans/{}", plan["id"]);
    assert_eq!(api.get(&format!("{path}?throttleBytesPerSecond=1000"))["estimatedSeconds"], smaller.div_ceil(1000));
    let run = |plan: &Value, pace| api.try_send("POST", &format!("/plans/{}/run", plan["id"]), pace);
    problem(&run(&plan, json!({"throttleBytesPerSecond": 50})), 400, "invalid");

    // Kafka's own tool takes both files, and its running of the first makes the plan outdated.
    let file = |name| api.try_get(&format!("{path}/{name}")).text().to_owned();
    kafka.tools().reassign(&file("assignment"), &["--execute", "--additional"]);
    let moved = |plan: &Value| table(&plan["assignment"]["partitions"], &["replicas"]);
    api.wait_for("/topics/reviewed", |topic| {
        json!(table(&topic["partitions"], &["replicas"]).as_array().unwrap()[1..]) == moved(&plan)
    });
    assert!(problem(&run(&plan, json!({})), 409, "outdated").contains("reviewed-1 was on [1] and is now on"));
    assert!(Page::get(&cmak, &format!("/clusters/main{path}")).text("#notices").contains("Out of date"));
    kafka.tools().reassign(&file("rollback"), &["--execute", "--additional"]);
    api.wait_for(&path, |plan| plan["outdated"] == json!([]));

    kafka.delete_topic("reviewed");
    kafka.create_topic(topic());
    assert!(problem(&run(&plan, json!({})), 409, "outdated").contains("made anew"));
    assert_eq!(api.send("POST", &format!("{path}/cancel"), json!({}))["state"], "cancelled");
    assert_eq!(api.send("POST", &format!("{path}/cancel"), json!({"leaveMoves": true}))["state"], "cancelled");
    problem(&run(&plan, json!({})), 409, "plan-state");
    problem(&api.try_get("/plans/999"), 404, "unknown-plan");

    kafka.create_topic(NewTopic::new("guarded", 1, 3).config("min.insync.replicas", "2"));
    let lowered = api.send("POST", "/plans", json!({"topics": ["guarded"], "replicationFactor": 1}));
    assert!(problem(&run(&lowered, json!({})), 400, "rejected").contains("min.insync.replicas"));
}

fn a_script_for_cmak_reassigns(shared: &Shared) {
    shared.kafka.create_topics(["scripted", "scripted-too"].map(|name| NewTopic::assigned(name, &[&[1, 2], &[3, 1]])));
    let mut cmak = own_cmak(shared);
    let post =
        |cmak: &Cmak, path: &str, fields: &[(&str, &str)]| Page::post(cmak, &format!("/clusters/main{path}"), fields);
    let run = |cmak: &Cmak, operation| post(cmak, "/assignment?t=scripted", &[("operation", operation)]);
    let finish = |cmak: &Cmak| Api::cluster(cmak, MAIN).wait_for("/plans", |list| list["plans"][0]["state"] == "done");
    run(&cmak, "run").failed(200, "No generated assignment found for topic scripted");
    run(&cmak, "generate").failed(200, "Unknown operation");
    run(&cmak, "go").failed(400, "Unknown operation!");

    let manual = |second| {
        let item = |index, field| format!("topics[0].assignments[{index}].{field}");
        let rows = [(0, "0", "3", second), (1, "1", "2", "3")].into_iter();
        let fields: Vec<_> = rows
            .flat_map(|(at, id, a, b)| {
                [(item(at, "partition"), id), (item(at, "brokers[0]"), a), (item(at, "brokers[1]"), b)]
            })
            .collect();
        let fields: Vec<_> = fields
            .iter()
            .map(|(name, value)| (name.as_str(), *value))
            .chain([("topics[0].topic", "scripted")])
            .collect();
        post(&cmak, "/topics/scripted/assignments/manual", &fields)
    };
    manual("3").failed(200, "two replicas of the same partition to the same broker");
    assert_eq!(manual("2").done(), "/clusters/main/topics/scripted");
    cmak.restart();
    assert_eq!(run(&cmak, "run").done(), "/clusters/main/assignment");
    finish(&cmak);
    assert_eq!(replicas(shared, "scripted"), [[3, 2], [2, 3]]);
    assert_eq!(Api::cluster(&cmak, MAIN).get("/plans/1")["run"]["throttleBytesPerSecond"], 50_000_000);

    let on = |id| [("brokers[0].id", id), ("brokers[0].host", "localhost"), ("brokers[0].selected", "true")];
    let generate = |id, factor| {
        post(&cmak, "/assignment/generate?t=scripted", &[&on(id)[..], &[("replicationFactor", factor)]].concat())
    };
    generate("9", "").failed(200, "Nonexistent broker(s) selected: [9]");
    generate("1", "").failed(200, "need 2 brokers");
    generate("1", "0").failed(200, "replicationFactor");
    assert_eq!(generate("1", "1").done(), "/clusters/main/topics/scripted");
    let confirm = Page::get(&cmak, "/clusters/main/assignment/confirm?t=scripted");
    assert_eq!([confirm.column("main", "Now"), confirm.column("main", "Saved")], [["3 2", "2 3"], ["1", "1"]]);
    assert_eq!(post(&cmak, "/assignments/run", &[("pick.scripted", ""), ("step", "review")]).status, 303);
    assert_eq!(pick(&Api::cluster(&cmak, MAIN).get("/plans/2"), &["state", "moves"]), json!(["draft", 2]));
    let refused = run(&cmak, "run");
    assert_eq!(
        refused.failed(200, "current=2, generated=1").attributes(".alert-info a", "href"),
        ["/clusters/main/topics/scripted?force=true"]
    );
    run(&cmak, "force").done();
    finish(&cmak);
    assert_eq!(replicas(shared, "scripted"), [[1], [1]]);

    let topics = [
        ("topics[0].name", "scripted"),
        ("topics[0].selected", "true"),
        ("topics[1].name", "scripted-too"),
        ("topics[1].selected", "true"),
    ];
    let brokers = [&on("2")[..], &[("brokers[1].id", "3"), ("brokers[1].selected", "true")]].concat();
    assert_eq!(post(&cmak, "/assignments/generate", &[&topics[..], &brokers].concat()).done(), "/clusters/main/topics");
    let saved = Page::get(&cmak, "/clusters/main/assignments/run");
    assert_eq!(saved.column("#assignment-list", "Would change"), ["2", "2"]);
    assert_eq!(saved.column("#change-list", "Now"), ["1", "1", "1 2", "3 1"]);
    post(&cmak, "/assignments/run", &topics).done();
    finish(&cmak);
    assert!(["scripted", "scripted-too"].iter().flat_map(|topic| replicas(shared, topic)).all(|ids| !ids.contains(&1)));
}

fn an_ended_plan_tells_how_things_stand(shared: &Shared) {
    shared.kafka.create_topics(["ended", "ended-too"].map(|name| NewTopic::assigned(name, &[&[1], &[1]])));
    let cmak = own_cmak(shared);
    let api = Api::cluster(&cmak, MAIN);
    let page = |id: i64| Page::get(&cmak, &format!("/clusters/main/plans/{id}"));
    let drain = || api.send("POST", "/plans", json!({"topics": ["ended"], "goal": "drain-only", "brokers": [2]}));
    let run = |id: i64| {
        api.send("POST", &format!("/plans/{id}/run"), json!({"throttleBytesPerSecond": null}));
        api.wait_for(&format!("/plans/{id}"), |plan| plan["state"] == "done")
    };

    assert!(drain()["warnings"].to_string().contains("Broker 1 will not be empty"));
    let cancelled = api.send("POST", "/plans/1/cancel", json!({}));
    assert_eq!(cancelled["brokers"][0]["after"]["replicas"], 2);
    assert!(page(1).text("#chart").contains("not drained"));

    drain();
    let done = run(2);
    assert_eq!(done["run"]["throttleBytesPerSecond"], Value::Null);
    assert!(done["brokers"][0]["replicasNow"].as_u64().unwrap() >= 2);
    let notices = page(2).text("#notices");
    assert!(notices.contains("Broker 1 is not empty") && notices.contains("will not be empty"), "{notices}");

    api.send(
        "POST",
        "/plans",
        json!({"assignment": {"partitions": [{"topic": "ended", "partition": 1, "replicas": [3]}]}}),
    );
    run(3);
    assert!(page(2).text("#notices").contains("The replicas of ended-1 have changed since"));
    let warnings = api.send("POST", "/plans/2/rollback", json!({}))["warnings"].to_string();
    assert!(warnings.contains("undoes what plan 3 (Assign ended by hand) did to ended-1."), "{warnings}");
}

fn forms_make_plans_and_keep_what_was_typed(shared: &Shared) {
    shared.kafka.create_topic(NewTopic::assigned("typed", &[&[1, 2], &[2, 1]]));
    let cmak = own_cmak(shared);
    let steps = |page: Page| {
        assert_eq!(page.status, 303, "{}", page.text("main"));
        let id = Api::cluster(&cmak, MAIN).get("/plans")["plans"][0]["id"].clone();
        Page::get(&cmak, &format!("/clusters/main/plans/{id}")).column("#step-list", "After")
    };
    let keeps = |page: &Page, name: &str, value: &str| {
        assert!(page.fields().contains(&(name.into(), value.into())), "{:?}", page.fields())
    };

    let (form, path) = (Page::get(&cmak, "/clusters/main/assignments/confirm?drain=2"), "/clusters/main/plans");
    let refused = form.submit(&cmak, path, &[("goal", "drain-only"), ("topics", "typed, <typo>")]);
    keeps(refused.failed(200, "Topic not found <typo>"), "topics", "typed, <typo>");
    assert_eq!(steps(form.submit(&cmak, path, &[("goal", "drain-only"), ("topics", "typed")])).len(), 2);

    let (form, path) = (
        Page::get(&cmak, "/clusters/main/topics/typed/assignments/manual"),
        "/clusters/main/topics/typed/assignments/plan",
    );
    keeps(form.submit(&cmak, path, &[("partition1", "2, 7")]).failed(200, "broker 7"), "partition1", "2, 7");
    form.submit(&cmak, path, &[("readVersion", "1")]).failed(400, "changed meanwhile");
    assert_eq!(steps(form.submit(&cmak, path, &[("partition1", "3,2")])), ["3 2"]);

    let (form, path) = (Page::get(&cmak, "/clusters/main/plans/import?from=2"), "/clusters/main/plans/import");
    let json = form.text("textarea");
    keeps(form.submit(&cmak, path, &[("json", &json[..30])]).failed(200, "line 1"), "json", &json[..30]);
    let generated =
        format!("Current partition replica assignment\r\n{json}\r\nProposed\r\n{}", json.replace("[3,2]", "[3,1]"));
    assert_eq!(steps(form.submit(&cmak, path, &[("json", &(generated + &" ".repeat(200_000)))])), ["3 1"]);

    let form = Page::get(&cmak, "/clusters/main/brokers/1/logDirs?q=typed");
    let elsewhere = shared.kafka.log_dirs(1).into_iter().find(|dir| *dir != form.column("main", "Log dir")[0]).unwrap();
    let fields = [("pick.typed-0", "true"), ("dir", &elsewhere)];
    assert_eq!(steps(Page::post(&cmak, "/clusters/main/brokers/1/logDirs", &fields)), [format!("1 {elsewhere}")]);
    let throttled = [("step", "run"), ("throttle", "fast")];
    keeps(
        Page::post(&cmak, "/clusters/main/plans/1", &throttled).failed(400, "Throttle, in MB/s: "),
        "throttle",
        "fast",
    );
}
