//! Every partition of a cluster, with its size and its traffic.

mod api;
mod pages;
mod rows;

use crate::ui::{Tab, TabGroup};
use crate::web::routes::Mount;

const TAB: Tab = Tab::new("Partitions", "/partitions", 55).group(TabGroup::Data).help("load");

inventory::submit!(TAB);
inventory::submit!(Mount(&[pages::routes, api::routes]));
