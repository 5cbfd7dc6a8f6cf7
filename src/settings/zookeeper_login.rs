//! Turning each way to give a ZooKeeper login into `zookeeper.*` properties.

use std::path::Path;

use cmak_model::Secret;
use cmak_security::Properties;

use super::diagnostics::DiagnosticLevel;
use super::reader::{self, Key, SettingsReader};
use super::values::{locate, secret};

#[derive(Clone, Copy)]
enum ZkPropertyType {
    Text,
    Password,
    Switch,
    Path,
}

/// The key in a `zookeeper { }` block, and the property that it stands for.
const BLOCK_KEYS: [(&str, &str, ZkPropertyType); 13] = [
    ("digest.user", "zookeeper.digest.username", ZkPropertyType::Text),
    ("digest.password", "zookeeper.digest.password", ZkPropertyType::Password),
    ("sasl.enabled", "zookeeper.sasl.client", ZkPropertyType::Switch),
    ("sasl.user", "zookeeper.sasl.username", ZkPropertyType::Text),
    ("sasl.password", "zookeeper.sasl.password", ZkPropertyType::Password),
    ("sasl.section", "zookeeper.sasl.clientconfig", ZkPropertyType::Text),
    ("tls.enabled", "zookeeper.ssl.client.enable", ZkPropertyType::Switch),
    ("tls.verify-host-name", "zookeeper.ssl.hostnameVerification", ZkPropertyType::Switch),
    ("tls.trust-store", "zookeeper.ssl.truststore.location", ZkPropertyType::Path),
    ("tls.trust-store-password", "zookeeper.ssl.truststore.password", ZkPropertyType::Password),
    ("tls.key-store", "zookeeper.ssl.keystore.location", ZkPropertyType::Path),
    ("tls.key-store-password", "zookeeper.ssl.keystore.password", ZkPropertyType::Password),
    ("tls.key-password", "zookeeper.ssl.key.password", ZkPropertyType::Password),
];

const SYSTEM_PROPERTIES: [(&str, ZkPropertyType); 8] = [
    ("zookeeper.client.secure", ZkPropertyType::Switch),
    ("zookeeper.sasl.client", ZkPropertyType::Switch),
    ("zookeeper.sasl.clientconfig", ZkPropertyType::Text),
    ("zookeeper.ssl.hostnameVerification", ZkPropertyType::Switch),
    ("zookeeper.ssl.trustStore.location", ZkPropertyType::Path),
    ("zookeeper.ssl.trustStore.password", ZkPropertyType::Password),
    ("zookeeper.ssl.keyStore.location", ZkPropertyType::Path),
    ("zookeeper.ssl.keyStore.password", ZkPropertyType::Password),
];

/// Reads a block such as `cmak.clusters.prod.zookeeper`, for [`cmak_security::ZkSecurity::new`].
pub(super) fn read_zookeeper_block(reader: &mut SettingsReader, block: &Key, config_dir: Option<&Path>) -> Properties {
    for (user, password) in [("digest.user", "digest.password"), ("sasl.user", "sasl.password")] {
        match (reader.peek(&block.join(user)), reader.peek(&block.join(password))) {
            (Some(entry), None) => reader.report(DiagnosticLevel::Error, &entry, format!("needs {password} beside it")),
            (None, Some(entry)) => reader.report(DiagnosticLevel::Error, &entry, format!("needs {user} beside it")),
            _ => {}
        }
    }
    let read = |(key, name, kind): (&str, &str, ZkPropertyType)| {
        Some((name.to_owned(), value(reader, block.join(key), kind, config_dir)?))
    };
    BLOCK_KEYS.into_iter().filter_map(read).collect()
}

pub(super) fn system_properties(reader: &mut SettingsReader, config_dir: Option<&Path>) -> Properties {
    let read = |(name, kind): (&str, ZkPropertyType)| {
        // -Dzookeeper.sasl.client.username makes a block of zookeeper.sasl.client.
        reader.peek(&Key::new(name))?.text()?;
        Some((name.to_owned(), value(reader, Key::new(name), kind, config_dir)?))
    };
    SYSTEM_PROPERTIES.into_iter().filter_map(read).collect()
}

/// The reader learns of these only when they are set.
#[cfg(test)]
pub(super) fn system_property_names() -> impl Iterator<Item = &'static str> {
    SYSTEM_PROPERTIES.into_iter().map(|(name, _)| name)
}

fn value(reader: &mut SettingsReader, key: Key, kind: ZkPropertyType, config_dir: Option<&Path>) -> Option<Secret> {
    let keys = [key];
    Some(Secret::new(match kind {
        ZkPropertyType::Password => return secret(reader, &keys),
        ZkPropertyType::Switch => reader.get(&keys, reader::boolean)?.to_string(),
        ZkPropertyType::Text => reader.get(&keys, reader::optional_text)??,
        ZkPropertyType::Path => locate(&reader.get(&keys, reader::optional_text)??, config_dir).display().to_string(),
    }))
}
