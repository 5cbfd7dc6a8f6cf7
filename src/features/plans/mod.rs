//! Reassignment plans.

pub mod api;
pub mod commands;
pub mod pages;
mod rows;
mod title;
mod views;

use cmak_model::Role;

use crate::access::Need;
use crate::ui::{Tab, TabGroup};
use crate::web::routes::Mount;

pub const TAB: Tab = Tab::new("Reassignment", "/assignment", 80)
    .group(TabGroup::Operations)
    .help("reassignment")
    .visible_if(|access, cluster| access.allows(Need::Role(Role::Viewer, cluster.name())));

inventory::submit!(TAB);
inventory::submit!(Mount(&[pages::routes, api::routes]));
