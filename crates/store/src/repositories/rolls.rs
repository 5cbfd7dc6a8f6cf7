//! A cluster's present or last rolling restart. An export leaves it out, since it belongs to a process that runs elsewhere.

use cmak_model::Roll;

use crate::error::Error;
use crate::keys::in_cluster;
use crate::store::Store;

impl Store {
    pub async fn roll(&self, cluster: &str) -> Result<Option<Roll>, Error> {
        self.backend.load(&key(cluster)).await
    }

    /// If another instance's write comes between, `change` is called again on the result of that.
    pub async fn amend_roll<R>(&self, cluster: &str, change: impl Fn(&mut Option<Roll>) -> R) -> Result<R, Error> {
        self.backend.amend(&key(cluster), change).await
    }
}

fn key(cluster: &str) -> String {
    in_cluster(cluster, "roll")
}
