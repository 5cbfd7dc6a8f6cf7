//! One cluster, as the search for flows looks at it.

use std::collections::BTreeSet;

use crate::{Address, ClusterConfig, MirrorInternalTopic, MirrorLog, Name, Snapshot};

#[derive(Clone, Copy)]
pub struct MirrorCluster<'a> {
    pub config: &'a ClusterConfig,
    pub snapshot: &'a Snapshot,
}

impl<'a> MirrorCluster<'a> {
    /// Whether one of these bootstrap servers is this cluster's.
    pub fn answers_at(self, servers: &str) -> bool {
        let brokers = self.snapshot.metadata.get().into_iter().flat_map(|metadata| metadata.brokers.values());
        let mut own = brokers.filter_map(|broker| broker.address.as_ref()).chain(&self.config.bootstrap_servers);
        Address::parse_bootstrap(servers).is_ok_and(|servers| own.any(|address| servers.contains(address)))
    }

    pub(super) fn topics(self) -> impl Iterator<Item = &'a Name> {
        self.snapshot.metadata.get().into_iter().flat_map(|metadata| metadata.topics.keys())
    }

    pub(super) fn knows(self, topic: &str) -> Option<bool> {
        self.snapshot.metadata.get().map(|metadata| metadata.topics.contains_key(topic))
    }

    pub(super) fn has(self, topic: &str) -> bool {
        self.knows(topic) == Some(true)
    }

    pub(super) fn logs(self) -> impl Iterator<Item = (&'a Name, &'a MirrorLog)> {
        self.snapshot.mirrors.get().into_iter().flat_map(|logs| &logs.topics).filter(|(_, log)| !log.is_foreign())
    }

    pub(super) fn log(self, topic: &str) -> Option<&'a MirrorLog> {
        self.snapshot.mirrors.get()?.topics.get(topic)
    }

    /// Each topic of offset syncs, with the alias and the separator in its name.
    pub(super) fn syncs(self) -> impl Iterator<Item = (&'a Name, &'a str, &'a str)> {
        self.logs().filter_map(|(topic, _)| match MirrorInternalTopic::of(topic)? {
            MirrorInternalTopic::OffsetSyncs { alias, separator } => Some((topic, alias, separator)),
            _ => None,
        })
    }

    /// In a heartbeat that was written here, the second alias is this cluster's.
    pub(super) fn heartbeat_keys(self) -> impl Iterator<Item = &'a (String, String)> {
        self.log("heartbeats").into_iter().flat_map(|log| log.heartbeats.keys())
    }

    /// Its alias in the heartbeats of the flow between it and `peer`.
    pub(super) fn alias_for(self, peer: &str) -> Option<&'a str> {
        self.heartbeat_keys().find(|(from, _)| from == peer).map(|(_, to)| to.as_str())
    }

    /// The alias that all its heartbeats give it, or else its name.
    pub(super) fn alias(self) -> String {
        let aliases: BTreeSet<_> = self.heartbeat_keys().map(|(_, alias)| alias).collect();
        aliases.first().copied().filter(|_| aliases.len() == 1).unwrap_or(&self.config.name).clone()
    }
}
