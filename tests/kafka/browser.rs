//! The console in Chromium.

use std::collections::BTreeSet;

use sandbox::NewTopic;
use sandbox::tools::Entity;
use serde_json::{Value, json};

use crate::chromium::Browser;
use crate::support::{KRAFT, Shared, ZOOKEEPER, cmak};

#[test]
fn an_operator_manages_a_topic() {
    manage_a_topic(&KRAFT, "/", "bootstrapServers", &KRAFT.kafka.bootstrap_servers());
}

#[test]
fn an_operator_manages_a_topic_under_a_context_path() {
    manage_a_topic(&ZOOKEEPER, "/tools/cmak", "zkHosts", &ZOOKEEPER.kafka.zk_hosts());
}

fn manage_a_topic(shared: &Shared, context: &str, address_field: &str, address: &str) {
    let cmak = cmak().flag("play.http.context", context).start();
    let browser = Browser::start();
    let click = |text| {
        browser.click(text);
        let strays = browser.run(
            "return [...document.querySelectorAll('[href]:not([download]), [src], [action]')].map(e => new URL(e.href || e.src || e.action).pathname)
                .filter(path => !path.startsWith(arguments[0]))",
            json!(context),
        );
        assert_eq!(strays, json!([]), "after {text}");
    };
    browser.open(cmak.url());
    browser.wait_for_text("Add your first cluster");
    browser.devtools(
        "Emulation.setEmulatedMedia",
        json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]}),
    );
    assert_eq!(browser.audit(None), [""; 0]);
    browser.fill("#name", "seen");
    browser.fill(&format!("#{address_field}"), address);
    click("Test connection");
    browser.wait_for_text("Broker 3\tpassed");
    click("Add cluster");
    click("Go to the cluster");
    click("Topics");

    click("Create topic");
    browser.fill("#topic", "clicked");
    browser.fill("#partitions", "3");
    browser.fill("[aria-label='retention.ms']", "3600000");
    click("Create topic");
    click("Go to the topic");
    click("Config");
    browser.wait_for_text("3600000 (1 h)");

    click("Edit config");
    browser.fill("[aria-label='retention.bytes']", "1048576");
    click("Preview changes");
    browser.wait_for_text("1048576 (1 MiB)");
    click("Apply changes");
    click("Go to the topic");
    let configs = shared.kafka.tools().configs(Entity::Topic("clicked"));
    assert_eq!(json!(configs), json!({"retention.bytes": "1048576", "retention.ms": "3600000"}));

    click("Add partitions");
    browser.fill("#partitions", "4");
    click("Add partitions");
    click("Go to the topic");
    click("Partitions 4");
    browser.wait_for_text("4 partitions");

    click("Delete…");
    browser.fill("#topic", "clicked");
    click("Delete topic");
    browser.wait_for_text("The topic clicked is deleted");
    assert!(!shared.kafka.tools().list_topics().contains(&"clicked".to_owned()));
    browser.finish();
}

#[test]
fn a_live_page_keeps_scroll_and_focus_and_says_when_it_is_cut_off() {
    let kafka = &KRAFT.kafka;
    kafka.create_topic(NewTopic::new("watched", 45, 1));
    let cmak = cmak().flag("cmak.clusters.c.bootstrap-servers", kafka.bootstrap_servers()).start();
    let browser = Browser::start();
    browser.open(&format!("{}/clusters/c/topics/watched?view=partitions&sort=end&order=desc", cmak.origin()));
    browser.wait_for_text("45 partitions");

    browser.run("document.querySelector('tr[data-key=\"30\"] a').focus(); document.activeElement.scrollIntoView({block: 'center'}); window.seenAt = document.activeElement.getBoundingClientRect().top", Value::Null);
    kafka.produce("watched", &[(44, 1234)]);
    browser.wait_for_text("1,234");
    let state = "return [document.activeElement.closest('tr').dataset.key, scrollY > 500 && Math.abs(document.activeElement.getBoundingClientRect().top - seenAt) < 50,
        document.querySelector('#partition-list tbody tr').dataset.key]";
    assert_eq!(
        browser.run(state, Value::Null),
        json!(["30", true, "44"]),
        "one row moved to the top, and nothing else changed"
    );

    browser.type_keys("f44");
    browser.wait_for_text("1 of 45 partitions");
    let state = "return [location.search, document.activeElement.value]";
    assert_eq!(browser.run(state, Value::Null), json!(["?view=partitions&sort=end&order=desc&q=44", "44"]));
    assert_eq!(browser.errors(), [""; 0]);

    cmak.kill();
    browser.wait_for_text("cmak does not answer");
    browser.runtime.block_on(browser.client.clone().close()).unwrap();
}

#[test]
fn an_operator_reviews_and_runs_a_plan_under_a_context_path() {
    let kafka = &KRAFT.kafka;
    kafka.create_topic(NewTopic::assigned("piled", &[&[1], &[1], &[1]]));
    kafka.produce("piled", &[(0, 10), (1, 10), (2, 10)]);
    let cmak = cmak()
        .flag("play.http.context", "/k")
        .flag("cmak.clusters.c.bootstrap-servers", kafka.bootstrap_servers())
        .start();
    let browser = Browser::start();
    browser.open(&format!("{}/clusters/c/topics/piled", cmak.url()));
    browser.click("Reassign");
    browser.click("Make the plan");
    browser.wait_for_text("3 → 1");
    // The brokers are shared, so this test must not touch their throttles.
    browser.fill("#throttle", "");
    browser.click("Run the plan");
    browser.wait_for_text("Plan the rollback");
    let partitions = kafka.tools().describe_topic("piled").partitions;
    assert_eq!(partitions.iter().flat_map(|partition| partition.leader).collect::<BTreeSet<_>>(), [1, 2, 3].into());
    browser.click("Plan the rollback");
    browser.wait_for_text("1 → 3");
    browser.finish();
}

#[test]
fn any_group_id_survives_a_click() {
    let Shared { kafka, cmak, .. } = &*ZOOKEEPER;
    let ids = ["..", "...", "web/a#b?c=%2F&d+e\\f", "web two  spaces", "web-группа-组", "<b>web</b>"];
    kafka.create_topic(NewTopic::new("oddly-read", 1, 1));
    ids.iter().for_each(|id| kafka.commit(id, &[("oddly-read", 0, 0)]));
    let browser = Browser::start();
    for id in ids {
        browser.open(&format!("{}/clusters/main/consumers?q=oddly-read", cmak.origin()));
        browser.wait_for_text("6 of");
        browser.click_on(&format!("//tr[@data-key='KF:{id}']/td[1]/a"));
        assert_eq!(browser.run("return document.querySelector('h1').textContent", Value::Null), id);
        browser.click("oddly-read");
        assert_eq!(
            browser.run("return document.querySelector('h1').textContent", Value::Null),
            format!("{id} on oddly-read")
        );
    }
    browser.finish();
}
