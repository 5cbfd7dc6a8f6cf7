//! A Prometheus server that scrapes cmak, `promtool`, and the text that they read.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use ureq::http::Uri;

use crate::enclosure::{Enclosure, Process};
use crate::{Port, Request, cache_dir};

/// Values by series.
pub type Samples = BTreeMap<String, f64>;

pub struct Prometheus {
    _process: Process,
    port: Port,
    _enclosure: Enclosure,
}

impl Prometheus {
    /// Scrapes `/metrics` under this URL each second, and evaluates the rules as often. It scrapes it as two instances,
    /// so that a query which would count both of them shows it. The series of partitions are left out.
    pub fn start(cmak_url: &str, rules: &Path) -> Self {
        let (enclosure, port) = (Enclosure::new("prometheus"), Port::reserve());
        let url: Uri = cmak_url.parse().expect("cmak's URL is valid");
        let address = url.authority().expect("cmak's URL has a host").as_str();
        let target = |instance| json!({"targets": [address], "labels": {"instance": instance}});
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [rules],
            "scrape_configs": [{
                "job_name": "cmak",
                "scheme": url.scheme_str().unwrap_or("http"),
                "metrics_path": format!("{}/metrics", url.path().trim_end_matches('/')),
                "params": {"partitions": ["false"]},
                "static_configs": [target("first"), target("second")],
            }],
        });
        // JSON is YAML too.
        enclosure.write("prometheus.yml", config.to_string());
        let mut command = program("prometheus");
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        command.arg(format!("--web.listen-address={}", port.address()));
        let process = enclosure.spawn("Prometheus", &mut command);
        process.wait_ready(|| match Request::new("GET", &format!("http://{}/-/ready", port.address())).try_send() {
            Ok(reply) if reply.status == 200 => Ok(()),
            other => Err(other),
        });
        Self { _process: process, port, _enclosure: enclosure }
    }

    /// The `data` of a route under `/api/v1`, or Prometheus's error.
    pub fn get(&self, route: &str, parameters: &[(&str, &str)]) -> Result<Value, String> {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
        let url = format!("http://{}/api/v1/{route}?{query}", self.port.address());
        let mut reply = Request::new("GET", &url).send().json();
        if reply["status"] == "success" { Ok(reply["data"].take()) } else { Err(reply["error"].to_string()) }
    }
}

/// Reads the text of a scrape, in which no series may come twice.
pub fn samples(text: &str) -> Samples {
    let mut samples = Samples::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let (series, value) = line.rsplit_once(' ').expect("a sample has a value");
        let value = value.parse().expect("a sample's value is a number");
        assert_eq!(samples.insert(series.to_owned(), value), None, "{series} comes twice");
    }
    samples
}

pub fn promtool() -> Command {
    program("promtool")
}

/// `./dev` unpacks Debian's packages into the cache. Before Debian 13, the one that has `promtool` has the server too.
fn program(name: &str) -> Command {
    let unpacked = [name, "promtool"].map(|package| cache_dir().join(package).join("usr/bin").join(name));
    Command::new(unpacked.into_iter().find(|path| path.exists()).unwrap_or_else(|| name.into()))
}
