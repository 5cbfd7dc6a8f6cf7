//! The tabs of the list of brokers, and of a broker's page.

use cmak_model::BrokerId;
use strum::{IntoStaticStr, VariantArray};

use crate::ui::{ClusterPage, View};

#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum ListView {
    Overview,
    Metrics,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum BrokerView {
    Overview,
    Topics,
    LogDirs,
    Metrics,
    /// It has a route of its own, since it needs other rights.
    Config,
    Maintenance,
}

impl View for ListView {
    fn label(self) -> &'static str {
        match self {
            Self::Overview => "Overview",
            Self::Metrics => "Metrics",
        }
    }
}

impl View for BrokerView {
    fn label(self) -> &'static str {
        match self {
            Self::Overview => "Overview",
            Self::Topics => "Topics",
            Self::LogDirs => "Log dirs",
            Self::Metrics => "Metrics",
            Self::Config => "Config",
            Self::Maintenance => "Maintenance",
        }
    }
}

impl ListView {
    /// A download need not name the view that has its table.
    pub fn of(page: &ClusterPage) -> Self {
        match page.params.get("csv") {
            Some("node" | "metrics-of-all-brokers") => Self::Metrics,
            _ => Self::chosen(&page.params, |_| true),
        }
    }
}

impl BrokerView {
    /// Neither a URL that addresses a table nor a stop check need name its view.
    pub fn of(page: &ClusterPage) -> Self {
        match Self::chosen_or_of_table(&page.params, |view| view != Self::Config, Self::of_table) {
            Self::Overview if page.params.get("check").is_some() => Self::Maintenance,
            view => view,
        }
    }

    fn of_table(table: &str) -> Self {
        match table {
            "" | "topic" => Self::Topics,
            "log-dirs" => Self::LogDirs,
            "metrics" => Self::Metrics,
            "partition" => Self::Maintenance,
            _ => Self::Overview,
        }
    }

    pub fn href(self, page: &ClusterPage, id: BrokerId) -> String {
        match self {
            Self::Config => page.links.broker_form(id, "config"),
            _ => self.url(&page.links.broker(id)),
        }
    }
}
