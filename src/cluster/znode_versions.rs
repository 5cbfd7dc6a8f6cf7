//! The versions of znodes, which CMAK hands out as `readVersion`. Scripts written for it post them back, or post 0 for
//! what was never changed, so a write accepts them beside our own hashes.

use super::Cluster;
use crate::model::{Cause, ZkLink};
use crate::zookeeper::{Ensemble, Versioned};

impl Cluster {
    /// For each topic, the version of its assignment and of its config; -1 for a znode that is missing. `None` if the
    /// cluster has no znodes to go by.
    pub async fn znode_versions(&self, topics: &[&str]) -> Option<Result<Vec<(i32, i32)>, Cause>> {
        let mut znodes = Vec::new();
        for topic in topics {
            znodes.extend([Versioned::Assignment(topic), Versioned::TopicConfig(topic)]);
        }
        let read = self.own_zookeeper()?.versions(&znodes).await.map_err(|error| error.to_string().into());
        Some(read.map(|versions| versions.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect()))
    }

    /// Whether what an operator saw at version `seen` is how things stand: our hash `now`, or the znode's version.
    pub(super) async fn is_unchanged(&self, seen: Option<i32>, now: i32, znode: Option<Versioned<'_>>) -> bool {
        let Some(seen) = seen.filter(|&seen| seen != now) else { return true };
        let Some((zookeeper, znode)) = self.own_zookeeper().zip(znode) else { return false };
        zookeeper.versions(&[znode]).await.is_ok_and(|versions| versions == [seen])
    }

    fn own_zookeeper(&self) -> Option<&Ensemble> {
        let snapshot = self.snapshot();
        self.zookeeper.as_ref().filter(|_| !snapshot.is_kraft() && snapshot.vintage().zookeeper != ZkLink::Foreign)
    }
}
