//! Lag: groups' commits set against the end offsets of the same poll.
//!
//! A poll reads the [`LogEndOffsets`], and builds each [`Group`] from its commits and the group of the poll before
//! (`group_poll`). For each partition, `position` times how long records have waited at the commit, and `trend` follows
//! where the lag is heading. The rules in `verdict` turn those into a [`LagStatus`], and `status` combines the
//! partitions' into a topic's and a group's. Where offsets cannot tell markers from records, `probe_requests` asks for a
//! look at the log, and `logs` keeps the answers.

mod commit_rate;
mod end_offsets;
mod group;
mod group_poll;
mod group_topic;
mod history;
mod logs;
mod offsets;
mod partition_lag;
mod poll;
mod position;
mod probe_requests;
mod saved_group;
mod saved_state;
#[cfg(test)]
mod scenarios;
mod status;
mod total;
mod trend;
mod unread;
mod verdict;

pub use commit_rate::CommitRate;
pub use end_offsets::{EndOffsetSample, LogEndOffsets, PartitionEndOffset, TopicEndOffsets};
pub use group::Group;
pub use group_topic::GroupTopic;
pub use logs::{
    BatchProbe, KnownLog, LogDetails, MAYBE_MARKERS, ProbeKind, ProbeRequest, ProbeResponse, ProbedBatch,
    RemoteLogExtent, TopicLog,
};
pub use offsets::{GroupCount, OffsetsSnapshot};
pub use partition_lag::PartitionLag;
pub use poll::{LagPoll, LagSettings};
pub use saved_group::RestoredGroup;
pub use saved_state::SavedLagState;
pub use status::{CatchUpEstimate, LagStatus, LagVerdict, RetentionRisk, TimeLag};
pub use total::{Lag, LagTotal};
