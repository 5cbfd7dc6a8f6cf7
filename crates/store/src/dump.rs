//! The file that `cmak export` writes: the state as one JSON document.

use std::collections::BTreeMap;

use cmak_model::{Acceptances, BrokerId, ClusterConfig, MAX_PINS, OffsetChange, Pins};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::cluster_settings::{ClusterSettings, PreservedCmakFields};
use crate::repositories::alerts::SilenceJsonById;
use crate::repositories::demotions::DemotionDump;
use crate::repositories::elections::ScheduleDump;
use crate::repositories::jobs::JobDump;
use crate::repositories::offset_changes::OffsetChangeDump;
use crate::repositories::plans::{ThrottleLedgers, remove_empty_ledgers};

const FORMAT: u32 = 1;
/// Far below the largest id, so that ids can be moved up.
const MAX_ID: i64 = 1 << 40;

/// JSON that the store does not look into stays text, so that it arrives as it left.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct StateDump {
    cmak_state: u32,
    pub clusters: BTreeMap<String, ClusterDump>,
    pub tokens: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub silences: SilenceJsonById,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct ClusterDump {
    /// `None` for a cluster that is declared in the config file.
    pub(crate) settings: Option<ClusterSettings>,
    pub(crate) cmak_fields: PreservedCmakFields,
    pub(crate) schedule: Option<ScheduleDump>,
    pub(crate) demotions: BTreeMap<BrokerId, DemotionDump>,
    pub(crate) plans: Vec<JobDump>,
    pub(crate) throttles: ThrottleLedgers,
    pub(crate) saved_assignments: BTreeMap<String, String>,
    pub(crate) offset_changes: Vec<OffsetChangeDump>,
    #[serde(skip_serializing_if = "Acceptances::is_empty")]
    pub(crate) acceptances: Acceptances,
    #[serde(skip_serializing_if = "Pins::is_empty")]
    pub(crate) pins: Pins,
}

impl StateDump {
    pub(crate) fn new(
        clusters: BTreeMap<String, ClusterDump>,
        tokens: BTreeMap<String, String>,
        silences: SilenceJsonById,
    ) -> Self {
        Self { cmak_state: FORMAT, clusters, tokens, silences }
    }

    /// The error quotes nothing of the file, which holds passwords. `serde_json` bounds the depth, at 128.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Header {
            cmak_state: u32,
        }

        let json = cmak_model::decode_text(bytes).map_err(|error| format!("it is {error}"))?;
        let wrong = |error: serde_json::Error| {
            if error.is_eof() {
                "it is empty or cut short".to_owned()
            } else {
                format!("it is not what cmak export writes, at line {} column {}", error.line(), error.column())
            }
        };
        let format = serde_json::from_str::<Header>(&json).map_err(wrong)?.cmak_state;
        if format != FORMAT {
            return Err(format!("it has format {format}, and this cmak reads format {FORMAT}"));
        }
        let mut dump: Self = serde_json::from_str(&json).map_err(wrong)?;
        for (name, cluster) in &mut dump.clusters {
            cluster.check(name).map_err(|problem| format!("the cluster {name:?}: {problem}"))?;
            remove_empty_ledgers(&mut cluster.throttles);
        }
        Ok(dump)
    }
}

impl ClusterDump {
    pub fn active_plan(&self) -> Option<i64> {
        self.plans.iter().find(|plan| plan.is_active()).map(|plan| plan.id)
    }

    pub(crate) fn config(&self, name: &str) -> Option<ClusterConfig> {
        self.settings.clone()?.into_config(name).ok()
    }

    /// Whether replacing this with `other` would drop an active plan, or throttles that are still to be restored.
    pub(crate) fn would_lose_work_to(&self, other: &Self) -> bool {
        let has_work = self.active_plan().is_some() || !self.throttles.is_empty();
        has_work && (self.plans != other.plans || self.throttles != other.throttles)
    }

    pub(crate) fn plan_ids(&mut self) -> Vec<&mut i64> {
        self.plans.iter_mut().map(|plan| &mut plan.id).collect()
    }

    pub(crate) fn offset_change_ids(&mut self) -> Vec<&mut i64> {
        self.offset_changes.iter_mut().map(|change| &mut change.id).collect()
    }

    fn check(&self, name: &str) -> Result<(), String> {
        let config = self.settings.clone().map(|settings| settings.into_config(name)).transpose()?;
        let has_address = |config: ClusterConfig| config.zk_hosts.is_some() || !config.bootstrap_servers.is_empty();
        let is_array = |json: &str| serde_json::from_str::<Vec<IgnoredAny>>(json).is_ok();
        let is_change = |dump: &OffsetChangeDump| serde_json::from_str::<OffsetChange>(&dump.change).is_ok();
        let checks = [
            ("its name", (1..=250).contains(&name.len())),
            ("its address", config.is_none_or(has_address)),
            ("its schedule", self.schedule.as_ref().is_none_or(|schedule| schedule.minutes > 0)),
            ("a plan", self.plans.iter().all(is_whole) && are_valid_ids(self.plans.iter().map(|plan| plan.id))),
            ("its number of active plans", self.plans.iter().filter(|plan| plan.is_active()).count() < 2),
            ("a demotion", self.demotions.values().all(|demotion| is_array(&demotion.orders))),
            ("a throttle", self.throttles.values().all(|ledger| is_json(ledger))),
            ("the id of an offset change", are_valid_ids(self.offset_changes.iter().map(|change| change.id))),
            ("an offset change", self.offset_changes.iter().all(is_change)),
            ("its number of accepted findings", self.acceptances.is_within_limits()),
            ("its number of pins", self.pins.0.len() <= MAX_PINS),
        ];
        match checks.into_iter().find(|(_, passed)| !passed) {
            Some((part, _)) => Err(format!("{part} is wrong")),
            None => Ok(()),
        }
    }
}

fn is_whole(job: &JobDump) -> bool {
    job.state.is_some() == job.run.is_some()
        && is_json(&job.heading)
        && is_json(&job.draft)
        && job.run.as_deref().is_none_or(is_json)
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Whether they are in range and ascending.
fn are_valid_ids(mut ids: impl Iterator<Item = i64> + Clone) -> bool {
    ids.clone().is_sorted_by(|a, b| a < b) && ids.all(|id| (1..MAX_ID).contains(&id))
}
