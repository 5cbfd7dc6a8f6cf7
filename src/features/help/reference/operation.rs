//! One method of one path, as the OpenAPI document describes it.

use axum::http::StatusCode;
use serde_json::Value;

use super::example::Example;
use super::schema::{Schema, description, entries};
use super::type_name::items;

/// In the order in which a path's operations are listed.
const METHODS: [&str; 5] = ["get", "post", "put", "patch", "delete"];
/// The document's key for the reply to any failure.
const FAILURE: &str = "default";

pub struct Operation {
    pub id: String,
    pub tag: String,
    pub method: String,
    /// Under the API's prefix.
    pub path: String,
    pub summary: String,
    /// HTML.
    pub description: String,
    pub parameters: Vec<Schema>,
    pub request: Vec<Schema>,
    pub replies: Vec<Schema>,
    pub errors: Vec<Schema>,
    pub example: Example,
}

impl Operation {
    pub fn all(document: &Value) -> Vec<Self> {
        let mut operations = Vec::new();
        for (path, item) in entries(&document["paths"]) {
            for method in METHODS {
                let Some(operation) = item.get(method) else { continue };
                operations.push(Self::new(method.to_uppercase(), path, operation, &document["components"]["schemas"]));
            }
        }
        operations
    }

    fn new(method: String, path: &str, operation: &Value, components: &Value) -> Self {
        let id = operation["operationId"].as_str().unwrap_or("");
        let responses = &operation["responses"];
        let successes = entries(responses).filter(|(status, _)| *status != FAILURE);
        Self {
            id: id.to_owned(),
            tag: operation["tags"][0].as_str().unwrap_or("other").to_owned(),
            path: path.to_owned(),
            summary: operation["summary"].as_str().unwrap_or(id).to_owned(),
            description: description(operation),
            parameters: parameters(operation),
            request: bodies("", &operation["requestBody"]),
            replies: successes.flat_map(|(status, reply)| replies(status, reply)).collect(),
            errors: bodies("4xx or 5xx, ", &responses[FAILURE]),
            example: Example::new(&method, path, operation, components),
            method,
        }
    }
}

fn parameters(operation: &Value) -> Vec<Schema> {
    let table = |place: &str| {
        let found: Vec<_> = items(&operation["parameters"]).iter().filter(|it| it["in"] == place).collect();
        (!found.is_empty()).then(|| Schema::of_parameters(&format!("In the {place}"), &found))
    };
    ["path", "query", "header"].into_iter().filter_map(table).collect()
}

fn replies(status: &str, reply: &Value) -> Vec<Schema> {
    let status = status.parse::<StatusCode>().map_or_else(|_| status.to_owned(), |status| status.to_string());
    match bodies(&format!("{status}, "), reply) {
        none if none.is_empty() => vec![Schema::of_body(status, &Value::Null)],
        bodies => bodies,
    }
}

/// One for each media type of a request or a reply. Its heading ends with that type.
fn bodies(heading_start: &str, message: &Value) -> Vec<Schema> {
    entries(&message["content"])
        .map(|(media_type, content)| Schema::of_body(format!("{heading_start}{media_type}"), &content["schema"]))
        .collect()
}
