//! The timeline's events, for pages and the API: how a URL chooses them, and how each reads in a sentence.

use std::sync::Arc;

use cmak_engine::timeline::{EventAuthor, EventChange, EventDetail, EventKind, StoredEvent};

use crate::access::Access;
use crate::app::{ClusterHandle, Error, EventQuery};
use crate::ui::parts::format;
use crate::web::column::columns;
use crate::web::extract::QueryParams;
use crate::web::list::{ListSelection, ListSlice, Row};

columns!(StoredEvent);

/// The database does the searching.
impl Row for StoredEvent {
    fn identity(&self) -> String {
        self.id.to_string()
    }

    fn any_text(&self, _: &dyn Fn(&str) -> bool) -> bool {
        true
    }

    fn filters() -> Vec<(&'static str, &'static str)> {
        EventKind::ALL.map(|kind| (kind.key(), kind.label())).into()
    }
}

/// Reads `event`, `topic` and `broker`.
pub fn event_query(params: &QueryParams) -> Result<EventQuery, Error> {
    fn number<T: std::str::FromStr>(name: &str, text: Option<&str>) -> Result<Option<T>, Error> {
        text.map(str::parse).transpose().map_err(|_| Error::Invalid(format!("{name} must be a whole number.")))
    }
    let given = ["event", "topic", "broker"].map(|name| params.get(name).filter(|value| !value.is_empty()));
    if given.iter().flatten().count() > 1 {
        return Err(Error::Invalid("Give only one of event, topic and broker.".to_owned()));
    }
    let [event, topic, broker] = given;
    let event = number("event", event)?;
    let broker = number("broker", broker)?;
    Ok(EventQuery { event, topic: topic.map(str::to_owned), broker, ..EventQuery::default() })
}

pub async fn find_events(
    access: &Access,
    handle: &Arc<ClusterHandle>,
    query: EventQuery,
    selection: &ListSelection,
) -> Result<ListSlice<StoredEvent>, Error> {
    let kind = selection.show.and_then(EventKind::parse);
    let text = selection.search.clone();
    let skip = (selection.page - 1) * selection.size;
    let take = selection.size;
    let query = EventQuery { kind, text, shown_text: Some(shown_text), skip, take, counts: true, ..query };
    let found = access.events(handle, query).await?;
    Ok(ListSlice { rows: found.entries, all: found.all, matching: found.matching })
}

/// All that a page or the API says of an event, apart from its time.
fn shown_text(entry: &StoredEvent) -> String {
    let mut texts = vec![
        entry.kind.label().to_owned(),
        event_summary(entry, format::integer),
        event_summary(entry, |number| number.to_string()),
    ];
    texts.extend(event_author(entry));
    texts.extend(entry.detail.examples.iter().map(|change| change_line(entry, change)));
    texts.join(" ")
}

/// Who made the change, if it was made through this instance.
pub fn event_author(entry: &StoredEvent) -> Option<String> {
    if let Some(plan) = entry.plan {
        return Some(format!("plan {plan}"));
    }
    entry.author.as_ref().map(|author| match author {
        EventAuthor::User(name) => name.clone(),
        EventAuthor::Token { name, owner } => format!("{owner}, with the token {name}"),
        EventAuthor::Unnamed => "a cmak user".to_owned(),
        EventAuthor::Schedule => "the election schedule".to_owned(),
    })
}

pub fn change_line(entry: &StoredEvent, change: &EventChange) -> String {
    let [before, after] = [&change.before, &change.after].map(Option::as_deref);
    let states = match entry.kind {
        kind if kind.adds_or_removes_topic() => before.or(after).map(str::to_owned),
        _ => before.or(after).map(|_| format!("{} → {}", before.unwrap_or("none"), after.unwrap_or("none"))),
    };
    // The sentence beside it has named the one topic or broker.
    let is_named = change.partition.is_none() && entry.detail.topics + entry.detail.brokers.len() <= 1;
    let place = (!is_named).then(|| format!("{}:", place(change)));
    let remark = change.remark.as_ref().map(|text| if states.is_some() { format!("({text})") } else { text.clone() });
    let words = [place, change.key.as_deref().map(str::to_owned), states, remark];
    words.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

pub fn place(change: &EventChange) -> String {
    match (&change.topic, change.partition, change.broker) {
        (Some(topic), Some(partition), _) => format!("{topic}-{partition}"),
        (Some(topic), ..) => topic.to_string(),
        (.., broker) => broker.map(|id| format!("broker {id}")).unwrap_or_default(),
    }
}

/// `integer` writes a count.
pub fn event_summary(
    StoredEvent { kind, detail, plan, .. }: &StoredEvent,
    integer: impl Fn(usize) -> String,
) -> String {
    let count = |number, noun| format!("{} {noun}{}", integer(number), if number == 1 { "" } else { "s" });
    let topics = match detail.examples.first().and_then(|change| change.topic.as_ref()) {
        Some(name) if detail.topics == 1 => format!("topic {name}"),
        _ => count(detail.topics, "topic"),
    };
    let brokers = brokers(detail);
    let partitions = format!("{} of {topics}", count(detail.count, "partition"));
    let mut sentence = match kind {
        EventKind::ClusterReplaced => "the address now leads to another cluster".to_owned(),
        EventKind::Unreachable => "cmak cannot read the cluster".to_owned(),
        EventKind::Reachable => "the cluster answers again".to_owned(),
        EventKind::BrokerLeft => format!("{brokers} left"),
        EventKind::BrokerJoined => format!("{brokers} joined"),
        EventKind::BrokerReturned => format!("{brokers} returned"),
        EventKind::BrokerSilent => format!("{brokers} stopped answering"),
        EventKind::BrokerAnswering => format!("{brokers} answered again"),
        EventKind::ControllerLost => "no controller answers".to_owned(),
        EventKind::ControllerBack => "a controller answers again".to_owned(),
        EventKind::ControllerChanged => "another node is the controller".to_owned(),
        EventKind::TopicDeleted => format!("{topics} deleted"),
        EventKind::TopicDeletedOrHidden => format!("{topics} deleted, or hidden from cmak by an ACL"),
        EventKind::TopicCreated => format!("{topics} created"),
        EventKind::TopicCreatedOrShown => format!("{topics} created, or no longer hidden from cmak by an ACL"),
        EventKind::PartitionsAdded => format!("partitions added to {topics}"),
        // A long move changes its partition's list twice.
        EventKind::ReplicasReassigned if plan.is_some() => {
            format!("{} to the replica lists of {topics}", count(detail.count, "change"))
        }
        EventKind::ReplicasReassigned => format!("new replica lists for {partitions}"),
        EventKind::IsrShrank => format!("{brokers} fell out of sync on {partitions}"),
        EventKind::IsrGrew => format!("{brokers} caught up on {partitions}"),
        EventKind::LeaderMoved => format!("{} of {topics} moved from {brokers}", count(detail.count, "leader")),
        EventKind::PartitionsOffline => format!("no leader for {partitions}"),
        EventKind::PartitionsOnline => format!("a leader again for {partitions}"),
        EventKind::TopicConfig => format!("{} changed on {topics}", count(detail.count, "setting")),
        EventKind::BrokerConfig => format!("{} changed on {brokers}", count(detail.count, "setting")),
    };
    if let Some(plan) = plan {
        return format!("Plan {plan}: {sentence}");
    }
    if let Some(first) = sentence.get_mut(..1).filter(|_| *kind != EventKind::Unreachable) {
        first.make_ascii_uppercase();
    }
    sentence
}

fn brokers(detail: &EventDetail) -> String {
    const NAMED: usize = 6;
    let ids = || detail.brokers.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    match detail.brokers.len() {
        1 => format!("broker {}", ids()),
        2..=NAMED => format!("brokers {}", ids()),
        many => format!("{many} brokers"),
    }
}
