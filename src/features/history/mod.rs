//! Charts of the last day, and the timeline.

pub mod api;
pub mod pages;
mod rows;

use crate::ui::Tab;
use crate::web::routes::Mount;

pub const TAB: Tab = Tab::new("History", "/history", 70).help("history");

inventory::submit!(TAB);
inventory::submit!(Mount(&[pages::routes, api::routes]));
