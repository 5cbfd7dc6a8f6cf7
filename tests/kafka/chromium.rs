//! A browser, driven as an operator would use it.

use std::sync::LazyLock;

use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use sandbox::{ChromeDriver, axe_script, wait_until};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

static DRIVER: LazyLock<ChromeDriver> = LazyLock::new(ChromeDriver::start);
static AXE: LazyLock<String> = LazyLock::new(axe_script);

/// Runs the rules that it is given, or all, and answers with the serious and critical findings.
const AUDIT: &str = "const [runOnly, answer] = arguments;
    axe.run({runOnly: runOnly ?? undefined, preload: false, resultTypes: ['violations']}).then(all => answer(all.violations
        .flatMap(rule => rule.nodes.filter(node => ['serious', 'critical'].includes(node.impact)).slice(0, 3)
        .map(node => `${location.pathname}${location.search}: ${rule.id}: ${node.html} ${node.failureSummary}`))), error => answer([`${error}`]))";

const OPEN_ITS_MENU: &str =
    "const found = document.evaluate(arguments[0], document, null, XPathResult.FIRST_ORDERED_NODE_TYPE);
    found.singleNodeValue?.closest('details.menu:not([open])')?.querySelector('summary').click()";

pub struct Browser {
    pub client: Client,
    pub runtime: Runtime,
}

impl Browser {
    pub fn start() -> Self {
        let runtime = Runtime::new().unwrap();
        let client = runtime.block_on(
            ClientBuilder::new(HttpConnector::new()).capabilities(DRIVER.capabilities()).connect(&DRIVER.url()),
        );
        Self { client: client.unwrap(), runtime }
    }

    pub fn open(&self, url: &str) {
        self.runtime.block_on(self.client.goto(url)).unwrap();
    }

    #[track_caller]
    pub fn run(&self, script: &str, argument: Value) -> Value {
        self.runtime.block_on(self.client.execute(script, vec![argument])).unwrap()
    }

    /// Clicks the first link or button with this text, waits for the next page, and audits it.
    pub fn click(&self, text: &str) {
        self.click_on(&format!("//*[self::a or self::button][normalize-space()='{text}']"));
    }

    /// Opens the menu that it is in, if any.
    pub fn click_on(&self, xpath: &str) {
        self.run("window.left = false", Value::Null);
        wait_until(xpath, || {
            self.runtime.block_on(async {
                self.client.execute(OPEN_ITS_MENU, vec![json!(xpath)]).await?;
                self.client.find(Locator::XPath(xpath)).await?.click().await
            })
        });
        self.wait_for("return !('left' in window) && document.readyState === 'complete'", |loaded| *loaded == true);
        assert_eq!(self.audit(None), [""; 0]);
    }

    /// What axe-core finds seriously wrong with the page.
    pub fn audit(&self, only: Option<&str>) -> Vec<String> {
        if self.run("return 'axe' in window", Value::Null) == false {
            self.run(&AXE, Value::Null);
        }
        let found = self.runtime.block_on(self.client.execute_async(AUDIT, vec![json!(only)]));
        serde_json::from_value(found.unwrap()).unwrap()
    }

    /// Sends a command of Chromium's own protocol.
    pub fn devtools(&self, command: &str, params: Value) -> Value {
        self.ask_driver("goog/cdp/execute", json!({"cmd": command, "params": params}))
    }

    pub fn fill(&self, selector: &str, text: &str) {
        let fill = async {
            let field = self.client.find(Locator::Css(selector)).await?;
            field.clear().await?;
            field.send_keys(text).await
        };
        self.runtime.block_on(fill).unwrap();
    }

    /// Types wherever the focus is.
    pub fn type_keys(&self, keys: &str) {
        self.runtime.block_on(async { self.client.active_element().await?.send_keys(keys).await }).unwrap();
    }

    /// Runs a script until its result passes `test`. A navigation can break a run off.
    #[track_caller]
    pub fn wait_for(&self, script: &str, test: impl Fn(&Value) -> bool) {
        wait_until(script, || {
            let result = self.runtime.block_on(self.client.execute(script, Vec::new()));
            result.as_ref().is_ok_and(&test).then_some(()).ok_or(result)
        });
    }

    #[track_caller]
    pub fn wait_for_text(&self, text: &str) {
        self.wait_for("return document.body.innerText", |shown| shown.as_str().is_some_and(|it| it.contains(text)));
    }

    /// What the console has logged as errors: failed loads, broken scripts and breaches of the content policy.
    pub fn errors(&self) -> Vec<String> {
        self.ask_driver("se/log", json!({"type": "browser"}))
            .as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["level"] == "SEVERE")
            .map(|entry| entry["message"].to_string())
            .collect()
    }

    pub fn finish(self) {
        assert_eq!(self.errors(), [""; 0]);
        self.runtime.block_on(self.client.close()).unwrap();
    }

    fn ask_driver(&self, path: &str, body: Value) -> Value {
        let session = self.runtime.block_on(self.client.session_id()).unwrap().unwrap();
        let reply =
            sandbox::Request::new("POST", &format!("{}/session/{session}/{path}", DRIVER.url())).json(&body).send();
        assert_eq!(reply.status, 200, "{reply:?}");
        reply.json()["value"].take()
    }
}
