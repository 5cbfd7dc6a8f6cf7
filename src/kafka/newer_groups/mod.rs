//! Share groups and Streams groups.

mod flexible;
mod share;
mod streams;

pub(super) use share::{describe_share, read_share_positions};
pub(super) use streams::describe_streams;
