//! From flags to settings.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cmak_engine::cluster::PollIntervals;
use cmak_hocon::{HoconLoader, HoconSource};
use cmak_model::{Feature, TUNING_KEYS, Tuning};
use cmak_security::Timeouts;
use config::{Config, Source};
use strum::IntoEnumIterator;

use super::diagnostics::{Diagnostic, DiagnosticLevel, EffectiveSetting};
use super::flags::Flags;
use super::login::LoginSettings;
use super::reader::{Key, SettingsReader};
use super::roles::RoleSettings;
use super::state::StateSettings;
use super::{
    ProcessEnvironment, Settings, alerts, capacities, clusters, default_tuning, findings, java_security, lag, reader,
    server, unsupported,
};

const SHIPPED_NAME: &str = "application.conf";
const BUILT_IN: &[(&str, &str)] = &[(SHIPPED_NAME, include_str!("../../conf/application.conf"))];

#[derive(Debug)]
pub struct LoadedSettings {
    /// Defaults stand in for bad values, so these must not be served with unless [`LoadedSettings::can_serve`].
    pub settings: Settings,
    /// The name of the file that was read.
    pub source: String,
    pub effective: Vec<EffectiveSetting>,
    /// Notes first, errors last.
    pub diagnostics: Vec<Diagnostic>,
}

impl LoadedSettings {
    pub fn can_serve(&self) -> bool {
        self.diagnostics.iter().all(|diagnostic| diagnostic.severity != DiagnosticLevel::Error)
    }
}

pub fn load(flags: &Flags, environment: &ProcessEnvironment) -> LoadedSettings {
    let hocon = HoconLoader {
        document: document(flags, environment),
        overrides: flags.properties.clone(),
        variables: environment.variables.clone(),
        resource_dir: environment.install_dir.as_ref().map(|dir| dir.join("conf")),
        built_in: BUILT_IN,
    };
    let file = match &hocon.document {
        HoconSource::File(path) => Some(path.clone()),
        HoconSource::Resource(name) => {
            hocon.resource_dir.as_ref().map(|dir| dir.join(name)).filter(|path| path.exists())
        }
        HoconSource::Text { .. } => None,
    };
    let source = file.as_ref().map_or_else(|| format!("built-in {SHIPPED_NAME}"), |path| path.display().to_string());
    let mut loaded =
        LoadedSettings { settings: Settings::default(), source, effective: Vec::new(), diagnostics: Vec::new() };
    if !flags.ignored.is_empty() {
        let message = format!("these flags are for a JVM and have no effect: {}", flags.ignored.join(" "));
        loaded.diagnostics.push(Diagnostic { severity: DiagnosticLevel::Note, place: None, message });
    }
    match build(&hocon, flags, &mut loaded.diagnostics) {
        Ok(config) => {
            let mut reader = SettingsReader::new(&config.cache);
            loaded.settings = read(&mut reader, environment, file.as_deref().and_then(Path::parent));
            loaded.effective = reader.effective;
            loaded.diagnostics.append(&mut reader.diagnostics);
        }
        Err(diagnostic) => loaded.diagnostics.push(diagnostic),
    }
    loaded.diagnostics.sort_by_key(|diagnostic| diagnostic.severity);
    loaded
}

fn document(flags: &Flags, environment: &ProcessEnvironment) -> HoconSource {
    let flag = |key: &str| flags.properties.get(key).filter(|value| !value.is_empty());
    match (flag("config.resource"), flag("config.file")) {
        (Some(name), _) => HoconSource::Resource(name.clone()),
        (None, Some(path)) => {
            // CMAK's launcher makes the install folder Java's working folder, and start scripts rely on that.
            let installed = environment.install_dir.as_ref().map(|dir| dir.join(path));
            let installed = installed.filter(|installed| !Path::new(path).exists() && installed.exists());
            HoconSource::File(installed.unwrap_or_else(|| path.into()))
        }
        (None, None) => HoconSource::Resource(SHIPPED_NAME.to_owned()),
    }
}

fn build(hocon: &HoconLoader, flags: &Flags, diagnostics: &mut Vec<Diagnostic>) -> Result<Config, Diagnostic> {
    let error = |place, message| Diagnostic { severity: DiagnosticLevel::Error, place, message };
    if flags.properties.contains_key("config.url") {
        let message = "settings cannot be read from a URL; save them as a file and use -Dconfig.file";
        return Err(error(Some("-Dconfig.url".to_owned()), message.to_owned()));
    }
    let resolved = hocon.resolve().map_err(|problem| error(Some(problem.place), problem.cause))?;
    diagnostics.extend(resolved.warnings.iter().map(|warning| Diagnostic {
        severity: DiagnosticLevel::Warning,
        place: Some(warning.place.clone()),
        message: warning.cause.clone(),
    }));
    // The crate's builder would rebuild each object without its origin, which errors in a block need.
    let mut config = Config::default();
    resolved.collect_to(&mut config.cache).map_err(|problem| error(None, problem.to_string()))?;
    Ok(config)
}

pub fn read(reader: &mut SettingsReader, environment: &ProcessEnvironment, config_dir: Option<&Path>) -> Settings {
    let polling = PollIntervals::default();
    let timeouts = Timeouts::default();
    let http = server::http(reader, config_dir);
    let is_exposed = !server::is_loopback(&http.address);
    let login = LoginSettings::read(reader, config_dir, is_exposed);
    let has_login = login.is_on();
    let settings = Settings {
        http,
        pid_file: server::pid_file(reader, environment),
        log: server::log(reader),
        features: features(reader),
        data_dir: data_dir(reader, environment),
        polling: PollIntervals {
            metadata: interval(reader, "poll.metadata", polling.metadata),
            lag: interval(reader, "poll.lag", polling.lag),
            configs: interval(reader, "poll.configs", polling.configs),
            log_dirs: interval(reader, "poll.log-dirs", polling.log_dirs),
            transactions: interval(reader, "poll.transactions", polling.transactions),
            metrics: reader.get(&Key::product("poll.metrics"), reader::interval),
            lag_is_set: reader.find(&Key::product("poll.lag")).is_some(),
            log_dirs_is_set: reader.find(&Key::product("poll.log-dirs")).is_some(),
        },
        timeouts: Timeouts {
            connect: interval(reader, "timeouts.connect", timeouts.connect),
            request: interval(reader, "timeouts.request", timeouts.request),
            write_start: interval(reader, "timeouts.write-start", timeouts.write_start),
            live_read: (reader.get(&Key::product("api-timeout-millis"), reader::integer(0..=i32::MAX.into())))
                .map_or(timeouts.live_read, |millis: u64| Duration::from_millis(millis.max(100))),
        },
        lag: lag::read(reader),
        capacities: capacities::read(reader),
        findings: findings::read(reader),
        java: java_security::read(reader, config_dir),
        login,
        roles: RoleSettings::read(reader),
        state: StateSettings::read(reader, config_dir, has_login),
        alerts: alerts::read(reader),
        tuning: tuning(reader),
        clusters: clusters::read(reader, config_dir),
    };
    clusters::check(reader, &settings);
    settings.roles.require_login(reader, settings.login.is_on());
    if settings.login.has_only_ldap_groups() {
        settings.roles.require_group_dns(reader);
    }
    settings.login.check_provider(reader, &settings.roles);
    unsupported::check(reader);
    reader.warn_of_unknown_keys();
    settings
}

fn interval(reader: &mut SettingsReader, name: &str, default: Duration) -> Duration {
    reader.get_or(&Key::product(name), &format!("{default:?}"), reader::interval).unwrap_or(default)
}

fn data_dir(reader: &mut SettingsReader, environment: &ProcessEnvironment) -> PathBuf {
    let default = environment.default_data_dir();
    let keys = Key::product("data-dir");
    if reader.find(&keys).is_none() {
        reader.show_default(&keys[0], format!("{default:?}"));
    }
    let folder = |text: &str| if text.is_empty() { Err("cannot be empty".to_owned()) } else { Ok(text.into()) };
    reader.get(&keys, folder).unwrap_or(default)
}

fn features(reader: &mut SettingsReader) -> BTreeSet<Feature> {
    let key = Key::new("application.features");
    let show = |features: &BTreeSet<Feature>| {
        format!("[{}]", features.iter().map(|feature| feature.name()).collect::<Vec<_>>().join(", "))
    };
    let entry = reader.find(std::slice::from_ref(&key));
    let Some((entry, names)) = entry.as_ref().and_then(|entry| Some((entry, entry.list()?))) else {
        let features = BTreeSet::from(Feature::WITHOUT_LIST);
        if let Some(entry) = entry {
            let hint = "as a flag, write -Dapplication.features.0=NAME, or -Dapplication.features.0= for none";
            let problem = format!("is not a list of names, so {} apply; {hint}", show(&features));
            reader.report(DiagnosticLevel::Warning, &entry, problem);
        }
        reader.show_default(&key, show(&features));
        return features;
    };
    let mut features = BTreeSet::new();
    for name in names.into_iter().map(str::trim).filter(|name| !name.is_empty()) {
        match Feature::iter().min_by_key(|feature| reader::distance(feature.name(), name)) {
            Some(feature) if feature.name() != name => {
                let problem =
                    format!("has the unknown name {name:?}, which is skipped; the nearest is {}", feature.name());
                reader.report(DiagnosticLevel::Warning, entry, problem);
            }
            feature => features.extend(feature),
        }
    }
    reader.show(entry, show(&features));
    features
}

fn tuning(reader: &mut SettingsReader) -> Tuning {
    let mut tuning = Tuning::new();
    for key in &TUNING_KEYS {
        // Several values share one key, which is read, and reported on, once.
        let shared = TUNING_KEYS.iter().filter(|other| other.setting == key.setting);
        let value = shared.filter_map(|other| tuning.get(other.name).copied()).next().unwrap_or_else(|| {
            // The ranges belong to the cluster form. CMAK starts with any number in the file, so we do too.
            let default = default_tuning(key);
            let parse = reader::integer(0..=i32::MAX.into());
            let value = reader.get_or(&Key::product(key.setting), &default.to_string(), parse);
            let is_needed = TUNING_KEYS.iter().any(|other| other.setting == key.setting && other.effect().is_some());
            if let Some(entry) = reader.find(&Key::product(key.setting)).filter(|_| value.is_some() && !is_needed) {
                reader.report(DiagnosticLevel::Note, &entry, "is kept for CMAK, but is not needed here");
            }
            value.unwrap_or(default)
        });
        tuning.insert(key.name.to_owned(), value);
    }
    tuning
}
