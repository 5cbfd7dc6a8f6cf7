//! Accepted findings. Each cluster has one document of them.
//!
//! With a shared state, each instance has its own copy of all, for a start while ZooKeeper is down.

use std::collections::BTreeMap;

use cmak_model::Acceptances;

use crate::backend::Change;
use crate::error::Error;
use crate::keys::{CLUSTERS, in_cluster};
use crate::store::Store;

const REMEMBERED: &str = "remembered-acceptances";

/// The address of the shared state, and what each of its clusters had.
type Remembered = (String, BTreeMap<String, Acceptances>);

impl Store {
    pub async fn acceptances(&self, cluster: &str) -> Result<Acceptances, Error> {
        self.backend.load(&key(cluster)).await
    }

    /// Of every cluster that has any state. One that cannot be read hides no other.
    pub async fn all_acceptances(&self) -> Result<BTreeMap<String, Result<Acceptances, Error>>, Error> {
        let mut all = BTreeMap::new();
        for cluster in self.backend.list(CLUSTERS).await? {
            match self.acceptances(&cluster).await {
                Err(error) if !error.is_bad_document() && !error.is_denied() => return Err(error),
                read => all.insert(cluster, read),
            };
        }
        Ok(all)
    }

    /// If another instance's write comes between, `change` is called again on the result of that.
    pub async fn amend_acceptances<R>(
        &self,
        cluster: &str,
        change: impl Fn(&mut Acceptances) -> R,
    ) -> Result<R, Error> {
        self.backend.amend(&key(cluster), change).await
    }

    /// The shared acceptances as this instance last saw them.
    pub async fn remembered_acceptances(&self) -> Result<BTreeMap<String, Acceptances>, Error> {
        let (source, all): Remembered = self.local().load(REMEMBERED).await?;
        Ok(if source == self.shared_address() { all } else { BTreeMap::new() })
    }

    pub async fn remember_acceptances(&self, all: BTreeMap<String, Acceptances>) -> Result<(), Error> {
        let remembered: Remembered = (self.shared_address(), all);
        self.local().put(REMEMBERED, serde_json::to_string(&remembered)?).await
    }
}

/// The change that replaces a cluster's acceptances.
pub fn import_change(cluster: &str, acceptances: &Acceptances) -> Result<Change, Error> {
    if acceptances.is_empty() {
        return Ok(Change::Delete(key(cluster)));
    }
    Ok(Change::Put(key(cluster), serde_json::to_string(acceptances)?))
}

fn key(cluster: &str) -> String {
    in_cluster(cluster, "acceptances")
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use cmak_model::{Acceptance, SeverityLevel};

    use super::*;

    fn acceptance(subjects: &[&str]) -> Acceptance {
        let created = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000);
        Acceptance {
            kind: "single-replica".to_owned(),
            subjects: subjects.iter().map(|&key| (key.to_owned(), SeverityLevel::Warning)).collect(),
            reason: "It is a cache.".to_owned(),
            author: Some("ann".to_owned()),
            created,
            expires: Some(created + Duration::from_secs(60)),
        }
    }

    #[tokio::test]
    async fn acceptances_are_read_back_exported_and_withdrawn() {
        let store = Store::in_memory().unwrap();
        let new = acceptance(&["topic:a", "topic:b"]);
        store.amend_acceptances("prod", |all| all.add(new.clone())).await.unwrap().unwrap();
        let stored = store.acceptances("prod").await.unwrap();
        assert_eq!(Vec::from_iter(stored.in_force(new.created)), [&new]);
        assert_eq!(stored.in_force(new.expires.unwrap()).count(), 0);
        assert_eq!(store.all_acceptances().await.unwrap().remove("prod").unwrap().unwrap(), stored);

        let copy = Store::in_memory().unwrap();
        copy.import(store.export().await.unwrap().0, false).await.unwrap();
        assert_eq!(copy.acceptances("prod").await.unwrap(), stored);

        store.amend_acceptances("prod", |all| all.withdraw("single-replica", Some("topic:a"))).await.unwrap();
        let left = store.acceptances("prod").await.unwrap();
        assert_eq!(Vec::from_iter(left.in_force(new.created)), [&acceptance(&["topic:b"])]);
    }
}
