//! The alerts and silences as a caller may see them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use cmak_engine::alerts::{ActiveSilences, Alert, AlertKey, AlertsView, InnerAlert, InnerKind, OTHERS, Silence};
use cmak_model::{Cause, FindingKind, ResourceScope, Role};
use tokio::time::timeout;

use crate::access::{Access, Need};

pub struct AlertReport {
    /// Only [`AlertReport::alerts`] leaves out what the caller may not see.
    pub view: Arc<AlertsView>,
    /// Why the silences are those that were last read.
    pub silences_error: Option<Cause>,
    silences: Arc<Vec<Silence>>,
    access: Access,
    now: SystemTime,
}

pub struct AlertRow<'a> {
    pub cluster: &'a str,
    pub alert: &'a Alert,
    pub silence: Option<&'a Silence>,
    /// It is about a group of the caller's that also reads topics which the caller may not see.
    pub is_limited: bool,
    pub inside: Vec<InnerRow<'a>>,
}

/// As much of one kind inside an alert as the caller may see.
pub struct InnerRow<'a> {
    pub inner: &'a InnerKind,
    /// `None` for a caller who sees only a part of the cluster.
    pub count: Option<usize>,
    pub subjects: Vec<&'a InnerAlert>,
}

pub async fn read_alert_report(access: &Access) -> AlertReport {
    let silences_error =
        match timeout(access.settings().timeouts.live_read, access.unfiltered().alerts.silences()).await {
            Ok(read) => read.err().map(|error| error.to_string().into()),
            Err(_) => Some("the store did not answer in time".into()),
        };
    let view = access.unfiltered().alerts.view();
    let silences = access.unfiltered().alerts.known_silences();
    AlertReport { view, silences_error, silences, access: access.clone(), now: SystemTime::now() }
}

impl AlertReport {
    pub fn alerts(&self) -> Vec<AlertRow<'_>> {
        let mut clusters = BTreeMap::new();
        let mut rows = Vec::new();
        for (cluster, alert) in &self.view.alerts {
            let (sees_all, active_silences) = clusters.entry(cluster).or_insert_with(|| {
                let sees_all = self.access.allows(Need::Role(Role::Viewer, cluster));
                (sees_all, ActiveSilences::new(&self.silences, cluster, self.now))
            });
            let sees = |scope| *sees_all || self.access.rights().covers(Role::Viewer, cluster, &scope);
            let is_limited = !*sees_all && !sees(self.required_scope(cluster, &alert.about));
            let whole_group = alert.about.group.as_deref().filter(|_| alert.about.topic.is_none());
            if !is_limited || whole_group.is_some_and(|id| sees(ResourceScope::group(id, []))) {
                let inside = alert.inside.iter().map(|inner| self.inner_row(cluster, inner, *sees_all));
                let inside = inside.filter(|row| !row.subjects.is_empty()).collect();
                let silence = active_silences.covering(&alert.about, &alert.causes);
                rows.push(AlertRow { cluster, alert, silence, is_limited, inside });
            }
        }
        rows
    }

    fn inner_row<'a>(&self, cluster: &str, inner: &'a InnerKind, sees_all: bool) -> InnerRow<'a> {
        let is_shown = |subject: &&InnerAlert| {
            sees_all
                || self.access.rights().covers(Role::Viewer, cluster, &self.required_scope(cluster, &subject.about))
        };
        let subjects = inner.subjects.iter().filter(is_shown).collect();
        InnerRow { inner, count: sees_all.then_some(inner.count), subjects }
    }

    /// What a user must be allowed to see. What is said of a group as a whole may be about any of its topics.
    fn required_scope(&self, cluster: &str, about: &AlertKey) -> ResourceScope {
        let needs_whole_cluster = FindingKind::parse(&about.kind).is_some_and(FindingKind::needs_whole_cluster);
        if needs_whole_cluster || about.subject == OTHERS || about.is_digest() {
            return ResourceScope::Cluster;
        }
        match (about.group.as_deref(), about.topic.as_deref()) {
            (None, topic) => ResourceScope::topics(topic),
            (Some(id), topic @ Some(_)) => ResourceScope::group(id, topic),
            (Some(id), None) => {
                let whole =
                    self.access.unfiltered().cluster(cluster).map(|handle| handle.snapshot()).unwrap_or_default();
                let group = whole.offsets.get().and_then(|offsets| offsets.group(about.store(), id));
                group.map_or(ResourceScope::Cluster, |group| {
                    ResourceScope::group(id, group.topics.iter().map(|topic| &*topic.name))
                })
            }
        }
    }

    /// Those in force, the first to end first. Any may name any topic, so they are for those who see them all.
    pub fn silences(&self) -> Vec<&Silence> {
        let is_shown = |silence: &&Silence| {
            silence.expires > self.now && self.access.allows(Need::Role(Role::Viewer, &silence.cluster))
        };
        let mut silences: Vec<_> = self.silences.iter().filter(is_shown).collect();
        silences.sort_by_key(|silence| silence.expires);
        silences
    }

    /// Whether the caller is shown the webhooks, the rules, and why the state cannot be stored.
    pub fn shows_setup(&self) -> bool {
        self.access.rights().grants().iter().any(|grant| grant.clusters.is_all() && grant.is_whole())
    }
}

impl AlertRow<'_> {
    /// What the caller may know of what is wrong.
    pub fn summary(&self) -> &str {
        if self.is_limited {
            "The details are hidden, since the group may read topics that your role does not show."
        } else {
            &self.alert.summary
        }
    }

    pub fn state(&self) -> &'static str {
        match (self.silence, self.alert.fired_at) {
            (Some(_), _) => "silenced",
            (None, Some(_)) => "firing",
            (None, None) => "pending",
        }
    }
}
