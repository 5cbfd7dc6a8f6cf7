//! TLS and SASL, for both Kafka clients.
