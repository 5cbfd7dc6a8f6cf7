//! Where a finding leads: to its subject's page, and to the form that mends it, filled in, if the caller may use that.

use cmak_engine::cluster::BrokerConfigScope;
use cmak_model::{
    BrokerId, Capability, CheckResult, Feature, Finding, FindingDetail, FindingKind, FindingSubject, FixAction,
    HangingStatus, OffsetStorage, Remedies, ResourceScope, Snapshot,
};

use crate::access::{Access, Command, Need};
use crate::app::ClusterHandle;
use crate::features::broker_config::commands::{EditBrokerConfig, UnregisterBroker};
use crate::features::clusters::commands::UpdateCluster;
use crate::features::connect::commands::ControlConnector;
use crate::features::leaders::commands::{ElectLeaders, ElectUnclean};
use crate::features::offsets::commands::{DeleteGroup, PreviewOffsets};
use crate::features::plans::commands::CreatePlan;
use crate::features::topics::commands::{DeleteTopic, EditTopicConfig};
use crate::features::transactions::commands::AbortTransaction;
use crate::ui::Link;
use crate::web::urls::{ClusterUrls, Urls, encode};

/// Following one of its links changes nothing.
pub struct FindingLinks<'a> {
    app: &'a Access,
    handle: &'a ClusterHandle,
    snapshot: &'a Snapshot,
    remedies: Remedies<'a>,
    urls: Urls,
    links: ClusterUrls,
}

/// What to do about a finding. Nothing is advised on the strength of stale data.
#[derive(Default)]
pub struct Guidance {
    pub advice: Option<String>,
    pub fix: Option<Link>,
}

impl<'a> FindingLinks<'a> {
    pub fn new(app: &'a Access, handle: &'a ClusterHandle, snapshot: &'a Snapshot) -> Self {
        let urls = Urls::new(&app.settings().http.context);
        let remedies = Remedies::new(snapshot, &app.settings().findings);
        Self { app, handle, snapshot, remedies, links: urls.cluster(handle.name()), urls }
    }

    /// The list of all that have a kind of finding.
    pub fn list(&self, kind: FindingKind) -> String {
        self.links.path(&format!("/findings/{}", kind.key()))
    }

    pub fn runbook(&self, kind: FindingKind) -> Option<String> {
        kind.runbook().map(|page| self.urls.path(&format!("/help/{page}")))
    }

    pub fn page(&self, subject: &FindingSubject) -> String {
        let links = &self.links;
        match subject {
            FindingSubject::Cluster => links.overview(),
            FindingSubject::ConfigKey(_) if !self.app.allows(Feature::ReadBrokerConfig) => links.path("/brokers"),
            FindingSubject::Connect(_) | FindingSubject::Connector { .. }
                if !self.app.allows(Feature::ReadConnectors) =>
            {
                links.overview()
            }
            FindingSubject::Mirror { .. } if !self.app.allows(Feature::ReadMirrors) => links.overview(),
            FindingSubject::Broker(broker) | FindingSubject::LogDir { broker, .. } => links.broker(*broker),
            FindingSubject::ConfigKey(key) => links.path(&format!("/brokerConfig?difference.q={}", encode(key))),
            FindingSubject::Topic(name) => links.topic(name),
            FindingSubject::Group(id) => links.group_in(OffsetStorage::Kafka, id, None),
            FindingSubject::ZkGroup(id) => links.group_in(OffsetStorage::ZooKeeper, id, None),
            FindingSubject::ZkGroups => links.path("/consumers"),
            FindingSubject::Connect(_) => links.path("/connect"),
            FindingSubject::Connector { connect, name } => links.connector(connect, name),
            FindingSubject::Mirror { source, target } => links.mirror("flow", source, target),
        }
    }

    pub fn guidance(&self, result: &CheckResult, finding: &Finding) -> Guidance {
        if result.is_stale() {
            return Guidance::default();
        }
        let remedy = self.remedies.of(finding);
        Guidance { fix: remedy.fix.and_then(|action| self.form(finding, action)), advice: Some(remedy.advice) }
    }

    /// One fix for all that have a kind of finding, if they are several.
    pub fn fix_all(&self, kind: FindingKind, result: &CheckResult) -> Option<Link> {
        if result.is_stale() {
            return None;
        }
        let topics = format!("finding={}", kind.key());
        match self.remedies.of_all(result.found())? {
            FixAction::MoveToLiveBrokers => self.plan("Move all to live brokers", &format!("{topics}&goal=drain-only")),
            FixAction::Replicate(factor) => {
                self.plan(&format!("Plan {factor} replicas for all"), &format!("{topics}&replicationFactor={factor}"))
            }
            FixAction::Rebalance => self.plan("Rebalance all", &topics),
            FixAction::EvenOutLeaders => self.plan("Even out all leaders", &format!("{topics}&goal=leaders-only")),
            FixAction::PreferredElection => self.elect(&ResourceScope::Cluster, self.links.path("/leader/elect")),
            FixAction::RemoveThrottle => self.remove_rates("Remove from all brokers", "", result.found()),
            _ => None,
        }
    }

    fn form(&self, finding: &Finding, action: FixAction) -> Option<Link> {
        match &finding.subject {
            FindingSubject::Cluster => (!self.handle.declared && self.may::<UpdateCluster>(&ResourceScope::Cluster))
                .then(|| Link::new("Check its settings", self.urls.update_cluster(self.handle.name()))),
            FindingSubject::Broker(broker) | FindingSubject::LogDir { broker, .. } => {
                self.for_broker(finding, *broker, action)
            }
            FindingSubject::ConfigKey(key) => {
                let FixAction::EditOnBroker(id) = action else { return None };
                let href = format!("{}?key={}", self.links.broker_form(id, "updateConfig"), encode(key));
                self.may_edit_broker(id, key).then(|| Link::new(format!("Edit on broker {id}"), href))
            }
            FindingSubject::Topic(name) => self.for_topic(finding, name, action),
            FindingSubject::Group(id) => self.for_group(OffsetStorage::Kafka, id, action),
            FindingSubject::ZkGroup(id) => self.for_group(OffsetStorage::ZooKeeper, id, action),
            FindingSubject::Connector { .. } => (self.may::<ControlConnector>(&ResourceScope::Cluster))
                .then(|| Link::new("Restart", format!("{}#restart-failed", self.page(&finding.subject)))),
            FindingSubject::Mirror { .. } => (self.app.allows(Feature::ReadMirrors))
                .then(|| Link::new("Inspect the flow", self.page(&finding.subject))),
            FindingSubject::ZkGroups | FindingSubject::Connect(_) => None,
        }
    }

    fn for_topic(&self, finding: &Finding, name: &str, action: FixAction) -> Option<Link> {
        let scope = ResourceScope::topics([name]);
        let named = format!("t={}", encode(name));
        match action {
            FixAction::UncleanElection => {
                let form = self.links.path(&format!("/leader/unclean?topic={}", encode(name)));
                (self.may::<ElectUnclean>(&scope) && self.can(Capability::UncleanElection))
                    .then(|| Link::new("Unclean election…", form).danger())
            }
            FixAction::PreferredElection => self.elect(&scope, self.links.election(name)),
            FixAction::MoveToLiveBrokers => self.plan("Move to live brokers", &format!("{named}&goal=drain-only")),
            FixAction::Replicate(factor) => {
                self.plan(&format!("Plan {factor} replicas"), &format!("{named}&replicationFactor={factor}"))
            }
            FixAction::Rebalance => self.plan("Rebalance", &named),
            FixAction::EvenOutLeaders => self.plan("Even out leaders", &format!("{named}&goal=leaders-only")),
            FixAction::SetMinIsr(min) => {
                self.configure(&format!("Set min ISR to {min}"), name, &[format!("min.insync.replicas={min}")])
            }
            FixAction::RemoveThrottle => {
                let cleared: Vec<_> = throttle_keys(finding).map(|key| format!("{key}=")).collect();
                self.configure("Remove", name, &cleared)
            }
            FixAction::AbortTransaction if self.may::<AbortTransaction>(&scope) => {
                let mut stranded = self.snapshot.transactions.get()?.stranded.iter();
                let first = stranded.find(|transaction| {
                    transaction.verdict == HangingStatus::Hanging && *transaction.write.partition.topic == *name
                })?;
                Some(Link::new("Abort…", self.links.abort(first.write.key())))
            }
            FixAction::DeleteTopic => (self.may::<DeleteTopic>(&scope) && self.can(Capability::DeleteTopics))
                .then(|| Link::new("Delete…", self.links.topic_form(name, "confirm_delete"))),
            _ => None,
        }
    }

    fn for_broker(&self, finding: &Finding, id: BrokerId, action: FixAction) -> Option<Link> {
        match action {
            FixAction::Unregister => (self.may::<UnregisterBroker>(&ResourceScope::Cluster)
                && self.snapshot.is_kraft())
            .then(|| Link::new("Unregister…", self.links.broker_form(id, "unregister"))),
            FixAction::Drain => self.plan(&format!("Drain broker {id}"), &format!("drain={id}")),
            FixAction::BalanceLoad => self.plan("Balance load", "goal=balance-load"),
            FixAction::BalanceDisks => self.plan("Balance disks", "goal=balance-disk"),
            FixAction::MoveBetweenLogDirs => (self.app.allows(Feature::BrokerManager) && self.may_plan())
                .then(|| Link::new("Move between log dirs", self.links.broker_form(id, "logDirs"))),
            FixAction::RemoveThrottle => {
                self.remove_rates("Remove", &format!("?broker={id}"), std::slice::from_ref(finding))
            }
            _ => None,
        }
    }

    fn for_group(&self, store: OffsetStorage, id: &str, action: FixAction) -> Option<Link> {
        let group = self.snapshot.offsets.get()?.group(store, id)?;
        let scope = ResourceScope::group(id, group.topics.iter().map(|topic| &*topic.name));
        let form = |label: &str, form: &str| Link::new(label, self.links.group_form(store, id, form, None));
        match action {
            FixAction::DeleteGroup => (self.may::<DeleteGroup>(&scope)
                && (store == OffsetStorage::ZooKeeper || self.can(Capability::DeleteGroups)))
            .then(|| form("Delete…", "delete")),
            FixAction::ResetOffsets => self.may::<PreviewOffsets>(&scope).then(|| form("Reset offsets…", "reset")),
            FixAction::RaiseRetention(topic) => self.configure("Raise retention", &topic, &[]),
            _ => None,
        }
    }

    fn plan(&self, label: &str, query: &str) -> Option<Link> {
        self.may_plan().then(|| Link::new(label, self.links.path(&format!("/assignment/confirm?{query}"))))
    }

    fn elect(&self, scope: &ResourceScope, form: String) -> Option<Link> {
        (self.may::<ElectLeaders>(scope) && self.can(Capability::PreferredElection))
            .then(|| Link::new("Elect preferred leaders", form))
    }

    /// Each of `settings` is `key=value`, or `key=` to remove the key.
    fn configure(&self, label: &str, topic: &str, settings: &[String]) -> Option<Link> {
        let mut form = self.links.topic_form(topic, "updateConfig");
        for (index, setting) in settings.iter().enumerate() {
            form += &format!("{}set={}", if index == 0 { '?' } else { '&' }, encode(setting));
        }
        (self.may::<EditTopicConfig>(&ResourceScope::topics([topic])) && self.can(Capability::EditTopicConfigs))
            .then(|| Link::new(label, form))
    }

    fn remove_rates(&self, label: &str, query: &str, found: &[Finding]) -> Option<Link> {
        let may_remove = |finding: &Finding| match finding.subject {
            FindingSubject::Broker(id) => throttle_keys(finding).all(|key| self.may_edit_broker(id, key)),
            _ => true,
        };
        found.iter().all(may_remove).then(|| Link::new(label, self.links.path(&format!("/throttles/delete{query}"))))
    }

    fn may_plan(&self) -> bool {
        self.may::<CreatePlan>(&ResourceScope::Cluster) && self.can(Capability::Reassign)
    }

    fn may_edit_broker(&self, id: BrokerId, key: &str) -> bool {
        self.app.allows(EditBrokerConfig::feature_for(BrokerConfigScope::Broker(id), key))
            && self.may::<EditBrokerConfig>(&ResourceScope::Cluster)
            && self.can(Capability::EditBrokerConfigs)
    }

    fn may<C: Command>(&self, scope: &ResourceScope) -> bool {
        self.app.allows(Need::command_on::<C>(self.handle.name(), scope))
    }

    fn can(&self, capability: Capability) -> bool {
        self.snapshot.lacks(capability).is_none()
    }
}

/// The config keys that a leftover throttle has set.
pub fn throttle_keys(finding: &Finding) -> impl Iterator<Item = &'static str> + use<> {
    let keys = if let FindingDetail::Throttle(keys) = finding.detail { Some(keys) } else { None };
    keys.into_iter().flatten().flatten()
}
