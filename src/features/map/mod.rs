//! Partitions across brokers.

pub mod api;
pub mod pages;

use crate::ui::Tab;
use crate::web::routes::Mount;

pub const TAB: Tab = Tab::new("Map", "/map", 40).help("brokers");

inventory::submit!(TAB);
inventory::submit!(Mount(&[pages::routes, api::routes]));
