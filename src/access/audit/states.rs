//! How the things that commands change are written in the audit log.

use std::collections::BTreeMap;
use std::fmt::Display;

use cmak_engine::plans::{PlanDraft, PlanStep, StoredPlan};
use cmak_engine::timeline::{EventAuthor, OwnChange};
use cmak_model::{
    ConfigChange, HIDDEN_VALUE, LeaderAction, LeaderOutcome, LeaderReport, Partition, SecretKeys, Snapshot,
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::access::command::Permit;

/// Names or numbers as a subject lists them: `a, b, c`.
pub fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Records several things by name, each as it was and as it is to be.
pub fn record<B: Serialize, A: Serialize>(permit: &Permit, things: impl Iterator<Item = (impl Display, B, A)>) {
    let (before, after): (BTreeMap<_, _>, BTreeMap<_, _>) =
        things.map(|(name, before, after)| ((name.to_string(), before), (name.to_string(), after))).unzip();
    permit.changes(before, after);
}

/// A value before is the one that was in force, whether or not it was an override. Null after is no override.
pub fn record_config(permit: &Permit, changes: &[ConfigChange]) {
    let states = changes.iter().map(|ConfigChange { name, before, after }| {
        let hidden = before.as_ref().is_some_and(|entry| entry.sensitive);
        let show =
            |value: Option<&str>| value.map(|value| if hidden { HIDDEN_VALUE } else { shown(name, value) }.to_owned());
        (name, show(before.as_ref().and_then(|entry| entry.value.as_deref())), show(after.as_deref()))
    });
    record(permit, states);
}

/// Before an election, whose outcome [`record_leaders`] then records: the leaders of the partitions that it is about.
pub fn record_present_leaders(permit: &Permit, snapshot: &Snapshot, is_affected: impl Fn(&str, &Partition) -> bool) {
    let mut leaders = BTreeMap::new();
    for topic in snapshot.metadata.get().into_iter().flat_map(|metadata| metadata.topics.values()) {
        for partition in topic.partitions.iter().filter(|partition| is_affected(&topic.name, partition)) {
            leaders.insert(format!("{}-{}", topic.name, partition.id), json!({ "leader": partition.leader }));
        }
    }
    permit.changes(leaders, ());
}

/// It also has the timeline say who moved them.
pub fn record_leaders(permit: &Permit, report: &LeaderReport) {
    let is_changed = |outcome| matches!(outcome, LeaderOutcome::Elected | LeaderOutcome::Reordered);
    let changed = report.results.iter().filter(|result| is_changed(result.outcome));
    let change = OwnChange::Leaders(changed.map(|result| result.id.clone()).collect());
    match report.action {
        LeaderAction::Scheduled => permit.attribute_to(EventAuthor::Schedule, change),
        _ => permit.attribute(change),
    }
    let results = report.results.iter().filter(|result| result.outcome != LeaderOutcome::NotNeeded);
    let states = results.map(|result| {
        let after = json!({ "leader": result.leader, "replicas": &*result.replicas, "result": result.outcome.label() });
        (&result.id, json!({ "leader": result.leader_before }), after)
    });
    record(permit, states);
}

pub fn record_moves(permit: &Permit, draft: &PlanDraft) {
    let states = draft.steps().map(|step| match step {
        PlanStep::Brokers(step) => {
            (format!("{}-{}", step.topic, step.partition), json!(step.before), json!(step.after))
        }
        PlanStep::Dir(step) => {
            (format!("{}-{} on {}", step.topic, step.partition, step.broker), json!(step.from), json!(step.to))
        }
    });
    record(permit, states);
}

pub fn plan(plan: &StoredPlan) -> Value {
    let orders = plan.run.as_ref().map(|run| run.orders);
    json!({ "plan": plan.id, "state": plan.state().label(), "moves": plan.heading.moves, "orders": orders })
}

/// Enough to make the topic again.
pub fn topic(snapshot: &Snapshot, name: &str) -> Option<Value> {
    let topic = snapshot.metadata.get()?.topics.get(name)?;
    let configs: Option<BTreeMap<_, _>> = snapshot.topic_config(name).map(|config| {
        config
            .overrides()
            .map(|entry| (&entry.name, entry.value.as_deref().map(|value| shown(&entry.name, value))))
            .collect()
    });
    let partitions = topic.partitions.len();
    let factor = topic.figures.replication_factor;
    Some(json!({ "partitions": partitions, "replicationFactor": factor, "configs": configs }))
}

/// Brokers do not know which of a plug-in's keys are secret, so the name is judged too.
pub fn shown<'a>(key: &str, value: &'a str) -> &'a str {
    let names_a_key = key.to_ascii_lowercase().contains(".key");
    if names_a_key || SecretKeys::default().hides(key, value) { HIDDEN_VALUE } else { value }
}
