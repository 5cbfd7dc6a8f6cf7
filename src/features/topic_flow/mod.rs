//! A topic's flow: the connectors, mirrors and producers that write it, and the groups, connectors and mirrors that
//! read it.

mod api;
mod client;
mod connectors;
mod flow;
mod nodes;
mod pages;
mod producers;
mod reads;
#[cfg(test)]
mod tests;

use crate::web::routes::Mount;

inventory::submit!(Mount(&[pages::routes, api::routes]));
