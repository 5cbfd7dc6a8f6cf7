//! A topic's records: browsing them, producing one, and their schemas.

mod browse;
mod produce;
mod row;
mod schemas;

use axum::routing::get;
use cmak_model::Feature;

use crate::ui::ClusterPage;
use crate::web::routes::Routes;
use crate::web::uploads::takes_files;

pub fn routes() -> Routes {
    Routes::default()
        .cluster_page("/topics/{topic}/messages", get(browse::show))
        .needs_to_read_and_write(Feature::ReadRecords, Feature::ProduceRecords)
        .cluster_page("/topics/{topic}/messages/export", get(browse::export))
        .needs_to_read_and_write(Feature::ReadRecords, Feature::ProduceRecords)
        .cluster_page("/topics/{topic}/produce", get(produce::handle).post(produce::handle).layer(takes_files()))
        .cluster_page("/topics/{topic}/schemas", get(schemas::show))
        .needs(Feature::ReadRecords)
}

fn record_url(page: &ClusterPage, partition: i32, offset: i64) -> String {
    format!("{}?partition={partition}&offset={offset}&limit=1", page.links.topic_form(page.topic_name(), "messages"))
}
