//! The settings that all clusters share.

use std::collections::BTreeMap;
use std::time::Duration;

use cmak_model::{BrokerId, Capacity, ClusterConfig, LAG_PERIOD, LagSettings, PollSource, Tuning, VIEW_PERIOD};
use cmak_security::ClientOptions;

/// Log start offsets are read once in this many lag polls.
pub(super) const POLLS_BETWEEN_STARTS: u32 = 6;

#[derive(Debug, Clone)]
pub struct ClusterOptions {
    pub client: ClientOptions,
    pub polling: PollIntervals,
    pub lag: LagSettings,
    /// A value for each of CMAK's tuning keys.
    pub tuning: Tuning,
    pub capacities: BrokerCapacities,
}

/// By cluster and broker.
pub type BrokerCapacities = BTreeMap<String, BTreeMap<BrokerId, Capacity>>;

/// The pause between two polls of each kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PollIntervals {
    pub metadata: Duration,
    pub lag: Duration,
    pub configs: Duration,
    pub log_dirs: Duration,
    pub transactions: Duration,
    /// `None` leaves it to CMAK's tuning values.
    pub metrics: Option<Duration>,
    /// Whether the key was given, so that it wins over CMAK's tuning values.
    pub lag_is_set: bool,
    pub log_dirs_is_set: bool,
}

impl ClusterOptions {
    /// A `cmak.poll` key that is set wins over CMAK's tuning values, which its form stores whether or not they were typed.
    pub fn poll_period(&self, source: PollSource, config: &ClusterConfig) -> Duration {
        let polling = self.polling;
        let tuned = |name| Duration::from_secs(config.tuned(&self.tuning, name).clamp(1, 86_400).unsigned_abs());
        match source {
            PollSource::Metadata | PollSource::Control | PollSource::Reassignments | PollSource::Znodes => {
                polling.metadata
            }
            PollSource::Offsets if polling.lag_is_set => polling.lag,
            PollSource::Offsets => tuned(LAG_PERIOD),
            PollSource::TopicConfigs | PollSource::BrokerConfigs => polling.configs,
            PollSource::LogDirs if polling.log_dirs_is_set => polling.log_dirs,
            PollSource::LogDirs => tuned(VIEW_PERIOD),
            PollSource::Metrics => polling.metrics.unwrap_or_else(|| tuned(VIEW_PERIOD)),
            PollSource::Logs => self.poll_period(PollSource::Offsets, config) * POLLS_BETWEEN_STARTS,
            PollSource::Load => {
                self.poll_period(PollSource::LogDirs, config).max(self.poll_period(PollSource::Offsets, config))
            }
            PollSource::Transactions => polling.transactions,
        }
    }
}

impl Default for PollIntervals {
    fn default() -> Self {
        Self {
            metadata: Duration::from_secs(5),
            lag: Duration::from_secs(5),
            configs: Duration::from_secs(30),
            log_dirs: Duration::from_secs(30),
            transactions: Duration::from_secs(30),
            metrics: None,
            lag_is_set: false,
            log_dirs_is_set: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn default_options() -> ClusterOptions {
        let tuning =
            cmak_model::TUNING_KEYS.iter().map(|key| (key.name.to_owned(), key.default.unwrap_or(key.min))).collect();
        ClusterOptions {
            client: ClientOptions::default(),
            polling: PollIntervals::default(),
            lag: LagSettings::default(),
            tuning,
            capacities: BrokerCapacities::new(),
        }
    }

    #[test]
    fn periods_come_from_a_poll_key_then_the_cluster_then_the_default() {
        let mut options = default_options();
        let mut config = ClusterConfig::named("c");
        let seconds = |config: &ClusterConfig, options: &ClusterOptions| {
            [PollSource::Offsets, PollSource::LogDirs, PollSource::Metrics]
                .map(|source| options.poll_period(source, config).as_secs())
        };
        assert_eq!(seconds(&config, &options), [5, 30, 30]);
        options.tuning.extend([(LAG_PERIOD.to_owned(), 0), (VIEW_PERIOD.to_owned(), 60)]);
        assert_eq!(seconds(&config, &options), [1, 60, 60]);
        config.tuning.extend([(LAG_PERIOD.to_owned(), 20), (VIEW_PERIOD.to_owned(), 10)]);
        assert_eq!(seconds(&config, &options), [20, 10, 10]);
        options.polling.lag_is_set = true;
        options.polling.log_dirs_is_set = true;
        options.polling.metrics = Some(Duration::from_secs(2));
        assert_eq!(seconds(&config, &options), [5, 30, 2]);
    }
}
