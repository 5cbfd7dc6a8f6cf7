//! Groups that keep their offsets in ZooKeeper, or on brokers too old to list them.

#[derive(Default)]
pub(super) struct OldGroups {}
