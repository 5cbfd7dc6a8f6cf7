//! Pinned topics and partitions. Each cluster has one document of them.

use cmak_model::Pins;

use crate::backend::Change;
use crate::error::Error;
use crate::keys::in_cluster;
use crate::store::Store;

impl Store {
    pub async fn pins(&self, cluster: &str) -> Result<Pins, Error> {
        self.backend.load(&key(cluster)).await
    }

    /// If another instance's write comes between, `change` is called again on the result of that.
    pub async fn amend_pins<R>(&self, cluster: &str, change: impl Fn(&mut Pins) -> R) -> Result<R, Error> {
        self.backend.amend(&key(cluster), change).await
    }
}

/// The change that replaces a cluster's pins.
pub fn import_change(cluster: &str, pins: &Pins) -> Result<Change, Error> {
    if pins.is_empty() {
        return Ok(Change::Delete(key(cluster)));
    }
    Ok(Change::Put(key(cluster), serde_json::to_string(pins)?))
}

fn key(cluster: &str) -> String {
    in_cluster(cluster, "pins")
}

#[cfg(test)]
mod tests {
    use cmak_model::Pin;

    use super::*;

    #[tokio::test]
    async fn pins_are_read_back_and_exported() {
        let store = Store::in_memory().unwrap();
        let pin = Pin { topic: "orders".to_owned(), partition: Some(2) };
        assert!(store.amend_pins("prod", |pins| pins.0.insert(pin.clone())).await.unwrap());
        let copy = Store::in_memory().unwrap();
        copy.import(store.export().await.unwrap().0, false).await.unwrap();
        assert_eq!(copy.pins("prod").await.unwrap(), Pins([pin].into()));
    }
}
