//! Accepting a finding with a reason, and withdrawing that.

pub mod api;
mod commands;
pub mod forms;
pub mod list;
mod rows;
