//! A topic's schemas, each with its versions.

use askama::Template;
use axum::response::Response;
use cmak_model::{DecodedPayload, SeverityLevel, indent_json};

use crate::app::Error;
use crate::features::records::topic_schemas::{RegistrySubject, read_topic_schemas};
use crate::features::records::views::chosen_schema;
use crate::ui::parts::{format, values};
use crate::ui::{Cell, ClusterPage, LabeledValue, Notice, Shell, Span, Tab};
use crate::web::urls::encode;

const MAX_SHOWN_BYTES: usize = 1 << 20;

#[derive(Template)]
#[template(path = "records/schemas.html")]
struct SchemasPage<'a> {
    shell: Shell,
    topic: &'a str,
    /// Each subject's name, facts and text.
    subjects: Vec<(String, Vec<LabeledValue>, String)>,
}

pub async fn show(page: ClusterPage) -> Response {
    let topic = page.topic_name();
    let view = async {
        let found = read_topic_schemas(&page.app, page.name(), topic, chosen_schema(&page.params)?).await?;
        let mut shell = page.shell(Tab::TOPICS, "Schemas").help("messages").under(topic, page.links.topic(topic));
        if found.left_out > 0 {
            let detail = format!("The registry has {} for this topic.", format::count(found.left_out, "more subject"));
            shell.notices.push(Notice::new(SeverityLevel::Notice, "Not all are shown.", detail));
        }
        Ok::<_, Error>(SchemasPage { shell, topic, subjects: found.subjects.into_iter().map(card).collect() })
    };
    page.respond(Tab::TOPICS, view.await)
}

fn card(RegistrySubject { name, versions, shown }: RegistrySubject) -> (String, Vec<LabeledValue>, String) {
    let version = |&version: &i32| {
        if shown.as_ref().is_some_and(|(current, _)| *current == version) {
            Span::text(format!("{version} (shown)")).class("strong").class("item")
        } else {
            Span::text(version).class("item").link(format!("?subject={}&version={version}", encode(&name)))
        }
    };
    let mut facts = vec![LabeledValue::new("Versions", versions.iter().map(version).collect::<Cell>())];
    let Some((_, schema)) = shown else { return (name, facts, String::new()) };
    let references = schema.references.iter();
    let references: Cell = references
        .map(|reference| {
            Span::text(format!("{}: version {} of {}", reference.name, reference.version, reference.subject))
                .class("line")
        })
        .collect();
    facts.push(LabeledValue::new("Type", Span::text(&schema.kind)));
    facts.push(LabeledValue::new("Id", values::text_or(schema.id, "the registry gave none")));
    facts.extend((!references.0.is_empty()).then(|| LabeledValue::new("References", references)));
    let is_json = DecodedPayload::guess(schema.text.as_bytes()).is_json();
    (name, facts, if is_json { indent_json(&schema.text, MAX_SHOWN_BYTES) } else { schema.text })
}
