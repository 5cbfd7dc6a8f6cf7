//! Kafka Connect: its connectors and their tasks, its plug-ins, and which of their settings are secret.

/// What one poll of a Connect cluster found.
#[derive(Debug, Default)]
pub struct ConnectState {}
