//! What edits of topic configs and of broker configs share.

pub mod api;
pub mod config_editor;
pub mod operations;
pub mod preview;
pub mod units;
