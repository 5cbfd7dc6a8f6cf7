//! The one way to change anything: check, run, record.

use std::ops::Deref;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use cmak_engine::cluster::Cluster;
use cmak_engine::timeline::{EventAuthor, OwnChange, OwnWrite};
use cmak_model::{AuditOutcome, AuditRecord, Feature, ResourceScope, Role};
use futures_util::FutureExt;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use super::gate::{Need, check_switches};
use super::spec::{CommandScope, Spec, Target};
use super::{Access, Caller};
use crate::app::{App, ClusterHandle, Error};

/// Something that forms and the API can ask for. Both build the same value and pass it to [`Access::execute`].
pub trait Command: Send + Sync + 'static {
    type Output: Send + 'static;
    /// `WholeCluster`, or `ResourceScope` if a grant on some topics or groups can allow it.
    type Scope: CommandScope;
    const SPEC: Spec;

    fn target(&self) -> Target<'_, Self::Scope>;

    fn run(&self, app: &App, permit: &Permit) -> impl Future<Output = Result<Self::Output, Error>> + Send;
}

/// A command that can say what it would do.
pub trait Previewable: Command {
    type Preview: Send + 'static;
    /// The preview's name in the audit log.
    const PREVIEW_ACTION: &'static str;

    fn preview(&self, app: &App, permit: &Permit) -> impl Future<Output = Result<Self::Preview, Error>> + Send;
}

/// Previews a command, under the same rules as the command itself.
pub struct Preview<C>(pub C);

impl<C: Previewable> Command for Preview<C> {
    type Output = C::Preview;
    type Scope = C::Scope;
    const SPEC: Spec = C::SPEC.named(C::PREVIEW_ACTION);

    fn target(&self) -> Target<'_, C::Scope> {
        self.0.target()
    }

    async fn run(&self, app: &App, permit: &Permit) -> Result<C::Preview, Error> {
        self.0.preview(app, permit).await
    }
}

/// Proof that the checks were made. Only this file can make one, so no command can be run another way.
pub struct Permit {
    access: Access,
    role: Role,
    cluster: String,
    record: Arc<Mutex<AuditRecord>>,
}

/// A cluster that keeps being polled for as long as this is held, even if its settings are changed.
pub struct RunningCluster {
    cluster: Arc<Cluster>,
    _handle: Arc<ClusterHandle>,
}

impl Deref for RunningCluster {
    type Target = Arc<Cluster>;

    fn deref(&self) -> &Arc<Cluster> {
        &self.cluster
    }
}

impl Permit {
    /// The target's cluster, unless it is unknown or disabled.
    pub fn cluster(&self) -> Result<RunningCluster, Error> {
        let handle = self.access.app.cluster(&self.cluster)?;
        Ok(RunningCluster { cluster: handle.running()?.clone(), _handle: handle })
    }

    /// Adds to the audit record how the subject was and how it is to be. Neither may hold a secret.
    ///
    /// Both are on disk when this returns, so call it before the write. It blocks rather than awaits because operations
    /// call it from their checks, which are plain functions.
    pub fn changes(&self, before: impl Serialize, after: impl Serialize) {
        let mut record = self.record.lock();
        record.before = serde_json::to_value(before).unwrap_or_default();
        record.after = serde_json::to_value(after).unwrap_or_default();
        block_in_place(|| Handle::current().block_on(self.access.app.update_record(record.clone())));
    }

    /// Has the timeline name the caller on the events of a change. Call it once the write has succeeded.
    pub fn attribute(&self, change: OwnChange) {
        let author = self.access.caller.user.as_deref().map_or(EventAuthor::Unnamed, |user| match &user.token {
            Some(token) => EventAuthor::Token { name: token.name.clone(), owner: user.name.clone() },
            None => EventAuthor::User(user.name.clone()),
        });
        self.attribute_to(author, change);
    }

    pub fn attribute_to(&self, author: EventAuthor, change: OwnChange) {
        let ended = SystemTime::now();
        let began = SystemTime::try_from(self.record.lock().at).unwrap_or(ended);
        self.access.app.attribute(OwnWrite { cluster: self.cluster.clone(), author, change, began, ended });
    }

    /// For a command that finds out as it runs what else it touches. The refusal names none of that.
    pub fn require(&self, scope: &ResourceScope) -> Result<(), Error> {
        if self.access.rights().covers(self.role, &self.cluster, scope) {
            return Ok(());
        }
        Err(Error::Forbidden(format!("This reaches topics on which you do not have the {} role.", self.role.name())))
    }

    /// For a command that, with some values, does more than its own feature allows.
    pub fn require_feature(&self, feature: Feature) -> Result<(), Error> {
        self.access.check(feature)
    }

    pub fn access(&self) -> &Access {
        &self.access
    }

    pub fn sees_group(&self, id: &str) -> bool {
        self.access.rights().covers(Role::Viewer, &self.cluster, &ResourceScope::group(id, []))
    }
}

impl<'a> Need<'a> {
    /// What a command needs whatever it names, for a request that is on its way to one.
    pub fn command<C: Command>(cluster: &'a str) -> Self {
        static NOTHING_NAMED: LazyLock<ResourceScope> = LazyLock::new(|| ResourceScope::topics([]));
        Self::command_on::<C>(cluster, &NOTHING_NAMED)
    }

    /// What a command on these topics or groups needs.
    pub fn command_on<C: Command>(cluster: &'a str, scope: &'a ResourceScope) -> Self {
        static WHOLE: ResourceScope = ResourceScope::Cluster;
        Self::Command(C::SPEC, cluster, if C::Scope::LIMITABLE { scope } else { &WHOLE })
    }
}

impl Access {
    pub async fn execute<C: Command>(&self, command: C) -> Result<C::Output, Error> {
        self.has_executed.store(true, Ordering::Relaxed);
        let access = self.clone();
        // On a task of its own, a write is finished and recorded even if the browser goes away.
        let task = tokio::spawn(async move {
            let Target { cluster, subject, scope } = command.target();
            let scope = scope.into();
            let record = Arc::new(Mutex::new(access.caller.audit_record(C::SPEC.action, cluster, &subject)));
            let run = async {
                access.check(Need::Command(C::SPEC, cluster, &scope))?;
                let mut opened = record.lock().clone();
                access.app.open_record(&mut opened).await?;
                *record.lock() = opened;
                let cluster = cluster.to_owned();
                let permit = Permit { access: access.clone(), role: C::SPEC.role, cluster, record: record.clone() };
                command.run(&access.app, &permit).await
            };
            let result = AssertUnwindSafe(run).catch_unwind().await.unwrap_or(Err(Error::Bug));
            let record = record.lock().clone();
            let outcome = match &result {
                Ok(_) => AuditOutcome::Done,
                Err(error) if error.is_refusal() => AuditOutcome::Refused,
                Err(error) if error.leaves_outcome_unknown() => AuditOutcome::Unknown,
                Err(_) => AuditOutcome::Failed,
            };
            access.app.close_record(record, outcome, result.as_ref().err().map(Error::to_string).as_deref()).await;
            result.inspect_err(|error| access.note_recorded_refusal(error))
        });
        task.await.unwrap_or(Err(Error::Bug))
    }
}

impl App {
    /// For what cmak does by itself, such as a scheduled election. Roles do not apply; all else does.
    pub async fn execute<C: Command>(self: &Arc<Self>, caller: &Caller, command: C) -> Result<C::Output, Error> {
        Access::unlimited(self.clone(), caller.clone()).execute(command).await
    }

    /// Whether the feature list and the read-only switch let a command through.
    pub fn check_switches<C: Command>(&self, cluster: &str) -> Result<(), Error> {
        check_switches(self, C::SPEC, cluster)
    }
}
