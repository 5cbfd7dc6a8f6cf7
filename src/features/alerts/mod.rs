//! Alerts, silences and webhooks.

pub mod api;
mod commands;
pub mod pages;
mod report;
mod rows;
mod subjects;

use crate::web::routes::Mount;

inventory::submit!(Mount(&[pages::routes, api::routes]));
