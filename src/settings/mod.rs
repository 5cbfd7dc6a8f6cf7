//! Flags, the HOCON file and properties files, read into typed settings. `docs/keys.md` lists the keys.

mod alerts;
mod capacities;
mod clusters;
mod diagnostics;
#[cfg(test)]
mod documented_keys;
mod endpoints;
mod findings;
mod flags;
#[cfg(test)]
mod fuzz;
mod java_security;
mod lag;
mod load;
mod login;
mod reader;
mod roles;
mod server;
mod state;
#[cfg(test)]
mod tests;
mod unsupported;
mod values;
mod zookeeper_login;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use cmak_engine::alerts::AlertSettings;
use cmak_engine::cluster::{BrokerCapacities, ClusterOptions, PollIntervals};
use cmak_model::{ClusterConfig, Feature, FindingThresholds, LagSettings, TUNING_KEYS, Tuning, TuningKey};
use cmak_security::{ClientOptions, JavaSecurity, Timeouts};
pub use diagnostics::DiagnosticLevel;
pub use endpoints::{MAX_CONNECT_NAME, check_keys};
pub use flags::{FlagError, Flags};
pub use load::{LoadedSettings, load};
pub use login::{
    DN_MARK, LOGIN_MARK, LdapSecurity, LdapSettings, LoginSettings, OidcSettings, PasswordBackend, StaticAccount,
};
pub use reader::expected;
use roles::RoleSettings;
pub use server::{HttpSettings, HttpsSettings, is_loopback};
use state::StateSettings;
use strum::IntoEnumIterator;

#[derive(Debug, Clone)]
pub struct Settings {
    pub http: HttpSettings,
    pub features: BTreeSet<Feature>,
    pub data_dir: PathBuf,
    /// The clusters declared in the file, by name.
    pub clusters: Vec<ClusterConfig>,
    pub polling: PollIntervals,
    pub timeouts: Timeouts,
    pub lag: LagSettings,
    pub capacities: BrokerCapacities,
    pub findings: FindingThresholds,
    /// A value for each of [`TUNING_KEYS`].
    pub tuning: Tuning,
    pub java: JavaSecurity,
    pub login: LoginSettings,
    pub roles: RoleSettings,
    pub state: StateSettings,
    pub alerts: AlertSettings,
    pub pid_file: PidFileSetting,
    pub log: LogSettings,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PidFileSetting {
    None,
    /// Nobody asked for this one, so it is left out if it cannot be written.
    Default(PathBuf),
    Chosen(PathBuf),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogSettings {
    pub format: LogFormat,
    /// A level, perhaps followed by levels for single modules: `info,cmak_engine::cluster=debug`.
    pub level: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

/// What loading takes from the process, apart from its arguments.
#[derive(Clone, Default)]
pub struct ProcessEnvironment {
    pub variables: BTreeMap<String, String>,
    /// The folder that holds `bin/` and `conf/`, if the program is installed that way.
    pub install_dir: Option<PathBuf>,
}

impl ProcessEnvironment {
    pub fn of_process() -> Self {
        let variables = std::env::vars_os()
            .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()));
        let program = std::env::current_exe().and_then(|path| path.canonicalize()).ok();
        let bin = program.as_deref().and_then(Path::parent).filter(|dir| dir.ends_with("bin"));
        let install_dir = bin.and_then(Path::parent).filter(|dir| dir.join("conf").is_dir());
        Self { variables: variables.collect(), install_dir: install_dir.map(Path::to_owned) }
    }

    fn default_data_dir(&self) -> PathBuf {
        let folder = |name: &str| self.variables.get(name).map(Path::new).filter(|path| path.is_absolute());
        (self.install_dir.as_ref().map(|dir| dir.join("data")))
            .or_else(|| folder("XDG_DATA_HOME").map(|dir| dir.join("cmak")))
            .or_else(|| folder("HOME").map(|dir| dir.join(".local/share/cmak")))
            .unwrap_or_else(|| "data".into())
    }
}

impl Settings {
    pub fn client_options(&self) -> ClientOptions {
        ClientOptions { java: self.java.clone(), timeouts: self.timeouts, declared_clusters: self.clusters.clone() }
    }

    pub fn cluster_options(&self) -> ClusterOptions {
        ClusterOptions {
            client: self.client_options(),
            polling: self.polling,
            lag: self.lag,
            capacities: self.capacities.clone(),
            tuning: self.tuning.clone(),
        }
    }
}

/// What the shipped file gives in an empty environment.
impl Default for Settings {
    fn default() -> Self {
        Self {
            lag: LagSettings::default(),
            capacities: BrokerCapacities::new(),
            http: HttpSettings::default(),
            features: Feature::iter().filter(|&feature| feature != Feature::BootstrapClusterConfig).collect(),
            data_dir: ProcessEnvironment::default().default_data_dir(),
            clusters: Vec::new(),
            polling: PollIntervals::default(),
            timeouts: Timeouts::default(),
            findings: FindingThresholds::default(),
            tuning: TUNING_KEYS.iter().map(|key| (key.name.to_owned(), default_tuning(key))).collect(),
            java: JavaSecurity::default(),
            login: LoginSettings::default(),
            roles: RoleSettings::default(),
            state: StateSettings::default(),
            alerts: AlertSettings::default(),
            pid_file: PidFileSetting::None,
            log: LogSettings::default(),
        }
    }
}

fn default_tuning(key: &TuningKey) -> i64 {
    // One CPU would give a pool size that the cluster form refuses.
    let cpus = || std::thread::available_parallelism().map_or(1, |count| count.get() as i64);
    key.default.unwrap_or_else(|| cpus().clamp(key.min, key.max))
}

impl Default for LogSettings {
    fn default() -> Self {
        Self { format: LogFormat::Text, level: "info".to_owned() }
    }
}
