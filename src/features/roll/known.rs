//! Each cluster's rolling restart as it was last read, for the overview, which reads only memory.

use std::collections::HashMap;

use cmak_model::Roll;
use parking_lot::Mutex;

use crate::app::{App, Error, Hooks};

inventory::submit!(Hooks {
    state_loaded: |app| {
        Box::pin(async move {
            for cluster in app.clusters() {
                // The roll's own page shows why it cannot be read.
                let _ = read_roll(app, cluster.name()).await;
            }
            Ok(())
        })
    },
    cluster_removed: |app, cluster| remember(app, cluster, None),
    stopping: |_| {},
});

#[derive(Default)]
struct KnownRolls(Mutex<HashMap<String, Roll>>);

pub async fn read_roll(app: &App, cluster: &str) -> Result<Option<Roll>, Error> {
    let roll = app.store.roll(cluster).await?;
    remember(app, cluster, roll.as_ref());
    Ok(roll)
}

pub fn remember(app: &App, cluster: &str, roll: Option<&Roll>) {
    let known = app.state::<KnownRolls>();
    let mut known = known.0.lock();
    known.remove(cluster);
    known.extend(roll.filter(|roll| roll.is_active()).map(|roll| (cluster.to_owned(), roll.clone())));
}

pub fn active_roll(app: &App, cluster: &str) -> Option<Roll> {
    app.state::<KnownRolls>().0.lock().get(cluster).cloned()
}
