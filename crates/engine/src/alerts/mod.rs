//! Findings and lag rules, sent to webhooks once when they fire and once when they recover. See `docs/alerts.md`.

mod alert;
mod alert_loop;
mod alert_state;
mod alert_store;
mod clock;
mod conditions;
mod contents;
mod formats;
mod lag_rules;
mod links;
mod notifications;
mod options;
mod outage;
mod outbox;
mod sender;
mod view;
mod withdrawal;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use alert::{
    AbsenceReason, ActiveSilences, Alert, AlertCondition, AlertKey, ConditionState, DigestCounts, Notified, Silence,
};
pub use alert_state::{AlertState, ClusterAlerts, MAX_SUBJECTS, OTHERS};
pub use alert_store::SenderRole;
use arc_swap::ArcSwap;
use cmak_model::SeverityLevel;
use cmak_security::ClientOptions;
use cmak_store as store;
use cmak_store::Store;
pub use conditions::{ConditionEvaluator, MonitoredCluster, MonitoredClusters};
pub use contents::{InnerAlert, InnerKind, MAX_INNER_SUBJECTS};
pub use formats::bodies;
pub use links::subject_path;
pub use options::{AlertSettings, DIGEST_KIND, LAG_KIND, LagRule, Webhook, WebhookFormat, WebhookTarget};
pub use outage::Outage;
pub use outbox::{DeliveryFailure, MAX_MESSAGES, Notification, NotificationItem, NotificationStatus, Outbox};
use parking_lot::Mutex;
use sender::WebhookSender;
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinSet;
use tokio::time::timeout;
pub use view::AlertsView;

const STOP_WITHIN: Duration = Duration::from_secs(2);
/// How long a test that has passed waits for the view to show that.
const SHOWN_WITHIN: Duration = Duration::from_secs(2);

pub struct AlertService {
    settings: AlertSettings,
    store: Store,
    session_timeout: Duration,
    senders: Vec<WebhookSender>,
    view: ArcSwap<AlertsView>,
    /// As they were last read, for when they cannot be.
    silences: ArcSwap<Vec<Silence>>,
    /// The webhooks that have just passed a test. Each sender is dropped once the view shows that.
    passed_tests: Mutex<Vec<(String, oneshot::Sender<()>)>>,
    test_passed: Notify,
    stopping: Notify,
    task: Mutex<JoinSet<()>>,
}

impl AlertService {
    pub fn new(settings: &AlertSettings, client: &ClientOptions, store: &Store) -> Arc<Self> {
        Arc::new(Self {
            settings: settings.clone(),
            store: store.clone(),
            session_timeout: store.session_timeout().unwrap_or_default(),
            senders: settings.webhooks.iter().map(|webhook| WebhookSender::new(webhook, client)).collect(),
            view: ArcSwap::default(),
            silences: ArcSwap::default(),
            passed_tests: Mutex::default(),
            test_passed: Notify::new(),
            stopping: Notify::new(),
            task: Mutex::default(),
        })
    }

    /// With no webhook and no rule, nothing runs. The task ends when `clusters` gives `None`.
    pub fn start(self: &Arc<Self>, clusters: impl Fn() -> Option<MonitoredClusters> + Send + 'static) {
        if self.settings.is_on() {
            self.task.lock().spawn(alert_loop::run(self.clone(), clusters));
        }
    }

    /// Stores what has been delivered, and gives the lease up.
    pub async fn stop(&self) {
        let mut task = std::mem::take(&mut *self.task.lock());
        self.stopping.notify_one();
        let _ = timeout(STOP_WITHIN, task.join_next()).await;
    }

    pub fn view(&self) -> Arc<AlertsView> {
        self.view.load_full()
    }

    /// Reads the silences, of which some may have expired.
    pub async fn silences(&self) -> Result<Arc<Vec<Silence>>, store::Error> {
        let stored = self.store.silences().await?;
        let silences = Arc::new(parse_silences(stored.values()));
        if self.store.is_shared() && **self.silences.load() != *silences {
            // A failure costs only the copy, which matters after a restart without ZooKeeper.
            let _ = self.store.copy_silences(stored).await;
        }
        self.silences.store(silences.clone());
        Ok(silences)
    }

    pub fn known_silences(&self) -> Arc<Vec<Silence>> {
        self.silences.load_full()
    }

    async fn load_local_silences(&self) {
        self.silences.store(Arc::new(parse_silences(self.store.own_silences().await.unwrap_or_default().values())));
    }

    /// Sends a message at once, from this instance and outside the queue. `None` if there is no such webhook.
    pub async fn test(&self, webhook: &str) -> Option<Result<(), DeliveryFailure>> {
        let sender = self.senders.iter().find(|sender| sender.webhook.name == webhook)?;
        let now = SystemTime::now();
        let item = NotificationItem {
            about: AlertKey { kind: "test".to_owned(), subject: webhook.to_owned(), ..AlertKey::default() },
            level: SeverityLevel::Notice,
            summary: "This is a test from cmak. Nothing is wrong.".to_owned(),
            since: now,
            was: None,
            unwatched: false,
            inside: Vec::new(),
            is_first: true,
        };
        let outcome =
            sender.send(&Notification::new("", NotificationStatus::Test, vec![item], now), &self.settings).await;
        if outcome.is_ok() {
            let (shown, is_shown) = oneshot::channel();
            self.passed_tests.lock().push((webhook.to_owned(), shown));
            self.test_passed.notify_one();
            let _ = timeout(SHOWN_WITHIN, is_shown).await;
        }
        Some(outcome)
    }
}

fn parse_silences<'a>(stored: impl Iterator<Item = &'a String>) -> Vec<Silence> {
    stored.filter_map(|json| serde_json::from_str(json).ok()).collect()
}
