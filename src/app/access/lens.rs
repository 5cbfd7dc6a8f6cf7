//! A cluster as it looks to someone who may see only some of its topics and groups.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use crate::model::{Offsets, Scope, Snapshot};

/// Users with the same grants share a lens, so only a very large set of roles comes near this.
const MAX_LENSES: usize = 256;

#[derive(Default)]
pub struct Views(Mutex<HashMap<(String, Scope), Arc<Lens>>>);

pub struct Lens {
    scope: Scope,
}

impl Views {
    pub(super) fn lens(&self, cluster: &str, scope: Scope) -> Arc<Lens> {
        let mut lenses = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if lenses.len() > MAX_LENSES {
            lenses.clear();
        }
        lenses.entry((cluster.to_owned(), scope.clone())).or_insert_with(|| Arc::new(Lens { scope })).clone()
    }
}

impl Lens {
    pub fn sees_topic(&self, name: &str) -> bool {
        self.scope.topics.matches(name)
    }

    pub fn sees_group(&self, id: &str) -> bool {
        self.scope.groups.matches(id)
    }

    pub fn snapshot(&self, whole: Arc<Snapshot>) -> Arc<Snapshot> {
        whole
    }

    pub fn offsets(&self, whole: Arc<Offsets>) -> Arc<Offsets> {
        whole
    }
}
