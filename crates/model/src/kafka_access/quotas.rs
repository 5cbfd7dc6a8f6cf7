//! Client quotas, and whom they are for.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use super::{check_text, quote_if_padded};
use crate::content_version;

/// How forms and the API name the default user, client id or address.
pub const DEFAULT_ENTITY: &str = "<default>";

/// The largest whole number that Kafka's protocol, which sends doubles, carries exactly.
const MAX_QUOTA: f64 = 9_007_199_254_740_992.0;

pub const QUOTA_KEYS: [QuotaKey; 5] = [
    QuotaKey { name: "producer_byte_rate", whole: true, for_ip: false },
    QuotaKey { name: "consumer_byte_rate", whole: true, for_ip: false },
    QuotaKey { name: "request_percentage", whole: false, for_ip: false },
    QuotaKey { name: "controller_mutation_rate", whole: false, for_ip: false },
    QuotaKey { name: "connection_creation_rate", whole: true, for_ip: true },
];

#[derive(Debug, Clone, Copy)]
pub struct QuotaKey {
    pub name: &'static str,
    whole: bool,
    /// An address has only these keys, and nothing else has them.
    pub for_ip: bool,
}

/// A user, a client id, both, or an address.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct QuotaEntity {
    pub ip: Option<QuotaEntityName>,
    pub user: Option<QuotaEntityName>,
    pub client_id: Option<QuotaEntityName>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum QuotaEntityName {
    /// Each one that has no quota of its own.
    Default,
    Named(String),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct QuotaValues(pub BTreeMap<String, f64>);

#[derive(Debug, Clone)]
pub struct QuotaEdit {
    pub entity: QuotaEntity,
    /// The keys to touch; `None` removes one.
    pub wanted: BTreeMap<String, Option<f64>>,
    pub read_version: Option<i32>,
}

impl QuotaEntity {
    pub fn new(user: Option<&str>, client_id: Option<&str>, ip: Option<&str>) -> Result<Self, String> {
        let [user, client_id, ip] = [user, client_id, ip].map(|name| name.map(QuotaEntityName::from));
        let names_client = user.is_some() || client_id.is_some();
        if !names_client && ip.is_none() {
            return Err("Name a user, a client id, both, or an IP address".to_owned());
        }
        if names_client && ip.is_some() {
            return Err("A quota for an IP address cannot also name a user or a client id".to_owned());
        }
        Ok(Self { ip, user, client_id })
    }

    /// Each part with Kafka's name for it.
    pub fn parts(&self) -> impl Iterator<Item = (&'static str, &QuotaEntityName)> {
        let all = [("user", &self.user), ("client-id", &self.client_id), ("ip", &self.ip)];
        all.into_iter().filter_map(|(kind, name)| Some((kind, name.as_ref()?)))
    }

    /// Checks one that has no quota yet. Those that other tools have made are taken as they are.
    fn check_new(&self) -> Result<(), String> {
        self.parts().try_for_each(|part| match part {
            (_, QuotaEntityName::Default) => Ok(()),
            ("ip", QuotaEntityName::Named(ip)) if ip.parse::<IpAddr>().is_err() => {
                Err(format!("The ip must be one IP address, or {DEFAULT_ENTITY}"))
            }
            ("user", QuotaEntityName::Named(user)) if user.starts_with("User:") => {
                Err("The user is written without User:, which only ACLs put before it".to_owned())
            }
            (kind, QuotaEntityName::Named(name)) => check_text(&format!("The {kind}"), name),
        })
    }
}

impl QuotaValues {
    pub fn read_version(&self) -> i32 {
        let fields: Vec<_> = self.0.iter().map(|(key, value)| format!("{key}={value}")).collect();
        content_version(fields.iter().map(String::as_bytes))
    }
}

impl QuotaEdit {
    /// The part of the edit that makes a difference to `current`, or all that is wrong with that part.
    pub fn changes(&self, current: &QuotaValues) -> Result<BTreeMap<String, Option<f64>>, Vec<String>> {
        let mut changes = self.wanted.clone();
        let mut errors = Vec::new();
        changes.retain(|key, value| {
            let before = current.0.get(key);
            let differs = before != value.as_ref();
            errors.extend(self.validation_error(key, value.filter(|_| differs), before.is_some()));
            differs
        });
        if current.0.is_empty() {
            errors.extend(self.entity.check_new().err());
        }
        if errors.is_empty() { Ok(changes) } else { Err(errors.into_iter().map(|text| text + ".").collect()) }
    }

    fn validation_error(&self, name: &str, value: Option<f64>, is_set: bool) -> Option<String> {
        let keys = QUOTA_KEYS.iter().filter(|key| key.for_ip == self.entity.ip.is_some());
        let key = keys.clone().find(|key| key.name == name);
        if key.is_none() && !is_set {
            let names: Vec<_> = keys.map(|key| key.name).collect();
            return Some(format!("{name} is not a quota of {}; it can have {}", self.entity, names.join(", ")));
        }
        let value = value?;
        let whole = key.is_some_and(|key| key.whole);
        let max = if self.entity.ip.is_some() { i32::MAX.into() } else { MAX_QUOTA };
        let fits = value > 0.0 && value <= max && (!whole || value.fract() == 0.0);
        (!fits).then(|| format!("{name} must be a {}number above 0, up to {max}", if whole { "whole " } else { "" }))
    }
}

/// A backslash tells one that is really named `<default>` from the default.
impl From<&str> for QuotaEntityName {
    fn from(text: &str) -> Self {
        match text.strip_prefix('\\') {
            _ if text == DEFAULT_ENTITY => Self::Default,
            Some(name) if looks_default(name) => Self::Named(name.to_owned()),
            _ => Self::Named(text.to_owned()),
        }
    }
}

impl fmt::Display for QuotaEntityName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str(DEFAULT_ENTITY),
            Self::Named(name) if looks_default(name) => write!(f, "\\{name}"),
            Self::Named(name) => f.write_str(name),
        }
    }
}

fn looks_default(name: &str) -> bool {
    name.trim_start_matches('\\') == DEFAULT_ENTITY
}

impl fmt::Display for QuotaEntity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.parts().map(|(kind, name)| format!("{kind} {}", quote_if_padded(&name.to_string())));
        f.write_str(&Vec::from_iter(parts).join(" with "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_a_space_at_its_end_shows_it_and_can_only_be_removed() {
        let entity = QuotaEntity::new(Some("bob "), Some("app"), None).unwrap();
        assert_eq!(entity.to_string(), r#"user "bob " with client-id app"#);
        let key = "producer_byte_rate".to_owned();
        let edit =
            |value| QuotaEdit { entity: entity.clone(), wanted: [(key.clone(), value)].into(), read_version: None };
        assert!(edit(Some(1.0)).changes(&QuotaValues::default()).unwrap_err()[0].contains("end with a space"));
        assert_eq!(edit(None).changes(&QuotaValues([(key.clone(), 1.0)].into())), Ok([(key.clone(), None)].into()));
    }
}
