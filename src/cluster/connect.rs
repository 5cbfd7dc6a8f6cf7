//! The pollers of a cluster's Connect clusters and of MirrorMaker's topics.

use std::sync::Arc;

use tokio::task::JoinSet;

use super::Cluster;
use crate::model::ClusterConfig;
use crate::settings::Settings;

pub(super) struct Workers {}

impl Workers {
    pub(super) fn new(_: &ClusterConfig, _: &Settings) -> Self {
        Self {}
    }
}

impl Cluster {
    pub(super) fn spawn_connect_pollers(self: &Arc<Self>, _: &mut JoinSet<()>, _: &Settings) {}
}
