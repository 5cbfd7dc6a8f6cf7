//! The running instance: its clusters, its store and its background tasks.

mod acceptances;
mod alerts;
mod cluster_handle;
mod cluster_list;
mod connect_flows;
mod error;
mod findings;
mod findings_state;
mod flow_view;
mod history;
mod hooks;
mod readiness;
mod runners;
mod scoped_view;
mod shared_state;
mod status;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};

use arc_swap::ArcSwap;
pub use cluster_handle::{ClusterHandle, GroupView, NOT_ANSWERED};
use cmak_engine::cluster::{ClusterActor, ClusterOptions, SavedPolls, SnapshotObserver};
use cmak_model::{ClusterConfig, Feature, Snapshot};
use cmak_store as store;
use cmak_store::Store;
pub use error::Error;
pub use flow_view::FlowView;
pub use history::{EventQuery, OwnedSeriesSubject};
pub use hooks::Hooks;
use tokio::sync::Mutex;

use crate::settings::Settings;

type ActorFactory = fn(Arc<ClusterConfig>, &ClusterOptions, SnapshotObserver, SavedPolls) -> ClusterActor;

pub struct App {
    pub settings: Settings,
    pub store: Store,
    pub clusters: ArcSwap<BTreeMap<String, Arc<ClusterHandle>>>,
    start_actor: ActorFactory,
    /// Held while a cluster is added, changed or deleted, so that the store and the list above agree.
    pub changing: Mutex<()>,
    runners: runners::PlanRunners,
    acceptances: acceptances::KnownAcceptances,
    shared_state: shared_state::SharedStateSync,
    pub alerts: Arc<cmak_engine::alerts::AlertService>,
    history_writer: history::HistoryWriter,
    pub views: scoped_view::ViewCache,
    feature_states: hooks::FeatureStates,
    pub connect_flows: ArcSwap<cmak_model::ConnectFlows>,
    was_ready: AtomicBool,
    /// For the tasks that must not keep the app alive.
    pub this: Weak<Self>,
}

impl App {
    /// Opens the store and starts polling every enabled cluster. It waits for none of them.
    pub async fn start(settings: Settings) -> Result<Arc<Self>, store::Error> {
        Self::start_with(settings, ClusterActor::start).await
    }

    /// For tests of pages and the API. No cluster is polled: each shows what [`App::show_snapshot`] gave it.
    pub async fn start_unpolled(settings: Settings) -> Result<Arc<Self>, store::Error> {
        Self::start_with(settings, ClusterActor::unpolled).await
    }

    /// Publishes a snapshot as a poll would, so that history, findings and alerts see it too.
    pub fn show_snapshot(&self, cluster: &str, snapshot: Snapshot) -> Result<(), Error> {
        self.cluster(cluster)?.running()?.show(snapshot);
        Ok(())
    }

    async fn start_with(settings: Settings, start_actor: ActorFactory) -> Result<Arc<Self>, store::Error> {
        let store =
            Store::open(&settings.data_dir)?.share(settings.state.shared.as_ref(), &settings.client_options())?;
        let history_writer = history::HistoryWriter::start(&settings);
        let app = Arc::new_cyclic(|this| Self {
            alerts: cmak_engine::alerts::AlertService::new(&settings.alerts, &settings.client_options(), &store),
            settings,
            store,
            clusters: ArcSwap::default(),
            start_actor,
            changing: Mutex::default(),
            runners: Default::default(),
            acceptances: Default::default(),
            shared_state: Default::default(),
            history_writer,
            views: Default::default(),
            feature_states: Default::default(),
            connect_flows: Default::default(),
            was_ready: AtomicBool::new(false),
            this: this.clone(),
        });
        let declared = app.settings.clusters.iter().map(|config| ClusterHandle::start(config.clone(), true, &app));
        app.clusters.store(Arc::new(declared.map(|handle| (handle.name().to_owned(), Arc::new(handle))).collect()));
        for handle in app.clusters() {
            app.start_runner(handle.name()).await;
        }
        app.load_state().await?;
        tokio::spawn(Self::watch_mirrors(app.this.clone()));
        app.start_alerts();
        Ok(app)
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn allows(&self, feature: Feature) -> bool {
        feature.is_in(&self.settings.features)
    }

    /// All clusters by name, disabled ones too.
    pub fn clusters(&self) -> Vec<Arc<ClusterHandle>> {
        self.clusters.load().values().cloned().collect()
    }

    /// A cluster that may be disabled.
    pub fn cluster(&self, name: &str) -> Result<Arc<ClusterHandle>, Error> {
        self.clusters.load().get(name).cloned().ok_or_else(|| match self.state_error() {
            Some(cause) => Error::Unavailable { cluster: name.to_owned(), cause },
            None => Error::UnknownCluster(name.to_owned()),
        })
    }

    pub fn enabled_cluster(&self, name: &str) -> Result<Arc<ClusterHandle>, Error> {
        let handle = self.cluster(name)?;
        handle.running()?;
        Ok(handle)
    }
}
