//! Remedies for groups.

use super::{FixAction, Remedies, Remedy};
use crate::{Finding, FindingDetail, FindingKind, OffsetStorage, RetentionRisk};

impl Remedies<'_> {
    pub(super) fn for_group(&self, finding: &Finding, store: OffsetStorage, id: &str) -> Option<Remedy> {
        let group = self.snapshot.offsets.get()?.group(store, id)?;
        // Kafka refuses to change the offsets of a group that has members.
        let is_idle = group.report.members.as_ref().is_ok_and(Vec::is_empty);
        let reset =
            |advice: &str| Remedy { advice: advice.to_owned(), fix: is_idle.then_some(FixAction::ResetOffsets) };
        Some(match (finding.kind, &finding.detail) {
            (_, FindingDetail::Retention { risk: RetentionRisk::Soon, topic, .. }) => Remedy::fix(
                FixAction::RaiseRetention(topic.clone()),
                "Raise the topic's retention now, and then start its consumers or add more.",
            ),
            (FindingKind::GroupOvertaken, _) => reset(
                "The deleted records are lost to it. To choose where it goes on, reset its offsets while no consumer runs.",
            ),
            (FindingKind::GroupStalled, _) => reset(
                "Read its consumers' logs, and restart them. To skip a record that they fail on, stop them and reset the \
                 offset.",
            ),
            (FindingKind::GroupStopped, _) => {
                reset("Start its consumers. To skip what is waiting, reset its offsets while none of them runs.")
            }
            (FindingKind::GroupFallingBehind, _) => {
                Remedy::advice("Add consumers, up to one for each partition, or find out what slows them.")
            }
            (FindingKind::GroupAbandoned, _) => {
                Remedy::fix(FixAction::DeleteGroup, "Ask its owner whether it will run again, and delete it if not.")
            }
            _ => return None,
        })
    }
}
