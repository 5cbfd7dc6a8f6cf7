//! Plans that move leadership: elections, and the demotion of a broker.

mod cordon;
mod demotion;
mod leadership;
mod roll;

pub use cordon::CORDONED_LOG_DIRS;
pub use demotion::{DemotionSummary, Demotions, OriginalReplicaOrder, OriginalReplicaOrders};
pub use leadership::{
    ElectionSchedule, LeaderAction, LeaderOutcome, LeaderPlan, LeaderReport, LeaderResult, LeaderStep, ScheduledRun,
};
pub use roll::{Roll, RollChange, RollStage, RollState};
