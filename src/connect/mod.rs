//! Kafka Connect's REST API, and the HTTP client that it shares with the schema registry.

mod http;

pub use http::{HttpClient, HttpReply};
