//! How big a cluster is, and who controls it.

use cmak_model::{
    Address, Capability, ControllerMode, KafkaVersion, Metadata, OffsetsSnapshot, Quorum, SeverityLevel,
    metadata_version_name,
};

use crate::ui::parts::{format, values};
use crate::ui::{ClusterPage, LabeledValue, Span, Tab, Table};

pub const GROUPS_NOT_POLLED: &str = "consumer polling is off";

pub fn size(page: &ClusterPage) -> Vec<LabeledValue> {
    let snapshot = &page.snapshot;
    let metadata = snapshot.metadata.get();
    let count = |value: Option<usize>, tab: Tab| values::integer_or(value, values::NOT_READ).link(tab.url(&page.links));
    let (live, down): (Vec<_>, Vec<_>) = snapshot.brokers().into_iter().partition(|broker| broker.live);
    let on_disk = live.iter().map(|broker| snapshot.sizes()?.broker_bytes(broker.id)).sum::<Option<i64>>();
    let groups = if page.handle.config.poll_consumers {
        values::group_count(snapshot.offsets.get().map(OffsetsSnapshot::group_count), values::NOT_READ)
            .link(Tab::CONSUMERS.url(&page.links))
    } else {
        Span::unknown(GROUPS_NOT_POLLED)
    };
    vec![
        LabeledValue::new("Live brokers", count(metadata.map(|all| all.live_brokers().count()), Tab::BROKERS))
            .note(if down.is_empty() { String::new() } else { format!("{} down", down.len()) }),
        LabeledValue::new("Topics", count(metadata.map(|all| all.topics.len()), Tab::TOPICS)),
        LabeledValue::new("Partitions", values::integer_or(metadata.map(Metadata::partition_count), values::NOT_READ)),
        LabeledValue::new("Groups", groups),
        LabeledValue::new("On disk", values::size(on_disk.filter(|_| !live.is_empty())))
            .note("all replicas on live brokers"),
    ]
}

pub fn facts(page: &ClusterPage) -> Vec<LabeledValue> {
    let snapshot = &page.snapshot;
    let config = &page.handle.config;
    let controller = match snapshot.controller() {
        Some(id) if snapshot.brokers().iter().any(|broker| broker.id == id) => {
            Span::text(format!("Broker {id}")).link(page.links.broker(id))
        }
        Some(id) => Span::text(format!("Node {id}")),
        None if let Some(why) = snapshot.lacks(Capability::NameController) => Span::unknown(why),
        None if snapshot.control.get().is_some_and(|control| control.quorum_forbidden) => {
            Span::unknown("an ACL is missing")
        }
        None if snapshot.control.data.is_some() => Span::badge("none answers", SeverityLevel::Critical),
        None => Span::unknown(values::NOT_READ),
    };
    let mode = snapshot.control.get().map(|control| &control.mode);
    let mode_is_known = mode.is_some() || snapshot.broker_versions().is_old();
    let no_id = if snapshot.broker_versions().oldest < KafkaVersion::V0_10_1 {
        "Kafka has one from 0.10.1"
    } else {
        values::NOT_READ
    };
    let mut facts = vec![
        LabeledValue::new(
            "Mode",
            values::text_or(
                mode_is_known.then(|| if snapshot.is_kraft() { "KRaft" } else { "ZooKeeper" }),
                values::NOT_READ,
            ),
        ),
        LabeledValue::new("Controller", controller),
    ];
    if let Some(ControllerMode::Kraft { metadata_version, .. }) = mode {
        let version = metadata_version.map(|level| {
            metadata_version_name(level).map_or(format!("level {level}"), |name| format!("{name} (level {level})"))
        });
        facts.push(LabeledValue::new("metadata.version", values::text_or(version, "the broker does not say")));
    }
    facts.push(LabeledValue::new(
        "Cluster id",
        values::text_or(snapshot.metadata.get().and_then(|metadata| metadata.cluster_id.as_ref()), no_id).code(),
    ));
    let address = |text: String| Span::text(text).code().class("wrap");
    if !config.bootstrap_servers.is_empty() {
        facts.push(LabeledValue::new("Bootstrap servers", address(Address::join(&config.bootstrap_servers))));
    }
    facts.extend(config.zk_hosts.as_ref().map(|hosts| LabeledValue::new("ZooKeeper", address(hosts.to_string()))));
    facts.extend(config.listener.as_ref().map(|name| LabeledValue::new("Listener", Span::text(name))));
    facts.push(LabeledValue::new(
        "Defined",
        Span::text(if page.handle.declared { "in the config file" } else { "in the console" }),
    ));
    facts
}

/// `None` unless the cluster is known to run on KRaft.
pub fn quorum(page: &ClusterPage) -> Option<Table> {
    let ControllerMode::Kraft { quorum, .. } = &page.snapshot.control.get()?.mode else { return None };
    Some(quorum_table(page, quorum.as_ref().map_err(|cause| &**cause)))
}

fn quorum_table(page: &ClusterPage, quorum: Result<&Quorum, &str>) -> Table {
    let leader = quorum.ok().and_then(|quorum| quorum.leader);
    let never_fetched = "it has not fetched from this leader";
    Table::plain(page, "KRaft quorum", quorum.into_iter().flat_map(|quorum| &quorum.members))
        .note(quorum.map_or(String::new(), |quorum| {
            format!("Epoch {}, high watermark {}.", quorum.epoch, format::integer(quorum.high_watermark))
        }))
        .text("Node", |member| Span::text(member.id))
        .text("Role", |member| {
            if !member.voter {
                Span::text("observer").muted()
            } else if Some(member.id) == leader {
                Span::badge("leader", SeverityLevel::Fine)
            } else {
                Span::text("voter")
            }
        })
        .number("Log end", |member| values::integer_or(member.log_end, never_fetched))
        .number("Behind", |member| values::integer_or(member.lag, never_fetched))
        .help("Metadata records that this node has yet to fetch.")
        .empty(format!("The quorum cannot be described: {}.", quorum.err().unwrap_or("it has no members")))
        .build()
}
