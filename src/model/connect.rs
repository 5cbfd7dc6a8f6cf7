//! Connectors and their tasks.
