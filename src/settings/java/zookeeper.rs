//! How one ZooKeeper ensemble is logged in to. Every way to say it is turned into `zookeeper.*` properties first.

use std::path::Path;

use super::{JavaSecurity, KeyStore, LoginModule, Properties, locate, secret};
use crate::model::Secret;
use crate::settings::reader::{self, Key, Reader};
use crate::settings::report::Severity;

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Password,
    Switch,
    Path,
}

/// The key in a `zookeeper { }` block, and the property that it stands for.
const BLOCK_KEYS: [(&str, &str, Kind); 13] = [
    ("digest.user", "zookeeper.digest.username", Kind::Text),
    ("digest.password", "zookeeper.digest.password", Kind::Password),
    ("sasl.enabled", "zookeeper.sasl.client", Kind::Switch),
    ("sasl.user", "zookeeper.sasl.username", Kind::Text),
    ("sasl.password", "zookeeper.sasl.password", Kind::Password),
    ("sasl.section", "zookeeper.sasl.clientconfig", Kind::Text),
    ("tls.enabled", "zookeeper.ssl.client.enable", Kind::Switch),
    ("tls.verify-host-name", "zookeeper.ssl.hostnameVerification", Kind::Switch),
    ("tls.trust-store", "zookeeper.ssl.truststore.location", Kind::Path),
    ("tls.trust-store-password", "zookeeper.ssl.truststore.password", Kind::Password),
    ("tls.key-store", "zookeeper.ssl.keystore.location", Kind::Path),
    ("tls.key-store-password", "zookeeper.ssl.keystore.password", Kind::Password),
    ("tls.key-password", "zookeeper.ssl.key.password", Kind::Password),
];

const SYSTEM_PROPERTIES: [(&str, Kind); 8] = [
    ("zookeeper.client.secure", Kind::Switch),
    ("zookeeper.sasl.client", Kind::Switch),
    ("zookeeper.sasl.clientconfig", Kind::Text),
    ("zookeeper.ssl.hostnameVerification", Kind::Switch),
    ("zookeeper.ssl.trustStore.location", Kind::Path),
    ("zookeeper.ssl.trustStore.password", Kind::Password),
    ("zookeeper.ssl.keyStore.location", Kind::Path),
    ("zookeeper.ssl.keyStore.password", Kind::Password),
];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ZkSecurity {
    /// For the `digest` scheme.
    pub digest: Option<Account>,
    /// For SASL with DIGEST-MD5.
    pub sasl: Option<Account>,
    /// The login file's entry, if it asks for Kerberos.
    pub kerberos: Option<LoginModule>,
    pub tls: Option<ZkTls>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Account {
    pub user: String,
    pub password: Secret,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ZkTls {
    /// `None` stands for the system's authorities.
    pub trust: Option<KeyStore>,
    pub identity: Option<KeyStore>,
    pub verify_host_name: bool,
}

impl ZkSecurity {
    /// Reads a block such as `cmak.clusters.prod.zookeeper`, for [`ZkSecurity::new`].
    pub(in crate::settings) fn read_block(reader: &mut Reader, block: &Key, config_dir: Option<&Path>) -> Properties {
        for (user, password) in [("digest.user", "digest.password"), ("sasl.user", "sasl.password")] {
            match (reader.peek(&block.join(user)), reader.peek(&block.join(password))) {
                (Some(entry), None) => reader.report(Severity::Error, &entry, format!("needs {password} beside it")),
                (None, Some(entry)) => reader.report(Severity::Error, &entry, format!("needs {user} beside it")),
                _ => {}
            }
        }
        let read = |(key, name, kind): (&str, &str, Kind)| {
            Some((name.to_owned(), value(reader, block.join(key), kind, config_dir)?))
        };
        BLOCK_KEYS.into_iter().filter_map(read).collect()
    }

    /// `own` are a cluster's properties, or a block's. What they leave open comes from the JVM's settings.
    pub fn new(own: &Properties, java: &JavaSecurity) -> Self {
        let layers = [own, &java.zookeeper_properties];
        let first = |names: &[&str]| layers.iter().find_map(|layer| names.iter().find_map(|name| get(layer, name)));
        let switch = |names: &[&str]| first(names).map(|value| value.expose().eq_ignore_ascii_case("true"));
        let account = |scheme: &str| {
            let user = get(own, &format!("{scheme}.username"))?.expose().to_owned();
            Some(Account { user, password: get(own, &format!("{scheme}.password"))? })
        };
        let store = |kind: &str| {
            layers.iter().find_map(|layer| {
                let store = KeyStore::file(get(layer, &format!("ssl.{kind}.location"))?.expose());
                let store = store.with_password(get(layer, &format!("ssl.{kind}.password")));
                Some(store.with_key_password(get(layer, "ssl.key.password")))
            })
        };

        let uses_sasl = switch(&["sasl.client"]).unwrap_or(true);
        let section = first(&["sasl.clientconfig"]);
        let module = java.login(section.as_ref().map_or("Client", Secret::expose)).filter(|_| uses_sasl);
        let from_file = module.and_then(|module| {
            let user = module.option("username")?.to_owned();
            Some(Account { user, password: Secret::new(module.option("password")?) })
        });
        let sasl = account("sasl").or(from_file);

        let names_a_store = get(own, "ssl.truststore.location").or(get(own, "ssl.keystore.location")).is_some();
        let unchecked = own.get("zookeeper.ssl.endpoint.identification.algorithm").map(Secret::expose) == Some("");
        let tls = switch(&["ssl.client.enable", "client.secure"]).unwrap_or(names_a_store).then(|| ZkTls {
            trust: store("truststore").or_else(|| java.trust_store.clone()),
            identity: store("keystore").or_else(|| java.key_store.clone()),
            verify_host_name: !unchecked && switch(&["ssl.hostnameVerification"]).unwrap_or(true),
        });
        let kerberos = module.filter(|module| sasl.is_none() && module.simple_name() == "Krb5LoginModule").cloned();
        Self { digest: account("digest"), sasl, kerberos, tls }
    }
}

pub(super) fn system_properties(reader: &mut Reader, config_dir: Option<&Path>) -> Properties {
    let read = |(name, kind): (&str, Kind)| {
        // -Dzookeeper.sasl.client.username makes a block of zookeeper.sasl.client.
        reader.peek(&Key::new(name))?.text()?;
        Some((name.to_owned(), value(reader, Key::new(name), kind, config_dir)?))
    };
    SYSTEM_PROPERTIES.into_iter().filter_map(read).collect()
}

fn value(reader: &mut Reader, key: Key, kind: Kind, config_dir: Option<&Path>) -> Option<Secret> {
    let keys = [key];
    Some(Secret::new(match kind {
        Kind::Password => return secret(reader, &keys),
        Kind::Switch => reader.get(&keys, reader::boolean)?.to_string(),
        Kind::Text => reader.get(&keys, reader::optional_text)??,
        Kind::Path => locate(&reader.get(&keys, reader::optional_text)??, config_dir).display().to_string(),
    }))
}

/// Kafka writes `truststore` and ZooKeeper `trustStore`, so case is ignored.
fn get(properties: &Properties, name: &str) -> Option<Secret> {
    let is_it = |key: &str| key.strip_prefix("zookeeper.").is_some_and(|rest| rest.eq_ignore_ascii_case(name));
    properties.iter().find(|(key, value)| is_it(key) && !value.expose().is_empty()).map(|(_, value)| value.clone())
}
