//! All parts of the demo, and which of them a command goes to.

use std::path::PathBuf;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use sandbox::{Cluster, Port, locked};

use crate::clusters::{self, JmxPorts};
use crate::command::Command;
use crate::connect::Connect;
use crate::console::{Console, Flags};
use crate::disk::Disk;
use crate::groups::{self, Group};
use crate::old_cmak::OldCmak;
use crate::outcome::{Outcome, row, tail};
use crate::settings::Addresses;
use crate::traffic::Traffic;
use crate::webhook::Webhook;
use crate::{brokers, transactions};

pub struct Scene {
    pub console: Console,
    shop: Site,
    warehouse: Site,
    jmx: JmxPorts,
    disk: Disk,
    connect: Connect,
    webhook: Webhook,
    old_cmak: OldCmak,
    /// Keeps two terminals from changing the brokers of `shop` at once.
    brokers_lock: Mutex<()>,
}

/// A cluster with its clients, which come first so that they are dropped while it still runs.
struct Site {
    traffic: Mutex<Traffic>,
    groups: Vec<Group>,
    cluster: Cluster,
}

impl Site {
    fn new((cluster, traffic): (Cluster, Traffic), start_groups: fn(&Cluster) -> Vec<Group>) -> Self {
        Self { traffic: Mutex::new(traffic), groups: start_groups(&cluster), cluster }
    }
}

impl Scene {
    /// Returns once cmak listens. Kafka Connect is to get the port, in [`Scene::run_in_background`].
    pub fn start(binary: PathBuf, flags: Flags, connect_port: &Port) -> Self {
        let (jmx, disk) = (clusters::jmx_ports(), Disk::mount());
        let (shop, warehouse) = thread::scope(|scope| {
            let warehouse = scope.spawn(|| Site::new(clusters::warehouse(), groups::start_on_warehouse));
            let shop = Site::new(clusters::shop(&jmx, &disk), groups::start_on_shop);
            (shop, warehouse.join().expect("start the warehouse cluster"))
        });
        let (connect, webhook) = (Connect::at(connect_port), Webhook::start());
        let addresses = Addresses {
            shop: shop.cluster.bootstrap_servers(),
            jmx: &jmx,
            connect: &connect.url,
            warehouse_zk_hosts: warehouse.cluster.zk_hosts(),
            webhook: webhook.url(),
        };
        let console = Console::start(binary, flags, &addresses);
        let old_cmak = OldCmak::leave_behind(&warehouse.cluster, &console.dir);
        Self { console, shop, warehouse, jmx, disk, connect, webhook, old_cmak, brokers_lock: Mutex::default() }
    }

    pub fn run_in_background(&'static self, connect_port: Port) {
        thread::spawn(move || self.keep_writing());
        thread::spawn(move || transactions::keep_committing(&self.shop.cluster.bootstrap_servers()));
        thread::spawn(move || self.connect.run(connect_port, &self.shop.cluster, &self.warehouse.cluster));
        thread::spawn(move || self.console.watch());
    }

    pub fn carry_out(&self, command: Command) -> Outcome {
        match command {
            Command::Status => Ok(self.status()),
            Command::Env => Ok(self.shell_variables()),
            Command::Alerts => Ok(self.webhook.list()),
            Command::Brokers(action, ids) => self.change_shop(|shop| brokers::change(shop, action, &ids)),
            Command::AddBroker => self.change_shop(brokers::add),
            Command::BrokerLog(id) => brokers::log(&self.shop.cluster, id),
            Command::FillDisk => self.change_shop(|shop| self.disk.fill(shop)),
            Command::FreeDisk => self.change_shop(|shop| self.disk.free(shop)),
            Command::Group { action, name, cluster } => {
                let site = self.site(&cluster)?;
                groups::find(&site.groups, &name)?.change(&site.cluster, action)
            }
            Command::Cmak(action) => self.console.change(action),
            Command::CmakLog => Ok(tail(&self.console.log())),
        }
    }

    pub fn status(&self) -> String {
        let (shop, warehouse) = (&self.shop.cluster, &self.warehouse.cluster);
        let mut lines = vec![format!("shop: Kafka {}, KRaft, {}", shop.release().version, shop.bootstrap_servers())];
        lines.extend(brokers::status(shop, &self.jmx));
        lines.push(self.disk.status());
        lines.push(self.connect.status());
        lines.extend(self.shop.groups.iter().map(Group::status));

        let version = warehouse.release().version;
        lines.push(format!("warehouse: Kafka {version}, ZooKeeper mode, {}", warehouse.bootstrap_servers()));
        lines.push(row("ZooKeeper", "", &warehouse.zk_hosts()));
        lines.extend(self.warehouse.groups.iter().map(Group::status));

        lines.push("cmak".to_owned());
        lines.extend(self.console.status());
        lines.push(row("webhook", "", &self.webhook.url()));

        lines.push("What CMAK left, for a second cmak".to_owned());
        lines.push(row("config file", "", &self.old_cmak.config.to_string_lossy()));
        lines.push(row("state", "", &format!("{}/kafka-manager", self.old_cmak.zk_hosts)));
        lines.push(row("address", "", &format!("{}/", self.old_cmak.url())));
        lines.join("\n")
    }

    fn shell_variables(&self) -> String {
        let variables = [
            ("CMAK_URL", self.console.url()),
            ("CMAK_CONFIG", self.console.config.display().to_string()),
            ("CMAK_DATA", self.console.data_dir.display().to_string()),
            ("SHOP_SERVERS", self.shop.cluster.bootstrap_servers()),
            ("WAREHOUSE_SERVERS", self.warehouse.cluster.bootstrap_servers()),
            ("OLD_CMAK_URL", self.old_cmak.url()),
            ("OLD_CMAK_CONFIG", self.old_cmak.config.display().to_string()),
            ("OLD_CMAK_ZK_HOSTS", self.old_cmak.zk_hosts.clone()),
        ];
        let mut lines = Vec::from(variables.map(|(name, value)| format!("export {name}={}", quoted(&value))));
        let binary_dir = self.console.binary.parent().expect("a file lies in a folder");
        lines.push(format!("export PATH={}:\"$PATH\"", quoted(&binary_dir.to_string_lossy())));
        lines.join("\n")
    }

    fn keep_writing(&self) {
        loop {
            for site in [&self.shop, &self.warehouse] {
                locked(&site.traffic).catch_up(&site.cluster);
            }
            thread::sleep(Duration::from_millis(200));
        }
    }

    fn change_shop(&self, change: impl FnOnce(&Cluster) -> Outcome) -> Outcome {
        let _turn = locked(&self.brokers_lock);
        change(&self.shop.cluster)
    }

    fn site(&self, name: &str) -> Result<&Site, String> {
        match name {
            "shop" => Ok(&self.shop),
            "warehouse" => Ok(&self.warehouse),
            _ => Err(format!("there is no cluster `{name}`, only shop and warehouse")),
        }
    }
}

/// As one word for a POSIX shell.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
