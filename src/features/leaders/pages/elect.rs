//! The forms for a preferred and for an unclean election.

use askama::Template;
use axum::response::Response;
use cmak_model::Capability;

use super::report_page;
use crate::app::Error;
use crate::features::leaders::TAB;
use crate::features::leaders::commands::{ElectLeaders, ElectUnclean};
use crate::features::leaders::operations::elections::ElectionScope;
use crate::ui::{ClusterPage, Form, Link, Shell, done, render};
use crate::web::partition_list::partition_list;

#[derive(Template)]
#[template(path = "leaders/elect.html")]
struct ElectionForm<'a> {
    shell: Shell,
    form: Form,
    unclean: bool,
    cluster: &'a str,
    action: String,
    cancel: String,
}

pub async fn form(page: ClusterPage) -> Response {
    if let Some(remark) = page.lacking(Capability::PreferredElection, TAB) {
        return remark;
    }
    page.refusal::<ElectLeaders>(TAB).unwrap_or_else(|| show(&page, prefilled(&page), false))
}

pub async fn unclean_form(page: ClusterPage) -> Response {
    if let Some(remark) = page.lacking(Capability::UncleanElection, TAB) {
        return remark;
    }
    page.refusal::<ElectUnclean>(TAB).unwrap_or_else(|| show(&page, prefilled(&page), true))
}

/// CMAK's form has only `operation`, and elects in the whole cluster.
pub async fn submit(page: ClusterPage, mut form: Form) -> Response {
    if let Some(refusal) = page.refusal::<ElectLeaders>(TAB) {
        return refusal;
    }
    if form.text("operation").as_deref() != Some("run") {
        return page.bad_request("Unknown operation!");
    }
    let partitions = form.optional("partition", partition_list);
    let topic = if form.text("partition").is_some() { form.required_text("topic") } else { form.text("topic") };
    if form.is_valid() {
        let scope = topic.map_or(ElectionScope::Cluster, |topic| ElectionScope::within(topic, partitions));
        match page.execute(ElectLeaders { cluster: page.name().to_owned(), scope }).await {
            Ok(report) if report.results.is_empty() => return nothing_to_elect(&page, &form),
            Ok(report) => return report_page(&page, &report, None),
            Err(error) => form.fail(&error),
        }
    }
    show(&page, form, false)
}

pub async fn submit_unclean(page: ClusterPage, mut form: Form) -> Response {
    if let Some(refusal) = page.refusal::<ElectUnclean>(TAB) {
        return refusal;
    }
    let topic = form.required_text("topic").unwrap_or_default();
    let partitions = form.optional("partition", partition_list);
    form.require_same("confirm", &topic);
    if form.is_valid() {
        let cluster = page.name().to_owned();
        let confirmation = form.value("confirm").to_owned();
        match page.execute(ElectUnclean { cluster, topic, partitions, confirmation }).await {
            Ok(report) => return report_page(&page, &report, None),
            Err(error) => form.fail(&error),
        }
    }
    show(&page, form, true)
}

/// CMAK calls this a failure, and its scripts expect one. Only our own forms send `allowEmpty`.
fn nothing_to_elect(page: &ClusterPage, form: &Form) -> Response {
    const REASON: &str = "each partition has its preferred leader.";
    if !form.is_checked("allowEmpty") {
        return page.fail(TAB, &Error::Invalid(format!("Preferred replica election data is empty: {REASON}")));
    }
    let links = vec![Link::new(TAB.label, TAB.url(&page.links))];
    done(page.shell(TAB, "Preferred election"), format!("Nothing to do: {REASON}"), links)
}

/// A link can choose the partition, but never supply the confirmation.
fn prefilled(page: &ClusterPage) -> Form {
    page.params.0.iter().filter(|(name, _)| name == "topic" || name == "partition").cloned().collect()
}

fn show(page: &ClusterPage, form: Form, unclean: bool) -> Response {
    let (title, path) =
        if unclean { ("Unclean election", "/leader/unclean") } else { ("Preferred election", "/leader") };
    let shell = page.shell(TAB, title);
    let cancel = TAB.url(&page.links);
    let view = ElectionForm { shell, form, unclean, cluster: page.name(), action: page.links.path(path), cancel };
    render(view.form.status(), &view)
}
