//! The long work that is under way on a cluster, as each feature reports it for the overview.

use super::page::ClusterPage;
use super::parts::Cell;

/// A feature that runs jobs submits this. It reads only memory, and its error says why its jobs are not known.
pub struct JobSource(pub fn(&ClusterPage) -> Result<Vec<RunningJob>, String>);

inventory::collect!(JobSource);

/// One line of the overview.
pub struct RunningJob {
    /// It leads to the job's page.
    pub name: Cell,
    /// Its state, and how far it has come.
    pub progress: Cell,
}
