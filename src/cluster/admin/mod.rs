//! What every operation stands on: the one place that chooses between a request to the brokers and a write to znodes.
//!
//! [`Vintage::route`](crate::model::Vintage::route) decides, so that pages and operations agree on what is possible.

mod configs;
mod keys;
mod placement;
mod topics;

use std::sync::Arc;

pub(super) use keys::topic_key_help;
pub(super) use placement::moves_towards;

use super::{Cluster, Error};
use crate::model::{Ability, Address, Metadata, Route};
use crate::zookeeper::Ensemble;

/// A cluster as its metadata last showed it.
pub(super) struct Admin<'a> {
    cluster: &'a Cluster,
    metadata: Arc<Metadata>,
}

impl Cluster {
    /// Fails while the brokers do not answer, so that nothing is done on ZooKeeper's word alone.
    pub(super) fn admin(&self) -> Result<Admin<'_>, Error> {
        Ok(Admin { cluster: self, metadata: self.metadata().map_err(Error::Unreachable)? })
    }
}

impl<'a> Admin<'a> {
    /// The ZooKeeper to go through, or `None` if the brokers have a request for it.
    pub fn route(&self, ability: Ability) -> Result<Option<&'a Ensemble>, Error> {
        let route = self.metadata.vintage.route(ability).map_err(Error::Unsupported)?;
        // While ZooKeeper cannot be read, the metadata is an old broker's own, which no write should go by.
        if route == Route::Znodes
            && !self.metadata.vintage.oldest.has_sound_metadata()
            && let Some(problem) = self.cluster.snapshot().metadata.freshness.problems.first()
        {
            return Err(Error::Unreachable(problem.cause.clone()));
        }
        Ok(self.cluster.zookeeper.as_ref().filter(|_| route == Route::Znodes))
    }

    fn controller(&self) -> Result<Address, Error> {
        self.cluster.admin_address().map_err(Error::Unreachable)
    }
}
