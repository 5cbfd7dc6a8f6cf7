//! The app's reads, less what the caller may not see.

use std::sync::Arc;

use cmak_engine::history::{HistoryRange, TimeSeries};
use cmak_engine::plans::PlanRunner;
use cmak_engine::timeline::EventSearchResult;
use cmak_model::{Acceptances, BrokerId, Cause, ClusterStatus, Feature, Findings, Role};

use super::Access;
use super::gate::Need;
use crate::app::{ClusterHandle, Error, EventQuery, OwnedSeriesSubject};

impl Access {
    pub fn clusters(&self) -> Vec<Arc<ClusterHandle>> {
        self.app.clusters().into_iter().filter_map(|handle| self.view(handle)).collect()
    }

    pub fn cluster(&self, name: &str) -> Result<Arc<ClusterHandle>, Error> {
        self.require(Need::RoleOnAnyPart(Role::Viewer, name))?;
        self.view(self.app.cluster(name)?).ok_or_else(|| Error::UnknownCluster(name.to_owned()))
    }

    pub fn enabled_cluster(&self, name: &str) -> Result<Arc<ClusterHandle>, Error> {
        let handle = self.cluster(name)?;
        handle.running()?;
        Ok(handle)
    }

    pub fn stored_cluster(&self, name: &str) -> Result<Arc<ClusterHandle>, Error> {
        self.require(Need::Role(Role::Admin, name))?;
        self.app.stored_cluster(name)
    }

    /// Whether links to a topic's records are worth showing.
    pub fn reads_records(&self, cluster: &str, topic: &str) -> bool {
        self.allows(Feature::ReadRecords) && self.allows(Need::Records { cluster, topic })
    }

    /// Plans span topics, so they are for those who see them all.
    pub fn runner(&self, cluster: &str) -> Result<Arc<PlanRunner>, Error> {
        self.require(Need::Role(Role::Viewer, cluster))?;
        self.app.runner(cluster)
    }

    pub fn findings(&self, handle: &ClusterHandle) -> Arc<Findings> {
        self.app.findings(handle)
    }

    pub fn status(&self, handle: &ClusterHandle) -> ClusterStatus {
        self.app.status(handle)
    }

    /// They may name any subject, so a limited role may be shown only those that are among its findings.
    pub fn acceptances(&self, handle: &ClusterHandle) -> Arc<Acceptances> {
        self.app.acceptances(handle.name())
    }

    pub async fn series(
        &self,
        handle: &ClusterHandle,
        of: OwnedSeriesSubject,
        range: HistoryRange,
    ) -> Result<TimeSeries, Error> {
        self.app.series(handle, of, range).await
    }

    pub async fn broker_series(
        &self,
        handle: &ClusterHandle,
        brokers: Vec<BrokerId>,
        range: HistoryRange,
    ) -> Result<Vec<TimeSeries>, Error> {
        self.app.broker_series(handle, brokers, range).await
    }

    /// Only those who may read the audit log learn which user made a change.
    pub async fn events(&self, handle: &Arc<ClusterHandle>, query: EventQuery) -> Result<EventSearchResult, Error> {
        let names_users = self.allows(Need::Admin) && self.allows(Feature::ReadAuditLog);
        self.app.events(handle, query, names_users).await
    }

    pub fn history_error(&self) -> Option<Cause> {
        self.app.history_error()
    }

    pub fn state_error(&self) -> Option<Cause> {
        self.app.state_error()
    }

    fn view(&self, handle: Arc<ClusterHandle>) -> Option<Arc<ClusterHandle>> {
        let scope = self.rights.scope(Role::Viewer, handle.name())?;
        if scope.is_whole() {
            return Some(handle);
        }
        Some(Arc::new(handle.limited_to(self.app.views.view(handle.name(), scope))))
    }
}
