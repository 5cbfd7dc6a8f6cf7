//! Values that are written with units, such as `3d`. Commands turn them into plain numbers, for forms and the API alike.

use std::collections::BTreeMap;

use cmak_engine::cluster::Error;
use cmak_model::{Snapshot, plain_config_value};

/// The keys to touch: a value sets an override and `None` removes it.
pub type WantedConfig = BTreeMap<String, Option<String>>;

/// `java_type` gives `None` for a key whose value must be left alone, and never be quoted.
pub fn plain_values(
    wanted: &WantedConfig,
    java_type: impl Fn(&str) -> Option<&'static str>,
) -> Result<WantedConfig, Error> {
    let mut plain = wanted.clone();
    let mut refusals = Vec::new();
    for (key, value) in &mut plain {
        let (Some(value), Some(java_type)) = (value, java_type(key)) else { continue };
        match plain_config_value(key, java_type, value) {
            Ok(number) => *value = number,
            Err(cause) => refusals.push(format!("{key} cannot be {value:.60}. {cause}.")),
        }
    }
    if refusals.is_empty() { Ok(plain) } else { Err(Error::Rejected(refusals)) }
}

pub fn plain_topic_values(snapshot: &Snapshot, wanted: &WantedConfig) -> Result<WantedConfig, Error> {
    let help = snapshot.configs.get().map(|configs| &configs.help);
    plain_values(wanted, |key| Some(help.and_then(|help| help.get(key)).map_or("", |help| help.kind)))
}

/// For telling whether two texts are the same value. One that cannot be read stays as it is.
pub fn comparable(key: &str, text: &str) -> String {
    plain_config_value(key, "", text.trim()).unwrap_or_else(|_| text.trim().to_owned())
}
