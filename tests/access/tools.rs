//! `kafka-acls`, and `kafka-configs` for users and clients.

use std::collections::BTreeSet;

use sandbox::{Cluster, KAFKA_4};
use serde_json::Value;

use crate::support::items;

/// Runs `kafka-acls` with these words.
pub fn acl_tool(kafka: &Cluster, words: &str) -> String {
    let class = if kafka.release() == KAFKA_4 { "org.apache.kafka.tools.AclCommand" } else { "kafka.admin.AclCommand" };
    kafka.tools().run(class, &words.split_whitespace().collect::<Vec<_>>())
}

/// Runs `kafka-configs` with these words.
pub fn config_tool(kafka: &Cluster, words: &str) -> String {
    let class =
        if kafka.release() == KAFKA_4 { "org.apache.kafka.tools.ConfigCommand" } else { "kafka.admin.ConfigCommand" };
    kafka.tools().run(class, &words.split_whitespace().collect::<Vec<_>>())
}

/// Every ACL that `kafka-acls` lists, in the words of [`line`].
pub fn listed_acls(kafka: &Cluster) -> BTreeSet<String> {
    let (output, mut acls, mut resource) = (acl_tool(kafka, "--list"), BTreeSet::new(), "");
    for text in output.lines().filter(|text| !text.trim().is_empty()) {
        if text.starts_with("Current ACLs for resource") {
            resource = text;
            continue;
        }
        acls.insert(line([
            between(text, "permissionType=", ")"),
            between(text, "principal=", ", host="),
            between(text, "operation=", ","),
            between(resource, "resourceType=", ","),
            between(resource, "patternType=", ")"),
            between(resource, " name=", ", patternType="),
            between(text, " host=", ","),
        ]));
    }
    acls
}

/// A list of the API's ACLs, in the words of [`line`].
pub fn lines(acls: &Value) -> BTreeSet<String> {
    let fields = ["permission", "principal", "operation", "resourceType", "patternType", "resourceName", "host"];
    items(acls).iter().map(|acl| line(fields.map(|field| acl[field].as_str().unwrap()))).collect()
}

/// Such as `allow User:a describeconfigs topic literal orders *`.
fn line([permission, principal, operation, kind, pattern, name, host]: [&str; 7]) -> String {
    let [permission, operation, kind, pattern] =
        [permission, operation, kind, pattern].map(|term| term.replace('_', "").to_lowercase());
    format!("{permission} {principal} {operation} {kind} {pattern} {name} {host}")
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let found = text.split_once(start).and_then(|(_, rest)| rest.split_once(end));
    found.unwrap_or_else(|| panic!("kafka-acls printed no {start} in {text:?}")).0
}
