//! The copy of a snapshot for a user who may see only some topics.
//!
//! No pattern or struct here has a `..`, so a new field does not compile until it is filtered or listed as visible.

use crate::{LogDirs, Metadata, PolledTopicConfigs, Reassignments, Snapshot, ZkClusterState};

impl Snapshot {
    /// A copy that holds only some of the topics. Brokers and their loads stay whole. So do the offsets, which the
    /// caller must replace with [`crate::OffsetsSnapshot::limited`].
    pub fn with_topics(&self, keep: &dyn Fn(&str) -> bool) -> Self {
        let Self {
            metadata,
            offsets,
            logs,
            configs,
            broker_configs,
            log_dirs,
            control,
            reassignments,
            znodes,
            metrics,
            connect,
            mirrors,
            transactions,
            load,
            limited: _,
        } = self;
        Self {
            metadata: metadata.edited(|metadata| {
                let Metadata {
                    topics,
                    cluster_id: _,
                    controller: _,
                    brokers: _,
                    broker_versions: _,
                    lines: _,
                    is_substitute: _,
                } = metadata;
                topics.retain(|name, _| keep(name));
            }),
            configs: configs.edited(|PolledTopicConfigs { topics, help: _ }| topics.retain(|name, _| keep(name))),
            log_dirs: log_dirs.edited(|LogDirs { topics, unseen, brokers: _ }| {
                topics.retain(|name, _| keep(name));
                unseen.clear();
            }),
            reassignments: reassignments.edited(|Reassignments { topics }| topics.retain(|name, _| keep(name))),
            znodes: znodes.edited(|znodes| {
                let ZkClusterState { deleting, brokers: _, cluster_id: _, controller: _, is_migrated: _ } = znodes;
                deleting.retain(|name| keep(name));
            }),
            transactions: transactions.edited(|transactions| transactions.retain_topics(keep)),

            // These name no topic.
            broker_configs: broker_configs.clone(),
            control: control.clone(),

            // A topic's entries in these are reached through its metadata or its end offsets.
            metrics: metrics.clone(),
            logs: logs.clone(),
            // Only the check for hot brokers, which needs the whole cluster, reads the names of their busiest partitions.
            load: load.clone(),

            // These name topics and are not filtered here: whoever shows them must limit or refuse them.
            offsets: offsets.clone(),
            connect: connect.clone(),
            mirrors: mirrors.clone(),

            limited: true,
        }
    }
}
