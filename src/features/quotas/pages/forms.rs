//! Adding, editing and deleting the quotas of one entity.

use std::collections::BTreeMap;

use askama::Template;
use axum::response::Response;
use cmak_engine::cluster::{AcceptedWrite, Error as ClusterError};
use cmak_model::{ConfigUnit, QUOTA_KEYS, QuotaEdit, QuotaEntity, QuotaValues};

use super::list::limit_columns;
use crate::access::Need;
use crate::app::Error;
use crate::features::kafka_access;
use crate::features::kafka_access::pages::AccessSection;
use crate::features::quotas::commands::{DeleteQuota, EditQuota};
use crate::features::quotas::reads::{read_quotas, unknown_quota};
use crate::features::quotas::units::parse_quota;
use crate::ui::{BaselineValues, ClusterPage, Form, Shell, applied, done, render};

#[derive(Template)]
#[template(path = "quotas/quota.html")]
struct QuotaPage {
    shell: Shell,
    form: Form,
    /// `None` for a new one.
    entity: Option<String>,
    /// The name, label and help of each field.
    keys: Vec<(&'static str, &'static str, String)>,
    cluster: String,
    cancel: String,
}

pub async fn create_form(page: ClusterPage) -> Response {
    page.refusal::<EditQuota>(kafka_access::TAB).unwrap_or_else(|| show(&page, None, Form::default()))
}

pub async fn create(page: ClusterPage, mut form: Form) -> Response {
    if let Some(refusal) = page.refusal::<EditQuota>(kafka_access::TAB) {
        return refusal;
    }
    let [user, client_id, ip] = ["user", "clientId", "ip"].map(|field| form.text(field));
    let entity = QuotaEntity::new(user.as_deref(), client_id.as_deref(), ip.as_deref());
    let entity = entity.map_err(|cause| form.reject("user", cause)).ok();
    let mut wanted = posted_limits(&mut form);
    wanted.retain(|_, value| value.is_some());
    if wanted.is_empty() && form.is_valid() {
        form.reject_whole("Give at least one limit.");
    }
    if let Some(entity) = entity.filter(|_| form.is_valid()) {
        let edit =
            QuotaEdit { entity: entity.clone(), wanted, read_version: Some(QuotaValues::default().read_version()) };
        match page.execute(EditQuota { cluster: page.name().to_owned(), edit }).await {
            Ok((_, outcome)) => return finished(&page, &entity, "set", outcome),
            Err(Error::Cluster(ClusterError::Changed { .. })) => {
                form.fail(&Error::Conflict(format!("There is a quota for {entity} already. Edit it in the list.")));
            }
            Err(error) => form.fail(&error),
        }
    }
    show(&page, None, form)
}

pub async fn edit_form(page: ClusterPage) -> Response {
    let filled = async {
        let entity = entity_in_url(&page)?;
        let current =
            read_quotas(&page.app, page.name()).await?.remove(&entity).ok_or_else(|| unknown_quota(&entity))?;
        let mut form = Form::default();
        form.start_from(&stored_values(&current));
        form.set("readVersion", current.read_version());
        Ok::<_, Error>(show(&page, Some(&entity), form))
    };
    filled.await.unwrap_or_else(|error| page.fail(kafka_access::TAB, &error))
}

pub async fn edit(page: ClusterPage, mut form: Form) -> Response {
    let entity = match entity_in_url(&page) {
        Ok(entity) => entity,
        Err(error) => return page.fail(kafka_access::TAB, &error),
    };
    let cluster = page.name().to_owned();
    let read_version = form.read_version("readVersion");
    let deleting = form.value("step") == "delete";
    let wanted = if deleting { BTreeMap::new() } else { posted_limits(&mut form) };
    if !form.is_valid() {
        return show(&page, Some(&entity), form);
    }
    let outcome = if deleting {
        let command = DeleteQuota { cluster, entity: entity.clone(), read_version };
        page.execute(command).await.map(|write| (QuotaValues::default(), write))
    } else {
        let edit = QuotaEdit { entity: entity.clone(), wanted, read_version };
        page.execute(EditQuota { cluster, edit }).await
    };
    match outcome {
        Ok((values, write)) => finished(&page, &entity, if values.0.is_empty() { "deleted" } else { "set" }, write),
        Err(error) => {
            let caught_up = error.is_changed() && catch_up(&page, &entity, &mut form).await;
            if !caught_up {
                form.fail(&error);
            }
            show(&page, Some(&entity), form)
        }
    }
}

/// Brings the form up to the quota as it is now, which may be gone.
async fn catch_up(page: &ClusterPage, entity: &QuotaEntity, form: &mut Form) -> bool {
    let Ok(mut quotas) = read_quotas(&page.app, page.name()).await else { return false };
    let current = quotas.remove(entity).unwrap_or_default();
    form.set("readVersion", current.read_version());
    // A value that was only written in another unit is no edit, and must not undo the other change.
    for key in QUOTA_KEYS {
        if let Ok(number) = parse_quota(key.name, form.value(key.name)) {
            form.set(key.name, number);
        }
    }
    form.catch_up(&stored_values(&current))
}

fn stored_values(current: &QuotaValues) -> BaselineValues {
    current.0.iter().map(|(key, value)| (key.clone(), value.to_string())).collect()
}

/// The entity that the URL names, if the caller may edit quotas.
fn entity_in_url(page: &ClusterPage) -> Result<QuotaEntity, Error> {
    page.app.require(Need::command::<EditQuota>(page.name()))?;
    let [user, client_id, ip] = ["user", "clientId", "ip"].map(|name| page.params.get(name));
    QuotaEntity::new(user, client_id, ip).map_err(|cause| Error::Invalid(cause + "."))
}

/// A blank field removes its key, and one that is not posted leaves it alone.
fn posted_limits(form: &mut Form) -> BTreeMap<String, Option<f64>> {
    let posted: Vec<_> = QUOTA_KEYS.iter().filter(|key| form.has(key.name)).collect();
    posted
        .into_iter()
        .map(|key| (key.name.to_owned(), form.optional(key.name, |text| parse_quota(key.name, text))))
        .collect()
}

fn finished(page: &ClusterPage, entity: &QuotaEntity, how: &str, outcome: AcceptedWrite) -> Response {
    let message = applied(outcome, format!("The quota of {entity} is {how}."));
    done(AccessSection::Quotas.form_shell(page, "Quota"), message, vec![AccessSection::Quotas.link(page)])
}

fn show(page: &ClusterPage, entity: Option<&QuotaEntity>, mut form: Form) -> Response {
    for key in QUOTA_KEYS {
        if form.text(key.name).is_some() {
            form.show_rejection_at(key.name, key.name);
        }
    }
    let keys = QUOTA_KEYS.iter().filter(|key| entity.is_none_or(|entity| entity.ip.is_some() == key.for_ip));
    let columns = keys.filter_map(|key| limit_columns().find(|column| column.key == key.name));
    let view = QuotaPage {
        shell: AccessSection::Quotas.form_shell(page, if entity.is_some() { "Edit a quota" } else { "Add a quota" }),
        form,
        entity: entity.map(QuotaEntity::to_string),
        keys: columns.map(|column| (column.key, column.title, hint(column.key, column.help))).collect(),
        cluster: page.name().to_owned(),
        cancel: AccessSection::Quotas.link(page).href,
    };
    render(view.form.status(), &view)
}

fn hint(key: &str, help: &str) -> String {
    let units = if ConfigUnit::of(key).is_some() { " It takes a unit, such as 10MB/s or 512KiB/s." } else { "" };
    format!("{key}: {help}{units}")
}
