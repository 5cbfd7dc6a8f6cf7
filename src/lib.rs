//! A Kafka cluster manager. `docs/architecture.md` is the map of these modules.

pub mod app;
mod auth;
pub mod cli;
mod cluster;
mod connect;
#[cfg(test)]
mod fuzz;
mod http;
mod jmx;
mod kafka;
pub mod model;
pub mod monitor;
pub mod planner;
mod schemas;
pub mod settings;
mod store;
pub mod web;
mod zookeeper;
