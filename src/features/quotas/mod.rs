//! Client quotas.

mod api;
mod commands;
mod operations;
mod pages;
mod reads;
mod rows;
mod units;

use crate::web::routes::Mount;

inventory::submit!(Mount(&[pages::routes, api::routes]));
