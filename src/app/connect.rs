//! The commands for Kafka Connect.
