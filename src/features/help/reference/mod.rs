//! The API reference, drawn from the OpenAPI document: an index by tag, and a page for each operation.

mod example;
mod operation;
mod schema;
mod type_name;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::LazyLock;

use askama::Template;
use axum::http::request::Parts;
use axum::response::Response;
use operation::Operation;
use schema::Schema;
use serde_json::Value;

use super::layout::{ContentsEntry, HelpPage, not_found, shell_under_index};
use crate::api;
use crate::ui::Page;
use crate::web::client::origin;
use crate::web::routes::API_PREFIX;
use crate::web::urls::Urls;

const TITLE: &str = "API reference";

static REFERENCE: LazyLock<Reference> =
    LazyLock::new(|| Reference::new(&serde_json::to_value(api::document()).unwrap_or_default()));

struct Reference {
    /// HTML.
    description: String,
    tags: BTreeMap<String, Vec<Operation>>,
    schemas: BTreeMap<String, Schema>,
}

#[derive(Template)]
#[template(path = "help/operations.html")]
struct Index<'a> {
    urls: &'a Urls,
    reference: &'a Reference,
}

#[derive(Template)]
#[template(path = "help/operation.html")]
struct OperationArticle<'a> {
    urls: &'a Urls,
    operation: &'a Operation,
    curl: String,
    parts: Vec<Part<'a>>,
}

/// A part of an operation's page, such as its replies.
struct Part<'a> {
    heading: &'static str,
    anchor: &'static str,
    schemas: Vec<&'a Schema>,
}

impl Reference {
    fn new(document: &Value) -> Self {
        let components = &document["components"]["schemas"];
        let mut tags = BTreeMap::<_, Vec<_>>::new();
        for operation in Operation::all(document) {
            tags.entry(operation.tag.clone()).or_default().push(operation);
        }
        let named = schema::entries(components).map(|(name, _)| (name.clone(), Schema::named(name, components)));
        Self { description: schema::description(&document["info"]), tags, schemas: named.collect() }
    }

    /// Each named schema is on the page once, in the first part that leads to it, and is linked from everywhere else.
    fn parts<'a>(&'a self, operation: &'a Operation) -> Vec<Part<'a>> {
        let mut shown = BTreeSet::new();
        let mut parts = Vec::new();
        for (heading, anchor, own) in [
            ("Parameters", "parameters", &operation.parameters),
            ("Request body", "request-body", &operation.request),
            ("Reply", "reply", &operation.replies),
            ("Errors", "errors", &operation.errors),
        ] {
            let mut schemas = Vec::new();
            let mut queue: VecDeque<&Schema> = own.iter().collect();
            while let Some(schema) = queue.pop_front() {
                let new_names = schema.references().filter(|&name| shown.insert(name));
                queue.extend(new_names.filter_map(|name| self.schemas.get(name)));
                schemas.push(schema);
            }
            if !schemas.is_empty() {
                parts.push(Part { heading, anchor, schemas });
            }
        }
        parts
    }
}

pub async fn index(page: Page) -> Response {
    let article = Index { urls: &page.urls, reference: &REFERENCE }.to_string();
    let mut view = HelpPage::new(shell_under_index(&page, TITLE), article);
    view.contents = REFERENCE.tags.keys().map(|tag| contents_entry(tag, &format!("tag-{tag}"))).collect();
    view.respond()
}

pub async fn show(page: Page, request: Parts) -> Response {
    let id = page.path("operation").unwrap_or("");
    let Some(operation) = REFERENCE.tags.values().flatten().find(|operation| operation.id == id) else {
        return not_found(&page, "The API has no such operation.");
    };
    let api_url = format!("{}{}", origin(&request), page.urls.path(API_PREFIX));
    let curl = operation.example.curl(&api_url, &page.app.settings().login);
    let parts = REFERENCE.parts(operation);
    let mut contents = vec![contents_entry("Example", "example")];
    contents.extend(parts.iter().map(|part| contents_entry(part.heading, part.anchor)));

    let index_url = page.urls.path("/api-docs");
    let shell = shell_under_index(&page, &operation.summary)
        .under(TITLE, index_url.clone())
        .under(&operation.tag, format!("{index_url}#tag-{}", operation.tag));
    let mut view = HelpPage::new(shell, OperationArticle { urls: &page.urls, operation, curl, parts }.to_string());
    view.contents = contents;
    view.respond()
}

fn contents_entry(text: &str, anchor: &str) -> ContentsEntry {
    ContentsEntry { text: text.to_owned(), anchor: anchor.to_owned(), is_nested: false }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn schemas_that_refer_to_each_other_are_shown_once() {
        let named = |name: &str| json!({"$ref": format!("#/components/schemas/{name}")});
        let body = json!({"content": {"application/json": {"schema": named("Node")}}});
        let reference = Reference::new(&json!({
            "paths": {"/nodes": {"post": {"operationId": "add", "requestBody": body, "responses": {"200": body}}}},
            "components": {"schemas": {
                "Node": {"type": "object", "required": ["edge"], "properties": {"edge": named("Edge")}},
                "Edge": {"allOf": [named("Edge"), {"required": ["to"], "properties": {"to": named("Node")}}]},
                "Unused": {"type": "string"},
            }},
        }));
        let operation = reference.tags.values().flatten().next().unwrap();
        let headings = |part: &Part<'_>| Vec::from_iter(part.schemas.iter().map(|schema| schema.heading.clone()));
        assert_eq!(
            Vec::from_iter(reference.parts(operation).iter().map(headings)),
            [vec!["application/json", "Node", "Edge"], vec!["200 OK, application/json"]]
        );
    }
}
