//! Reading and changing Kafka's ACLs, SCRAM users and quotas.
