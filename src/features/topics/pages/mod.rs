//! The pages of topics.

pub mod add_partitions;
pub mod config;
pub mod create;
pub mod delete;
pub mod list;
pub mod tabs;
pub mod topic;

use axum::routing::get;

use crate::web::routes::Routes;
use crate::web::uploads::takes_many_fields;

pub fn routes() -> Routes {
    Routes::default()
        .cluster_page("/topics", get(list::list))
        .in_cmak()
        .cluster_page("/topic", get(topic::by_query))
        .cluster_page("/topics/{topic}", get(topic::by_path))
        .in_cmak()
        .cluster_page("/createTopic", get(create::form))
        .in_cmak()
        // Topics may be named like these two forms, which are only ever posted to.
        .cluster_page("/topics/create", get(|page| topic::show(page, "create")).post(create::submit))
        .in_cmak()
        .cluster_page("/topics/delete", get(|page| topic::show(page, "delete")).post(delete::submit))
        .in_cmak()
        .cluster_page("/topics/{topic}/confirm_delete", get(delete::form))
        .in_cmak()
        .cluster_page(
            "/topics/addPartitions",
            get(add_partitions::form_for_many).post(add_partitions::submit_many).layer(takes_many_fields()),
        )
        .in_cmak()
        .cluster_page(
            "/topics/{topic}/addPartitions",
            get(add_partitions::form_for_one).post(add_partitions::submit_one),
        )
        .in_cmak()
        .cluster_page("/topics/{topic}/updateConfig", get(config::form).post(config::submit))
        .in_cmak()
}
