//! Polling the brokers' JMX.

use super::Cluster;
use crate::model::{Cause, ClusterConfig, Metrics, Partial};
use crate::settings::Settings;

pub(super) struct MetricsReader {}

impl MetricsReader {
    pub fn new(_config: &ClusterConfig, _settings: &Settings) -> Self {
        Self {}
    }
}

impl Cluster {
    pub(super) async fn read_metrics(&self) -> Result<Partial<Metrics>, Cause> {
        Err("JMX is not read".into())
    }
}
