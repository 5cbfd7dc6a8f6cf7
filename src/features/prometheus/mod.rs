//! `/metrics`, in Prometheus's text format.

mod brokers;
mod endpoint;
mod exporter;
mod health;
mod min_isr;
mod plans;
mod scrape;
mod text;
mod totals;

use axum::routing::get;

use crate::web::routes::{Mount, Routes};

inventory::submit!(Mount(&[routes]));

/// It has the figures of CMAK's API in another format.
fn routes() -> Routes {
    Routes::default().endpoint("/metrics", get(endpoint::serve)).in_cmak()
}
