//! The forms, posted as our pages post them and as scripts written for CMAK do.

use std::collections::BTreeMap;

use sandbox::NewTopic;
use sandbox::tools::Entity;
use serde_json::json;

use crate::html::Page;
use crate::support::{Api, KRAFT, Shared, ZOOKEEPER, cmak, on_both};

on_both!(a_script_for_cmak_manages_a_topic);

fn pairs(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn a_script_for_cmak_manages_a_topic(shared: &Shared) {
    let Shared { kafka, cmak, .. } = shared;
    let post = |path: &str, fields: &[(&str, &str)]| Page::post(cmak, &format!("/clusters/main/topics/{path}"), fields);
    let create = [
        ("topic", "form-script"),
        ("partitions", "2"),
        ("replication", "2"),
        ("configs[0].name", "retention.ms"),
        ("configs[0].value", "5000000"),
        ("configs[3].name", "segment.ms"),
        ("configs[3].value", ""),
        ("configs[4].name", "max.compaction.lag.ms"),
        ("configs[4].value", "7000000"),
        ("configs[5].name", "retention.bytes"),
        ("configs[5].value", "1048576"),
    ];
    assert_eq!(post("create", &create).done(), "/clusters/main/topics/form-script");
    assert_eq!(Page::get(cmak, "/clusters/main/topics/form-script").fact("Partitions"), "2", "the next page shows it");
    post("create", &create).failed(200, "Topic already exists : form-script");

    let edit = [
        ("topic", "form-script"),
        ("configs[0].name", "retention.ms"),
        ("configs[0].value", "6000000"),
        ("configs[1].name", "retention.bytes"),
    ];
    post("form-script/updateConfig", &[&edit[..], &[("readVersion", "7")]].concat())
        .failed(200, "changed after it was read");
    post("other/updateConfig", &edit).failed(400, "Must be exactly other");
    post("form-script/updateConfig", &edit).done();
    let expected = pairs(&[("max.compaction.lag.ms", "7000000"), ("retention.ms", "6000000")]);
    assert_eq!(kafka.tools().configs(Entity::Topic("form-script")), expected);

    let brokers = [
        ("brokers[0].id", "1"),
        ("brokers[1].id", "2"),
        ("brokers[1].selected", "true"),
        ("brokers[2].id", "3"),
        ("brokers[2].selected", "true"),
    ];
    let grow = |total| [&brokers[..], &[("topic", "form-script"), ("partitions", total)]].concat();
    post("form-script/addPartitions", &grow("2")).failed(200, "has 2 partitions already");
    post(
        "form-script/addPartitions",
        &[&grow("3")[..], &[("brokers[9].id", "9"), ("brokers[9].selected", "true")]].concat(),
    )
    .done();
    let many = [("topics[0].name", "form-script"), ("topics[0].selected", "true"), ("topics[1].name", "not-selected")];
    let stale = [("readVersions[0].topic", "form-script"), ("readVersions[0].version", "0")];
    post("addPartitions", &[&grow("4")[..], &many, &stale].concat()).failed(200, "changed after it was read");
    post("addPartitions", &[&grow("4")[..], &many].concat()).done();
    let partitions = kafka.tools().describe_topic("form-script").partitions;
    assert_eq!(partitions.len(), 4);
    assert!(partitions[2..].iter().all(|partition| !partition.replicas.contains(&1)), "{partitions:?}");

    post("delete?t=form-script", &[("topic", "form-scrip")]).failed(400, "Must be exactly form-script");
    post("delete", &[("topic", "form-script")]).failed(400, "Missing parameter: t");
    assert_eq!(post("delete?t=form-script", &[("topic", "form-script")]).done(), "/clusters/main/topics");
    Page::get(cmak, "/clusters/main/topics/form-script").failed(200, "Topic not found form-script for cluster main");
}

#[test]
fn bodies_may_be_json_or_multipart_and_have_a_limit() {
    let create = || KRAFT.cmak.request("POST", "/clusters/main/topics/create");
    let body = json!({"topic": "form-json", "partitions": 2, "replication": 1, "configs": [{"name": "retention.bytes", "value": "1048576"}]});
    Page::from(create().json(&body).send()).done();
    assert_eq!(
        Page::get(&KRAFT.cmak, "/clusters/main/topics/form-json?view=config").column("#config", "Value"),
        ["1048576 (1 MiB)"]
    );

    let part = |name, value| format!("--b\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n");
    let body = part("topic", "form-multipart") + &part("partitions", "1") + &part("replication", "1") + "--b--\r\n";
    Page::from(create().body("multipart/form-data; boundary=b", body).send()).done();

    Page::from(create().body("application/json", "{\"topic\":").send()).failed(400, "not valid JSON");
    Page::from(create().form(&[("topic", &"x".repeat(110_000))]).send()).failed(413, "maxMemoryBuffer");
}

#[test]
fn a_refused_topic_comes_back_as_it_was_typed() {
    let (cmak, path) = (&KRAFT.cmak, "/clusters/main/topics/create");
    let form = Page::get(cmak, "/clusters/main/createTopic");
    let retention = form.config_field("retention.ms");
    let typed =
        [("topic", "a\"><b>/c"), ("partitions", "0"), (&retention, "soon"), ("extraConfigs", "\nsegment.ms=600000")];

    let refused = form.submit(cmak, path, &typed);
    refused.failed(400, "Partitions: Must be a whole number from 1 to 10000").failed(400, "Name: The name cannot hold");
    let fields = refused.fields();
    assert!(typed.iter().all(|&(name, value)| fields.contains(&(name.to_owned(), value.to_owned()))), "{fields:?}");

    let refused = refused.submit(cmak, path, &[("topic", "form-refused"), ("partitions", "1")]);
    refused.failed(200, "soon");
    let refused = refused.submit(cmak, path, &[(&refused.config_field("retention.ms"), ""), ("replication", "4")]);
    refused.failed(200, "InvalidReplicationFactor");
    refused.submit(cmak, path, &[("replication", "3")]).done();
    assert_eq!(
        Page::get(cmak, "/clusters/main/topics/form-refused?view=config").column("#config", "Key"),
        ["segment.ms"]
    );
}

#[test]
fn an_edit_is_previewed_and_does_not_undo_one_made_meanwhile() {
    let Shared { kafka, cmak, .. } = &*ZOOKEEPER;
    kafka.create_topic(
        NewTopic::new("form-edit", 1, 1)
            .config("retention.ms", "3600000")
            .config("segment.ms", "600000")
            .config("flush.ms", "9"),
    );
    let path = "/clusters/main/topics/form-edit/updateConfig";
    let form = Page::wait_for(cmak, path, |page| !page.fields().is_empty());
    assert_eq!(form.submit(cmak, path, &[]).text(".empty"), "Nothing would change.");
    assert_eq!(form.submit(cmak, path, &[("extraConfigs", "segment.ms=10m")]).text(".empty"), "Nothing would change.");
    form.submit(cmak, path, &[(&form.config_field("retention.ms"), "soon")]).failed(200, "soon");

    let typed = [(&*form.config_field("retention.ms"), "2h"), (&*form.config_field("flush.ms"), "")];
    let preview = form.submit(cmak, path, &typed);
    assert_eq!(preview.column("main", "Before"), ["9", "3600000 (1 h)"]);
    assert_eq!(preview.column("main", "After"), ["removed, so the inherited value applies", "7200000 (2 h)"]);

    kafka.tools().alter_configs(Entity::Topic("form-edit"), &[("segment.ms", "1200000")], &[]);
    let refused = preview.submit(cmak, path, &[("step", "apply")]);
    refused.failed(200, "changed after it was read");
    assert!(refused.text("#notices").contains("segment.ms was 600000 and is now 1200000"), "{}", refused.text("main"));

    refused.submit(cmak, path, &[]).submit(cmak, path, &[("step", "apply")]).done();
    assert_eq!(
        kafka.tools().configs(Entity::Topic("form-edit")),
        pairs(&[("retention.ms", "7200000"), ("segment.ms", "1200000")])
    );
}

#[test]
fn ticked_topics_grow_together_or_not_at_all() {
    let Shared { kafka, cmak, .. } = &*KRAFT;
    kafka.create_topics([
        NewTopic::new("form-many-a", 1, 1),
        NewTopic::new("form-many-b", 3, 1),
        NewTopic::new("form-many-c", 1, 1),
    ]);
    let path = "/clusters/main/topics/addPartitions?q=form-many";
    let form = Page::wait_for(cmak, path, |page| page.column("main", "Topic").len() == 3);
    let (names, versions) = (form.attributes("td input", "name"), form.attributes("td input", "value"));
    let counts = || Page::get(cmak, "/clusters/main/topics?q=form-many").column("main", "Partitions");

    let refused = form.submit(cmak, path, &[(&names[0], &versions[0]), (&names[1], &versions[1]), ("partitions", "2")]);
    refused.failed(200, "form-many-b has 3 partitions already");
    assert_eq!(counts(), ["1", "3", "1"]);
    refused.submit(cmak, path, &[("partitions", "5")]).done();
    assert_eq!(counts(), ["5", "5", "1"]);
}

#[test]
fn a_cluster_is_tested_added_edited_disabled_and_deleted() {
    let cmak = cmak().start();
    assert_eq!(Page::get(&cmak, "/").text("h1"), "Add your first cluster");
    let zk_hosts = ZOOKEEPER.kafka.zk_hosts();
    let form = Page::get(&cmak, "/addCluster");
    form.submit(&cmak, "/clusters", &[])
        .failed(400, "Name: This field is required")
        .failed(400, "Give the bootstrap servers");
    form.submit(&cmak, "/clusters", &[("name", "c"), ("zkHosts", &zk_hosts), ("jmxEnabled", "on")])
        .failed(400, "Read metrics through JMX: Must be true or false");
    let tested =
        form.submit(&cmak, "/clusters", &[("zkHosts", &zk_hosts), ("listener", "NOPE"), ("operation", "Test")]);
    assert!(tested.column("main", "Detail")[0].contains("no broker has a listener named NOPE"));
    let tested = tested.submit(&cmak, "/clusters", &[("listener", ""), ("operation", "Test")]);
    assert_eq!(tested.column("main", "Result"), ["passed"; 6]);

    let settings = [
        ("name", "c"),
        ("jmxPass", "planted-password"),
        ("logkafkaEnabled", "true"),
        ("tuning.offsetCacheThreadPoolSize", "7"),
    ];
    assert_eq!(tested.submit(&cmak, "/clusters", &settings).done(), "/clusters/c");
    assert_eq!(Page::get(&cmak, "/clusters/c").fact("Live brokers"), "3");
    let taken = cmak.post_form("/clusters", &[&settings[..], &[("zkHosts", &zk_hosts)]].concat());
    assert!(!taken.text().contains("planted") && !cmak.get("/updateCluster?c=c").text().contains("planted"));
    Page::from(taken).failed(200, "Cluster already exists : c");

    let operation = |operation| Page::post(&cmak, "/clusters/c", &[("operation", operation)]);
    operation("Delete").failed(200, "Cannot delete enabled cluster : c");
    operation("Enable").failed(200, "Cannot enable already enabled cluster : c");
    operation("Stop").failed(400, "Disable or Delete (field operation)");
    operation("Disable").done();
    Page::get(&cmak, "/clusters/c/topics").failed(200, "Unknown cluster : c");

    let before = Page::get(&cmak, "/updateCluster?c=c");
    before.submit(&cmak, "/clusters/c", &[("operation", "Update"), ("name", "d")]).failed(400, "Must be exactly c");
    before.submit(&cmak, "/clusters/c", &[("operation", "Update")]).done();
    assert_eq!(Page::get(&cmak, "/updateCluster?c=c").fields(), before.fields(), "saving loses nothing");
    assert!(before.fields().contains(&("keepJmxPass".to_owned(), "true".to_owned())));
    assert_eq!(Page::get(&cmak, "/").column("main", "Status"), ["disabled"], "saving does not enable it");

    operation("Enable").done();
    Page::get(&cmak, "/updateCluster?c=c")
        .submit(&cmak, "/clusters/c", &[("operation", "Update"), ("readOnly", "true")])
        .done();
    Page::post(&cmak, "/clusters/c/topics/delete?t=x", &[("topic", "x")]).failed(200, "read-only");
    operation("Disable").done();
    operation("Delete").done();
    Page::get(&cmak, "/updateCluster?c=c").failed(200, "Unknown cluster : c");
    assert!(!cmak.log().contains("planted"));
    Page::post(&KRAFT.cmak, "/clusters/main", &[("operation", "Disable")]).failed(200, "declared in the config file");
}

#[test]
fn closed_features_hide_their_buttons_and_refuse_their_forms() {
    let cmak = cmak()
        .flag("application.features.0", "KMBootstrapClusterConfigFeature")
        .flag("cmak.clusters.c.bootstrap-servers", KRAFT.kafka.bootstrap_servers())
        .start();
    KRAFT.kafka.create_topic(NewTopic::new("form-gated", 1, 1));
    Api::cluster(&cmak, "c").wait_for("/topics/form-gated", |_| true);
    let fields = [
        ("topic", "form-gated"),
        ("partitions", "2"),
        ("replication", "1"),
        ("name", "d"),
        ("zkHosts", "127.0.0.1:1"),
        ("operation", "Disable"),
    ];
    for path in ["/clusters", "/clusters/c"] {
        Page::post(&cmak, path, &fields).failed(200, "Feature disabled KMClusterManagerFeature");
    }
    for path in
        ["create", "delete?t=form-gated", "addPartitions", "form-gated/addPartitions", "form-gated/updateConfig"]
    {
        Page::post(&cmak, &format!("/clusters/c/topics/{path}"), &fields)
            .failed(200, "Feature disabled KMTopicManagerFeature");
    }
    for path in ["/", "/clusters/c", "/clusters/c/topics", "/clusters/c/topics/form-gated"] {
        let reads = match path {
            "/" => &["Findings"][..],
            _ if path.ends_with("gated") => &["Replica map"],
            _ => &[],
        };
        assert_eq!(Page::get(&cmak, path).texts("#heading .actions a"), reads, "{path}");
    }
    assert_eq!(Page::get(&cmak, "/clusters/c/topics/form-gated").fact("Partitions"), "1");
}

#[test]
fn a_form_posted_from_another_site_is_refused() {
    let post = |header, value| {
        let fields = [("topic", "form-cross-site"), ("partitions", "1"), ("replication", "1")];
        KRAFT.cmak.request("POST", "/clusters/main/topics/create").header(header, value).form(&fields).send()
    };
    assert_eq!(post("Sec-Fetch-Site", "cross-site").status, 403);
    assert_eq!(post("Origin", "http://other.example").status, 403);
    Page::from(post("Origin", KRAFT.cmak.origin())).done();
}
