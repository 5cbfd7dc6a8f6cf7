//! The commands that set and remove a pin. They change nothing in Kafka, so a read-only cluster allows them.

use cmak_model::{Feature, MAX_PINS, Pin, Pins};

use crate::access::{Command, Permit, Spec, Target, WholeCluster};
use crate::app::{App, Error};

/// Does nothing to what is pinned already.
pub struct AddPin {
    pub cluster: String,
    pub pin: Pin,
}

pub struct RemovePin {
    pub cluster: String,
    pub pin: Pin,
}

impl Command for AddPin {
    type Output = ();
    type Scope = WholeCluster;
    const SPEC: Spec = Spec::new("pin.add", Feature::ReassignPartitions).allowed_when_read_only();

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(&self.cluster, self.pin.to_string())
    }

    async fn run(&self, app: &App, _: &Permit) -> Result<(), Error> {
        let handle = app.enabled_cluster(&self.cluster)?;
        let snapshot = handle.snapshot();
        let topic = handle.require(&snapshot.metadata)?.topics.get(self.pin.topic.as_str());
        if topic.is_none_or(|topic| self.pin.partition.is_some_and(|id| topic.partition(id).is_none())) {
            let what = if self.pin.partition.is_some() { "partition" } else { "topic" };
            return Err(Error::NotFound(format!("There is no {what} {}.", self.pin)));
        }
        let add = |pins: &mut Pins| {
            let has_room = pins.0.len() < MAX_PINS || pins.0.contains(&self.pin);
            pins.0.extend(has_room.then(|| self.pin.clone()));
            has_room
        };
        if app.store.amend_pins(&self.cluster, add).await? {
            Ok(())
        } else {
            Err(Error::Conflict(format!("A cluster can have {MAX_PINS} pins. Pin whole topics, or remove some.")))
        }
    }
}

impl Command for RemovePin {
    type Output = ();
    type Scope = WholeCluster;
    const SPEC: Spec = AddPin::SPEC.named("pin.remove");

    fn target(&self) -> Target<'_, Self::Scope> {
        Target::new(&self.cluster, self.pin.to_string())
    }

    async fn run(&self, app: &App, _: &Permit) -> Result<(), Error> {
        app.cluster(&self.cluster)?;
        let was_set = app.store.amend_pins(&self.cluster, |pins| pins.0.remove(&self.pin)).await?;
        if was_set { Ok(()) } else { Err(Error::NotFound(format!("There is no pin on {}.", self.pin))) }
    }
}
