//! What JMX tells of the brokers.

#[derive(Debug, Default)]
pub struct Metrics {}
