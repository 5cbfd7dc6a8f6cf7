//! CMAK's keys that do nothing here. Those that protect or hold something stop the start; the others get a note.

use super::reader::{Key, Reader};
use super::report::Severity;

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

const NOT_YET: &str = "has no effect in this version";

pub fn check(reader: &mut Reader) {
    for name in INTERNAL_KEYS {
        mention(reader, Severity::Note, &Key::product(name), NOT_YET);
    }
    for name in ["logger.file", "logger.resource"] {
        mention(reader, Severity::Note, &[Key::new(name)], "has no effect: the log goes to standard output");
    }
}

/// Reports the first of `keys` that is set, unless it is empty.
fn mention(reader: &mut Reader, severity: Severity, keys: &[Key], problem: &str) {
    if let Some(entry) = reader.find(keys).filter(|entry| entry.text().is_none_or(|text| !text.trim().is_empty())) {
        reader.report(severity, &entry, problem);
    }
}
