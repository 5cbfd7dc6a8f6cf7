//! The cluster form's secrets: pasted properties, PEM text and passwords.
//!
//! No page holds one, so what was typed into a form that comes back, as after a connection test, is held here for a while.
//! Each client property is handled as a field `property.NAME`, however it was given.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use cmak_model::{ClusterConfig, Secret, SecretChanges};
use cmak_security::{check_untrusted, parse_pasted};
use parking_lot::{Mutex, MutexGuard};

use crate::ui::Form;

const HELD_FOR: Duration = Duration::from_secs(30 * 60);
const MAX_DRAFTS: usize = 64;
const PROPERTY: &str = "property.";
const PEM_FIELDS: [(&str, &str); 3] = [
    ("trustedPem", "ssl.truststore.certificates"),
    ("certificatePem", "ssl.keystore.certificate.chain"),
    ("keyPem", "ssl.keystore.key"),
];

struct SecretsDraft {
    key: String,
    created: Instant,
    fields: BTreeMap<String, Secret>,
}

static DRAFTS: Mutex<VecDeque<SecretsDraft>> = Mutex::new(VecDeque::new());

/// Spreads what was pasted over the fields, and fills those left blank from the form's draft.
pub fn gather(form: &mut Form) {
    let pasted = parse_pasted(form.value("properties"));
    let pasted = pasted.map_err(|cause| form.reject("properties", format!("Paste them again: {cause}")));
    for (name, value) in pasted.unwrap_or_default() {
        match (name.as_str(), value.expose()) {
            ("security.protocol", value) => form.set("securityProtocol", value),
            ("sasl.mechanism" | "sasl.mechanisms", value) => form.set("saslMechanism", value),
            ("bootstrap.servers", value) => set_if_blank(form, "bootstrapServers", value),
            ("sasl.jaas.config", value) => set_if_blank(form, "jaasConfig", value),
            (name, value) => set_property(form, name, value),
        }
    }
    for (field, name) in PEM_FIELDS {
        let is_pem = |text: &str| text.contains("-----BEGIN ") && text.contains("-----END ");
        let check =
            |text: &str| is_pem(text).then(|| text.to_owned()).ok_or("Must be PEM, with its BEGIN and END lines");
        if let Some(pem) = form.optional(field, check) {
            set_property(form, name, &pem);
        }
    }

    let Some(key) = form.text("draft") else { return };
    let Some(held) = drafts().iter().find(|draft| draft.key == key).map(|draft| draft.fields.clone()) else {
        return form.reject_whole("The secrets typed earlier are no longer held. Type them again.");
    };
    for (field, value) in held {
        match field.strip_prefix(PROPERTY) {
            Some(name) if form.has(&field) || form.is_checked(&format!("remove.{name}")) => {}
            _ => set_if_blank(form, &field, value.expose()),
        }
    }
}

/// Keeps the secrets of a form that is about to be shown, and gives their fields' names.
pub fn hold(form: &mut Form) -> Vec<String> {
    let is_secret = |name: &str, value: &str| match name.strip_prefix(PROPERTY) {
        Some(name) => check_untrusted(name, value).is_ok(),
        None => ["jaasConfig", "jmxPass"].contains(&name) && !value.trim().is_empty() && form.error(name).is_none(),
    };
    let secrets = form.fields().filter(|(name, value)| is_secret(name, value));
    let fields: BTreeMap<_, _> = secrets.map(|(name, value)| (name.to_owned(), Secret::new(value))).collect();
    let names = fields.keys().map(|name| name.trim_start_matches(PROPERTY).to_owned()).collect();
    let mut key = [0; 16];
    form.set("draft", "");
    if fields.is_empty() || openssl::rand::rand_bytes(&mut key).is_err() {
        return Vec::new();
    }
    form.set("draft", hex::encode(key));
    let mut drafts = drafts();
    drafts.push_front(SecretsDraft { key: hex::encode(key), created: Instant::now(), fields });
    drafts.truncate(MAX_DRAFTS);
    names
}

/// What the form says about the secrets, once they are gathered.
pub fn changes(form: &mut Form) -> SecretChanges {
    let removed = form.picked("remove.").filter(|(_, value)| *value == "true").map(|(name, _)| (name.to_owned(), None));
    let given = form.picked(PROPERTY).map(|(name, value)| (name.to_owned(), Some(Secret::new(value))));
    let properties: BTreeMap<_, _> = removed.chain(given).collect();
    for (name, value) in &properties {
        if let Some(Err(cause)) = value.as_ref().map(|value| check_untrusted(name, value.expose())) {
            form.reject("properties", format!("{name}: {cause}"));
        }
    }
    if let Err(cause) = check_untrusted("sasl.jaas.config", form.value("jaasConfig")) {
        form.reject("jaasConfig", cause);
    }
    SecretChanges {
        jaas_config: password(form, "jaasConfig", "keepJaasConfig"),
        jmx_password: password(form, "jmxPass", "keepJmxPass"),
        properties,
        keep_if_moved: form.value("onNewAddress") == "keep",
    }
}

/// The properties that are stored or held, which the form offers to remove.
pub fn property_names(stored: Option<&ClusterConfig>, held: &[String]) -> BTreeSet<String> {
    let held = held.iter().filter(|name| !["jaasConfig", "jmxPass"].contains(&name.as_str()));
    stored.into_iter().flat_map(|stored| stored.properties.keys()).chain(held).cloned().collect()
}

/// It is taken exactly as typed, spaces included. As in CMAK, a blank one clears, unless `keep` is ticked.
fn password(form: &mut Form, name: &str, keep: &str) -> Option<Option<Secret>> {
    let typed = form.text(name).map(|_| Secret::new(form.value(name)));
    if form.flag(keep) && typed.is_none() { None } else { Some(typed) }
}

fn set_property(form: &mut Form, name: &str, value: &str) {
    form.set(format!("{PROPERTY}{name}"), value);
    form.set(format!("remove.{name}"), false);
}

fn set_if_blank(form: &mut Form, name: &str, value: &str) {
    if form.text(name).is_none() {
        form.set(name, value);
    }
}

fn drafts() -> MutexGuard<'static, VecDeque<SecretsDraft>> {
    let mut drafts = DRAFTS.lock();
    drafts.retain(|draft| draft.created.elapsed() < HELD_FOR);
    drafts
}
