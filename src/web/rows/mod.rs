//! The rows of the lists that both pages and the API offer, and what each can be searched, filtered and sorted by.

mod alerts;
mod broker_keys;
mod brokers;
mod clusters;
mod connectors;
mod events;
pub mod exports;
mod findings;
mod groups;
mod kafka_access;
mod logkafka;
pub mod messages;
mod mirrors;
mod plans;
pub mod search;
mod tokens;
mod topics;
mod transactions;

pub use brokers::BrokerRow;
pub use clusters::ClusterRow;
pub use events::{event_query, event_summary, find_events};
pub use findings::{ClusterFindings, FINDING_SOURCES, KindRow};
pub use groups::standing_key;
pub use plans::{PlanRow, StepRow};
pub use topics::{PartitionRow, TopicRow};
pub use transactions::held_back;
