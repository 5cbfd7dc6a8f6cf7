//! What is kept between two checks of a cluster for findings.

use std::sync::{Arc, Weak};
use std::time::SystemTime;

use arc_swap::ArcSwapOption;
use cmak_model::{Acceptances, CheckInput, CheckResult, Findings, FindingsCache, MirrorProgress};
use parking_lot::Mutex;

use super::scoped_view::ScopedView;

/// What one run of a cluster keeps for its findings.
#[derive(Default)]
pub(super) struct FindingsState {
    pub cache: Mutex<AcceptingCache>,
    pub progress: Mutex<MirrorProgress>,
    pub mirrors: ArcSwapOption<CheckResult>,
    /// The caches for callers who see only a part, by their view.
    pub limited: Mutex<Vec<(Weak<ScopedView>, AcceptingCache)>>,
}

/// A cache of findings in which the accepted ones are set apart.
#[derive(Default)]
pub(super) struct AcceptingCache {
    checks: FindingsCache,
    last: Option<AppliedAcceptances>,
}

struct AppliedAcceptances {
    checked: Arc<Findings>,
    acceptances: Arc<Acceptances>,
    /// It falls when one expires.
    in_force: usize,
    result: Arc<Findings>,
}

impl AcceptingCache {
    pub fn findings(&mut self, input: &CheckInput, acceptances: Arc<Acceptances>, now: SystemTime) -> Arc<Findings> {
        let checked = self.checks.findings(input);
        let in_force = acceptances.in_force(now).count();
        self.last.take_if(|last| {
            !Arc::ptr_eq(&last.checked, &checked)
                || !Arc::ptr_eq(&last.acceptances, &acceptances)
                || last.in_force != in_force
        });
        if in_force == 0 {
            return checked;
        }
        let applied = self.last.get_or_insert_with(|| {
            let result = Arc::new(checked.accepting(&acceptances, now));
            AppliedAcceptances { checked, acceptances, in_force, result }
        });
        applied.result.clone()
    }
}
