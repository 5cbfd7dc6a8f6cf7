//! The app as one caller may see and use it, for the length of one request.

mod lens;
mod reads;

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use lens::{Lens, Views};

use super::{App, Caller, Error};
use crate::model::{AuditOutcome, Reach, Rights, Role};

/// It derefs to [`App`], and has a method of the same name for each read that roles limit.
#[derive(Clone)]
pub struct Access {
    app: Arc<App>,
    pub caller: Caller,
    rights: Arc<Rights>,
    refusal: Arc<Mutex<Option<Refusal>>>,
}

/// The first thing that the request was refused.
struct Refusal {
    action: &'static str,
    cluster: String,
    cause: String,
    for_role: bool,
    recorded: bool,
}

impl Access {
    pub fn new(app: Arc<App>, caller: Caller) -> Self {
        let rights = Arc::new(Rights::of(&app.settings.roles.grants, caller.user.as_deref()));
        Self { app, caller, rights, refusal: Arc::default() }
    }

    pub(super) fn unlimited(app: Arc<App>, caller: Caller) -> Self {
        Self { rights: Arc::new(Rights::of(&[], None)), ..Self::new(app, caller) }
    }

    pub fn rights(&self) -> &Rights {
        &self.rights
    }

    /// Whether the caller has this role over the whole of a cluster.
    pub fn holds(&self, role: Role, cluster: &str) -> bool {
        self.rights.covers(role, cluster, &Reach::Cluster)
    }

    /// As [`Access::holds`], and without the role the request counts as refused.
    pub fn require(&self, role: Role, cluster: &str) -> Result<(), Error> {
        self.hold(role, cluster, &Reach::Cluster).map_err(|error| self.note("read", cluster, error))
    }

    /// Refuses a caller who has this role on no part of a cluster, whether or not there is one of that name.
    pub fn enter(&self, role: Role, cluster: &str) -> Result<(), Error> {
        self.hold(role, cluster, &Reach::topics([])).map_err(|error| self.note("request", cluster, error))
    }

    /// Whether the caller is an admin without limits.
    pub fn is_admin(&self) -> bool {
        self.rights.is_admin()
    }

    pub fn require_admin(&self) -> Result<(), Error> {
        let refusal = || Error::Forbidden("This needs the admin role, without limits.".to_owned());
        self.is_admin().then_some(()).ok_or_else(|| self.note("read", "", refusal()))
    }

    /// Records what the request was refused, if anything, and says whether that was for want of a role. A closed
    /// feature or a read-only cluster is recorded only for a request that tried to write.
    pub async fn settle_refusal(&self, request: &str, writes: bool) -> bool {
        let Some(refusal) = self.refusal().take() else { return false };
        if !refusal.recorded && (writes || refusal.for_role) {
            let record = self.caller.audit_record(refusal.action, &refusal.cluster, request);
            self.close_record(record, AuditOutcome::Refused, Some(&refusal.cause)).await;
        }
        refusal.for_role
    }

    /// An empty name stands for a cluster that is yet to be named.
    pub(super) fn hold(&self, role: Role, cluster: &str, reach: &Reach) -> Result<(), Error> {
        if self.rights.covers(role, cluster, reach) || cluster.is_empty() && self.rights.holds_anywhere(role) {
            return Ok(());
        }
        let place = match reach {
            _ if cluster.is_empty() => String::new(),
            _ if self.rights.scope(role, cluster).is_none() => format!(" on the cluster {cluster}"),
            Reach::Cluster => format!(" on the whole of the cluster {cluster}, not only on some topics or groups"),
            Reach::Some { topics, groups } => {
                format!(" on {}", groups.iter().chain(topics).take(10).cloned().collect::<Vec<_>>().join(", "))
            }
        };
        Err(Error::Forbidden(format!("This needs the {} role{place}.", role.name())))
    }

    pub(super) fn note(&self, action: &'static str, cluster: &str, error: Error) -> Error {
        if error.is_refusal() {
            self.refusal().get_or_insert_with(|| Refusal::new(action, cluster, &error));
        }
        error
    }

    /// For a command's error, which is in the audit log already.
    pub(super) fn note_recorded(&self, error: &Error) {
        if error.is_refusal() {
            self.refusal().get_or_insert_with(|| Refusal { recorded: true, ..Refusal::new("", "", error) });
        }
    }

    fn refusal(&self) -> MutexGuard<'_, Option<Refusal>> {
        self.refusal.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Refusal {
    fn new(action: &'static str, cluster: &str, error: &Error) -> Self {
        let for_role = matches!(error, Error::Forbidden(_));
        Self { action, cluster: cluster.to_owned(), cause: error.to_string(), for_role, recorded: false }
    }
}

impl Deref for Access {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}
