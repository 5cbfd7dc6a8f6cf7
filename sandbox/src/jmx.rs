//! Brokers' JMX ports.
