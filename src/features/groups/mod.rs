//! Consumer, share and Streams groups, and their lag.

pub mod api;
pub mod cells;
pub mod lag_cells;
pub mod pages;
pub mod rows;

use crate::ui::Tab;
use crate::web::routes::Mount;

pub const TAB: Tab = Tab::CONSUMERS;

inventory::submit!(TAB);
inventory::submit!(Mount(&[pages::routes, api::routes]));
