//! What is known across time and clusters: history, the timeline and alerts.

pub mod alerts;
pub mod history;
pub mod timeline;
