//! The config file of the demo's cmak. Commands such as `cmak backup` find its data folder through it.

use std::path::Path;

use serde_json::json;

use crate::clusters::JmxPorts;

/// Where the demo's other servers are.
pub struct Addresses<'a> {
    pub shop: String,
    pub jmx: &'a JmxPorts,
    pub connect: &'a str,
    pub warehouse_zk_hosts: String,
    pub webhook: String,
}

/// It builds on the visitor's own file, or else on the shipped one.
pub fn text(own_file: Option<&Path>, port: u16, data_dir: &Path, addresses: &Addresses) -> String {
    let Addresses { shop, jmx, connect, warehouse_zk_hosts, webhook } = addresses;
    let base = match own_file {
        Some(path) => format!("required(file({}))", json!(path)),
        None => r#"classpath("application.conf")"#.to_owned(),
    };
    let data_dir = json!(data_dir);
    let jmx_ports: Vec<_> = jmx.iter().map(|(broker, port)| format!(r#""{broker}" = {}"#, port.number())).collect();
    let jmx_ports = jmx_ports.join(", ");
    format!(
        r#"# The settings of the demo. An edit applies after `./dev demo stop cmak` and `./dev demo start cmak`.
include {base}

http.port = {port}
cmak.data-dir = {data_dir}

# Shorter than the defaults, so that a stuck consumer and a full disk show soon.
cmak.lag.window = 40s
cmak.poll.log-dirs = 10s

cmak.clusters.shop {{
  bootstrap-servers = "{shop}"
  jmx.enabled = true
  jmx.ports {{ {jmx_ports} }}
  connect.main.url = "{connect}"
}}
cmak.clusters.warehouse.zk-hosts = "{warehouse_zk_hosts}"

cmak.alerts {{
  console-url = "http://127.0.0.1:"${{http.port}}${{?play.http.context}}
  webhooks.terminal.url = "{webhook}"
  lag-rules.stuck {{
    groups = [order-fulfilment, fraud-detection, mailer, accounting]
    verdicts = [stalled, stopped]
    level = critical
  }}
}}
"#
    )
}
