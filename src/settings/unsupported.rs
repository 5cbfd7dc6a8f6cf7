//! CMAK's keys that do nothing here. Those that protect or hold something stop the start; the others get a note.

use super::reader::{self, Key, Reader};
use super::report::Severity;
use super::server::play_keys;

/// They tune CMAK's actors and its state in ZooKeeper.
const INTERNAL_KEYS: [&str; 10] = [
    "base-zk-path",
    "kafka-manager-update-seconds",
    "start-delay-millis",
    "delete-cluster-update-seconds",
    "deletion-batch-size",
    "mutex-timeout-millis",
    "api-timeout-millis",
    "cluster-actors-ask-timeout-millis",
    "pinned-dispatcher-name",
    "simple-consumer-socket-timeout-millis",
];

/// Under `basicAuthentication`. As in CMAK, they mean nothing while the login is off.
const LOGIN_KEYS: [&str; 18] = [
    "username",
    "password",
    "realm",
    "excluded",
    "salt",
    "secret",
    "iv",
    "ldap.server",
    "ldap.port",
    "ldap.username",
    "ldap.password",
    "ldap.search-base-dn",
    "ldap.search-filter",
    "ldap.group-filter",
    "ldap.connection-pool-size",
    "ldap.ssl",
    "ldap.ssl-trust-all",
    "ldap.starttls",
];

const NOT_YET: &str = "has no effect in this version";

pub fn check(reader: &mut Reader) {
    login(reader);
    mention(
        reader,
        Severity::Error,
        &Key::product("zkhosts"),
        "is set, but this version cannot keep its state in ZooKeeper and would not show the clusters saved there; \
         to keep state in cmak.data-dir instead, give it an empty value: -Dcmak.zkhosts=",
    );
    let https = play_keys("https.port");
    if reader.find(&https).is_some_and(|entry| entry.text() != Some("disabled")) {
        let problem = "is set, but this version cannot serve HTTPS; remove it and put a TLS proxy in front";
        mention(reader, Severity::Error, &https, problem);
    }
    for name in INTERNAL_KEYS {
        mention(reader, Severity::Note, &Key::product(name), NOT_YET);
    }
    mention(reader, Severity::Warning, &Key::product("consumer.properties.file"), NOT_YET);
    for name in ["java.security.auth.login.config", "javax.net.ssl.trustStore", "javax.net.ssl.keyStore"] {
        mention(reader, Severity::Warning, &[Key::new(name)], NOT_YET);
    }
    for name in ["logger.file", "logger.resource"] {
        mention(reader, Severity::Note, &[Key::new(name)], "has no effect: the log goes to standard output");
    }
}

fn login(reader: &mut Reader) {
    let key = |name: &str| [Key::new("basicAuthentication").join(name)];
    for name in LOGIN_KEYS {
        reader.find(&key(name));
    }
    let enabled = reader.get_or(&key("enabled"), "false", reader::boolean);
    let ldap = reader.get(&key("ldap.enabled"), reader::boolean);
    if enabled == Some(true) {
        let problem = "is true, but this version has no login and would let everyone in; to serve without one, \
                       behind a proxy that checks users, pass -DbasicAuthentication.enabled=false";
        mention(reader, Severity::Error, &key("enabled"), problem);
    } else if ldap == Some(true) {
        let problem = "is true, but there is no login while basicAuthentication.enabled is false";
        mention(reader, Severity::Warning, &key("ldap.enabled"), problem);
    }
}

/// Reports the first of `keys` that is set, unless it is empty.
fn mention(reader: &mut Reader, severity: Severity, keys: &[Key], problem: &str) {
    if let Some(entry) = reader.find(keys).filter(|entry| entry.text().is_none_or(|text| !text.trim().is_empty())) {
        reader.report(severity, &entry, problem);
    }
}
