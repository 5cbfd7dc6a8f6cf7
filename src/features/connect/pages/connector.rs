//! One connector: its tasks and their traces, its offsets, and its deletion.

use askama::Template;
use axum::response::{IntoResponse, Redirect, Response};
use cmak_connect::ConnectorAction;
use cmak_engine::cluster::AcceptedWrite;
use cmak_model::{
    Connector, ConnectorConfig, ExecutionState, ExecutionStatus, HIDDEN_VALUE, SeverityLevel, simple_class,
};

use super::{open, showing, state, tasks, topics};
use crate::app::Error;
use crate::features::connect::TAB;
use crate::features::connect::commands::ControlConnector;
use crate::features::connect::reads::ConnectClusterId;
use crate::ui::parts::values;
use crate::ui::{ClusterPage, Form, LabeledValue, Link, Shell, Span, Table, done, number, render};
use crate::web::column::{Value, columns};
use crate::web::list::Row;

const TOPICS_SHOWN: usize = 100;

#[derive(Template)]
#[template(path = "connect/connector.html")]
struct ConnectorPage {
    shell: Shell,
    form: Form,
    /// Each action's word and label.
    buttons: Vec<(&'static str, &'static str)>,
    facts: Vec<LabeledValue>,
    /// Only for those who may restart them.
    task_ids: Vec<i32>,
    tasks: Table,
    traces: Vec<StackTrace>,
    config: Table,
}

struct StackTrace {
    id: String,
    title: String,
    cause: String,
    text: String,
}

#[derive(Template)]
#[template(path = "connect/confirm.html")]
struct ConfirmPage {
    shell: Shell,
    form: Form,
    offsets: Option<Table>,
    explanation: String,
    /// `None` where the action is not offered.
    button: Option<&'static str>,
    prompt: String,
    cancel: String,
}

/// A partition and its offset, as JSON.
struct OffsetRow(String, String);

pub async fn show(page: ClusterPage) -> Response {
    page.respond(TAB, details(&page, Form::default()))
}

pub async fn control(mut page: ClusterPage, mut form: Form) -> Response {
    // The list of tasks is sent along with every button.
    let (word, task) = match form.value("action").to_owned() {
        word if word == "restart-task" => ("restart".to_owned(), form.required("task", number(0..=i32::MAX))),
        word => (word, None),
    };
    let Some(action) = ConnectorAction::parse(&word, task).filter(|_| form.is_valid()) else {
        return page.bad_request(
            "The action must be pause, resume, stop, restart, restart-failed, or restart-task with a task.",
        );
    };
    match execute(&page, action, "").await {
        Ok(_) => return Redirect::to(&own_url(&page)).into_response(),
        Err(error) => form.fail(&error),
    }
    page.refresh();
    let complaints = form.complaints().join(" ");
    page.respond(TAB, details(&page, form).map_err(|_| Error::Invalid(complaints)))
}

pub async fn offsets(page: ClusterPage, mut form: Form) -> Response {
    let name = name(&page);
    if !page.repeatable {
        match execute(&page, ConnectorAction::ResetOffsets, form.value("confirm")).await {
            Ok(_) => {
                let message = format!("The offsets of {name} are reset. The audit log has them as they were.");
                return done(page.shell(TAB, name), message, vec![Link::new("Go to the connector", own_url(&page))]);
            }
            Err(error) => form.fail(&error),
        }
    }
    let read = async {
        let view = open(&page)?;
        Ok((view.offsets(name).await?, view.connector(name)?.status.state == ExecutionState::Stopped))
    };
    let (offsets, is_stopped) = match read.await {
        Ok(read) => read,
        Err(error) => return page.fail(TAB, &error),
    };
    let mut rows: Vec<_> =
        offsets.iter().map(|entry| OffsetRow(entry.partition.to_string(), entry.offset.to_string())).collect();
    rows.sort_by(|a, b| a.0.cmp(&b.0));
    let table = Table::main(&page, "offset", rows)
        .styled(OffsetColumn::PARTITION, |span| span.code().class("wrap"))
        .text("Offset", |row| Span::text(&row.1).code().class("wrap"))
        .empty("The connector has stored no offset.");
    let explanation = if is_stopped {
        "A reset makes the connector start from the beginning when it is resumed, and copy everything again."
    } else {
        "Offsets can be reset only while the connector is stopped."
    };
    let button = (is_stopped && page.offers::<ControlConnector>()).then_some("Reset offsets");
    confirm(&page, "Offsets", form, Some(table.build()), explanation.to_owned(), button)
}

pub async fn delete(page: ClusterPage, mut form: Form) -> Response {
    if let Some(refusal) = page.refusal::<ControlConnector>(TAB) {
        return refusal;
    }
    let name = name(&page);
    if !page.repeatable {
        match execute(&page, ConnectorAction::Delete, form.value("confirm")).await {
            Ok(_) => {
                let links = vec![Link::new("All connectors", TAB.url(&page.links))];
                return done(page.shell(TAB, name), format!("The connector {name} is deleted."), links);
            }
            Err(error) => form.fail(&error),
        }
    } else if let Err(error) = open(&page).and_then(|view| view.connector(name).map(drop)) {
        return page.fail(TAB, &error);
    }
    let explanation = format!(
        "This deletes the connector {name} and its config from the cluster {}. Its topics and offsets stay, so a new \
         connector of the same name carries on from them.",
        page.name()
    );
    confirm(&page, "Delete connector", form, None, explanation, Some("Delete connector"))
}

fn confirm(
    page: &ClusterPage,
    title: &str,
    form: Form,
    offsets: Option<Table>,
    explanation: String,
    button: Option<&'static str>,
) -> Response {
    let shell = page.shell(TAB, title).under(name(page), own_url(page));
    let prompt = format!("Type {} to confirm", name(page));
    render(form.status(), &ConfirmPage { shell, form, offsets, explanation, button, prompt, cancel: own_url(page) })
}

fn details(page: &ClusterPage, form: Form) -> Result<ConnectorPage, Error> {
    let view = open(page)?;
    let connector = view.connector(name(page))?;
    let is_stale = view.part.freshness.failure.is_some();
    let may_control = page.offers::<ControlConnector>();
    let link = |text, path| Link::new(text, format!("{}/{path}", own_url(page)));
    let mut shell = showing(page, page.shell(TAB, &connector.name), &view)
        .action(may_control, link("Edit config", "edit"))
        .action(true, link("Offsets", "offsets"))
        .action(may_control, link("Delete…", "delete").danger());
    let failed = (connector.tasks_in(&ExecutionState::Failed) > 0)
        .then(|| Span::badge("a task failed", SeverityLevel::Critical));
    shell.marks = state(&connector.status.state, is_stale).and(failed);
    let facts = vec![
        LabeledValue::new("Connect cluster", Span::text(&view.id.connect)),
        LabeledValue::new(
            "Plug-in",
            Span::text(simple_class(connector.class()))
                .name()
                .and(connector.kind.as_ref().map(|kind| Span::text(kind).muted())),
        ),
        LabeledValue::new("Worker", values::text_or(connector.status.worker.as_ref(), "it has none")),
        LabeledValue::new("Tasks", tasks(connector)),
        LabeledValue::new("Topics", topics(page, connector, TOPICS_SHOWN)),
    ];
    let task_table = Table::plain(page, "Tasks", &connector.tasks)
        .number("Task", |(id, _)| Span::text(id))
        .text("State", |(_, task)| state(&task.state, is_stale))
        .text("Worker", |(_, task)| values::text_or(task.worker.as_ref(), "it has none"))
        .empty(match connector.status.state {
            ExecutionState::Stopped => "A stopped connector has no tasks.",
            _ => "The connector has asked for no task.",
        });
    let trace = |id: String, title: String, status: &ExecutionStatus| {
        Some(StackTrace { id, title, cause: status.cause()?.to_owned(), text: status.trace.clone()? })
    };
    let of_tasks =
        connector.tasks.iter().filter_map(|(id, task)| trace(format!("trace-{id}"), format!("Task {id} failed"), task));
    Ok(ConnectorPage {
        shell,
        form,
        buttons: if may_control { buttons(connector) } else { Vec::new() },
        facts,
        task_ids: connector.tasks.keys().copied().filter(|_| may_control).collect(),
        tasks: task_table.build(),
        traces: trace("trace".into(), "The connector failed".into(), &connector.status)
            .into_iter()
            .chain(of_tasks)
            .collect(),
        config: config_table(page, "Config", &connector.config),
    })
}

fn buttons(connector: &Connector) -> Vec<(&'static str, &'static str)> {
    let paused = connector.status.state == ExecutionState::Paused;
    let stopped = connector.status.state == ExecutionState::Stopped;
    let all = [
        (connector.has_failed(), ("restart-failed", "Restart failed")),
        (paused || stopped, ("resume", "Resume")),
        (!paused && !stopped, ("pause", "Pause")),
        (!stopped, ("stop", "Stop")),
        (!stopped, ("restart", "Restart all")),
    ];
    all.into_iter().filter_map(|(offered, button)| offered.then_some(button)).collect()
}

pub fn config_table(page: &ClusterPage, title: &'static str, config: &ConnectorConfig) -> Table {
    let value = |value: &str| {
        if value == HIDDEN_VALUE { Span::text(value).muted() } else { Span::text(value).code().class("wrap") }
    };
    Table::plain(page, title, config)
        .text("Key", |(key, _)| Span::text(key).code().name())
        .text("Value", |(_, text)| value(text))
        .build()
}

async fn execute(page: &ClusterPage, action: ConnectorAction, confirm: &str) -> Result<AcceptedWrite, Error> {
    let id = ConnectClusterId::new(page.name(), page.path("connect").unwrap_or_default());
    page.execute(ControlConnector { id, name: name(page).to_owned(), action, confirm: confirm.to_owned() }).await
}

fn name(page: &ClusterPage) -> &str {
    page.path("connector").unwrap_or_default()
}

fn own_url(page: &ClusterPage) -> String {
    page.links.connector(page.path("connect").unwrap_or_default(), name(page))
}

columns!(OffsetColumn, OffsetRow, PARTITION = text("partition", "Partition", |row| Value::Text(&row.0)),);

impl Row for OffsetRow {
    fn any_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.0)
    }
}
