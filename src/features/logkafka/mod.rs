//! Logkafka's entries in ZooKeeper.

mod api;
mod commands;
mod operations;
mod pages;
mod rows;

use cmak_model::Role;

use crate::access::Need;
use crate::ui::{Tab, TabGroup};
use crate::web::routes::Mount;

pub const TAB: Tab =
    Tab::new("Logkafka", "/logkafkas", 130).group(TabGroup::Data).help("logkafka").visible_if(|access, cluster| {
        cluster.config.logkafka_enabled && access.allows(Need::Role(Role::Viewer, cluster.name()))
    });

inventory::submit!(TAB);
inventory::submit!(Mount(&[pages::routes, api::routes]));
