//! Purging a topic's records. The preview's offsets travel in the form, so records that arrive after it are kept.

use std::collections::BTreeMap;

use askama::Template;
use axum::response::Response;
use axum::routing::get;
use cmak_model::{Capability, SeverityLevel};

use super::commands::{PreviewPurge, PurgeTopic};
use super::operations::{PurgeOffsets, PurgePreview, PurgeRequest};
use crate::access::Need;
use crate::app::Error;
use crate::features::offsets::pages::changes::outside_badge;
use crate::ui::parts::{format, values};
use crate::ui::{ClusterPage, Form, Link, Notice, Shell, Span, Tab, Table, applied, done, number, render};
use crate::web::partition_list::partition_list;
use crate::web::routes::Routes;

pub fn routes() -> Routes {
    Routes::default().cluster_page("/topics/{topic}/purge", get(handle).post(handle))
}

#[derive(Template)]
#[template(path = "purge/purge.html")]
struct PurgeForm<'a> {
    shell: Shell,
    form: Form,
    cancel: String,
    cluster: &'a str,
    topic: &'a str,
    preview: Option<PurgePreviewView>,
}

struct PurgePreviewView {
    partitions: Table,
    groups: Table,
    /// Such as `0-15 1-20`, for partitions 0 and 1. It is empty if nothing would be deleted.
    offsets: String,
    topic_id: String,
    records: String,
}

/// Shows the form for a GET. A POST gives the preview, or with `step=apply`, purges.
pub async fn handle(page: ClusterPage, mut form: Form) -> Response {
    let topic = page.topic_name();
    if let Err(error) = page.app.require(Need::command::<PurgeTopic>(page.name())).and_then(|()| page.topic(topic)) {
        return page.fail(Tab::TOPICS, &error);
    }
    if let Some(reason) = page.snapshot.lacks(Capability::Purge) {
        return page.fail(Tab::TOPICS, &Error::Unsupported(reason));
    }
    let mut shell = page.shell(Tab::TOPICS, "Purge records").under(topic, page.links.topic(topic));
    let request = PurgeRequest {
        topic: topic.to_owned(),
        partitions: form.optional("partitions", partition_list),
        offset: form.optional("offset", number(0..=i64::MAX)),
    };
    let wants_preview = !page.repeatable && form.is_valid();
    if wants_preview && form.value("step") == "apply" {
        match purge(&page, &mut form).await {
            Ok(Some(message)) => {
                return done(shell, message, vec![Link::new("Go to the topic", page.links.topic(topic))]);
            }
            Ok(None) => {}
            Err(error) => form.fail(&error),
        }
    }
    let mut preview = None;
    if wants_preview {
        match page.execute(PreviewPurge { cluster: page.name().to_owned(), request }).await {
            Ok(found) => preview = Some(preview_view(&page, &mut shell, found)),
            Err(error) if form.complaints().is_empty() => form.fail(&error),
            Err(_) => {}
        }
    }
    // A new preview needs a new confirmation.
    form.set("confirm", "");
    let view = PurgeForm { shell, form, cancel: page.links.topic(topic), cluster: page.name(), topic, preview };
    render(view.form.status(), &view)
}

/// Gives the message of success, or `None` if a field is wrong.
async fn purge(page: &ClusterPage, form: &mut Form) -> Result<Option<String>, Error> {
    let topic = page.topic_name();
    form.require_same("confirm", topic);
    let Some(offsets) = form.required("offsets", parse_offsets).filter(|_| form.is_valid()) else { return Ok(None) };
    let message = format!("Purged {} of {topic}.", format::count(offsets.len(), "partition"));
    let purge = PurgeOffsets { topic: topic.to_owned(), topic_id: form.text("topicId"), offsets };
    let command = PurgeTopic { cluster: page.name().to_owned(), purge, confirm: form.value("confirm").to_owned() };
    Ok(Some(applied(page.execute(command).await?, message)))
}

fn parse_offsets(text: &str) -> Result<BTreeMap<i32, i64>, &'static str> {
    let pair = |word: &str| {
        let (partition, offset) = word.split_once('-')?;
        Some((partition.parse().ok()?, offset.parse().ok()?))
    };
    text.split_whitespace().map(pair).collect::<Option<_>>().ok_or("Must be as the preview gave them")
}

fn preview_view(page: &ClusterPage, shell: &mut Shell, preview: PurgePreview) -> PurgePreviewView {
    let PurgePreview { topic_id, deletions, affected_groups, groups_unknown } = preview;
    let if_empty =
        if groups_unknown.is_some() { "None that could be read." } else { "No group has yet to read these records." };
    shell.notices.extend(
        groups_unknown.map(|cause| {
            Notice::new(SeverityLevel::Warning, "More groups may lose unread records:", format!("{cause}."))
        }),
    );
    let offsets = deletions
        .iter()
        .filter(|deletion| deletion.deleted() > 0)
        .map(|deletion| format!("{}-{}", deletion.partition, deletion.offset()));
    PurgePreviewView {
        offsets: offsets.collect::<Vec<_>>().join(" "),
        topic_id: topic_id.unwrap_or_default(),
        records: format::integer(deletions.iter().map(|deletion| deletion.deleted()).fold(0, i64::saturating_add)),
        groups: Table::plain(page, "Consumer groups that would lose unread records", affected_groups)
            .note("Their consumers would follow auto.offset.reset.")
            .text("Group", |row| {
                Span::text(values::group_name(&row.group)).name().link(page.links.group_in(row.store, &row.group, None))
            })
            .number("Partitions", |row| Span::integer(row.partitions))
            .number("Unread records", |row| Span::integer(row.unread).flag(SeverityLevel::Warning))
            .empty(if_empty)
            .build(),
        partitions: Table::plain(page, "Partitions", deletions)
            .text("Partition", |deletion| {
                Span::text(deletion.partition).and(
                    deletion.log.outside(deletion.requested).map(|outside| outside_badge(outside, deletion.requested)),
                )
            })
            .number("Log start offset", |deletion| Span::integer(deletion.log.start))
            .number("New log start offset", |deletion| Span::integer(deletion.offset()).class("strong"))
            .number("Log end offset", |deletion| Span::integer(deletion.log.end))
            .number("Records deleted", |deletion| Span::integer(deletion.deleted()))
            .build(),
    }
}

#[cfg(test)]
mod tests {
    use cmak_fuzz::Fuzzer;

    use super::*;

    #[test]
    fn fuzz_offsets() {
        Fuzzer::new(&["0-5 1-70"]).text(|text| parse_offsets(text).is_ok());
    }
}
