//! The task that evaluates the clusters, stores the result, and only then sends.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::alert::elapsed;
use super::alert_store::AlertStore;
use super::clock::ClockJumpDetector;
use super::conditions::ConditionEvaluator;
use super::{
    AbsenceReason, ActiveSilences, AlertService, AlertsView, DeliveryFailure, MonitoredClusters, Notification,
    SenderRole, WebhookFormat,
};

/// How long a stop waits for the messages that are on their way.
const LAST_WAIT: Duration = Duration::from_secs(1);

/// A webhook, a message's id, and how it went.
type SendOutcome = (String, String, Result<(), DeliveryFailure>);

struct AlertLoop {
    alerts: Arc<AlertService>,
    store: AlertStore,
    clock: ClockJumpDetector,
    sends: JoinSet<SendOutcome>,
    /// The webhooks to which a message is on its way. Each takes one at a time, so that they arrive in order.
    busy: BTreeSet<String>,
    reminded: BTreeMap<String, Instant>,
}

pub(super) async fn run(alerts: Arc<AlertService>, clusters: impl Fn() -> Option<MonitoredClusters>) {
    alerts.load_local_silences().await;
    let store = AlertStore::load(&alerts.store, alerts.session_timeout).await;
    let mut task = AlertLoop {
        alerts: alerts.clone(),
        store,
        clock: ClockJumpDetector::new(),
        sends: JoinSet::new(),
        busy: BTreeSet::new(),
        reminded: BTreeMap::new(),
    };
    let mut next_evaluation = Instant::now();
    let mut sent = None;
    loop {
        let is_evaluation_due = Instant::now() >= next_evaluation;
        task.record_sends(sent.take());
        let is_sender = task.store.claim().await;
        let passed_tests = std::mem::take(&mut *alerts.passed_tests.lock());
        if is_sender {
            for (webhook, _) in &passed_tests {
                let now = task.now();
                task.store.state.pass_test(webhook, now);
            }
        }
        if is_evaluation_due {
            if !task.store.is_cut_off() {
                let _ = alerts.silences().await;
            }
            let Some(clusters) = clusters() else { return };
            if is_sender {
                task.evaluate(&clusters);
            }
            next_evaluation = Instant::now() + alerts.settings.interval;
        }
        if is_sender {
            task.withdraw_silenced();
        }
        if is_sender && task.store.save().await {
            task.send();
        }
        task.publish();
        // This lets the requests that sent the tests return.
        drop(passed_tests);
        let pause = next_evaluation.saturating_duration_since(Instant::now()).min(task.next_retry());
        tokio::select! {
            () = sleep(pause) => {}
            Some(Ok(ended)) = task.sends.join_next() => sent = Some(ended),
            () = alerts.test_passed.notified() => {}
            () = alerts.stopping.notified() => return task.finish().await,
        }
    }
}

impl AlertLoop {
    /// The time, with the state's times brought in step if the clock has been set.
    fn now(&mut self) -> SystemTime {
        let (now, jump) = self.clock.read();
        if let Some(jump) = jump.filter(|_| self.store.role == SenderRole::Sending) {
            self.store.state.follow_clock(jump);
        }
        now
    }

    fn evaluate(&mut self, clusters: &MonitoredClusters) {
        let now = self.now();
        let settings = &self.alerts.settings;
        let all_silences = self.alerts.known_silences();
        let state = &mut self.store.state;
        state.prune(settings, now);
        let names: BTreeSet<_> = state.clusters.keys().chain(clusters.enabled.keys()).cloned().collect();
        for name in &names {
            let silences = ActiveSilences::new(&all_silences, name, now);
            match clusters.enabled.get(name) {
                Some(monitored) => {
                    let evaluator = ConditionEvaluator { cluster: name, monitored, settings };
                    let found = evaluator.conditions(state.clusters.get(name));
                    state.observe(name, found, &|about| evaluator.absence(about), &silences, now);
                }
                None => {
                    let absence = if clusters.is_complete { AbsenceReason::Unwatched } else { AbsenceReason::Unknown };
                    state.observe(name, Vec::new(), &|_| absence, &silences, now);
                }
            }
            state.queue_notifications(name, &silences, settings, now);
        }
        state.judged_at = Some(now);
    }

    /// A message that is on its way cannot be taken back, so its webhook is left until that has ended.
    fn withdraw_silenced(&mut self) {
        let now = self.now();
        let silences = self.alerts.known_silences();
        for webhook in self.alerts.settings.webhooks.iter().filter(|webhook| !self.busy.contains(&webhook.name)) {
            self.store.state.withdraw_silenced(webhook, &silences, now);
        }
    }

    fn send(&mut self) {
        let now = self.now();
        let state = &self.store.state;
        for (index, sender) in self.alerts.senders.iter().enumerate() {
            let name = &sender.webhook.name;
            let Some(outbox) =
                state.outboxes.get(name).filter(|outbox| outbox.is_ready(now) && !self.busy.contains(name))
            else {
                continue;
            };
            // Alertmanager ends an alert that it is not reminded of.
            let needs_reminders = sender.webhook.format == WebhookFormat::Alertmanager;
            let is_due = || self.reminded.get(name).is_none_or(|at| at.elapsed() >= self.alerts.settings.resend);
            let messages: Vec<Notification> = match outbox.queue.front() {
                Some(first) => vec![first.clone()],
                None if needs_reminders && (outbox.error.is_some() || is_due()) => {
                    self.reminded.insert(name.clone(), Instant::now());
                    state.reminders(&sender.webhook, now)
                }
                None => Vec::new(),
            };
            let Some(id) = messages.first().map(|message| message.id.clone()) else { continue };
            self.busy.insert(name.clone());
            let alerts = self.alerts.clone();
            let name = name.clone();
            self.sends.spawn(async move {
                for message in &messages {
                    if let Err(failure) = alerts.senders[index].send(message, &alerts.settings).await {
                        return (name, id, Err(failure));
                    }
                }
                (name, id, Ok(()))
            });
        }
    }

    /// Records every sending that has ended.
    fn record_sends(&mut self, first: Option<SendOutcome>) {
        let now = self.now();
        let others = std::iter::from_fn(|| self.sends.try_join_next()).flatten();
        for (webhook, message, outcome) in first.into_iter().chain(others) {
            self.busy.remove(&webhook);
            let was_failing = self.store.state.outboxes.get(&webhook).is_some_and(|outbox| outbox.error.is_some());
            match &outcome {
                Err(DeliveryFailure { cause, .. }) if !was_failing => tracing::warn!(webhook, cause, "a webhook fails"),
                Ok(()) if was_failing => tracing::info!(webhook, "a webhook works again"),
                _ => {}
            }
            self.store.state.record_delivery(&webhook, &message, outcome, now);
        }
    }

    fn next_retry(&self) -> Duration {
        let now = SystemTime::now();
        let waiting = self.store.state.outboxes.values().filter(|_| self.store.role == SenderRole::Sending);
        let pauses = waiting.filter_map(|outbox| outbox.retry_at).map(|at| elapsed(now, at));
        pauses.filter(|pause| !pause.is_zero()).min().unwrap_or(Duration::MAX)
    }

    fn publish(&self) {
        let AlertStore { state, role, trouble, .. } = &self.store;
        self.alerts.view.store(Arc::new(AlertsView::of(state, *role, trouble.clone())));
    }

    /// Records what is being delivered just now, so that the next sender does not repeat it.
    async fn finish(mut self) {
        let deadline = Instant::now() + LAST_WAIT;
        while let Ok(Some(sent)) =
            timeout(deadline.saturating_duration_since(Instant::now()), self.sends.join_next()).await
        {
            self.record_sends(sent.ok());
        }
        if self.store.role == SenderRole::Sending {
            self.store.save().await;
        }
    }
}
