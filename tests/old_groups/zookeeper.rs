//! Groups in ZooKeeper, laid out by hand beside a broker of today.

use std::sync::LazyLock;

use sandbox::{Cluster, Cmak, KAFKA_3, NewTopic, Port, ZnodeClient, wait_for_equal};
use serde_json::{Value, json};

use crate::html::Page;
use crate::support::{self, Api, column, encode, pick, problem, table};
use crate::{apply, listed, reset, undo};

/// One Kafka under several names: `main`, `cached`, `filtered`, `unpolled`, and `direct` without its ZooKeeper.
struct Scene {
    kafka: Cluster,
    znodes: ZnodeClient,
    cmak: Cmak,
}

static SCENE: LazyLock<Scene> = LazyLock::new(|| {
    let kafka = Cluster::zookeeper(KAFKA_3).chroot("/kafka").start();
    kafka.create_topics([NewTopic::new("t", 3, 1), NewTopic::new("u", 1, 1)]);
    kafka.produce("t", &[(0, 10), (1, 20), (2, 30)]);
    kafka.produce("u", &[(0, 5)]);
    let mut cmak = support::cmak().flag("cmak.clusters.direct.bootstrap-servers", kafka.bootstrap_servers());
    for name in ["main", "cached", "filtered", "unpolled"] {
        cmak = cmak.flag(&format!("cmak.clusters.{name}.zk-hosts"), kafka.zk_hosts());
    }
    let cmak = cmak
        .flag("cmak.api-timeout-millis", 60_000)
        .flag("cmak.clusters.cached.active-offset-cache-enabled", true)
        .flag("cmak.clusters.filtered.filter-consumers", true)
        .flag("cmak.clusters.unpolled.poll-consumers", false)
        .start();
    for name in ["main", "cached", "filtered", "unpolled", "direct"] {
        Api::cluster(&cmak, name).wait_until_read();
    }
    Scene { znodes: ZnodeClient::new(&kafka.zk_hosts()), kafka, cmak }
});

impl Scene {
    fn api(&self, cluster: &str) -> Api<'_> {
        Api::cluster(&self.cmak, cluster)
    }

    fn put(&self, group: &str, znodes: &[(&str, &str)]) {
        for (path, data) in znodes {
            self.znodes.create(&format!("/consumers/{group}/{path}"), data);
        }
    }

    /// What the znodes of the three partitions of `t` hold.
    fn offsets(&self, group: &str) -> Value {
        (0..3).map(|partition| json!(self.znodes.get(&format!("/consumers/{group}/offsets/t/{partition}")))).collect()
    }

    fn status(&self, route: &str) -> String {
        self.cmak.get(&format!("/api/status/{route}")).text().to_owned()
    }
}

#[test]
fn a_group_is_read_beside_its_namesake_in_kafka() {
    let (scene, consumer) = (&*SCENE, "twin_app-1-1500000000000-0a1b2c3d");
    let thread = format!("{consumer}-0");
    scene.kafka.commit("twin", &[("t", 0, 1)]);
    scene.put("twin", &[(&format!("ids/{consumer}"), "{}"), ("owners/t/1", &thread), ("owners/u", "")]);
    scene.put("twin", &[("offsets/t/1", " 15\r\n"), ("offsets/t/2", "-1"), ("offsets/t/0", "4")]);

    for cluster in ["main", "cached", "filtered", "unpolled"] {
        let group = scene.api(cluster).wait_for("/group?id=twin&type=zk", |group| group["lag"] == 11);
        assert_eq!(pick(&group, &["type", "state", "coordinator"]), json!(["ZK", "Stable", null]));
        assert_eq!(
            table(&group["partitions"], &["topic", "committed", "end", "owner"]),
            json!([["t", 4, 10, null], ["t", 15, 20, thread], ["t", null, 30, null], ["u", null, 5, null]])
        );
        assert_eq!(table(&group["members"], &["clientId", "host"]), json!([[consumer, "app-1"]]));
        assert_eq!(scene.api(cluster).wait_for("/groups/twin", |group| group["lag"] == 9)["type"], "KF");
        assert_eq!(listed(&scene.api(cluster).get("/groups?q=twin")), ["KF twin", "ZK twin"], "{cluster}");
    }
    problem(&scene.api("direct").try_get("/group?id=twin&type=ZK"), 404, "unknown-group");

    let summary = |owners: String| {
        let offsets = r#""partitionOffsets":[4,15,-1],"partitionLatestOffsets":[10,20,30]"#;
        format!(r#"{{"totalLag":11,"percentageCovered":33,{offsets},"owners":[{owners}]}}"#)
    };
    assert_eq!(scene.status("cached/twin/t/ZK/topicSummary"), summary(format!(r#""","{thread}","""#)));
    assert_eq!(scene.status("unpolled/twin/t/ZK/topicSummary"), summary(format!(r#""{thread}""#)));
    assert!(scene.status("main/twin/ZK/groupSummary").starts_with(r#"{"t":{"totalLag":11,"#));
    assert_eq!(scene.status("main/nobody/ZK/groupSummary"), "{}");
    let twins = |cluster: &str| {
        let all: Value = serde_json::from_str(&scene.status(&format!("{cluster}/consumersSummary"))).unwrap();
        support::items(&all["consumers"]).iter().filter(|group| group["name"] == "twin").cloned().collect::<Value>()
    };
    assert_eq!(twins("unpolled"), json!([{"name": "twin", "type": "KF"}, {"name": "twin", "type": "ZK"}]));
    assert_eq!(twins("main")[1], json!({"name": "twin", "type": "ZK", "topics": ["t", "u"], "lags": {"t": 11}}));

    let list = Page::get(&scene.cmak, "/clusters/main/consumers?q=twin");
    let links = list.attributes("td:first-child a", "href");
    assert_eq!(links, ["KF", "ZK"].map(|kind| format!("/clusters/main/consumers/twin/type/{kind}")));
    assert_eq!(links.iter().map(|link| Page::get(&scene.cmak, link).fact("Lag")).collect::<Vec<_>>(), ["9", "11"]);
    assert!(
        Page::get(&scene.cmak, "/clusters/main/topics/t?view=groups")
            .attributes("a", "href")
            .iter()
            .any(|link| link.ends_with("twin/topic/t/type/ZK"))
    );
    let purge = scene.api("main").send("POST", "/topics/t/purge/preview", json!({}));
    let overtaken = support::items(&purge["overtaken"]).iter().filter(|row| row["group"] == "twin");
    assert_eq!(overtaken.map(|row| row["unread"].clone()).collect::<Value>(), json!([9, 11]));
}

#[test]
fn the_filter_hides_unused_groups_from_lists_only() {
    let scene = &*SCENE;
    scene.kafka.commit("sieve-stopped", &[("u", 0, 1)]);
    scene.kafka.commit("sieve-unused", &[("u", 0, -1)]);
    scene.put("sieve-part", &[("offsets/u/0", "2")]);
    scene.put("sieve-whole", &[("ids", ""), ("owners", ""), ("offsets/u/0", "3")]);
    let names = |cluster| listed(&scene.api(cluster).get("/groups?q=sieve"));
    wait_for_equal("all groups", ["KF sieve-stopped", "KF sieve-unused", "ZK sieve-part", "ZK sieve-whole"], || {
        names("main")
    });
    wait_for_equal("the filtered groups", ["KF sieve-stopped", "ZK sieve-whole"], || names("filtered"));
    assert_eq!(scene.api("filtered").get("/groups/sieve-part?type=ZK")["lag"], 3);
}

#[test]
fn offsets_are_reset_deleted_and_put_back() {
    let (scene, api) = (&*SCENE, SCENE.api("main"));
    scene.put(
        "mover",
        &[("ids", ""), ("owners/t", ""), ("offsets/t/0", "4"), ("offsets/t/1", "5"), ("offsets/u/0", "1")],
    );
    let change = reset(&api, json!({"group": "mover", "type": "ZK", "to": "latest", "topic": "t"}));
    assert_eq!(scene.offsets("mover"), json!(["10", "20", "30"]));
    assert_eq!(api.get("/groups/mover?type=ZK&topic=t")["lag"], 0);
    problem(&api.try_get("/groups/mover"), 404, "unknown-group");
    undo(&api, &change);
    assert_eq!(scene.offsets("mover"), json!(["4", "5", null]));
    assert_eq!(api.try_get("/group/offsets?id=mover&type=ZK").text(), "t,0,4\nt,1,5\nu,0,1\n");

    let change = api.send("DELETE", "/group/offsets?id=mover&type=ZK&topic=t", Value::Null)["id"].clone();
    assert_eq!(column(&api.get("/groups/mover?type=ZK")["topics"], "topic"), json!(["u"]));
    undo(&api, &change);
    let change = api.send("DELETE", "/group?id=mover&type=ZK&confirm=mover", Value::Null)["id"].clone();
    assert_eq!(scene.znodes.get("/consumers/mover"), None);
    undo(&api, &change);
    assert_eq!(scene.offsets("mover"), json!(["4", "5", null]));
    assert_eq!(column(&api.get("/offset-changes?group=mover")["changes"], "type"), json!(vec!["ZK"; 6]));
}

#[test]
fn nothing_is_written_over_a_consumer() {
    let (scene, api) = (&*SCENE, SCENE.api("main"));
    scene.put("guarded", &[("offsets/t/0", "4"), ("offsets/t/1", "5")]);
    let request = json!({"group": "guarded", "type": "ZK", "to": "earliest"});
    let preview = api.send("POST", "/offset-changes", request.clone());
    let try_apply = || api.try_send("POST", &format!("/offset-changes/{}/apply", preview["id"]), Value::Null);

    for sign_of_life in ["ids/guarded_a", "owners/t/0"] {
        scene.put("guarded", &[(sign_of_life, "guarded_a-0")]);
        for refused in [
            try_apply(),
            api.try_send("POST", "/offset-changes", request.clone()),
            api.try_send("DELETE", "/group/offsets?id=guarded&type=ZK&topic=t", Value::Null),
            api.try_send("DELETE", "/group?id=guarded&type=ZK&confirm=guarded", Value::Null),
        ] {
            assert!(problem(&refused, 409, "group-active").contains("1 member in ZooKeeper"));
        }
        scene.znodes.delete(&format!("/consumers/guarded/{sign_of_life}"));
    }
    scene.put("guarded", &[("offsets/t/1", "6"), ("notes", "ours")]);
    assert!(problem(&try_apply(), 409, "changed").contains("t-1 (5, now 6)"));
    let refused = api.try_send("DELETE", "/group?id=guarded&type=ZK&confirm=guarded", Value::Null);
    assert!(refused.text().contains("/consumers/guarded/notes"), "{refused:?}");
    assert_eq!(scene.offsets("guarded"), json!(["4", "6", null]));

    // Its consumers register in ZooKeeper and keep no offsets there, so they must be the ones that commit to Kafka.
    scene.kafka.commit("hybrid", &[("t", 0, 1)]);
    scene.put("hybrid", &[("ids/hybrid_a", "{}")]);
    api.wait_for("/groups/hybrid", |_| true);
    problem(&api.try_send("POST", "/offset-changes", json!({"group": "hybrid", "to": "latest"})), 409, "group-active");
}

#[test]
fn forms_keep_to_the_group_in_zookeeper() {
    let (scene, id) = (&*SCENE, "a b&<i>é");
    let cmak = &scene.cmak;
    let fields = [("group", id), ("type", "ZK"), ("csv", "t,0,3\r\nt,2,7\r\n")];
    let commit = |response: sandbox::Response| {
        Page::post(cmak, response.header("location").unwrap_or_else(|| panic!("{response:?}")), &[("step", "apply")])
            .done()
    };
    let link = commit(cmak.post_form("/clusters/main/consumer/import", &fields));
    assert_eq!(scene.offsets(id), json!(["3", null, "7"]));

    let group = Page::get(cmak, &link);
    assert_eq!((group.fact("Lag"), group.fact("Offsets in")), ("30".to_owned(), "ZooKeeper".to_owned()));
    let form = |name: &str| group.attributes("a", "href").into_iter().find(|link| link.contains(name)).unwrap();
    assert_eq!(commit(cmak.post_form(&form("/reset?"), &[("to", "shift"), ("value", "2")])), link);
    assert_eq!(cmak.get(&form("/export?")).text(), "t,0,5\nt,2,9\n");
    Page::post(cmak, &form("/delete?"), &[("confirm", id)]).done();
    assert_eq!(scene.znodes.get(&format!("/consumers/{id}")), None);
}

#[test]
fn odd_ids_and_znodes_are_refused_by_name() {
    let (scene, api) = (&*SCENE, SCENE.api("unpolled"));
    for id in ["", "..", "a/b", "../brokers"] {
        problem(&api.try_get(&format!("/group?id={}&type=ZK", encode(id))), 404, "unknown-group");
        let refused =
            api.try_send("POST", "/offset-changes", json!({"group": id, "type": "ZK", "to": "latest", "topic": "t"}));
        assert!(refused.text().contains("cannot be the name of a znode"), "{refused:?}");
    }
    scene.put("garbled", &[("offsets/t/0", "soon")]);
    let group = api.get("/groups/garbled?type=ZK");
    assert_eq!(
        pick(&group, &["lag", "commitsError"]),
        json!([null, "the znode /consumers/garbled/offsets/t/0 holds no number"])
    );
    let page = Page::get(&scene.cmak, "/clusters/unpolled/consumers/garbled/type/ZK");
    assert!(page.fact("Time lag").starts_with('–'), "unknown, not none: {}", page.fact("Time lag"));
    let request = json!({"group": "g", "type": "ZK", "to": "latest", "topic": "t"});
    problem(&scene.api("direct").try_send("POST", "/offset-changes", request), 501, "unsupported");
}

#[test]
fn a_wide_group_takes_several_batches() {
    let (scene, api) = (&*SCENE, SCENE.api("unpolled"));
    scene.znodes.create("/consumers/wide/offsets/gone", "");
    let made = scene.znodes.call(async |client| {
        let options = zookeeper_client::CreateMode::Persistent.with_acls(zookeeper_client::Acls::anyone_all());
        for partition in 0..1100 {
            client
                .create(
                    &format!("/consumers/wide/offsets/gone/{partition}"),
                    partition.to_string().as_bytes(),
                    &options,
                )
                .await?;
        }
        Ok(())
    });
    made.unwrap();
    let group = api.get("/groups/wide?type=ZK");
    assert_eq!((column(&group["partitions"], "committed"), &group["lag"]), ((0..1100).collect(), &Value::Null));
    api.send("DELETE", "/group?id=wide&type=ZK&confirm=wide", Value::Null);
    assert_eq!(scene.znodes.get("/consumers/wide"), None);
}

#[test]
fn a_zookeeper_that_is_down_hides_no_lag_in_kafka() {
    let (scene, closed) = (&*SCENE, Port::reserve());
    scene.kafka.commit("steady", &[("u", 0, 2)]);
    let cmak = support::cmak()
        .flag("cmak.clusters.c.bootstrap-servers", scene.kafka.bootstrap_servers())
        .flag("cmak.clusters.c.zk-hosts", closed.address())
        .start();
    let api = Api::cluster(&cmak, "c");
    api.wait_for("/groups/steady", |group| group["lag"] == 3);
    problem(&api.try_get("/groups/nobody"), 404, "unknown-group");
    assert!(problem(&api.try_get("/groups/nobody?type=ZK"), 503, "unavailable").contains("ZooKeeper"));
    assert!(cmak.get("/api/status/c/consumersSummary").text().contains("cannot all be listed"));
    apply(&api, &api.send("POST", "/offset-changes", json!({"group": "steady", "to": "latest"})));
}
