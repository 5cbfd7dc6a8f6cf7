//! A rolling restart. `cmak roll` does the work, and the server keeps this record, which is also the cluster's lock.
//!
//! It is stored as JSON, so a field that is added later needs a default.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use crate::BrokerId;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Roll {
    /// It rises with each start and each resume. A process that reports with an earlier number has lost the roll.
    pub attempt: u64,
    pub state: RollState,
    pub author: Option<String>,
    pub started_at: SystemTime,
    pub reported_at: SystemTime,
    pub brokers: BTreeMap<BrokerId, RollStage>,
    /// Why it was stopped.
    pub trouble: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum RollState {
    Running,
    /// No process works on it. It keeps the lock, and can be resumed.
    Stopped,
    Done,
    Cancelled,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum RollStage {
    Waiting,
    /// It is being demoted, or the operator's command runs.
    Restarting,
    /// The command has succeeded, and the broker is not in sync and restored yet.
    CatchingUp,
    Done,
}

/// A change of the present roll.
#[derive(Debug, Clone)]
pub enum RollChange {
    /// From the process that runs it.
    Progress {
        attempt: u64,
        brokers: BTreeMap<BrokerId, RollStage>,
    },
    /// Without `attempt`, it is an operator who stops it.
    Stop {
        attempt: Option<u64>,
        trouble: String,
    },
    Resume,
    Cancel,
}

impl Roll {
    /// The roll that follows `last`, unless that one still holds the lock.
    pub fn start(
        last: Option<&Self>,
        brokers: &[BrokerId],
        author: Option<String>,
        now: SystemTime,
    ) -> Result<Self, String> {
        if let Some(refusal) = last.and_then(Self::lock_refusal) {
            return Err(refusal);
        }
        Ok(Self {
            attempt: last.map_or(1, |last| last.attempt + 1),
            state: RollState::Running,
            author,
            started_at: now,
            reported_at: now,
            brokers: brokers.iter().map(|&id| (id, RollStage::Waiting)).collect(),
            trouble: None,
        })
    }

    pub fn is_active(&self) -> bool {
        matches!(self.state, RollState::Running | RollState::Stopped)
    }

    pub fn done_count(&self) -> usize {
        self.brokers.values().filter(|&&stage| stage == RollStage::Done).count()
    }

    /// Why no other roll and no plan can start now.
    pub fn lock_refusal(&self) -> Option<String> {
        let advice = match self.state {
            RollState::Running => "Wait for its end. If its process is gone, stop it with cmak roll --stop.",
            RollState::Stopped => "Go on with cmak roll --resume, or end it with cmak roll --cancel.",
            RollState::Done | RollState::Cancelled => return None,
        };
        let (state, done, all) = (self.state.label(), self.done_count(), self.brokers.len());
        Some(format!("A rolling restart is {state}, with {done} of {all} brokers done. {advice}"))
    }

    /// The error says why the change does not fit. The roll is then as it was.
    pub fn apply(&mut self, change: &RollChange, now: SystemTime) -> Result<(), String> {
        let (fits, attempt) = match *change {
            RollChange::Progress { attempt, ref brokers } => {
                // What has happened is recorded also after a stop, and a report that is repeated is no mistake.
                let begins_nothing = brokers.values().all(|&stage| stage != RollStage::Restarting);
                let is_repeated = brokers.iter().all(|(id, stage)| self.brokers.get(id) == Some(stage));
                let fits = match self.state {
                    RollState::Running => true,
                    RollState::Stopped => begins_nothing,
                    RollState::Done => is_repeated,
                    RollState::Cancelled => false,
                };
                (fits, Some(attempt))
            }
            RollChange::Stop { attempt, .. } => (self.state == RollState::Running, attempt),
            RollChange::Resume => (self.state == RollState::Stopped, None),
            RollChange::Cancel => (self.is_active(), None),
        };
        if attempt.is_some_and(|attempt| attempt != self.attempt) {
            return Err("Another process has taken over the rolling restart.".to_owned());
        }
        if !fits {
            return Err(self
                .lock_refusal()
                .unwrap_or_else(|| format!("The last rolling restart is {}.", self.state.label())));
        }
        match change {
            RollChange::Progress { brokers, .. } => {
                if let Some(id) = brokers.keys().find(|id| !self.brokers.contains_key(id)) {
                    return Err(format!("Broker {id} is not part of the rolling restart."));
                }
                self.brokers.extend(brokers);
                if self.done_count() == self.brokers.len() {
                    self.state = RollState::Done;
                }
            }
            RollChange::Stop { trouble, .. } => {
                self.state = RollState::Stopped;
                self.trouble = Some(trouble.clone());
            }
            RollChange::Resume => {
                self.state = RollState::Running;
                self.attempt += 1;
                self.trouble = None;
            }
            RollChange::Cancel => self.state = RollState::Cancelled,
        }
        self.reported_at = now;
        Ok(())
    }
}

impl RollState {
    pub fn label(self) -> &'static str {
        self.into()
    }
}

impl RollStage {
    pub fn label(self) -> &'static str {
        self.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_process_holds_the_roll_until_it_is_done_or_cancelled() {
        let now = SystemTime::UNIX_EPOCH;
        let report = |attempt, id, stage| RollChange::Progress { attempt, brokers: [(id, stage)].into() };
        let done = |attempt, id| report(attempt, id, RollStage::Done);
        let stop = RollChange::Stop { attempt: None, trouble: "Why.".to_owned() };
        let mut roll = Roll::start(None, &[1, 2], None, now).unwrap();
        for (change, refusal, state) in [
            (done(1, 9), "not part of", RollState::Running),
            (RollChange::Resume, "is running", RollState::Running),
            (done(1, 1), "", RollState::Running),
            (stop.clone(), "", RollState::Stopped),
            (report(1, 2, RollStage::Restarting), "is stopped, with 1 of 2", RollState::Stopped),
            (report(1, 2, RollStage::CatchingUp), "", RollState::Stopped),
            (RollChange::Resume, "", RollState::Running),
            (done(1, 2), "taken over", RollState::Running),
            (done(2, 2), "", RollState::Done),
            (done(2, 2), "", RollState::Done),
            (RollChange::Cancel, "is done", RollState::Done),
        ] {
            let error = roll.apply(&change, now).err().unwrap_or_default();
            assert!(error.contains(refusal) && error.is_empty() == refusal.is_empty(), "{change:?}: {error}");
            assert_eq!(roll.state, state, "{change:?}");
            assert_eq!(Roll::start(Some(&roll), &[1], None, now).is_ok(), state == RollState::Done);
        }
        assert_eq!(Roll::start(Some(&roll), &[1], None, now).unwrap().attempt, 3);
    }
}
