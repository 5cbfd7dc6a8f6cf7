//! Reassignment plans: drafting them from a cluster, and running them on it. `docs/reassignment.md` states the rules.
//!
//! A plan is a job (see [`crate::jobs`]). `drafting` makes its `draft`, and `run` holds its progress. To see how it is
//! carried out, start at `round`.

mod balance_load;
mod block_reason;
mod disk_space;
mod draft;
mod drafting;
mod environment;
mod external;
#[cfg(test)]
mod fixtures;
mod live;
mod min_isr;
mod options;
mod outcome;
mod progress;
mod round;
mod run;
mod runner;
mod saved;
mod saved_throttles;
mod schedule;
mod sending;
#[cfg(test)]
mod simulation;
mod stalls;
mod status;
mod step_status;
mod step_tracker;
mod throttles;

use cmak_store as store;
pub use draft::{PlanDraft, PlanHeader, PlanStep, TargetAssignment};
pub use drafting::{PlanLimits, PlanRequest, draft_plan};
pub use options::RunOptions;
pub use outcome::BrokerOutcome;
pub use progress::PlanProgress;
pub use run::{PlanRun, PlanState, Plans, StepStage, StoredPlan};
pub use runner::{PlanRunner, pause_in_backup};
pub use saved::SavedAssignment;
pub use status::RunnerStatus;

use crate::cluster::Error;
use crate::jobs::JobError;

/// Why work on a plan failed.
#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error(transparent)]
    Cluster(#[from] Error),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("There is no plan {0}. Only the latest are kept.")]
    Unknown(i64),
    /// The plan, or another, is in a state that does not allow the request.
    #[error("{0}")]
    State(String),
    #[error("The plan is out of date, so nothing was moved. Plan again. {}", .0.join(" "))]
    Outdated(Vec<String>),
}

impl From<JobError> for PlanError {
    fn from(error: JobError) -> Self {
        match error {
            JobError::Store(error) => Self::Store(error),
            JobError::Unknown { id, .. } => Self::Unknown(id),
            JobError::State(message) => Self::State(message),
        }
    }
}

impl From<serde_json::Error> for PlanError {
    fn from(error: serde_json::Error) -> Self {
        Self::Store(error.into())
    }
}
