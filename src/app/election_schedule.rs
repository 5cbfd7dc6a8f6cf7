//! Preferred elections that repeat. As in CMAK, one runs as soon as a schedule is set, and again at every start.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, SystemTime};

use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval};

use super::{App, Caller, Command, ElectLeaders, ElectionScope, Error, Permit};
use crate::model::{ElectionSchedule, Feature, LeaderAction, LeaderReport, ScheduledRun};
use crate::store;

/// A year.
pub const MAX_SCHEDULE_MINUTES: u32 = 525_600;

/// Its output is the interval of the schedule that was already there, if one was.
pub struct ScheduleElections {
    pub cluster: String,
    pub minutes: u32,
    /// Whether a schedule that is already there gives way.
    pub replace: bool,
}

/// Its output says whether there was a schedule.
pub struct CancelElections(pub String);

struct ScheduledElection(String);

/// A timer for each cluster that has a schedule. Dropping one stops it.
#[derive(Default)]
pub(super) struct ElectionTimers {
    running: Mutex<BTreeMap<String, JoinSet<()>>>,
}

impl Command for ScheduleElections {
    type Output = Option<u32>;
    const ACTION: &'static str = "leaders.schedule";
    const FEATURE: Feature = Feature::ScheduleLeaderElection;
    const WRITES_TO_KAFKA: bool = true;

    fn cluster(&self) -> &str {
        &self.cluster
    }

    fn subject(&self) -> String {
        format!("every {} min", self.minutes)
    }

    async fn run(&self, app: &App, _: Permit) -> Result<Option<u32>, Error> {
        if !(1..=MAX_SCHEDULE_MINUTES).contains(&self.minutes) {
            return Err(Error::Invalid(format!("The interval must be from 1 to {MAX_SCHEDULE_MINUTES} minutes.")));
        }
        // This keeps the cluster from being deleted between the check and the write.
        let _changing = app.changing.lock().await;
        app.check_schedule(&self.cluster)?;
        let earlier = app.election_schedule(&self.cluster).await?.map(|schedule| schedule.minutes);
        if earlier.is_none() || self.replace {
            app.store.set_election_schedule(&self.cluster, self.minutes).await?;
            app.election_timers.start(app.this.clone(), &self.cluster, self.minutes);
        }
        Ok(earlier)
    }
}

impl Command for CancelElections {
    type Output = bool;
    const ACTION: &'static str = "leaders.cancel-schedule";
    const FEATURE: Feature = Feature::ScheduleLeaderElection;
    const WRITES_TO_KAFKA: bool = false;

    fn cluster(&self) -> &str {
        &self.0
    }

    async fn run(&self, app: &App, _: Permit) -> Result<bool, Error> {
        let _changing = app.changing.lock().await;
        let existed = app.store.delete_election_schedule(&self.0).await?;
        app.election_timers.running().remove(&self.0);
        Ok(existed)
    }
}

impl Command for ScheduledElection {
    type Output = Arc<LeaderReport>;
    const ACTION: &'static str = "leaders.elect-on-schedule";
    const FEATURE: Feature = Feature::ScheduleLeaderElection;
    const WRITES_TO_KAFKA: bool = true;

    fn cluster(&self) -> &str {
        &self.0
    }

    async fn run(&self, app: &App, _: Permit) -> Result<Self::Output, Error> {
        app.check_schedule(&self.0)?;
        // Until the first poll has ended, the election could not tell where the controller is.
        app.cluster(&self.0)?.settle().await;
        app.elect(&self.0, LeaderAction::Scheduled, &ElectionScope::Cluster).await
    }
}

impl App {
    pub async fn election_schedule(&self, cluster: &str) -> Result<Option<ElectionSchedule>, Error> {
        Ok(self.store.election_schedule(cluster).await?)
    }

    /// Whether a schedule may be set, and would run.
    pub fn check_schedule(&self, cluster: &str) -> Result<(), Error> {
        self.check::<ScheduleElections>(cluster)?;
        self.check::<ElectLeaders>(cluster)
    }

    pub(super) async fn resume_election_schedules(&self) -> Result<(), store::Error> {
        for managed in self.clusters() {
            if let Some(schedule) = self.store.election_schedule(managed.name()).await? {
                self.election_timers.start(self.this.clone(), managed.name(), schedule.minutes);
            }
        }
        Ok(())
    }

    /// Returns `false` if the schedule has gone with its cluster.
    async fn run_schedule(self: Arc<Self>, cluster: &str) -> Result<bool, store::Error> {
        if self.store.election_schedule(cluster).await?.is_none() {
            return Ok(false);
        }
        let at = SystemTime::now();
        let (complete, summary) = match self.execute(&Caller::default(), ScheduledElection(cluster.to_owned())).await {
            Ok(report) => (report.is_complete(), report.summary()),
            Err(error) => (false, format!("Not run: {error}")),
        };
        self.store.record_scheduled_run(cluster, ScheduledRun { at, complete, summary }).await?;
        Ok(true)
    }
}

impl ElectionTimers {
    fn start(&self, app: Weak<App>, cluster: &str, minutes: u32) {
        let name = cluster.to_owned();
        let mut timer = JoinSet::new();
        timer.spawn(async move {
            let mut ticks = interval(Duration::from_secs(60 * u64::from(minutes.max(1))));
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            loop {
                ticks.tick().await;
                let Some(app) = app.upgrade() else { return };
                match app.run_schedule(&name).await {
                    Ok(true) => {}
                    Ok(false) => return,
                    Err(error) => tracing::error!(cluster = name, %error, "the election schedule cannot use the store"),
                }
            }
        });
        self.running().insert(cluster.to_owned(), timer);
    }

    fn running(&self) -> MutexGuard<'_, BTreeMap<String, JoinSet<()>>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
