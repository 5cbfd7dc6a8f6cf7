//! The Alerts page, and the forms for silences.

mod contents;
mod list;
mod silences;

use axum::routing::{get, post};

use crate::web::routes::Routes;

pub fn routes() -> Routes {
    Routes::default()
        .page("/alerts", get(list::show))
        .page("/alerts/webhooks/{webhook}/test", post(list::test))
        .cluster_page("/silences/new", get(silences::form).post(silences::create))
        .cluster_page("/silences/{silence}/end", get(silences::confirm).post(silences::end))
}
