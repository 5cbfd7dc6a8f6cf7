//! The list of brokers, and one broker's page.

mod broker;
mod cells;
mod heading;
mod list;
mod log_dirs;
mod overview;
mod topics;
mod traffic;
mod views;

use axum::routing::get;
pub use cells::{fault_badges, rack, state};
use cmak_model::Feature;

use crate::web::routes::Routes;

pub fn routes() -> Routes {
    Routes::default()
        .cluster_page("/brokers", get(list::show))
        .in_cmak()
        .cluster_page("/brokers/{broker}", get(broker::show))
        .in_cmak()
        .cluster_page("/brokers/{broker}/config", get(broker::config))
        .needs_to_read_and_write(Feature::ReadBrokerConfig, Feature::BrokerManager)
}
