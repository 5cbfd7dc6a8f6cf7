//! Which brokers are demoted, for pages and replies that must not depend on the store.

use std::collections::BTreeSet;
use std::time::Duration;

use cmak_model::BrokerId;
use tokio::time::timeout;

use crate::app::App;
use crate::features::leaders::commands::read_demoted_brokers;

const MAX_WAIT: Duration = Duration::from_secs(1);

/// `None` while the store cannot be read.
pub async fn demoted_brokers(app: &App, cluster: &str) -> Option<BTreeSet<BrokerId>> {
    let demoted = timeout(MAX_WAIT, read_demoted_brokers(app, cluster)).await.ok()?.ok()?;
    Some(demoted.into_keys().collect())
}
