//! The methods of [`crate::Store`] for each kind of data. None of them knows which backend it writes to.

pub mod acceptances;
pub mod alerts;
mod audit;
mod clusters;
mod connect_flows;
pub mod demotions;
pub mod elections;
mod ids;
pub mod jobs;
pub mod offset_changes;
pub mod pins;
pub mod plans;
mod rolls;
pub mod submissions;
mod tokens;
