//! Kafka Connect's REST API, and the HTTP client that it shares with the schema registry.

mod client;
mod plugins;
mod state;

pub use client::{ConnectClient, ConnectError, ConnectorAction};
