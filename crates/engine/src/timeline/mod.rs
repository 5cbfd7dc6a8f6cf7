//! What changed in a cluster, by whatever means, from the differences between its snapshots.

pub mod authors;
mod change_detector;
mod configs;
mod event;
mod metadata_diff;
mod outages;
mod plan;
pub mod search;
pub mod store;
mod unresponsive;

pub use authors::{EventAuthor, OwnChange, OwnWrite};
pub use change_detector::ChangeDetector;
pub use event::{ClusterEvent, EventChange, EventDetail, EventKind, MAX_EXAMPLES};
pub use outages::OngoingOutages;
pub use search::{EventScope, EventSearch, EventSearchResult, StoredEvent};
