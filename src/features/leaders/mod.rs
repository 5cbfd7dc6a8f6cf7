//! Leader elections, their schedule, the stop check, and demoting brokers.

pub mod api;
pub mod commands;
pub mod election_schedule;
mod operations;
pub mod pages;

use crate::ui::{Tab, TabGroup};
use crate::web::routes::Mount;

pub const TAB: Tab = Tab::new("Leaders", "/leader", 90).group(TabGroup::Operations).help("leaders");

inventory::submit!(TAB);
inventory::submit!(Mount(&[pages::routes, api::routes]));
inventory::submit!(election_schedule::HOOKS);
