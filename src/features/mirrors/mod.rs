//! MirrorMaker 2's flows.

pub mod api;
pub mod changes;
mod credentials;
mod java_client;
pub mod pages;
pub mod reads;
mod rows;
mod setup;

use cmak_model::{Feature, Role};

use crate::access::Need;
use crate::ui::{Tab, TabGroup};
use crate::web::routes::Mount;

pub const TAB: Tab =
    Tab::new("MirrorMaker", "/mirrors", 110).group(TabGroup::Data).help("mirrors").visible_if(|access, cluster| {
        access.allows(Need::Role(Role::Viewer, cluster.name())) && access.allows(Feature::ReadMirrors)
    });

inventory::submit!(TAB);
inventory::submit!(Mount(&[pages::routes, api::routes]));
