//! The console's page for what an alert is about.

use cmak_model::{FindingKind, FindingSubject, OffsetStorage};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};

use super::AlertKey;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// It starts with a slash, and lacks the context path.
pub fn subject_path(cluster: &str, about: &AlertKey) -> String {
    format!("/clusters/{}{}", encode(cluster), path_in_cluster(about))
}

fn path_in_cluster(about: &AlertKey) -> String {
    if let Some(id) = &about.group {
        let topic = about.topic.as_ref().map(|topic| format!("&topic={}", encode(topic))).unwrap_or_default();
        let store = if about.store() == OffsetStorage::ZooKeeper { "&type=ZK" } else { "" };
        return format!("/consumer?id={}{topic}{store}", encode(id));
    }
    match FindingSubject::parse(&about.subject) {
        _ if about.is_digest() => "/findings".to_owned(),
        Some(FindingSubject::Cluster) => String::new(),
        Some(FindingSubject::Broker(broker) | FindingSubject::LogDir { broker, .. }) => format!("/brokers/{broker}"),
        Some(FindingSubject::ConfigKey(key)) => format!("/brokerConfig?difference.q={}", encode(&key)),
        // CMAK's form for many topics has the path that this topic would have.
        Some(FindingSubject::Topic(name)) if &*name == "addPartitions" => format!("/topic?name={name}"),
        Some(FindingSubject::Topic(name)) => format!("/topics/{}", encode(&name)),
        Some(FindingSubject::Connect(_)) => "/connect".to_owned(),
        Some(FindingSubject::Connector { connect, name }) => {
            format!("/connect/{}/connectors/{}", encode(&connect), encode(&name))
        }
        Some(FindingSubject::Mirror { source, target }) => {
            format!("/mirrors/flow?source={}&target={}", encode(&source), encode(&target))
        }
        // The alert that counts the rest of a kind has no one subject.
        _ => {
            FindingKind::parse(&about.kind).map_or("/consumers".to_owned(), |kind| format!("/findings/{}", kind.key()))
        }
    }
}

fn encode(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, RESERVED)
}
