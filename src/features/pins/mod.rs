//! Topics and partitions that no plan may change.

mod api;
mod commands;
mod pages;
mod rows;

use crate::web::routes::Mount;

inventory::submit!(Mount(&[pages::routes, api::routes]));
