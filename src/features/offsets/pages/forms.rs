//! Resetting, importing, exporting and deleting a group's offsets, and deleting the group. The group is always named in
//! the query, which can carry any id.

use askama::Template;
use axum::response::Response;
use cmak_model::{
    Capability, Group, GroupKind, OffsetStorage, ResetTarget, ResourceScope, SeverityLevel, confirmation_for,
};

use super::changes::{changes_table, preview};
use crate::access::Need;
use crate::app::Error;
use crate::features::offsets::commands::{DeleteGroup, DeleteOffsets, PreviewOffsets};
use crate::features::offsets::operations::OffsetChangeRequest;
use crate::features::offsets::views::{export_csv, find_changes, storage_badge};
use crate::ui::parts::values;
use crate::ui::{ClusterPage, Form, Link, Notice, Shell, Tab, Table, applied, done, render};
use crate::web::partition_list::partition_list;

/// The picker that goes with the field `value`.
const TIME_PICKER: &str = "valueLocal";

/// The group that a form is about.
#[derive(Clone, Copy)]
struct GroupRef<'a> {
    store: OffsetStorage,
    id: &'a str,
}

#[derive(Template)]
#[template(path = "offsets/reset_offsets.html")]
struct ResetForm {
    shell: Shell,
    form: Form,
    cancel: String,
    /// The group's topics, as suggestions.
    topics: Vec<String>,
    targets: Vec<&'static str>,
    value_hint: String,
    has_time: bool,
    history: Table,
}

#[derive(Template)]
#[template(path = "offsets/import_offsets.html")]
struct ImportOffsetsForm {
    shell: Shell,
    form: Form,
    cancel: String,
    /// Whether the URL names no group, so that the form must ask for one.
    asks_group: bool,
    has_zookeeper: bool,
}

#[derive(Template)]
#[template(path = "offsets/delete_group.html")]
struct DeleteForm<'a> {
    shell: Shell,
    form: Form,
    cancel: String,
    cluster: &'a str,
    group: &'a str,
    /// Set where only the offsets on this topic are to go.
    topic: Option<&'a str>,
    prompt: String,
}

/// Adds the buttons that lead here to a group's page.
pub fn add_offset_actions(page: &ClusterPage, shell: Shell, group: &Group, topic: Option<&str>) -> Shell {
    let link =
        |text, form, topic| Link::new(text, page.links.group_form(group.report.store(), &group.report.id, form, topic));
    let scope = ResourceScope::group(&group.report.id, topic);
    let has_offsets = group.report.kind.commits_offsets();
    let may_write = page.app.allows(Need::command_on::<PreviewOffsets>(page.name(), &scope));
    let delete = if topic.is_some() { "Delete offsets…" } else { "Delete…" };
    shell
        .action(has_offsets && may_write, link("Reset offsets", "reset", topic))
        .action(has_offsets && topic.is_none(), link("Export CSV", "export", None))
        .action(has_offsets && may_write && topic.is_none(), link("Import CSV", "import", None))
        .action(may_write && group.report.kind != GroupKind::Share, link(delete, "delete", topic).danger())
}

pub async fn export(page: ClusterPage) -> Response {
    let group = match GroupRef::in_query(&page) {
        Ok(group) => group,
        Err(reason) => return page.bad_request(reason),
    };
    export_csv(&page.handle, group.store, group.id, false)
        .await
        .unwrap_or_else(|error| page.fail(Tab::CONSUMERS, &error))
}

/// Shows the form for a GET, and acts on it for a POST, as do [`import`] and [`delete`].
pub async fn reset(page: ClusterPage, mut form: Form) -> Response {
    let group = match GroupRef::in_query(&page) {
        Ok(group) => group,
        Err(reason) => return page.bad_request(reason),
    };
    if let Some(refusal) = page.refusal::<PreviewOffsets>(Tab::CONSUMERS) {
        return refusal;
    }
    if page.repeatable {
        form.set("topic", page.params.get("topic").unwrap_or(""));
    } else if let Some(request) = reset_request(&mut form) {
        match preview(&page, PreviewOffsets::new(page.name(), group.id, request).kept_in(group.store)).await {
            Ok(response) => return response,
            Err(error) => form.fail(&error),
        }
    }
    let records = match find_changes(&page.app, page.name(), Some(group.store), Some(group.id)).await {
        Ok(records) => records,
        Err(error) => return page.fail(Tab::CONSUMERS, &error),
    };
    let topics = polled(&page, group).into_iter().flat_map(|group| &group.topics).map(|topic| topic.name.to_string());
    let without_time = page.snapshot.lacks(Capability::SeekByTime);
    let time_hint = without_time
        .as_deref()
        .unwrap_or("A pasted time is UTC unless it has an offset, or is milliseconds since 1970.");
    let view = ResetForm {
        targets: ResetTarget::KINDS.into_iter().filter(|&kind| kind != "time" || without_time.is_none()).collect(),
        value_hint: format!("{time_hint} A shift below 0 goes back."),
        has_time: without_time.is_none(),
        shell: warn_if_active(&page, shell(&page, group, "Reset offsets"), &form, group),
        cancel: group.url(&page),
        topics: topics.collect(),
        history: changes_table(&page, records).title("Earlier changes").note("Open one to undo it.").build(),
        form,
    };
    render(view.form.status(), &view)
}

pub async fn import(page: ClusterPage, mut form: Form) -> Response {
    if let Some(refusal) = page.refusal::<PreviewOffsets>(Tab::CONSUMERS) {
        return refusal;
    }
    let store = match OffsetStorage::parse(page.params.get("type").or(Some(form.value("type")))) {
        Ok(store) => store,
        Err(reason) => return page.bad_request(reason),
    };
    let named = page.params.get("id");
    if !page.repeatable
        && let Some(id) = named.map(str::to_owned).or_else(|| form.required_text("group"))
    {
        match run_import(&page, &form, GroupRef { store, id: &id }).await {
            Ok(response) => return response,
            Err(error) => form.fail(&error),
        }
    }
    let title = "Import offsets";
    let (shell, cancel) = match named.map(|id| GroupRef { store, id }) {
        Some(group) => (warn_if_active(&page, shell(&page, group, title), &form, group), group.url(&page)),
        None => (page.shell(Tab::CONSUMERS, title).help("offsets"), Tab::CONSUMERS.url(&page.links)),
    };
    let has_zookeeper = page.handle.config.zk_hosts.is_some();
    let view = ImportOffsetsForm { shell, form, cancel, asks_group: named.is_none(), has_zookeeper };
    render(view.form.status(), &view)
}

pub async fn delete(page: ClusterPage, mut form: Form) -> Response {
    let group = match GroupRef::in_query(&page) {
        Ok(group) => group,
        Err(reason) => return page.bad_request(reason),
    };
    if let Some(refusal) = page.refusal::<DeleteGroup>(Tab::CONSUMERS) {
        return refusal;
    }
    let topic = page.params.get("topic");
    let capability = if topic.is_some() { Capability::DeleteOffsets } else { Capability::DeleteGroups };
    if let Some(reason) = page.snapshot.lacks(capability).filter(|_| group.store == OffsetStorage::Kafka) {
        let instead = "Kafka drops a commit by itself once offsets.retention.minutes have passed.";
        return page.fail(Tab::CONSUMERS, &Error::Unsupported(format!("{reason} {instead}")));
    }
    let (title, confirmation) = match topic {
        Some(topic) => ("Delete offsets", topic.to_owned()),
        None => ("Delete group", confirmation_for(group.id)),
    };
    if !page.repeatable {
        form.require_same("confirm", &confirmation);
        if form.is_valid() {
            match run_delete(&page, group, topic, form.value("confirm")).await {
                Ok((message, links)) => return done(page.shell(Tab::CONSUMERS, title), message, links),
                Err(error) => form.fail(&error),
            }
        }
    }
    let shell = shell(&page, group, title);
    let view = DeleteForm {
        shell: if topic.is_none() || group.store == OffsetStorage::ZooKeeper {
            warn_if_active(&page, shell, &form, group)
        } else {
            shell
        },
        form,
        cancel: group.url(&page),
        cluster: page.name(),
        group: values::group_name(group.id),
        topic,
        prompt: format!("Type {confirmation} to confirm"),
    };
    render(view.form.status(), &view)
}

fn reset_request(form: &mut Form) -> Option<OffsetChangeRequest> {
    let partitions = form.optional("partitions", partition_list);
    let kind = form.required_text("to")?;
    let is_picked = form.text(TIME_PICKER).is_some();
    if is_picked && kind != "time" {
        form.reject(TIME_PICKER, "It goes only with a reset to a time. Choose that, or clear it");
        return None;
    }
    let value = if is_picked { form.picked_time("value")?.to_string() } else { form.value("value").to_owned() };
    let field = if is_picked { TIME_PICKER } else { "value" };
    let target = ResetTarget::parse(&kind, &value).map_err(|reason| form.reject(field, reason)).ok()?;
    form.is_valid().then(|| OffsetChangeRequest::Reset { target, topic: form.text("topic"), partitions })
}

async fn run_import(page: &ClusterPage, form: &Form, group: GroupRef<'_>) -> Result<Response, Error> {
    preview(page, PreviewOffsets::import(page.name(), group.id, form.file_or("csv")?)?.kept_in(group.store)).await
}

async fn run_delete(
    page: &ClusterPage,
    GroupRef { store, id }: GroupRef<'_>,
    topic: Option<&str>,
    typed: &str,
) -> Result<(String, Vec<Link>), Error> {
    let cluster = page.name().to_owned();
    let group = id.to_owned();
    let name = values::group_name(id);
    let ((change, outcome), message) = match topic {
        Some(topic) => (
            page.execute(DeleteOffsets { cluster, store, group, topic: topic.to_owned() }).await?,
            format!("The offsets of {name} on {topic} are deleted."),
        ),
        None => (
            page.execute(DeleteGroup { cluster, store, group, confirm: typed.to_owned() }).await?,
            format!("The group {name} is deleted."),
        ),
    };
    let links = vec![
        Link::new("All groups", Tab::CONSUMERS.url(&page.links)),
        Link::new("Undo…", page.links.offset_change(change)),
    ];
    Ok((applied(outcome, message), links))
}

fn shell(page: &ClusterPage, group: GroupRef<'_>, title: &str) -> Shell {
    let mut shell =
        page.shell(Tab::CONSUMERS, title).help("offsets").under(values::group_name(group.id), group.url(page));
    shell.marks = storage_badge(group.store).into_iter().collect();
    shell
}

/// Spares the operator a form that would be refused. The check that counts is made when it is sent.
fn warn_if_active(page: &ClusterPage, mut shell: Shell, form: &Form, group: GroupRef<'_>) -> Shell {
    let active = |group: &Group| group.report.state.as_deref().is_some_and(|state| state != "Empty");
    if polled(page, group).is_some_and(active) && form.complaints().is_empty() {
        shell.notices.push(Notice::new(SeverityLevel::Warning, "The group is active.", "Stop its consumers first."));
    }
    shell
}

fn polled<'a>(page: &'a ClusterPage, group: GroupRef<'_>) -> Option<&'a Group> {
    page.snapshot.offsets.get()?.group(group.store, group.id)
}

impl<'a> GroupRef<'a> {
    fn in_query(page: &'a ClusterPage) -> Result<Self, String> {
        let id = page.params.get("id").ok_or("Missing parameter: id")?;
        Ok(Self { store: OffsetStorage::parse(page.params.get("type"))?, id })
    }

    fn url(self, page: &ClusterPage) -> String {
        page.links.group_in(self.store, self.id, None)
    }
}
