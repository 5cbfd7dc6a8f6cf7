//! Reads the subject of a silence as people write it, and refuses one that no alert can have.

use cmak_engine::alerts::OTHERS;
use cmak_model::{BrokerId, FindingSubject, OffsetStorage, Snapshot};

/// The words that start a subject, each with what its key starts with.
const SORTS: [(&str, &str); 11] = [
    ("broker", "broker"),
    ("topic", "topic"),
    ("group", "group"),
    ("consumer group", "group"),
    ("zk-group", "zk-group"),
    ("zookeeper group", "zk-group"),
    ("log-dir", "log-dir"),
    ("config-key", "config-key"),
    ("connector", "connector"),
    ("connect", "connect"),
    ("mirror", "mirror"),
];

/// The pattern to store, such as `broker:3` for `broker 3`. `has_alert` says whether an alert has a subject or name now.
pub fn silence_subject(typed: &str, snapshot: &Snapshot, has_alert: impl Fn(&str) -> bool) -> Result<String, String> {
    let exists = |name: &str| has_alert(name) || is_topic_or_group(name, snapshot);
    let text = if exists(typed) { typed } else { typed.trim() };
    if exists(text) || text == OTHERS {
        return Ok(text.to_owned());
    }
    let subject = as_key(text).unwrap_or_else(|| text.to_owned());
    if subject.contains('*') || has_alert(&subject) {
        return Ok(subject);
    }
    match FindingSubject::parse(&subject) {
        Some(FindingSubject::Broker(id)) => check_broker(id, snapshot).map(|()| FindingSubject::Broker(id).key()),
        Some(_) => Ok(subject),
        None if subject.starts_with("broker:") => {
            Err(format!("The subject {text:?} names no broker. Give its id, such as broker:3."))
        }
        None if text.parse::<BrokerId>().is_ok() => {
            Err(format!("The subject {text:?} is no topic or group. For the broker, write broker:{text}."))
        }
        None if snapshot.metadata.get().is_none() || snapshot.offsets.get().is_none() => Ok(subject),
        None => Err(format!(
            "The subject {text:?} is no topic or group of this cluster. \
             For one that does not exist yet, write topic:{text} or group:{text}."
        )),
    }
}

fn is_topic_or_group(name: &str, snapshot: &Snapshot) -> bool {
    let is_group = |store| snapshot.offsets.get().is_some_and(|offsets| offsets.group(store, name).is_some());
    snapshot.metadata.get().is_some_and(|metadata| metadata.topics.contains_key(name))
        || is_group(OffsetStorage::Kafka)
        || is_group(OffsetStorage::ZooKeeper)
}

/// `None` if it does not start with one of [`SORTS`].
fn as_key(text: &str) -> Option<String> {
    SORTS.into_iter().find_map(|(word, sort)| {
        let (start, rest) = text.split_at_checked(word.len())?;
        let id = rest.trim_start_matches(['-', '#', ' ']);
        let name = match rest.strip_prefix([':', ' ']) {
            _ if sort == "broker" && id.parse::<u32>().is_ok() => id,
            name => name?.trim_start_matches([':', ' ']),
        };
        start.eq_ignore_ascii_case(word).then(|| format!("{sort}:{name}"))
    })
}

fn check_broker(id: BrokerId, snapshot: &Snapshot) -> Result<(), String> {
    let brokers = snapshot.brokers();
    if brokers.is_empty() || brokers.iter().any(|broker| broker.id == id) {
        return Ok(());
    }
    let ids: Vec<_> = brokers.iter().map(|broker| broker.id.to_string()).collect();
    Err(format!("This cluster has no broker {id}. Its brokers are {}.", ids.join(", ")))
}
