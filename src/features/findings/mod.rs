//! What is wrong or risky in a cluster, the links that fix it, and what has been accepted.

mod acceptances;
pub mod api;
pub mod cells;
pub mod fixes;
pub mod pages;
pub mod rows;
mod throttles;

use crate::ui::{Tab, TabGroup};
use crate::web::routes::Mount;

pub const TAB: Tab = Tab::new("Findings", "/findings", 20).group(TabGroup::Summary).help("findings");

inventory::submit!(TAB);
inventory::submit!(Mount(&[
    pages::routes,
    api::routes,
    acceptances::forms::routes,
    acceptances::api::routes,
    throttles::routes
]));
