//! One cluster, as cmak's API and pages show it.

use sandbox::{Cmak, wait_until};
use scraper::Html;
use serde_json::Value;

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub cmak: &'a Cmak,
    pub name: &'a str,
}

impl View<'_> {
    /// The reply for a path within the cluster, which must be found.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let response = self.cmak.get(&self.api_path(path));
        assert_eq!(response.status, 200, "{} {path}: {response:?}", self.name);
        response.json()
    }

    pub fn api_path(&self, path: &str) -> String {
        format!("/api/v1/clusters/{}{path}", self.name)
    }

    /// The words on a page within the cluster.
    pub fn page_text(&self, path: &str) -> String {
        let response = self.cmak.get(&format!("/clusters/{}{path}", self.name));
        let words: String = Html::parse_document(response.text()).root_element().text().collect();
        words.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Waits until the reply for a path passes a test, and returns it.
    #[track_caller]
    pub fn wait_for(&self, what: &str, path: &str, test: impl Fn(&Value) -> bool) -> Value {
        wait_until(&format!("{what} in cluster {}", self.name), || {
            let response = self.cmak.get(&self.api_path(path));
            Some(response.json()).filter(|reply| response.status == 200 && test(reply)).ok_or(response)
        })
    }

    /// Waits until the cluster has no fault worse than a notice, and every source has been read in full.
    #[track_caller]
    pub fn wait_until_healthy(&self) {
        self.wait_for("health", "", |cluster| {
            let freshness = &cluster["freshness"];
            cluster["status"] == "healthy" && freshness["stale"] == false && freshness["partial"] == false
        });
    }

    /// Waits until `count` more polls of a source have brought data, and returns the freshness of each.
    #[track_caller]
    pub fn next_polls(&self, name: &str, count: usize) -> Vec<Value> {
        let mut polls = vec![source(&self.get(""), name).clone()];
        for _ in 0..count {
            let last = &polls[polls.len() - 1]["readAt"];
            let cluster = self.wait_for("another poll", "", |cluster| source(cluster, name)["readAt"] != *last);
            polls.push(source(&cluster, name).clone());
        }
        polls.split_off(1)
    }
}

#[track_caller]
pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list} is not a list"))
}

/// The freshness of one source in any reply.
#[track_caller]
pub fn source<'a>(reply: &'a Value, name: &str) -> &'a Value {
    let found = items(&reply["freshness"]["sources"]).iter().find(|source| source["name"] == name);
    found.unwrap_or_else(|| panic!("no source is named {name} in {reply}"))
}

/// Why a source's polls fail, if they do.
pub fn failure<'a>(reply: &'a Value, name: &str) -> Option<&'a str> {
    source(reply, name)["failure"]["cause"].as_str()
}

/// The count that a cluster gives for a kind of fault.
pub fn fault_count(cluster: &Value, kind: &str) -> usize {
    let fault = items(&cluster["faults"]).iter().find(|fault| fault["kind"] == kind);
    fault.map_or(0, |fault| fault["count"].as_u64().expect("a fault has a count") as usize)
}
