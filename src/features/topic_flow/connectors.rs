//! What a connector has to do with a topic, by its config and by the topics that Connect has seen it use.

use cmak_model::{Connector, MirrorCluster};

const SINK_TOPICS: &str = "topics";
const DEAD_LETTER_TOPIC: &str = "errors.deadletterqueue.topic.name";

fn setting<'a>(connector: &'a Connector, key: &str) -> Option<&'a str> {
    connector.config.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
}

fn has_used(connector: &Connector, topic: &str) -> bool {
    connector.topics.as_ref().is_ok_and(|topics| topics.iter().any(|used| used == topic))
}

/// Whether its `producer` or `consumer` talks to this cluster, and is not sent to another.
fn stays_on(connector: &Connector, client: &str, cluster: MirrorCluster<'_>) -> bool {
    let servers = setting(connector, &format!("{client}.override.bootstrap.servers"));
    servers.is_none_or(|servers| cluster.answers_at(servers))
}

pub fn is_sink(connector: &Connector) -> bool {
    connector.kind.as_deref() == Some("sink")
}

/// A source's config does not tell, since each plug-in has its own keys and a transform may change the topic.
pub fn source_writes(source: &Connector, topic: &str, cluster: MirrorCluster<'_>) -> bool {
    has_used(source, topic) && stays_on(source, "producer", cluster)
}

pub fn sink_writes(sink: &Connector, topic: &str, cluster: MirrorCluster<'_>) -> bool {
    setting(sink, DEAD_LETTER_TOPIC) == Some(topic) && stays_on(sink, "producer", cluster)
}

/// Connect and the group both remember a topic that a sink has left, so they count only for one with `topics.regex`.
pub fn sink_reads(sink: &Connector, topic: &str, group_reads: bool, cluster: MirrorCluster<'_>) -> bool {
    let is_subscribed = match setting(sink, SINK_TOPICS) {
        Some(topics) => topics.split(',').any(|listed| listed.trim() == topic),
        None => group_reads || has_used(sink, topic),
    };
    is_subscribed && stays_on(sink, "consumer", cluster)
}

pub fn group_id(sink: &Connector) -> String {
    setting(sink, "consumer.override.group.id").map_or_else(|| format!("connect-{}", sink.name), str::to_owned)
}

/// Why it may use the topic without our knowing.
pub fn doubt(connector: &Connector) -> Option<&str> {
    let lists_topics = is_sink(connector) && setting(connector, SINK_TOPICS).is_some();
    connector.topics.as_ref().err().map(|cause| &**cause).filter(|_| !lists_topics)
}
