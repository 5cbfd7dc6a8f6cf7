//! The rows of the lists that both pages and the API offer, and what each can be searched, filtered and sorted by.

mod brokers;
mod clusters;
mod groups;
mod topics;

pub use brokers::BrokerRow;
pub use clusters::ClusterRow;
pub use topics::{PartitionRow, TopicRow};
