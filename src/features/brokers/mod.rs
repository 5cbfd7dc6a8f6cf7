//! The brokers of a cluster.

pub mod api;
mod demoted;
pub mod pages;
pub mod rows;

use crate::ui::Tab;
use crate::web::routes::Mount;

pub const TAB: Tab = Tab::BROKERS;

inventory::submit!(TAB);
inventory::submit!(Mount(&[pages::routes, api::routes]));
