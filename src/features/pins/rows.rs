//! A pin in a list.

use cmak_model::{Pin, Pins, Role};

use crate::access::{Access, Need};
use crate::app::Error;
use crate::web::column::columns;
use crate::web::list::Row;

/// Pins name topics, so like plans they are for those who see the whole cluster.
pub async fn read_pins(app: &Access, cluster: &str) -> Result<Pins, Error> {
    app.enabled_cluster(cluster)?;
    app.require(Need::Role(Role::Viewer, cluster))?;
    Ok(app.unfiltered().store.pins(cluster).await?)
}

columns!(PinColumn, Pin, TOPIC = text("topic", "Topic", |pin| pin.topic.as_str().into()));

impl Row for Pin {
    fn identity(&self) -> String {
        format!("{}/{:?}", self.topic, self.partition)
    }

    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.topic)
    }
}
