//! A browser, driven as an operator would use it.

use std::sync::LazyLock;

use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use sandbox::{ChromeDriver, wait_until};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

static DRIVER: LazyLock<ChromeDriver> = LazyLock::new(ChromeDriver::start);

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

    /// Clicks the first link or button with this text, and waits for the next page.
    pub fn click(&self, text: &str) {
        self.click_on(&format!("//*[self::a or self::button][normalize-space()='{text}']"));
    }

    pub fn click_on(&self, xpath: &str) {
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

    #[track_caller]
    pub fn wait_for_text(&self, text: &str) {
        wait_until(text, || {
            let shown = self.run("return document.body.innerText", Value::Null);
            shown.as_str().is_some_and(|shown| shown.contains(text)).then_some(()).ok_or(shown)
        });
    }

    /// What the console has logged as errors: failed loads, broken scripts and breaches of the content policy.
    pub fn errors(&self) -> Vec<String> {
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

    pub fn finish(self) {
        assert_eq!(self.errors(), [""; 0]);
        self.runtime.block_on(self.client.close()).unwrap();
    }
}
