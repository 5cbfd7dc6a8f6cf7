//! The manual and the API reference, served from the binary so that they are at hand on a closed network.
//!
//! They are the same for everyone and tell nothing of any cluster, so they need no role and no feature. CMAK has no such
//! routes, so a pattern that excludes its paths from the login does not open these.

mod files;
mod layout;
mod manual;
mod markdown;
mod outline;
mod reference;
mod search;

use axum::routing::get;

use crate::web::routes::{Mount, Routes};

inventory::submit!(Mount(&[routes]));

fn routes() -> Routes {
    Routes::default()
        .page("/help", get(manual::index))
        .page("/help/{*page}", get(manual::show))
        .page("/api-docs", get(reference::index))
        .page("/api-docs/{operation}", get(reference::show))
}
