//! The config of a broker, the defaults of all brokers, and log levels.

mod edit;
mod lists;

use axum::routing::get;
use cmak_engine::cluster::BrokerConfigScope;
use cmak_model::Feature;
pub use lists::broker_keys_page;

use super::commands::EditBrokerConfig;
use crate::ui::{ClusterPage, Link, Shell, Tab};
use crate::web::routes::Routes;
use crate::web::urls::encode;

pub fn routes() -> Routes {
    Routes::default()
        .cluster_page("/brokerConfig", get(lists::all_brokers))
        .needs_to_read_and_write(Feature::ReadBrokerConfig, Feature::BrokerManager)
        .cluster_page("/brokerConfig/edit", get(edit::defaults).post(edit::defaults))
        .needs(Feature::BrokerManager)
        .cluster_page("/brokers/{broker}/updateConfig", get(edit::broker).post(edit::broker))
        .in_cmak()
        .cluster_page("/brokers/{broker}/loggers", get(lists::loggers))
        .needs_to_read_and_write(Feature::ReadBrokerConfig, Feature::BrokerManager)
        .cluster_page("/brokers/{broker}/updateLogger", get(edit::logger).post(edit::logger))
        .needs(Feature::BrokerManager)
}

fn shell(page: &ClusterPage, scope: BrokerConfigScope, title: &str) -> Shell {
    match scope {
        BrokerConfigScope::AllBrokers => page.shell(Tab::BROKERS, title).help("broker-config"),
        BrokerConfigScope::Broker(id) | BrokerConfigScope::Loggers(id) => {
            page.shell(Tab::BROKERS, title).help("broker-config").under(&format!("Broker {id}"), page.links.broker(id))
        }
    }
}

/// The page that lists a scope's keys.
fn list_link(page: &ClusterPage, scope: BrokerConfigScope) -> Link {
    match scope {
        _ if !page.app.allows(Feature::ReadBrokerConfig) => Link::new("All brokers", page.links.path("/brokers")),
        BrokerConfigScope::Broker(id) => Link::new("Config", page.links.broker_form(id, "config")),
        BrokerConfigScope::AllBrokers => Link::new("Config of all brokers", page.links.path("/brokerConfig")),
        BrokerConfigScope::Loggers(id) => Link::new("Log levels", page.links.broker_form(id, "loggers")),
    }
}

/// Whether an edit of this key would be let through.
fn may_edit(page: &ClusterPage, scope: BrokerConfigScope, key: &str) -> bool {
    page.offers::<EditBrokerConfig>()
        && page.app.allows(EditBrokerConfig::feature_for(scope, key))
        && page.can(scope.edit_capability())
}

fn edit_url(page: &ClusterPage, scope: BrokerConfigScope, key: &str) -> String {
    let form = match scope {
        BrokerConfigScope::Broker(id) => page.links.broker_form(id, "updateConfig"),
        BrokerConfigScope::AllBrokers => page.links.path("/brokerConfig/edit"),
        BrokerConfigScope::Loggers(id) => page.links.broker_form(id, "updateLogger"),
    };
    if key.is_empty() { form } else { format!("{form}?key={}", encode(key)) }
}
