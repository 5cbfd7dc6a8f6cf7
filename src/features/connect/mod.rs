//! Kafka Connect, and the addresses of Connect clusters and schema registries.

pub mod api;
pub mod commands;
pub mod mirror_edits;
pub mod pages;
pub mod reads;
mod rows;
pub mod sealed_secrets;
mod service_commands;

use cmak_model::{Feature, Role};

use crate::access::Need;
use crate::ui::{Tab, TabGroup};
use crate::web::routes::Mount;

pub const TAB: Tab =
    Tab::new("Connect", "/connect", 100).group(TabGroup::Data).help("connect").visible_if(|access, cluster| {
        access.allows(Need::Role(Role::Viewer, cluster.name())) && access.allows(Feature::ReadConnectors)
    });

inventory::submit!(TAB);
inventory::submit!(Mount(&[pages::routes, api::routes]));
