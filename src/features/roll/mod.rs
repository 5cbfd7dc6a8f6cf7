//! The server's side of `cmak roll`: the record of a rolling restart, and its lock.

mod api;
mod commands;
mod known;
mod pages;

use crate::web::routes::Mount;

inventory::submit!(Mount(&[pages::routes, api::routes]));
