//! Whether the brokers' disks have room for a plan.

use std::collections::BTreeMap;

use cmak_model::{BrokerId, LogDirs, readable_bytes};

use super::draft::PlanDraft;

/// A plan that leaves a disk fuller than this gets a warning.
const NEARLY_FULL_PERCENT: f64 = 90.0;

impl PlanDraft {
    /// A sentence for each disk that the plan could fill. A replica is dropped only once its copy is whole, and steps do
    /// not wait for room, so all that arrives must fit before anything leaves.
    pub(super) fn overfilled_disks(&self, dirs: &LogDirs) -> Vec<String> {
        let mut largest = BTreeMap::<BrokerId, u64>::new();
        for change in &self.plan.changes {
            for broker in change.adding() {
                let largest = largest.entry(broker).or_default();
                *largest = change.bytes.unwrap_or(0).max(*largest);
            }
        }
        let of_brokers = self.plan.brokers.iter().filter_map(|broker| {
            let free = dirs.disk_space(broker.id)?.usable;
            let most_free = dirs.brokers[&broker.id].iter().filter_map(|dir| dir.usable_bytes).max()?.unsigned_abs();
            let (id, arriving, largest) = (broker.id, broker.arriving.bytes, *largest.get(&broker.id)?);
            if arriving > free {
                Some(format!(
                    "Broker {id} would receive {}, and has {} free.",
                    readable_bytes(arriving),
                    readable_bytes(free)
                ))
            } else {
                let (size, free) = (readable_bytes(largest), readable_bytes(most_free));
                (largest > most_free).then(|| {
                    format!("Broker {id} would receive a replica of {size}, and no log dir has over {free} free.")
                })
            }
        });
        let mut into_dirs = BTreeMap::<_, u64>::new();
        for dir_move in &self.dir_moves {
            let arriving = into_dirs.entry((dir_move.broker, &dir_move.to)).or_default();
            *arriving = arriving.saturating_add(dir_move.bytes.unwrap_or(0));
        }
        let of_dirs = into_dirs.into_iter().filter_map(|((id, path), arriving)| {
            let free = dirs.brokers.get(&id)?.iter().find(|dir| dir.path == *path)?.usable_bytes?.unsigned_abs();
            let (size, free_size) = (readable_bytes(arriving), readable_bytes(free));
            (arriving > free)
                .then(|| format!("The log dir {path} of broker {id} would receive {size}, and has {free_size} free."))
        });
        of_brokers.chain(of_dirs).collect()
    }

    /// A sentence for each disk that the plan makes nearly full.
    pub(super) fn nearly_full_disks(&self) -> impl Iterator<Item = String> {
        self.plan.brokers.iter().filter(|broker| broker.arriving.bytes > 0).filter_map(|broker| {
            let percent = self.disks.get(&broker.id)?.used_percent_with(broker.arriving.bytes.into());
            (percent >= NEARLY_FULL_PERCENT).then(|| {
                format!(
                    "The disks of broker {} may be {percent:.0}% full on the way, and producers add to that.",
                    broker.id
                )
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use cmak_model::LogDir;

    use super::*;
    use crate::plans::fixtures::draft;

    #[test]
    fn what_arrives_must_fit_before_anything_leaves() {
        // Broker 2 gets two replicas of 100 bytes and loses two, so it ends as full as it began.
        let swap = draft("1:1:1 1:1:1 2:2:2 2:2:2", "2 2 1 1");
        let refusals = |free: &[i64]| {
            let dir = |&free| LogDir { total_bytes: Some(1000), usable_bytes: Some(free), ..LogDir::default() };
            swap.overfilled_disks(&LogDirs {
                brokers: [(2, free.iter().map(dir).collect())].into(),
                ..LogDirs::default()
            })
        };
        assert_eq!(refusals(&[200]), [""; 0]);
        assert_eq!(refusals(&[199]), ["Broker 2 would receive 200 B, and has 199 B free."]);
        assert_eq!(
            refusals(&[90, 90, 90]),
            ["Broker 2 would receive a replica of 100 B, and no log dir has over 90 B free."]
        );
    }
}
