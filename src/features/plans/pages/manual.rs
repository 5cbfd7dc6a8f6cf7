//! Plans that are typed or imported.

use askama::Template;
use axum::response::Response;
use cmak_engine::plans::{PlanRequest, TargetAssignment};
use cmak_model::{Broker, BrokerId, Capability, Topic};
use cmak_planner::PartitionAssignment;

use super::make;
use crate::access::Need;
use crate::app::Error;
use crate::features::jmx_metrics::panels::lasting_load;
use crate::features::plans::TAB;
use crate::features::plans::commands::CreatePlan;
use crate::ui::parts::values;
use crate::ui::{BaselineValues, Cell, ClusterPage, Form, Shell, Tab, Table, render};

#[derive(Template)]
#[template(path = "plans/import.html")]
struct ImportPlanForm {
    shell: Shell,
    form: Form,
    cancel: String,
}

#[derive(Template)]
#[template(path = "plans/manual.html")]
struct ManualForm {
    shell: Shell,
    form: Form,
    action: String,
    cancel: String,
    read_version: i32,
    brokers: Vec<Broker>,
    /// Each partition's id, its field and its replicas now.
    rows: Vec<(i32, String, Cell)>,
    load: Option<Table>,
}

/// `from` names a plan to start from.
pub async fn import(page: ClusterPage, mut form: Form) -> Response {
    if let Some(remark) = page.lacking(Capability::Reassign, TAB) {
        return remark;
    }
    if let Some(refusal) = page.refusal::<CreatePlan>(TAB) {
        return refusal;
    }
    let from = page.params.get("from").and_then(|id| id.parse().ok());
    if !page.repeatable {
        let command = form.file_or("json").and_then(|text| CreatePlan::import(page.name(), text));
        if let Some(response) = make(&page, &mut form, command).await {
            return response;
        }
    } else if let Some(id) = from {
        match async { Ok::<_, Error>(page.app.runner(page.name())?.plan(id).await?) }.await {
            Ok(plan) => form.set("json", plan.draft.reassignment_json()),
            Err(error) => return page.fail(TAB, &error),
        }
    }
    let (title, cancel) = match from {
        Some(id) => (format!("Edit a copy of plan {id}"), page.links.plan(id)),
        None => ("Import a plan".to_owned(), TAB.url(&page.links)),
    };
    let view = ImportPlanForm { shell: page.shell(TAB, &title), form, cancel };
    render(view.form.status(), &view)
}

/// Shows a field for each partition of a topic, and for a POST makes the plan.
pub async fn edit_topic(page: ClusterPage, mut form: Form) -> Response {
    if let Some(remark) = page.lacking(Capability::Reassign, Tab::TOPICS) {
        return remark;
    }
    let topic =
        match page.app.require(Need::command::<CreatePlan>(page.name())).and_then(|()| page.topic(page.topic_name())) {
            Ok(topic) => topic,
            Err(error) => return page.fail(Tab::TOPICS, &error),
        };
    let placed = placement_fields(topic);
    if page.repeatable {
        form.set_baseline(&placed);
    } else if !form.catch_up(&placed)
        && let Some(wanted) = wanted(&mut form, topic)
        && let Some(response) =
            make(&page, &mut form, Ok(CreatePlan::new(page.name(), PlanRequest::ByHand(wanted)))).await
    {
        return response;
    }
    let row = |partition: &cmak_model::Partition| {
        let name = field(partition.id);
        if !form.has(&name) {
            form.set(name.clone(), &placed[&name]);
        }
        (partition.id, name, values::chips(partition.replicas.iter().copied()))
    };
    let view = ManualForm {
        rows: topic.partitions.iter().map(row).collect(),
        shell: page.shell(Tab::TOPICS, "Assign by hand").under(&topic.name, page.links.topic(&topic.name)),
        action: page.links.topic_form(&topic.name, "assignments/plan"),
        cancel: page.links.topic(&topic.name),
        read_version: topic.read_version(),
        load: lasting_load(&page),
        brokers: page
            .snapshot
            .brokers()
            .into_iter()
            .filter(|broker| broker.live && !page.snapshot.is_cordoned(broker.id))
            .collect(),
        form,
    };
    render(view.form.status(), &view)
}

fn wanted(form: &mut Form, topic: &Topic) -> Option<TargetAssignment> {
    // The fields that were left alone would otherwise undo the other change.
    if form.read_version("readVersion").is_some_and(|version| version != topic.read_version()) {
        form.reject_whole(
            "The topic's placement has changed meanwhile. Compare the fields with it, and send the form again.",
        );
    }
    let placement = |partition: &cmak_model::Partition| {
        let replicas = form.required(&field(partition.id), broker_ids)?;
        Some(PartitionAssignment {
            topic: topic.name.to_string(),
            partition: partition.id,
            replicas,
            bytes: None,
            traffic: None,
        })
    };
    let partitions = topic.partitions.iter().filter_map(placement).collect();
    form.is_valid().then(|| TargetAssignment { partitions, ..TargetAssignment::default() })
}

fn placement_fields(topic: &Topic) -> BaselineValues {
    let mut fields = BaselineValues::new();
    for partition in &topic.partitions {
        let ids: Vec<_> = partition.replicas.iter().map(BrokerId::to_string).collect();
        fields.insert(field(partition.id), ids.join(", "));
    }
    fields
}

fn field(partition: i32) -> String {
    format!("partition{partition}")
}

fn broker_ids(text: &str) -> Result<Vec<BrokerId>, &'static str> {
    let ids = text.split([',', ' ']).filter(|id| !id.is_empty()).map(str::parse);
    ids.collect::<Result<_, _>>().map_err(|_| "Must be broker ids, such as 1, 2, 3")
}
