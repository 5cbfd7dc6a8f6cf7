//! The operator's orders: start, change, cancel and discard. Each is stored, and then waits a while for a round to act on it.

use std::sync::Arc;
use std::time::SystemTime;

use cmak_store as store;
use tokio::time::{sleep, timeout};

use super::storage::Writer;
use super::{JobRounds, JobRunner, MAX_WAIT, POLL_PAUSE};
use crate::jobs::job::{JobError, JobKind, JobRun, StoredJob};

/// How often an order is tried when other instances' writes come between.
const MAX_ATTEMPTS: usize = 20;

type Orders<K> = <<K as JobKind>::Run as JobRun>::Orders;

impl<K: JobRounds> JobRunner<K> {
    /// Starts a draft if `check` accepts it. The run is stored before any round acts on it.
    pub(crate) async fn start_checked<Check: Future<Output = Result<(), K::Error>>>(
        &self,
        id: i64,
        orders: Orders<K>,
        check: impl FnOnce(Arc<K::Draft>) -> Check,
    ) -> Result<Arc<StoredJob<K>>, K::Error> {
        self.refresh().await?;
        // A script that saw Kafka finish the last job's work may be ahead of the round that ends that job.
        if self.active().is_some() {
            self.wait_for_round().await;
        }
        let save_guard = self.save_lock.lock().await;
        let (job, _) = self.read(id).await?;
        self.check_can_start(&job).await?;
        check(job.draft.clone()).await?;
        self.save_new_run(&job, orders).await?;
        drop(save_guard);
        self.wait_for_round().await;
        self.job(id).await
    }

    async fn check_can_start(&self, job: &StoredJob<K>) -> Result<(), JobError> {
        self.refresh_active().await?;
        if job.run.is_some() {
            return Err(job.wrong_state("and only a draft can be run"));
        }
        match self.active() {
            Some(active) => Err(JobError::State(K::busy_message(&active))),
            None => Ok(()),
        }
    }

    async fn save_new_run(&self, job: &Arc<StoredJob<K>>, orders: Orders<K>) -> Result<(), JobError> {
        let mut attempt = 1;
        loop {
            let run = K::new_run(&job.draft, orders, SystemTime::now());
            match self.save(job, None, run, Writer::Operator).await {
                Err(error) if error.is_conflict() && attempt < MAX_ATTEMPTS => {}
                outcome => return outcome.map(drop),
            }
            // The other instance may have started this job, or another.
            let (latest, _) = self.read(job.id).await?;
            self.check_can_start(&latest).await?;
            attempt += 1;
        }
    }

    /// Deletes a draft. A job that has been started is kept, also if another instance starts it meanwhile.
    pub async fn discard(&self, id: i64) -> Result<(), K::Error> {
        let _save_guard = self.save_lock.lock().await;
        if self.jobs().delete_draft(id).await? {
            return Ok(());
        }
        let (job, _) = self.read(id).await?;
        Err(job.wrong_state("and only a draft can be discarded").into())
    }

    /// Changes an active job's orders.
    pub async fn order(&self, id: i64, change: impl FnOnce(&mut Orders<K>)) -> Result<Arc<StoredJob<K>>, K::Error> {
        let mut change = Some(change);
        let mut first_attempt = None;
        self.store_order(id, |job| {
            let mut run = job.active_run()?;
            let orders = run.orders_mut();
            let current = *orders;
            if let Some(change) = change.take() {
                change(orders);
                first_attempt = Some((current, *orders));
            }
            // `change` runs only once. A later attempt may reuse its result only if the orders are still the same.
            match first_attempt {
                Some((before, after)) if before == current => *orders = after,
                _ => return Err(store::Error::Conflict.into()),
            }
            Ok(run)
        })
        .await?;
        self.wait_for_round().await;
        self.job(id).await
    }

    /// A draft ends at once, and a job that has ended stays as it is.
    pub async fn cancel(&self, id: i64) -> Result<Arc<StoredJob<K>>, K::Error> {
        self.store_order(id, |job| {
            let Some(mut run) = job.run.clone() else {
                let now = SystemTime::now();
                let mut run = K::new_run(&job.draft, Default::default(), now);
                run.cancel();
                run.end(now);
                return Ok(run);
            };
            if !run.has_ended() {
                run.cancel();
            }
            Ok(run)
        })
        .await?;
        self.wait_for_end(id).await
    }

    /// Returns the job once it has ended, or as it is after [`MAX_WAIT`]. The rounds go on with it either way.
    pub(crate) async fn wait_for_end(&self, id: i64) -> Result<Arc<StoredJob<K>>, K::Error> {
        let ended = async {
            while self.active().is_some_and(|job| job.id == id) {
                self.wait_for_round().await;
                sleep(POLL_PAUSE).await;
            }
        };
        let _ = timeout(MAX_WAIT, ended).await;
        self.job(id).await
    }

    /// Stores the run that `changed_run` makes of a job. It is called again if another instance's write comes between.
    pub(crate) async fn store_order(
        &self,
        id: i64,
        mut changed_run: impl FnMut(&StoredJob<K>) -> Result<K::Run, JobError>,
    ) -> Result<(), JobError> {
        let _save_guard = self.save_lock.lock().await;
        self.refresh_active().await?;
        for _ in 0..MAX_ATTEMPTS {
            let (job, run_json) = self.read(id).await?;
            let run = changed_run(&job)?;
            match self.save(&job, run_json, run, Writer::Operator).await {
                Err(error) if error.is_conflict() => {}
                outcome => return outcome.map(drop),
            }
        }
        Err(store::Error::Conflict.into())
    }
}
