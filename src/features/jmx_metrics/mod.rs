//! The metrics that brokers give over JMX.

pub mod api;
mod charts;
pub mod panels;

use crate::web::routes::Mount;

inventory::submit!(Mount(&[api::routes]));
