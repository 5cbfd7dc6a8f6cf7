//! The form for a new plan.

use std::collections::BTreeSet;

use askama::Template;
use axum::response::Response;
use cmak_engine::plans::PlanRequest;
use cmak_model::{Broker, BrokerId, Capability, FindingKind, FindingSubject};
use cmak_planner::MAX_REPLICATION_FACTOR;

use super::make;
use super::topic_replicas::TopicReplicas;
use crate::access::Need;
use crate::app::Error;
use crate::features::plans::commands::CreatePlan;
use crate::features::plans::views::GOALS;
use crate::features::plans::{TAB, views};
use crate::ui::{ClusterPage, Form, Link, Shell, chosen_brokers, number, render};

const MAX_TOPICS: usize = 100_000;

/// The label and the hint of each of [`GOALS`].
const GOAL_WORDS: [(&str, &str); GOALS.len()] = [
    ("Rebalance", "Even replicas and leaders, spread over racks, with the fewest moves."),
    ("Drain only", "Moves what is on the brokers that are not ticked, and nothing else."),
    ("Leaders only", "Even preferred leaders. No data moves."),
    ("Balance disks", "Even bytes, whatever the number of replicas."),
    ("Balance load", "Even disk, bytes in and bytes out. It changes leaders first, and copies as little as it can."),
];

#[derive(Template)]
#[template(path = "plans/new.html")]
struct NewPlanForm {
    shell: Shell,
    form: Form,
    action: String,
    cancel: String,
    /// Each with whether it is ticked.
    brokers: Vec<(bool, Broker)>,
    /// Those that take no new replicas, each with the reason.
    fixed: Vec<(BrokerId, &'static str)>,
    /// For a form that was opened for one topic.
    replicas: Option<TopicReplicas>,
}

/// `t` names a topic, `finding` a kind whose topics are all meant, and `drain` a broker. `goal` and `replicationFactor`
/// fill in their fields.
pub async fn form(page: ClusterPage) -> Response {
    if let Some(remark) = page.lacking(Capability::Reassign, TAB) {
        return remark;
    }
    let mut form = Form::default();
    let goal = page.params.get("goal").filter(|goal| GOALS.contains(goal));
    let default_goal = if page.params.get("drain").is_some() { "drain-only" } else { "rebalance" };
    form.set("goal", goal.unwrap_or(default_goal));
    form.set("replicationFactor", page.params.get("replicationFactor").unwrap_or(""));
    let checked = page.app.require(Need::command::<CreatePlan>(page.name())).and_then(|()| page.metadata());
    match checked.and_then(|_| named_topics(&page)) {
        Ok(topics) => {
            form.set("topics", topics);
            show(&page, form).await
        }
        Err(error) => page.fail(TAB, &error),
    }
}

fn named_topics(page: &ClusterPage) -> Result<String, Error> {
    let Some(key) = page.params.get("finding") else {
        return Ok(page.params.get("t").unwrap_or("").to_owned());
    };
    let findings = page.app.findings(&page.handle);
    let found = FindingKind::parse(key).map_or(&[][..], |kind| findings.kind(kind).found());
    let topics: Vec<_> = found
        .iter()
        .filter_map(|finding| if let FindingSubject::Topic(name) = &finding.subject { Some(&**name) } else { None })
        .collect();
    // A blank field would mean the whole cluster.
    if topics.is_empty() {
        return Err(Error::NotFound(format!("No topic has the finding {key:?} now.")));
    }
    Ok(topics.join(" "))
}

pub async fn submit(page: ClusterPage, mut form: Form) -> Response {
    if let Some(refusal) = page.refusal::<CreatePlan>(TAB) {
        return refusal;
    }
    let names = form.value("topics").split(|c: char| c == ',' || c.is_whitespace());
    let names = names.filter(|name| !name.is_empty());
    if names.clone().nth(MAX_TOPICS).is_some() {
        return page
            .bad_request(format!("A plan may name at most {MAX_TOPICS} topics. Leave the field blank for all."));
    }
    let topics: BTreeSet<_> = names.map(str::to_owned).collect();
    let brokers = chosen_brokers(&mut form);
    let factor = form.optional("replicationFactor", number(1..=MAX_REPLICATION_FACTOR));
    let goal = form.required("goal", |name| views::goal(name, factor));
    if let Some(goal) = goal.filter(|_| form.is_valid()) {
        let request = PlanRequest::Generate { topics: Some(topics).filter(|topics| !topics.is_empty()), brokers, goal };
        if let Some(response) = make(&page, &mut form, Ok(CreatePlan::new(page.name(), request))).await {
            return response;
        }
    }
    show(&page, form).await
}

async fn show(page: &ClusterPage, form: Form) -> Response {
    let chosen = chosen_brokers(&mut form.clone());
    let drained = page.params.get("drain").and_then(|id| id.parse().ok());
    let mut brokers = page.snapshot.brokers();
    brokers.retain(|broker| broker.live || broker.load.replicas > 0);
    // A link that asks for a drain and names no broker means those that are down.
    let drains_down = drained.is_none() && page.params.get("goal") == Some("drain-only");
    let is_ticked = |broker: &Broker| match &chosen {
        Some(chosen) => chosen.contains(&broker.id),
        None => Some(broker.id) != drained && (broker.live || !drains_down),
    };
    let condition = |broker: &Broker| {
        let cordoned = page.snapshot.is_cordoned(broker.id).then_some("cordoned");
        Some((broker.id, (!broker.live).then_some("down").or(cordoned)?))
    };
    let replicas = match page.params.get("t") {
        Some(topic) => TopicReplicas::of(page, topic).await,
        None => Ok(None),
    };
    let replicas = match replicas {
        Ok(replicas) => replicas,
        Err(error) => return page.fail(TAB, &error),
    };
    let by_hand = page
        .params
        .get("t")
        .map(|topic| Link::new("Assign by hand", page.links.topic_form(topic, "assignments/manual")));
    let view = NewPlanForm {
        shell: Shell { actions: by_hand.into_iter().collect(), ..page.shell(TAB, "New plan") },
        form,
        action: page.links.path("/plans"),
        cancel: TAB.url(&page.links),
        fixed: brokers.iter().filter_map(condition).collect(),
        brokers: brokers.into_iter().map(|broker| (is_ticked(&broker), broker)).collect(),
        replicas,
    };
    render(view.form.status(), &view)
}
