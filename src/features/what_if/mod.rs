//! What would happen if a rack, or any brokers, stopped at once.

mod api;
mod choice;
mod pages;

use crate::web::routes::Mount;

inventory::submit!(Mount(&[pages::routes, api::routes]));
