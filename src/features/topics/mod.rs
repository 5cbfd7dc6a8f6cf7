//! Listing, creating, growing, configuring and deleting topics.

pub mod api;
pub mod cells;
pub mod commands;
pub mod operations;
pub mod pages;
pub mod rows;
mod worst_lag;

use crate::ui::Tab;
use crate::web::routes::Mount;

pub const TAB: Tab = Tab::TOPICS;

inventory::submit!(TAB);
inventory::submit!(Mount(&[pages::routes, api::routes]));
