//! MirrorMaker 2: the records of its own topics, and the flows that follow from them.

mod records;

pub use records::*;

/// What has been read of MirrorMaker's topics on one cluster.
#[derive(Debug, Default)]
pub struct MirrorLogs {}
