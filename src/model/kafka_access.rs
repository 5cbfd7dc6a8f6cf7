//! Kafka's ACLs, SCRAM users and quotas.
