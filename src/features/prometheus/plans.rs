//! The families for the plan that is running or paused on each cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use cmak_engine::plans::{PlanProgress, RunnerStatus, StepStage, StoredPlan};
use strum::VariantArray;

use super::scrape::ScrapedCluster;
use super::text::{MetricsWriteResult, MetricsWriter, SampleWriter};
use crate::access::Access;

pub struct ClusterPlan {
    cluster: String,
    active: Option<ActivePlan>,
}

struct ActivePlan {
    plan: Arc<StoredPlan>,
    /// `None` until the plan has had a round.
    status: Option<Arc<RunnerStatus>>,
    /// `None` while it would be old or a guess.
    progress: Option<PlanProgress>,
}

/// A figure of a plan, where it is known.
type PlanGauge = fn(&ActivePlan) -> Option<f64>;

const FIGURES: [(&str, &str, PlanGauge); 9] = [
    ("cmak_plan_bytes", "How much the plan copies in all.", |active| Some(active.plan.heading.bytes? as f64)),
    ("cmak_plan_copied_bytes", "How much of that it has copied.", |active| Some(active.progress?.copied_bytes? as f64)),
    ("cmak_plan_progress_ratio", "How far it has come, from 0 to 1.", |active| {
        Some(active.progress?.percent as f64 / 100.0)
    }),
    ("cmak_plan_remaining_seconds", "The time that it has left, while nothing holds it back.", |active| {
        Some(active.progress?.time_left?.as_secs() as f64)
    }),
    ("cmak_plan_copy_bytes_per_second", "How fast it has copied in the last minute.", |active| {
        Some(active.status.as_ref()?.bytes_per_second? as f64)
    }),
    ("cmak_plan_throttle_bytes_per_second", "Its throttle for each broker, if it has one.", |active| {
        Some(active.plan.run.as_ref()?.orders.bytes_per_second? as f64)
    }),
    ("cmak_plan_blocked_steps", "How many steps wait because they cannot safely go on.", |active| {
        active.count(|status| status.holds.len())
    }),
    ("cmak_plan_stalled_steps", "How many moves have not gained on their source for two minutes.", |active| {
        active.count(|status| status.stalls.lasting)
    }),
    ("cmak_plan_errors", "How many errors keep it from going on.", |active| {
        Some(active.status.as_ref()?.troubles.len() as f64)
    }),
];

impl ClusterPlan {
    /// `None` if the caller may not see the cluster's plans, or it is unknown whether one is active.
    pub fn of(app: &Access, cluster: &ScrapedCluster) -> Option<Self> {
        if cluster.handle.is_limited() {
            return None;
        }
        let runner = app.runner(cluster.handle.name()).ok()?;
        let active = runner.active().map(|plan| ActivePlan::new(runner.activity(Some(&*plan)), plan));
        let is_known = active.is_some() || app.state_error().is_none();
        is_known.then(|| Self { cluster: cluster.handle.name().to_owned(), active })
    }
}

impl ActivePlan {
    fn new(status: Arc<RunnerStatus>, plan: Arc<StoredPlan>) -> Self {
        let status = (status.plan == Some(plan.id)).then_some(status);
        let progress = status.as_ref().filter(|status| status.troubles.is_empty()).map(|status| status.progress(&plan));
        Self { plan, status, progress }
    }

    /// A zero says that there is none, which a round that failed cannot.
    fn count(&self, of: fn(&RunnerStatus) -> usize) -> Option<f64> {
        let status = self.status.as_deref()?;
        let count = of(status);
        (count > 0 || status.troubles.is_empty()).then_some(count as f64)
    }
}

pub async fn write(text: &mut MetricsWriter, plans: &[ClusterPlan]) -> MetricsWriteResult {
    text.family("cmak_plan_active", "1 while a plan is running or paused.");
    for ClusterPlan { cluster, active } in plans {
        text.lines(&[("cluster", cluster.as_str())]).put(Some(u8::from(active.is_some())));
    }
    text.family("cmak_plan_state", "1 for the state that the active plan has now.");
    each_active(text, plans, |ActivePlan { plan, .. }, mut lines| {
        let state = if plan.is_cancelling() { "cancelling" } else { plan.state().label() };
        lines.with("state", state).put(Some(1));
    });
    text.family("cmak_plan_steps", "How many of its steps are in this stage.");
    each_active(text, plans, |active, mut lines| {
        for (stage, count) in steps_by_stage(&active.plan) {
            lines.with("stage", stage).put(Some(count));
        }
    });
    for (name, help, figure) in FIGURES {
        text.family(name, help);
        each_active(text, plans, |active, mut lines| lines.put(figure(active)));
    }
    text.flush().await
}

fn each_active(text: &mut MetricsWriter, plans: &[ClusterPlan], write: impl Fn(&ActivePlan, SampleWriter)) {
    for ClusterPlan { cluster, active } in plans {
        if let Some(active) = active {
            write(active, text.lines(&[("cluster", cluster.as_str()), ("plan", &active.plan.id.to_string())]));
        }
    }
}

/// Two stages may share a label.
fn steps_by_stage(plan: &StoredPlan) -> BTreeMap<&'static str, usize> {
    let mut counts = BTreeMap::new();
    if let Some(run) = &plan.run {
        for &stage in StepStage::VARIANTS {
            *counts.entry(stage.label()).or_default() += run.count(stage);
        }
    }
    counts
}
