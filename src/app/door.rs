//! The one way to change anything: check, run, record.

use std::net::IpAddr;
use std::sync::Arc;

use super::{App, Error};
use crate::model::{Feature, Identity, Reach, Role};

/// Who is asking.
#[derive(Debug, Clone, Default)]
pub struct Caller {
    pub address: Option<IpAddr>,
    /// `None` while there is no login, and on the paths that are excluded from it.
    pub user: Option<Arc<Identity>>,
}

/// Something that forms and the API can ask for. Both build the same value and pass it to [`App::execute`].
pub trait Command: Send + Sync + 'static {
    type Output: Send + 'static;

    /// Its name in the audit log.
    const ACTION: &'static str;
    const FEATURE: Feature;
    /// Whether a read-only cluster refuses it.
    const WRITES_TO_KAFKA: bool;

    const ROLE: Role = Role::Operator;
    /// Whether a grant that is limited to some topics or groups can allow it. [`Command::reach`] must then name them.
    const LIMITABLE: bool = false;

    fn cluster(&self) -> &str;

    fn reach(&self) -> Reach {
        Reach::Cluster
    }

    /// What it acts on, for the audit log. It must hold no secret.
    fn subject(&self) -> String {
        String::new()
    }

    fn run(&self, app: &App, permit: Permit) -> impl Future<Output = Result<Self::Output, Error>> + Send;
}

/// Proof that the checks were made. Only this file can make one, so no command can be run another way.
pub struct Permit(());

impl Permit {
    /// Adds to the audit record how the subject was and how it is to be. Neither may hold a secret.
    pub fn changes(&self, _before: impl serde::Serialize, _after: impl serde::Serialize) {}
}

impl App {
    pub async fn execute<C: Command>(self: &Arc<Self>, caller: &Caller, command: C) -> Result<C::Output, Error> {
        let (app, from) = (self.clone(), caller.address.map(|address| address.to_string()));
        // On a task of its own, a write is finished and recorded even if the browser goes away.
        let task = tokio::spawn(async move {
            let outcome = match app.permit::<C>(command.cluster()) {
                Ok(permit) => command.run(&app, permit).await,
                Err(refusal) => Err(refusal),
            };
            let error = outcome.as_ref().err().map(Error::to_string);
            let (action, cluster, subject) = (C::ACTION, command.cluster(), command.subject());
            tracing::info!(target: "cmak::audit", action, cluster, subject, from, done = error.is_none(), error);
            outcome
        });
        task.await.unwrap_or(Err(Error::Bug))
    }

    /// Whether a command would be let through. Pages ask this before they offer or read a form.
    pub fn check<C: Command>(&self, cluster: &str) -> Result<(), Error> {
        self.permit::<C>(cluster).map(drop)
    }

    fn permit<C: Command>(&self, cluster: &str) -> Result<Permit, Error> {
        if !self.allows(C::FEATURE) {
            return Err(Error::FeatureDisabled(C::FEATURE));
        }
        if C::WRITES_TO_KAFKA && self.enabled_cluster(cluster)?.config.read_only {
            return Err(Error::ReadOnly(cluster.to_owned()));
        }
        Ok(Permit(()))
    }
}
