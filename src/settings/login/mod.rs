//! The keys of the login: CMAK's under `basicAuthentication`, and ours under `cmak.login`.

mod ldap;
mod oidc;

use std::path::Path;
use std::time::Duration;

use cmak_hocon::units;
use cmak_model::{Secret, is_stock_secret};
use cmak_security::KeyStore;
pub use ldap::{DN_MARK, LOGIN_MARK, LdapSecurity, LdapSettings};
pub use oidc::OidcSettings;
use regex::Regex;

use super::diagnostics::DiagnosticLevel;
use super::reader::{self, HIDDEN, Key, SettingsReader, expected};
use super::roles::RoleSettings;
use super::values::{locate, one_or_many, secret};

const HOUR: Duration = Duration::from_secs(3600);
/// Below this, whoever holds one cookie could find the secret by trying, and then make any cookie.
const MIN_SECRET_CHARS: usize = 16;

#[derive(Debug, Clone)]
pub struct LoginSettings {
    /// What checks the name and password of a `Basic` header.
    pub passwords: Option<PasswordBackend>,
    pub oidc: Option<OidcSettings>,
    pub realm: String,
    /// Each matches a whole path.
    pub excluded: Vec<Regex>,
    /// What the cookies' key is made from. Without it, the key is one that the store keeps.
    pub secret: Option<Secret>,
    pub salt: Vec<u8>,
    /// How long a cookie stands in for a check of the password.
    pub session: Duration,
    /// The longest life of an API token. Zero turns tokens off.
    pub token_days: u32,
}

#[derive(Debug, Clone)]
pub enum PasswordBackend {
    Static(StaticAccount),
    Ldap(Box<LdapSettings>),
}

/// The one account of the config file. With no password, nobody can log in.
#[derive(Debug, Clone, Default)]
pub struct StaticAccount {
    pub name: String,
    pub passwords: Vec<Secret>,
    /// Whether the password is the one that the first start made. `passwords` then stands for its hash.
    pub is_generated: bool,
}

impl Default for LoginSettings {
    fn default() -> Self {
        Self {
            passwords: None,
            oidc: None,
            realm: "Application".to_owned(),
            excluded: Vec::new(),
            secret: None,
            salt: Vec::new(),
            session: HOUR,
            token_days: 365,
        }
    }
}

impl LoginSettings {
    pub fn is_on(&self) -> bool {
        self.passwords.is_some() || self.oidc.is_some()
    }

    /// Where others can connect, only an explicit `false` leaves the console without a login.
    pub(super) fn read(reader: &mut SettingsReader, config_dir: Option<&Path>, is_exposed: bool) -> Self {
        let is_oidc = reader.get(&login_key("oidc.enabled"), reader::boolean) == Some(true);
        let is_on_by_default = is_exposed && !is_oidc && reader.find(&basic_key("enabled")).is_none();
        let is_basic =
            reader.get_or(&basic_key("enabled"), &is_on_by_default.to_string(), reader::boolean) == Some(true);
        let is_ldap = reader.get(&basic_key("ldap.enabled"), reader::boolean) == Some(true);
        if is_exposed && !is_basic && !is_oidc {
            let problem = "is false, so anyone who can reach http.address may do all that application.features allows";
            reader.report_if_set(DiagnosticLevel::Warning, &basic_key("enabled"), problem);
        }
        if is_ldap && !is_basic {
            let problem = "is true, but LDAP is not used while basicAuthentication.enabled is false";
            reader.report_if_set(DiagnosticLevel::Warning, &basic_key("ldap.enabled"), problem);
        }
        let account = section(reader, is_basic && !is_ldap, |reader| account(reader, is_on_by_default));
        let ldap = section(reader, is_basic && is_ldap, |reader| LdapSettings::read(reader, config_dir));
        let oidc = section(reader, is_oidc, |reader| OidcSettings::read(reader, config_dir));
        let passwords = account.map(PasswordBackend::Static).or(ldap.map(|ldap| PasswordBackend::Ldap(Box::new(ldap))));
        let mut shared = section(reader, is_basic || is_oidc, Self::read_shared).unwrap_or_default();
        // A login that nobody asked for must not fail the load balancer's check.
        if is_on_by_default && reader.find(&basic_key("excluded")).is_none() {
            shared.excluded.extend(Regex::new("^/api/health$"));
        }
        Self { passwords, oidc, ..shared }
    }

    /// OpenID Connect gives users groups too, and those may have any name.
    pub(super) fn has_only_ldap_groups(&self) -> bool {
        matches!(self.passwords, Some(PasswordBackend::Ldap(_))) && self.oidc.is_none()
    }

    /// The checks of OpenID Connect that depend on the roles.
    pub(super) fn check_provider(&self, reader: &mut SettingsReader, roles: &RoleSettings) {
        let Some(oidc) = &self.oidc else { return };
        if oidc.allowed_groups.is_empty() && roles.grants.is_empty() {
            let problem = "is true, which would make everyone at the provider an admin; set \
                           cmak.login.oidc.allowed-groups, or cmak.roles";
            reader.report_if_set(DiagnosticLevel::Error, &login_key("oidc.enabled"), problem);
        }
        let names_users = roles.grants.iter().flat_map(|grant| &grant.users).any(|user| user.starts_with("oidc:"));
        if names_users && oidc.id_claim() != oidc.name_claim {
            let problem =
                format!("matches oidc:ID with the claim sub, since users may choose their {}", oidc.name_claim);
            reader.report_if_set(DiagnosticLevel::Note, &Key::product("roles"), &problem);
        }
    }

    fn read_shared(reader: &mut SettingsReader) -> Self {
        let default = Self::default();
        reader.find(&basic_key("iv"));
        let application_secret = [Key::new("play.http.secret.key"), Key::new("play.crypto.secret")];
        if reader.find(&application_secret).and_then(|entry| entry.text()).is_some_and(is_stock_secret) {
            let problem = "is the secret that CMAK ships, which anyone can look up; cmak makes no use of it, so remove \
                           it, and set basicAuthentication.secret if instances are to share cookies";
            reader.report_if_set(DiagnosticLevel::Warning, &application_secret, problem);
        }
        Self {
            realm: reader.get_or(&basic_key("realm"), &default.realm, realm).unwrap_or_default(),
            excluded: excluded(reader),
            secret: cookie_secret(reader),
            salt: salt(reader),
            session: reader.get_or(&login_key("session"), "1h", lifetime).unwrap_or(default.session),
            token_days: (reader.get_or(&login_key("token-days"), "365", reader::integer(0..=3650)))
                .unwrap_or(default.token_days),
            ..default
        }
    }
}

/// As in CMAK, the keys of what is switched off mean nothing. They are read all the same, which makes them known.
fn section<T>(reader: &mut SettingsReader, is_on: bool, read: impl FnOnce(&mut SettingsReader) -> T) -> Option<T> {
    let diagnostics = reader.diagnostics.len();
    let effective = reader.effective.len();
    let value = read(reader);
    if !is_on {
        reader.diagnostics.truncate(diagnostics);
        reader.effective.truncate(effective);
    }
    is_on.then_some(value)
}

fn account(reader: &mut SettingsReader, is_on_by_default: bool) -> StaticAccount {
    let name = reader.get(&basic_key("username"), reader::optional_text).flatten();
    let name = name.or_else(|| is_on_by_default.then(|| "admin".to_owned()));
    let entry = reader.find(&basic_key("password"));
    let Some(name) = name else {
        let problem = "is true, but basicAuthentication.username is not set, so no password lets anyone in";
        reader.report_if_set(DiagnosticLevel::Warning, &basic_key("enabled"), problem);
        return StaticAccount::default();
    };
    let Some(entry) = entry else {
        if is_on_by_default {
            reader
                .show_default(&basic_key("password")[0], "(made by the first start, and shown in its log)".to_owned());
            return StaticAccount { name, passwords: Vec::new(), is_generated: true };
        }
        let problem = "is true, but basicAuthentication.password is not set; set it, or KAFKA_MANAGER_PASSWORD";
        reader.report_if_set(DiagnosticLevel::Error, &basic_key("enabled"), problem);
        return StaticAccount::default();
    };
    reader.show(&entry, HIDDEN);
    let Some(passwords) = one_or_many(reader, &entry) else { return StaticAccount::default() };
    if passwords.is_empty() || passwords.contains(&"") {
        reader.report(DiagnosticLevel::Error, &entry, "cannot be empty");
    } else if passwords.contains(&"password") {
        let problem = "is the password that CMAK ships, which anyone can look up; change it before others can connect";
        reader.report(DiagnosticLevel::Warning, &entry, problem);
    }
    StaticAccount { name, passwords: passwords.into_iter().map(Secret::new).collect(), is_generated: false }
}

fn excluded(reader: &mut SettingsReader) -> Vec<Regex> {
    let Some(entry) = reader.find(&basic_key("excluded")) else { return Vec::new() };
    let patterns = one_or_many(reader, &entry).unwrap_or_default();
    reader.show(&entry, format!("{patterns:?}"));
    let mut excluded = Vec::new();
    for pattern in patterns.into_iter().filter(|pattern| !pattern.is_empty()) {
        // The pattern must stand by itself, or a stray bracket could pair with ours and escape the anchors.
        match Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$"))) {
            Ok(regex) => excluded.push(regex),
            Err(error) => {
                let cause = error.to_string().lines().last().unwrap_or("").trim_start_matches("error: ").to_owned();
                reader.report(DiagnosticLevel::Error, &entry, format!("has the wrong pattern {pattern:?}: {cause}"));
            }
        }
    }
    excluded
}

fn cookie_secret(reader: &mut SettingsReader) -> Option<Secret> {
    let keys = basic_key("secret");
    let secret = secret(reader, &keys)?;
    if is_stock_secret(secret.expose()) {
        let problem = "is the secret that CMAK ships, so a random one is used instead";
        reader.report_if_set(DiagnosticLevel::Warning, &keys, problem);
        return None;
    }
    if secret.expose().chars().count() < MIN_SECRET_CHARS {
        let problem = format!("is short enough to guess; give it at least {MIN_SECRET_CHARS} random characters");
        reader.report_if_set(DiagnosticLevel::Warning, &keys, &problem);
    }
    Some(secret)
}

fn salt(reader: &mut SettingsReader) -> Vec<u8> {
    let Some(text) = secret(reader, &basic_key("salt")) else { return Vec::new() };
    hex::decode(text.expose().trim()).unwrap_or_else(|_| {
        let problem = "must be an even number of hexadecimal digits";
        reader.report_if_set(DiagnosticLevel::Error, &basic_key("salt"), problem);
        Vec::new()
    })
}

/// The realm goes between quotes in a header.
fn realm(text: &str) -> Result<String, String> {
    if text.len() > 256 || text.contains(char::is_control) {
        return Err(expected("one line of at most 256 bytes", text));
    }
    Ok(text.to_owned())
}

fn lifetime(text: &str) -> Result<Duration, String> {
    let lifetime = units::duration(text).filter(|time| (Duration::from_secs(1)..=365 * 24 * HOUR).contains(time));
    lifetime.ok_or_else(|| expected("a duration from 1s to 365d, such as 8h", text))
}

fn basic_key(name: &str) -> [Key; 1] {
    [Key::new("basicAuthentication").join(name)]
}

fn login_key(name: &str) -> [Key; 1] {
    [Key::new("cmak.login").join(name)]
}

fn ca_file(reader: &mut SettingsReader, keys: &[Key], config_dir: Option<&Path>) -> Option<KeyStore> {
    let store = KeyStore::file(locate(&reader.get(keys, reader::optional_text).flatten()?, config_dir));
    if let Err(error) = store.trusted() {
        reader.report_if_set(DiagnosticLevel::Error, keys, &format!("cannot be used: {error}"));
    }
    Some(store)
}
