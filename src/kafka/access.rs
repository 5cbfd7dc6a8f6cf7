//! The requests for ACLs, SCRAM users and quotas.
