//! The commands that start and change the record of a rolling restart. None of them restarts anything.

use std::time::SystemTime;

use cmak_engine::cluster::PollTrigger;
use cmak_model::{Capability, PollSource, Roll, RollChange};

use super::known::{read_roll, remember};
use crate::access::{Command, Permit, Spec, Target, WholeCluster, listed};
use crate::app::{App, Error};
use crate::features::leaders::commands::{DemoteBroker, read_demoted_brokers};

pub const NO_ROLL: &str = "There has been no rolling restart.";
const MAX_TROUBLE_CHARS: usize = 2000;

pub struct StartRoll {
    pub cluster: String,
}

pub struct ChangeRoll {
    pub cluster: String,
    pub change: RollChange,
}

impl Command for StartRoll {
    type Output = Roll;
    type Scope = WholeCluster;
    const SPEC: Spec = DemoteBroker::SPEC.named("roll.start");

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(&self.cluster, String::new())
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<Roll, Error> {
        if let Some(refusal) = read_roll(app, &self.cluster).await?.and_then(|roll| roll.lock_refusal()) {
            return Err(Error::Conflict(refusal));
        }
        permit.cluster()?.poll(PollSource::Metadata, PollTrigger::Nudged).await;
        let handle = app.enabled_cluster(&self.cluster)?;
        let snapshot = handle.snapshot();
        let metadata = handle.require(&snapshot.metadata)?;
        if let Some(why) = snapshot.lacks(Capability::Reassign) {
            return Err(Error::Unsupported(why));
        }
        if let Some(down) = metadata.brokers.values().find(|broker| !broker.live && broker.load.replicas > 0) {
            return Err(Error::Conflict(format!("Broker {} is down. Start it or drain it first.", down.id)));
        }
        if let Some(id) = read_demoted_brokers(app, &self.cluster).await?.keys().next() {
            return Err(Error::Conflict(format!("Broker {id} is demoted. Restore it first.")));
        }
        if let Some(plan) = app.runner(&self.cluster)?.active() {
            return Err(Error::Conflict(format!("Plan {} has not ended. Wait for it, or cancel it.", plan.id)));
        }
        let brokers: Vec<_> = metadata.live_brokers().map(|(id, _)| id).collect();
        let author = permit.access().caller.user.as_ref().map(|user| user.name.clone());
        let start = |last: &mut Option<Roll>| {
            let roll = Roll::start(last.as_ref(), &brokers, author.clone(), SystemTime::now())?;
            Ok(last.insert(roll).clone())
        };
        let roll = app.store.amend_roll(&self.cluster, start).await?.map_err(Error::Conflict)?;
        remember(app, &self.cluster, Some(&roll));
        Ok(roll)
    }
}

impl Command for ChangeRoll {
    type Output = Roll;
    type Scope = WholeCluster;
    const SPEC: Spec = DemoteBroker::SPEC.named("roll.change").allowed_when_read_only();

    fn target(&self) -> Target<'_, Self::Scope> {
        let change = match &self.change {
            RollChange::Progress { brokers, .. } => {
                listed(brokers.iter().take(100).map(|(id, stage)| format!("broker {id} {}", stage.label())))
            }
            RollChange::Stop { .. } => "stop".to_owned(),
            RollChange::Resume => "resume".to_owned(),
            RollChange::Cancel => "cancel".to_owned(),
        };
        Target::new(&self.cluster, change)
    }

    async fn run(&self, app: &App, _: &Permit) -> Result<Roll, Error> {
        app.cluster(&self.cluster)?;
        if matches!(&self.change, RollChange::Stop { trouble, .. } if trouble.chars().count() > MAX_TROUBLE_CHARS) {
            return Err(Error::Invalid(format!("The trouble can have {MAX_TROUBLE_CHARS} characters.")));
        }
        let apply = |roll: &mut Option<Roll>| {
            let roll = roll.as_mut().ok_or_else(|| Error::NotFound(NO_ROLL.to_owned()))?;
            roll.apply(&self.change, SystemTime::now()).map_err(Error::Conflict)?;
            Ok::<_, Error>(roll.clone())
        };
        let roll = app.store.amend_roll(&self.cluster, apply).await??;
        remember(app, &self.cluster, Some(&roll));
        Ok(roll)
    }
}
