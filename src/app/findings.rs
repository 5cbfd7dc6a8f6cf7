//! Each cluster's findings, and the task that measures mirrors for one kind of them.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use cmak_model::{Cause, CheckInput, ConnectFlows, Feature, Findings, Snapshot};
use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use super::App;
use super::cluster_handle::ClusterHandle;
use super::findings_state::AcceptingCache;
use super::flow_view::FlowView;

/// How often it is checked whether mirrors are due to be measured.
const TICK: Duration = Duration::from_secs(1);
/// Mirrors are measured this many times within the limit for a stall, and at least once in [`MAX_INTERVAL`].
const MEASUREMENTS_PER_LIMIT: u32 = 5;
const MAX_INTERVAL: Duration = Duration::from_secs(60);
const MEASUREMENT_TIMEOUT: Duration = Duration::from_secs(30);

impl App {
    /// What is wrong with a cluster, as far as `handle` shows it. It asks Kafka nothing, and works out only the kinds
    /// whose sources have changed since the last call. Accepted findings are set apart, so nothing counts them.
    pub fn findings(&self, handle: &ClusterHandle) -> Arc<Findings> {
        let snapshot = handle.snapshot();
        let mirrors = handle.findings.mirrors.load_full();
        let input = CheckInput {
            config: &handle.config,
            snapshot: &snapshot,
            thresholds: &self.settings.findings,
            has_demoted_broker: self.store.had_demoted_broker(handle.name()),
            plan_is_active: self.runner(handle.name()).ok().map(|runner| runner.active().is_some()),
            mirrors: mirrors.as_ref(),
            shows_broker_config: self.allows(Feature::ReadBrokerConfig),
        };
        let acceptances = self.acceptances(handle.name());
        let now = SystemTime::now();
        let Some(view) = handle.view.as_ref().map(Arc::downgrade) else {
            return handle.findings.cache.lock().findings(&input, acceptances, now);
        };
        let mut caches = handle.findings.limited.lock();
        caches.retain(|(view, _)| view.strong_count() > 0);
        let index = caches.iter().position(|(cached, _)| cached.ptr_eq(&view)).unwrap_or_else(|| {
            caches.push((view, AcceptingCache::default()));
            caches.len() - 1
        });
        caches[index].1.findings(&input, acceptances, now)
    }

    /// Ends when the app is dropped.
    pub(super) async fn watch_mirrors(app: Weak<Self>) {
        let mut due = Instant::now();
        while let Some(app) = app.upgrade() {
            let clusters: Vec<_> = app.clusters().into_iter().filter(|handle| handle.config.enabled).collect();
            let limit = app.settings.findings.mirror_stalled_after;
            if Instant::now() >= due {
                app.store_connect_flows().await;
            } else {
                app.note_connect_flows().await;
            }
            let connect_flows = app.connect_flows.load_full();
            drop(app);
            // A cluster that has just been read for the first time need not wait for the next round.
            let is_new = |handle: &Arc<ClusterHandle>| {
                handle.findings.mirrors.load().is_none() && has_metadata(&handle.snapshot())
            };
            if Instant::now() >= due || clusters.iter().any(is_new) {
                // A panic is logged by its hook, and must not end the task.
                let _ = AssertUnwindSafe(check_mirrors(&clusters, &connect_flows, limit)).catch_unwind().await;
                due = Instant::now() + (limit / MEASUREMENTS_PER_LIMIT).min(MAX_INTERVAL);
            }
            drop(clusters);
            sleep(TICK).await;
        }
    }
}

/// A flow belongs to its target, or to its source if we do not have the target.
async fn check_mirrors(clusters: &[Arc<ClusterHandle>], connect_flows: &ConnectFlows, limit: Duration) {
    let owner = |view: &FlowView| view.flow.target.cluster.clone().or(view.flow.source.cluster.clone());
    let running = FlowView::among(clusters, connect_flows).into_iter().filter(|view| !view.flow.is_deleted);
    let measurements = running.map(|view| view.measured(clusters, MEASUREMENT_TIMEOUT));
    let mut flows = BTreeMap::<_, Vec<_>>::new();
    for view in join_all(measurements.collect::<Vec<_>>()).await {
        flows.entry(owner(&view)).or_default().push(view);
    }
    for handle in clusters {
        let snapshot = handle.snapshot();
        if !has_metadata(&snapshot) {
            continue;
        }
        let flows = flows.get(&Some(handle.name().to_owned())).into_iter().flatten();
        let result = handle.findings.progress.lock().judge(
            flows.map(|view| (&view.flow, view.lag.as_deref())),
            read_failure(&snapshot),
            limit,
            SystemTime::now(),
        );
        handle.findings.mirrors.store(Some(Arc::new(result)));
    }
}

fn has_metadata(snapshot: &Snapshot) -> bool {
    snapshot.metadata.data.is_some()
}

/// Why a flow into this cluster may have been missed.
fn read_failure(snapshot: &Snapshot) -> Option<Cause> {
    let failure = snapshot.metadata.freshness.failure.as_ref().or(snapshot.mirrors.freshness.failure.as_ref());
    failure.map(|failure| failure.cause.clone())
}
