//! The audit log.

pub(super) const SCHEMA: &str = "";
