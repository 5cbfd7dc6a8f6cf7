//! The runner with a kind of job that counts up to its draft, by one in each round.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use cmak_model::Cause;
use cmak_store::Store;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::task::JoinSet;

use super::{JobError, JobKind, JobRounds, JobRun, JobRunner, JobState, StoredJob};

#[derive(Debug, Clone)]
struct Counter;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct CounterRun {
    count: u32,
    paused: bool,
    cancelled: bool,
    ended: bool,
}

impl JobKind for Counter {
    const NAME: &'static str = "counter";
    const COLLECTION: cmak_store::JobCollection = cmak_store::JobCollection::Plan;
    const BACKUP_NOTE: &'static str = "Restored.";
    type Header = ();
    type Draft = u32;
    type Run = CounterRun;
    type Error = JobError;

    fn new_run(_: &u32, paused: bool, _: SystemTime) -> CounterRun {
        CounterRun { paused, ..CounterRun::default() }
    }

    fn check_run(_: &u32, _: &CounterRun) -> Result<(), &'static str> {
        Ok(())
    }
}

impl JobRun for CounterRun {
    /// Whether it is paused.
    type Orders = bool;

    fn orders_mut(&mut self) -> &mut bool {
        &mut self.paused
    }

    fn is_paused(&self) -> bool {
        self.paused
    }

    fn is_cancelled(&self) -> bool {
        self.cancelled
    }

    fn has_failed(&self) -> bool {
        false
    }

    fn has_ended(&self) -> bool {
        self.ended
    }

    fn pause(&mut self, _: String) {
        self.paused = true;
    }

    fn cancel(&mut self) {
        self.cancelled = true;
    }

    fn end(&mut self, _: SystemTime) {
        self.ended = true;
    }
}

impl JobRounds for Counter {
    type Target = ();
    type RoundState = ();
    type Status = String;
    type Inbox = ();

    async fn run_round(runner: &JobRunner<Self>, _: &mut (), _: ()) -> Result<(), Cause> {
        let Some(job) = runner.active() else { return Ok(()) };
        let count = |run: &mut CounterRun| {
            if !run.paused && !run.cancelled {
                run.count += 1;
            }
            run.ended = run.cancelled || run.count == *job.draft;
        };
        runner.update_run(job.id, count).await.map_err(|error| error.to_string())?;
        Ok(())
    }

    fn status_after_failure(_: &String, _: Option<i64>, cause: &str) -> String {
        cause.to_owned()
    }

    fn busy_message(active: &StoredJob<Self>) -> String {
        format!("Counter {} is active.", active.id)
    }
}

/// A runner on the SQLite store in a folder, with the task that runs its rounds.
struct Instance {
    runner: Arc<JobRunner<Counter>>,
    task: JoinSet<()>,
}

impl Instance {
    async fn load(folder: &TempDir, target: Result<(), Cause>) -> Self {
        let store = Store::open(&folder.path().join("data")).unwrap();
        let runner = Arc::new(JobRunner::load(&store, "c").await.unwrap());
        let mut task = JoinSet::new();
        task.spawn(runner.clone().keep_running(move || target.clone()));
        Self { runner, task }
    }

    async fn add(&self, limit: u32) -> i64 {
        self.runner.add_draft((), limit).await.unwrap().id
    }

    async fn start(&self, id: i64) -> Result<JobState, String> {
        let started = self.runner.start_checked(id, false, |_| async { Ok(()) }).await;
        started.map(|job| job.state()).map_err(|error| error.to_string())
    }

    async fn crash(mut self) {
        self.task.shutdown().await;
        // A write that was under way ends on its own thread, and holds the store until then.
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

fn count(job: &StoredJob<Counter>) -> u32 {
    job.run.as_ref().unwrap().count
}

#[tokio::test]
async fn a_job_runs_to_its_end_and_only_once() {
    let folder = TempDir::new().unwrap();
    let instance = Instance::load(&folder, Ok(())).await;
    let id = instance.add(5).await;
    instance.start(id).await.unwrap();
    let job = instance.runner.wait_for_end(id).await.unwrap();
    assert_eq!((job.state(), count(&job)), (JobState::Done, 5));
    assert_eq!(instance.runner.headings().await.unwrap(), [(id, (), JobState::Done)]);
    assert_eq!(instance.start(id).await, Err(format!("Counter {id} is done, and only a draft can be run.")));
    assert_eq!(instance.runner.cancel(id).await.unwrap().state(), JobState::Done);
}

#[tokio::test]
async fn a_paused_job_stands_still_and_keeps_others_from_starting() {
    let folder = TempDir::new().unwrap();
    let instance = Instance::load(&folder, Ok(())).await;
    let id = instance.add(1000).await;
    instance.start(id).await.unwrap();
    let paused = instance.runner.order(id, |paused| *paused = true).await.unwrap();
    assert_eq!(paused.state(), JobState::Paused);

    let other = instance.add(1).await;
    assert_eq!(instance.start(other).await, Err(format!("Counter {id} is active.")));
    assert_eq!(instance.runner.job(id).await.unwrap().run, paused.run);
    let resumed = instance.runner.order(id, |paused| *paused = false).await.unwrap();
    assert!(count(&resumed) > count(&paused));
}

#[tokio::test]
async fn a_cancel_ends_a_draft_or_a_running_job() {
    let folder = TempDir::new().unwrap();
    let instance = Instance::load(&folder, Ok(())).await;
    let running = instance.add(1000).await;
    let draft = instance.add(1000).await;
    instance.start(running).await.unwrap();
    assert_eq!(instance.runner.cancel(draft).await.unwrap().state(), JobState::Cancelled);
    assert_eq!(instance.runner.active().unwrap().id, running);
    assert_eq!(instance.runner.cancel(running).await.unwrap().state(), JobState::Cancelled);
    assert!(instance.runner.active().is_none());
    let refusal = instance.runner.order(running, |paused| *paused = true).await.unwrap_err();
    assert_eq!(refusal.to_string(), format!("Counter {running} is cancelled, not running or paused."));
}

#[tokio::test]
async fn only_a_draft_is_discarded() {
    let folder = TempDir::new().unwrap();
    let instance = Instance::load(&folder, Ok(())).await;
    let running = instance.add(1000).await;
    let draft = instance.add(1000).await;
    instance.runner.discard(draft).await.unwrap();
    assert_eq!(instance.start(draft).await, Err(format!("There is no counter {draft}. Only the latest are kept.")));

    instance.start(running).await.unwrap();
    let refusal = instance.runner.discard(running).await.unwrap_err();
    assert_eq!(refusal.to_string(), format!("Counter {running} is running, and only a draft can be discarded."));
    assert_eq!(instance.runner.headings().await.unwrap(), [(running, (), JobState::Running)]);
}

#[tokio::test]
async fn a_discard_loses_to_a_start_that_is_being_checked() {
    let folder = TempDir::new().unwrap();
    let instance = Instance::load(&folder, Ok(())).await;
    let id = instance.add(1000).await;
    let (checking, is_checking) = tokio::sync::oneshot::channel();
    let start = instance.runner.start_checked(id, false, |_| async move {
        checking.send(()).unwrap();
        tokio::time::sleep(Duration::from_millis(50)).await;
        Ok(())
    });
    let discard = async {
        is_checking.await.unwrap();
        instance.runner.discard(id).await
    };
    let (started, discarded) = tokio::join!(start, discard);
    assert_eq!((started.unwrap().state(), discarded.is_err()), (JobState::Running, true));
}

#[tokio::test]
async fn a_job_goes_on_from_its_stored_progress_after_a_crash() {
    let folder = TempDir::new().unwrap();
    let first = Instance::load(&folder, Ok(())).await;
    let id = first.add(8).await;
    assert_eq!(first.start(id).await, Ok(JobState::Running));
    first.crash().await;

    let cut_off = Instance::load(&folder, Err("No connection.".into())).await;
    cut_off.runner.wait_for_round().await;
    assert_eq!(**cut_off.runner.status.load(), "No connection.");
    assert!((1..8).contains(&count(&cut_off.runner.active().unwrap())));
    cut_off.crash().await;

    let last = Instance::load(&folder, Ok(())).await;
    let job = last.runner.wait_for_end(id).await.unwrap();
    assert_eq!((job.state(), count(&job)), (JobState::Done, 8));
}
