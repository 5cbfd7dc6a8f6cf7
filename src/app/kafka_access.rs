//! The commands for Kafka's ACLs, SCRAM users and quotas.
