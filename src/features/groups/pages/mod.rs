//! The pages of groups.

pub mod group;
mod group_kinds;
mod group_tables;
pub mod list;

use axum::routing::get;

use crate::web::routes::Routes;

pub fn routes() -> Routes {
    Routes::default()
        .cluster_page("/consumers", get(list::list))
        .in_cmak()
        .cluster_page("/consumer", get(group::by_query))
        .cluster_page("/consumers/{group}/type/{type}", get(group::by_path))
        .in_cmak()
        .cluster_page("/consumers/{group}/topic/{topic}/type/{type}", get(group::by_path))
        .in_cmak()
}
