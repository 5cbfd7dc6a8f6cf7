//! What a CMAK that managed `warehouse` would have left: its znodes and its config file.

use std::fs;
use std::path::{Path, PathBuf};

use sandbox::{Cluster, Port, ZnodeClient};
use serde_json::json;

use crate::clusters::WAREHOUSE_CHROOT;

const USUAL_PORT: u16 = 9001;

pub struct OldCmak {
    pub config: PathBuf,
    /// The ZooKeeper of `warehouse`, without the chroot.
    pub zk_hosts: String,
    /// Kept free for the second cmak, which the visitor starts.
    port: Port,
}

impl OldCmak {
    /// Its files go into a new folder under `parent`.
    pub fn leave_behind(warehouse: &Cluster, parent: &Path) -> Self {
        let dir = parent.join("old-cmak");
        let old = Self {
            config: dir.join("application.conf"),
            zk_hosts: warehouse.zk_hosts().trim_end_matches(WAREHOUSE_CHROOT).to_owned(),
            port: Port::claim(USUAL_PORT).unwrap_or_else(Port::reserve),
        };
        old.write_znodes(warehouse);
        fs::create_dir(&dir).expect("create CMAK's folder");
        fs::write(&old.config, old.config_text(&dir)).expect("write CMAK's config file");
        old
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.port.address())
    }

    fn write_znodes(&self, warehouse: &Cluster) {
        let curator = json!({
            "zkConnect": warehouse.zk_hosts(), "zkMaxRetry": 10, "baseSleepTimeMs": 100, "maxSleepTimeMs": 1000,
        });
        let cluster = json!({
            "name": "warehouse", "curatorConfig": curator, "enabled": true, "kafkaVersion": "3.2.0",
            "jmxEnabled": false, "jmxUser": null, "jmxPass": null, "jmxSsl": false,
            "pollConsumers": true, "filterConsumers": false, "logkafkaEnabled": false,
            "activeOffsetCacheEnabled": false, "displaySizeEnabled": false, "tuning": null,
            "securityProtocol": "PLAINTEXT", "saslMechanism": null, "jaasConfig": null,
        });
        let znodes = ZnodeClient::new(&self.zk_hosts);
        znodes.create("/kafka-manager/configs/warehouse", cluster.to_string());
        znodes.create("/kafka-manager/clusters/warehouse/topics/shipments", r#"{"0":[1],"1":[1]}"#);
        znodes.create("/kafka-manager/deleteClusters", "");
        znodes.create("/admin/schedule_leader_election", r#"{"warehouse":60}"#);
    }

    fn config_text(&self, dir: &Path) -> String {
        let (zk_hosts, port) = (&self.zk_hosts, &self.port);
        let data_dir = json!(dir.join("data"));
        format!(
            r#"# The settings of the CMAK that used to manage the warehouse cluster.

kafka-manager.zkhosts = "{zk_hosts}"

application.features = [
  "KMClusterManagerFeature"
  "KMTopicManagerFeature"
  "KMPreferredReplicaElectionFeature"
  "KMReassignPartitionsFeature"
  "KMScheduleLeaderElectionFeature"
]

basicAuthentication.enabled = false
akka.loglevel = "INFO"

# These keep a second cmak on loopback, beside the demo's own, and its data in the demo's folder.
http.address = "127.0.0.1"
http.port = {port}
cmak.data-dir = {data_dir}
"#
        )
    }
}
