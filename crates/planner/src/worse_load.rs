//! Warns of a plan that makes the load less even than it is.

use cmak_model::{LoadKind, NOTABLE_RATE, busiest_broker};

use crate::normalized_input::NormalizedInput;
use crate::{BrokerChange, PlanWarning, PlannedLoad, ReassignmentPlan};

/// The busiest broker must end up with more than this many times its share.
const UNEVEN: f64 = 1.05;
/// It must also be this much of a share further over than the busiest is now.
const WORSE_BY: f64 = 0.05;

pub fn warn(input: &NormalizedInput, plan: &mut ReassignmentPlan) {
    // Before and after are compared on the same brokers: those that stay, and can take that kind of load.
    let busiest = |kind: LoadKind, load: fn(&BrokerChange) -> PlannedLoad| {
        let with_load = |broker: &BrokerChange| {
            let target = input.brokers[input.index_of(broker.id)?];
            let takes_load = !(target.fixed || target.demoted && kind == LoadKind::BytesOut);
            takes_load
                .then(|| (broker.id, target.capacity, load(broker).of(kind).saturating_add(broker.outside.of(kind))))
        };
        busiest_broker(&plan.brokers.iter().filter_map(with_load).collect::<Vec<_>>(), kind)
    };
    let is_notable = |kind| busiest(kind, |broker| broker.after).is_some_and(|share| share.load >= NOTABLE_RATE);
    if !LoadKind::TRAFFIC.into_iter().any(is_notable) {
        return;
    }
    let warning = |load| {
        let (before, after) = busiest(load, |broker| broker.before).zip(busiest(load, |broker| broker.after))?;
        let is_worse = after.of_share > UNEVEN.max(before.of_share + WORSE_BY);
        is_worse.then(|| PlanWarning::WorseLoad {
            load,
            broker: after.broker,
            before: before.percent(),
            after: after.percent(),
        })
    };
    let warnings = LoadKind::ALL.map(warning);
    plan.warnings.extend(warnings.into_iter().flatten());
}
