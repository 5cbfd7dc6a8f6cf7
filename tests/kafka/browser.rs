//! The console in Chromium.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use sandbox::{ChromeDriver, NewTopic, tools::Entity, wait_until};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::{KRAFT, Shared, ZOOKEEPER, cmak};

static DRIVER: LazyLock<ChromeDriver> = LazyLock::new(ChromeDriver::start);

struct Browser {
    client: Client,
    runtime: Runtime,
}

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
            "return [...document.querySelectorAll('[href], [src], [action]')].map(e => new URL(e.href || e.src || e.action).pathname)
                .filter(path => !path.startsWith(arguments[0]))",
            json!(context),
        );
        assert_eq!(strays, json!([]), "after {text}");
    };
    browser.open(cmak.url());
    click("Add cluster");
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
    browser.open(&format!("{}/clusters/c/topics/watched?sort=end&order=desc", cmak.origin()));
    browser.wait_for_text("45 partitions");

    browser.run("document.querySelector('#inherited').open = true; document.querySelector('tr[data-key=\"30\"] a').focus(); document.activeElement.scrollIntoView({block: 'center'}); window.seenAt = document.activeElement.getBoundingClientRect().top", Value::Null);
    kafka.produce("watched", &[(44, 1234)]);
    browser.wait_for_text("1,234");
    let state = "return [document.activeElement.closest('tr').dataset.key, scrollY > 500 && Math.abs(document.activeElement.getBoundingClientRect().top - seenAt) < 50, document.querySelector('#inherited').open,
        document.querySelector('#partition-list tbody tr').dataset.key]";
    assert_eq!(
        browser.run(state, Value::Null),
        json!(["30", true, true, "44"]),
        "one row moved to the top, and nothing else changed"
    );

    browser.type_keys("/44");
    browser.wait_for_text("1 of 45 partitions");
    let state = "return [location.search, document.activeElement.value]";
    assert_eq!(browser.run(state, Value::Null), json!(["?sort=end&order=desc&q=44", "44"]));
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
    let ids = ["..", ".", "web/a#b?c=%2F&d+e\\f", "web two  spaces", "web-группа-组", "<b>web</b>"];
    kafka.create_topic(NewTopic::new("oddly-read", 1, 1));
    ids.iter().for_each(|id| kafka.commit(id, &[("oddly-read", 0, 0)]));
    let browser = Browser::start();
    for id in ids {
        browser.open(&format!("{}/clusters/main/consumers?q=oddly-read", cmak.origin()));
        browser.wait_for_text("6 of");
        browser.click_on(&format!("//tr[@data-key='{id}']/td[1]/a"));
        assert_eq!(browser.run("return document.querySelector('h1').textContent", Value::Null), id);
        browser.click("oddly-read");
        assert_eq!(
            browser.run("return document.querySelector('h1').textContent", Value::Null),
            format!("{id} on oddly-read")
        );
    }
    browser.finish();
}

impl Browser {
    fn start() -> Self {
        let runtime = Runtime::new().unwrap();
        let client = runtime.block_on(
            ClientBuilder::new(HttpConnector::new()).capabilities(DRIVER.capabilities()).connect(&DRIVER.url()),
        );
        Self { client: client.unwrap(), runtime }
    }

    fn open(&self, url: &str) {
        self.runtime.block_on(self.client.goto(url)).unwrap();
    }

    #[track_caller]
    fn run(&self, script: &str, argument: Value) -> Value {
        self.runtime.block_on(self.client.execute(script, vec![argument])).unwrap()
    }

    /// Clicks the first link or button with this text, and waits for the next page.
    fn click(&self, text: &str) {
        self.click_on(&format!("//*[self::a or self::button][normalize-space()='{text}']"));
    }

    fn click_on(&self, xpath: &str) {
        self.run("window.left = false", Value::Null);
        wait_until(xpath, || {
            self.runtime.block_on(async { self.client.find(Locator::XPath(xpath)).await?.click().await })
        });
        wait_until("the next page", || {
            let loaded = self.runtime.block_on(
                self.client.execute("return !('left' in window) && document.readyState === 'complete'", Vec::new()),
            );
            loaded.as_ref().is_ok_and(|loaded| *loaded == true).then_some(()).ok_or(loaded)
        });
    }

    fn fill(&self, selector: &str, text: &str) {
        let fill = async {
            let field = self.client.find(Locator::Css(selector)).await?;
            field.clear().await?;
            field.send_keys(text).await
        };
        self.runtime.block_on(fill).unwrap();
    }

    /// Types wherever the focus is.
    fn type_keys(&self, keys: &str) {
        self.runtime.block_on(async { self.client.active_element().await?.send_keys(keys).await }).unwrap();
    }

    #[track_caller]
    fn wait_for_text(&self, text: &str) {
        wait_until(text, || {
            let shown = self.run("return document.body.innerText", Value::Null);
            shown.as_str().is_some_and(|shown| shown.contains(text)).then_some(()).ok_or(shown)
        });
    }

    /// What the console has logged as errors: failed loads, broken scripts and breaches of the content policy.
    fn errors(&self) -> Vec<String> {
        let session = self.runtime.block_on(self.client.session_id()).unwrap().unwrap();
        let log = sandbox::Request::new("POST", &format!("{}/session/{session}/se/log", DRIVER.url()))
            .json(&json!({"type": "browser"}))
            .send()
            .json();
        log["value"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["level"] == "SEVERE")
            .map(|entry| entry["message"].to_string())
            .collect()
    }

    fn finish(self) {
        assert_eq!(self.errors(), [""; 0]);
        self.runtime.block_on(self.client.close()).unwrap();
    }
}
