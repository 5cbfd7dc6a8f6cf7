//! Brokers' configs, the defaults of all brokers, and log levels.

pub mod api;
pub mod commands;
mod operations;
pub mod pages;
mod rows;

pub use operations::BrokerConfigEdit;

use crate::web::routes::Mount;

inventory::submit!(Mount(&[pages::routes, api::routes]));
